"""What the circuits should have given for a result, and how far an honest run may stray from that."""

import math
from typing import NamedTuple

import numpy as np

from provenance.format.arrays import Floats
from provenance.results.figures import lowest_mean
from provenance.results.records import Measured
from verifier.core.evidence import Evidence
from verifier.recomputation import PubRef, recomputer, stated
from verifier.recomputation.stated import COARSEST, EXACT, ROUNDED, Floor
from verifier.results.derivation import Derived, Part
from verifier.statistics.margins import cvar_range, mean_margin

MAX_BITS = 20
"""The most bits whose whole distribution is asked for."""


class Ideal(NamedTuple):
    value: float | None
    """None where it is out of reach."""
    honest: float
    """How far from it an honest run may be, with the shots or the precision that the operator chose."""
    passing: float
    """The same, with no fewer shots and no looser precision than the floor."""
    exact: bool = False
    parts: tuple[float, ...] = ()
    """What each part adds to a mean."""
    error: float = 0.0
    """Of the simulation. Both margins include it."""
    anywhere: float = math.inf
    """How far honest shots may be from their own mean, whatever noise has made of the state."""


class Law(NamedTuple):
    """The distribution of a diagonal observable."""

    levels: Floats
    chances: Floats
    error: float


class Ideals:
    def __init__(self, run: Evidence, floor: Floor) -> None:
        self._run, self._floor = run, floor

    def precision(self, pub: PubRef) -> float:
        return stated(self._run, pub).precision

    def evolved(self, pub: PubRef) -> bool:
        return bool((route := recomputer(self._run).route(pub, pub.rows, declared=True)) and route.evolved)

    def ambiguous(self, pub: PubRef) -> bool:
        """Whether simulators differ on what its circuit means, so that a misfit is no evidence against the run."""
        return bool((route := recomputer(self._run).route(pub, pub.rows, declared=True)) and route.model.ambiguous)

    def of(self, measured: Measured, derived: Derived, surprise: float) -> Ideal:
        """Of a mean or a CVaR."""
        assert derived.operator
        if measured.cvar:
            ideal = self._cvar(derived.parts[0], -1 if measured.statistic == "max" else 1, measured.cvar, surprise)
        elif all(part.sampled for part in derived.parts):
            ideal = self._sampled(derived.parts, surprise)
        else:
            ideal = self._estimated(derived.parts, derived.operator.norm, surprise)
        if ideal.error > COARSEST * derived.operator.norm:  # or using up the budget would widen what passes
            ideal = Ideal(None, ideal.honest - ideal.error, ideal.passing - ideal.error, anywhere=ideal.anywhere)
        rounded = any(stated(self._run, part.pub).rounded for part in derived.parts)
        slack = (ROUNDED if rounded else EXACT) * derived.operator.norm + derived.rounding
        value = None if ideal.value is None else ideal.value + derived.operator.constant
        return ideal._replace(value=value, honest=ideal.honest + slack, passing=ideal.passing + slack)

    def chance_of_best(self, measured: Measured, derived: Derived) -> float | None:
        """At most this often does one row of honest shots hold a value as good."""
        assert derived.operator
        part, sign = derived.parts[0], -1 if measured.statistic == "max" else 1
        if (law := self._law(part, sign)) is None:
            return None
        reached = law.levels <= sign * (derived.value - derived.operator.constant) + derived.rounding
        return len(part.values) * (float(law.chances[reached].sum()) + law.error + 1e-14)

    def _mean(self, part: Part) -> tuple[float, float]:
        """With its error. NaN where it is out of reach."""
        found = recomputer(self._run).values(part.pub, [part.operator.terms], part.parameters, declared=True)
        return (math.nan, 0.0) if found is None else (float(found.value[0, 0]), float(found.error[0, 0]))

    def _law(self, part: Part, sign: int = 1) -> Law | None:
        bits = part.operator.support
        if len(bits) > MAX_BITS or len(part.operator.weights) << len(bits) > 2**29:
            return None
        found = recomputer(self._run).distribution(part.pub, part.parameters, bits=bits, declared=True)
        if found is None:
            return None
        levels, index = np.unique(sign * part.operator.spectrum(found.bits), return_inverse=True)
        return Law(levels, np.bincount(index, found.probabilities[0]).astype(np.float64), found.error)

    def _estimated(self, parts: tuple[Part, ...], norm: float, surprise: float) -> Ideal:
        """Some estimators add noise of the stated precision, and others take the shots that give each term as much."""
        means, errors = zip(*map(self._mean, parts), strict=True)
        value, error = sum(means), sum(errors)
        known, floor, deviations = recomputer(self._run), self._floor, math.sqrt(2 * surprise)
        sizes = [max(abs(part.reading.weight), part.operator.norm) for part in parts]
        spread = sum(known.precision(part.pub) * size for part, size in zip(parts, sizes, strict=True))
        most = floor.precision * max(norm, floor.least_weight)
        honest, passing = (deviations * each + error for each in (spread, min(spread, most)))
        exact = not spread and not error
        return Ideal(None if math.isnan(value) else value, honest, passing, exact, means, error, honest - error)

    def _sampled(self, parts: tuple[Part, ...], surprise: float) -> Ideal:
        means, error, draws = [], 0.0, []
        for part in parts:
            low, high = part.operator.bounds
            if law := self._law(part):
                mean, off = float(law.levels @ law.chances), law.error * max(-low, high)
                variance = float((law.levels - mean) ** 2 @ law.chances) + 2 * law.error * (high - low) ** 2
            else:
                (mean, off), variance = self._mean(part), (high - low) ** 2 / 4
            step = high - low if math.isnan(mean) else max(high - mean, mean - low) + off
            means.append(mean)
            error += off
            draws.append((math.sqrt(variance), step, len(part.values)))

        def margin(least: int) -> float:
            # Spreads are added, as a simulator with a seed draws the same numbers for each pub.
            spread = sum(deviation / math.sqrt(max(shots, least)) for deviation, _, shots in draws)
            return error + mean_margin(spread**2, sum(step / max(shots, least) for _, step, shots in draws), surprise)

        value = None if math.isnan(sum(means)) else sum(means)
        anywhere = sum(_hoeffding(part, surprise) for part in parts)
        return Ideal(value, margin(1), margin(self._floor.shots), False, tuple(means), error, anywhere)

    def _cvar(self, part: Part, sign: int, fraction: float, surprise: float) -> Ideal:
        low, high = part.operator.bounds
        shots = len(part.values), max(len(part.values), self._floor.shots)
        if (law := self._law(part, sign)) is None:
            honest, passing = ((high - low) * min(1, math.sqrt(surprise / (2 * n)) / fraction) for n in shots)
            return Ideal(None, honest, passing, anywhere=honest)
        below, error = np.cumsum(law.chances), law.error * (high - low) / fraction
        value = lowest_mean(law.levels, below, fraction)
        ranges = (cvar_range(law.levels, below, fraction, n, surprise) for n in shots)
        honest, passing = (max(value - least, most - value) + error for least, most in ranges)
        return Ideal(sign * value, honest, passing, error=error, anywhere=_hoeffding(part, surprise) / fraction)


def _hoeffding(part: Part, surprise: float) -> float:
    low, high = part.operator.bounds
    return (high - low) * math.sqrt(surprise / (2 * len(part.values)))
