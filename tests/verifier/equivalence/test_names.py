"""A custom gate means its definition to the prover, the simulator and the writer, whatever it is called."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, ControlModifier, Gate, InverseModifier, Parameter, PowerModifier
from qiskit.circuit.library import CUGate, PermutationGate, RYGate, UnitaryGate
from qiskit.quantum_info import Operator, Statevector, random_clifford, random_unitary

from provenance import fidelity_kernel
from provenance.qasm.standard_gates import STANDARD
from tests.support.qasm import holding, round_trip
from verifier import check_equivalence

MODIFIERS = {
    "control": [ControlModifier(1)],
    "open": [ControlModifier(2, 1)],
    "inverse": [InverseModifier()],
    "root": [PowerModifier(0.5)],
    "all": [PowerModifier(-2), ControlModifier(1), InverseModifier()],
}
WIDTHS = {"h": 1, "sx": 1, "cz": 2, "swap": 2, "mcx": 2, "unitary": 1, "barrier": 1, "measure": 1, "clifford": 2}


def custom(name, width, inner=None):
    body = QuantumCircuit(width, global_phase=0.4)
    body.append(inner or RYGate(0.7), range(inner.num_qubits) if inner else [0])
    body.t(width - 1)
    gate = Gate(name, width, [])
    gate.definition = body
    return gate


def assert_read_as_its_matrix(operation):
    circuit = holding(operation)
    plain = holding(UnitaryGate(Operator(circuit)))
    assert check_equivalence(plain, circuit).status == "equivalent"
    assert Operator(round_trip(circuit)).equiv(Operator(circuit))

    feature_map, x = QuantumCircuit(circuit.num_qubits), Parameter("x")
    feature_map.ry(x, feature_map.qubits)
    feature_map.compose(circuit, inplace=True)
    feature_map.rx(x, feature_map.qubits)
    first, second = (Statevector(feature_map.assign_parameters([value])) for value in (0.9, 2.0))
    assert fidelity_kernel(feature_map, [[0.9], [2.0]])[0, 1] == pytest.approx(abs(first.inner(second)) ** 2)


@pytest.mark.parametrize("modifiers", MODIFIERS)
@pytest.mark.parametrize("name", WIDTHS)
def test_a_name_decides_nothing(name, modifiers):
    gate = custom(name, WIDTHS[name])
    nested = custom("outer", gate.num_qubits, gate)
    for base in (gate, nested):
        assert_read_as_its_matrix(AnnotatedOperation(base, MODIFIERS[modifiers]))
    if name in STANDARD:
        pair = (holding(AnnotatedOperation(each, MODIFIERS[modifiers])) for each in (STANDARD[name], gate))
        assert check_equivalence(*pair).status == "different"


@pytest.mark.parametrize(
    "base",
    [
        CUGate(0.3, 0.5, 0.7, 0.9),
        UnitaryGate(random_unitary(4, seed=1)),
        PermutationGate([1, 2, 0]),
        custom("x", 2, custom("z", 1).control(1, annotated=True)),
    ],
    ids=lambda base: base.name,
)
def test_other_bases_under_a_control(base):
    assert_read_as_its_matrix(AnnotatedOperation(base, ControlModifier(1)))


def test_a_clifford_and_free_parameters():
    assert_read_as_its_matrix(random_clifford(2, seed=1))
    body, x = QuantumCircuit(1, name="rz"), Parameter("x")
    body.ry(x, 0)
    named, right, wrong = holding(body.to_gate().control(1, annotated=True)), QuantumCircuit(2), QuantumCircuit(2)
    right.cry(x, 0, 1)
    wrong.crz(x, 0, 1)
    assert [check_equivalence(each, named).status for each in (right, wrong)] == ["equivalent", "different"]
    start, rows = QuantumCircuit(2), np.array([[0.2], [1.9]])
    start.h(0)
    np.testing.assert_allclose(*(fidelity_kernel(start.compose(each), rows) for each in (named, right)))


@pytest.mark.parametrize(
    "operation",
    [
        AnnotatedOperation(Gate("x", 1, []), ControlModifier(1)),
        AnnotatedOperation(custom("x", 1), PowerModifier(10**9)),
        AnnotatedOperation(STANDARD["cp"], PowerModifier(0.5)),
    ],
)
def test_what_cannot_be_expanded_is_undecided(operation):
    assert check_equivalence(QuantumCircuit(operation.num_qubits), holding(operation)).status == "undecided"
