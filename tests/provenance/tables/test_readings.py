"""Files with more than one reading, and values that formats spell differently."""

import csv
import datetime as dt
import io
import os
import subprocess
import sys

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from provenance.errors import InputError
from provenance.labels.items import read_items
from provenance.labels.measure import read_predictions
from provenance.pipeline.encoding import encode_tables
from provenance.pipeline.records import Preprocessing
from provenance.tables import Reading, read_table
from tests.support.labels import pairs
from verifier.audit import read_batch

MERGING = 'id\ttext\tlabel\nq\t"Stop\t{}\nr\tthere\tno\ns\tplease"\tno\nt\tfine\tyes\n'


def parquet(desk, select):
    duckdb.sql(select).to_parquet(str(path := desk.path(".parquet")))
    return path


@pytest.mark.parametrize("separator", "\t,;|")
def test_quotes_that_could_merge_rows_need_an_option(desk, separator):
    honest, flipped = (desk.file(MERGING.format(label).replace("\t", separator)) for label in ("yes", "no"))
    with pytest.raises(InputError, match=r"2 rows or 4.*--no-quotes"):
        pairs(honest)
    assert pairs(Reading(honest, quotes=True)) == {"q": "no", "t": "yes"}
    done = desk.commit(Reading(honest, quotes=False))
    options = "--commitment", done.commitment, "--opening", done.opening, "--trust", desk.trust, "--no-quotes"
    desk.cli("verify", honest, *options)
    assert desk.cli("verify", flipped, *options, "--json", status=1)["changed"] == ["q"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ('id\ttext\tlabel\n1\t"No," I said.\ta\n2\t"Why\tb\n', ["a", "b"]),
        ('id\ttext\tlabel\n1\t"No"\ta\n2\tWhy\tb\n', ["a", "b"]),
        ('id\tlabel\ttext\n1\ta\t"two\nlines"\n2\tb\t"a\ttab"\n', ["a", "b"]),
        ('id\tlabel\n1\t"a"\n2\t"b"\n', ["a", "b"]),
        ('"id"\t"label"\n1\t"a"\n2\t7\n', ["a", "7"]),
        ('id\tlabel\n1\t"5"" disk"\n2\tb\n', ['5" disk', "b"]),
        ('id,   label\n1,   "a"\n2,   "b, c"\n', ["a", "b, c"]),
        ('id , label\n"1" , "a" \n"2" , "b"\n', ["a", "b"]),
        ('\ufeff"a\nnote",id,label\nx,1,a\ny,2,b\n', ["a", "b"]),
        ("id,label\r\n1,a,\n2,b,\n", ["a", "b"]),
    ],
)
def test_quotes_with_one_reading(desk, text, labels):
    assert pairs(desk.file(text)) == dict(zip("12", labels, strict=True))


def test_quotes_that_could_be_part_of_a_label(desk):
    path = desk.file('id\tlabel\n1\t"Yes"\n2\tYes\n')
    with pytest.raises(InputError, match="--no-quotes"):
        pairs(path)
    assert pairs(Reading(path, quotes=False)) == {"1": '"Yes"', "2": "Yes"}


@given(st.lists(st.lists(st.sampled_from(["", "a", " b ", '"c"', '"d,e"', '""', '" "']), min_size=2, max_size=3)))
def test_line_ends_do_not_change_what_is_read(tmp_path_factory, rows):
    def read(first_end):  # mixed line ends keep a file from being loaded directly
        path = tmp_path_factory.getbasetemp() / "ends.csv"
        path.write_bytes(f"id,label{first_end}{''.join(','.join(row) + chr(10) for row in rows)}".encode())
        try:
            table = read_table(path, expect=["id", "label"])
            return table.text("id"), table.text("label")
        except InputError:
            return None

    direct, parsed = read("\n"), read("\r\n")
    assert direct == parsed or (direct is None and any(row[2:] for row in rows))  # a surplus cell of spaces


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("7,0.25,fox\n8,0.5,owl\n9,1,owl\n", "fox"),
        ("p1.png,fox\np2.png,owl\n", "fox"),
        ("0,1\n1,0\n2,0\n", "1"),
        ("fox\n" + "owl\n" * 200 + "fox\n", "fox"),
        ("a,1,fox\nb,2,fox\nc,3,owl\nd,4,elk\n", "owl"),
    ],
)
def test_a_first_row_that_looks_like_data(desk, text, label):
    path, rows = desk.file(text), list(csv.reader(io.StringIO(text)))
    with pytest.raises(InputError, match="--no-header"):
        pairs(path, id=None, label=label)
    found = pairs(Reading(path, header=False), id=None, label=str(len(rows[0])))
    assert found == {str(number): row[-1] for number, row in enumerate(rows)}


def test_headers_that_are_numbers(desk):
    assert pairs(desk.file("name,2023,2024\np1,4,1\np2,5,0\n"), id="name", label="2024") == {"p1": "1", "p2": "0"}
    assert len(read_batch(desk.file("0,1\n0.5,2\n1.5,3\n"))[0].features) == 2
    path = desk.file("400,410\n3,4\n5,6\n")
    with pytest.raises(InputError, match="--header"):
        read_batch(path)
    assert read_batch(Reading(path, header=True))[0].features.tolist() == [[3, 4], [5, 6]]


