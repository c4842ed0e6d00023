"""Nothing that `init` and `demo` make public tells a hidden label."""

import csv
import random
from collections import Counter

import numpy as np
import pandas
import pytest

from attest.demo import Demo, breast_cancer
from attest.pipeline.pseudonyms import ids_tell
from attest.pipeline.split import split_table
from provenance.errors import InputError
from provenance.format.records import sha256
from tests.support import SECRET
from verifier import verify

SIZE = 600
SORTED = ["ill"] * (SIZE // 2) + ["well"] * (SIZE // 2)
NOISE = np.random.default_rng(0).normal(size=SIZE)


def rows(split, name):
    return list(csv.DictReader(split.files[name].decode().splitlines()))


def read_by_neighbours(split, key):
    """The share of hidden labels that equal the label of the next training row, in the order of `key`."""
    truth = {row["id"]: row["label"] for row in rows(split, "private/labels.csv")}
    last, right = None, 0
    for row in sorted(rows(split, "data/train.csv") + rows(split, "data/evaluation.csv"), key=key):
        last = row.get("label", last)
        right += "label" not in row and last == truth[row["id"]]
    return right / len(truth)


def test_each_project_has_its_own_secret_which_repeats_it(cli, small_table, tmp_path, monkeypatch):
    monkeypatch.delenv("QATTEST_SPLIT_SECRET_FILE")
    monkeypatch.chdir(tmp_path)
    pandas.DataFrame(small_table).to_csv("table.csv", index=False)
    for name in "ab":
        cli("init", name, "--data", "table.csv")
    secret = tmp_path / "a/private/split.secret"
    (tmp_path / "windows").write_bytes(secret.read_bytes().replace(b"\n", b"\r\n"))
    cli("init", "c", "--data", "table.csv", "--secret", "windows")
    a, b, c = (pandas.read_csv(f"{name}/data/evaluation.csv") for name in "abc")
    assert a.equals(c) and not set(a.id) & set(b.id) and set(a.a) != set(b.a)
    assert secret.stat().st_mode & 0o777 == 0o600
    holders = [p for p in (tmp_path / "a").rglob("*") if p.is_file() and secret.read_bytes().strip() in p.read_bytes()]
    assert holders == [secret]


@pytest.mark.parametrize("secret", [b"", b"42", b" " * 40])
def test_a_short_secret_is_refused(small_table, secret):
    with pytest.raises(InputError, match="could be guessed"):
        split_table(small_table, "label", secret=secret)


def test_the_order_of_the_table_leaves_no_trace(small_table):
    frame = pandas.DataFrame(small_table)
    in_order, by_class = (split_table(t, "label", secret=SECRET).files for t in (frame, frame.sort_values("label")))
    assert in_order["data/evaluation.csv"] == by_class["data/evaluation.csv"]
    assert b"label" not in in_order["data/evaluation.csv"]


def test_equal_rows_cannot_be_put_back_in_order():
    table = {"a": [row % 3 for row in range(SIZE)], "label": SORTED}
    split = split_table(table, "label", secret=SECRET)
    assert read_by_neighbours(split, lambda row: (row["a"], row["id"])) < 0.65
    guessed = split_table(table, "label", secret=SECRET + b"?")
    assert not {row["id"] for row in rows(split, "data/train.csv")} & {r["id"] for r in rows(guessed, "data/train.csv")}


def test_the_draw_cannot_be_repeated_from_ones_own_ids():
    """A public draw puts every training row of a class before that class's evaluation rows."""
    ids = [f"s{number}" for number in random.Random(1).sample(range(10**6), SIZE)]
    split = split_table({"id": ids, "a": NOISE, "label": SORTED}, "label", secret=SECRET)
    train, hidden = ([row["id"] for row in rows(split, name)] for name in ("data/train.csv", "private/labels.csv"))
    assert split.telling == [] and set(train) < set(ids)
    first = sorted(train + hidden, key=lambda item: sha256(f"1:{item}".encode()))[:200]
    assert 40 < len(set(first) & set(hidden)) < 75  # 57 by chance


@pytest.mark.parametrize(
    "spell",
    [
        lambda row, noise: row,
        lambda row, noise: f"{SORTED[row]}/{noise}.png",
        lambda row, noise: f"{noise}-{SORTED[row]}-{noise}",
        lambda row, noise: 2 * noise + (SORTED[row] == "ill"),
    ],
    ids=["numbered", "folders", "inside", "parity"],
)
def test_ids_that_tell_labels_are_replaced(spell):
    ids = [spell(*pair) for pair in enumerate(random.Random(2).sample(range(10**6), SIZE))]
    split = split_table({"id": ids, "a": NOISE, "label": SORTED}, "label", secret=SECRET)
    assert split.telling == ["id"]
    assert not {row["id"] for row in rows(split, "data/evaluation.csv")} & set(map(str, ids))
    assert read_by_neighbours(split, lambda row: row["id"]) < 0.65
    assert all(SORTED[int(row["source row"]) - 1] == row["label"] for row in rows(split, "private/labels.csv"))


def test_a_row_number_beside_the_features_is_left_out(cli, tmp_path):
    pandas.DataFrame({"a": NOISE, "port": [80, 443, 22] * 200, "label": SORTED}).to_csv(
        tmp_path / "t.csv", index_label="index"
    )
    result = cli("init", tmp_path, "--data", tmp_path / "t.csv")
    assert "labels would follow from them: index\n" in result.stderr
    assert list(pandas.read_csv(tmp_path / "data/evaluation.csv")) == ["id", "a", "port"]


@pytest.mark.parametrize("classes", [2, 10, 100])
def test_ids_that_tell_nothing_are_seldom_replaced(classes):
    rng, ids = random.Random(classes), list(map(str, range(200)))
    told = Counter(ids_tell(ids, rng.choices(ids[:classes], k=200), rng.sample(ids, 200)) for _ in range(100))
    assert told[True] < 10


@pytest.mark.parametrize("number", range(3))
def test_the_demo_does_not_depend_on_its_secret(number, tmp_path):
    demo = Demo.create(tmp_path, breast_cancer(SECRET + b"%d" % number))
    assert verify(demo.run, **demo.trust).decision == "allow"
    assert [verdict.decision for _, verdict in demo.frauds()] == ["block"] * 3
