"""The aggregate M of an evaluation, and the results R that follow from it. They agree with scikit-learn's."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import groupby
from typing import Annotated

from msgspec import Meta

from provenance.errors import InputError, LimitError
from provenance.format.records import Record

MAX_CLASSES = 100_000

Cell = tuple[str, str, Annotated[int, Meta(ge=1, le=2**53)]]


_NUMBER = re.compile(r"[+-]?([0-9]{1,40}([.,][0-9]{0,40})?|\.[0-9]{1,40})([eE][+-]?[0-9]{1,3})?")
_WHOLE = re.compile(r"-?[0-9]{1,30}")


def class_order(classes: Iterable[str], *, version: int = 2) -> list[str]:
    """The one order of classes: numbers by value, then other labels by code point.

    A reference of `version` 1 was computed with only whole numbers counted as numbers.
    """
    number = _WHOLE if version == 1 else _NUMBER
    return sorted(
        set(classes), key=lambda c: (0, Decimal(c.replace(",", ".")), c) if number.fullmatch(c) else (1, 0, c)
    )


class Confusion(Record, frozen=True):
    """M, as its cells that are not zero: (true label, prediction, count), sorted. Equal matrices are equal."""

    cells: list[Cell]

    def __post_init__(self) -> None:
        places = [cell[:2] for cell in self.cells]
        if not places or places != sorted(set(places)):
            raise ValueError("a confusion matrix lists at least one cell, each once and in order")

    @classmethod
    def of_counts(cls, counts: Mapping[tuple[str, str], int]) -> "Confusion":
        if not any(counts.values()):
            raise InputError("There are no items to evaluate.")
        matrix = cls(sorted((true, said, count) for (true, said), count in counts.items() if count))
        if len(matrix.classes) > MAX_CLASSES:
            raise LimitError(f"There are more than the limit of {MAX_CLASSES:,} classes.")
        return matrix

    @property
    def classes(self) -> list[str]:
        return class_order(label for cell in self.cells for label in cell[:2])

    @property
    def counts(self) -> Counter[tuple[str, str]]:
        return Counter({(true, said): count for true, said, count in self.cells})

    @property
    def actual(self) -> Counter[str]:
        return _totals((true, count) for true, _, count in self.cells)

    @property
    def predicted(self) -> Counter[str]:
        return _totals((said, count) for _, said, count in self.cells)

    @property
    def correct(self) -> Counter[str]:
        return _totals((true, count) for true, said, count in self.cells if true == said)

    def dense(self) -> list[list[int]]:
        """Rows are true labels and columns are predictions, both in the order of `classes`."""
        counts, classes = self.counts, self.classes
        return [[counts[true, said] for said in classes] for true in classes]


def _totals(pairs: Iterable[tuple[str, int]]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for label, count in pairs:
        totals[label] += count
    return totals


def confusion(labels: Iterable[str], predictions: Iterable[str]) -> Confusion:
    return Confusion.of_counts(Counter(zip(labels, predictions, strict=True)))


def _accuracy(matrix: Confusion) -> float:
    return matrix.correct.total() / matrix.actual.total()


def _balanced_accuracy(matrix: Confusion) -> float:
    actual, correct = matrix.actual, matrix.correct
    return math.fsum(correct[label] / count for label, count in actual.items()) / len(actual)


def _mcc(matrix: Confusion) -> float:
    actual, predicted = matrix.actual, matrix.predicted
    total = actual.total()
    covariance = matrix.correct.total() * total - sum(count * predicted[label] for label, count in actual.items())
    spread = math.prod(total**2 - sum(count**2 for count in side.values()) for side in (actual, predicted))
    return covariance / math.sqrt(spread) if spread else 0.0


def positive_class(metric: str, matrix: Confusion) -> str | None:
    """The class that `metric` takes as positive: the second of two. None where it treats all classes alike."""
    if metric not in ("precision", "recall", "f1", "roc_auc"):
        return None
    if set(matrix.classes) <= {"0", "1"}:
        return "1"
    actual = class_order(matrix.actual)  # by the true labels, so that no prediction can change the definition
    return actual[1] if len(actual) == 2 else None


def _share(matrix: Confusion, *, of_actual: int, of_predicted: int, metric: str) -> float:
    """Recall, precision or F1: of the positive class, or else the mean over all. 0/0 counts as 0."""
    actual, predicted, correct = matrix.actual, matrix.predicted, matrix.correct
    positive = positive_class(metric, matrix)
    classes = matrix.classes if positive is None else [positive]
    sizes = {label: of_actual * actual[label] + of_predicted * predicted[label] for label in classes}
    shares = ((of_actual + of_predicted) * correct[label] / size for label, size in sizes.items() if size)
    return math.fsum(shares) / len(classes)


FROM_MATRIX: dict[str, Callable[[Confusion], float]] = {
    "balanced_accuracy": _balanced_accuracy,
    "accuracy": _accuracy,
    "mcc": _mcc,
    **{
        prefix + name: partial(_share, of_actual=of_actual, of_predicted=of_predicted, metric=prefix + name)
        for prefix in ("", "macro_")
        for name, of_actual, of_predicted in (("precision", 0, 1), ("recall", 1, 0), ("f1", 1, 1))
    },
}
METRICS = (*FROM_MATRIX, "roc_auc")


def check_metric(name: str) -> str:
    if name not in METRICS:
        raise InputError(f"{name!r} is not a metric. Choose from {', '.join(METRICS)}.")
    return name


def from_matrix(metric: str, matrix: Confusion) -> float:
    if check_metric(metric) not in FROM_MATRIX:
        raise InputError(f"{metric} follows from the scores, not from the confusion matrix.")
    return FROM_MATRIX[metric](matrix)


def roc_auc(labels: Sequence[str], scores: Sequence[float] | None) -> float:
    """The chance that an item of the second class outscores one of the first. A tie counts half."""
    if scores is None or not all(map(math.isfinite, scores)):
        raise InputError("roc_auc needs a finite score with every prediction.")
    classes = class_order(labels)
    if len(classes) != 2:
        raise InputError(f"roc_auc needs labels of two classes; found {len(classes)}. Name a negative class.")
    below = twice_won = 0
    for _, tied in groupby(sorted(zip(scores, labels, strict=True)), key=lambda pair: pair[0]):
        sides = [label for _, label in tied]
        negatives = sides.count(classes[0])
        twice_won += (len(sides) - negatives) * (2 * below + negatives)
        below += negatives
    return twice_won / (2 * below * (len(labels) - below))


def score(
    metric: str, labels: Sequence[str], predictions: Sequence[str], scores: Sequence[float] | None = None
) -> float:
    """R, from aligned labels and predictions."""
    return roc_auc(labels, scores) if metric == "roc_auc" else from_matrix(metric, confusion(labels, predictions))