def test_a_header_that_was_sorted_among_the_rows(desk):
    with pytest.raises(InputError, match="above the header"):
        pairs(desk.file("a1,fox\nid,label\na2,fox\na3,owl\n"))


def test_several_columns_make_an_id(desk):
    store = desk.file("site,visit,label\nn,1,a\nn,2,b\nn/1,2,a\nn,1/2,b\n")
    assert pairs(store, id=["site", "visit"]) == {"n/1": "a", "n/2": "b", "n\\/1/2": "a", "n/1\\/2": "b"}
    assert read_predictions(store, ["site", "visit"], "label").ids[:2] == ["n/1", "n/2"]
    desk.cli("commit", store, "--id", "site", "--id", "visit", "--key", desk.key, "--out", out := desk.path())
    options = "--commitment", f"{out}.commitment.json", "--opening", f"{out}.opening", "--trust", desk.trust
    desk.cli("verify", store, *options)
    moved = desk.file(store.read_text().replace("n,2", "s,2"))
    assert desk.cli("verify", moved, *options, "--json", status=1)["extra"] == ["s/2"]
    with pytest.raises(InputError, match="ids that are empty"):
        pairs(desk.file("site,visit,label\nn,,a\n"), id=["site", "visit"])
    batch, features = read_batch(desk.file("site,visit,x\nn,1,0.5\n"), id=["site", "visit"])
    assert (batch.ids.tolist(), features) == (["n/1"], ("x",))


def test_times_in_every_format(desk):
    moments = [dt.datetime(2031, 5, 6), dt.datetime(2031, 5, 6, 7, 8, 9, 500_000)]
    book = openpyxl.Workbook()
    for row in (["id", "label"], *([moment, 1] for moment in moments)):
        book.active.append(row)
    book.save(sheet := desk.path(".xlsx"))
    frame = pd.DataFrame({"id": moments, "label": 1})
    copies = [sheet, frame, desk.file(frame.to_csv()), {"id": np.array(moments, "M8[ns]"), "label": [1, 1]}]
    copies += [parquet(desk, f"SELECT unnest({list(map(str, moments))})::TIMESTAMP AS id, 1 AS label")]
    copies += [desk.file(frame.to_json(orient="records", date_format="iso"), ".json")]
    for copy in copies:
        assert pairs(copy) == {"2031-05-06": "1", "2031-05-06 07:08:09.5": "1"}
    apart = ["2031-05-06 07:08:09.000000001", "2031-05-06 07:08:09", "2031-05-06 07:08:09+00:00", "2031-13-06 07:08"]
    assert set(pairs({"id": apart, "label": [1] * 4})) == set(apart)


def test_an_instant_under_any_time_zone(desk):
    expected = {"2031-05-06 22:30:00+00:00": "1"}
    for text in ("2031-05-06T22:30Z", "2031-05-07 04:00:00+05:30", "2031-05-06T15:30:00.000-0700"):
        assert pairs({"id": [text], "label": [1]}) == expected
    path = parquet(desk, "SELECT TIMESTAMPTZ '2031-05-06 22:30:00+00' AS id, 1 AS label")
    done = desk.commit(path)
    code = "import sys, verifier.labels as v; print(v.verify_store(*sys.argv[1:]).decision)"
    command = [sys.executable, "-c", code, path, done.commitment, done.opening, desk.trust]
    assert subprocess.check_output(command, env=os.environ | {"TZ": "Asia/Kolkata"}, text=True).strip() == "allow"
    assert pairs(path) == expected


def test_float32_and_lists_in_every_format(desk):
    narrow = np.float32([0.3, 2, 1e-7])
    for copy in (
        {"label": narrow},
        {"label": list(narrow)},
        pd.DataFrame({"label": narrow}),
        parquet(desk, "SELECT unnest([0.3, 2, 1e-7])::FLOAT AS label"),
    ):
        assert pairs(copy, id=None) == {"0": "0.3", "1": "2", "2": "1e-07"}
        assert read_table(copy).numbers(["label"]).ravel().tolist() == narrow.tolist()
    tags = [["é", "b, c"], ["b, c", "é"], []]
    frame = pd.DataFrame({"label": tags})
    for copy in (
        frame,
        {"label": list(map(np.array, tags))},
        desk.file(frame.to_csv()),
        desk.file(frame.to_json(orient="records", lines=True), ".jsonl"),
        parquet(desk, f"SELECT unnest({tags}) AS label"),
    ):
        assert pairs(copy, id=None) == {"0": '["é","b, c"]', "1": '["b, c","é"]', "2": "[]"}
    assert pairs(parquet(desk, "SELECT [0.3, 1]::FLOAT[] AS label"), id=None) == {"0": "[0.3,1]"}


