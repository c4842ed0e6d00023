"""Commit, verify, diagnose and amend."""

import csv
import json
import random
import subprocess
import sys

import pytest
from msgspec.structs import replace

from attest import labels
from attest.signing import load_signer
from provenance.errors import InputError
from provenance.format.envelope import statement
from provenance.labels.records import COMMITMENT_PREDICATE
from tests.support import ROOT
from tests.support.labels import checks, reasons, table
from verifier.labels import verify_store

TRUE = random.Random(0).choices("abc", k=60)


def column(path):
    with open(path, newline="") as stream:
        return {row["id"]: row["label"] for row in csv.DictReader(stream)}


@pytest.mark.parametrize(
    ("name", "count", "before", "after"), [("imdb", 173, 0.89576, 0.9026745783), ("cifar10", 18, 0.9294, 0.9311899792)]
)
def test_real_corrections(desk, shared_data, name, count, before, after):
    original, corrected, predictions = (
        shared_data / f"label-errors/{name}_{part}.csv"
        for part in ("labels_original", "labels_corrected", "predictions")
    )
    first, second = desk.path(), desk.path()
    v1, v2 = (("--commitment", f"{out}.commitment.json", "--opening", f"{out}.opening") for out in (first, second))
    auditor = ("--trust", desk.trust, "--json")
    desk.cli("commit", original, "--key", desk.key, "--out", first)
    assert set(desk.cli("verify", original, *v1, *auditor)["claims"].values()) == {"certified"}

    verdict = desk.cli("verify", corrected, *v1, *auditor, "--predictions", predictions, status=1)
    old, new = column(original), column(corrected)
    assert verdict["changed"] == [item for item in old if old[item] != new[item]]
    assert (len(verdict["changed"]), verdict["missing"], verdict["extra"]) == (count, [], [])
    effect = verdict["effect"]
    assert (effect["committed"]["result"], effect["found"]["result"]) == pytest.approx((before, after), abs=1e-10)
    assert verdict["patterns"] == []

    assert f"{count} changed" in desk.cli(
        "amend", corrected, *v1, "--key", desk.key, "--out", second, "--reason", "review"
    )
    assert desk.cli("verify", corrected, *v2, *auditor)["version"] == 2
    assert desk.cli("verify", original, *v2, *auditor, status=1)["patterns"] == ["stale"]


def test_repeated_ids_in_a_real_store(desk, shared_data):
    store = shared_data / "label-errors/imdb_labels_original.csv"
    output = desk.cli("commit", store, "--id", "file", "--key", desk.key, "--out", desk.path(), status=2)
    assert "201 of its rows" in output and ".txt' in data rows" in output
    assert list(desk.folder.iterdir()) == []


def test_changed_missing_and_extra(desk):
    done = desk.commit({"id": ["007", "9", "10", "gone"], "label": list("abab")})
    store = {"id": ["007", "9", "10", "=1+1"], "label": list("aabb")}
    verdict = desk.verify(store, done, changes=(changes := desk.path(".csv")))
    assert [verdict.details[kind] for kind in ("changed", "missing", "extra")] == [["9", "10"], ["gone"], ["=1+1"]]
    assert verdict.claims == {"conclusion": "unverified", "aggregate": "unverified", "item": "violated"}
    lines = ["id,status,committed,found", "9,changed,b,a", "10,changed,a,b", "'=1+1,extra,,b", "gone,missing,b,"]
    assert changes.read_text().splitlines() == lines
    assert changes.stat().st_mode & 0o777 == done.opening.stat().st_mode & 0o777 == 0o600


def test_a_subset_of_the_store_is_blocked(desk):
    verdict = desk.verify(table(TRUE[:50]), desk.commit(table(TRUE)), predictions=table(TRUE, "prediction"))
    assert (verdict.decision, len(verdict.details["missing"]), verdict.claims["aggregate"]) == ("block", 10, "violated")


@pytest.mark.parametrize(
    ("store", "patterns"),
    [
        (table(TRUE[-1:] + TRUE[:-1]), ["shifted", "class_counts"]),
        (table([*TRUE[:30], *TRUE[32:], "a", "a"]), ["shifted"]),
        (table([label * 2 for label in TRUE]), ["renamed"]),
        (table(TRUE[::-1]), ["class_counts"]),
        (table(["x", *TRUE[1:]]), []),
        ({"id": [f"{n:03}" for n in range(60)], "label": TRUE}, ["respelt_ids"]),
    ],
)
def test_patterns(desk, store, patterns):
    verdict = desk.verify(store, desk.commit(table(TRUE)))
    assert (verdict.decision, verdict.details["patterns"]) == ("block", patterns)


def test_a_shift_is_found_in_a_store_saved_in_another_order(desk):
    order, shifted = random.Random(1).sample(range(60), 60), ["a", *TRUE[:-1]]
    verdict = desk.verify({"id": order, "label": [shifted[n] for n in order]}, desk.commit(table(TRUE)))
    assert "1 down in the order of ids" in reasons(verdict)


def test_a_swap_that_only_items_show(desk):
    verdict = desk.verify(table("0100"), desk.commit(table("1000")), predictions=table("1100", "prediction"))
    assert verdict.details["patterns"] == ["class_counts", "confusion_matrix"]
    assert verdict.claims == {"conclusion": "certified", "aggregate": "certified", "item": "violated"}


