"""Merged orbital rotations: the bound against dense states, ffsim's wide compilations, and their mutants."""

import ffsim
import numpy as np
import pytest
from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit.library import CPhaseGate, PhaseGate, RXGate, RYYGate, SwapGate, XGate, XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit.transpiler import CouplingMap

from provenance import canonical_qasm, load_qasm
from verifier.equivalence import check_equivalence
from verifier.equivalence.budget import Budget
from verifier.equivalence.fermions import compare_orbitals
from verifier.equivalence.posing import pose


def bound(reference, candidate):
    budget = Budget(1e8)
    question = pose((reference, candidate), "outcomes", None, None, (None, None), budget).question
    return min((gap.upper for gap in compare_orbitals(question, budget)), default=np.inf)


def built(gates, width=5):
    circuit = QuantumCircuit(width)
    for gate, qubits in gates:
        circuit.append(gate, qubits)
    return circuit


def held_against_dense(reference, candidate):
    """The bounds for the state and for the bits, neither of which may be under the true distance."""
    ours, theirs = Statevector(reference).data, Statevector(candidate).data
    state = bound(reference, candidate)
    bits = bound(reference.measure_all(inplace=False), candidate.measure_all(inplace=False))
    assert np.linalg.norm(ours * np.exp(1j * np.angle(np.vdot(ours, theirs))) - theirs) <= state + 1e-14
    assert abs(abs(ours) ** 2 - abs(theirs) ** 2).sum() / 2 <= bits + 1e-14
    return state, bits


def unpacked(gate):
    body = gate.definition
    return [(item.operation, [body.find_bit(q).index for q in item.qubits]) for item in body.data if item.qubits]


def twins(rng, width=5, shuffle=False):
    """The gates of one state, with its rotations apart and merged."""
    first, *rest = (ffsim.random.random_unitary(width, seed=rng) for _ in range(5))
    if shuffle:  # as sparse rotations do, this takes full exchanges of two modes
        first, rest[1] = (np.diag(np.exp(6j * rng.random(width)))[rng.permutation(width)] for _ in range(2))
    filled = sorted(rng.permutation(width)[: rng.integers(2, 4)].tolist())
    apart = [(XGate(), [q]) for q in filled] + unpacked(ffsim.qiskit.OrbitalRotationSpinlessJW(width, first))
    merged = unpacked(ffsim.qiskit.PrepareSlaterDeterminantSpinlessJW(width, filled, first))
    for a, b in (rest[:2], rest[2:]):
        phases = [(CPhaseGate(rng.uniform(-3, 3)), rng.permutation(width)[:2].tolist()) for _ in range(3)]
        one, two, both = (unpacked(ffsim.qiskit.OrbitalRotationSpinlessJW(width, u)) for u in (a, b, b @ a))
        apart, merged = apart + phases + one + two, merged + phases + both
    return apart, merged


@pytest.mark.parametrize("seed", range(8))
def test_the_bound_is_never_under_the_dense_distance(seed):
    rng = np.random.default_rng(seed)
    apart, merged = twins(rng, shuffle=seed % 2)
    reference = built(apart)
    assert max(held_against_dense(reference, built(merged))) < 1e-8
    for size in (1e-3, 0.1, np.pi):
        hop = XXPlusYYGate(size, rng.uniform(0, 6))
        for gate in (PhaseGate(size), RXGate(size), CPhaseGate(size), RYYGate(size), hop, SwapGate()):
            place, qubits = rng.integers(len(merged) + 1), rng.permutation(5)[: gate.num_qubits].tolist()
            held_against_dense(reference, built([*merged[:place], (gate, qubits), *merged[place:]]))
    for place in (index for index, (gate, _) in enumerate(merged) if gate.name == "cp"):
        others, later = merged[:place] + merged[place + 1 :], place + rng.integers(1, 20)
        held_against_dense(reference, built(others))
        held_against_dense(reference, built([*others[:later], merged[place], *others[later:]]))