@pytest.mark.parametrize(
    ("store", "committed"),
    [
        ("SELECT TIMESTAMP '2031-05-06' AS id, 0.3::FLOAT AS label", {"2031-05-06 00:00:00": "0.30000001192092896"}),
        ("SELECT 1 AS id, ['a', 'b'] AS label", {"1": "[a, b]"}),
        ("id,label\n2031-05-06T01:02Z,['a']\n", {"2031-05-06T01:02Z": "['a']"}),
        ('id,  label\n1,  "a"\n', {"1": '"a"'}),
    ],
)
def test_a_commitment_keeps_its_spelling(desk, store, committed):
    store = parquet(desk, store) if store.startswith("SELECT") else desk.file(store)
    assert pairs(Reading(store, spelling=1)) == committed != pairs(store)
    done = desk.commit(Reading(store, spelling=1))
    verdict = desk.verify(store, done, predictions=store, prediction="label", metric="accuracy")
    assert (verdict.decision, verdict.details["effect"]["found"]["result"]) == ("allow", 1)
    changed = {"id": list(committed), "label": ["other"]}
    assert desk.verify(changed, done).details["changed"] == list(committed)
    assert desk.amend(done, changed).record.format == 1


def test_a_pipeline_keeps_its_spelling(desk):
    path, declared = desk.file("id,x,label\n1,1,['a']\n2,3,['b']\n"), Preprocessing("id", "label", None, [], 1, 2, 0)
    earlier = encode_tables(Reading(path, spelling=1), path, declared)
    assert encode_tables(path, path, declared, like=earlier) == earlier != encode_tables(path, path, declared)


def test_styled_empty_cells_are_no_part_of_a_sheet(desk):
    book = openpyxl.Workbook()
    for row in (["id", "label"], [1, "a"]):
        book.active.append(row)
    book.active["XFD1048576"].font = openpyxl.styles.Font(bold=True)
    book.save(path := desk.path(".xlsx"))
    assert pairs(path) == {"1": "a"}


def test_points_that_could_mark_thousands(desk):
    for text in ("a;b\n0,5;24.000\n1;310\n", "a;b\n5;24.000\n1;310\n", 'a,b\n"0,5",24.000\n'):
        with pytest.raises(InputError, match=r"the point of '24\.000'"):
            read_batch(desk.file(text))
    for text in ("a;b\n0.5;24.125\n", "a,b\n1.500,24.125\n"):
        assert read_batch(desk.file(text))[0].features[0, 1] == 24.125


def test_a_total_is_no_row_of_a_batch(desk):
    with pytest.raises(InputError, match="'Sum', in its last row"):
        read_batch(desk.file("id,x\n1,4\n2,5\nSum,9\n"))


@pytest.mark.parametrize("ids", [("--id", "1"), ("--id", "1", "--id", "2")])
def test_a_project_from_a_table_with_no_header(desk, cli, ids):
    rows = np.random.default_rng(0).random((20, 2)).round(2)
    data = desk.file("".join(f"{n},{n % 3},{x},{y},{int(x > y)}\n" for n, (x, y) in enumerate(rows)))
    assert "--no-header" in cli("init", desk.path(), "--data", data, "--label", "5", *ids).output
    assert cli("init", folder := desk.path(), "--data", data, "--label", "5", *ids, "--no-header").exit_code == 0
    assert sum(len(read_table(path)) for path in (*folder.glob("data/*.csv"), folder / "private/pool.csv")) == 20


@pytest.mark.parametrize("text", ['[{"id": "é", "label": 3}]', '{"id": "é", "label": 3}\n'])
def test_json_as_windows_saves_it(tmp_path, text):
    (path := tmp_path / "labels.json").write_text(text, "utf-8-sig")
    table = read_table(path)
    assert (table.text("id"), table.text("label")) == (["é"], ["3"])
    path.write_text(text, "utf-16")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_table(path)


@pytest.mark.parametrize("text", ["ann,red\nbob,blue\ncy,blue\n", "first,0.5,2.5\nr2,1.5,3\nr3,4,1.25\n"])
def test_a_first_row_that_nothing_shows_to_be_a_header(tmp_path, text):
    (path := tmp_path / "rows.csv").write_text(text)
    with pytest.raises(InputError, match="--no-header"):
        read_table(path)
    assert [len(read_table(Reading(path, header=header))) for header in (False, True)] == [3, 2]


@pytest.mark.parametrize("footer", ["{0},{1}", ",{1}", "{0:.2f},{1:.1f}"])
def test_a_row_of_sums_with_no_id(tmp_path, footer):
    values = np.random.default_rng(3).uniform(1, 9, (40, 2))
    rows = ["x1,x2", *(f"{a},{b}" for a, b in values)]
    (path := tmp_path / "batch.csv").write_text("\n".join(rows))
    assert len(read_batch(path)[0]) == 40
    path.write_text("\n".join([*rows, footer.format(*values.sum(axis=0))]))
    with pytest.raises(InputError, match="sums of the rows above"):
        read_batch(path)


@pytest.mark.parametrize(("last", "total"), [("6", True), ("Total", True), ("2", False), ("7", False)])
def test_a_total_below_labels_by_position(last, total):
    labels = [*"0110101101", last]
    if total:
        with pytest.raises(InputError, match="is a total"):
            read_items(labels, None)
    else:
        assert len(read_items(labels, None)) == 11
