"""The compute-uncompute circuit of a feature map, whose chance of all zeros is the kernel entry."""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from provenance.circuits.gates import primitive_gates
from provenance.errors import InputError


def overlap_circuit(feature_map: QuantumCircuit) -> QuantumCircuit:
    """The map on one row, its inverse on another, and a measurement of every qubit that it touches.

    Its parameters are the features of the first row, then those of the second.
    """
    items = list(primitive_gates(feature_map))
    active = {qubit: index for index, qubit in enumerate(sorted({q for _, qubits in items for q in qubits}))}
    flat = QuantumCircuit(len(active))
    for item, qubits in items:
        flat.append(item.operation, [active[qubit] for qubit in qubits], copy=False)
    features = list(feature_map.parameters)
    if set(flat.parameters) != set(features) or not features:
        raise InputError("A feature map needs parameters, and each must reach a gate.")
    values = ParameterVector("v", 2 * len(features))
    overlap = QuantumCircuit(len(active), len(active))
    overlap.compose(flat.assign_parameters(values[: len(features)]), inplace=True)
    overlap.compose(flat.assign_parameters(values[len(features) :]).inverse(), inplace=True)
    overlap.measure(overlap.qubits, overlap.clbits)
    return overlap
