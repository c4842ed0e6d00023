"""Whether counts and estimates fit values that are known exactly.

Chernoff's and Hoeffding's bounds under a union bound keep the level for any number of shots, and however a seed
has tied the jobs together.
"""

import math

import numpy as np
from numpy.typing import NDArray

from provenance.format.arrays import Floats

FLOOR = 1e-14


def misfit(seen: NDArray[np.int64], expected: Floats, level: float) -> int | None:
    """The row of counts that fits its probabilities worst, if it fails at `level`, which is for each row.

    The columns are the 2**n outcomes of n bits, then one for any other. Each outcome, each bit, and the likelier
    half of the outcomes are tested.
    """
    heavy = expected > np.median(expected[:, :-1], axis=1, keepdims=True) * (1 + 1e-9)
    shots = seen.sum(axis=1, keepdims=True)
    q, p = (np.clip(_events(table, heavy), FLOOR, 1 - FLOOR) for table in (seen / shots, expected))
    surprise = (shots * (q * np.log(q / p) + (1 - q) * np.log((1 - q) / (1 - p)))).max(axis=1)
    return None if (surprise <= math.log(2 * p.shape[1] / level)).all() else int(np.argmax(surprise))


def allowed_deviations(estimates: int, level: float) -> float:
    """How many standard errors the worst of this many honest estimates stays within, but for a chance of `level`."""
    return math.sqrt(2 * math.log(2 * max(estimates, 1) / level))


def _events(table: Floats, heavy: NDArray[np.bool_]) -> Floats:
    width = (table.shape[1] - 1).bit_length() - 1
    bits = [table[:, :-1].reshape(len(table), -1, 2, 1 << bit)[:, :, 1].sum(axis=(1, 2)) for bit in range(width)]
    return np.column_stack([table, (table * heavy).sum(axis=1), *bits])
