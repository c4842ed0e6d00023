import math
import operator

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter, ParameterVector
from qiskit.circuit.library import get_standard_gate_name_mapping

from provenance.errors import LimitError
from provenance.qasm import canonical_qasm, load_qasm
from tests.support.qasm import assert_same_matrix, round_trip

WIDTH = 4
X = ParameterVector("x", 12)
GATES = [gate for gate in get_standard_gate_name_mapping().values() if isinstance(gate, Gate)]
NUMBERS = st.floats(-7, 7)
SCALES = st.sampled_from([-1, 2, 3, 0.1, -0.7, math.pi])


def grown(inner):
    """Formulas, as tuples of a function and its operands."""
    binary = st.sampled_from([operator.add, operator.sub, operator.mul])
    unary = [*map(operator.methodcaller, ["sin", "cos", "arctan", "abs"]), lambda a: a**2, lambda a: 2 ** a.sin()]
    return st.one_of(
        st.tuples(binary, inner, inner | SCALES),
        st.tuples(binary, SCALES, inner),
        st.tuples(st.sampled_from(unary), inner),
        st.tuples(st.just(lambda a, b: a / (b.cos() + 2)), inner | SCALES, inner),
        st.tuples(st.just(operator.truediv), inner, SCALES),
    )


FORMULAS = st.recursive(st.sampled_from(["1", "2", "10", "11"]), grown, max_leaves=5)


def rotation(formula, parameters):
    def value(node):
        if isinstance(node, tuple):
            return node[0](*map(value, node[1:]))
        return parameters[int(node)] if isinstance(node, str) else node

    circuit = QuantumCircuit(1)
    circuit.rz(value(formula), 0)
    return circuit


@st.composite
def steps(draw, angles, gates=GATES):
    gate = draw(st.sampled_from(gates))
    gate = gate.base_class(*(draw(angles) for _ in gate.params))
    if 0 < gate.num_qubits < 3 and draw(st.booleans()):
        gate = build([(gate, range(gate.num_qubits))], draw(NUMBERS), gate.num_qubits).to_gate()
    if gate.num_qubits < 3 and draw(st.integers(0, 3)) == 0:
        gate = gate.control(1, ctrl_state=draw(st.integers(0, 1)), annotated=True)
    return gate, draw(st.permutations(range(WIDTH)))[: gate.num_qubits]


def build(program, phase=0.0, width=WIDTH):
    circuit = QuantumCircuit(width, global_phase=phase)
    for gate, qubits in program:
        circuit.append(gate, qubits)
    return circuit


@given(st.lists(steps(NUMBERS | st.sampled_from(list(X))), max_size=6), NUMBERS)
def test_a_circuit_loads_back_with_its_matrix(program, phase):
    circuit = build(program, phase)
    assert_same_matrix(round_trip(circuit), circuit, 1e-8)


@settings(max_examples=300)
@given(FORMULAS)
def test_an_expression_keeps_its_value_whatever_the_names(formula):
    circuit = rotation(formula, X)
    try:
        text = canonical_qasm(circuit)
    except LimitError:
        assume(False)
    loaded, values = load_qasm(text), np.linspace(0.2, 0.9, circuit.num_parameters)
    assert canonical_qasm(loaded) == text
    assert canonical_qasm(rotation(formula, [Parameter(name) for name in "abcdefghijkl"])) == text
    found, expected = (float(c.assign_parameters(values).data[0].params[0]) for c in (loaded, circuit))
    assert found == pytest.approx(expected, rel=1e-12, abs=1e-12)


@given(st.lists(steps(NUMBERS), min_size=2, max_size=8), st.data())
def test_only_the_order_on_each_wire_counts(program, data):
    at = data.draw(st.integers(0, len(program) - 2))
    first, second = program[at : at + 2]
    swapped = [*program[:at], second, first, *program[at + 2 :]]
    disjoint = not set(first[1]) & set(second[1])
    alike = canonical_qasm(build([first])) == canonical_qasm(build([second]))
    assert (canonical_qasm(build(swapped)) == canonical_qasm(build(program))) == (disjoint or alike)


@given(st.floats(allow_nan=False, min_value=-1e308, max_value=1e308))
def test_an_angle_keeps_every_bit(angle):
    circuit = QuantumCircuit(1)
    circuit.rz(angle, 0)
    assert load_qasm(canonical_qasm(circuit)).data[0].params == [angle]
