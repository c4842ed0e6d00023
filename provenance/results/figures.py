"""The figures that people publish, from shots or from other figures."""

from collections.abc import Sequence

import numpy as np

from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.results.records import Fit


def lowest_mean(levels: Floats, below: Floats, fraction: float) -> float:
    """The CVaR: the mean of the lowest `fraction`, given rising `levels` and the share that is at or below each."""
    return float(levels[0] + np.diff(levels) @ np.maximum(1 - below[:-1] / fraction, 0))


def cvar(values: Floats, fraction: float) -> float:
    levels, counts = np.unique(values, return_counts=True)
    return lowest_mean(levels, np.cumsum(counts) / len(values), fraction)


def extrapolate(fit: Fit, factors: Sequence[float], values: Sequence[float]) -> float:
    """The value at a noise factor of zero."""
    weights = _weights(fit, factors)
    if fit != "exponential":
        return float(weights @ values)
    if min(values) <= 0 <= max(values):
        raise InputError("An exponential cannot be fitted to values that are zero or differ in sign.")
    with np.errstate(over="ignore"):
        return float(np.sign(values[0]) * np.exp(weights @ np.log(np.abs(values))))


def extrapolate_range(
    fit: Fit, factors: Sequence[float], ranges: Sequence[tuple[float, float]]
) -> tuple[float, float] | None:
    """The ends of `extrapolate` over a range for each value, or None if it has none. It is monotonic in each."""
    if fit == "exponential" and min(low for low, _ in ranges) <= 0 <= max(high for _, high in ranges):
        return None
    rising = [pair if weight > 0 else pair[::-1] for pair, weight in zip(ranges, _weights(fit, factors), strict=True)]
    low, high = (extrapolate(fit, factors, [pair[end] for pair in rising]) for end in (0, 1))
    return low, high


def _weights(fit: Fit, factors: Sequence[float]) -> Floats:
    """Richardson's polynomial passes through every point. The others fit a line, to the values or their logarithms."""
    distinct = len(set(factors))
    if distinct < (len(factors) if fit == "richardson" else 2):
        raise InputError(f"The noise factors {list(factors)} repeat, so they determine no {fit} fit.")
    x = np.array(factors) / max(factors)
    if fit == "richardson":
        return np.array([np.prod([other / (other - own) for other in x if other != own]) for own in x])
    weights: Floats = 1 / len(x) - x.mean() * (x - x.mean()) / ((x - x.mean()) ** 2).sum()
    return weights
