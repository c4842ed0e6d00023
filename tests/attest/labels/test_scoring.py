"""A contest from start to finish, through the command line."""

import random

import pytest
from sklearn.metrics import accuracy_score

from attest import Run, labels
from attest.recording.packing import pack
from provenance.errors import InputError
from tests.support.labels import reasons, table
from verifier.labels import verify_table

TRUE = random.Random(1).choices("abc", k=40)


def save(path, values, column="prediction"):
    path.write_text(f"id,{column}\n" + "".join(f"{item},{value}\n" for item, value in enumerate(values)))
    return path


def opened(done):
    return "--commitment", done.commitment, "--opening", done.opening


@pytest.fixture
def entries(desk):
    draw, folder = random.Random(2), desk.path()
    folder.mkdir()
    said = {f"team{n:02}": [x if draw.random() < n / 20 else draw.choice("abc") for x in TRUE] for n in range(20)}
    for name, values in said.items():
        save(folder / f"{name}.csv", values)
    return folder, said


def test_twenty_submissions_an_amendment_and_a_dispute(desk, entries):
    (folder, said), first, second = entries, desk.path(), desk.path()
    save(folder / "<b>short.csv", "ab")
    (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    old = desk.commit(table(TRUE))
    desk.cli("score", folder, *opened(old), "--key", desk.key, "--metric", "accuracy", "--out", first)
    assert "Refused: <b>short" in desk.cli("show", f"{first}.results.json")

    desk.cli("prove", 0, *opened(old), "--out", proofs := desk.path())
    public = "--commitment", old.commitment, "--trust", desk.trust
    assert "committed to exactly the 1 label above" in desk.cli("check-proofs", proofs, *public)
    assert f"0: {TRUE[0]}" in desk.cli("show", proofs)
    fixed = ["c", *TRUE[1:]]
    new = desk.amend(old, table(fixed), reason="Item 0 was disputed")
    assert "Item 0 was disputed" in desk.cli("show", new.commitment)
    again = "--key", desk.key, "--earlier", f"{first}.results.json", "--out", second, "--json"
    found = desk.cli("score", folder, *opened(new), *again)
    assert found["answered"] == 40 and len(found["entries"]) == 20
    for entry in found["entries"]:
        assert entry["scores"]["all"]["result"] == accuracy_score(fixed, said[entry["name"]])
        assert entry["superseded"][0]["scores"]["all"]["result"] == accuracy_score(TRUE, said[entry["name"]])
    page = second.with_suffix(".html").read_text()
    assert "version 1, superseded" in page and "&lt;b&gt;short" in page

    assert "Superseded" in desk.cli(
        "check-results", f"{first}.results.json", *public, "--latest", new.commitment, status=3
    )
    given = f"{second}.results.json", new.commitment, desk.trust
    [own] = verify_table(*given, predictions=folder / "team07.csv").results
    assert (own.name, own.value) == ("team07: accuracy", accuracy_score(fixed, said["team07"]))
    assert "no score for these" in reasons(verify_table(*given, predictions=save(desk.path(".csv"), fixed)))
    assert verify_table(given[0], old.commitment, desk.trust).decision == "block"
    assert verify_table(*given[:2], desk.keys / "operator.pub").results == []


def test_the_private_part_waits_for_the_end(desk, entries):
    (folder, said), done = entries, desk.commit(table(TRUE))
    usage = save(desk.path(".csv"), ["Public"] * 10 + ["Private"] * 25 + ["Ignored"] * 5, "Usage")
    given = folder, done.commitment, done.opening, desk.key
    during = labels.score(*given, out := desk.path(), metric="accuracy", parts=usage)
    assert during.parts == {"public": 10, "private": 25} and during.shown == ["public"]
    with pytest.raises(InputError, match="other public and private parts"):
        labels.score(*given, desk.path(), public=0.5, earlier=f"{out}.results.json")
    end = labels.score(*given, desk.path(), parts=usage, final=True, earlier=f"{out}.results.json")
    results = [entry.scores["private"].result for _, entry in end.ranked()]
    assert results == sorted((accuracy_score(TRUE[10:35], each[10:35]) for each in said.values()), reverse=True)


def test_a_part_drawn_by_lot_outlasts_an_amendment(desk):
    (folder := desk.path()).mkdir()
    save(folder / "one.csv", TRUE)
    old = desk.commit(table(TRUE))
    new = desk.amend(old, table(["c", *TRUE[1:]]))
    first = labels.score(folder, old.commitment, old.opening, desk.key, out := desk.path(), public=0.5)
    second = labels.score(folder, new.commitment, new.opening, desk.key, desk.path(), earlier=f"{out}.results.json")
    assert (first.split, first.parts) == (second.split, second.parts)


def test_a_cap_holds_over_versions_and_commands(desk, entries):
    folder, old = entries[0], desk.commit(table(TRUE))
    assert "answered 0 references. Its cap is 2" in desk.cli("answered", *opened(old), "--cap", 2)
    new = desk.amend(old, table(["c", *TRUE[1:]]))

    def refer(name, done, status=0):
        given = *opened(done), "--key", desk.key, "--out", (out := desk.path())
        desk.cli("reference", folder / name, *given, status=status)
        return out.exists()

    assert "cap of 2" in desk.cli("score", folder, *opened(old), "--key", desk.key, "--out", desk.path(), status=2)
    assert refer("team01.csv", old) and refer("team02.csv", new) and refer("team01.csv", old)
    assert not refer("team03.csv", new, status=2)
    assert [each.name for each in labels.answered(new.commitment, new.opening).answers] == ["team01.csv", "team02.csv"]


def test_signed_runs_are_submissions_too(desk, keys):
    (folder := desk.path()).mkdir()
    for name, key in (("honest", "operator"), ("stranger", "owner")):
        with Run(desk.path(), keys / f"{key}.key") as run:
            labels.record_predictions(run, table(TRUE, "prediction"))
        pack(run.path, folder / f"{name}.zip")
    done = desk.commit(table(TRUE))
    found = labels.score(folder, done.commitment, done.opening, desk.key, desk.path(), signer=keys / "operator.pub")
    assert ([entry.name for entry in found.entries], found.refused) == (["honest"], ["stranger"])


def test_no_score_on_all_items_while_a_private_part_is_withheld(desk):
    done = desk.commit({"id": list(range(60)), "label": list("01" * 30)})
    (folder := desk.path()).mkdir()
    (entry := folder / "a.csv").write_text("id,prediction\n" + "".join(f"{n},{n % 2}\n" for n in range(60)))
    store = done.commitment, done.opening, desk.key
    labels.score(folder, *store, desk.path(), public=0.5)
    for ask, given in ((labels.reference_predictions, entry), (labels.score, folder)):
        with pytest.raises(InputError, match="private part that is not scored yet"):
            ask(given, *store, out := desk.path())
        assert not list(desk.folder.glob(f"{out.name}*"))
    labels.score(folder, *store, desk.path(), public=0.5, final=True)
    assert labels.reference_predictions(entry, *store, desk.path()).result == 1
