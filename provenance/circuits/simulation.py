"""What a noiseless device returns for a circuit whose measurements come last, on many rows of values at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Measure, Operation, Parameter
from qiskit.circuit.library import PauliEvolutionGate

from provenance.circuits.flatten import Flattener, Step, is_matrix
from provenance.circuits.gates import Complexes, gates
from provenance.circuits.paulis import LETTERS
from provenance.circuits.statevector import evolve, fuse
from provenance.errors import InputError
from provenance.format.arrays import Floats

MAX_QUBITS = 20
CHUNK_AMPLITUDES = 2**20
CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Simulable:
    steps: list[Step]
    parameters: list[Parameter]
    qubits: list[int]
    """Those that are not idle, the measured ones first."""
    bits: list[tuple[str, int]]
    """For each measured qubit, the register and the position that receive it."""

    @property
    def size(self) -> int:
        return len(self.steps)

    def states(self, rows: Floats) -> Iterator[tuple[slice, Complexes]]:
        width = len(self.qubits)
        step = max(1, min(CHUNK_ROWS, CHUNK_AMPLITUDES >> width))
        for first in range(0, len(rows), step):
            chunk = rows[first : first + step]
            layers = fuse(gates(self.steps, self.parameters, chunk), self.qubits)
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
    """None for a circuit that is too wide, or has resets, branches or measurements before its end."""
    steps: list[Step] = []
    measured: dict[int, tuple[str, int]] = {}
    try:
        for step in Flattener(keep=lambda gate: is_matrix(gate) or _approximated(gate)).steps(circuit):
            if not measured.keys().isdisjoint(step.qubits):
                return None
            if step.is_gate:
                steps += [step] if step.qubits else []
            elif isinstance(step.item.operation, Measure):
                if len(places := circuit.find_bit(circuit.clbits[step.clbits[0]]).registers) != 1:
                    return None
                measured[step.qubits[0]] = places[0][0].name, places[0][1]
            else:
                return None
    except InputError:
        return None
    qubits = list(dict.fromkeys([*measured, *(qubit for step in steps for qubit in step.qubits)]))
    if len(qubits) > MAX_QUBITS or len(set(measured.values())) < len(measured):
        return None
    return Simulable(steps, list(circuit.parameters), qubits or [0], list(measured.values()))


def _approximated(gate: Operation) -> bool:
    """Some simulators apply an evolution exactly, and others its product formula: these agree if its terms commute."""
    if not isinstance(gate, PauliEvolutionGate):
        return False
    paulis = getattr(gate.operator, "paulis", None)
    return paulis is None or len(paulis.commutes_with_all(paulis)) < len(paulis)
