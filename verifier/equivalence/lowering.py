"""From a Qiskit circuit to a `Program`. Only a standard gate is known by its name: a custom one may bear any."""

import cmath
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, circuit
from qiskit.circuit.library import UnitaryGate
from qiskit.exceptions import QiskitError

from provenance.circuits.gates import Complexes
from provenance.errors import InputError, UndecidedError
from provenance.qasm.bodies import body_of
from verifier.equivalence.angles import Variables
from verifier.equivalence.blocks import HADAMARD, ROUNDING, Merger
from verifier.equivalence.budget import Budget
from verifier.equivalence.conditions import ALWAYS, Condition, condition, leaves
from verifier.equivalence.program import SU2, Control, Measure, Program, Spin, su2

HALF = math.sqrt(0.5)
AXES: dict[str, tuple[SU2, SU2]] = {"rx": (HADAMARD, HADAMARD), "ry": ((HALF, -1j * HALF), (HALF, 1j * HALF))}
"""What takes an axis to Z, and back."""


def lower(source: QuantumCircuit, indices: Sequence[int], variables: Variables, budget: Budget) -> Program:
    """Parameter j of the circuit becomes variable `indices[j]`."""
    lowering = Lowering(dict(zip(source.parameters, indices, strict=True)), variables, budget, Merger(budget))
    lowering.add(source, range(source.num_qubits), range(source.num_clbits))
    return lowering.merger.finish()


class Lowering:
    def __init__(self, indices: Mapping[Any, int], variables: Variables, budget: Budget, merger: Merger) -> None:
        self.merger = merger
        self._indices, self._variables, self._budget = indices, variables, budget
        self._fixed: dict[str, Any] = {}

    def add(self, source: QuantumCircuit, qubits: Sequence[int], clbits: Sequence[int]) -> None:
        self._budget.spend(4 * len(source.data) + len(qubits) + len(clbits))
        self.merger.error += ROUNDING * len(source.data)
        if len(qubits) != source.num_qubits or len(clbits) < source.num_clbits:
            raise UndecidedError("a gate and its definition differ in width")
        if isinstance(source.global_phase, float) and not math.isfinite(source.global_phase):
            raise UndecidedError("a global phase is not a finite number")
        position = dict(zip(source.qubits, qubits, strict=True))
        bits = dict(zip(source.clbits, clbits, strict=False))
        turn, pair = self.merger.turn, self.merger.pair
        for item in source.data:
            name = item.name if item.is_standard_gate() else ""
            if (fixed := self._fixed.get(name)) is not None:
                if type(fixed) is tuple:
                    turn(position[item.qubits[0]], fixed)
                else:
                    first, second = item.qubits
                    pair(position[first], position[second], fixed)
            elif name in ("rz", "p", "u1"):
                self._spin(position[item.qubits[0]], item.params[0])
            elif name:
                self._standard(item, [position[qubit] for qubit in item.qubits])
            elif not isinstance(item.operation, circuit.Barrier | circuit.Delay):
                self._other(item, [position[qubit] for qubit in item.qubits], bits)

    def _spin(self, qubit: int, value: Any, axis: str = "rz") -> None:
        if axis in AXES:
            self.merger.turn(qubit, AXES[axis][0])
        if type(value) is float and math.isfinite(value):
            self.merger.turn(qubit, (cmath.exp(-0.5j * value), 0j))
        elif isinstance((angle := self._variables.angle(value, self._indices)).tree, float):
            self._spin(qubit, angle.tree)
        else:
            self.merger.place(Spin((self.merger.fence(qubit)[0],), angle))
        if axis in AXES:
            self.merger.turn(qubit, AXES[axis][1])

    def _standard(self, item: Any, qubits: list[int]) -> None:
        name, values = item.name, item.params
        if name in AXES:
            self._spin(qubits[0], values[0], name)
        elif name in ("u", "u3"):
            for value, axis in ((values[2], "rz"), (values[0], "ry"), (values[1], "rz")):
                self._spin(qubits[0], value, axis)
        elif not qubits:
            self._variables.angle(values[0], self._indices)  # a global phase counts only if it is no number
        elif len(qubits) <= 2 and (matrix := item.matrix) is not None:
            self._matrix(matrix, qubits)
            if not values:
                self._fixed[name] = su2(matrix) if len(qubits) == 1 else matrix
        else:
            self._budget.spend(50)
            self.add(item.operation.definition, qubits, ())

    def _matrix(self, matrix: Complexes, qubits: list[int]) -> None:
        self._budget.spend(15)
        miss = float(np.linalg.norm(matrix.conj().T @ matrix - np.eye(len(matrix))))
        if not miss < 1e-6:
            raise UndecidedError("a gate's matrix is not unitary, or an angle is not a finite number")
        self.merger.error += 2 * miss
        if len(qubits) == 1:
            self.merger.turn(qubits[0], su2(matrix))
        else:
            self.merger.pair(qubits[0], qubits[1], matrix)

    def _other(self, item: Any, qubits: list[int], bits: Mapping[Any, int]) -> None:
        operation, clbits = item.operation, [bits[bit] for bit in item.clbits]
        if isinstance(operation, circuit.Measure | circuit.Reset):
            self.merger.place(Measure((self.merger.fence(qubits[0])[0],), clbits[0] if clbits else None))
        elif isinstance(operation, UnitaryGate) and 1 <= len(qubits) <= 2:
            self._matrix(operation.to_matrix(), qubits)
        elif isinstance(operation, circuit.BoxOp):
            self.add(operation.body, qubits, clbits)
        elif isinstance(operation, circuit.ForLoopOp):
            values, variable, body = operation.params
            if not isinstance(values, range | tuple) or not isinstance(variable, circuit.Parameter | None):
                raise UndecidedError("a loop counts with a classical variable, which is not supported")
            self._budget.spend(100 * len(values[: 2**40]))
            for value in values:
                bound = body.assign_parameters({variable: value}) if variable in set(body.parameters) else body
                self.add(bound, qubits, clbits)
        elif isinstance(operation, circuit.IfElseOp | circuit.WhileLoopOp | circuit.SwitchCaseOp):
            self._control(operation, qubits, clbits, bits)
        else:
            self.add(self._definition(operation), qubits, clbits)

    def _control(self, operation: Any, qubits: list[int], clbits: list[int], bits: Mapping[Any, int]) -> None:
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

    def _definition(self, operation: Any) -> QuantumCircuit:
        """Synthesis is paid for in advance: a wide matrix or state has an exponentially long definition."""
        self._budget.spend(300 + 20 * operation.num_qubits**2)
        if len(getattr(operation, "params", ())) > 64 or isinstance(operation, UnitaryGate):
            self._budget.spend(1000 * sum(np.size(value) for value in operation.params))
        try:
            definition = body_of(operation)
        except (QiskitError, InputError):
            definition = None
        if definition is None:
            raise UndecidedError(f"the instruction {operation.name!r} is not supported")
        return definition
