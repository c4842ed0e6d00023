"""The evaluation contract, against operators who hold a valid key."""

import shutil

import pytest
from msgspec.structs import replace

import verifier
from attest import Run, labels
from attest.drill.forgery import Forgery
from attest.policy import read_policy
from policies.policy import CLAIMS, Evaluation
from policies.principals import load_principal
from provenance.errors import InputError
from provenance.format.records import decode
from provenance.labels.records import COMMITMENT_FILE, Reference, View
from provenance.metrics import Confusion
from provenance.pipeline.records import Model
from tests.support.label_interventions import tally_interventions
from tests.support.labels import checks, reasons, table

SAID = table("1100", "prediction", score=[0.9, 0.8, 0.7, 0.6])


@pytest.fixture
def policy(make_policy):
    return lambda **fields: make_policy(evaluation=Evaluation(**fields))


@pytest.fixture
def done(desk):
    return desk.commit(table("1000"))


@pytest.fixture
def run(desk, done):
    """Honest and sealed, with no reference yet."""
    return desk.run(SAID, table("1000"), done)


@pytest.mark.parametrize(
    ("true", "used", "caught_by"),
    [
        pytest.param("1000", "1000", (), id="honest"),
        pytest.param("1000", "0100", ("item",), id="C1"),
        pytest.param("1100", "1000", CLAIMS, id="C2"),
        pytest.param("1100", "1010", CLAIMS, id="C3"),
        pytest.param("1000", "1110", ("aggregate", "item"), id="C4"),
        pytest.param("1010", "1100", CLAIMS, id="C7"),
    ],
)
@pytest.mark.parametrize("claim", CLAIMS)
def test_corollary_3(desk, policy, true, used, caught_by, claim):
    done, rules = desk.commit(table(true)), policy(claim=claim)
    verdict = verifier.verify(desk.refer(desk.run(SAID, table(used), done), done, **rules), **rules)
    seen = CLAIMS[: CLAIMS.index(claim) + 1]
    assert verdict.decision == ("block" if claim in caught_by else "allow")
    assert verdict.claims == {
        name: "unverified" if name not in seen else "violated" if name in caught_by else "certified" for name in CLAIMS
    }
    assert sum("unverified" in region for region in verdict.blind_regions) == 3 - len(seen)


def test_seeded_interventions():
    tally = tally_interventions(range(40))
    assert tally["wrong"] == 0 and 0 < tally["conclusion"] <= tally["aggregate"] < tally["item"] < 40


def test_a_missing_or_weak_reference_holds(desk, policy, done, run, keys):
    assert checks(verifier.verify(run, **policy())) == {"reference"}
    assert verifier.verify(run, signer=keys / "operator.pub").decision == "hold"
    verdict = verifier.verify(desk.refer(run, done, claim="aggregate"), **policy())
    assert (verdict.decision, checks(verdict)) == ("hold", {"item"})
    without_root = desk.refer(desk.run(SAID, table("1000"), None), done)
    assert verifier.verify(without_root, **policy()).decision == "hold"
    assert verifier.verify(without_root, **policy(claim="aggregate"))


def test_what_a_stronger_reference_sees_still_blocks(desk, policy, done):
    run = desk.refer(desk.run(SAID, table("0100"), done), done)
    assert verifier.verify(run, **policy(claim="conclusion")).decision == "block"


def test_materiality(desk, policy, done):
    run = desk.refer(desk.run(SAID, table("1100"), done), done, claim="conclusion")
    assert "+0.1667, past" in reasons(verifier.verify(run, **policy(claim="conclusion", materiality=0.1)))
    verdict = verifier.verify(run, **policy(claim="conclusion", materiality=0.2))
    assert verdict and "+0.1667, within" in " ".join(verdict.blind_regions)


PERFECT = {"cells": [["0", "0", 2], ["1", "1", 2]]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"result": 1.0}, "its own matrix gives"),
        ({"result": 1.0, "matrix": PERFECT}, "confusion matrix differs"),
        ({"result": 1.0, "matrix": {"cells": [["0", "0", 3], ["1", "1", 1]]}}, "does not count the signed predictions"),
        ({"result": 0.75, "view": {"metric": "accuracy"}}, "the policy requires balanced_accuracy"),
        ({"view": {"negative": "0"}}, "the policy requires balanced_accuracy"),
    ],
)
def test_a_forged_evaluation(desk, keys, policy, done, run, change, cause):
    forgery, rules = Forgery(run), policy()
    forgery["evaluation"].record |= change
    forged = desk.refer(forgery.sign(desk.path(), keys / "operator.key"), done, force=True, **rules)
    verdict = verifier.verify(forged, **rules)
    assert verdict.decision == ("block" if cause else "allow") and (cause or "") in reasons(verdict)


def test_nan_and_loose_ends_block(desk, keys, policy, run):
    nan, loose, dropped = Forgery(run), Forgery(run), Forgery(run)
    nan["evaluation"].record["result"] = float("nan")
    loose["evaluation"].uses.clear()
    del dropped.stages["evaluation"]
    verdicts = [verifier.verify(f.sign(desk.path(), keys / "operator.key"), **policy()) for f in (nan, loose, dropped)]
    assert [verdict.decision for verdict in verdicts] == ["block", "block", "hold"]


