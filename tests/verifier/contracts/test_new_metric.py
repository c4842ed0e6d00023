"""A metric is its entry in `METRICS`: runs, references, policies and checks need nothing more."""

import random
import re

import pytest

import verifier
from attest import labels
from attest.drill.forgery import Forgery
from policies.policy import Evaluation
from provenance.metrics import METRICS, Answers, Metric
from tests.support import ROOT
from tests.support.labels import checks, reasons, table
from verifier.labels import verify_result

SAID = table("1100", "prediction", score=[3.0, 2.0, -1.0, -2.0])


def errors(answers):
    return sorted(abs(score - int(label)) for score, label in zip(answers.scores, answers.labels, strict=True))


@pytest.fixture(autouse=True)
def worst_error(monkeypatch):
    metric = Metric(
        "worst_error",
        of_answers=lambda answers: errors(answers)[-1],
        aggregate=errors,
        reads_scores=True,
        bounds=(0, 9),
    )
    monkeypatch.setitem(METRICS, metric.name, metric)


@pytest.mark.parametrize(
    ("used", "change", "failed", "cause"),
    [
        ("1010", {}, set(), ""),
        ("1001", {}, {"conclusion", "aggregate"}, "pairs of score and label"),  # the same matrix
        ("1010", {"result": 1.5}, {"conclusion"}, "worst_error is 1.5, but 2"),
        ("1010", {"result": 10.0}, {"conclusion", "consistency"}, "between 0 and 9"),
    ],
)
def test_a_run_is_judged_by_it(desk, keys, make_policy, used, change, failed, cause):
    done, rules = desk.commit(table("1010")), make_policy(evaluation=Evaluation("aggregate", "worst_error"))
    forgery = Forgery(desk.run(SAID, table(used), done, score="score", metric="worst_error"))
    forgery["evaluation"].record |= change
    run = desk.refer(forgery.sign(desk.path(), keys / "operator.key"), done, force=True, **rules)
    verdict = verifier.verify(run, **rules)
    assert (verdict.decision, checks(verdict)) == ("block" if failed else "allow", failed)
    assert cause in reasons(verdict)


def test_a_verifier_that_lacks_it_holds_unless_the_policy_requires_another(desk, keys, make_policy):
    done, rules = desk.commit(table("1010")), make_policy(evaluation=Evaluation("aggregate", "worst_error"))
    run = desk.refer(desk.run(SAID, table("1010"), done, score="score", metric="worst_error"), done, **rules)
    del METRICS["worst_error"]
    verdict = verifier.verify(run, **rules)
    assert verdict.decision == "hold" and "not a metric that this qattest knows" in reasons(verdict)
    assert "certified" not in verdict.claims.values()
    verdict = verifier.verify(run, **make_policy(evaluation=Evaluation("aggregate", "f1")))
    assert verdict.decision == "block" and "the policy requires f1" in reasons(verdict)


def test_its_reference_binds_the_scores(desk):
    done, out = desk.commit(table("1010")), desk.path()
    labels.reference_predictions(SAID, done.commitment, done.opening, desk.key, out, metric="worst_error")
    for said, decision in ((SAID, "allow"), (SAID | {"score": [3.0, 2.0, -1.0, 0.0]}, "block")):
        assert verify_result(2, out, said, done.commitment, desk.trust, metric="worst_error").decision == decision


def test_every_result_is_in_bounds_and_has_an_aggregate_that_names_no_item():
    draw = random.Random(0)
    for _ in range(50):
        rows = [(true, draw.choice("01"), draw.random()) for true in ["0", "1", *draw.choices("01", k=6)]]
        answers, shuffled = (Answers(*zip(*each, strict=True)) for each in (rows, draw.sample(rows, len(rows))))
        for metric in METRICS.values():
            assert metric.bounds[0] <= metric.result(answers) <= metric.bounds[1]
            assert metric.result(answers) == metric.result(shuffled)
            assert bool(metric.aggregate) == (metric.of_classes and not metric.follows_from_matrix)
            assert not metric.aggregate or metric.aggregate(answers) == metric.aggregate(shuffled)


def test_no_other_module_tells_metrics_apart_by_name():
    sources = [
        path for name in ("attest", "verifier", "policies", "provenance") for path in ROOT.glob(f"{name}/**/*.py")
    ]
    by_name = re.compile(rf"""(==|!=|\bin) [(\[{{]?["']({"|".join(METRICS)})["']""")
    assert sources and [path.name for path in sources if by_name.search(path.read_text("utf-8"))] == []
