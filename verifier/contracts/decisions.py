"""Whether shot noise explains each decision value of a model.

A decision value moves with one row of the evaluation kernel, by the model's weights. It also moves with the whole
training kernel, through the weights; to first order that is a sum of its entries with coefficients that follow from
Ksem alone. Either way it is a weighted sum of independent binomials, whose tail Bernstein's inequality bounds. So
the level holds with no simulation, and however poor the first order is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from provenance.format.arrays import Floats
from verifier.decoded.models import Trained


class Deviation(NamedTuple):
    p_value: float
    """A bound on the chance that any decision value strays as far."""
    block: str
    item: int
    z: float


def least_likely(trained: Trained, square: Floats, cross: Floats) -> Deviation:
    """`square` and `cross` are Ksem."""
    found = []
    for block, moved, variance, largest in _sums(trained, square, cross):
        tails = np.exp(-(moved**2) / (2 * (variance + largest * np.abs(moved) / 3) + 1e-18))
        item = int(tails.argmin())
        found.append(Deviation(float(tails[item]), block, item, float(moved[item] / np.sqrt(variance[item] + 1e-18))))
    worst = min(found)
    return worst._replace(p_value=min(1.0, 2 * len(found) * len(cross) * worst.p_value))


def _sums(trained: Trained, square: Floats, cross: Floats) -> Iterator[tuple[str, Floats, Floats, Floats | float]]:
    """For each item: how far it moved, the variance of that, and the most that one shot can move it."""
    training, evaluation = (executed.record.shots or 1 for executed in trained.executions)
    noise = np.abs(square * (1 - square)) / training
    for machine, problem in zip(trained.model.machines, trained.problems, strict=True):
        signed = np.array(machine.weights)  # which no count of the evaluation kernel has a part in
        variance = np.abs(cross * (1 - cross)) @ signed**2 / evaluation
        yield "evaluation", (trained.cross.khat - cross) @ signed, variance, np.abs(signed).max() / evaluation

        weights, _ = problem.solve(square)
        free = np.flatnonzero((weights != 0) & (np.abs(weights) < problem.bounds * (1 - 1e-9)))
        if not len(free):
            continue
        # The rows on the margin stay on it. Noise swamps the kernel's small eigenvalues, so they are lifted to it.
        system = np.pad(square[np.ix_(free, free)], (0, 1), constant_values=1.0)
        system[np.diag_indices(len(free))] += np.sqrt(noise.mean() * len(free)) + 1e-9
        system[-1, -1] = 0
        pull = -np.linalg.solve(system, np.pad(cross[:, free], ((0, 0), (0, 1)), constant_values=1.0).T)[:-1].T
        both = pull * weights[free]
        variance = pull**2 @ (noise[free] @ weights**2) + ((both @ noise[np.ix_(free, free)]) * both).sum(axis=1)
        largest = 2 * np.abs(pull).max(axis=1) * np.abs(weights).max() / training
        yield "training", pull @ ((trained.square.khat - square)[free] @ weights), np.abs(variance), largest
