"""The aggregate M of an evaluation, and the results R that follow from it. They agree with scikit-learn's.

To add a metric, put a `Metric` in `METRICS`. No other module knows one by its name.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from provenance.errors import InputError, LimitError
from provenance.metrics import lists
from provenance.metrics.answers import BLANK, MAX_CLASSES, Answers, Confusion, class_order, confusion

__all__ = [
    "BLANK",
    "DEFAULT_METRIC",
    "MAX_CLASSES",
    "METRICS",
    "Answers",
    "Confusion",
    "Metric",
    "class_order",
    "confusion",
    "metric_named",
    "score",
]


@dataclass(frozen=True)
class Metric:
    """How answers become a result. It has `of_matrix`, or else `of_answers` and, for classes, `aggregate`."""

    name: str
    of_matrix: Callable[[Confusion, str | None], float] | None = None
    """R from M and the positive class. Anyone can recompute such a result, and the sensors that see M cover it."""
    of_answers: Callable[[Answers], float] | None = None
    """R, where it takes more than M."""
    aggregate: Callable[[Answers], Sequence[object]] | None = None
    """All that `of_answers` depends on, in an order that names no item. A run holds only a keyed digest of it."""
    reads_scores: bool = False
    """Whether predictions come with a score, which rises with the positive class. A reference then binds it."""
    reads_classes: bool = False
    """Whether predictions may come with a score for each class. A reference then binds those."""
    of_classes: bool = True
    """False where M would be the labels themselves, or mean nothing. Only the custodian computes such a result."""
    of_values: bool = False
    """Whether labels are numbers or free text, and no names of classes."""
    has_positive: bool = False
    bounds: tuple[float, float] = (0, 1)
    rises: bool = True
    """Whether a higher result is the better one."""

    def positive(self, matrix: Confusion) -> str | None:
        """The class that is taken as positive: the second of two. None where all classes are treated alike."""
        if not self.has_positive:
            return None
        if set(matrix.classes) <= {"0", "1", BLANK}:
            return "1"
        actual = class_order(matrix.actual)  # by the true labels, so that no prediction can change the definition
        return actual[1] if len(actual) == 2 else None

    @property
    def follows_from_matrix(self) -> bool:
        return self.of_matrix is not None

    def from_matrix(self, matrix: Confusion) -> float:
        if self.of_matrix is None:
            raise InputError(f"{self.name} does not follow from the confusion matrix.")
        return self.of_matrix(matrix, self.positive(matrix))

    def result(self, answers: Answers) -> float:
        needs_scores = self.reads_scores and not (self.reads_classes and answers.by_class)
        if needs_scores and (answers.scores is None or not all(map(math.isfinite, answers.scores))):
            raise InputError(f"{self.name} needs a finite score with every prediction.")
        result = self.of_answers(answers) if self.of_answers else self.from_matrix(answers.matrix)
        if not math.isfinite(result):
            raise InputError(f"The predictions are so large that {self.name} is not a finite number.")
        return result


def _accuracy(matrix: Confusion, _: str | None) -> float:
    return matrix.correct.total() / matrix.actual.total()


def _balanced_accuracy(matrix: Confusion, _: str | None) -> float:
    actual, correct = matrix.actual, matrix.correct
    return math.fsum(correct[label] / count for label, count in actual.items()) / len(actual)


def _mcc(matrix: Confusion, _: str | None) -> float:
    actual, predicted = matrix.actual, matrix.predicted
    total = actual.total()
    covariance = matrix.correct.total() * total - sum(count * predicted[label] for label, count in actual.items())
    spread = math.prod(total**2 - sum(count**2 for count in side.values()) for side in (actual, predicted))
    return covariance / math.sqrt(spread) if spread else 0.0


def _share(matrix: Confusion, positive: str | None, *, of_actual: int, of_predicted: int) -> float:
    """Recall, precision or F1: of the positive class, or else the mean over all. 0/0 counts as 0."""
    actual, predicted, correct = matrix.actual, matrix.predicted, matrix.correct
    classes = matrix.classes if positive is None else [positive]
    sizes = {label: of_actual * actual[label] + of_predicted * predicted[label] for label in classes}
    shares = ((of_actual + of_predicted) * correct[label] / size for label, size in sizes.items() if size)
    return math.fsum(shares) / len(classes)


def _ranking(answers: Answers) -> list[tuple[float, str]]:
    """The multiset of (score, label)."""
    return sorted(zip((score + 0.0 for score in answers.scores or ()), answers.labels, strict=True))


def _in_arrays(name: str, **options: int) -> Callable[[Answers], float]:
    """A function of `arrays`, which is imported only when it is called, as NumPy slows every command's start."""

    def result(answers: Answers) -> float:
        from provenance.metrics import arrays

        return float(getattr(arrays, name)(answers, **options))

    return result


