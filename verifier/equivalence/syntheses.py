"""A circuit with its library blocks built as Qiskit's compiler builds them, on borrowed qubits if there are any.

Each step is checked here, and none is taken from the candidate or from a hint. A gate is a library block only if its
canonical text is that block's. A qubit is lent as clean only if nothing has touched it since it was zero. The block is
then built by Qiskit's own function of its sizes, which is relied on as a gate's definition is.
"""

from collections.abc import Sequence
from contextlib import suppress

from qiskit import QuantumCircuit
from qiskit import circuit as qc
from qiskit.circuit import library
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.exceptions import QiskitError
from qiskit.transpiler.passes.synthesis import hls_plugins

from provenance.circuits.blocks import block_of, gate_of, usual_blocks
from provenance.circuits.flatten import is_matrix
from provenance.errors import InputError
from provenance.jobs.records import Block
from provenance.qasm import canonical_qasm
from provenance.qasm.bodies import body_of
from verifier.equivalence.budget import Budget

PLUGINS = {
    library.MCXGate: hls_plugins.MCXSynthesisDefault,
    library.C3XGate: hls_plugins.MCXSynthesisDefault,
    library.C4XGate: hls_plugins.MCXSynthesisDefault,
    library.MCMTGate: hls_plugins.MCMTSynthesisDefault,
    library.HalfAdderGate: hls_plugins.HalfAdderSynthesisDefault,
    library.FullAdderGate: hls_plugins.FullAdderSynthesisDefault,
    library.ModularAdderGate: hls_plugins.ModularAdderSynthesisDefault,
    library.MultiplierGate: hls_plugins.MultiplierSynthesisDefault,
    library.IntegerComparatorGate: hls_plugins.IntComparatorSynthesisDefault,
}
CLEAN_OUTPUTS = {library.MultiplierGate: lambda gate: gate.num_result_qubits}


def synthesised(source: QuantumCircuit, hints: Sequence[Block], budget: Budget, *, zero: bool) -> QuantumCircuit | None:
    """The same operation, from the all-zero state if `zero` and else on every input. None if it has no blocks."""
    if all(len(item.qubits) < 3 or item.is_standard_gate() or item.is_directive() for item in source.data):
        return None
    builder = _Builder(source, hints, budget, zero=zero)
    try:
        # The compiler's order decides which qubits are still clean when it meets a block.
        builder.add(dag_to_circuit(circuit_to_dag(source, copy_operations=False), copy_operations=False))
    except (QiskitError, InputError):
        return None
    return builder.built if builder.changed and builder.built.parameters == source.parameters else None


class _Builder:
    def __init__(self, source: QuantumCircuit, hints: Sequence[Block], budget: Budget, *, zero: bool) -> None:
        self.built, self.changed = source.copy_empty_like(), False
        self._hints, self._budget, self._qubits = hints, budget, list(source.qubits)
        self._clean = set(source.qubits if zero else ())
        self._named: dict[Block, tuple[qc.Gate | None, str | None]] = {}

    def add(self, body: QuantumCircuit, qubits: Sequence[qc.Qubit] | None = None) -> None:
        self._budget.spend(10 * len(body.data))
        place = dict(zip(body.qubits, qubits or body.qubits, strict=True))
        for item in body.data:
            on = [place[qubit] for qubit in item.qubits]
            if item.is_directive() or isinstance(item.operation, qc.Delay | library.IGate):
                continue
            if item.is_standard_gate() and len(on) < 4:
                self._keep(item, on)
            elif not self._opened(item.operation, on):
                self._keep(item, on)

    def _keep(self, item: qc.CircuitInstruction, on: list[qc.Qubit]) -> None:
        self.built.append(item.operation, on, item.clbits, copy=False)
        self._clean.difference_update(on)
        if type(item.operation) is qc.Reset or getattr(item.operation, "base_class", None) is qc.Reset:
            self._clean.update(on)

    def _opened(self, operation: qc.Operation, on: list[qc.Qubit]) -> bool:
        if len(on) < 3 or operation.num_clbits or isinstance(operation, qc.ControlFlowOp) or is_matrix(operation):
            return False
        self._budget.spend(300 + 20 * len(on) ** 2 + 1000 * len(getattr(operation, "params", ())))
        gate = self._recognised(operation)
        if gate is not None and self._built(gate, on):
            return True
        if (body := body_of(operation)) is None or body.num_clbits or body.num_qubits != len(on):
            return False
        self.add(body, on)
        return True

    def _built(self, gate: qc.Gate, on: list[qc.Qubit]) -> bool:
        kind, taken = gate.base_class, set(on)
        if kind in CLEAN_OUTPUTS and not self._clean.issuperset(on[-CLEAN_OUTPUTS[kind](gate) :]):
            return False
        clean = [qubit for qubit in self._qubits if qubit not in taken and qubit in self._clean]
        dirty = [qubit for qubit in self._qubits if qubit not in taken and qubit not in self._clean]
        self._budget.spend(len(self._qubits))
        body = PLUGINS[kind]().run(gate, num_clean_ancillas=len(clean), num_dirty_ancillas=len(dirty))
        if body is None:
            return False
        lent = (clean + dirty)[: body.num_qubits - len(on)]
        self.add(body, on + lent)
        self._clean.update(set(lent).intersection(clean))
        self.changed = True
        return True

    def _recognised(self, operation: qc.Operation) -> qc.Gate | None:
        """A fresh library gate that does what this operation does."""
        if getattr(operation, "base_class", None) in (library.MCXGate, library.C3XGate, library.C4XGate):
            # A control that is open is an X on either side, which the definition spells out.
            controls = operation.num_ctrl_qubits
            return library.MCXGate(controls) if operation.ctrl_state == 2**controls - 1 and controls > 2 else None
        if isinstance(operation, qc.ControlledGate) and type(operation) is not library.MCMTGate:
            return None
        width, own = operation.num_qubits, block_of(operation)
        blocks = [own] if own else [*(hint for hint in self._hints if hint.qubits == width), *usual_blocks(width)]
        text = None
        for block in blocks:
            if block not in self._named:
                self._budget.spend(200 * width**2)
                gate = gate_of(block)
                self._named[block] = gate, None if gate is None else self._text(gate)
            text = text or self._text(operation)
            if text is None:
                break
            if text == self._named[block][1]:
                return self._named[block][0]
        return None

    def _text(self, operation: qc.Operation) -> str | None:
        whole = QuantumCircuit(operation.num_qubits)
        whole.append(operation, whole.qubits, copy=False)
        with suppress(InputError):
            text = canonical_qasm(whole)
            self._budget.spend(len(text))
            return text
        return None
