"""Changed circuits, against ground truth from Qiskit's simulator."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import get_standard_gate_name_mapping, zz_feature_map
from qiskit.quantum_info import Operator
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator

from tests.support import equivalence_cases as cases
from verifier import check_equivalence
from verifier.equivalence import TOLERANCE, Layout, layout_of

GATES = [gate for name, gate in sorted(get_standard_gate_name_mapping().items()) if 1 <= gate.num_qubits <= 3]
GATES = [gate for gate in GATES if gate.name not in ("measure", "reset", "delay")]
A, B = Parameter("a"), Parameter("b")
NUMBERS = [0.0, np.pi / 4, np.pi / 2, np.pi, -np.pi / 2, 0.3, 1.7, -2.9]


def judge(case):
    result = check_equivalence(case.reference, case.candidate, case.relation, layout=case.layout, values=case.values)
    truth = cases.true_difference(case)
    if result.status == "equivalent":
        assert truth <= result.bound + 1e-6, case.name
    if result.status == "different":
        witness = result.witness
        assert witness.reference != witness.candidate
        assert cases.replay(case, witness) == pytest.approx((witness.reference, witness.candidate), abs=1e-9), case.name
    if truth > 100 * TOLERANCE:
        assert result.status == "different", case.name
    return result.status


def test_seeded_mutants_and_their_witnesses():
    statuses = [judge(case) for case in cases.mutants(48, wide=False)]
    assert statuses.count("different") > 32


@st.composite
def circuits(draw, angles, size=10):
    circuit = QuantumCircuit(4)
    for gate in draw(st.lists(st.sampled_from(GATES), min_size=1, max_size=size)):
        values = [draw(st.sampled_from(angles)) for _ in gate.params]
        circuit.append(gate.base_class(*values), draw(st.permutations(range(4)))[: gate.num_qubits])
    return circuit


@settings(max_examples=40, phases=[Phase.generate])
@given(st.data(), st.sampled_from(["unitary", "state", "bits", "kernel"]), st.integers(0, 3), st.booleans())
def test_any_gates_with_any_insertion(data, view, level, free):
    free = free or view == "kernel"
    level = min(level, 2) if free else level  # level 3 crashes on an angle whose parameters cancel
    angles = NUMBERS + ([A, -A, 2 * B + 1, A * B, A.sin()] if free else [])
    start = QuantumCircuit(4)
    if free:
        start.ry(A, 0)
        start.rx(B, 1)
    first, second, extra = (data.draw(circuits(angles, size)) for size in (6, 6, 1))
    reference, changed = start.compose(first).compose(second), start.compose(first).compose(extra).compose(second)
    if view == "bits":
        reference, changed = (circuit.measure_all(inplace=False) for circuit in (reference, changed))
    relation = view if view in ("unitary", "kernel") else "outcomes"
    options = {"basis_gates": ["rz", "sx", "cz"], "coupling_map": CouplingMap.from_line(5), "seed_transpiler": 0}
    for source in (reference, changed):
        isa = transpile(source, optimization_level=level, qubits_initially_zero=False, **options)
        if isa.num_parameters == reference.num_parameters:
            status = judge(cases.Case(view, reference, isa, relation))
            assert source is changed or status == "equivalent"


@given(circuits(NUMBERS), st.floats(1e-7, 9e-5), st.integers(0, 3))
def test_the_bound_is_above_the_operator_distance(circuit, angle, qubit):
    nudged = circuit.copy()
    nudged.ry(angle, qubit)
    result = check_equivalence(circuit.compose(circuit), nudged.compose(circuit))
    ours, theirs = Operator(circuit.compose(circuit)).data, Operator(nudged.compose(circuit)).data
    distance = np.linalg.norm(ours * np.sign(np.vdot(ours, theirs)) - theirs, 2)
    assert result.status != "different"
    assert result.status == "undecided" or result.bound >= distance - 1e-12


def test_tiny_changes_add_up():
    def nudged(count):
        circuit = QuantumCircuit(2)
        for _ in range(count):
            circuit.rx(5e-6, 0)
            circuit.cx(1, 0)
            circuit.rx(5e-6, 0)
            circuit.ry(1e-7, 1)
            circuit.cx(1, 0)
        return check_equivalence(QuantumCircuit(2), circuit).status

    assert [nudged(count) for count in (1, 100, 3000)] == ["equivalent", "different", "different"]


def test_roundings_on_many_qubits_are_neither_allowed_nor_called_tampering():
    circuit = QuantumCircuit(40)
    circuit.ry(5e-5, range(40))
    result = check_equivalence(QuantumCircuit(40), circuit)
    assert result.status == "undecided"
    assert "within 1.0e-03" in result.message
    assert check_equivalence(QuantumCircuit(40), circuit, tolerance=2e-3).status == "equivalent"
    assert check_equivalence(QuantumCircuit(40), circuit, tolerance=1e-5).status == "different"


def test_a_phase_on_one_basis_state_of_many_is_not_equivalent():
    circuit = QuantumCircuit(12)
    circuit.mcp(1e-3, list(range(11)), 11)
    assert check_equivalence(QuantumCircuit(12), circuit).status != "equivalent"


@pytest.mark.parametrize("relation", ["unitary", "outcomes"])
def test_a_false_layout_at_device_width(relation):
    circuit = zz_feature_map(60, entanglement="linear")
    isa = cases.compiled(circuit)
    layout = layout_of(isa)
    swapped = (layout.final[1], layout.final[0], *layout.final[2:])
    assert check_equivalence(circuit, isa, relation, layout=Layout(layout.initial, swapped)).status == "different"
    for places in [(0,) * 60, layout.final[1:], (-1, *layout.final[1:])]:
        assert check_equivalence(circuit, isa, relation, layout=Layout(layout.initial, places)).status == "undecided"


def test_a_layout_cannot_excuse_swapped_measurements():
    circuit = cases.bound(zz_feature_map(40, entanglement="linear"))
    crossed = circuit.copy()
    crossed.swap(3, 4)
    circuit, crossed = (c.measure_all(inplace=False) for c in (circuit, crossed))
    layout = Layout(tuple(range(40)), (0, 1, 2, 4, 3, *range(5, 40)))
    for relation in ("outcomes", "unitary"):
        assert check_equivalence(circuit, crossed, relation, layout=layout).status == "different"


def test_a_wide_witness_replays_on_aer():
    circuit = cases.bound(zz_feature_map(50, entanglement="linear"))
    changed = circuit.copy()
    changed.rx(0.2, 25)
    witness = check_equivalence(*(c.measure_all(inplace=False) for c in (circuit, changed)), "outcomes").witness
    shown = {bit: value for bit, value in enumerate(witness.bits[::-1]) if value != "-"}
    for source, stated in ((circuit, witness.reference), (changed, witness.candidate)):
        source.save_probabilities(list(shown))
        chances = AerSimulator(method="matrix_product_state").run(source).result().data()["probabilities"]
        assert chances[int("".join(shown.values())[::-1], 2)] == pytest.approx(stated, abs=1e-6)


def test_a_wide_state_that_only_simulation_can_match():
    chain, fan = QuantumCircuit(60), QuantumCircuit(60)
    for circuit, control in ((chain, lambda qubit: qubit - 1), (fan, lambda qubit: 0)):
        circuit.ry(0.7, 0)
        for qubit in range(1, 60):
            circuit.cry(np.pi, control(qubit), qubit)
        circuit.ry(0.3, range(60))
    assert check_equivalence(chain, fan, "outcomes").status == "equivalent"
    assert check_equivalence(chain, fan, "unitary").status == "different"


@pytest.mark.parametrize("width", [2, 40])
@pytest.mark.parametrize("relation", ["unitary", "outcomes"])
def test_a_borrowed_qubit_must_be_returned_to_zero(relation, width):
    circuit = zz_feature_map(width, entanglement="linear")
    wider = QuantumCircuit(width + 1).compose(circuit)
    wider.t(width)
    wider.cx(width, 0)
    assert check_equivalence(circuit, wider, relation).status == "equivalent"
    wider.x(width)
    assert check_equivalence(circuit, wider, relation).status == "different"
