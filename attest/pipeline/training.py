"""Training scikit-learn's SVC on an observed kernel, into a model that is plain data."""

import warnings
from collections.abc import Sequence

import numpy as np

from provenance.errors import InputError
from provenance.format.arrays import Floats, kernel_digest
from provenance.pipeline import svm
from provenance.pipeline.records import Machine, Model

MAX_ITERATIONS = 50_000_000


def train(kernel: Floats, labels: Sequence[str], c: float) -> Model:
    """One machine for each pair of classes, as SVC itself does."""
    held = svm.solver_kernel(kernel)
    machines = [_machine(held, classes, signs, c) for classes, signs in svm.class_pairs(labels)]
    return Model(c, kernel_digest(kernel), machines)


def _machine(kernel: Floats, classes: tuple[str, str], signs: Floats, c: float) -> Machine:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC

    rows = np.flatnonzero(signs)
    solver = SVC(C=c, kernel="precomputed", tol=svm.OPTIMALITY / 100, max_iter=MAX_ITERATIONS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # judged below
        solver.fit(kernel[np.ix_(rows, rows)], signs[rows])
    weights = np.zeros(len(signs))
    weights[rows[solver.support_]] = solver.dual_coef_[0]
    machine = Machine(classes, weights.tolist(), svm.intercept(kernel, signs, weights))
    if not svm.distance_from_optimum(kernel, signs, machine, c) <= svm.OPTIMALITY / 2:
        raise InputError(f"The SVC does not converge with c = {c:g}. Choose a smaller c.")
    return machine
