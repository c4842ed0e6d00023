"""Whether counts and estimates fit values that are known within an error.

Every statistic of counts is the mean over shots of a number from 0 to 1. The bounds of Chernoff, Bennett and
Hoeffding, under a union bound, keep the level for any number of shots.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.format.arrays import Floats

FLOOR = 1e-14
IMPOSSIBLE = 1e-12
ALL_PARITIES = 2**22
"""Parities of three or more bits are tested too, if there are at most this many over all rows."""
SCORES = ("the likelihood of the shots", "the share of likely outcomes", "the share of impossible outcomes")


class Means(NamedTuple):
    """By row and statistic; `shots` has one column."""

    seen: Floats
    ideal: Floats
    variance: Floats
    error: Floats
    shots: Floats

    def surprise(self) -> Floats:
        """Honest counts stray this far to one side with a chance of at most exp(-surprise)."""
        nearest = np.clip(self.seen, self.ideal - self.error, self.ideal + self.error)
        q, p = (np.clip(table, FLOOR, 1 - FLOOR) for table in (self.seen, nearest))
        gap, variance = np.abs(q - p), np.maximum(self.variance + 2 * self.error, FLOOR)
        chernoff = q * np.log(q / p) + (1 - q) * np.log((1 - q) / (1 - p))
        surprise: Floats = self.shots * np.maximum(chernoff, (variance + gap) * np.log1p(gap / variance) - gap)
        return surprise

    def pooled(self, labels: NDArray[np.intp], *, tied: bool) -> "Means":
        """One row for each label, from 0 up.

        Rows that are `tied` may have drawn the same random numbers. However they depend on each other, Hölder's
        inequality lets their mean vary no more than the row with the fewest shots.
        """
        order = np.argsort(labels, kind="stable")
        starts, shots = np.flatnonzero(np.diff(labels[order], prepend=-1)), self.shots[order]
        total = np.add.reduceat(shots, starts)
        seen, ideal, variance, error = (np.add.reduceat(table[order] * shots, starts) / total for table in self[:4])
        return Means(seen, ideal, variance, error, np.minimum.reduceat(shots, starts) if tied else total)


def stacked(parts: Sequence[Means], axis: int = 0) -> Means:
    """More rows or, on axis 1, more statistics."""
    seen, ideal, variance, error = (np.concatenate([part[field] for part in parts], axis) for field in range(4))
    return Means(seen, ideal, variance, error, parts[0].shots if axis else np.concatenate([p.shots for p in parts]))


def shares(seen: Floats, ideal: Floats, error: Floats | float, shots: Floats) -> Means:
    """Statistics that are 0 or 1 in each shot."""
    return Means(seen, ideal, np.abs(ideal * (1 - ideal)), np.broadcast_to(error, ideal.shape), shots)


def subsets(width: int, rows: int) -> list[tuple[int, ...]]:
    """The sets of bits whose parity is tested: each bit and pair, and every other set if they are few."""
    largest = width if width <= 12 and rows << width <= ALL_PARITIES else 2
    return [subset for size in range(1, largest + 1) for subset in combinations(range(width), size)]


def of_distribution(counts: Floats, ideal: Floats, error: float, sets: Sequence[tuple[int, ...]]) -> Means:
    """The `SCORES`, then how often the parity of each set is odd. Both tables have a column for each outcome."""
    shots = counts.sum(axis=1, keepdims=True)
    seen, width = counts / shots, ideal.shape[1].bit_length() - 1
    logs = np.log(np.maximum(ideal * ideal.shape[1] * 50, 1))
    scores = logs / logs.max(axis=1, keepdims=True), ideal * ideal.shape[1] > 1 + 1e-9, ideal < IMPOSSIBLE
    got, mean = (np.column_stack([np.vecdot(table, score) for score in scores]) for table in (seen, ideal))
    variance = np.column_stack([np.vecdot(ideal, scores[0] ** 2), mean[:, 1:]]) - mean**2
    masks = np.array([sum(1 << bit for bit in subset) for subset in sets])
    parities = shares(_odd(seen, masks, width), _odd(ideal, masks, width), error, shots)
    return stacked([Means(got, mean, variance, np.full(mean.shape, error), shots), parities], axis=1)


def outcome_surprise(counts: Floats, ideal: Floats, error: float) -> Floats:
    """For each row, of the single outcome that fits worst."""
    shots, worst = counts.sum(axis=1), np.zeros(len(counts))
    rows, _ = where = np.nonzero((counts > 0) | (ideal * shots[:, None] > 1))
    np.maximum.at(worst, rows, shares(counts[where] / shots[rows], ideal[where], error, shots[rows]).surprise())
    return worst


def allowed_deviations(estimates: int, level: float) -> float:
    """How many standard errors the worst of this many honest estimates stays within, but for a chance of `level`."""
    return math.sqrt(2 * math.log(2 * max(estimates, 1) / level))


def _odd(table: Floats, masks: NDArray[np.int64], width: int) -> Floats:
    """Some entries of the Walsh transform, as one matrix product for each half of the bits."""
    low = width // 2
    (highs, row), (lows, column) = (np.unique(half, return_inverse=True) for half in np.divmod(masks, 1 << low))
    left, right = (
        1.0 - 2.0 * (np.bitwise_count(half[:, None] & np.arange(1 << bits)) & 1)
        for half, bits in ((highs, width - low), (lows, low))
    )
    odd: Floats = (1 - (left @ table.reshape(len(table), -1, 1 << low) @ right.T)[:, row, column]) / 2
    return odd
