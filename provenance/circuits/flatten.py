"""The one way from a circuit to its steps, for simulation, kernels and equivalence alike.

Definitions and boxes are opened, `for` loops are unrolled, and barriers and delays are dropped. What is left is
standard gates, matrices, and all that cannot be opened: measurements, resets, branches, `while` loops, jumps and
opaque instructions. A reader handles the steps that it knows, and must refuse the others.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import circuit as qc
from qiskit.circuit.library import UnitaryGate
from qiskit.exceptions import QiskitError

from provenance.errors import InputError
from provenance.qasm import limits
from provenance.qasm.bodies import body_of

MAX_WORK = 2**28


@dataclass(slots=True)
class Step:
    standard: str
    """The name of a standard gate, and empty for any other step: a custom gate may bear any name."""
    item: qc.CircuitInstruction
    qubits: tuple[int, ...]
    bits: Mapping[qc.Clbit, int]
    """The index of each classical bit that the instruction or its condition may name."""

    @property
    def clbits(self) -> list[int]:
        return [self.bits[bit] for bit in self.item.clbits]

    @property
    def is_gate(self) -> bool:
        return bool(self.standard) or is_matrix(self.item.operation)


def is_matrix(operation: qc.Operation) -> bool:
    """Such a gate is best kept whole, as its definition is only approximate."""
    return isinstance(operation, UnitaryGate)


class Flattener:
    def __init__(
        self, spend: Callable[[float], None] | None = None, keep: Callable[[qc.Operation], bool] = is_matrix
    ) -> None:
        """`spend` is told of work before it is done, in about microseconds. What `keep` accepts is not opened."""
        self._spend, self._keep = spend or limits.Budget(MAX_WORK).spend, keep

    def steps(
        self, circuit: qc.QuantumCircuit, qubits: Sequence[int] | None = None, clbits: Sequence[int] = ()
    ) -> Iterator[Step]:
        """The steps of a whole circuit, or of a body that is placed on `qubits` and `clbits`."""
        if qubits is None:
            qubits, clbits = range(circuit.num_qubits), range(circuit.num_clbits)
        self._spend(4 * len(circuit.data) + len(qubits) + len(clbits))
        if len(qubits) != circuit.num_qubits or len(clbits) < circuit.num_clbits:
            raise InputError("A gate and its definition differ in width.")
        if isinstance(circuit.global_phase, float) and not math.isfinite(circuit.global_phase):
            raise InputError("A global phase is not a finite number.")
        index = dict(zip(circuit.qubits, qubits, strict=True))
        bits = dict(zip(circuit.clbits, clbits, strict=False))
        for item in circuit.data:
            on = item.qubits
            wires = (index[on[0]],) if len(on) == 1 else tuple([index[qubit] for qubit in on])
            if item.is_standard_gate():
                yield Step(item.name, item, wires, bits)
            elif not isinstance(operation := item.operation, qc.Barrier | qc.Delay):
                step = Step("", item, wires, bits)
                if (bodies := self._bodies(operation)) is None:
                    yield step
                for body in bodies or ():
                    yield from self.steps(body, wires, step.clbits)

    def _bodies(self, operation: qc.Operation) -> Iterable[qc.QuantumCircuit] | None:
        """What runs in place of an operation, or None if it stays whole."""
        if isinstance(operation, qc.BoxOp):
            return [operation.body]
        if isinstance(operation, qc.ForLoopOp):
            values, counter, body = operation.params
            if not isinstance(values, range | tuple) or not isinstance(counter, qc.Parameter | None):
                raise InputError("A loop counts with a classical variable, which is not supported.")
            self._spend(100 * len(values[: 2**40]))
            counted = counter in set(body.parameters)
            return (body.assign_parameters({counter: value}) if counted else body for value in values)
        if isinstance(operation, qc.Measure | qc.Reset | qc.ControlFlowOp) or self._keep(operation):
            return None
        # Synthesis is paid for in advance: a wide matrix or state has an exponentially long definition.
        self._spend(300 + 20 * operation.num_qubits**2)
        if len(getattr(operation, "params", ())) > 64 or is_matrix(operation):
            self._spend(1000 * sum(np.size(value) for value in operation.params))
        try:
            return None if (body := body_of(operation)) is None else [body]
        except QiskitError:
            return None


def unitary_steps(circuit: qc.QuantumCircuit) -> Iterator[Step]:
    """The steps of a feature map, without those that are only a global phase."""
    for step in Flattener().steps(circuit):
        if not step.is_gate:
            raise InputError(f"A feature map is made of unitary gates with definitions; this one has {step.item.name}.")
        if step.qubits:
            yield step
