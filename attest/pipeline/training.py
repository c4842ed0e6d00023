"""Training scikit-learn's SVC on an observed kernel, into a model that is plain data."""

from collections.abc import Sequence

import numpy as np

from provenance.errors import InputError
from provenance.format.arrays import Floats, kernel_digest
from provenance.pipeline import svm
from provenance.pipeline.problems import Problem
from provenance.pipeline.records import Machine, Model


def train(kernel: Floats, labels: Sequence[str], c: float) -> Model:
    """One machine for each pair of classes, as SVC itself does."""
    held = svm.solver_kernel(kernel)
    machines = [_machine(held, classes, signs, c) for classes, signs in svm.class_pairs(labels)]
    return Model(c, kernel_digest(kernel), machines)


def _machine(kernel: Floats, classes: tuple[str, str], signs: Floats, c: float) -> Machine:
    weights, _ = Problem(classes, signs, c * np.abs(signs)).solve(kernel, svm.OPTIMALITY / 100)
    machine = Machine(classes, weights.tolist(), svm.intercept(kernel, signs, weights))
    if not svm.distance_from_optimum(kernel, signs, machine, c) <= svm.OPTIMALITY / 2:
        raise InputError(f"The SVC does not converge with c = {c:g}. Choose a smaller c.")
    return machine
