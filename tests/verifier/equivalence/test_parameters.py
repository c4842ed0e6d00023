"""Free parameters, probes, kernels and observables."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.quantum_info import SparsePauliOp, Statevector, random_unitary

from provenance import canonical_qasm, load_qasm
from provenance.errors import InputError
from tests.support.equivalence_cases import bound, compiled
from verifier import check_equivalence
from verifier.equivalence import Layout, layout_of

A, B, C = map(Parameter, "abc")


def turns(*angles, measure=False):
    """RX, then RZ, in turn."""
    circuit = QuantumCircuit(1)
    for index, angle in enumerate(angles):
        (circuit.rz if index % 2 else circuit.rx)(angle, 0)
    return circuit.measure_all(inplace=False) if measure else circuit


@pytest.mark.parametrize("width", [4, 40])
def test_a_common_unitary_keeps_the_kernel_only_after_the_map(width):
    fmap, fixed = zz_feature_map(width, entanglement="linear"), QuantumCircuit(width)
    for qubit in range(width - 1):
        fixed.unitary(random_unitary(4, seed=qubit), [qubit, qubit + 1])
    result = check_equivalence(fmap, fmap.compose(fixed), "kernel")
    assert (result.status, result.proof) == ("equivalent", True)
    assert check_equivalence(fmap, fmap.compose(fixed), "unitary").status == "different"
    assert check_equivalence(fmap, fixed.compose(fmap), "kernel").status == "different"
    changed = fmap.copy()
    changed.rz(0.1 * fmap.parameters[0], 0)
    assert check_equivalence(fmap, changed, "kernel").status == "different"


def test_circuits_with_no_parameters_have_no_kernel():
    assert check_equivalence(turns(0.1), turns(2.0), "kernel").status == "undecided"


def test_an_identity_that_rewriting_does_not_know_is_sampled():
    result = check_equivalence(turns((2 * A).sin()), turns(2 * A.sin() * A.cos()), values=[[0.3], [0.4]])
    assert (result.status, result.method, result.proof) == ("equivalent", "probes", False)
    assert not result.covers([[0.3]])


@pytest.mark.parametrize("relation", ["unitary", "outcomes", "kernel"])
def test_a_change_on_one_of_the_runs_rows_is_found(relation):
    rows = np.linspace(0, 1, 1001)[:, None]
    bump = (-1e12 * (A - 0.777) * (A - 0.777)).exp()
    result = check_equivalence(turns(A), turns(A + bump), relation, values=rows)
    assert result.status == "different"
    assert (0.777,) in result.witness.values


def test_probes_follow_the_candidate_and_nothing_else():
    def probe(offset):
        return check_equivalence(turns(A), turns(A, 1 + offset)).witness

    assert probe(0) == probe(0)
    assert probe(0).values != probe(1e-9).values


def test_a_proof_covers_only_values_it_was_bounded_for():
    slope = turns(A * (1 + 1e-7))
    result = check_equivalence(turns(A), slope)
    assert result.covers([[3.0]])
    assert not result.covers([[1e6]])
    assert not result.covers([[np.nan]])
    assert check_equivalence(turns(A), slope, values=[[1e6]]).status == "different"


def test_what_cancels_on_paper_but_not_in_floats_is_not_proved():
    circuit = QuantumCircuit(1)
    for angle in (1e20 * B, A, -1e20 * B):
        circuit.rx(angle, 0)
    other = QuantumCircuit(1)
    for angle in (1e20 * B, 1e20 * A, -1e20 * B - 1e20 * A):
        other.rx(angle, 0)
    assert check_equivalence(circuit, other).status != "equivalent"


def test_a_parameter_with_a_zero_weight_is_not_mistaken_for_the_other():
    assert check_equivalence(turns(A + 0 * B), turns(B + 0 * A)).status == "different"
    assert check_equivalence(turns(A + 0 * B, B), turns(A, B)).status == "equivalent"


def test_functions_with_a_domain():
    circuit = turns(A.arccos(), A.log() / B)
    assert check_equivalence(circuit, compiled(circuit), values=[[0.5, 2]]).method == "rewriting"
    assert check_equivalence(circuit, circuit, values=[[1.5, 2]]).status == "undecided"
    assert check_equivalence(circuit, turns(A.arcsin(), A.log() / B)).status == "different"


def test_parameters_match_in_binding_order():
    assert check_equivalence(turns(A, B), turns(B, C)).parameters == (0, 1)
    assert check_equivalence(turns(A, B), turns(B, A)).status == "different"


def test_a_dropped_parameter_is_inferred_when_names_are_lost():
    circuit = QuantumCircuit(2)
    circuit.rx(A, 0)
    circuit.rz(B, 0)
    circuit.rx(C, 1)
    circuit.measure_all()
    short = circuit.copy()
    del short.data[1]
    for convert in (lambda c: c, lambda c: load_qasm(canonical_qasm(c))):
        result = check_equivalence(convert(circuit), convert(short), "outcomes", values=[[0.1, 0.2]])
        assert (result.status, result.parameters) == ("equivalent", (0, 2))
        assert check_equivalence(convert(circuit), convert(short), "unitary").status != "equivalent"


def test_names_decide_which_parameter_was_dropped():
    reference = turns(A, B, measure=True)
    assert check_equivalence(reference, turns(A, measure=True), "outcomes").status == "equivalent"
    assert check_equivalence(reference, turns(B, measure=True), "outcomes").status == "different"


def test_an_added_parameter_must_have_no_effect():
    result = check_equivalence(turns(A, measure=True), turns(A, B, measure=True), "outcomes")
    assert (result.status, result.parameters) == ("equivalent", (0, None))
    assert check_equivalence(turns(A), turns(A, B)).status == "different"


@pytest.mark.parametrize("values", [[[1, 2, 3]], [["x", "y"]], [[1j, 2]], [[1, 2], [3]]])
def test_values_of_the_wrong_form(values):
    with pytest.raises(InputError, match="values"):
        check_equivalence(turns(A, B), turns(A, B), values=values)


@pytest.mark.parametrize("width", [5, 40])
def test_observables(width):
    circuit = efficient_su2(width, reps=1)
    isa = compiled(circuit)
    layout = layout_of(isa)
    seen = SparsePauliOp.from_sparse_list([("ZZ", [0, 1], 2.0), ("Y", [2], -1.0)], width)

    def check(candidate, **options):
        return check_equivalence(circuit, candidate, "outcomes", observables=[seen], **{"layout": layout, **options})

    assert check(isa, candidate_observables=[seen.apply_layout(isa.layout)]).method == "rewriting"
    assert check(isa, candidate_observables=[-seen.apply_layout(isa.layout)]).status == "different"
    assert check(isa, layout=Layout(layout.initial, layout.final[::-1])).status == "different"
    isa.rz(0.3, layout.final[0])
    assert check(isa).method == "rewriting"
    assert check_equivalence(circuit, isa, "outcomes").status == "different"
    isa.rz(0.3, layout.final[2])
    assert check(isa).witness.quantity == "expectation"


def test_an_expectation_witness_replays():
    circuits = bound(efficient_su2(3), 0), bound(efficient_su2(3), 1)
    observables = [SparsePauliOp("III"), SparsePauliOp(["XYZ", "IYY", "III"], [1, 0.5, 9])]
    witness = check_equivalence(*circuits, "outcomes", observables=observables).witness
    expected = [Statevector(circuit).expectation_value(observables[witness.index]).real for circuit in circuits]
    assert [witness.reference, witness.candidate] == pytest.approx(expected)


@pytest.mark.parametrize("observables", ["ZZZ", [], 5, {"Q": 1}])
def test_observables_of_the_wrong_form(observables):
    with pytest.raises(InputError, match="bservable"):
        check_equivalence(turns(1), turns(1), "outcomes", observables=observables)


def test_huge_angles_do_not_hide_one_between_them():
    reference = zz_feature_map(2)
    candidate, (a, b) = reference.copy(), reference.parameters
    reference.rzz(0.7, 0, 1)
    candidate.rzz(0.7, 0, 1)
    for angle in (1e20 * a, b, -1e20 * a):
        candidate.rz(angle, 0)
    assert check_equivalence(reference, candidate, "kernel").status == "different"


@pytest.mark.parametrize("relation", ["unitary", "outcomes", "kernel"])
@pytest.mark.parametrize(
    ("meant", "angle"),
    [
        (A, A * (-40 - B * B).exp() * (40 + B * B).exp()),
        ((A + B) ** 2, (1e-9 * A + 1e-9 * B) ** 2 * (1e18 + 1e3 * B)),
        (A, A + 1e-13 * ((-37 - B * B).exp() * (24 + B * B).exp()) ** -1),
    ],
    ids=["functions", "polynomial", "pole"],
)
def test_an_angle_that_qiskit_binds_to_another_value_is_not_equivalent(meant, angle, relation):
    """Qiskit takes a tiny factor for zero, however large the next is."""
    reference, candidate = (load_qasm(canonical_qasm(turns(each, B))) for each in (meant, angle))
    row = [0.7, 0.4]
    assert not Statevector(reference.assign_parameters(row)).equiv(Statevector(candidate.assign_parameters(row)))
    assert check_equivalence(reference, candidate, relation, values=[row]).status != "equivalent"


def test_a_final_measurement_does_not_hide_a_phase_from_an_estimator():
    reference, candidate = turns(1.0, measure=True), turns(1.0, 2.0, measure=True)
    assert check_equivalence(reference, candidate, "outcomes", observables="Y").status == "undecided"


def test_terms_do_not_cancel_in_a_function_that_qiskit_binds_to_a_huge_value():
    one = ((-40 - B * B).exp() * (40 + B * B).exp()) ** -1
    reference, candidate, row = turns(A, B), turns(A, B, 0, one * (A + B), 0, -one * A, 0, -one * B), [0.3, 0.9]
    reference, candidate = (load_qasm(canonical_qasm(circuit)) for circuit in (reference, candidate))
    assert not Statevector(reference.assign_parameters(row)).equiv(Statevector(candidate.assign_parameters(row)))
    assert check_equivalence(reference, candidate, values=[row]).status != "equivalent"