def test_binding_by_position_is_a_choice(desk):
    with pytest.raises(InputError, match="--by-position"):
        desk.commit({"label": TRUE})
    done = desk.commit(TRUE, id=None)
    assert "row positions" in " ".join(desk.verify(TRUE, done).blind_regions)
    assert desk.verify(TRUE, done) and not desk.verify(TRUE[::-1], done)


def test_a_store_rewritten_with_its_commitment_is_blocked(desk, keys):
    forged = labels.commit(table("ba"), keys / "operator.key", desk.path())
    verdict = desk.verify(table("ba"), forged)
    assert verdict.decision == "block" and "it may be signed by" in reasons(verdict)


def test_only_the_commitments_own_opening_counts(desk):
    done, other = desk.commit(table("ab")), desk.commit(table("ba"))
    assert done.record.root != desk.commit(table("ab")).record.root
    verdict = verify_store(table("ba"), done.commitment, other.opening, desk.trust)
    assert verdict.decision == "block" and "not the opening" in reasons(verdict)


def test_an_opening_with_another_root_is_blocked(desk):
    done = desk.commit(table("ab"))
    said = statement({"opening": done.record.opening}, COMMITMENT_PREDICATE, replace(done.record, root="0" * 64))
    done.commitment.write_bytes(load_signer(desk.key).bundle(said))
    assert "do not have the committed root" in reasons(desk.verify(table("ab"), done))


def test_rollbacks_and_forks(desk):
    first = desk.commit(table("ab"))
    second = desk.amend(first, table("abb"), reason="late labels")
    third = desk.amend(second, table("bbb"))
    assert desk.verify(table("bbb"), third, latest=desk.folder).details["version"] == 3
    assert "equals version 1, not version 3" in reasons(desk.verify(table("ab"), third))
    assert desk.verify(table("ab"), first)

    rollback = desk.verify(table("ab"), first, latest=second.commitment)
    assert rollback.decision == "block" and "Rollback" in reasons(rollback) and "late labels" in reasons(rollback)
    assert set(rollback.claims.values()) == {"unverified"}
    fork = desk.amend(first, table("aa"))
    for store, done in ((table("aa"), fork), (table("bbb"), third)):
        assert "Fork" in reasons(desk.verify(store, done, latest=desk.folder))
    assert checks(desk.verify(table("ab"), desk.commit(table("ab")), latest=third.commitment)) == {"version"}


def test_amendments_are_deliberate(desk, keys):
    first = desk.commit(table("abc"))
    for store, options, cause in (
        (table("abc"), {}, "nothing to amend"),
        (table("ab"), {}, "--remove"),
        (table("abb"), {"reason": " "}, "needs a reason"),
    ):
        with pytest.raises(InputError, match=cause):
            desk.amend(first, store, **options)
    assert desk.amend(first, table("ab"), remove=True).record.amendment.removed == 1
    successor = (table("abb"), first.commitment, first.opening, keys / "stranger.key", desk.path())
    with pytest.raises(InputError, match="may be signed by"):
        labels.amend(*successor, reason="new key")
    assert labels.amend(*successor, reason="new key", trust=desk.trust).record.version == 2


def test_bad_input_gives_no_verdict_and_overwrites_nothing(desk):
    store = desk.file("id,label\n1,a\n")
    done = desk.commit(store)
    before = done.opening.read_bytes()
    assert "already exists" in desk.cli(
        "commit", store, "--key", desk.key, "--out", done.opening.with_suffix(""), status=2
    )
    good = {"--commitment": done.commitment, "--opening": done.opening, "--trust": desk.trust}
    for change in (*({name: "absent"} for name in good), {"--label": "y"}, {"--latest": store}, {"--changes": store}):
        desk.cli("verify", store, *(part for pair in (good | change).items() for part in pair), status=2)
    assert (done.opening.read_bytes(), store.read_text()) == (before, "id,label\n1,a\n")


def test_ids_stay_text_on_a_terminal(desk):
    done = desk.commit(table("a"))
    store = desk.file(json.dumps({"id": "\x1b[2J\nALLOW", "label": "a"}), ".jsonl")
    given = ("--commitment", done.commitment, "--opening", done.opening, "--trust", desk.trust)
    assert r"\x1b[2J\nALLOW" in desk.cli("verify", store, *given, status=1)


def test_the_commands_import_nothing_heavy(desk):
    (desk.folder / "s.csv").write_text("id,label,prediction\n1,1.0,1\n2,0,1\n")
    files = "--commitment v.commitment.json --opening v.opening"
    script = f"""
import contextlib, sys
from attest.cli import main
for line in (
    "commit s.csv --key {desk.key} --out v",
    "verify s.csv {files} --trust {desk.trust}",
    "reference s.csv {files} --key {desk.key} --out r.json",
    "prove 1 {files} --out p.json",
    "check r.json --result 0.5 --predictions s.csv --commitment v.commitment.json --trust {desk.trust}",
):
    with contextlib.suppress(SystemExit):
        main(["labels", *line.split()])
print(sorted({{"qiskit", "pandas", "scipy", "sklearn", "sigstore"}} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=desk.folder, text=True)
    assert output.count("ALLOW") == 2 and output.endswith("\n[]\n")


def test_the_example(tmp_path):
    example = ROOT / "examples/label_audit.py"
    output = subprocess.check_output([sys.executable, example], cwd=tmp_path, text=True)
    assert [line.split()[0] for line in output.splitlines() if line[0] != " "] == [
        *("allow", "block", "allow", "block", "allow", "block")
    ]
