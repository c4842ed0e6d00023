"""Where circuits are sampled: the run's own rows, and points that follow from both circuits.

Whoever fixes a circuit to vanish on the points changes its digest, and so the points.
"""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from provenance.arrays import Floats
from verifier.equivalence.budget import UndecidedError
from verifier.equivalence.program import Control, Measure, Pair, Spin, walk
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


def probes(question: Question, values: Floats, radius: float) -> Probes:
    random = np.random.default_rng(_digest(question))
    count, variables = question.variables.count, question.variables
    # Small values come round again until enough lie where every angle is defined.
    scales = np.tile([math.pi, 1.0, radius, math.tau], 16)[:, None]
    points = random.uniform(-1, 1, (len(scales), count)) * scales
    points[3::4], points[5::8] = np.abs(points[3::4]), np.abs(points[5::8])
    points = points[variables.defined(points)][: POINTS if count else 2 * (question.view == "unitary") or 1]
    if question.view == "kernel":  # far apart, the kernel of a wide map is zero whatever the map
        near = points + random.normal(0, 0.1 / math.sqrt(count), points.shape)
        points = np.stack([points, near], axis=1)[variables.defined(near)].reshape(-1, count)
    if not len(points):
        raise UndecidedError("the angles are not defined on any probe")
    rows = np.concatenate([points, np.unique(values, axis=0)]) if count else points
    shape = len(points), len(question.layout.initial)
    inputs = np.stack([np.arccos(random.uniform(-0.8, 0.8, shape)), random.uniform(0, math.tau, shape)], axis=-1)
    return Probes(rows, len(points), inputs)


def _digest(question: Question) -> int:
    """Of what was lowered, rounded to what any two machines agree on."""
    digest = hashlib.sha256(question.view.encode())
    for program in (question.reference, question.candidate):
        for op in walk(program.ops):
            if isinstance(op, Spin):
                digest.update(repr((op.wires, op.angle.tree)).encode())
            elif isinstance(op, Pair):
                digest.update(repr((sorted(op.wires), round(op.zz, 6))).encode())
            elif isinstance(op, Measure | Control):
                digest.update(repr(op.wires).encode())
    return int.from_bytes(digest.digest())
