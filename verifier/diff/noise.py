"""Whether two sets of counts differ by more than shot noise, at a level that holds for any number of shots.

Take an event, such as "bit 3 is 1", that happens K times in the shots of two runs together. If both runs sample
one distribution, the first run's share of K is hypergeometric, which is a sum of independent coin flips. So
Bernstein's inequality bounds its tails, and those of any weighted sum over independent bindings. No null is
simulated and nothing is asymptotic. Each family in `FAMILIES` gets an equal part of the level, and shares it
equally among its tests.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.arrays import Floats

Counts = NDArray[np.int64]

FAMILIES = {
    "binding": "the counts of one binding differ beyond shot noise",
    "drift": "the counts shift the same way across bindings",
    "spread": "the counts of many bindings differ a little more than shot noise explains",
    "estimate": "an expectation value differs beyond its stated error",
}
CHUNK = 2**21
ROUNDING = 1e-9


class NoiseTest:
    """Collects pairs of results. `stages` always names the stage of each row, which is one binding."""

    def __init__(self) -> None:
        self.stages: list[str] = []
        self.identical = True
        self._tests: Counter[str] = Counter()
        self._tails: defaultdict[str, list[tuple[Sequence[str], Floats]]] = defaultdict(list)
        self._random = np.random.default_rng(0)

    @property
    def p_value(self) -> float:
        """An upper bound, over all that was added."""
        least = (tails.min() * self._tests[name] for name, parts in self._tails.items() for _, tails in parts)
        return min(1.0, len(self._tests) * float(min(least))) if self._tests else 1.0

    def alarms(self, level: float) -> Iterator[tuple[str, str]]:
        """Each stage whose results differ, with the reason in words."""
        reasons: dict[str, str] = {}
        for name in filter(self._tails.__contains__, FAMILIES):
            for stages, tails in self._tails[name]:
                for row in np.flatnonzero(len(self._tests) * (tails * self._tests[name]) <= level).tolist():
                    reasons.setdefault(stages[row], FAMILIES[name])
        yield from reasons.items()

    def counts(self, stages: Sequence[str], first: Counts, second: Counts, *, independent: bool = False) -> None:
        """Histograms of shape (rows, 2**bits). Evidence is pooled across rows only if they are `independent`."""
        if not len(first):
            return
        self.stages.append(stages[0])
        self.identical &= np.array_equal(first, second)
        events = _events(first.shape[1])
        self._add("binding", stages, _tail_of_events(first, second, events).min(axis=1), events.shape[1])

        # Many small differences add up only once their signs are known, so half of the shots choose the signs
        # and the other half test them. Coins split the shots, as their order may not be random.
        guides = self._random.binomial(first, 0.5), self._random.binomial(second, 0.5)
        ours, theirs = first - guides[0], second - guides[1]
        likelier = _excess(*guides, np.eye(first.shape[1]))[0] > 0
        halves = [
            np.stack([(side * likelier).sum(axis=1), (side * ~likelier).sum(axis=1)], 1) for side in (ours, theirs)
        ]
        self._add("binding", stages, _tail_of_events(halves[0], halves[1], _events(2))[:, 0], 1)
        if independent and len(first) > 1:
            self._pool("drift", stages[0], *_excess(first, second, events), np.ones((1, 1)))
            hint, variance = _excess(*guides, events)
            scale = np.sqrt(variance + 1)
            self._pool("spread", stages[0], *_excess(ours, theirs, events), (hint / scale).clip(-3, 3) / scale)

    def shots(
        self, stages: Sequence[str], first: NDArray[Any], second: NDArray[Any], widths: Sequence[int], **how: bool
    ) -> None:
        """Packed shots of shape (rows, shots, bytes), from registers of `widths` bits."""
        bits = [8 if place else (width - 1) % 8 + 1 for width in widths for place in range(-(-width // 8))]
        step = max(
            1, CHUNK // max(first.shape[1], second.shape[1], 2 ** max(bits, default=0) if len(bits) < 2 else 256)
        )
        for start in range(0, len(first), step):
            rows = slice(start, start + step)
            for (size, ours), (_, theirs) in zip(_views(first[rows], bits), _views(second[rows], bits), strict=True):
                self.counts(stages[rows], _histogram(ours, size), _histogram(theirs, size), **how)

    def estimates(self, stages: Sequence[str], differences: Floats, errors: Floats) -> None:
        """Differences of expectation values, taken to be normal with the standard deviations `errors`."""
        if not len(differences):
            return
        self.stages.append(stages[0])
        beyond = np.nan_to_num(np.abs(differences), nan=np.inf, posinf=np.inf) - ROUNDING
        self.identical &= bool((beyond <= 0).all())
        with np.errstate(all="ignore"):
            scores = np.nan_to_num(np.where(beyond > 0, beyond / errors, 0), nan=np.inf)
        self._add("estimate", stages, np.array([math.erfc(score / math.sqrt(2)) for score in scores]), 1)

    def _add(self, family: str, stages: Sequence[str], tails: Floats, tests_a_row: int) -> None:
        self._tests[family] += len(tails) * tests_a_row
        self._tails[family].append((stages, tails))

    def _pool(self, family: str, stage: str, excess: Floats, variance: Floats, weights: Floats) -> None:
        total, spread = (weights * excess).sum(axis=0), (weights**2 * variance).sum(axis=0)
        tails = 2 * np.exp(-_bernstein(total, spread, np.abs(weights).max(axis=0)))
        self._add(family, [stage], tails.min(keepdims=True), len(tails))


def _excess(first: Counts, second: Counts, events: Floats) -> tuple[Floats, Floats]:
    """How often each event happened in the first run beyond its share, and the variance of that."""
    ours, theirs = first.sum(axis=1, keepdims=True), second.sum(axis=1, keepdims=True)
    shots, hits = np.maximum(ours + theirs, 1).astype(float), (first + second) @ events
    variance = ours / shots * theirs / shots * hits * (shots - hits) / np.maximum(shots - 1, 1)
    return first @ events - hits * ours / shots, np.maximum(variance, 0)


def _bernstein(excess: Floats, variance: Floats, step: Any = 1.0) -> Floats:
    exponent: Floats = excess**2 / (2 * (variance + step * np.abs(excess) / 3) + ROUNDING)
    return exponent


def _tail_of_events(first: Counts, second: Counts, events: Floats) -> Floats:
    """The better of two bounds on one tail, doubled. Hoeffding's, as for a binomial, suits rare events."""
    excess, variance = _excess(first, second, events)
    entropy = np.zeros_like(excess)
    for seen, sign in ((first @ events, 1), (second @ events, -1)):
        entropy += seen * np.log(np.maximum(seen, 1) / np.maximum(seen - sign * excess, ROUNDING))
    tails: Floats = 2 * np.exp(-np.maximum(_bernstein(excess, variance), entropy))
    return tails


@cache
def _events(size: int) -> Floats:
    """A column for each event: one outcome, one bit being 1, or two bits disagreeing."""
    if size <= 2:
        return np.eye(size)
    bits = [np.arange(size) >> place & 1 for place in range(size.bit_length() - 1)]
    return np.column_stack([np.eye(size), *bits, *(one ^ other for one, other in combinations(bits, 2))])


def _views(shots: NDArray[Any], bits: Sequence[int]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each byte of the outcome and, where there are several, a hash of them all: each with its number of values."""
    for place, width in enumerate(bits):
        yield 2**width, shots[..., place]
    if len(bits) > 1:
        mixed = np.zeros(shots.shape[:-1], np.uint32)
        for place in range(len(bits)):
            mixed = (mixed + shots[..., place]) * np.uint32(0x9E3779B1)
        yield 256, mixed >> 24


def _histogram(outcomes: NDArray[Any], size: int) -> Counts:
    cells = outcomes + size * np.arange(len(outcomes))[:, None]
    return np.bincount(cells.ravel(), minlength=size * len(outcomes)).reshape(len(outcomes), size)
