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
from qiskit.transpiler.passes import HighLevelSynthesis
from qiskit.transpiler.passes.synthesis import hls_plugins

from provenance.circuits.blocks import block_of, gate_of, usual_blocks
from provenance.circuits.flatten import is_matrix
from provenance.errors import InputError
from provenance.format.qubit_layout import Block
from provenance.qasm import canonical_qasm
from provenance.qasm.bodies import body_of
from verifier.equivalence.budget import Budget

PLUGINS = {
    library.MCXGate: hls_plugins.MCXSynthesisDefault,
    library.MCMTGate: hls_plugins.MCMTSynthesisDefault,
    library.HalfAdderGate: hls_plugins.HalfAdderSynthesisDefault,
    library.FullAdderGate: hls_plugins.FullAdderSynthesisDefault,
    library.ModularAdderGate: hls_plugins.ModularAdderSynthesisDefault,
    library.IntegerComparatorGate: hls_plugins.IntComparatorSynthesisDefault,
}


def synthesised(
    source: QuantumCircuit, hints: Sequence[Block] | None, budget: Budget, *, zero: bool
) -> QuantumCircuit | None:
    """The same operation, from the all-zero state if `zero` and else on every input. None if it has no blocks.

    With None for `hints`, each gate is tried against the usual blocks of its width, which takes longer.
    """
    if all(_is_plain(item) or item.is_directive() for item in source.data):
        return None
    builder = _Builder(source, hints, budget, zero=zero)
    try:
        # The compiler's order decides which qubits are still clean when it meets a block.
        builder.add(dag_to_circuit(circuit_to_dag(source, copy_operations=False), copy_operations=False))
    except (QiskitError, InputError):
        return None
    return builder.built if builder.changed and builder.built.parameters == source.parameters else None


def _is_plain(item: qc.CircuitInstruction) -> bool:
    return len(item.qubits) < 3 or (item.is_standard_gate() and item.name != "mcx")


class _Builder:
    def __init__(self, source: QuantumCircuit, hints: Sequence[Block] | None, budget: Budget, *, zero: bool) -> None:
        self.built, self.changed = source.copy_empty_like(), False
        self._hints, self._budget, self._qubits = hints, budget, list(source.qubits)
        self._clean = set(source.qubits if zero else ())
        self._named: dict[Block, tuple[qc.Gate | None, str | None]] = {}

    def add(self, body: QuantumCircuit, qubits: Sequence[qc.Qubit] | None = None) -> None:
        self._budget.spend(10 * len(body.data))
        place = dict(zip(body.qubits, qubits or body.qubits, strict=True))
        for item in body.data:
            on = [place[qubit] for qubit in item.qubits]
            if isinstance(item.operation, qc.Barrier | qc.Delay | library.IGate):
                continue
            if _is_plain(item) or not self._opened(item.operation, on):
                self._keep(item, on)

    def _keep(self, item: qc.CircuitInstruction, on: list[qc.Qubit]) -> None:
        self.built.append(item.operation, on, item.clbits, copy=False)
        self._clean.difference_update(on)
        if isinstance(item.operation, qc.Reset):
            self._clean.update(on)

    def _opened(self, operation: qc.Operation, on: list[qc.Qubit]) -> bool:
        if operation.num_clbits or isinstance(operation, qc.ControlFlowOp) or is_matrix(operation):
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
        if kind is library.MultiplierGate:
            return self._multiplied(gate, on)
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

    def _multiplied(self, gate: library.MultiplierGate, on: list[qc.Qubit]) -> bool:
        """Qiskit's multiplier is its definition only on a result of zero. Only the whole pass builds its adders."""
        if not self._clean.issuperset(on[-gate.num_result_qubits :]):
            return False
        self._budget.spend(20_000 + 100 * len(on) ** 3)
        alone, dirty = QuantumCircuit(self._qubits), set(self._qubits) - self._clean
        for qubit in dirty:
            alone.x(qubit)  # marks it as in use
        alone.append(gate, on)
        basis = ["rz", "sx", "x", "cz"]
        built = HighLevelSynthesis(equivalence_library=qc.SessionEquivalenceLibrary, basis_gates=basis)(alone)
        for item in built.data:
            if item.qubits and item.qubits[0] in dirty:
                dirty.remove(item.qubits[0])
            else:
                self.built.append(item, copy=False)
        self._clean.difference_update(on)
        self.changed = True
        return True

    def _recognised(self, operation: qc.Operation) -> qc.Gate | None:
        """A fresh library gate that does what this operation does."""
        if isinstance(operation, qc.ControlledGate):
            # A control that is open is an X on either side, which the definition spells out.
            if operation.ctrl_state != 2**operation.num_ctrl_qubits - 1:
                return None
            if operation.base_class in (library.MCXGate, library.C3XGate, library.C4XGate):
                return library.MCXGate(operation.num_ctrl_qubits)
            if type(operation) is not library.MCMTGate:
                return None
        width, own = operation.num_qubits, block_of(operation)
        blocks = [own] if own else usual_blocks(width) if self._hints is None else self._hints
        text = None
        for block in (block for block in blocks if block.qubits == width):
            if block not in self._named:
                cubic = block.kind == "multiplier" or block.base not in ("", "x")
                self._budget.spend(width**2 * (200 + 10 * width * cubic))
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
