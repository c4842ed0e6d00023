import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as sk

from provenance.errors import InputError
from provenance.format.records import decode
from provenance.metrics import METRICS, Confusion, confusion, score

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def columns(pairs):
    return [list(column) for column in zip(*pairs, strict=True)]


def rows(*classes):
    return st.lists(st.tuples(st.sampled_from(classes), st.sampled_from(classes)), min_size=1, max_size=30)


@given(rows(0, 1, 2, 10))
def test_any_number_of_classes_agrees_with_scikit_learn(pairs):
    true, said = columns(pairs)
    matrix = confusion(map(str, true), map(str, said))
    macro = sk.precision_recall_fscore_support(true, said, average="macro", zero_division=0)
    expected = {
        "accuracy": sk.accuracy_score(true, said),
        "balanced_accuracy": sk.balanced_accuracy_score(true, said),
        "mcc": sk.matthews_corrcoef(true, said),
        **dict(zip(("macro_precision", "macro_recall", "macro_f1"), macro, strict=False)),
    }
    assert matrix.dense() == sk.confusion_matrix(true, said).tolist()
    assert {name: METRICS[name].from_matrix(matrix) for name in expected} == pytest.approx(expected, abs=1e-12)
    if len(set(true)) > 2:
        assert METRICS["f1"].from_matrix(matrix) == METRICS["macro_f1"].from_matrix(matrix)


@given(rows(0, 1))
def test_two_classes_score_the_second(pairs):
    true, said = columns(pairs)
    matrix = confusion(map(str, true), map(str, said))
    expected = sk.precision_recall_fscore_support(true, said, average="binary", zero_division=0)[:3]
    assert [METRICS[name].from_matrix(matrix) for name in ("precision", "recall", "f1")] == pytest.approx(
        expected, abs=1e-12
    )


@given(st.lists(st.tuples(st.sampled_from("01"), st.integers(-3, 3).map(float)), min_size=2, max_size=30))
def test_roc_auc_with_ties(pairs):
    true, scores = columns(pairs)
    assume(len(set(true)) == 2)
    assert score("roc_auc", true, true, scores) == pytest.approx(sk.roc_auc_score(true, scores), abs=1e-12)


def test_a_stray_prediction_does_not_change_the_definition():
    assert score("recall", list("0011"), list("0x10")) == 0.5


@pytest.mark.parametrize("cells", ["[]", '[["0","0",0]]', '[["0","0",-1]]', '[["0","0",1],["0","0",1]]'])
def test_malformed_matrices_do_not_decode(cells):
    with pytest.raises(InputError):
        decode(f'{{"cells":{cells}}}'.encode(), Confusion, "M")


@pytest.mark.parametrize(
    ("metric", "true", "scores", "cause"),
    [
        ("auc", "01", None, "not a metric"),
        ("roc_auc", "01", None, "finite score"),
        ("roc_auc", "01", [0.0, float("nan")], "finite score"),
        ("roc_auc", "11", [0.0, 1.0], "two classes"),
    ],
)
def test_undefined_results_are_refused(metric, true, scores, cause):
    with pytest.raises(InputError, match=cause):
        score(metric, list(true), list(true), scores)
