"""Where circuits are sampled: the run's own rows, and points that follow from both circuits.

Whoever fixes a circuit to vanish on the points changes its digest, and so the points.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

import provenance
from provenance.errors import InputError, UndecidedError
from provenance.format.arrays import Floats
from provenance.format.records import sha256
from verifier.equivalence.budget import Budget
from verifier.equivalence.polynomials import blurred
from verifier.equivalence.program import Spin, walk
from verifier.equivalence.question import Question

POINTS = 8
MARGIN = 100
"""A sample may miss the worst case, so a sampled check must pass this many times over."""


class Probes(NamedTuple):
    rows: Floats
    """The points, then the run's rows. For a kernel, rows 2k and 2k + 1 of the points are close together."""
    points: int
    inputs: Floats
    """For each point, and each qubit of the reference, the two angles of a state."""


def probes(question: Question, values: Floats, radius: float, suspects: frozenset[int], budget: Budget) -> Probes:
    if not question.variables.count and question.view != "unitary":
        return Probes(np.zeros((1, 0)), 1, np.zeros((1, 0, 2)))
    budget.spend(values.size / 5 + 20 * sum(len(circuit.data) for circuit in question.circuits))
    random = np.random.default_rng(_seed(question))
    count, variables = question.variables.count, question.variables
    # Small values come round again until enough lie where every angle is defined.
    scales = np.tile([math.pi, 1.0, radius, math.tau], 16)[:, None]
    points = random.uniform(-1, 1, (len(scales), count)) * scales
    points[3::4], points[5::8] = np.abs(points[3::4]), np.abs(points[5::8])
    points = points[variables.defined(points)][: POINTS if count else 2]
    if question.view == "kernel":  # far apart, the kernel of a wide map is zero whatever the map
        moving = np.ones(points.shape)
        moving[::2] = [index in suspects or not suspects for index in range(count)]
        near = points + random.normal(0, 0.2, points.shape) * moving / np.sqrt(moving.sum(axis=1, keepdims=True))
        points = np.stack([points, near], axis=1)[variables.defined(near)].reshape(-1, count)
    if not len(points):
        raise UndecidedError("the angles are not defined on any probe")
    rows = np.concatenate([points, np.unique(values, axis=0)]) if count else points
    shape = len(points), len(question.layout.initial)
    inputs = np.stack([np.arccos(random.uniform(-0.8, 0.8, shape)), random.uniform(0, math.tau, shape)], axis=-1)
    return Probes(rows, len(points), inputs)


def blur(question: Question, rows: Floats, budget: Budget) -> float:
    """How much a simulation may miss because whatever runs the circuits rounds their angles in another order.

    Terms that cancel here need not cancel there. An expression that both circuits have rounds alike in both.
    """
    ours, theirs = (
        Counter((op.angle.tree, op.angle.weight) for op in walk(program.ops) if isinstance(op, Spin))
        for program in (question.reference, question.candidate)
    )
    total = np.zeros(len(rows))
    for (tree, weight), times in ((ours - theirs) + (theirs - ours)).items():
        budget.spend(weight * (30 + len(rows) / 25))
        total += times * blurred(tree, rows)[1]
    return question.gain * float(total.max()) / 2


def _seed(question: Question) -> int:
    """Of all that whoever made the candidate could choose."""
    try:
        digests = [provenance.circuit_digest(circuit) for circuit in question.circuits]
    except InputError:  # a circuit with no canonical text
        digests = [repr(question.reference), repr(question.candidate)]
    return int(sha256(repr((digests, question.layout, question.observables)).encode()), 16)
