"""The conformal family rule of Proposition 5(b): one p-value for several sensors, each large when alarmed.

Every member of the calibration draws plus the audited one is scored by its highest rank among the others.
If they are exchangeable, the chance of p <= alpha is at most alpha. Ties count against firing.
"""

import numpy as np
from numpy.typing import ArrayLike

from provenance.errors import InputError
from provenance.format.arrays import Floats

CELLS = 2**22


def conformal_p(calibration: ArrayLike, audited: ArrayLike) -> float:
    """The p-value of one row of sensor readings against clean ones, of shape (n, sensors)."""
    return float(conformal_p_batch(calibration, np.asarray(audited)[None])[0])


def conformal_p_batch(calibration: ArrayLike, audited: ArrayLike) -> Floats:
    """`conformal_p` of each row of `audited`, of shape (m, sensors), taken alone."""
    clean, rows = np.asarray(calibration, float), np.asarray(audited, float)
    if clean.ndim != 2 or not clean.size or rows.shape[1:] != clean.shape[1:]:
        raise InputError(
            "Expected calibration draws of shape (n, sensors) and an audited vector of shape (sensors,); "
            f"found {clean.shape} and {rows.shape[1:]}."
        )
    if np.isnan(clean).any() or np.isnan(rows).any():
        raise InputError("A sensor's value is NaN, which has no rank.")
    ordered = np.sort(clean, axis=0)
    ranks, own_ranks = (
        np.stack([np.searchsorted(ordered[:, s], values[:, s]) for s in range(clean.shape[1])])
        for values in (clean, rows)
    )
    as_high = np.empty(len(rows))
    step = max(1, CELLS // clean.size)
    for start in range(0, len(rows), step):
        own = own_ranks[:, start : start + step, None]
        # The audited vector joins the set, so each draw above it gains one rank.
        above = clean.T[:, None, :] > rows.T[:, start : start + step, None]
        scores = (ranks[:, None, :] + above).max(axis=0)
        as_high[start : start + step] = (scores >= own.max(axis=0)).sum(axis=1)
    return (1 + as_high) / (len(clean) + 1)
