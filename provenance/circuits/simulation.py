"""What a noiseless device returns for a circuit whose measurements come last, on many rows of values at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Measure
from qiskit.circuit.library import PauliEvolutionGate, UnitaryGate

from provenance.circuits.gates import Complexes, gates, primitive_gates
from provenance.circuits.statevector import evolve, fuse
from provenance.errors import InputError
from provenance.format.arrays import Floats

MAX_QUBITS = 20
CHUNK_AMPLITUDES = 2**20
CHUNK_ROWS = 1024

_I, _X, _Y, _Z = np.eye(2), np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
LETTERS = {"X": _X, "Y": _Y, "Z": _Z} | {
    letter: (_I + sign * pauli) / 2
    for pair, pauli in (("+-", _X), ("rl", _Y), ("01", _Z))
    for letter, sign in zip(pair, (1, -1), strict=True)
}


@dataclass(frozen=True)
class Simulable:
    unitary: QuantumCircuit
    qubits: list[int]
    """Those that are not idle, the measured ones first."""
    bits: list[tuple[str, int]]
    """For each measured qubit, the register and the position that receive it."""
    size: int

    def states(self, rows: Floats) -> Iterator[tuple[slice, Complexes]]:
        width = len(self.qubits)
        step = max(1, min(CHUNK_ROWS, CHUNK_AMPLITUDES >> width))
        for first in range(0, len(rows), step):
            chunk = rows[first : first + step]
            layers = fuse(gates(self.unitary, chunk), self.qubits)
            states = evolve(layers, width, slice(None)) if layers else np.eye(1, 1 << width, dtype=complex)
            yield slice(first, first + len(chunk)), np.broadcast_to(states, (len(chunk), 1 << width))

    def probabilities(self, states: Complexes) -> Floats:
        weights: Floats = (np.abs(states) ** 2).reshape(len(states), -1, 1 << len(self.bits)).sum(axis=1)
        return weights

    def expectation(self, states: Complexes, terms: Sequence[tuple[str, list[int], float]]) -> Floats:
        total = np.zeros(len(states))
        for letters, qubits, weight in terms:
            moved = states
            for letter, qubit in zip(letters, qubits, strict=True):
                if qubit in self.qubits:
                    split = moved.reshape(len(states), -1, 2, 1 << self.qubits.index(qubit))
                    moved = np.einsum("ab,rhbl->rhal", LETTERS[letter], split).reshape(states.shape)
                else:
                    moved = moved * LETTERS[letter][0, 0]
            total += weight * np.vecdot(states, moved).real
        return total


def simulable(circuit: QuantumCircuit) -> Simulable | None:
    """None for a circuit that is too wide, or has resets, control flow or measurements before its end."""
    unitary, measured = circuit.copy_empty_like(), {}
    for item in circuit.data:
        if item.name == "barrier" and item.is_directive():
            continue
        if any(qubit in measured for qubit in item.qubits):
            return None
        if item.is_standard_gate() or not isinstance(item.operation, Measure):
            unitary.append(item, copy=False)
        elif len(places := circuit.find_bit(item.clbits[0]).registers) == 1:
            measured[item.qubits[0]] = places[0][0].name, places[0][1]
        else:
            return None
    try:
        wires = [qubits for _, qubits in primitive_gates(unitary)]
    except InputError:
        return None
    qubits = list(dict.fromkeys([*(circuit.find_bit(q).index for q in measured), *(q for on in wires for q in on)]))
    sound = len(set(measured.values())) == len(measured) and unitary.num_parameters == circuit.num_parameters
    if len(qubits) > MAX_QUBITS or not sound or _approximated(unitary):
        return None
    return Simulable(unitary, qubits or [0], list(measured.values()), len(wires))


def _approximated(circuit: QuantumCircuit) -> bool:
    """Some simulators apply an evolution exactly, and others its product formula: these agree if its terms commute."""
    for gate in (item.operation for item in circuit.data if not item.is_standard_gate()):
        if isinstance(gate, PauliEvolutionGate):
            paulis = getattr(gate.operator, "paulis", None)
            if paulis is None or len(paulis.commutes_with_all(paulis)) < len(paulis):
                return True
        elif not isinstance(gate, UnitaryGate) and gate.definition is not None and _approximated(gate.definition):
            return True
    return False
