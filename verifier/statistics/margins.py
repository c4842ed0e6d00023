"""How far an honest figure strays from its true value. Each bound holds for any number of shots.

`surprise` is the logarithm of 2 over the chance that is allowed.
"""

import math

import numpy as np

from provenance.format.arrays import Floats
from provenance.results.figures import lowest_mean


def mean_margin(variance: float, step: float, surprise: float) -> float:
    """Bernstein's bound for a sum of independent draws, of this variance in all and each within `step` of its mean."""
    linear = step * surprise / 3
    return linear + math.sqrt(linear**2 + 2 * variance * surprise)


def cvar_range(levels: Floats, below: Floats, fraction: float, shots: int, surprise: float) -> tuple[float, float]:
    """Where the CVaR of honest shots lies, given the true share that is at or below each level.

    The band around the shares is Bernstein's at each level, or that of Dvoretzky, Kiefer and Wolfowitz for all.
    """
    below, each = np.clip(below, 0, 1), surprise + math.log(2 * len(levels))
    linear = each / (3 * shots)
    pointwise = linear + np.sqrt(linear**2 + 2 * below * (1 - below) * each / shots)
    band = np.minimum(pointwise, math.sqrt((surprise + math.log(2)) / (2 * shots)))
    return lowest_mean(levels, below + band, fraction), lowest_mean(levels, np.maximum(below - band, 0), fraction)
