"""One order of classes. The files in `version1` were stored by release 0.1.0, which allowed them all."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import verifier
from attest import labels
from attest.pipeline.training import train
from policies.policy import Evaluation
from provenance.metrics import class_order, score
from provenance.pipeline import svm
from tests.support.labels import reasons, table
from verifier.labels import verify_result

STORED = Path(__file__).with_name("version1")
PAIRS = [("9", "11"), ("-2", "-1"), ("2.5", "10.5"), ("0.5", "1"), ("1e-05", "0.1"), ("7", "a"), ("no", "yes")]


@given(st.sets(st.integers(-200, 200) | st.floats(-200, 200)))
def test_numbers_are_ordered_by_value(numbers):
    assert class_order(map(str, numbers)) == list(map(str, sorted(numbers)))


@pytest.mark.parametrize("names", PAIRS)
def test_a_models_scores_rise_with_the_positive_class(names):
    x, true = np.array([-2.0, -1, 1, 2]), [names[0]] * 2 + [names[1]] * 2
    said = svm.predict(train(kernel := np.outer(x, x), true, 1.0), kernel, list("abcd"))
    assert said.labels == true and said.scores == sorted(said.scores) and score("roc_auc", true, true, said.scores) == 1


@pytest.mark.parametrize("metric", ["roc_auc", "f1"])
def test_outputs_name_the_positive_class(desk, make_policy, metric):
    store, name = table([9, 11, 11]), f"{metric} (positive: '11')"
    done, said = desk.commit(store), desk.file("id,prediction,score\n0,9,1\n1,11,2\n2,11,3\n")
    public, out = ("--commitment", done.commitment, "--metric", metric), desk.path()
    assert name in desk.cli("reference", said, *public, "--opening", done.opening, "--key", desk.key, "--out", out)
    check = ("check", out, *public, "--predictions", said, "--trust", desk.trust, "--result")
    assert name in desk.cli(*check, 1) and name in desk.cli(*check, 0, status=1)
    assert desk.verify(store, done, predictions=said, metric=metric).details["effect"]["name"] == name
    rules = make_policy(evaluation=Evaluation(metric=metric))
    run = desk.refer(desk.run(said, store, done, score="score", metric=metric), done, **rules)
    assert verifier.verify(run, **rules).details["overview"].name == name
    assert "(positive: &#39;11&#39;)" in verifier.make_report(run, **rules).html
    against = labels.reference_predictions(
        said, done.commitment, done.opening, desk.key, desk.path(), metric=metric, negative=9
    )
    assert against.name == f"{metric} (positive: all but '9')"


@pytest.mark.parametrize(("name", "inverted"), [("auc-9-11", True), ("accuracy-9-11", False), ("auc-2.5-10.5", False)])
def test_a_stored_run_is_blocked_only_if_its_auc_was_inverted(name, inverted):
    verdict = verifier.verify(STORED / f"{name}.zip", STORED / f"{name}.layout", STORED / "owner.pub")
    assert (verdict.decision, "1 - AUC" in reasons(verdict)) == ("block" if inverted else "allow", inverted)


def test_stored_references():
    said = table([2.5, 10.5, 10.5, 10.5], "prediction", score=[1, 2, 3, 4])
    given = said, STORED / "labels.commitment.json", STORED / "custodian.pub"
    assert verify_result(0.75, STORED / "accuracy.json", *given, metric="accuracy", matrix=[[1, 1], [0, 2]])
    assert "1 - AUC" in reasons(verify_result(0, STORED / "roc_auc.json", *given, metric="roc_auc"))
