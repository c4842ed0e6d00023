import csv
import io

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from provenance.errors import InputError, LimitError
from provenance.labels.items import read_items
from provenance.tables import Reading, canonical_label, read_table
from provenance.tables.cells import SPACE
from tests.support.labels import pairs, table

CLEAN = {"007": "1", "7": "0", "#9": "café"}


@pytest.mark.parametrize(
    "text",
    [
        "id,label\n007,1\n7,0\n#9,café\n",
        "\ufeffid,label\r\n007,1\r\n7,0\r\n#9,café",
        "id,label\r007,1\r7,0\r#9,café\r",
        "id,label\r\n007,1\n7,0\r\n#9,café\n",
        " ID ; Label \n007; 1.0\n7 ;0\n#9;cafe\u0301\u00a0\n",
        "label\tnote\tid\ncafé\ta, b, c\t#9\n0\t\t7\n1E+00\tx\t007\n",
        'id|label\n"007"|"1"\n7|-0.0\n#9|café\n',
        "Test labels, final\n\nid,label\n007,1\n\n7,0\n,\n#9,café\n\n",
        "Exported:,2024-01-01,\n,,\nid,label,\n007,1,\n7,0,\n#9,café,\n",
        "sep=;\nid;label\n007;1\n  \n7;0\n#9;café\n ",
        ",id,label\n0,007,1\n1,7,0\n2,#9,café\n",
        'id,label,note\r\n007,1,"two\nlines"\r\n7,0,""""\r\n#9,café,\r\n',
        '"A title\nin two lines"\nid,label,"long\nname"\n007,1,\n7,0,\n#9,café,\n',
        '"Final" labels\nid,label\n007,1\n7,0\n#9,"café"\n',
        pytest.param(f"id,label,text\r\n007,1,{'x' * 200_000}\n7,0,\n#9,café,\n", id="a long cell"),
        'id, label\n007, "1"\n7, "0"\n#9, "café"\n',
    ],
)
def test_a_file_as_people_save_it(desk, text):
    assert pairs(desk.file(text)) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("id,label\n", "no items"),
        ("1,cat\n2,dog\n", "could be a header or data"),
        ("key,label\n1,cat\n", "no column 'id'.*--by-position"),
        ("id,label,label\n1,a,b\n", "more than one column 'label'"),
        ("id,label\n1,a\n2,b,c\n", "Line: 3"),
        ("id,label\n1,a\n2\n", "Line: 3"),
        ("id,label\r\n1,a\n2,b,c\n", "line 3: expected 2 columns"),
        ('id,label\n1,"a\n2,b\n', "--no-quotes"),
        ("id,label\n1,café\n".encode("cp1252"), "UTF-8"),
        ("id,label\n1,a\n".encode("utf-16"), "UTF-8"),
        ("id,label\n1,a\n2,b\n1,a\n", "repeats ids.*'1' in data rows 1, 3"),
        ("id,label\n1,a\n,b\n", "ids that are empty.*data row 2"),
        ("id,label\n1,a\n2, \n", "labels that are empty, in data row 2"),
        ("id,label\n1,a\n2,#N/A\n", "are empty .#N/A., in data row 2"),
        ("id,label\n1,0\n2,NA\n", "are empty .NA., in data row 2"),
        ("Key,id,label\n1,1,a\nKey,ID,label\n2,2,a\n", "second header or a total, 'ID', in data row 2"),
        ("id,label\n1,1\n2,1\nTotal,2\n", "second header or a total, 'Total', in data row 3"),
        ("id,label\n1,cat\n2,Cat\n", "letter case: 'Cat' in data row 2 and 'cat' in data row 1"),
    ],
)
def test_an_unusable_file_names_its_cause(desk, content, cause):
    with pytest.raises(InputError, match=cause):
        read_items(desk.file(content))


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".jsonl", '{"id": 1, "label": 0, "label": 1}\n'),
        (".jsonl", '{"id": 1, "label": 0}\n{"id": 2, "lab'),
        (".jsonl", '{"id": 1, "label": 0}\n[2, 1]\n'),
        (".json", '{"id": [1, 2], "label": [0]}'),
        (".parquet", "id,label\n"),
        (".xlsx", "id,label\n"),
        (".db", "SQLite format 3\0 and no more"),
    ],
)
def test_a_broken_file_of_another_format_is_refused(desk, suffix, content):
    with pytest.raises(InputError, match=r"Cannot read|must have one length"):
        read_items(desk.file(content, suffix))


def test_a_word_may_be_an_id():
    assert pairs({"id": ["total", "sum"], "label": ["noun", "noun"]}) == {"total": "noun", "sum": "noun"}


def test_a_typed_whole_number_in_json(desk):
    lines = '{"id": 7.0, "label": 1.0}\n{"id": "07.0", "label": true}\n{"id": 12345678901234567890123, "label": "é"}'
    assert pairs(desk.file(lines, ".jsonl")) == {"7": "1", "07.0": "true", "12345678901234567890123": "é"}


