"""The band in which a device's value should lie.

A shot with no fault has the ideal value. Shots with one have a value near that of junk: of uniform bits.
So noise moves a value from the ideal towards junk, by an amount that the error budget bounds.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from provenance.format.arrays import Floats


class Slack(NamedTuple):
    """How much worse than its calibration a device may be. `benchmarks/bench_envelope.py` chooses and tests these."""

    faults: float = 3.0
    """How many times its budget."""
    bias: float = 0.3
    """How far the mean of faulty shots may be from junk, in standard deviations of junk."""


SLACK = Slack()
ROUNDING = 1e-9


def edges(
    ideal: ArrayLike, junk: ArrayLike, spread: ArrayLike, budget: ArrayLike, slack: Slack = SLACK
) -> tuple[Floats, Floats]:
    """The least and greatest mean, before shot noise. `spread` is the standard deviation of one shot of junk."""
    lost = -np.expm1(-slack.faults * np.asarray(budget))
    worst, bias = ideal + lost * np.subtract(junk, ideal), lost * slack.bias * np.asarray(spread)
    return np.minimum(ideal, worst - bias), np.maximum(ideal, worst + bias)


@dataclass(frozen=True)
class Band:
    """For one value. Bands add, and multiply by a number, as their values do."""

    ideal: float
    junk: float
    low: float
    high: float
    faint: tuple[float, float]
    """The band by the operator's own account: with every gate that ran, and the run's calibration if it is worse.

    It is never what a value must fit. It only takes power away.
    """

    def __add__(self, other: "Band | float") -> "Band":
        if not isinstance(other, Band):
            other = Band(other, other, other, other, (other, other))
        faint = self.faint[0] + other.faint[0], self.faint[1] + other.faint[1]
        return Band(
            self.ideal + other.ideal, self.junk + other.junk, self.low + other.low, self.high + other.high, faint
        )

    def __mul__(self, factor: float) -> "Band":
        low, high = sorted((self.low * factor, self.high * factor))
        first, last = sorted(edge * factor for edge in self.faint)
        return Band(self.ideal * factor, self.junk * factor, low, high, (first, last))

    __radd__, __rmul__ = __add__, __mul__

    def widened(self, margin: float) -> Self:
        """By shot noise, or by the error of the ideal value."""
        faint = self.faint[0] - margin, self.faint[1] + margin
        return replace(self, low=self.low - margin, high=self.high + margin, faint=faint)

    def fits(self, seen: float) -> bool:
        return self.low - ROUNDING <= seen <= self.high + ROUNDING

    @property
    def has_power(self) -> bool:
        """Whether junk would have failed."""
        low, high = min(self.low, self.faint[0]), max(self.high, self.faint[1])
        return math.isfinite(high - low) and not low - ROUNDING <= self.junk <= high + ROUNDING
