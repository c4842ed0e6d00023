"""From the steps of a circuit to a `Program`."""

import cmath
import math
from collections.abc import Mapping, Sequence

import numpy as np
from qiskit import QuantumCircuit, circuit

from provenance.circuits.flatten import Flattener, Step, is_matrix
from provenance.circuits.gates import Complexes
from provenance.errors import InputError, UndecidedError
from provenance.qasm.symbolic import QiskitAngle
from verifier.equivalence.budget import Budget
from verifier.equivalence.conditions import ALWAYS, Condition, condition, leaves
from verifier.equivalence.merging import HADAMARD, ROUNDING, Merger
from verifier.equivalence.polynomials import Variables
from verifier.equivalence.program import SU2, Control, Measure, Program, Spin, su2

HALF = math.sqrt(0.5)
AXES: dict[str, tuple[SU2, SU2]] = {"rx": (HADAMARD, HADAMARD), "ry": ((HALF, -1j * HALF), (HALF, 1j * HALF))}
"""What takes an axis to Z, and back."""


def lower(
    source: QuantumCircuit, indices: Sequence[int], variables: Variables, budget: Budget, *, swaps: bool = True
) -> Program:
    """Parameter j of the circuit becomes variable `indices[j]`. Without `swaps`, each wire stays on its qubit."""
    merger = Merger(budget, swaps=swaps)
    lowering = Lowering(dict(zip(source.parameters, indices, strict=True)), variables, budget, merger)
    try:
        lowering.add(source)
    except InputError as error:
        raise UndecidedError(str(error)[0].lower() + str(error)[1:].rstrip(".")) from None
    return lowering.merger.finish()


class Lowering:
    def __init__(
        self, indices: Mapping[circuit.Parameter, int], variables: Variables, budget: Budget, merger: Merger
    ) -> None:
        self.merger = merger
        self._indices, self._variables, self._budget = indices, variables, budget
        self._flattener = Flattener(budget.spend, lambda gate: is_matrix(gate) and 1 <= gate.num_qubits <= 2)
        self._turns: dict[str, SU2] = {}
        self._pairs: dict[str, Complexes] = {}

    def add(self, source: QuantumCircuit, qubits: Sequence[int] | None = None, clbits: Sequence[int] = ()) -> None:
        turns, pairs, merger, count = self._turns, self._pairs, self.merger, 0
        for step in self._flattener.steps(source, qubits, clbits):
            name, wires, count = step.standard, step.qubits, count + 1
            if name in turns:
                merger.turn(wires[0], turns[name])
            elif name in ("rz", "p", "u1"):
                self._spin(wires[0], step.item.params[0])
            elif name in pairs:
                merger.pair(wires[0], wires[1], pairs[name])
            elif name:
                self._standard(step)
            else:
                self._other(step)
        merger.error += ROUNDING * count

    def _spin(self, qubit: int, value: QiskitAngle) -> None:
        """A rotation about Z."""
        if type(value) is float and math.isfinite(value):
            self.merger.turn(qubit, (cmath.exp(-0.5j * value), 0j))
        elif isinstance((angle := self._variables.angle(value, self._indices)).tree, float):
            self._spin(qubit, angle.tree)
        else:
            self.merger.place(Spin((self.merger.fence(qubit)[0],), angle))

    def _tilted(self, qubit: int, value: QiskitAngle, axis: str) -> None:
        self.merger.turn(qubit, AXES[axis][0])
        self._spin(qubit, value)
        self.merger.turn(qubit, AXES[axis][1])

    def _standard(self, step: Step) -> None:
        name, item, qubits, values = step.standard, step.item, step.qubits, step.item.params
        if name in AXES:
            self._tilted(qubits[0], values[0], name)
        elif name in ("u", "u3"):
            self._spin(qubits[0], values[2])
            self._tilted(qubits[0], values[0], "ry")
            self._spin(qubits[0], values[1])
        elif not qubits:
            self._variables.angle(values[0], self._indices)  # a global phase counts only if it is no number
        elif len(qubits) <= 2 and (matrix := item.matrix) is not None:
            self._matrix(matrix, qubits)
            if not values and len(qubits) == 1:
                self._turns[name] = su2(matrix)
            elif not values:
                self._pairs[name] = matrix
        else:
            self._budget.spend(50)
            self.add(item.operation.definition, qubits)

    def _matrix(self, matrix: Complexes, qubits: Sequence[int]) -> None:
        self._budget.spend(15)
        miss = float(np.linalg.norm(matrix.conj().T @ matrix - np.eye(len(matrix))))
        if not miss < 1e-6:
            raise UndecidedError("a gate's matrix is not unitary, or an angle is not a finite number")
        self.merger.error += 2 * miss
        if len(qubits) == 1:
            self.merger.turn(qubits[0], su2(matrix))
        else:
            self.merger.pair(qubits[0], qubits[1], matrix)

    def _other(self, step: Step) -> None:
        operation, qubits, clbits = step.item.operation, step.qubits, step.clbits
        if isinstance(operation, circuit.Measure | circuit.Reset):
            self.merger.place(Measure((self.merger.fence(qubits[0])[0],), clbits[0] if clbits else None))
        elif step.is_gate and 1 <= len(qubits) <= 2:
            self._matrix(operation.to_matrix(), qubits)
        elif isinstance(operation, circuit.IfElseOp | circuit.WhileLoopOp | circuit.SwitchCaseOp):
            self._control(step)
        else:
            raise UndecidedError(f"the instruction {operation.name!r} is not supported")

    def _control(self, step: Step) -> None:
        operation, qubits, clbits, bits = step.item.operation, step.qubits, step.clbits, step.bits
        sources: list[tuple[Condition, QuantumCircuit]]
        if isinstance(operation, circuit.SwitchCaseOp):
            target = condition(operation.target, bits)
            sources = [
                (ALWAYS if label is circuit.CASE_DEFAULT else ("EQUAL", 1, target, ("VALUE", int(label))), body)
                for label, body in operation.cases().items()
            ]
        else:
            sources = list(zip((condition(operation.condition, bits), ALWAYS), operation.blocks, strict=False))
        wires, cases = self.merger.fence(*qubits), []
        for test, body in sources:
            self._budget.spend(100)
            inner = Lowering(self._indices, self._variables, self._budget, Merger(self._budget, swaps=False))
            inner.add(body, wires, clbits)
            cases.append((test, (program := inner.merger.finish()).ops))
            self.merger.error += program.error
        read = {leaf for test, _ in cases for leaf in leaves(test) if leaf is not None}
        loop = isinstance(operation, circuit.WhileLoopOp)
        self.merger.place(Control(wires, frozenset(read.union(clbits)), tuple(cases), loop))