def test_a_root_cannot_be_borrowed(desk, keys, policy, done, run):
    swapped, honest = Forgery(desk.run(SAID, table("0100"), done)), Forgery(run)["evaluation"].record["used"]
    for used in (honest, honest | {"root": done.record.root}):
        swapped["evaluation"].record["used"] = used
        forged = desk.refer(swapped.sign(desk.path(), keys / "operator.key"), done)
        assert verifier.verify(forged, **policy()).claims["item"] == "violated"


def test_predictions_changed_after_the_evaluation(desk, keys, policy, done, run):
    forgery = Forgery(run)
    forgery["predictions"].record["labels"] = list("0110")
    forged = desk.refer(forgery.sign(desk.path(), keys / "operator.key"), done)
    assert verifier.verify(forged, **policy()).claims["conclusion"] == "violated"


def test_a_reference_from_another_run(desk, policy, done, run):
    other = desk.refer(desk.run(SAID, table("1000"), done), done)
    for path in other.rglob("reference*"):
        (shutil.copytree if path.is_dir() else shutil.copy)(path, run / path.relative_to(other))
    assert verifier.verify(run, **policy()).decision == "block"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"run": "0" * 64}, "another run"),
        ({"predictions": "0" * 64}, "other predictions"),
        ({"commitment": "0" * 64}, "is for commitment"),
        ({"items": 3}, "counts 3 items"),
        ({"result": 1.0}, "does not follow"),
        ({"matrix": Confusion([("0", "0", 3), ("1", "1", 1)])}, "reference's confusion matrix does not count"),
        ({"view": View("accuracy"), "result": 0.75}, "the reference is for accuracy"),
    ],
)
def test_a_reference_that_does_not_fit(desk, keys, policy, done, run, change, cause):
    signed = desk.refer(shutil.copytree(run, desk.path()), done) / "artifacts/reference.json"
    record = replace(decode(signed.read_bytes(), Reference, "R"), **change)
    Run.resume(run, desk.key, signer=keys / "operator.pub").add(
        record, name="reference", files={COMMITMENT_FILE: done.commitment.read_bytes()}, uses=["predictions"]
    )
    verdict = verifier.verify(run, **policy())
    assert verdict.decision == "block" and cause in reasons(verdict)


def test_a_reference_needs_an_evaluation_and_a_custodians_commitment(desk, keys, policy, done, run):
    operator, forgery = keys / "operator.key", Forgery(run)
    own = labels.commit(table("1000"), operator, desk.path())
    record = decode((desk.refer(run, done) / "artifacts/reference.json").read_bytes(), Reference, "R")
    for last, used, cause in (("evaluation", own, "may be signed by"), ("predictions", done, "but no evaluation")):
        forged = forgery.stop_after(last).sign(desk.path(), operator)
        Run.resume(forged, desk.key, signer=keys / "operator.pub").add(
            replace(record, commitment=used.digest),
            name="reference",
            files={COMMITMENT_FILE: used.commitment.read_bytes()},
            uses=["predictions"],
        )
        verdict = verifier.verify(forged, **policy())
        assert verdict.decision == "block" and cause in reasons(verdict)


def test_the_true_root_beside_a_false_matrix_certifies_no_item(desk, keys, policy, done, run):
    forgery = Forgery(run)
    forgery["evaluation"].record |= {"result": 1.0, "matrix": PERFECT}
    forged = desk.refer(forgery.sign(desk.path(), keys / "operator.key"), done)
    assert verifier.verify(forged, **policy()).claims["item"] == "violated"


def test_labels_and_reference_both_replaced(desk, keys, make_policy, policy):
    operator = keys / "operator.key"
    own = labels.commit(table("1100"), operator, desk.path())
    run = desk.run(SAID, table("1100"), own)
    vouched = shutil.copytree(run, desk.path())
    labels.reference(run, own.commitment, own.opening, operator, signer=keys / "operator.pub")
    assert verifier.verify(run, **policy()).decision == "block"

    both = {
        "custodian": [load_principal(keys / f"{n}.pub") for n in ("operator", "custodian")],
        "evaluation": Evaluation(),
    }
    for folder in (run, desk.refer(vouched, own, **make_policy(**both))):
        assert checks(verifier.verify(folder, **make_policy(**both))) == {"independence"}
    assert verifier.verify(run, **make_policy(**both, self_attested=True))


def test_coverage_is_explicit(desk, policy, done):
    run = desk.run({"id": [0, 3], "prediction": [1, 0]}, table("1000"), done)
    with pytest.raises(InputError, match="2 of the 4"):
        desk.refer(run, done, **policy())
    verdict = verifier.verify(desk.refer(run, done, subset=True), **policy())
    assert checks(verdict) == {"coverage"} and set(verdict.claims.values()) == {"unverified"}
    assert verifier.verify(run, **policy(subset=True))


