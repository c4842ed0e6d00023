"""From the angles of a circuit's gates back to the parameter values that give them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import Parameter

from provenance.format.arrays import Floats
from provenance.qasm.symbolic import QiskitAngle, fold
from verifier.equivalence.polynomials import Tree, evaluate

SHIFT = math.pi / 2
"""What the parameter-shift rule adds to one gate's angle, or takes from it."""


class Binder:
    def __init__(self, angles: Sequence[QiskitAngle], parameters: Sequence[Parameter]) -> None:
        index = {parameter: at for at, parameter in enumerate(parameters)}

        def leaf(source: Parameter | complex) -> Tree:
            return str(index[source]) if isinstance(source, Parameter) else complex(source).real

        self._trees: list[Tree] = [fold(angle, leaf, lambda *node: node) for angle in angles]
        self._needs = [{index[each] for each in getattr(angle, "parameters", ())} for angle in angles]
        self._count = len(parameters)
        self._plan: list[tuple[int, int]] | None = None

    def angles(self, rows: Floats) -> Floats:
        """For each row of parameter values, a row of angles."""
        return np.array([evaluate(tree, rows) for tree in self._trees]).reshape(-1, len(rows)).T

    @property
    def plan(self) -> list[tuple[int, int]]:
        """Angles in turn, each with the one parameter in it that earlier ones leave open, and in which it is linear."""
        if self._plan is None:
            self._plan, known, before = [], set[int](), -1
            point = np.linspace(0.31, 0.73, self._count)
            while len(known) > before:
                before = len(known)
                for at, needs in enumerate(self._needs):
                    if len(unknown := needs - known) == 1 and self._is_linear(at, min(unknown), point):
                        self._plan.append((at, min(unknown)))
                        known |= unknown
        return self._plan

    @property
    def complete(self) -> bool:
        """Whether `solve` finds the values whenever there are any."""
        return len(self.plan) == len(set[int]().union(*self._needs))

    def solve(self, angles: Floats) -> Floats:
        """For each row of angles, the parameter values that it must come from. Not all angles are looked at."""
        rows = np.ones((len(angles), self._count))
        with np.errstate(all="ignore"):
            for at, column in self.plan:
                one = evaluate(self._trees[at], rows).copy()
                rows[:, column] = 0
                zero = evaluate(self._trees[at], rows)
                rows[:, column] = np.nan_to_num((angles[:, at] - zero) / (one - zero), nan=0, posinf=0, neginf=0)
        return rows

    def misfits(self, angles: Floats, tolerance: float, *, shifted: bool) -> list[int]:
        """The rows of angles that no values give, even, if `shifted`, after one angle is moved by a quarter turn."""

        def missed(rows: Floats, *, spare: bool) -> NDArray[np.bool_]:
            with np.errstate(all="ignore"):
                gaps = np.abs(self.angles(self.solve(rows)) - rows)
                total, largest = gaps.sum(axis=1), gaps.max(axis=1, initial=0)
                moved = total - largest + np.abs(largest - SHIFT)
                fits: NDArray[np.bool_] = (total <= tolerance) | (spare & (moved <= tolerance))
                return ~fits

        left = np.flatnonzero(missed(angles, spare=shifted))
        # The angle that was moved may be one that a value is read from.
        for at, shift in ((at, shift) for at, _ in self.plan for shift in (SHIFT, -SHIFT)) if shifted else ():
            if not len(left):
                break
            rows = angles[left]
            rows[:, at] += shift
            left = left[missed(rows, spare=False)]
        return [int(row) for row in left]

    def _is_linear(self, at: int, column: int, point: Floats) -> bool:
        if isinstance(self._trees[at], str):
            return True
        rows = np.tile(point, (3, 1))
        rows[:, column] = 0, 1, 0.37
        zero, one, between = evaluate(self._trees[at], rows)
        return bool(one != zero and abs(zero + 0.37 * (one - zero) - between) <= 1e-9 * abs(one - zero))