def test_a_hop_over_a_qubit_is_not_the_fermions_rotation():
    start = [(XGate(), [0]), (XGate(), [3]), (XXPlusYYGate(1.0), [0, 1]), (XXPlusYYGate(1.3), [2, 3])]
    exchange = [(SwapGate(), [1, 2]), (CPhaseGate(np.pi), [1, 2])]
    reference = built([*start, *exchange, (XXPlusYYGate(0.9), [0, 1]), *exchange], 4)
    candidate = built([*start, (XXPlusYYGate(0.9), [0, 2])], 4)
    assert not Statevector(reference).equiv(Statevector(candidate))
    assert held_against_dense(reference, candidate)[0] > 0.1
    assert held_against_dense(candidate, reference)[0] > 0.1


def test_interactions_that_do_not_commute_keep_their_order():
    start = [(XGate(), [0]), (XGate(), [2]), *((XXPlusYYGate(1.0 + q / 5, q), [q, q + 1]) for q in (0, 2, 1, 0, 2))]
    one = [(CPhaseGate(0.7), [0, 3])]
    two = [(XXPlusYYGate(0.8), [0, 1]), (CPhaseGate(0.5), [0, 2]), (XXPlusYYGate(-0.8), [0, 1])]
    assert min(held_against_dense(built(start + one + two, 4), built(start + two + one, 4))) > 0.01


def test_final_phases_count_for_the_state_but_not_for_the_bits():
    apart, merged = twins(np.random.default_rng(0))
    state, bits = held_against_dense(built(apart), built([*merged, (PhaseGate(0.5), [2])]))
    assert bits < 1e-8 < 0.1 < state


def test_only_slight_changes_are_admitted_as_rounding():
    apart, merged = twins(np.random.default_rng(0))
    pair = next(qubits for gate, qubits in apart if gate.name == "cp")
    slight, large = (built([*apart, (CPhaseGate(angle), pair)]) for angle in (3e-4, 5e-3))
    result = check_equivalence(slight, built(merged), "outcomes", rounding=1e-2)
    assert (result.status, result.method, result.rounded) == ("equivalent", "orbitals", True)
    assert result.bound == pytest.approx(3e-4, rel=1e-3)
    assert check_equivalence(large, built(merged), "outcomes", rounding=1e-2).status == "different"


def lucj(orbitals, layers, level, measure=True):
    pairs = [(p, p + 1) for p in range(orbitals - 1)], [(p, p) for p in range(0, orbitals, 4)]
    operator = ffsim.random.random_ucj_op_spin_balanced(
        orbitals, n_reps=layers, interaction_pairs=pairs, with_final_orbital_rotation=True, seed=1
    )
    circuit = QuantumCircuit(2 * orbitals)
    circuit.append(ffsim.qiskit.PrepareHartreeFockJW(orbitals, (3, 3)), circuit.qubits)
    circuit.append(ffsim.qiskit.UCJOpSpinBalancedJW(operator), circuit.qubits)
    if measure:
        circuit.measure_all()
    device = {"basis_gates": ["cz", "rz", "sx", "x"], "coupling_map": CouplingMap.from_heavy_hex(7)}
    manager = generate_preset_pass_manager(level, seed_transpiler=1, **device)
    manager.pre_init = ffsim.qiskit.PRE_INIT
    return circuit, manager.run(circuit)


@pytest.mark.parametrize(("layers", "level"), [(1, 1), (2, 3)])
def test_lucj_with_merged_rotations_is_proved_and_its_mutants_are_not(layers, level):
    circuit, compiled = lucj(12, layers, level)
    result = check_equivalence(*(load_qasm(canonical_qasm(each)) for each in (circuit, compiled)), "outcomes")
    assert (result.status, result.method, result.proof) == ("equivalent", "orbitals", True)
    places = [index for index, item in enumerate(compiled.data) if item.name == "sx"]
    for place in places[len(places) // 4 :: len(places) // 3]:
        mutant = compiled.copy()
        mutant.data[place] = mutant.data[place].replace(operation=RXGate(np.pi / 2 + 0.01))
        assert bound(circuit, mutant) > 1e-3


def test_observables_of_lucj_are_proved_only_where_the_layout_puts_them():
    circuit, compiled = lucj(5, 1, 2, measure=False)
    ours = SparsePauliOp("IIIIIIIIXX")
    assert check_equivalence(circuit, compiled, "outcomes", observables=ours).method == "orbitals"
    other = SparsePauliOp("IIIIIIIXXI").apply_layout(compiled.layout)
    assert not check_equivalence(circuit, compiled, "outcomes", observables=ours, candidate_observables=other)