def test_versions(desk, policy, done, run):
    second = desk.amend(done, table("1010"))
    stale = desk.refer(shutil.copytree(run, desk.path()), second)
    assert verifier.verify(stale, **policy()).claims["item"] == "violated"
    with pytest.raises(InputError, match="policy pins"):
        desk.refer(run, done, **policy(commitment=second.digest))
    desk.refer(run, done)
    assert verifier.verify(run, **policy(commitment=done.digest))
    assert checks(verifier.verify(run, **policy(commitment=second.digest))) == {"commitment"}
    assert verifier.verify(run, **policy(latest=True)).decision == "hold"
    earlier = verifier.verify(run, **policy(), latest=second.commitment)
    assert (earlier.decision, earlier.results) == ("hold", []) and "Superseded" in reasons(earlier)
    current = desk.refer(desk.run(SAID, table("1010"), done), second)
    assert verifier.verify(current, **policy(latest=True), latest=desk.folder)


def test_a_negative_class_over_raw_labels(desk, policy):
    raw = ["xss-attack", "BENIGN", "sql-attack", "BENIGN"]
    done, rules = desk.commit(table(raw)), policy(negative="BENIGN")
    run = desk.run(SAID, table(raw), done, negative="BENIGN")
    with pytest.raises(InputError, match="If you agree"):
        desk.refer(run, done)
    assert verifier.verify(desk.refer(run, done, **rules), **rules)
    assert not any(b"-attack" in path.read_bytes() for path in run.rglob("*") if path.is_file())
    recoded = desk.run(SAID, table(["sql-attack", *raw[1:]]), done, negative="BENIGN")
    assert checks(verifier.verify(desk.refer(recoded, done, **rules), **rules)) == {"item"}


def test_a_models_predictions_are_in_the_view(desk, keys, done):
    """With labels 0 and 1 and the negative class 1, anyone else's would be ambiguous."""
    with Run(desk.path(), keys / "operator.key") as run:
        run.add(Model(1.0, "0" * 64, []), name="model")
        labels.record_predictions(run, table("0111", "prediction"))
        assert labels.record_evaluation(run, table("1000"), done.commitment, negative=1).result == 1
    given = run.path, done.commitment, done.opening, desk.key
    true = labels.reference(*given, signer=keys / "operator.pub", negative=1, force=True)  # the model is hollow
    assert (true.result, true.same_items) == (1, True)


def test_the_aggregate_of_roc_auc_is_scores_with_labels(desk, policy):
    """Labels 1001 and 0110 share M and the AUC; 1010 and 0101 share M alone."""
    rules = policy(claim="aggregate", metric="roc_auc")
    for true, used, failed in (("1001", "1001", ()), ("1001", "0110", CLAIMS[1:2]), ("1010", "0101", CLAIMS[:2])):
        done = desk.commit(table(true))
        run = desk.refer(desk.run(SAID, table(used), done, score="score", metric="roc_auc"), done, **rules)
        assert checks(verifier.verify(run, **rules)) == set(failed)


@pytest.mark.parametrize(
    ("change", "decision", "cause"),
    [
        ({}, "allow", ""),
        ({"result": 0.95}, "block", "past the materiality threshold of 0."),
        ({"result": 1.05}, "block", "lies between 0 and 1"),
        ({"used": None}, "hold", "aggregate claim is required"),
    ],
)
def test_a_forged_roc_auc(desk, keys, policy, done, change, decision, cause):
    rules = policy(claim="aggregate", metric="roc_auc", materiality=0.1)
    forgery = Forgery(desk.run(SAID, table("1000"), done, score="score", metric="roc_auc"))
    forgery["evaluation"].record |= change
    forged = desk.refer(forgery.sign(desk.path(), keys / "operator.key"), done, force=True, **rules)
    verdict = verifier.verify(forged, **rules)
    assert verdict.decision == decision and cause in reasons(verdict)


def test_the_command_adds_one_reference_to_a_sealed_run(desk, keys, policy, done, run):
    given = ("--commitment", done.commitment, "--opening", done.opening, "--key", desk.key)
    signer = ("--signer", keys / "operator.pub")
    unsealed = Forgery(run).sign(desk.path(), keys / "operator.key", seal=False)
    assert "not a sealed run" in desk.cli("reference", unsealed, *given, *signer, status=2)
    assert "whom to trust" in desk.cli("reference", run, *given, status=2)
    assert "may be signed by" in desk.cli("reference", run, *given, "--signer", keys / "stranger.pub", status=2)
    assert "0.8333333333 on 4 items" in desk.cli("reference", run, *given, *signer)
    assert "already" in desk.cli("reference", run, *given, *signer, status=2)
    assert verifier.verify(run, **policy())


def test_the_policy_file(desk, keys, done):
    text = f"""expires = 2099-01-01
[roles]
operator = '{keys}/operator.pub'
custodian = '{keys}/custodian.pub'
[evaluation]
commitment = '{done.commitment.name}'
negative = 0
latest = true
"""
    assert read_policy(desk.file(text)).evaluation == Evaluation(commitment=done.digest, negative="0", latest=True)
    with pytest.raises(InputError, match="not a metric"):
        read_policy(desk.file(text + "metric = 'acuracy'"))
