"""The metrics of scores, numbers and lists, from files as people save them, against scikit-learn."""

import json

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from attest import labels
from provenance.errors import InputError
from tests.support.labels import table
from verifier.labels import verify_result

ITEMS = 60


@pytest.fixture
def scored(desk):
    """The result in full. An auditor, who has no labels and names no metric, must be able to check it."""

    def score(true, columns, metric, **options):
        done, out = desk.commit(table(true)), desk.path()
        said = {"id": list(range(len(true))), **{name: list(column) for name, column in columns.items()}}
        given = said, done.commitment, done.opening, desk.key, out
        result = labels.reference_predictions(*given, metric=metric, decimals=13, **options).result
        for reported, decision in ((result, "allow"), (result - 1e-9, "block")):
            assert verify_result(f"{reported:.14f}", out, said, done.commitment, desk.trust).decision == decision
        return pytest.approx(result, abs=1e-12)

    return score


@pytest.fixture(params=[0, 1])
def draw(request):
    return np.random.default_rng(request.param)


def test_scores_alone(scored, draw):
    true, chance = draw.integers(2, size=ITEMS), draw.random(ITEMS).round(1)
    assert scored(true, {"target": chance}, "roc_auc") == metrics.roc_auc_score(true, chance)
    assert scored(true, {"target": chance}, "roc_auc", positive=0) == metrics.roc_auc_score(1 - true, chance)
    assert scored(true, {"target": chance}, "log_loss") == metrics.log_loss(true, chance)


def test_a_column_for_each_class(scored, draw):
    true, counts = draw.choice([2, 3, 10, 11], size=ITEMS), draw.multinomial(8, [0.25] * 4, size=ITEMS) / 8
    columns = dict(reversed(list(zip(["2", "3", "10", "11"], counts.T, strict=True))))
    assert scored(true, columns, "log_loss") == metrics.log_loss(true, counts)
    assert scored(true, columns, "top_2_accuracy") == metrics.top_k_accuracy_score(true, counts, k=2)
    with pytest.raises(InputError, match="sum to 4"):
        scored(true, dict.fromkeys(columns, [1.0] * ITEMS), "log_loss")
    with pytest.raises(InputError, match="no column for the classes"):
        scored(true, {name: columns[name] for name in ("2", "3", "10")}, "top_2_accuracy")


def test_ranked_guesses(scored, draw):
    true, scores = draw.integers(6, size=ITEMS), draw.random((ITEMS, 6))
    guesses = [" ".join(map(str, row)) for row in np.argsort(-scores)]
    assert scored(true, {"prediction": guesses}, "top-3-accuracy") == metrics.top_k_accuracy_score(true, scores, k=3)


def test_numbers(scored, draw):
    true, said = draw.normal(size=(2, ITEMS))
    assert scored(true, {"SalePrice": said}, "rmse") == metrics.mean_squared_error(true, said) ** 0.5
    assert scored(true, {"Unnamed: 0": range(ITEMS), "y": said}, "mae") == metrics.mean_absolute_error(true, said)
    assert scored(true, {"score": said}, "r2") == metrics.r2_score(true, said)


@pytest.mark.parametrize(("average", "write"), [("micro", json.dumps), ("macro", " ".join), ("samples", ";".join)])
def test_several_labels(scored, draw, average, write):
    true, said = (
        [draw.choice(list("abcde"), draw.integers(low, 4), False).tolist() for _ in range(ITEMS)] for low in (1, 0)
    )
    sides = map(MultiLabelBinarizer().fit(true + said).transform, (true, said))
    found = scored(list(map(write, true)), {"tags": map(write, said)}, f"multilabel_{average}_f1", count_wrong=True)
    assert found == metrics.f1_score(*sides, average=average, zero_division=0)


def test_free_text_and_a_chosen_class(scored):
    assert scored(["Paris", "42", "a b", "no"], {"answer": [" Paris", "42.0", "A b", "0.5"]}, "exact_match") == 0.5
    true, said = list("aabbcc"), list("abbbac")
    assert scored(true, {"prediction": said}, "f1", positive="b") == metrics.f1_score(true, said, average=None)[1]
    assert scored("0001", {"prediction": "0011"}, "recall", positive=0) == 2 / 3


def test_a_blank_is_wrong_only_on_request(scored):
    said = {"prediction": ["a", "", "B", "b", "unsure"]}
    with pytest.raises(InputError, match=r"row 2.*--count-wrong"):
        scored("aabbb", said, "accuracy")
    assert scored("aabbb", said, "accuracy", count_wrong=True) == 0.4
    for side in ("negative", "positive"):
        assert scored("abab", {"prediction": ["a", "b", "", ""]}, "accuracy", count_wrong=True, **{side: "a"}) == 0.5


@pytest.mark.parametrize(
    ("true", "said", "words"), [("0101", "1212", "Subtract 1"), ("1231", "0120", "Add 1"), ("abab", "xyxy", "None of")]
)
@pytest.mark.parametrize("metric", ["accuracy", "top_5_accuracy", "multilabel_micro_f1"])
def test_other_classes_get_no_signature(scored, true, said, words, metric):
    with pytest.raises(InputError, match=words):
        scored(true, {"prediction": said}, metric, count_wrong=True)
