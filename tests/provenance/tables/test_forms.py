"""The same items, in every form that a store comes in."""

import bz2
import gzip
import json
import lzma

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import pyzstd
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import feather

from provenance.errors import InputError, LimitError
from provenance.labels.items import read_items
from provenance.tables import Reading, read_table
from provenance.tables.forms import packed

SECRET = bytes(32)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def pairs(source, *columns):
    items = read_items(source, *columns)
    return dict(items.sql(f"FROM {items.table}"))


def forms(folder, ids, labels):
    """Each form's source, with the names of its columns where they are not the usual ones."""
    rows, half = list(zip(ids, labels, strict=True)), len(ids) // 2
    text = "id,label\n" + "".join(f"{i},{label}\n" for i, label in rows)
    yield [write(folder / "a.csv", text)]
    for suffix, library in (("gz", gzip), ("zst", pyzstd), ("bz2", bz2), ("xz", lzma)):
        yield [write(folder / f"a.csv.{suffix}", library.compress(text.encode()))]
    spaced = "".join(f"{i}  {label} \r\n" for i, label in rows)
    yield [write(folder / "headed.txt", "id label\r\n" + spaced)]
    yield [Reading(write(folder / "list.txt", spaced), header=False), "1", "2"]
    yield [write(folder / "map.json", json.dumps({str(i): label for i, label in rows}, indent=1))]
    yield [write(folder / "fields.json", json.dumps({str(i): {"label": label} for i, label in rows}))]
    yield [write(folder / "columns.json", json.dumps({"id": ids, "label": labels}))]
    nested = [{"id": i, "meta": {"label": label}} for i, label in rows]
    yield [Reading(write(folder / "under.json", json.dumps({"v": 1, "data": nested})), "data"), "id", "meta.label"]
    lines = "\n".join(map(json.dumps, nested)).encode()
    yield [write(folder / "nested.jsonl.zst", pyzstd.compress(lines)), "id", "meta.label"]
    pq.write_table(pa.Table.from_pylist(nested), folder / "nested.parquet")
    yield [folder / "nested.parquet", "id", "meta.label"]
    table = pa.table({"id": ids, "label": labels})
    feather.write_feather(table, folder / "a.arrow")
    yield [folder / "a.arrow"]
    np.savez(folder / "a.npz", id=ids, label=labels, images=np.zeros((len(ids), 2, 2)), other=np.zeros(99))
    yield [folder / "a.npz"]
    np.save(folder / "a.npy", np.rec.fromarrays([ids, labels], names="id,label"))
    yield [folder / "a.npy"]
    write(folder / "shards/README.md", "notes")
    pq.write_table(table[:half], folder / "shards/test-00000-of-00002.parquet")
    with pa.ipc.new_stream(folder / "shards/test-00001-of-00002.arrow", table.select([1, 0]).schema) as stream:
        stream.write(table[half:].select([1, 0]))
    yield [folder / "shards"]
    yield [str(folder / "shards/test-*")]
    write(folder / "parts/split=test/0.csv", text)
    write(folder / "parts/split=train/0.csv", text)
    yield [Reading(folder / "parts", where="split=test")]
    head = "% note\n@relation r\n@attribute id string\n@ATTRIBUTE 'label' string\n@data\n"
    yield [write(folder / "a.arff", head + "".join(f"'{i}', {label}\n" for i, label in rows))]
    yield [write(folder / "sparse.arff", head + "".join(f"{{0 {i}, 1 '{label}'}}\n" for i, label in rows))]
    for i, label in rows:
        write(folder / "classes" / str(label) / f"{i}.png", "")
    yield [folder / "classes", "stem"]


WORDS = st.text("bcé_", min_size=1, max_size=4)
WHOLE = st.integers(-5, 10**12)


@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_the_same_items_have_the_same_root_in_every_form(tmp_path_factory, data):
    ids = data.draw(st.one_of(st.lists(k, min_size=4, max_size=8, unique=True) for k in (WORDS, WHOLE.map(float))))
    kinds = (WORDS, WHOLE, st.booleans(), st.sampled_from([1.0, 0.5, -2.25]))
    labels = data.draw(st.one_of(st.lists(kind, min_size=len(ids), max_size=len(ids)) for kind in kinds))
    root = read_items({"id": ids, "label": labels}).tree(SECRET)[0]
    for form in forms(tmp_path_factory.mktemp("forms"), ids, labels):
        assert read_items(*form).tree(SECRET)[0] == root, form


