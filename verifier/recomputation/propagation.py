"""Expectation values at any width: Clifford gates go into a frame, and a term goes back through what is left.

A Clifford circuit leaves nothing, and is exact. Otherwise the smallest terms are dropped as their number grows, and
the sum of their sizes bounds the error.
"""

import cmath
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from provenance.circuits.answers import Word
from provenance.errors import UndecidedError
from provenance.format.arrays import Floats
from verifier.equivalence.budget import Budget
from verifier.equivalence.clifford_frame import Frame, Rotation
from verifier.equivalence.polynomials import Variables, evaluate
from verifier.equivalence.program import Op, Spin, Turn

SNAP = 1e-11
MAX_PROJECTORS = 10
PROJECTORS = {"0": ("Z", 1), "1": ("Z", -1), "+": ("X", 1), "-": ("X", -1), "r": ("Y", 1), "l": ("Y", -1)}
PER_MICROSECOND = 100
"""The terms that pass one rotation for a unit of the budget."""


class Propagation:
    """A unitary program on one row of values."""

    def __init__(self, ops: Sequence[Op], wires: Iterable[int], row: Floats, budget: Budget) -> None:
        frame = Frame(wires, Variables(np.zeros((1, 0)), 1.0, budget), SNAP, budget)
        self._frame = frame.apply([_bound(op, row) if type(op) is Spin else op for op in ops])
        self._width = len(frame.bit)
        self._rotations: list[Rotation] = []
        moved = 0
        for rotation in frame.rotations:
            if rotation.x or rotation.z & moved:  # any other is a phase on wires that are still zero
                self._rotations.append(rotation)
                moved |= rotation.x
        budget.spend(len(self._rotations) * (5 + self._width / 20))
        self._gates = self._bits((rotation.x, rotation.z) for rotation in self._rotations)
        self._on = [np.flatnonzero(gate[: self._width] | gate[self._width :]).tolist() for gate in self._gates]

    def value(self, word: Word, most: int, budget: Budget) -> tuple[float, float]:
        """The value and a bound on its error, with at most `most` terms kept."""
        weights: dict[tuple[int, int], float] = {}
        for paulis, weight in _expanded(word):
            x, z, phase = self._frame.origin(paulis)
            weights[x, z] = weight if (phase - (x & z).bit_count()) & 3 == 0 else -weight
        budget.spend(len(weights) * (5 + len(word)))
        if not self._rotations:
            return sum(weight for (x, _), weight in weights.items() if not x), 2 * self._frame.error
        from pauli_prop import RotationGates, propagate_through_rotation_gates
        from qiskit.quantum_info import PauliList, SparsePauliOp

        each = len(self._rotations) * (1 + self._width / 256) / PER_MICROSECOND
        if each * most > budget.left or len(weights) > most:
            raise UndecidedError("the budget ran out")
        bits = self._bits(weights)
        paulis = PauliList.from_symplectic(bits[:, self._width :], bits[:, : self._width])
        gates = RotationGates(self._gates, self._on, [rotation.angle for rotation in self._rotations])
        operator = SparsePauliOp(paulis, list(weights.values()))
        with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
            final, dropped = propagate_through_rotation_gates(operator, gates, most, 1e-14, "h")
        budget.spend(min(budget.left, 500 + each * (100 + len(final))))
        return float(final.coeffs.real[~final.paulis.x.any(axis=1)].sum()), dropped + 2 * self._frame.error

    def parities(self, reads: Mapping[int, int]) -> list[tuple[int, ...]] | None:
        """If the circuit is Clifford, a basis of the sets of bits whose parity is certain. All else is uniform."""
        if self._rotations:
            return None
        pivots: dict[int, tuple[int, frozenset[int]]] = {}
        certain = []
        for bit, wire in sorted(reads.items()):
            flips, bits = self._frame.origin(((wire, "Z"),))[0], frozenset([bit])
            while flips and (pivot := pivots.get(flips.bit_length())):
                flips, bits = flips ^ pivot[0], bits ^ pivot[1]
            if flips:
                pivots[flips.bit_length()] = flips, bits
            else:
                certain.append(tuple(sorted(bits)))
        return certain

    def _bits(self, paulis: Iterable[tuple[int, int]]) -> NDArray[np.bool_]:
        size = self._width // 4 + 1
        packed = np.frombuffer(b"".join((x | z << self._width).to_bytes(size, "little") for x, z in paulis), np.uint8)
        return np.unpackbits(packed.reshape(-1, size), 1, 2 * self._width, "little").astype(bool)


def _bound(spin: Spin, row: Floats) -> Turn:
    if not math.isfinite(angle := float(evaluate(spin.angle.tree, row[None])[0])):
        raise UndecidedError("an angle is not a finite number")
    return Turn(spin.wires, (cmath.exp(-0.5j * spin.sign * angle), 0j))


def _expanded(word: Word) -> list[tuple[Word, float]]:
    """As a sum of Pauli terms: a projector is half of the identity plus or minus its axis."""
    plain = tuple(factor for factor in word if factor[1] not in PROJECTORS)
    axes = [(wire, *PROJECTORS[letter]) for wire, letter in word if letter in PROJECTORS]
    if len(axes) > MAX_PROJECTORS:
        raise UndecidedError("a term has too many projectors")
    subsets = (
        [axis for axis, taken in zip(axes, choice, strict=True) if taken]
        for choice in product((0, 1), repeat=len(axes))
    )
    return [
        ((*plain, *((wire, letter) for wire, letter, _ in some)), math.prod(sign for *_, sign in some) / 2 ** len(axes))
        for some in subsets
    ]
