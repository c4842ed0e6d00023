"""What an operation that is no standard gate is made of: one answer for the writer, the simulators and the prover.

Qiskit's compiler and `Gate.control` know gates by their names, and a custom gate may bear any. So neither is ever
shown a name that a user chose.
"""

from qiskit import circuit as qc
from qiskit.circuit.library import PermutationGate, UnitaryGate
from qiskit.quantum_info import Clifford
from qiskit.synthesis import synth_permutation_basic

from provenance.errors import InputError
from provenance.qasm import limits, modifiers


def body_of(operation: qc.Operation) -> qc.QuantumCircuit | None:
    if isinstance(operation, Clifford):
        return operation.to_circuit()
    if type(operation) is PermutationGate:
        return synth_permutation_basic(operation.pattern)
    if isinstance(operation, qc.AnnotatedOperation):
        body = qc.QuantumCircuit(operation.num_qubits)
        body.append(_nameless(operation)[0], body.qubits, copy=False)
        return body
    return getattr(operation, "definition", None)


def _nameless(operation: qc.Operation) -> tuple[qc.Gate, float]:
    """The same unitary, global phase included, with no custom name at any depth; and its size in standard gates."""
    if qc.CircuitInstruction(operation).is_standard_gate():
        return operation, 1
    if isinstance(operation, UnitaryGate):
        return UnitaryGate(operation.to_matrix(), check_input=False), 4**operation.num_qubits
    base, applied = modifiers.split(operation)
    if applied or base is not operation:
        gate, size = _nameless(base)
        limits.check_expanded(size := modifiers.expanded_size(size, gate, applied))
        return modifiers.modified(gate, applied), size
    source = body_of(operation)
    if source is None or source.num_clbits or source.num_qubits != operation.num_qubits:
        raise InputError(f"{operation.name} is controlled, inverted or raised, but is no gate with a definition.")
    body, size = qc.QuantumCircuit(source.qubits, global_phase=source.global_phase), 0
    for item in source.data:
        if not isinstance(item.operation, qc.Barrier | qc.Delay):
            gate, part = _nameless(item.operation)
            body.append(gate, item.qubits, copy=False)
            limits.check_expanded(size := size + part)
    gate = qc.Gate("qasm_custom", body.num_qubits, list(body.parameters))
    gate.definition = body
    return gate, size
