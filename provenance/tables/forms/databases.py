"""A table or query in SQLite or PostgreSQL: one read-only statement, and so one consistent snapshot."""

import contextlib
import sqlite3
from pathlib import Path

from provenance.errors import InputError
from provenance.tables.engine import identifier
from provenance.tables.forms.grids import from_rows
from provenance.tables.table import Table

CONNECT_SECONDS = 10
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def from_sqlite(path: Path, table: str | None, query: str | None) -> Table:
    try:
        with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            # A read-only connection could still write other files, by ATTACH or VACUUM INTO.
            connection.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
            )
            listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            tables = {name: identifier(name) for (name,) in connection.execute(listing)}
            cursor = connection.execute(query or _select(str(path), tables, table))
            return from_rows(str(path), [column[0] for column in cursor.description or ()], cursor, ordered=bool(query))
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def from_postgres(url: str, table: str | None, query: str | None) -> Table:
    try:
        import psycopg
    except ImportError:
        raise InputError("Reading PostgreSQL needs its driver: pip install 'qattest[postgres]'.") from None

    settings = None
    # With a stray @ or /, part of the password would be taken for the host, and shown as that.
    if not set(url.partition("://")[2].rpartition("@")[0]) & set("@/"):
        with contextlib.suppress(psycopg.Error):  # its message quotes the URL
            settings = psycopg.conninfo.conninfo_to_dict(url)
    if settings is None:
        raise InputError("The PostgreSQL URL is malformed. In a password, write @ as %40, / as %2F and % as %25.")
    name = f"postgresql://{settings.get('host', '')}/{settings.get('dbname', '')}"
    listing = (
        "SELECT c.oid::regclass::text, c.relname, n.nspname, pg_table_is_visible(c.oid) "
        "FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') "
        "AND n.nspname NOT IN ('pg_catalog', 'information_schema')"
    )
    try:
        timeout = settings.get("connect_timeout", CONNECT_SECONDS)
        with contextlib.closing(psycopg.connect(url, connect_timeout=timeout, client_encoding="utf8")) as connection:
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            tables = {}
            for quoted, relation, schema, visible in connection.execute(listing):
                tables[f"{schema}.{relation}" if not visible or "." in (table or "") else relation] = quoted
            # A named cursor streams, and takes nothing but a single query.
            with connection.cursor("qattest") as cursor:
                cursor.itersize = 50_000
                cursor.execute((query or _select(name, tables, table)).encode())
                return from_rows(
                    name, [column.name for column in cursor.description or ()], cursor, ordered=bool(query)
                )
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        password = str(settings.get("password") or "")
        raise InputError(f"Cannot read {name}: {cause.replace(password, '***') if password else cause}") from None


def _select(name: str, tables: dict[str, str], table: str | None) -> str:
    matches = [known for known in tables if table is None or known.casefold() == table.casefold()]
    matches = [table] if table in tables else matches
    if len(matches) != 1:
        raise InputError(f"{name} has the tables {sorted(tables)[:20]}. Name one with --table, or give --query.")
    return f"SELECT * FROM {tables[matches[0]]}"
