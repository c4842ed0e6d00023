"""Distances between one reference sample and many samples of its size, all at once."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist, pdist

from provenance.format.arrays import Floats
from verifier.audit.views import Integers, tally

BINS = 40
CLIPPED = 0.005
KS_LEVEL = 0.05
MMD_ROWS = 512
SHARED_ROWS = 8192


def jsd(first: NDArray[np.number], second: NDArray[np.number]) -> Floats:
    """The Jensen-Shannon divergence, in nats, between rows of counts."""
    p, q = (counts / counts.sum(axis=-1, keepdims=True) for counts in (first, second))
    p, q = np.broadcast_arrays(p, q)
    terms = [side * np.log(np.divide(2 * side, p + q, out=np.ones(p.shape), where=side > 0)) for side in (p, q)]
    divergence: Floats = (terms[0] + terms[1]).sum(axis=-1) / 2
    return np.maximum(divergence, 0.0)


def histogram_jsd(reference: Floats, samples: Floats) -> Floats:
    """Over equal bins of the reference. The outer bins are open, so a sample far outside still counts."""
    reference, samples = _clipped(reference[None]), _clipped(samples)
    low, high = reference[0, 0], reference[0, -1]
    margin = 0.5 * (low == high)
    edges = np.linspace(low - margin, high + margin, BINS + 1)[1:-1]
    return jsd(*(tally(np.searchsorted(edges, values, "right"), BINS) for values in (reference, samples)))


def _clipped(samples: Floats) -> Floats:
    ordered = np.sort(samples)
    whole, part = divmod(CLIPPED * (ordered.shape[1] - 1), 1)
    low, high = (
        ends[:, int(whole), None] + part * np.diff(ends[:, int(whole) : int(whole) + 2])
        for ends in (ordered, ordered[:, ::-1])
    )
    return ordered.clip(low, high)


def ks_rejects(reference: Floats, values: Floats, members: Integers) -> NDArray[np.bool_]:
    """Whether the exact two-sided Kolmogorov-Smirnov test tells each `values[members]` from the reference."""
    ordered, steps = np.sort(reference), np.arange(len(reference))
    below, up_to = (np.sort(np.searchsorted(ordered, values, side)[members]) for side in ("left", "right"))
    gaps: Integers = np.maximum(steps + 1 - up_to, below - steps).max(axis=1)
    return gaps >= _critical_gap(len(reference))


@cache
def _critical_gap(size: int) -> int:
    """The least gap, in items, that the test rejects: Gnedenko and Korolyuk's formula for equal sizes."""

    def chance(gap: int) -> float:
        logs = (
            2 * math.lgamma(size + 1) - math.lgamma(size - k + 1) - math.lgamma(size + k + 1)
            for k in range(gap, size + 1, gap)
        )
        return 2 * math.fsum((-1) ** index * math.exp(log) for index, log in enumerate(logs))

    return next(gap for gap in range(1, size + 2) if chance(gap) < KS_LEVEL)


def mmd(reference: Floats, rows: Floats, members: Integers) -> Floats:
    """Unbiased, under the RBF kernel of the median positive distance. Large samples are thinned evenly."""
    kept = np.linspace(0, len(reference) - 1, min(len(reference), MMD_ROWS)).round().astype(int)
    reference, size = reference[kept], len(kept)
    pairs = size * (size - 1) // 2
    squares, work = np.empty((2, 2 * pairs + size**2))
    pdist(reference, "sqeuclidean", out=squares[:pairs])
    cross = squares[2 * pairs :].reshape(size, size)
    # Draws from a small pool share their rows, and so their distances to the reference.
    shared = cdist(rows, reference, "sqeuclidean") if len(rows) <= SHARED_ROWS else None
    results = np.zeros(len(members))
    for index, own in enumerate(members[:, kept]):
        pdist(rows[own], "sqeuclidean", out=squares[pairs : 2 * pairs])
        if shared is None:
            cdist(rows[own], reference, "sqeuclidean", out=cross)
        else:
            shared.take(own, axis=0, out=cross, mode="clip")  # the default mode copies twice
        if median := _positive_median(squares, work):
            np.exp(np.multiply(squares, -0.5 / median, out=work), out=work)
            results[index] = work[: 2 * pairs].sum() / pairs - 2 * work[2 * pairs :].mean()
    return np.sqrt(np.maximum(results, 0.0))


def _positive_median(values: Floats, work: Floats) -> float:
    positive = np.count_nonzero(values != 0)
    if not positive:
        return 0.0
    middle = len(values) - positive + positive // 2
    work[:] = values
    work.partition(middle)
    return float(work[middle] if positive % 2 else (work[middle] + work[:middle].max()) / 2)


def nearest(rows: Floats, known: Floats) -> tuple[Floats, Integers]:
    """For each row, the distance to the nearest known row, and which that is."""
    found = []
    for start in range(0, len(rows), 256):
        squares = cdist(rows[start : start + 256], known, "sqeuclidean")
        places = squares.argmin(axis=1)
        found.append((squares[np.arange(len(places)), places], places))
    least, where = map(np.concatenate, zip(*found, strict=True))
    return np.sqrt(least), where


def spacing(known: Floats, neighbour: int) -> Floats:
    """How far each row lies from its `neighbour`-th nearest other row."""
    squares: Floats = cdist(known, known, "sqeuclidean")
    squares.partition(neighbour)
    return np.sqrt(squares[:, neighbour])
