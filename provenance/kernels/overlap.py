"""The compute-uncompute circuit of a feature map, whose chance of all zeros is the kernel entry."""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from provenance.circuits.flatten import unitary_steps
from provenance.errors import InputError


def overlap_circuit(feature_map: QuantumCircuit) -> QuantumCircuit:
    """The map on one row, its inverse on another, and a measurement of every qubit that it touches.

    Its parameters are the features of the first row, then those of the second.
    """
    steps = list(unitary_steps(feature_map))
    active = {qubit: index for index, qubit in enumerate(sorted({q for step in steps for q in step.qubits}))}
    flat = QuantumCircuit(len(active))
    for step in steps:
        flat.append(step.item.operation, [active[qubit] for qubit in step.qubits], copy=False)
    features = list(feature_map.parameters)
    if set(flat.parameters) != set(features) or not features:
        raise InputError("A feature map needs parameters, and each must reach a gate.")
    values = ParameterVector("v", 2 * len(features))
    overlap = QuantumCircuit(len(active), len(active))
    overlap.compose(flat.assign_parameters(values[: len(features)]), inplace=True)
    overlap.compose(flat.assign_parameters(values[len(features) :]).inverse(), inplace=True)
    overlap.measure(overlap.qubits, overlap.clbits)
    return overlap
