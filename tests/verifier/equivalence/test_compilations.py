"""What an honest compiler does is equivalent, at device width."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import AnnotatedOperation, ControlModifier, Parameter
from qiskit.circuit.library import (
    PauliEvolutionGate,
    PermutationGate,
    QFTGate,
    RYGate,
    XGate,
    efficient_su2,
    pauli_feature_map,
    quantum_volume,
    zz_feature_map,
)
from qiskit.quantum_info import SparsePauliOp, random_clifford, random_statevector, random_unitary
from qiskit.synthesis import synth_mcx_n_clean_m15
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDynamicalDecoupling

from provenance import canonical_qasm, load_qasm
from tests.support.equivalence_cases import DEVICES, bound, compiled, map_cases, mqt_cases, target
from verifier import check_equivalence
from verifier.equivalence import layout_of


def stored(circuit):
    return load_qasm(canonical_qasm(circuit))


@pytest.mark.parametrize(
    ("widths", "levels", "devices"),
    [((8,), range(4), DEVICES), ((120,), (1,), DEVICES[1:]), ((30,), (3,), DEVICES[:1])],
)
def test_feature_maps_are_proved(widths, levels, devices):
    for case in map_cases(widths, levels, devices):
        result = check_equivalence(case.reference, case.candidate)
        assert (result.status, result.method, result.proof) == ("equivalent", "rewriting", True), case.name
        assert result.bound < 1e-8


def test_varied_algorithms_keep_their_outcomes():
    sizes = {"bv": [40], "qft": [18], "ghz_dynamic": [30], "grover": [5], "iqpe": [5], "modular_adder": [8]}
    sizes |= {"qaoa": [8], "qpeexact": [26], "randomcircuit": [6], "seven_qubit_steane_code": [13], "wstate": [30]}
    for case in mqt_cases(sizes):
        result = check_equivalence(case.reference, case.candidate, "outcomes")
        assert (result.status, result.proof) == ("equivalent", True), case.name


def heisenberg(width):
    circuit = QuantumCircuit(width)
    for first in [*range(0, width - 1, 2), *range(1, width - 1, 2)] * 2:
        for rotate in (circuit.rxx, circuit.ryy, circuit.rzz):
            rotate(0.3, first, first + 1)
        circuit.ry(0.1 * first, first)
    return circuit


@pytest.mark.parametrize("circuit", [quantum_volume(26, 3, seed=1), heisenberg(40)], ids=["generic", "symmetric"])
def test_resynthesised_blocks_are_proved(circuit):
    result = check_equivalence(circuit, compiled(circuit, "FakeSherbrooke", 3))
    assert (result.status, result.method) == ("equivalent", "rewriting")


def test_delays_and_decoupling_pulses_change_nothing():
    circuit = efficient_su2(30, reps=1).measure_all(inplace=False)
    isa, device = compiled(circuit), target("FakeFez")
    pad = PadDynamicalDecoupling(target=device, dd_sequence=[XGate(), XGate()], skip_reset_qubits=False)
    padded = PassManager([ALAPScheduleAnalysis(target=device), pad]).run(isa)
    assert padded.count_ops()["x"] > 100
    assert check_equivalence(circuit, padded, "outcomes").method == "rewriting"
    del padded.data[next(i for i, item in enumerate(padded.data) if item.name == "sx")]
    assert check_equivalence(circuit, padded, "outcomes").status == "different"


def test_borrowed_qubits_keep_the_outcomes():
    circuit = QuantumCircuit(6, 6)
    circuit.h(range(5))
    circuit.mcx(list(range(5)), 5)
    circuit.measure(range(6), range(6))
    borrowing = QuantumCircuit(9, 6)
    borrowing.h(range(5))
    borrowing.compose(synth_mcx_n_clean_m15(5), inplace=True)
    borrowing.measure(range(6), range(6))
    assert check_equivalence(circuit, compiled(borrowing), "outcomes").proof
    assert check_equivalence(circuit, borrowing, "unitary").status == "equivalent"
    borrowing.data.insert(0, borrowing.data[0].replace(qubits=[borrowing.qubits[6]]))
    assert check_equivalence(circuit, borrowing, "outcomes").status == "different"


def measured(circuit):
    """With no barrier, so that the compiler drops what a measurement cannot see."""
    whole = QuantumCircuit(circuit.num_qubits, circuit.num_qubits).compose(circuit)
    whole.measure(whole.qubits, whole.clbits)
    return whole


def test_a_dropped_diagonal_keeps_the_outcomes_but_not_the_unitary():
    circuit = measured(bound(efficient_su2(30)))
    isa = compiled(circuit)
    assert check_equivalence(circuit, isa, "outcomes").method == "rewriting"
    assert check_equivalence(circuit, isa, "unitary").status == "different"


def test_parameters_that_the_compiler_dropped():
    circuit = measured(efficient_su2(30, reps=1))
    isa = compiled(circuit)
    result = check_equivalence(stored(circuit), stored(isa), "outcomes")
    assert (result.method, result.parameters) == ("rewriting", tuple(range(90)))


@pytest.mark.parametrize("relation", ["unitary", "outcomes", "kernel"])
def test_stored_circuits_are_proved_with_a_stored_layout(relation):
    circuit = pauli_feature_map(24, paulis=["X", "YZ"], entanglement="circular", reps=1)
    isa = compiled(circuit)
    result = check_equivalence(stored(circuit), stored(isa), relation, layout=layout_of(isa))
    assert (result.status, result.method) == ("equivalent", "rewriting")


def test_measurements_and_parameters_stand_in_for_a_lost_layout():
    circuit = zz_feature_map(30, entanglement="circular")
    assert check_equivalence(circuit, stored(compiled(circuit)), "kernel").method == "rewriting"
    circuit.measure_all()
    assert check_equivalence(circuit, stored(compiled(circuit)), "outcomes").method == "rewriting"


def test_a_lost_layout_is_no_difference():
    circuit = zz_feature_map(3)
    result = check_equivalence(circuit, stored(compiled(circuit, initial_layout=[20, 21, 22])))
    assert result.status == "undecided"
    assert "no layout" in result.message


def test_a_compiled_circuit_equals_itself():
    isa = compiled(zz_feature_map(5))
    assert check_equivalence(isa, isa.copy()).method == "identical"


def test_compute_uncompute_is_proved_for_all_pairs_of_rows():
    fmap = zz_feature_map(30, entanglement="linear")
    circuit = fmap.compose(zz_feature_map(30, entanglement="linear", parameter_prefix="y").inverse())
    circuit.measure_all()
    rows = np.random.default_rng(0).uniform(0, 7, (5000, 60))
    result = check_equivalence(circuit, compiled(circuit), "outcomes", values=rows)
    assert (result.method, result.covers(rows)) == ("rewriting", True)


@pytest.mark.parametrize(
    "operation",
    [
        PermutationGate([2, 0, 1]),
        random_clifford(3, seed=1),
        random_unitary(8, seed=1),
        QFTGate(3),
        AnnotatedOperation(RYGate(0.3), ControlModifier(2, ctrl_state=1)),
        XGate().control(2, ctrl_state=2, annotated=False),
        PauliEvolutionGate(SparsePauliOp(["XYZ", "ZZI"]), Parameter("t")),
    ],
    ids=lambda operation: type(operation).__name__,
)
def test_high_level_operations(operation):
    circuit = QuantumCircuit(3)
    circuit.append(operation, [2, 0, 1])
    isa = transpile(circuit, basis_gates=["u", "cx"], seed_transpiler=0, qubits_initially_zero=False)
    assert check_equivalence(circuit, isa).status == "equivalent"
    isa.t(0)
    assert check_equivalence(circuit, isa).status == "different"


def test_initialize():
    circuit = QuantumCircuit(3)
    circuit.initialize(random_statevector(8, seed=2))
    assert check_equivalence(circuit, compiled(circuit), "outcomes").status == "equivalent"
