"""The training problem of one support-vector machine, for classes and for regression alike."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.pipeline import svm
from provenance.pipeline.records import Machine, Machines, Model

MAX_ITERATIONS = 50_000_000
USUAL_TOLERANCE = 1e-3
"""scikit-learn's default."""


@dataclass(frozen=True)
class Problem:
    classes: tuple[str, str]
    targets: Floats
    bounds: Floats
    """The largest weight of each training row, which is zero for the rows of other classes."""
    epsilon: float | None = None
    """Set for regression."""

    def solve(self, kernel: Floats, tolerance: float = USUAL_TOLERANCE) -> tuple[Floats, float]:
        """The weight of every training row, and the intercept."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import SVC, SVR

        rows, c = np.flatnonzero(self.bounds), float(self.bounds.max())
        settings = {"C": c, "kernel": "precomputed", "tol": tolerance, "max_iter": MAX_ITERATIONS}
        solver = SVC(**settings) if self.epsilon is None else SVR(epsilon=self.epsilon, **settings)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the caller judges the result
            solver.fit(kernel[np.ix_(rows, rows)], self.targets[rows], self.bounds[rows] / c)
        weights = np.zeros(len(self.targets))
        weights[rows[solver.support_]] = solver.dual_coef_[0]
        return weights, float(solver.intercept_[0])

    def violation(self, kernel: Floats, machine: Machine) -> float:
        """The most that any one weight could still gain, which is what LIBSVM stops by. Infinite out of bounds."""
        weights, regression = np.array(machine.weights), self.epsilon is not None
        low = -self.bounds * (regression | (self.targets < 0))
        high = self.bounds * (regression | (self.targets > 0))
        slack = 1e-9 * self.bounds.max()
        if (weights < low - slack).any() or (weights > high + slack).any() or abs(weights.sum()) > slack * len(weights):
            return np.inf
        residuals, epsilon = self.targets - kernel @ weights - machine.intercept, self.epsilon or 0.0
        up = residuals - np.where(weights >= 0, epsilon, -epsilon)
        down = np.where(weights > 0, epsilon, -epsilon) - residuals
        return float(np.concatenate([[0], up[weights < high - slack], down[weights > low + slack]]).max())


def problems_of(model: Model, labels: Sequence[str]) -> list[Problem]:
    """One for each machine that the model should have, in its own order of classes."""
    setup = model.own.learner if model.own and isinstance(model.own.learner, Machines) else Machines("", "")
    if setup.epsilon is not None:
        try:
            targets = np.array([float(label) for label in labels])
        except ValueError:
            raise InputError("The training labels of a regression must be numbers.") from None
        return [Problem(("", ""), targets, np.full(len(labels), model.c), setup.epsilon)]
    bounds = model.c * np.array([setup.class_weights.get(label, 1.0) for label in labels])
    pairs = svm.class_pairs(labels, svm.model_classes(model))
    return [Problem(classes, signs, bounds * np.abs(signs)) for classes, signs in pairs]


def retrained(model: Model, problems: Sequence[Problem], kernel: Floats) -> Model:
    """The model that the same settings give on another kernel."""
    solved = ((problem.classes, *problem.solve(kernel)) for problem in problems)
    return replace(model, machines=[Machine(classes, weights.tolist(), bias) for classes, weights, bias in solved])
