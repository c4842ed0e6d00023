"""The band in which a device's value should lie.

A shot with no fault has the ideal value. Shots with one have a value near that of junk: of uniform bits.
So noise moves a value from the ideal towards junk, by an amount that the error budget bounds.

The operator can raise that budget, by the choice of device, qubits and routing. So what keeps junk and values past
the ideal from being plausible takes no budget: `strays`, `excludes`, `shows` and `vanished`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenance.format.arrays import Floats


class Slack(NamedTuple):
    """How much worse than its calibration a device may be. `benchmarks/bench_envelope.py` chooses and tests these."""

    faults: float = 4.0
    """How many times its budget."""
    bias: float = 1.0
    """How far faulty shots may put one bit or pair from junk, in standard deviations. At 1 they may do anything."""


SLACK = Slack()
VALUE_BIAS = 0.5
"""As `Slack.bias`, for an expectation value."""
SHALLOW, LEAST_SIGNAL = 1.1, 0.2
"""Up to a budget of SHALLOW, at least this share of the predicted signal must be left."""
LEAST_SHOWN = 0.1
"""Evidence of a circuit is at least this share of its ideal signal."""
LEAST_GAP = 0.05
"""A band excludes junk only if it keeps this share of the ideal signal away from it."""
SLIGHT = 0.05
"""The share of a value's range that a bias of readout may account for, on any device."""
SURE, SHOWN = 12.0, 3.0
"""In standard errors: an ideal signal that a device worth checking leaves visible, and what is visible."""
ROUNDING = 1e-9


def lost(budget: ArrayLike, faults: float = SLACK.faults) -> Floats:
    """The largest share of its signal that a value may lose."""
    size = np.asarray(budget)
    share: Floats = 1 - np.maximum(np.exp(-faults * size), LEAST_SIGNAL * np.exp(-size) * (size <= SHALLOW))
    return share


def edges(ideal: ArrayLike, junk: ArrayLike, bias: ArrayLike, share: Floats) -> tuple[Floats, Floats]:
    """The least and greatest mean before shot noise, if at most that share of the signal is lost.

    Faults also shift a value, which matters as far as its signal is weaker than `bias`. A stronger signal only decays,
    so its band ends at the ideal value.
    """
    signal = np.subtract(ideal, junk)
    worst, shift = np.subtract(ideal, share * signal), share * np.maximum(0, bias - np.abs(signal))
    return np.minimum(ideal, worst) - shift, np.maximum(ideal, worst) + shift


def shows(seen: ArrayLike, ideal: ArrayLike, junk: ArrayLike, luck: ArrayLike) -> NDArray[np.bool_]:
    """Whether a value has moved from junk towards the ideal, by more than luck and a share of the way."""
    signal = np.subtract(ideal, junk)
    return np.asarray(np.subtract(seen, junk) * np.sign(signal) - LEAST_SHOWN * np.abs(signal) > np.add(luck, ROUNDING))


def excludes(low: ArrayLike, high: ArrayLike, ideal: ArrayLike, junk: ArrayLike, luck: ArrayLike) -> NDArray[np.bool_]:
    """Whether junk fails a band even with luck. The band of a deep circuit ends a hair from junk, which is no test."""
    gap = np.maximum(LEAST_GAP * np.abs(np.subtract(ideal, junk)), luck) + ROUNDING
    return np.asarray((np.subtract(low, junk) > gap) | (np.subtract(junk, high) > gap))


def strays(seen: ArrayLike, ideal: ArrayLike, junk: ArrayLike, margin: ArrayLike) -> NDArray[np.bool_]:
    """Whether a value lies further than that from all between junk and the ideal."""
    beyond = np.maximum(np.minimum(ideal, junk) - seen, np.subtract(seen, np.maximum(ideal, junk)))
    return np.asarray(beyond > np.add(margin, ROUNDING))


def vanished(weak: Sequence[tuple[float, float]]) -> bool:
    """Whether values too weak to show their circuit alone should show it together, and do not.

    Each is how far it was seen from junk and how far the ideal value is, in standard errors.
    """
    ideal = math.hypot(*(signal for _, signal in weak))
    return ideal > SURE and sum(seen * signal for seen, signal in weak) / ideal < max(SHOWN, LEAST_SHOWN * ideal)


def can_show(needed: float, stated: float) -> bool:
    """Whether a value that shows a signal counts as evidence, under those budgets."""
    return stated <= min(SHALLOW, 2 * needed)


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
    binding: bool = True
    """Whether a value outside is evidence against the run. It is not if it was mitigated, or made noisy on purpose."""
    luck: float = 0.0
    """How far shot noise can move junk. It is infinite where the device could not have shown a signal."""
    margin: float = 0.0
    """The shot noise that the edges include."""

    def __add__(self, other: "Band | float") -> "Band":
        if not isinstance(other, Band):
            other = Band(other, other, other, other, (other, other))
        faint = self.faint[0] + other.faint[0], self.faint[1] + other.faint[1]
        low, high = self.low + other.low, self.high + other.high
        binding, luck = self.binding and other.binding, self.luck + other.luck
        margin = self.margin + other.margin
        return Band(self.ideal + other.ideal, self.junk + other.junk, low, high, faint, binding, luck, margin)

    def __mul__(self, factor: float) -> "Band":
        low, high = sorted((self.low * factor, self.high * factor))
        first, last = sorted(edge * factor for edge in self.faint)
        luck, margin = self.luck * abs(factor) if factor else 0.0, self.margin * abs(factor)
        return Band(self.ideal * factor, self.junk * factor, low, high, (first, last), self.binding, luck, margin)

    __radd__, __rmul__ = __add__, __mul__

    def widened(self, margin: float) -> Self:
        """By shot noise, or by the error of the ideal value."""
        faint = self.faint[0] - margin, self.faint[1] + margin
        low, high = self.low - margin, self.high + margin
        return replace(self, low=low, high=high, faint=faint, luck=self.luck + margin, margin=self.margin + margin)

    def fits(self, seen: float) -> bool:
        return self.low - ROUNDING <= seen <= self.high + ROUNDING

    def strays(self, seen: float) -> bool:
        """Past the ideal value or past junk. A device's bias can do that, and so can an operator who wants to."""
        return bool(strays(seen, self.ideal, self.junk, self.margin))

    def has_power(self, seen: float) -> bool:
        """Whether junk would have failed: it lies outside the band, or the value shows what junk would not.

        A value that strays shows nothing of its circuit, however far it is from junk.
        """
        low, high = min(self.low, self.faint[0]), max(self.high, self.faint[1])
        outside = excludes(low, high, self.ideal, self.junk, self.margin / 2)
        shown = shows(seen, self.ideal, self.junk, self.luck)
        return math.isfinite(high - low) and bool(outside or shown) and not self.strays(seen)
