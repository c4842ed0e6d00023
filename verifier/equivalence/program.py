"""The few operations that every circuit is lowered to. Global phases are dropped throughout."""

import cmath
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from provenance.circuits.gates import Complexes
from verifier.equivalence.conditions import Condition
from verifier.equivalence.polynomials import Angle

SU2: TypeAlias = tuple[complex, complex]
"""The first column of a one-qubit unitary with determinant one. Plain numbers multiply faster than arrays."""

IDENTITY: SU2 = (1 + 0j, 0j)


class Turn(NamedTuple):
    wires: tuple[int]
    unitary: SU2


class Pair(NamedTuple):
    """exp(i (xx XX + yy YY + zz ZZ)). A controlled gate has `zz` alone."""

    wires: tuple[int, int]
    xx: float
    yy: float
    zz: float


class Spin(NamedTuple):
    """exp(-i sign angle Z / 2), where the angle depends on parameters."""

    wires: tuple[int]
    angle: Angle
    sign: int = 1


class Measure(NamedTuple):
    """A measurement into a classical bit. With none, a reset."""

    wires: tuple[int]
    bit: int | None


class Control(NamedTuple):
    """Runs the first case whose condition holds. A loop then tries again."""

    wires: tuple[int, ...]
    bits: frozenset[int]
    cases: tuple[tuple[Condition, Sequence["Op"]], ...]
    loop: bool


Op: TypeAlias = Turn | Pair | Spin | Measure | Control


@dataclass(frozen=True)
class Program:
    """A wire follows a qubit's state through swaps, and bears the number of the qubit that it starts on."""

    ops: Sequence[Op]
    moved: dict[int, int]
    error: float
    """How far, in operator norm, these operations may be from the circuit's."""
    reads: dict[int, int] = field(default_factory=dict)
    """The wire that each classical bit reads after the last operation."""

    def wire_at(self, qubit: int) -> int:
        """The wire that ends on a qubit."""
        return self.moved.get(qubit, qubit)

    @property
    def active(self) -> set[int]:
        return {wire for op in self.ops for wire in op.wires}.union(self.reads.values())

    @property
    def dynamic(self) -> bool:
        return any(type(op) in (Measure, Control) for op in self.ops)

    @property
    def measures(self) -> bool:
        return bool(self.reads) or any(type(op) is Measure and op.bit is not None for op in walk(self.ops))

    def from_zero(self) -> "Program":
        """Without the resets of wires that nothing has touched."""
        touched: set[int] = set()
        ops = []
        for op in self.ops:
            if not (type(op) is Measure and op.bit is None and op.wires[0] not in touched):
                touched.update(op.wires)
                ops.append(op)
        return replace(self, ops=ops)

    def with_reads(self, *, prune: bool) -> "Program":
        """Move final measurements to `reads`. Pruning drops what no measurement can see."""
        reads: dict[int, int] = {}
        seen: set[int] = set()
        busy: set[int] = set()
        used: set[int] = set()
        ops: list[Op] = []
        for op in reversed(self.ops):
            if isinstance(op, Measure) and op.bit is not None:
                final = op.wires[0] not in busy and op.bit not in used
                used.add(op.bit)
                if final:
                    reads[op.bit] = op.wires[0]
                    seen.add(op.wires[0])
                    continue
            elif isinstance(op, Control):
                used |= op.bits
            elif prune and seen.isdisjoint(op.wires):
                continue
            ops.append(op)
            busy.update(op.wires)
            seen.update(op.wires)
        return replace(self, ops=ops[::-1], reads=reads)


def walk(ops: Sequence[Op]) -> Iterable[Op]:
    for op in ops:
        yield op
        if type(op) is Control:
            for _, body in op.cases:
                yield from walk(body)


def inverse(ops: Sequence[Op], rename: Callable[[int], int]) -> list[Op]:
    """The inverse of unitary operations, on other wires."""
    undone: list[Op] = []
    for op in reversed(ops):
        first = rename(op.wires[0])
        if isinstance(op, Turn):
            undone.append(Turn((first,), (op.unitary[0].conjugate(), -op.unitary[1])))
        elif isinstance(op, Pair):
            undone.append(Pair((first, rename(op.wires[1])), -op.xx, -op.yy, -op.zz))
        else:
            assert isinstance(op, Spin)
            undone.append(Spin((first,), op.angle, -op.sign))
    return undone


def times(later: SU2, earlier: SU2) -> SU2:
    (a, b), (c, d) = later, earlier
    return a * c - b.conjugate() * d, b * c + a.conjugate() * d


def su2(matrix: Complexes) -> SU2:
    (a, b), (c, d) = matrix.tolist()
    root = cmath.sqrt(a * d - b * c)
    return a / root, c / root


def turn_matrix(unitary: SU2) -> Complexes:
    a, b = unitary
    return np.array([[a, -b.conjugate()], [b, a.conjugate()]])


def local_matrix(low: SU2, high: SU2) -> Complexes:
    """Two one-qubit unitaries side by side. As in Qiskit, the first wire is the low bit of an index."""
    return (turn_matrix(high)[:, None, :, None] * turn_matrix(low)[None, :, None, :]).reshape(4, 4)


def pair_matrix(xx: float, yy: float, zz: float) -> Complexes:
    even, odd = cmath.exp(1j * zz), cmath.exp(-1j * zz)
    a, b = even * cmath.cos(xx - yy), 1j * even * cmath.sin(xx - yy)
    c, d = odd * cmath.cos(xx + yy), 1j * odd * cmath.sin(xx + yy)
    return np.array([[a, 0, 0, b], [0, c, d, 0], [0, d, c, 0], [b, 0, 0, a]])