def test_forms_with_no_ids_keep_their_order(tmp_path):
    labels = [1, -1, -1, 1, 1, 1, -1, 1, -1, -1, 1, 1]
    np.save(tmp_path / "y.npy", np.array(labels, dtype="float32")[:, None])
    sparse = write(tmp_path / "scale", "".join(f"{label:+} 1:0.5 3:-1e-2 \n" for label in labels))
    for place, label in enumerate(labels):
        write(tmp_path / f"shards/part-{place}.jsonl", json.dumps({"label": label}))
    for source in (tmp_path / "y.npy", sparse, tmp_path / "shards"):
        assert pairs(source, None) == {str(place): str(label) for place, label in enumerate(labels)}
    assert read_table(sparse).numbers(["1", "3"])[0].tolist() == [0.5, -0.01]


def test_a_single_column_of_names_is_not_cut_at_spaces(tmp_path):
    path = write(tmp_path / "a.txt", "sea lion\nred fox\n")
    assert pairs(Reading(path, header=False), None, "1") == {"0": "sea lion", "1": "red fox"}


def test_what_a_sparse_arff_row_leaves_out_is_the_first_class(tmp_path):
    path = write(tmp_path / "a.arff", "@relation r\n@attribute label {'no, never', yes}\n@data\n{}\n{0 yes}\n")
    assert pairs(path, None) == {"0": "no, never", "1": "yes"}


def test_an_id_from_a_column_of_floats_matches_but_not_twice():
    items = read_items({"id": [1001, 7], "label": ["a", "b"]})
    assert items.look_up(["1001.0", "007", "7.5"]) == {"1001.0": "a"}
    with pytest.raises(InputError, match="are one item"):
        items.look_up(["1001.0", "1001"])


@pytest.mark.parametrize(
    ("files", "source", "options", "message"),
    [
        ({"a.json": '{"a": 1, "b": 2, "a": 3}'}, "a.json", {}, "repeats the key 'a'"),
        ({"a.json": '{"rows": [{"id": 1}]}'}, "a.json", {}, "--table"),
        ({"a.jsonl": '{"id": 1, "meta": {"label": 2}}'}, "a.jsonl", {}, "has 'meta.label', .*--label"),
        ({"a.csv.gz": gzip.compress(b"id,label\n1,2\n")[:-9]}, "a.csv.gz", {}, "Cannot unpack"),
        ({"a.csv.zst": pyzstd.compress(b"id,label\n1,2\n")[:-3]}, "a.csv.zst", {}, "Cannot unpack"),
        ({"a.csv.gz": gzip.compress(b"")}, "a.csv.gz", {}, "a.csv.gz is empty"),
        ({"a.npz": "junk", "a.arrow": "junk"}, "a.npz", {}, "as NumPy"),
        ({"a.arrow": "junk"}, "a.arrow", {}, "as Arrow"),
        ({"a.csv": "id,label,split\n1,2,dev\n"}, "a.csv", {"where": "split=test"}, "It has 'dev'"),
        ({"d/x-0-of-2.csv": "id,label\n1,2\n"}, "d", {}, "promise 2 shards"),
        ({"d/test.csv": "id,label\n1,2\n", "d/train.csv": "id,label\n2,2\n"}, "d", {}, "holds the splits"),
        ({"d/1.csv": "id,label\n1,2\n", "d/2.csv": "id,y\n2,2\n"}, "d", {}, "not shards of one table"),
        ({"d/test/cat/1.png": "", "d/train/cat/2.png": ""}, "d", {}, "holds the splits"),
        ({"d/cat/1.png": "", "d/dog/1.png": ""}, "d", {}, "--id path"),
        ({"d/cat/1.png": "", "d/2.png": ""}, "d", {}, "'2.png'"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, files, source, options, message):
    for name, data in files.items():
        write(tmp_path / name, data)
    with pytest.raises(InputError, match=message):
        read_items(Reading(tmp_path / source, **options))


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, 1]))
    with pytest.raises(InputError, match="Python objects"):
        read_items(tmp_path / "a.npy", None)


def test_unpacking_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "MAX_UNPACKED_BYTES", 99)
    with pytest.raises(LimitError):
        read_items(write(tmp_path / "a.gz", gzip.compress(bytes(999))))


@pytest.mark.parametrize(
    ("cells", "thousands", "values"),
    [
        (["1,200", "1,200,300"], None, [1200, 1200300]),
        (["1,200.5", "999"], None, [1200.5, 999]),
        (["1.200,5", "2.000"], None, [1200.5, 2000]),
        (["1 200", "1'300.5"], None, [1200, 1300.5]),
        (["1,200", "15"], ",", [1200, 15]),
        (["1.200", "15"], ".", [1200, 15]),
        (["1,200", "15"], ".", [1.2, 15]),
    ],
)
def test_separators_of_thousands(cells, thousands, values):
    assert read_table(Reading({"x": cells}, thousands=thousands)).numbers(["x"])[:, 0].tolist() == values
