"""Each method of recomputation, against Qiskit's own simulators."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate, efficient_su2
from qiskit.circuit.random import random_circuit, random_clifford_circuit
from qiskit.quantum_info import SparseObservable, SparsePauliOp, StabilizerState, Statevector
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator

from verifier.equivalence.budget import Budget
from verifier.recomputation import model as models
from verifier.recomputation.model import Model

ONCE = np.zeros((1, 0))


def model(circuit, rows=ONCE, sampled=False):
    return Model(circuit, rows, Budget(1e8), sampled=sampled)


def words(rng, width, number, letters="XYZ", most=3):
    sites = (sorted(rng.choice(width, rng.integers(1, most + 1), replace=False).tolist()) for _ in range(number))
    return [tuple((site, str(rng.choice(list(letters)))) for site in on) for on in sites]


def operator(word, width):
    term = "".join(letter for _, letter in word), [site for site, _ in word], 1
    return SparsePauliOp.from_sparse_observable(SparseObservable.from_sparse_list([term], width))


def kicked_ising(edges, width, steps, kick):
    circuit = QuantumCircuit(width)
    for _ in range(steps):
        circuit.rx(kick, range(width))
        for edge in edges:
            circuit.rzz(-np.pi / 2, *edge)
    return circuit


@pytest.fixture(params=["state", "cones", "propagation", "chain"])
def method(request, monkeypatch):
    for name in ("NARROW", "WIDE", "WIDEST"):
        if request.param in ("propagation", "chain"):
            monkeypatch.setattr(models, name, -1)
    if request.param == "propagation":
        monkeypatch.setattr(models, "CHAIN_SHARE", 0)
    if request.param == "chain":
        monkeypatch.setattr(models, "KEPT_TERMS", (1, 1))
    if request.param == "cones":
        monkeypatch.setattr(models, "NARROW", 3)
        monkeypatch.setattr(models, "WIDE", 4)


@pytest.mark.parametrize("seed", range(6))
def test_random_circuits_have_qiskits_values(seed, method):
    circuit, asked = random_circuit(6, 1 + seed, 3, seed=seed), words(np.random.default_rng(seed), 6, 12, "XYZ01+-rl")
    found = model(circuit).values(asked, ONCE, 1e-9, Budget(1e8))
    assert np.allclose(found.value[0], [Statevector(circuit).expectation_value(operator(w, 6)).real for w in asked])
    assert found.error.max() < 1e-7


def test_rows_of_values_through_routing(method):
    rng = np.random.default_rng(0)
    circuit = transpile(efficient_su2(4, entanglement="full", reps=1), coupling_map=CouplingMap.from_line(5))
    rows, asked = rng.uniform(-3, 3, (3, circuit.num_parameters)), words(rng, 5, 8)
    states = [Statevector(circuit.assign_parameters(row)) for row in rows]
    wanted = [[state.expectation_value(operator(word, 5)).real for word in asked] for state in states]
    assert np.allclose(model(circuit, rows).values(asked, rows, 1e-9, Budget(1e8)).value, wanted)


def test_truncation_is_counted_in_the_error(monkeypatch):
    for name, value in {"NARROW": -1, "WIDE": -1, "WIDEST": -1, "KEPT_TERMS": (20, 40), "CHAIN_SHARE": 0}.items():
        monkeypatch.setattr(models, name, value)
    circuit, asked = kicked_ising([(a, (a + 1) % 9) for a in range(9)], 9, 6, 0.3), [((0, "Z"),), ((2, "Y"),)]
    found = model(circuit).values(asked, ONCE, 1e-9, Budget(1e8))
    off = np.abs(found.value[0] - [Statevector(circuit).expectation_value(operator(w, 9)).real for w in asked])
    assert (off > 1e-9).any() and (off <= found.error[0]).all() and found.error[0, 0] < 1


def test_a_wide_lattice_is_within_reach():
    lattice = CouplingMap.from_heavy_hex(7, bidirectional=False)
    circuit = kicked_ising(list(lattice), lattice.size(), 5, 0.6)
    found = model(circuit).values([((24, "Z"),)], ONCE, 1e-4, Budget(1e8))
    assert lattice.size() > 100 and found.error[0, 0] < 1e-4 and 0.1 < found.value[0, 0] < 1


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_clifford_circuit_is_exact(seed):
    circuit = random_clifford_circuit(40, 100 << seed, seed=seed)
    state = StabilizerState(circuit)
    labels = state.clifford.to_labels(mode="S")[:10]
    asked = [tuple((at, letter) for at, letter in enumerate(label[:0:-1]) if letter != "I") for label in labels]
    found = model(circuit).values(asked, ONCE, 1e-9, Budget(1e8))
    assert np.allclose(found.value[0], [int(f"{label[0]}1") for label in labels]) and found.error.max() < 1e-7
    circuit.measure_all()
    certain = model(circuit, sampled=True).parities(ONCE[0], Budget(1e8))
    assert certain is not None
    assert all(abs(state.expectation_value(operator([(b, "Z") for b in on], 40).paulis[0])) == 1 for on in certain)


def dynamic(seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(3, 4)
    for _ in range(14):
        (a, b), bit, kind = rng.permutation(3)[:2].tolist(), int(rng.integers(4)), rng.integers(7 + seed % 3)
        circuit.ry(rng.uniform(0, 3), a)
        if kind < 2:
            circuit.cx(a, b)
        elif kind < 5:
            circuit.measure(a, bit)
        elif kind == 5:
            circuit.reset(b)
        elif kind < 8:
            with circuit.if_test((circuit.clbits[bit], bool(b % 2))) as otherwise:
                circuit.rx(1.0, b) if kind == 6 else circuit.cx(a, b)
            with otherwise:
                circuit.h(a)
        else:
            with circuit.while_loop((circuit.clbits[bit], True)):
                circuit.reset(a), circuit.ry(0.02, a), circuit.measure(a, bit)
    circuit.measure([0, 0, 1], [0, 1, 2])
    return circuit


@pytest.mark.parametrize("seed", range(12))
def test_dynamic_circuits_have_aers_outcomes(seed):
    circuit, shots = dynamic(seed), 4000
    counts = AerSimulator(seed_simulator=seed, max_parallel_threads=1).run(circuit, shots=shots).result().get_counts()
    seen = np.array([counts.get(f"{outcome:04b}", 0) for outcome in range(16)]) / shots
    ready = model(circuit, sampled=True)
    (chances,) = ready.distribution(range(4), ONCE, Budget(1e8)).probabilities
    assert np.isclose(chances.sum(), 1) and (np.abs(seen - chances) <= 5 * np.sqrt((chances + 1e-3) / shots)).all()
    asked = words(np.random.default_rng(seed), 4, 20, "Z01", 4)
    wanted = [chances @ operator(word, 4).to_matrix().diagonal().real for word in asked]
    assert np.allclose(ready.values(asked, ONCE, 1e-9, Budget(1e8)).value[0], wanted, atol=1e-7)


def test_a_measurement_in_a_box_goes_to_its_own_bit():
    circuit, body = QuantumCircuit(3, 3), QuantumCircuit(2, 2)
    body.x(0), body.measure([0, 1], [1, 0])
    circuit.box(body, [2, 0], [1, 2])
    ready = model(circuit, sampled=True)
    assert ready.bits == (1, 2)
    assert np.allclose(ready.distribution(ready.bits, ONCE, Budget(1e8)).probabilities, [[0, 0, 1, 0]])


def test_a_product_formula_in_a_box_is_not_taken_for_exact():
    circuit = QuantumCircuit(1)
    with circuit.box():
        circuit.append(PauliEvolutionGate(SparsePauliOp(["X", "Z"]), 1.0), [0])
    assert model(circuit).ambiguous


def test_what_has_no_value_or_no_budget_is_out_of_reach():
    circuit, rows = QuantumCircuit(1), np.array([[1.0], [0.0]])
    circuit.ry(1 / Parameter("t"), 0)
    ready = model(circuit, rows)
    assert (ready.values([((0, "Z"),)], rows, 1e-9, Budget(1e8)).error[:, 0] >= 1).tolist() == [False, True]
    assert ready.values([((0, "Z"),)], rows, 1e-9, Budget(1)).error.min() >= 1