def _of_numbers(name: str, bounds: tuple[float, float], *, rises: bool) -> Metric:
    result = _in_arrays(name)
    return Metric(
        name, of_answers=result, reads_scores=True, of_classes=False, of_values=True, bounds=bounds, rises=rises
    )


def _top(k: int) -> Metric:
    return Metric(f"top_{k}_accuracy", of_answers=_in_arrays("top", k=k), reads_classes=True, of_classes=False)


def _exact_match(answers: Answers) -> float:
    return sum(map(str.__eq__, answers.labels, answers.predictions)) / len(answers.labels)


_precision = partial(_share, of_actual=0, of_predicted=1)
_recall = partial(_share, of_actual=1, of_predicted=0)
_f1 = partial(_share, of_actual=1, of_predicted=1)

METRICS = {
    metric.name: metric
    for metric in (
        Metric("balanced_accuracy", _balanced_accuracy),
        Metric("accuracy", _accuracy),
        Metric("mcc", _mcc, bounds=(-1, 1)),
        Metric("precision", _precision, has_positive=True),
        Metric("recall", _recall, has_positive=True),
        Metric("f1", _f1, has_positive=True),
        Metric("macro_precision", _precision),
        Metric("macro_recall", _recall),
        Metric("macro_f1", _f1),
        Metric("roc_auc", of_answers=_in_arrays("roc_auc"), aggregate=_ranking, reads_scores=True, has_positive=True),
        Metric(
            "log_loss",
            of_answers=_in_arrays("log_loss"),
            reads_scores=True,
            reads_classes=True,
            of_classes=False,
            has_positive=True,
            bounds=(0, math.inf),
            rises=False,
        ),
        _top(5),
        _of_numbers("rmse", (0, math.inf), rises=False),
        _of_numbers("mae", (0, math.inf), rises=False),
        _of_numbers("r2", (-math.inf, 1), rises=True),
        Metric("multilabel_micro_f1", of_answers=lists.micro_f1, of_classes=False),
        Metric("multilabel_macro_f1", of_answers=lists.macro_f1, of_classes=False),
        Metric("multilabel_samples_f1", of_answers=lists.samples_f1, of_classes=False),
        Metric("exact_match", of_answers=_exact_match, of_classes=False, of_values=True),
    )
}
DEFAULT_METRIC = "balanced_accuracy"


def metric_named(name: str) -> Metric:
    """An unknown one may be a later release's, so evidence that names it holds."""
    if top := re.fullmatch(r"top_([1-9][0-9]{0,3})_accuracy", name):
        return _top(int(top[1]))
    if name not in METRICS:
        raise LimitError(f"{name[:60]!r} is not a metric that this qattest knows. It has {', '.join(METRICS)}.")
    return METRICS[name]


def score(
    metric: str, labels: Sequence[str], predictions: Sequence[str], scores: Sequence[float] | None = None
) -> float:
    """R, from aligned labels and predictions."""
    return metric_named(metric).result(Answers(labels, predictions, scores))
