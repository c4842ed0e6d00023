"""Copies of a store that hold the same items, spelt another way."""

import unicodedata

import pytest


@pytest.fixture
def status(cli, keys, tmp_path, monkeypatch):
    """Commits one text, and gives the exit status of verifying another."""
    monkeypatch.chdir(tmp_path)

    def run(committed, copy, commit=(), verify=()):
        (tmp_path / "a.csv").write_text(committed, encoding="utf-8")
        (tmp_path / "b.csv").write_text(copy, encoding="utf-8")
        assert cli("labels", "commit", "a.csv", "--key", keys / "custodian.key", "--out", "a", *commit).exit_code == 0
        opened = "--commitment", "a.commitment.json", "--opening", "a.opening", "--trust", keys / "custodian.pub"
        return cli("labels", "verify", "b.csv", *opened, *verify).exit_code

    return run


@pytest.mark.parametrize(
    ("copy", "options", "expected"),
    [
        ("file,truth\na,x\nb,y\n", (), 0),
        ("id,label\na,x\nb,y\n", (), 0),
        ("id,file,label,truth\n1,a,y,x\n2,b,x,y\n", (), 0),
        ("id,file,label,truth\n1,a,y,x\n2,b,x,y\n", ("--label", "label"), 1),
        ("name,class\na,x\nb,y\n", (), 2),
    ],
)
def test_the_committed_columns_need_not_be_named_again(status, copy, options, expected):
    assert status("file,truth\na,x\nb,y\n", copy, ("--id", "file", "--label", "truth"), options) == expected


def test_an_id_in_decomposed_unicode(status):
    store = "id,label\ncafé,x\nété,y\n"
    assert status(store, unicodedata.normalize("NFD", store)) == 0


@pytest.mark.parametrize(("copy", "expected"), [("id;label\na;1,0\nb;0,0\n", 0), ("id;label\na;1,0\nb;0\n", 1)])
def test_labels_with_a_decimal_comma(status, copy, expected):
    assert status("id,label\na,1\nb,0\n", copy) == expected
