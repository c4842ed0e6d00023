"""What a reference tells someone who chose the predictions, and what the custodian is told."""

import random

import pytest
from msgspec import to_builtins
from sklearn.metrics import confusion_matrix

import verifier
from attest import labels
from attest.drill.forgery import Forgery
from policies.policy import CLAIMS, Evaluation
from provenance.errors import InputError
from tests.support.labels import checks, reasons, table
from tests.support.leak import ITEMS, attack
from verifier.labels import verify_result


def sign(desk, done, said, **options):
    out = desk.path()
    given = table(list(map(str, said)), "prediction"), done.commitment, done.opening, desk.key, out
    return labels.reference_predictions(*given, **options), out


def told(record):
    return to_builtins(record) | {"commitment": None, "run": None}


@pytest.mark.parametrize("classes", [2, 10, 1000])
def test_chosen_predictions_learn_no_label(desk, classes):
    true = [item % classes for item in range(ITEMS)]
    random.Random(classes).shuffle(true)
    done = desk.commit(table(true))
    for sizes in ([1] * ITEMS, [1], [1] * 3, [2] * 8, [10, 10]):
        assert attack(lambda said: sign(desk, done, said)[0], true, sizes, classes)[0] == 0
    assert attack(lambda said: sign(desk, done, said, publish_matrix=True)[0], true, [1] * ITEMS, classes)[0] == ITEMS


def test_stores_with_one_result_get_one_reference(desk, make_policy, caplog):
    said, rules = list("abcdefgh"), make_policy(evaluation=Evaluation())
    stores = [desk.commit(table(true)) for true in ("acdefghb", "ahbcdefg")]
    first, second = (told(sign(desk, done, said)[0]) for done in stores)
    assert first == second and "--claim aggregate" in caplog.text
    runs = [desk.run(table(said, "prediction"), table(said), done) for done in stores]
    first, second = (
        told(labels.reference(run, done.commitment, done.opening, desk.key, **rules))
        for run, done in zip(runs, stores, strict=True)
    )
    assert first == second
    verdict = verifier.verify(runs[0], **rules)
    assert checks(verdict) == set(CLAIMS) and "'c'" not in reasons(verdict)


def test_a_matrix_is_tested_against_its_digest(desk):
    rng, classes = random.Random(4), [-1, 2, 10]
    true = rng.choices(classes, k=90)
    said = [label if rng.random() < 0.7 else rng.choice(classes) for label in true]
    done, matrix = desk.commit(table(true)), confusion_matrix(true, said)
    record, out = sign(desk, done, said)

    def check(rows):
        return verify_result(record.result, out, table(said, "prediction"), done.commitment, desk.trust, matrix=rows)

    assert record.matrix is None and check(matrix).claims["aggregate"] == "certified"
    for false in (matrix.T, matrix[::-1, ::-1], matrix[:2, :2]):
        assert reasons(check(false)) == "The confusion matrix differs from that of the committed labels."
    assert sign(desk, desk.commit(table(true)), said)[0].matrix_digest != record.matrix_digest


def test_the_custodian_may_ask_for_more(desk):
    done, said = desk.commit(table("01" * 20)), "1" + "0" * 39
    for options, decision in (({}, "hold"), ({"claim": "aggregate"}, "allow"), ({"publish_matrix": True}, "allow")):
        record, out = sign(desk, done, said, **options)
        given = record.result, out, table(said, "prediction"), done.commitment, desk.trust
        assert verify_result(*given, matrix=[[19, 1], [20, 0]]).decision == decision
    assert "true '0' predicted '0' +1" in reasons(verify_result(*given, matrix=[[20, 0], [19, 1]]))
    with pytest.raises(InputError, match="holds no matrix"):
        sign(desk, done, said, claim="conclusion", publish_matrix=True)


@pytest.mark.parametrize("by_policy", [True, False])
def test_a_blocked_run_gets_no_reference(desk, keys, make_policy, by_policy):
    done = desk.commit(table("1000"))
    forgery = Forgery(desk.run(table("1100", "prediction"), table("1000"), done))
    forgery["predictions"].record["labels"] = list("1abc")
    run = forgery.sign(desk.path(), keys / "operator.key")
    trust = make_policy(evaluation=Evaluation()) if by_policy else {"signer": keys / "operator.pub"}
    command = ["reference", run, "--commitment", done.commitment, "--opening", done.opening, "--key", desk.key]
    command += [f"--{name}={path}" for name, path in trust.items()]
    assert "does not count the signed predictions" in desk.cli(*command, status=2)
    assert not list(run.rglob("reference*"))
    assert "Wrote a reference" in desk.cli(*command, "--force")


@pytest.mark.parametrize("claim", CLAIMS)
@pytest.mark.parametrize("used", ["1000", "0100", "1100"])
def test_the_custodian_is_told_of_other_labels(desk, caplog, claim, used):
    done = desk.commit(table("1000"))
    desk.refer(desk.run(table("1100", "prediction"), table(used), done), done, claim=claim)
    assert ("not evaluated with the committed labels" in caplog.text) == (used != "1000")
