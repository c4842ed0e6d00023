"""The batched simulator, held against Qiskit, Aer and qiskit-machine-learning."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import RYGate, UnitaryGate, efficient_su2, get_standard_gate_name_mapping, zz_feature_map
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector, random_clifford, random_unitary
from qiskit_aer import AerSimulator
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

from provenance import canonical_qasm, feature_map, fidelity_kernel
from provenance.errors import InputError, LimitError
from provenance.kernels import fidelity as kernel
from provenance.kernels.overlap import overlap_circuit

GATES = [
    gate
    for name, gate in sorted(get_standard_gate_name_mapping().items())
    if name not in ("measure", "reset", "delay") and gate.num_qubits <= 4
]
ANGLES = [
    lambda a, b: a,
    lambda a, b: 0.7,
    lambda a, b: 2 * (np.pi - a) * (np.pi - b),
    lambda a, b: (a / 3).sin() ** 2 - 1 / (b + 1),
    lambda a, b: 2**a + b.exp().log() - (a - b).abs(),
    lambda a, b: (a / 7).arccos() * b.cos() + (b / 7).arcsin() + a.arctan() - (a / 9).tan(),
]


def rows(count, features, seed=0):
    return np.random.default_rng(seed).uniform(0, 2 * np.pi, (count, features))


def by_qiskit(circuit, x, y):
    left, right = (np.array([Statevector(circuit.assign_parameters(row)).data for row in side]) for side in (x, y))
    return np.abs(left.conj() @ right.T) ** 2


@st.composite
def maps(draw):
    x = ParameterVector("x", 2)
    circuit = QuantumCircuit(draw(st.integers(4, 7)))
    for qubit in range(circuit.num_qubits):
        circuit.ry(x[qubit % 2] + qubit, qubit)
    for gate in draw(st.lists(st.sampled_from(GATES), min_size=4, max_size=14)):
        angles = [draw(st.sampled_from(ANGLES))(*x) for _ in gate.params]
        wires = draw(st.permutations(range(circuit.num_qubits)))[: gate.num_qubits]
        circuit.append(gate.base_class(*angles), wires)
    for qubit in draw(st.sets(st.integers(0, circuit.num_qubits - 1))):
        circuit.rx(x[qubit % 2], qubit)
    return circuit


@given(maps())
def test_any_circuit_agrees_with_qiskit(circuit):
    x, y = rows(3, 2), rows(2, 2, seed=1)
    assert np.abs(fidelity_kernel(circuit, x, y) - by_qiskit(circuit, x, y)).max() < 1e-12


@pytest.mark.parametrize("gate", GATES, ids=lambda gate: gate.name)
def test_every_standard_gate_is_simulated_and_uncomputed(gate):
    x = ParameterVector("x", 2)
    circuit = QuantumCircuit(4)
    for layer in range(2):
        for qubit in range(4):
            circuit.u(x[0] + qubit, x[1], layer, qubit)
        if not layer:
            circuit.append(
                gate.base_class(*(x[0] + i * x[1] for i in range(len(gate.params)))), [2, 0, 3, 1][: gate.num_qubits]
            )
    pair = rows(2, 2)
    expected = by_qiskit(circuit, pair, pair)
    assert np.abs(fidelity_kernel(circuit, pair) - expected).max() < 1e-12
    overlap = overlap_circuit(circuit).remove_final_measurements(inplace=False)
    assert Statevector(overlap.assign_parameters(pair.ravel())).probabilities()[0] == pytest.approx(expected[0, 1])


@pytest.mark.parametrize("name", ["zz", "z", "paulixyz"])
def test_the_named_maps_agree_with_aer_and_qiskit_machine_learning(name):
    circuit, x = feature_map(name, 5, reps=2), rows(6, 5)
    ours = fidelity_kernel(circuit, x)
    assert np.abs(ours - FidelityStatevectorKernel(feature_map=circuit).evaluate(x)).max() < 1e-10
    circuit.save_statevector()
    result = AerSimulator().run([circuit.assign_parameters(row) for row in x]).result()
    states = np.array([result.get_statevector(index).data for index in range(len(x))])
    assert np.abs(ours - np.abs(states.conj() @ states.T) ** 2).max() < 1e-10
    assert np.array_equal(ours, ours.T)
    assert (np.diag(ours) == 1).all()


def test_the_named_maps_are_the_papers():
    assert canonical_qasm(feature_map("ZZ", 4)) == canonical_qasm(zz_feature_map(4, reps=1, entanglement="full"))
    assert feature_map("paulixyz", 4).num_nonlocal_gates() == 0
    with pytest.raises(InputError, match="zz, z, paulixyz"):
        feature_map("xx", 4)
    with pytest.raises(InputError, match="at least 2 qubits"):
        feature_map("zz", 1)


def test_an_unentangled_map_is_simulated_at_any_width():
    x = rows(4, 120) / 50
    expected = np.prod(np.cos(x[:, None] - x[None]) ** 2, axis=-1)
    assert np.abs(fidelity_kernel(feature_map("z", 120), x) - expected).max() < 1e-12


def test_a_map_compiled_for_a_wide_device_has_the_same_kernel():
    circuit, x = efficient_su2(4, reps=1), rows(4, 16)
    line = GenericBackendV2(60, coupling_map=[[i, i + 1] for i in range(59)], seed=1)
    compiled = transpile(circuit, line, optimization_level=1, seed_transpiler=1)
    assert np.abs(fidelity_kernel(compiled, x) - by_qiskit(circuit, x, x)).max() < 1e-12


def test_custom_gates_count_by_their_body_and_matrices_exactly():
    x = ParameterVector("x", 2)
    body = QuantumCircuit(2, name="cx")
    body.ry(x[0], 0)
    body.crx(x[1], 0, 1)
    circuit = QuantumCircuit(4)
    circuit.h(3)
    circuit.append(body.to_gate(), [2, 0])
    circuit.append(UnitaryGate(random_unitary(8, seed=1)), [2, 0, 1])
    circuit.append(UnitaryGate(random_unitary(2, seed=2)), [1])
    circuit.barrier()
    circuit.cp(x[0], 3, 1, ctrl_state=0)
    circuit.append(body.to_gate().control(1, annotated=False), [3, 1, 2])
    circuit.append(random_clifford(2, seed=3), [0, 3])
    circuit.append(RYGate(x[1]).inverse(annotated=True).control(2, ctrl_state=1, annotated=True), [1, 3, 0])
    data = rows(4, 2)
    assert np.abs(fidelity_kernel(circuit, data) - by_qiskit(circuit, data, data)).max() < 1e-12


@pytest.mark.parametrize("held", [2**6, 2**9, 2**26])
def test_the_kernel_does_not_depend_on_how_it_is_cut_into_blocks(monkeypatch, held):
    circuit, x, y = feature_map("zz", 6, reps=2), rows(300 if held > 2**9 else 19, 6), rows(5, 6, seed=1)
    expected = fidelity_kernel(circuit, x, np.concatenate([x, y]))
    monkeypatch.setattr(kernel, "HELD_AMPLITUDES", held)
    monkeypatch.setattr("provenance.circuits.statevector.CACHED_AMPLITUDES", held // 2)
    monkeypatch.setattr(kernel, "SLAB", 24)
    assert np.abs(np.hstack([fidelity_kernel(circuit, x), fidelity_kernel(circuit, x, y)]) - expected).max() < 1e-12


def test_only_one_block_of_states_is_held_at_a_time(monkeypatch):
    monkeypatch.setattr(kernel, "HELD_AMPLITUDES", 2**20)
    circuit, x = feature_map("zz", 14), rows(192, 14)
    tracemalloc.start()
    fidelity_kernel(circuit, x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.7 * 16 * 2**20


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2, 3]], "takes 2 features"),
        (np.empty((0, 2)), "takes 2 features"),
        ([[1, 2], [3, np.nan]], "Row 1 has nan in column 1"),
        ([[1, 2], [3]], "real numbers"),
        ([["a", "b"]], "real numbers"),
        ([[1j, 2]], "real numbers"),
    ],
)
def test_bad_rows_are_refused_by_cause(data, message):
    with pytest.raises(InputError, match=message):
        fidelity_kernel(feature_map("z", 2), data)


def test_what_has_no_kernel_is_refused():
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("a").log(), 0)
    with pytest.raises(InputError, match="not a finite real number"):
        fidelity_kernel(circuit, [[-1.0]])
    circuit.measure_all()
    with pytest.raises(InputError, match="has measure"):
        fidelity_kernel(circuit, [[1.0]])


def test_limits_are_met_before_any_work():
    with pytest.raises(kernel.TooWideError, match="entangles more than 24 qubits"):
        fidelity_kernel(zz_feature_map(25, entanglement="linear"), rows(2, 25))
    with pytest.raises(LimitError, match="fewer rows or qubits"):
        fidelity_kernel(feature_map("zz", 24), rows(1000, 24))
    with pytest.raises(LimitError, match="entries"):
        fidelity_kernel(feature_map("z", 1), rows(12_000, 1))


def test_many_gates_on_many_rows_are_refused_before_they_fill_the_memory():
    circuit = QuantumCircuit(1)
    for _ in range(2000):
        circuit.rx(circuit.parameters[0] if circuit.data else Parameter("a"), 0)
    with pytest.raises(LimitError, match="fewer rows or gates"):
        fidelity_kernel(circuit, rows(1, 1), rows(200_000, 1))


def test_the_limit_on_work_counts_the_gates_within_a_layer():
    circuit, gate = feature_map("zz", 20), UnitaryGate(random_unitary(4, seed=1))
    for at in range(6000):
        circuit.append(gate, [at % 20, (at + 1) % 20])
    circuit.rx(circuit.parameters[0], range(20))
    with pytest.raises(LimitError, match="fewer rows or qubits"):
        fidelity_kernel(circuit, rows(200, 20))


def test_huge_angles_do_not_swallow_one_between_them():
    circuit, data = feature_map("zz", 2), rows(4, 2)
    a, b = circuit.parameters
    for angle in (1e20 * a, b, -1e20 * a):
        circuit.rz(angle, 0)
    assert np.abs(fidelity_kernel(circuit, data) - by_qiskit(circuit, data, data)).max() < 1e-12
