"""What a metric sees: each item's label beside what was said of it, and the confusion matrix M of those."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Annotated

from msgspec import Meta

from provenance.errors import InputError, LimitError
from provenance.format.records import Record

BLANK = ""
"""The prediction for an item with no answer. No label is blank, so it is always wrong."""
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
    by_class: Mapping[str, Sequence[float]] | None = None

    @cached_property
    def matrix(self) -> Confusion:
        return confusion(self.labels, self.predictions)
