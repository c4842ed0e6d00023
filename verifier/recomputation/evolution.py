"""A circuit whose evolutions are applied exactly, as Qiskit's statevector primitives apply them.

Every other backend, and every proof of equivalence, takes an evolution for its product formula.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparseObservable, SparsePauliOp, Statevector

from provenance.circuits.answers import Bounded, Distribution, Word
from provenance.circuits.flatten import Flattener, is_matrix
from provenance.circuits.gates import Complexes
from provenance.errors import UndecidedError
from provenance.format.arrays import Floats
from verifier.equivalence.budget import Budget
from verifier.recomputation import dense
from verifier.recomputation.model import MAX_NUMBERS, NARROW, Model, is_approximated

ERROR = 1e-9


class Evolved(Model):
    def __init__(self, circuit: QuantumCircuit, rows: Floats, budget: Budget, *, sampled: bool) -> None:
        super().__init__(circuit, rows, budget, sampled=sampled)
        if circuit.num_qubits > NARROW:
            raise UndecidedError("the circuit is too wide")
        self._circuit, self._sampled, self._reads = circuit, sampled, dict[int, int]()

    def values(self, words: Sequence[Word], rows: Floats, within: float, budget: Budget) -> Bounded:
        if self._sampled or len(rows) * len(words) > MAX_NUMBERS:  # a sampler this narrow has a distribution
            raise UndecidedError("too many values are asked for")
        wires = range(self._circuit.num_qubits)
        table = np.concatenate(
            [dense.expectations(self.state(row, budget)[None], wires, words, budget) for row in rows]
        )
        return Bounded(table, np.full(table.shape, ERROR))

    def distribution(self, bits: Sequence[int], rows: Floats, budget: Budget) -> Distribution:
        if len(rows) << len(bits) > MAX_NUMBERS:
            raise UndecidedError("too many outcomes are asked for")
        table, index = np.zeros((len(rows), 1 << len(bits))), np.arange(1 << self._circuit.num_qubits)
        for chances, row in zip(table, rows, strict=True):
            state, outcomes = self.state(row, budget), np.zeros_like(index)
            for at, bit in enumerate(bits):
                outcomes |= (index >> self._reads[bit] & 1) << at if bit in self._reads else 0
            np.add.at(chances, outcomes, np.abs(state) ** 2)
        return Distribution(table, tuple(bits), ERROR)

    def parities(self, row: Floats, budget: Budget) -> None:
        return None

    def state(self, row: Floats, budget: Budget) -> Complexes:
        """Before the final measurements."""
        from scipy.sparse.linalg import expm_multiply

        width, measured = self._circuit.num_qubits, set[int]()
        state = Statevector.from_int(0, (2,) * width)
        flattener = Flattener(budget.spend, lambda gate: is_matrix(gate) or is_approximated(gate))
        for step in flattener.steps(self._circuit.assign_parameters(row)):
            gate = step.item.operation
            budget.spend(200 + (1 << width + len(step.qubits)) / dense.PER_MICROSECOND)
            if step.item.clbits and gate.name == "measure":
                self._reads[step.clbits[0]] = step.qubits[0]
                measured.update(step.qubits)
            elif measured.intersection(step.qubits) or not (step.is_gate or isinstance(gate, PauliEvolutionGate)):
                raise UndecidedError(f"the instruction {gate.name!r} is not supported beside an evolution")
            elif not step.is_gate:
                parts = gate.operator if isinstance(gate.operator, list) else [gate.operator]
                terms = SparsePauliOp.sum([_paulis(part, budget) for part in parts]).apply_layout(step.qubits, width)
                if not np.isfinite(reach := abs(gate.time) * np.abs(terms.coeffs).sum()):
                    raise UndecidedError("an angle is not a finite number")
                budget.spend(1000 + (1 + reach) * (500 + (len(terms) << width) / 20))
                state = Statevector(expm_multiply(-1j * gate.time * terms.to_matrix(sparse=True), state.data))
            elif step.qubits:
                state = state.evolve(gate, step.qubits)
        amplitudes: Complexes = state.data
        if not np.isfinite(amplitudes).all():
            raise UndecidedError("an angle is not a finite number")
        return amplitudes


def _paulis(operator: Any, budget: Budget) -> SparsePauliOp:
    if not isinstance(operator, SparseObservable):
        return operator
    budget.spend(sum(2 ** len(term.indices) for term in operator))
    return SparsePauliOp.from_sparse_observable(operator)
