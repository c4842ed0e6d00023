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

import numpy as np
from numpy.typing import NDArray

from provenance.format.arrays import Floats

Counts = NDArray[np.int64]
Outcomes = NDArray[np.integer]

FAMILIES = {
    "binding": "the counts of one binding differ beyond shot noise",
    "drift": "the counts shift the same way across bindings",
    "spread": "the counts of many bindings differ a little more than shot noise explains",
    "estimate": "an expectation value differs beyond its stated error",
}
CHUNK = 2**21
ROUNDING = 1e-9
WORTH_REFINING = 1.0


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
        whole = _Events.of(first, second)
        self._add("binding", stages, whole.least_tails(), whole.ours.shape[1])

        # Many small differences add up only once their signs are known, so half of the shots choose the signs
        # and the other half test them. Coins split the shots, as their order may not be random. Only the chosen
        # direction counts: runs that share a seed have counts so alike that one half mirrors the other.
        guides = self._half(first), self._half(second)
        ours, theirs = first - guides[0], second - guides[1]
        likelier = guides[0] / _totals(guides[0]).clip(1) > guides[1] / _totals(guides[1]).clip(1)
        chosen = _Events(_totals(ours * likelier), _totals(theirs * likelier), _totals(ours), _totals(theirs))
        self._add("binding", stages, np.where(chosen.excess[:, 0] > 0, chosen.least_tails(), 1.0), 1)
        if independent and len(first) > 1:
            guide = _Events.of(*guides)
            scale = np.sqrt(guide.variance + 1)
            self._pool("drift", stages[0], whole, np.ones((1, 1)))
            weights = (guide.excess / scale).clip(-3, 3) / scale
            self._pool("spread", stages[0], _Events.of(ours, theirs), weights, signed=True)

    def shots(
        self,
        stages: Sequence[str],
        first: Outcomes,
        second: Outcomes,
        widths: Sequence[int],
        independent: bool = False,
    ) -> None:
        """Packed shots of shape (rows, shots, bytes), from registers of `widths` bits."""
        bits = [8 if place else (width - 1) % 8 + 1 for width in widths for place in range(-(-width // 8))]
        # Pooling gains from many rows at once. Without it, arrays that fit the processor's cache are quicker.
        cells = CHUNK if independent else CHUNK >> 5
        step = max(1, cells // max(first.shape[1], second.shape[1], 2 ** min(sum(bits), 8)))
        for start in range(0, len(first), step):
            rows = slice(start, start + step)
            for (size, ours), (_, theirs) in zip(_views(first[rows], bits), _views(second[rows], bits), strict=True):
                self.counts(stages[rows], _histogram(ours, size), _histogram(theirs, size), independent=independent)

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

    def _half(self, counts: Counts) -> Counts:
        half, seen = np.zeros(counts.shape, np.int64), np.flatnonzero(counts)
        half.put(seen, self._random.binomial(counts.take(seen), 0.5))
        return half

    def _pool(self, family: str, stage: str, events: "_Events", weights: Floats, signed: bool = False) -> None:
        total, variance = (weights * events.excess).sum(axis=0), (weights**2 * events.variance).sum(axis=0)
        tails = 2 * np.exp(-_bernstein(total.clip(0) if signed else total, variance, np.abs(weights).max(axis=0)))
        self._add(family, [stage], tails.min(keepdims=True), len(tails))


class _Events:
    """For each row and event, how often it happened in each run, out of that row's shots."""

    def __init__(self, ours: Floats, theirs: Floats, our_shots: Floats, their_shots: Floats) -> None:
        self.ours, self.theirs = ours, theirs
        shots, hits = (our_shots + their_shots).clip(1), ours + theirs
        share = our_shots / shots
        self.excess = ours - hits * share
        self.variance = hits * (shots - hits) * (share * (1 - share) / (shots - 1).clip(1))

    @classmethod
    def of(cls, first: Counts, second: Counts) -> "_Events":
        """Each outcome is an event, and so are a bit being 1 and two bits disagreeing."""
        ours, theirs = (np.hstack([side, side.astype(float) @ _bit_events(side.shape[1])]) for side in (first, second))
        return cls(ours, theirs, _totals(first), _totals(second))

    def least_tails(self) -> Floats:
        """For each row, the least two-sided bound. Hoeffding's, as for a binomial, is the better for rare events."""
        exponents = _bernstein(self.excess, self.variance)
        near = exponents > WORTH_REFINING
        sides = (self.ours[near], self.excess[near]), (self.theirs[near], -self.excess[near])
        entropy = sum(seen * np.log(seen.clip(1) / (seen - excess)) for seen, excess in sides)
        exponents[near] = np.maximum(exponents[near], entropy)
        tails: Floats = 2 * np.exp(-exponents.max(axis=1))
        return tails


def _totals(counts: Counts) -> Floats:
    totals: Floats = counts.sum(axis=1, keepdims=True).astype(float)
    return totals


def _bernstein(excess: Floats, variance: Floats, step: Floats | float = 1.0) -> Floats:
    exponent: Floats = excess**2 / (2 * variance + (2 * step / 3) * np.abs(excess) + ROUNDING)
    return exponent


@cache
def _bit_events(size: int) -> Floats:
    bits = [np.arange(size) >> place & 1 for place in range(size.bit_length() - 1 if size > 2 else 0)]
    return np.column_stack([np.zeros((size, 0)), *bits, *(one ^ other for one, other in combinations(bits, 2))])


def _views(shots: Outcomes, bits: Sequence[int]) -> Iterator[tuple[int, Outcomes]]:
    """Each byte of the outcome and, where there are several, a hash of them all: each with its number of values."""
    planes = np.ascontiguousarray(np.moveaxis(shots, -1, 0))
    for plane, width in zip(planes, bits, strict=False):
        yield 2**width, plane
    if len(bits) > 1:
        mixed = np.zeros(shots.shape[:-1], np.uint32)
        for plane in planes[: len(bits)]:
            mixed += plane
            mixed *= np.uint32(0x9E3779B1)
        yield 256, mixed >> 24


def _histogram(outcomes: Outcomes, size: int) -> Counts:
    cells = outcomes + size * np.arange(len(outcomes))[:, None] if len(outcomes) > 1 else outcomes
    return np.bincount(cells.ravel(), minlength=size * len(outcomes)).reshape(len(outcomes), size)
