import numpy as np
import openqasm3
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator

from provenance.qasm import canonical_qasm, load_qasm

HEADER = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'


def round_trip(circuit):
    """Loads the canonical text, after checking that it is valid and a fixed point."""
    text = canonical_qasm(circuit)
    openqasm3.parse(text)
    loaded = load_qasm(text)
    assert canonical_qasm(loaded) == text
    assert (loaded.num_qubits, loaded.num_clbits) == (circuit.num_qubits, circuit.num_clbits)
    assert loaded.num_parameters == circuit.num_parameters
    return loaded


def matrix(circuit):
    """With the parameters bound by position."""
    return Operator(circuit.assign_parameters(np.linspace(0.15, 0.85, circuit.num_parameters))).data


def assert_same_matrix(found, expected, tolerance=1e-10):
    np.testing.assert_allclose(matrix(found), matrix(expected), rtol=0, atol=tolerance)


def holding(operation):
    circuit = QuantumCircuit(operation.num_qubits, operation.num_clbits)
    circuit.append(operation, circuit.qubits, circuit.clbits)
    return circuit
