"""One store, kept in every way, against one commitment."""

import contextlib
import json
import sqlite3

import duckdb
import openpyxl
import psycopg
import pytest

from tests.support.labels import PASSWORD

ROWS = [("007", 1), ("7", 0), ("é, 'x'", 2), *((f"n{n}", n % 3) for n in range(200))]


def write_sqlite(path, rows):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute('CREATE TABLE "test set" (label REAL, id TEXT)')
        db.executemany('INSERT INTO "test set" (id, label) VALUES (?, ?)', rows)


@pytest.fixture
def database(postgres):
    with psycopg.connect(postgres, autocommit=True) as db:
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        db.execute('CREATE TABLE "Labels" (id text, label numeric(3, 1), added date)')
        db.cursor().executemany('INSERT INTO "Labels" VALUES (%s, %s)', ROWS)
        yield db


@pytest.fixture
def verify(desk):
    done = desk.commit(dict(zip(("id", "label"), zip(*ROWS, strict=True), strict=True)))
    given = ("--commitment", done.commitment, "--opening", done.opening, "--trust", desk.trust, "--json")
    return lambda store, *more, status=0: desk.cli("verify", store, *given, *more, status=status)


@pytest.mark.parametrize("changed", [[], ["007"]])
def test_every_format_gives_one_verdict(desk, verify, postgres, database, changed):
    rows = [(item, label + (item in changed)) for item, label in reversed(ROWS)]
    text = desk.file("".join(f'"{item}",{label}\n' for item, label in [("id", "label"), *rows]))
    tabs = desk.file("".join(f"{label}.0\t{item}\n" for item, label in rows).join(("Label\tID\n", "")), ".tsv")
    lines = desk.file("".join(json.dumps({"id": item, "label": label}) + "\n" for item, label in rows), ".jsonl")
    parquet, sheet, sqlite = desk.path(".parquet"), desk.path(".xlsx"), desk.path(".db")
    duckdb.connect().sql(f"COPY (SELECT id, label::FLOAT AS label FROM '{text}') TO '{parquet}'")
    book = openpyxl.Workbook()
    for row in [("id", "label"), *rows]:
        book.active.append(row)
    book.save(sheet)
    write_sqlite(sqlite, rows)
    database.execute('UPDATE "Labels" SET label = label + 1 WHERE id = ANY(%s)', [changed])
    for store in (text, tabs, lines, parquet, sheet, sqlite, f"sqlite:///{sqlite}", postgres):
        verdict = verify(store, status=len(changed))
        assert (verdict["changed"], verdict["missing"], verdict["extra"]) == (changed, [], [])


def test_tables_and_queries(verify, postgres, database):
    database.execute("CREATE TABLE other (x int)")
    assert "['Labels', 'other']" in verify(postgres, status=2)
    verify(postgres, "--table", "labels")
    verify(postgres.replace("postgresql:", "postgresql+psycopg:"), "--table", "public.Labels")
    verify(postgres, "--query", """SELECT id AS k, label FROM "Labels" WHERE id LIKE '%';""", "--id", "k")
    assert "has the tables" in verify(postgres, "--table", 'other"; DROP TABLE other; --', status=2)


@pytest.mark.parametrize(
    "query",
    ['DELETE FROM "Labels" RETURNING *', 'SELECT 1; COMMIT; DELETE FROM "Labels"', "SELECT wipe() AS id, 1 AS label"],
)
def test_postgres_is_only_read(verify, postgres, database, query):
    database.execute("""CREATE FUNCTION wipe() RETURNS text AS 'DELETE FROM "Labels" RETURNING id' LANGUAGE sql""")
    assert "Cannot read" in verify(postgres, "--query", query, status=2)
    verify(postgres)


def test_sqlite_is_only_read(desk, verify):
    write_sqlite(path := desk.path(".db"), ROWS)
    before, copy = path.read_bytes(), desk.path()
    for query in ('DELETE FROM "test set"', f"VACUUM INTO '{copy}'"):
        assert "Cannot read" in verify(path, "--query", query, status=2)
    assert path.read_bytes() == before and not copy.exists()
    assert "ORDER BY" in desk.cli("commit", path, "--by-position", "--key", desk.key, "--out", desk.path(), status=2)


def test_no_output_holds_the_password(verify, postgres, database):
    outputs = [json.dumps(verify(postgres)), verify(postgres, "--label", "absent", status=2)]
    for url in (
        *(postgres.replace(PASSWORD, f"{PASSWORD}{tail}") for tail in ("x", f"@{PASSWORD}", f"/{PASSWORD}", "%zz")),
        postgres.replace("postgresql", "mysql"),
        postgres.replace("://", ":/"),
        f"{postgres}_absent",
        f"{postgres}?no_such_option=1",
        f"host=127.0.0.1 password={PASSWORD}",
    ):
        outputs.append(verify(url, status=2))
    assert [output for output in outputs if PASSWORD in output] == []
