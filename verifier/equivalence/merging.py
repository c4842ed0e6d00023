"""Merging neighbouring gates, so that a circuit and its compilation come out alike.

Each run of gates on two wires becomes one `Pair` between one-qubit turns: its Weyl decomposition, which does not
depend on how the run was synthesised. A run that entangles nothing dissolves, which lets the runs around it meet.
A swap, alone or merged into a gate, only renames wires. That undoes routing without trusting any layout.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.synthesis import TwoQubitWeylDecomposition

from provenance.circuits.gates import Complexes
from provenance.errors import UndecidedError
from verifier.equivalence.budget import Budget
from verifier.equivalence.program import IDENTITY, SU2, Op, Pair, Program, Turn, local_matrix, pair_matrix, su2, times

NOISE = 1e-11
"""An angle this small is taken for rounding. Like everything that is dropped, it is added to the error."""
ROUNDING = 1e-15
HADAMARD: SU2 = (1j * math.sqrt(0.5), 1j * math.sqrt(0.5))
SWAPPED = [0, 2, 1, 3]


class Weyl(NamedTuple):
    before: tuple[SU2, SU2]
    angles: tuple[float, float, float]
    after: tuple[SU2, SU2]
    swap: bool
    error: float


@lru_cache(maxsize=4096)
def _weyl(data: bytes, may_swap: bool) -> Weyl:
    matrix = np.frombuffer(data, complex).reshape(4, 4)
    try:
        found = TwoQubitWeylDecomposition(matrix, fidelity=None)
        # Of a gate and that gate times a swap, take the one that entangles less.
        if swap := may_swap and found.a + found.b + abs(found.c) > 3 * math.pi / 8 + 1e-6:
            matrix = matrix[SWAPPED]
            found = TwoQubitWeylDecomposition(matrix, fidelity=None)
    except QiskitError:
        raise UndecidedError("a two-qubit block has no stable decomposition") from None
    # Qiskit puts the largest angle on XX. On ZZ, what is left open in a controlled gate is a Z rotation.
    xx, yy, zz = (angle if abs(angle) > NOISE else 0.0 for angle in (found.c, found.b, found.a))
    before = times(HADAMARD, su2(found.K2r)), times(HADAMARD, su2(found.K2l))
    after = times(su2(found.K1r), HADAMARD), times(su2(found.K1l), HADAMARD)
    # The compiler under test uses the same routine, so its answer is measured, not believed.
    rebuilt = local_matrix(*after) @ pair_matrix(xx, yy, zz) @ local_matrix(*before)
    miss = matrix - rebuilt * np.sign(np.vdot(rebuilt, matrix))
    return Weyl(before, (xx, yy, zz), after, swap, math.sqrt(np.vdot(miss, miss).real))


@dataclass(slots=True)
class Block:
    wires: tuple[int, int]
    before: tuple[SU2, SU2]
    matrix: Complexes | None
    """Set while the block is open. An open block is the last thing on both of its wires."""
    angles: tuple[float, float, float] = (0.0, 0.0, 0.0)


class Merger:
    """Takes gates on qubits, in order, and gives a `Program` on wires."""

    def __init__(self, budget: Budget, *, swaps: bool = True, snap: float = NOISE) -> None:
        self.error = 0.0
        self._budget, self._swaps, self._snap = budget, swaps, snap
        self._wire: dict[int, int] = {}
        self._qubit: dict[int, int] = {}
        self._pending: dict[int, SU2] = {}
        """By qubit, the product of the one-qubit gates since the last block."""
        self._stacks: dict[int, list[Block | None]] = defaultdict(lambda: [None])
        self._items: list[Block | Op] = []

    def add(self, op: Op, qubits: Sequence[int]) -> None:
        """An operation of another program, on other qubits. It must be unitary."""
        if isinstance(op, Turn):
            self.turn(qubits[0], op.unitary)
        elif isinstance(op, Pair):
            self.pair(qubits[0], qubits[1], pair_matrix(op.xx, op.yy, op.zz))
        else:
            self.place(op._replace(wires=(self.fence(*qubits)[0],)))

    def turn(self, qubit: int, unitary: SU2) -> None:
        earlier = self._pending.get(qubit)
        self._pending[qubit] = unitary if earlier is None else times(unitary, earlier)

    def pair(self, first: int, second: int, matrix: Complexes) -> None:
        self._budget.spend(12)
        block = self._top(first)
        if block is None or block is not self._top(second):
            self._close(first)
            self._close(second)
            block = self._top(first)
        turns = self._pending.pop(first, IDENTITY), self._pending.pop(second, IDENTITY)
        wires = self._wire.get(first, first), self._wire.get(second, second)
        if block is None or block is not self._top(second):
            self._items.append(block := Block(wires, turns, matrix))
            for wire in wires:
                self._stacks[wire].append(block)
            return
        if turns != (IDENTITY, IDENTITY):
            matrix = matrix @ local_matrix(*turns)
        if wires != block.wires:
            matrix = matrix.take(SWAPPED, 0).take(SWAPPED, 1)
        block.matrix = matrix @ (pair_matrix(*block.angles) if block.matrix is None else block.matrix)

    def fence(self, *qubits: int) -> tuple[int, ...]:
        """Nothing merges across this point. Returns the wires for the operation that `place` then takes."""
        self._budget.spend(3 * len(qubits))
        for qubit in qubits:
            self._close(qubit)
        wires = tuple(self._wire.get(qubit, qubit) for qubit in qubits)
        for qubit, wire in zip(qubits, wires, strict=True):
            self._items += self._turns(wire, self._pending.pop(qubit, IDENTITY))
            self._stacks[wire].append(None)
        return wires

    def place(self, op: Op) -> None:
        self._items.append(op)

    def finish(self) -> Program:
        self.fence(*sorted({*self._pending, *(self._qubit.get(wire, wire) for wire in self._stacks)}))
        ops: list[Op] = []
        for item in self._items:
            if not isinstance(item, Block):
                ops.append(item)
            elif any(item.angles):
                ops += self._turns(item.wires[0], item.before[0]) + self._turns(item.wires[1], item.before[1])
                ops.append(Pair(item.wires, *item.angles))
        return Program(ops, self._wire, self.error + ROUNDING * len(ops))

    def _turns(self, wire: int, unitary: SU2) -> list[Op]:
        size = math.hypot(unitary[0].imag, abs(unitary[1]))
        if size > NOISE:
            return [Turn((wire,), unitary)]
        self.error += size
        return []

    def _top(self, qubit: int) -> Block | None:
        return self._stacks[self._wire.get(qubit, qubit)][-1]

    def _close(self, qubit: int) -> None:
        block = self._top(qubit)
        if block is None or block.matrix is None:
            return
        self._budget.spend(40)
        weyl = _weyl(block.matrix.tobytes(), self._swaps)
        block.matrix, block.angles = None, weyl.angles
        block.before = times(weyl.before[0], block.before[0]), times(weyl.before[1], block.before[1])
        self.error += weyl.error
        after = weyl.after
        if (size := sum(map(abs, weyl.angles))) <= self._snap:
            self.error += size
            block.angles = (0.0, 0.0, 0.0)
            after = times(after[0], block.before[0]), times(after[1], block.before[1])
            for wire in block.wires:
                self._stacks[wire].pop()
        qubits = [self._qubit.get(wire, wire) for wire in block.wires]
        for wire, end, unitary in zip(block.wires, qubits[::-1] if weyl.swap else qubits, after, strict=True):
            self._wire[end], self._qubit[wire] = wire, end
            self._pending[end] = times(self._pending.get(end, IDENTITY), unitary)
