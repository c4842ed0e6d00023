"""The paper's feature maps, with one feature for each qubit."""

from typing import TYPE_CHECKING

from provenance.errors import InputError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

PAULIS = {"zz": ["Z", "ZZ"], "z": ["Z"], "paulixyz": ["X", "Y", "Z"]}


def feature_map(name: str, qubits: int, reps: int = 1) -> "QuantumCircuit":
    """Build the feature map `zz` (fully entangled), `z` or `paulixyz` (neither entangled)."""
    from qiskit.circuit.library import pauli_feature_map

    paulis = PAULIS.get(name.lower())
    if paulis is None:
        raise InputError(f"There is no feature map {name!r}. Choose from {', '.join(PAULIS)}.")
    fewest = max(map(len, paulis))
    if qubits < fewest or reps < 1:
        raise InputError(f"The {name} map needs at least {fewest} qubits and 1 repetition; found {qubits} and {reps}.")
    return pauli_feature_map(qubits, reps=reps, entanglement="full", paulis=paulis, name=name.lower())
