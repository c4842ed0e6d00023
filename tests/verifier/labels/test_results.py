"""A reported result against a standalone reference, with no labels."""

import numpy as np
import pytest

from attest import labels
from provenance.errors import InputError, QattestError
from tests.support.labels import checks, reasons, table
from verifier.labels import verify_result

SAID = table("110", "prediction", score=[0.9, 0.2, 0.5])
MATRIX = [[1, 1], [0, 1]]


@pytest.fixture
def sign(desk):
    """Signs a reference, and returns the auditor's check against it."""
    done = desk.commit(table("100"))

    def sign(predictions=SAID, **options):
        labels.reference_predictions(
            predictions, done.commitment, done.opening, desk.key, out := desk.path(), **options
        )

        def check(result, said=predictions, commitment=done.commitment, **given):
            return verify_result(result, out, said, commitment, desk.trust, **given)

        return check

    return sign


def test_conclusion_and_aggregate_with_no_labels(desk, shared_data):
    folder, out = shared_data / "label-errors", desk.path()
    done, predictions = desk.commit(folder / "cifar10_labels_corrected.csv"), folder / "cifar10_predictions.csv"
    desk.cli(
        "reference",
        predictions,
        "--commitment",
        done.commitment,
        "--opening",
        done.opening,
        "--key",
        desk.key,
        "--out",
        out,
    )
    done.opening.unlink()
    check = (
        "check",
        out,
        "--predictions",
        predictions,
        "--commitment",
        done.commitment,
        "--trust",
        desk.trust,
        "--json",
    )
    assert desk.cli(*check, "--result", "0.9311899792")["claims"]["conclusion"] == "certified"
    assert desk.cli(*check, "--result", "93.1%", "--rounded")["decision"] == "allow"
    assert desk.cli(*check, "--result", "0.9294", status=1)["difference"] == pytest.approx(0.9294 - 0.93119)
    desk.cli(*check, "--result", "0.9311899792", "--matrix", "[[1", status=2)


def test_each_claim_needs_its_reference(sign):
    strong, weak = sign(), sign(claim="conclusion")
    assert list(strong(0.75, matrix=np.array(MATRIX)).claims.values()) == ["certified", "certified", "unverified"]
    assert checks(strong(0.75, matrix=[[2, 0], [0, 1]])) == {"aggregate"}
    assert strong(0.75, matrix=[[3]]).decision == "block"
    assert weak(0.75).decision == "allow"
    for verdict in (weak(0.75, matrix=MATRIX), strong(0.75, claim="aggregate"), strong(0.75, claim="item")):
        assert verdict.decision == "hold"


def test_differences_have_a_sign_and_a_threshold(sign):
    check = sign()
    assert "+0.01, past the materiality threshold of 0" in reasons(check(0.76))
    assert "-0.01, past" in reasons(check(0.74, materiality=0.005))
    assert "+0.01, within" in " ".join(check(0.76, materiality=0.01).blind_regions)
    assert "--rounded" in reasons(sign(metric="accuracy")("0.67", metric="accuracy"))
    assert check("0.75", rounded=True) and not check("0.76", rounded=True)


@pytest.mark.parametrize("result", ["nan", "inf", "high", "0,75", "1e999", None])
def test_a_result_is_a_number(sign, result):
    with pytest.raises(QattestError, match="must be a number"):
        sign()(result)


def test_a_reference_is_bound(desk, sign):
    check = sign()
    assert check(0.75, {"id": [2, 1, 0], "prediction": [0.0, 1.0, 1.0]})
    assert "other predictions" in reasons(check(0.75, table("101", "prediction")))
    assert "is for commitment" in reasons(check(0.75, commitment=desk.commit(table("100")).commitment))
    assert sign(metric="accuracy")(2 / 3).details["metric"] == "accuracy"
    with pytest.raises(QattestError, match="reference is for accuracy"):
        sign(metric="accuracy")(2 / 3, metric="f1")
    with pytest.raises(QattestError, match=r"write 75\.0%"):
        check("75.0")


def test_an_operators_own_reference_is_blocked(desk, keys):
    done, out = desk.commit(table("100")), desk.path()
    own = labels.commit(table("110"), keys / "operator.key", desk.path())
    labels.reference_predictions(SAID, own.commitment, own.opening, keys / "operator.key", out)
    assert "may be signed by" in reasons(verify_result(1.0, out, SAID, done.commitment, desk.trust))


def test_roc_auc_is_bound_to_the_scores(sign):
    check = sign(metric="roc_auc")
    assert check(1.0, metric="roc_auc")
    assert not check(1.0, SAID | {"score": [0.1, 0.2, 0.5]}, metric="roc_auc")
    assert check(1.0, metric="roc_auc", matrix=MATRIX).decision == "hold"


def test_coverage_is_explicit(sign):
    chosen = {"id": [0, 2], "prediction": [1, 0]}
    with pytest.raises(InputError, match="2 of the 3"):
        sign(chosen)
    check = sign(chosen, subset=True)
    assert checks(check(1.0)) == {"coverage"} and check(1.0).claims["conclusion"] == "unverified"
    assert "Only 2 of the 3" in " ".join(check(1.0, subset=True).blind_regions)


@pytest.mark.parametrize(
    ("predictions", "options", "cause"),
    [
        (table("1101", "prediction"), {}, "no label for the predicted ids '3'"),
        ({"id": [0, 1, 1], "prediction": [0, 1, 1]}, {}, "more than one prediction"),
        (table([0, None, 1], "prediction"), {}, "row 2: 'prediction' is empty"),
        (table([0, "NA", 1], "prediction"), {"negative": 0}, "row 2: 'prediction' is empty .NA."),
        (table([1.0, 0.1, 0.0], "prediction"), {"negative": 0}, "'0.1' are no labels.*not scores"),
        (table([1.0, 1e-7, 0.0], "prediction"), {}, "not scores"),
        (table([0.9, 0.1, 0.3], "prediction"), {}, "None of the predictions"),
        (SAID | {"score": [1, float("nan"), 0]}, {"metric": "roc_auc"}, "no finite score in data row 2"),
        (SAID, {"negative": "benign"}, "negative label 'benign'"),
        (SAID, {"negative": 1}, "either class"),
        (SAID, {"claim": "item"}, "labels verify"),
    ],
)
def test_unusable_predictions_name_their_cause(sign, predictions, options, cause):
    with pytest.raises(InputError, match=cause):
        sign(predictions, **options)


@pytest.mark.parametrize(("true", "said", "negative"), [("0121", "0101", 1), ("012", "011", 2), ("121", "111", 1)])
def test_predictions_that_are_labels_and_views_at_once_are_refused(desk, true, said, negative):
    done = desk.commit(table(true))

    def sign(predictions):
        given = table(predictions, "prediction"), done.commitment, done.opening, desk.key, desk.path()
        return labels.reference_predictions(*given, negative=negative, metric="accuracy")

    with pytest.raises(InputError, match="either class"):
        sign(said)
    assert sign([label if label == str(negative) else "other" for label in true]).result == 1


def test_an_immaterial_difference_is_reported_beside_a_true_matrix(sign):
    verdict = sign()(0.8, matrix=MATRIX, materiality=0.1)
    assert verdict and "+0.05, within" in " ".join(verdict.blind_regions)


def test_rounding_covers_no_more_than_the_third_decimal(sign):
    check = sign(metric="Accuracy")
    decisions = [check(text, metric="accuracy", rounded=True).decision for text in ("1", "0.7", "67%", "0.667")]
    assert decisions == ["block", "block", "allow", "allow"]
