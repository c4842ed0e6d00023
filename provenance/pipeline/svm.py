"""Support-vector machines as plain data: what makes one the optimum, and what it predicts.

Sums are exactly rounded, so intercepts and predictions are the same bits on every machine and BLAS.

There is one machine for each pair of classes, stored as weights and an intercept. Each must meet the optimality
conditions of its training problem to 1e-7, on the kernel rounded to single precision as LIBSVM holds it. The
intercept is the middle of the interval with the least hinge loss.

An estimate from shots is indefinite, which would give the operator several optima to pick from. With shots, the
training block is therefore replaced by the nearest positive semidefinite matrix.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from provenance.format.arrays import Floats
from provenance.labels.predictions import Predictions
from provenance.metrics import class_order
from provenance.pipeline.records import Machine, Model

OPTIMALITY = 1e-7
"""How far a machine may be from the Karush-Kuhn-Tucker conditions of its training problem."""


def class_pairs(labels: Sequence[str], classes: Sequence[str] = ()) -> Iterator[tuple[tuple[str, str], Floats]]:
    """Each pair of classes, with -1 for the rows of the first, +1 for the second and 0 for all others.

    `classes` gives the order of a stored model, where that is not the usual one.
    """
    column = np.array(labels, dtype=object)
    for first, second in itertools.combinations(classes or class_order(labels), 2):
        yield (first, second), (column == second).astype(float) - (column == first)


def model_classes(model: Model) -> list[str]:
    """In the order in which the machines pair them."""
    return list(dict.fromkeys(name for machine in model.machines for name in machine.classes))


def solver_kernel(kernel: Floats) -> Floats:
    """The training kernel as LIBSVM holds it, in single precision."""
    return kernel.astype(np.float32).astype(np.float64)


def intercept(kernel: Floats, signs: Floats, weights: Floats) -> float:
    """The middle of the interval of intercepts with the least hinge loss, which leaves an operator no choice."""
    corners = np.sort((signs - _weighted_sums(kernel, weights))[signs != 0])
    positives = int((signs > 0).sum())
    return float(corners[positives - 1] + corners[positives]) / 2


def distance_from_optimum(kernel: Floats, signs: Floats, machine: Machine, c: float) -> float:
    """The largest violation of the conditions that, for a PSD kernel, hold at the optimum alone."""
    weights = np.array(machine.weights)
    unit = min(c, 1.0)
    alphas = weights * signs / unit
    slack = signs * (kernel @ weights + machine.intercept) - 1
    residuals = np.where(signs == 0, weights / unit, alphas - np.clip(alphas - slack, 0, c / unit))
    return float(np.max([*np.abs(residuals), abs(weights.sum()) / unit]))


def decision_values(model: Model, kernel: Floats) -> Floats:
    """One column for each machine; `kernel` has a row for each item and a column for each training row."""
    columns = [_weighted_sums(kernel, np.array(machine.weights)) + machine.intercept for machine in model.machines]
    return np.column_stack(columns)


def predict(model: Model, kernel: Floats, ids: Sequence[str]) -> Predictions:
    """The class with the most votes wins, and the first in the model's order wins a tie."""
    values = decision_values(model, kernel)
    classes = model_classes(model)
    if classes == [""]:  # a regression
        return Predictions(list(ids), [""] * len(ids), values[:, 0].tolist())
    votes: NDArray[np.int64] = np.zeros((len(ids), len(classes)), dtype=np.int64)
    for machine, column in zip(model.machines, values.T, strict=True):
        votes[:, classes.index(machine.classes[0])] += column <= 0
        votes[:, classes.index(machine.classes[1])] += column > 0
    scores = values[:, 0].tolist() if len(classes) == 2 else None
    return Predictions(list(ids), [classes[winner] for winner in votes.argmax(axis=1)], scores)


def _weighted_sums(kernel: Floats, weights: Floats) -> Floats:
    support = weights != 0
    return np.array([math.fsum(terms.tolist()) for terms in kernel[:, support] * weights[support]])
