"""Slight rotations: the proved bound against dense matrices, and what is admitted as a compiler's rounding."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import QFTGate
from qiskit.quantum_info import Operator

from provenance.errors import InputError
from verifier import check_equivalence


def distance(first, second):
    """The operator norm of the difference, at the best phase."""
    ratio = Operator(first).data.conj().T @ Operator(second).data
    return 2 * np.sin(np.ptp(np.angle(np.linalg.eigvals(ratio / np.trace(ratio)))) / 4)


@pytest.mark.parametrize("seed", range(60))
def test_the_bound_is_never_below_the_true_distance(seed):
    """Every other seed keeps to commuting gates and one sign, where the bound is nearly reached."""
    rng, pair = np.random.default_rng(seed), (QuantumCircuit(3), QuantumCircuit(3))
    for _ in range(30):
        name = rng.choice(["rz", "rzz"] if seed % 2 else ["rx", "ry", "rz", "rzz", "rxx", "rzx"])
        qubits = rng.permutation(3)[: len(name) - 1].tolist()
        angle = rng.choice([0, 0, np.pi / 2, -np.pi, rng.uniform(0, 3)])
        for side, circuit in enumerate(pair):
            slight = rng.uniform(0, 9e-5) * side if seed % 2 else rng.choice([0, 4e-5, rng.uniform(-9e-5, 9e-5)])
            getattr(circuit, name)(angle + slight, *qubits)
    result = check_equivalence(*pair, rounding=1e-2)
    truth = distance(*pair)
    assert result.bound >= truth - 1e-12 if result.status != "different" else truth > 1e-4
    assert result or not seed % 2


def test_a_wide_fourier_transform_is_equivalent_only_where_its_rounding_is_admitted():
    source = QuantumCircuit(30).compose(QFTGate(30))
    compiled = transpile(source, basis_gates=["rz", "sx", "x", "cz"], optimization_level=2, seed_transpiler=1)
    admitted = check_equivalence(source, compiled, rounding=1e-2)
    assert admitted and admitted.rounded and admitted.method == "rewriting" and 1e-4 < admitted.bound < 2e-3
    strict = check_equivalence(source, compiled, budget=1e6)
    assert strict.status == "undecided" and f"{admitted.bound:.1e}" in strict.message


def test_no_more_than_a_hundredth_can_be_admitted():
    with pytest.raises(InputError, match="rounding"):
        check_equivalence(QuantumCircuit(1), QuantumCircuit(1), rounding=0.02)