def test_other_columns_may_hold_arrays_and_images(desk):
    columns = {"embedding": [np.ones(3), np.ones(3)], **table("ab")}
    duckdb.sql("SELECT '\\xFF\\xD8'::BLOB AS image, * FROM (VALUES (0, 'a'), (1, 'b')) t(id, label)").to_parquet(
        str(path := desk.path(".parquet"))
    )
    assert pairs(columns) == pairs(pd.DataFrame(columns)) == pairs(path) == {"0": "a", "1": "b"}


def test_a_path_is_not_a_pattern(tmp_path):
    folder = tmp_path / "label=x"
    folder.mkdir()
    (folder / "it's [a]*.csv").write_text("id,label\n1,right\n")
    (folder / "it's a.csv").write_text("id,label\n2,wrong\n")
    assert pairs(folder / "it's [a]*.csv") == {"1": "right"}


def test_a_gap_in_a_single_column_does_not_shift_the_rest(desk):
    assert pairs(desk.file("label\na\nb\n\n"), id=None) == {"0": "a", "1": "b"}
    with pytest.raises(InputError, match="empty, in data row 2"):
        pairs(desk.file("label\na\n\nb\n"), id=None)


def test_spellings_of_a_label():
    same = [1, 1.0, " 1", "1.0", "+1", "1.", "1.000000000000000000e+00", np.float32(1), np.int8(1)]
    assert set(map(canonical_label, same)) == {"1"}
    assert {canonical_label(value) for value in (True, "TRUE", np.True_)} == {"true"}
    apart = ["01", "1.10", "1.1", "1e3", "NA", "9007199254740993"]
    assert list(map(canonical_label, apart)) == apart
    assert pairs(table(["NA", "EU"])) == {"0": "NA", "1": "EU"}


def test_data_frames_and_arrays():
    expected = {"5": "1", "6": "0"}
    frame = pd.DataFrame({"ID": [5.0, 6.0], "Label": pd.array([1, 0], dtype="Int64")})
    assert pairs(frame) == pairs(frame.set_index("ID")) == expected
    assert pairs({"id": np.array([5, 6]), "label": np.array([1, 0], dtype="f4")}) == expected
    assert pairs(np.array([1, 0]), id=None) == pairs([1, 0], id=None) == {"0": "1", "1": "0"}
    for gap in (None, float("nan"), pd.NA):
        with pytest.raises(InputError, match="empty, in data row 2"):
            pairs(table([1, gap]))
    with pytest.raises(InputError, match="one length"):
        pairs({"id": [1], "label": [1, 2]})
    with pytest.raises(InputError, match="one value for each row"):
        pairs({"id": [1], "label": np.eye(1)})


@given(st.lists(st.text('ab ,;"\n\r\t#\\é', max_size=5), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_text_survives(tmp_path_factory, cells, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([("id", "note"), *enumerate(cells)])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(stream.getvalue().encode())
    expected = [cell.strip(SPACE) for cell in cells]
    assert read_table(Reading(path, quotes=True), expect=["id", "note"]).text("note") == expected
    assert read_table(table(cells, "note")).text("note") == expected


def test_spreadsheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Test set")
    for row in (["Labels"], [], ["ID", "Label", "note"], ["007", 1, "a\nb"], [], [7, 0.0], ["#9", "café"]):
        sheet.append(row)
    book.save(path := tmp_path / "labels.xlsx")
    assert pairs(path) == CLEAN
    book.copy_worksheet(sheet)
    book.save(path)
    assert pairs(path, table="test SET") == CLEAN
    with pytest.raises(InputError, match="--table"):
        pairs(path)
    sheet["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(LimitError, match="cells"):
        pairs(path)


def test_numbers(desk):
    read = read_table(desk.file("Title\na;b;c;d\n1,5;-Infinity;1,234;x\n;NA;2;1\n2;1e3;3;2\n"))
    np.testing.assert_array_equal(read.numbers(["A", "b"]), [[1.5, -np.inf], [np.nan, np.nan], [2, 1000]])
    assert read_table({"a": ["\u22121.5"]}).numbers(["a"]).tolist() == [[-1.5]]
    with pytest.raises(InputError, match="row 1: the comma of '1,234'"):
        read.numbers(["c"])
    with pytest.raises(InputError, match="row 1: 'x' in column 'd' is not a number"):
        read.numbers(["d"])


def test_cicids_as_it_is(shared_data):
    path = shared_data / "cicids2017/cicids_sample.csv"
    read, frame = read_table(path), pd.read_csv(path)
    assert (len(read), read.names[0], read.find("label")) == (10_180, "Destination Port", "Label")
    assert read.labels("Label") == frame[" Label"].tolist()
    np.testing.assert_allclose(read.numbers(read.names[:-1]), frame.iloc[:, :-1].to_numpy(float), rtol=1e-15)
    with pytest.raises(InputError, match=r"Fwd Header Length \(2\)"):
        read.find("Fwd Header Length")
