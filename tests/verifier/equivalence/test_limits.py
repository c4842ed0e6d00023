"""Circuits that cannot be judged are undecided, within the budget."""

import tracemalloc

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import UnitaryGate, quantum_volume, zz_feature_map

from provenance.errors import InputError
from verifier import check_equivalence


def holding(gate):
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits, copy=False)
    return circuit


@pytest.mark.parametrize("relation", ["unitary", "outcomes"])
@pytest.mark.parametrize("gate", ["rz", "rx", "rzz", "crx"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_is_not_even_equivalent_to_itself(value, gate, relation):
    circuit = QuantumCircuit(2)
    getattr(circuit, gate)(value, *range(len(gate) - 1))
    assert check_equivalence(circuit, circuit, relation).status == "undecided"


def test_nan_among_the_values():
    fmap = zz_feature_map(2)
    assert check_equivalence(fmap, fmap, "kernel", values=[[0, 1], [np.nan, 1]]).status == "undecided"


def test_a_gate_is_not_known_by_its_name():
    real, fake = QuantumCircuit(1), Gate("x", 1, [])
    real.x(0)
    assert "'x' is not supported" in check_equivalence(real, holding(fake)).message
    fake.definition = QuantumCircuit(1)
    assert check_equivalence(real, holding(fake)).status == "different"
    fake = Gate("barrier", 1, [])
    fake.definition = real
    assert check_equivalence(QuantumCircuit(1), holding(fake)).status == "different"


def test_a_matrix_that_is_not_unitary():
    circuit = holding(UnitaryGate(np.diag([1, 0.5]), check_input=False))
    assert check_equivalence(QuantumCircuit(1), circuit).status == "undecided"


def doubling(depth):
    gate = Gate("g", 1, [])
    gate.definition = QuantumCircuit(1)
    for _ in range(depth):
        inner, gate = gate, Gate("g", 1, [])
        gate.definition = holding(inner)
        gate.definition.append(inner, [0], copy=False)
    return holding(gate)


def endless():
    circuit = QuantumCircuit(1, 1)
    with circuit.while_loop((0, 0)):
        circuit.x(0)
    circuit.measure(0, 0)
    return circuit


def long_loop():
    circuit = QuantumCircuit(1)
    with circuit.for_loop(range(10**15)):
        circuit.x(0)
    return circuit


def coin_tosses():
    circuit = QuantumCircuit(16, 48)
    for bit in range(48):
        circuit.h(bit % 16)
        circuit.measure(bit % 16, bit)
    return circuit


@pytest.mark.parametrize(
    "make",
    [lambda: doubling(60), lambda: doubling(600), endless, long_loop, coin_tosses, lambda: quantum_volume(40, seed=1)],
    ids=["doubling", "deep", "endless", "long loop", "branching", "entangled"],
)
def test_a_hostile_circuit_ends_with_the_budget(make):
    circuit = make()
    reference = circuit.copy_empty_like()
    if circuit.num_clbits:
        reference.measure(0, 0)
    tracemalloc.start()
    result = check_equivalence(reference, circuit, "outcomes", budget=300_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.status == "undecided"
    assert peak < 400e6


def test_a_long_product_is_not_multiplied_out():
    angle = 1.0
    for index in range(30):
        angle = angle * (0.01 * Parameter(f"x{index}") + 0.5)
    circuit, other = QuantumCircuit(1), QuantumCircuit(1)
    circuit.rx(angle, 0)
    other.h(0)
    other.rz(angle, 0)
    other.h(0)
    assert check_equivalence(circuit, other, budget=50_000).status == "equivalent"


def test_no_budget_is_undecided():
    fmap = zz_feature_map(3)
    result = check_equivalence(fmap, fmap, budget=10)
    assert (result.status, bool(result), result.bound) == ("undecided", False, None)
    assert "budget" in result.message


@pytest.mark.parametrize(
    "options",
    [{"relation": "same"}, {"tolerance": np.nan}, {"tolerance": 2}, {"budget": np.nan}, {"observables": "Z"}],
    ids=str,
)
def test_arguments_of_the_wrong_form(options):
    with pytest.raises(InputError):
        check_equivalence(QuantumCircuit(1), QuantumCircuit(1), **options)
