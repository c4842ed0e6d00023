"""The aggregate M of an evaluation, and the results R that follow from it. They agree with scikit-learn's.

To add a metric, put a `Metric` in `METRICS`. No other module knows one by its name.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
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


@dataclass(frozen=True)
class Answers:
    """The true label of each item beside what was said of it. It is all that a metric sees."""

    labels: Sequence[str]
    predictions: Sequence[str]
    scores: Sequence[float] | None = None

    @cached_property
    def matrix(self) -> Confusion:
        return confusion(self.labels, self.predictions)


@dataclass(frozen=True)
class Metric:
    """How answers become a result. It has `of_matrix`, or else `of_answers` and `aggregate`."""

    name: str
    of_matrix: Callable[[Confusion, str | None], float] | None = None
    """R from M and the positive class. Anyone can recompute such a result, and the sensors that see M cover it."""
    of_answers: Callable[[Answers], float] | None = None
    """R, where it takes more than M."""
    aggregate: Callable[[Answers], Sequence[object]] | None = None
    """All that `of_answers` depends on, in an order that names no item. A run holds only a keyed digest of it."""
    reads_scores: bool = False
    """Whether predictions come with a score, which rises with the positive class. A reference then binds it."""
    has_positive: bool = False
    bounds: tuple[float, float] = (0, 1)

    def positive(self, matrix: Confusion) -> str | None:
        """The class that is taken as positive: the second of two. None where all classes are treated alike."""
        if not self.has_positive:
            return None
        if set(matrix.classes) <= {"0", "1"}:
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
        if self.reads_scores and (answers.scores is None or not all(map(math.isfinite, answers.scores))):
            raise InputError(f"{self.name} needs a finite score with every prediction.")
        return self.of_answers(answers) if self.of_answers else self.from_matrix(answers.matrix)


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


def _roc_auc(answers: Answers) -> float:
    """The chance that an item of the second class outscores one of the first. A tie counts half."""
    classes = class_order(answers.labels)
    if len(classes) != 2:
        raise InputError(f"roc_auc needs labels of two classes; found {len(classes)}. Name a negative class.")
    below = twice_won = 0
    for _, tied in groupby(_ranking(answers), key=lambda pair: pair[0]):
        sides = [label for _, label in tied]
        negatives = sides.count(classes[0])
        twice_won += (len(sides) - negatives) * (2 * below + negatives)
        below += negatives
    return twice_won / (2 * below * (len(answers.labels) - below))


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
        Metric("roc_auc", of_answers=_roc_auc, aggregate=_ranking, reads_scores=True, has_positive=True),
    )
}
DEFAULT_METRIC = "balanced_accuracy"


def metric_named(name: str) -> Metric:
    """An unknown one may be a later release's, so evidence that names it holds."""
    if name not in METRICS:
        raise LimitError(f"{name[:60]!r} is not a metric that this qattest knows. It has {', '.join(METRICS)}.")
    return METRICS[name]


def score(
    metric: str, labels: Sequence[str], predictions: Sequence[str], scores: Sequence[float] | None = None
) -> float:
    """R, from aligned labels and predictions."""
    return metric_named(metric).result(Answers(labels, predictions, scores))
