"""Mid-circuit measurement, reset and control flow."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit.classical import expr
from qiskit.circuit.library import CXGate, HGate, RYGate, RZGate, SXGate, XGate, YGate, ZGate
from qiskit.quantum_info import Operator, Statevector

from tests.support.equivalence_cases import compiled
from verifier import check_equivalence

ONE_QUBIT = [HGate(), XGate(), YGate(), ZGate(), SXGate(), RYGate(0.7), RYGate(-0.7), RZGate(0.7)]
CONDITIONS = [
    (lambda c: (c[0], 1), lambda r: r & 1),
    (lambda c: (c[1], 0), lambda r: not r & 2),
    (lambda c: (c, 2), lambda r: r == 2),
    (lambda c: expr.bit_xor(c[0], c[1]), lambda r: r in (1, 2, 5, 6)),
    (lambda c: expr.equal(c[0], c[1]), lambda r: r in (0, 3, 4, 7)),
    (lambda c: expr.logic_or(c[0], expr.logic_not(c[2])), lambda r: r not in (4, 6)),
    (lambda c: expr.less(expr.bit_not(c), 5), lambda r: r > 2),
    (lambda c: expr.index(expr.shift_left(c, 1), 2), lambda r: r & 2),
]
QUBIT, GATE = st.integers(0, 2), st.sampled_from(ONE_QUBIT)
STEP = st.one_of(
    st.tuples(st.just("gate"), QUBIT, GATE),
    st.tuples(st.just("cx"), QUBIT),
    st.tuples(st.just("measure"), QUBIT, QUBIT),
    st.tuples(st.just("reset"), QUBIT),
    st.tuples(st.just("if"), QUBIT, st.sampled_from(CONDITIONS), GATE, st.none() | GATE),
)
OPENING = [("gate", q, RYGate(1 + q / 2)) for q in range(3)] + [("cx", 0), ("measure", 0, 0), ("measure", 1, 1)]
CLOSING = [("gate", 2, SXGate()), ("measure", 2, 2), ("measure", 0, 0)]


def build(steps):
    circuit = QuantumCircuit(3, 3)
    for kind, qubit, *rest in steps:
        if kind == "if":
            with circuit.if_test(rest[0][0](circuit.cregs[0])) as otherwise:
                circuit.append(rest[1], [qubit])
            if rest[2]:
                with otherwise:
                    circuit.append(rest[2], [qubit])
        elif kind == "cx":
            circuit.cx(qubit, (qubit + 1) % 3)
        elif kind == "gate":
            circuit.append(rest[0], [qubit])
        else:
            getattr(circuit, kind)(qubit, *rest)
    return circuit


def outcomes(steps):
    branches = [(0, Statevector.from_int(0, 8))]
    for kind, qubit, *rest in steps:
        after = []
        for record, state in branches:
            if kind in ("measure", "reset"):
                for value in (0, 1):
                    matrix = np.outer(np.eye(2)[value if rest else 0], np.eye(2)[value])
                    if (kept := state.evolve(Operator(matrix), [qubit])).data.any():
                        after.append((record & ~(1 << rest[0]) | value << rest[0] if rest else record, kept))
            elif kind == "cx":
                after.append((record, state.evolve(CXGate(), [qubit, (qubit + 1) % 3])))
            else:
                gate = rest[0] if kind == "gate" else rest[1] if rest[0][1](record) else rest[2]
                after.append((record, state.evolve(gate, [qubit]) if gate else state))
        branches = after
    chances = Counter()
    for record, state in branches:
        chances[record] += np.linalg.norm(state.data) ** 2
    return chances


@settings(max_examples=80)
@given(st.lists(STEP, min_size=2, max_size=6), STEP, st.sampled_from(["replace", "insert", "exchange"]), st.data())
def test_any_feed_forward_against_a_plain_simulation(steps, other, change, data):
    place = data.draw(st.integers(0, len(steps) - 2))
    middle = {"replace": [other, steps[place + 1]], "insert": [other, *steps[place : place + 2]]}
    changed = steps[:place] + middle.get(change, steps[place : place + 2][::-1]) + steps[place + 2 :]
    both = [OPENING + side + CLOSING for side in (steps, changed)]
    result = check_equivalence(*map(build, both), "outcomes")
    ours, theirs = map(outcomes, both)
    distance = sum(abs(ours[record] - theirs[record]) for record in range(8)) / 2
    assert result.status == ("equivalent" if distance < 1e-4 else "different")
    if witness := result.witness:
        record = int(witness.bits, 2)
        assert (witness.reference, witness.candidate) == pytest.approx((ours[record], theirs[record]))


def teleportations(count, correction="z"):
    circuit = QuantumCircuit(2 * count + 1, 2 * count + 1)
    circuit.ry(0.8, 0)
    for source in range(0, 2 * count, 2):
        circuit.h(source + 1)
        circuit.cx(source + 1, source + 2)
        circuit.cx(source, source + 1)
        circuit.h(source)
        circuit.measure([source, source + 1], [source, source + 1])
        with circuit.if_test((source + 1, 1)):
            circuit.x(source + 2)
        with circuit.if_test((source, 1)):
            getattr(circuit, correction)(source + 2)
        circuit.reset(source)
    circuit.h(2 * count)
    circuit.measure(2 * count, 2 * count)
    return circuit


def test_feed_forward_is_proved_at_device_width():
    result = check_equivalence(teleportations(25), compiled(teleportations(25)), "outcomes")
    assert (result.status, result.method) == ("equivalent", "rewriting")
    assert check_equivalence(teleportations(25), teleportations(25, "s"), "outcomes", budget=1e6).status == "undecided"
    assert check_equivalence(teleportations(2), teleportations(2, "s"), "outcomes").status == "different"


def test_a_condition_is_a_controlled_gate():
    def pair(angle):
        circuit = QuantumCircuit(2, 2)
        circuit.h([0, 1])
        if angle:
            circuit.cry(angle, 0, 1)
        circuit.measure(0, 0)
        if not angle:
            with circuit.if_test((0, 1)):
                circuit.ry(0.5, 1)
        circuit.measure(1, 1)
        return circuit

    for relation in ("outcomes", "unitary"):
        assert check_equivalence(pair(None), pair(0.5), relation).status == "equivalent"
        assert check_equivalence(pair(None), pair(-0.5), relation).status == "different"


def test_a_reset_counts_for_the_unitary_alone():
    reset = QuantumCircuit(1)
    reset.reset(0)
    assert check_equivalence(QuantumCircuit(1), reset, "outcomes").status == "equivalent"
    assert check_equivalence(QuantumCircuit(1), reset, "unitary").status == "different"


def test_loops_and_switches():
    plain = QuantumCircuit(2, 2)
    plain.ry(0.6, 1)
    plain.measure([0, 1], [0, 1])

    def looped(turns):
        circuit = QuantumCircuit(2, 2)
        circuit.h(0)
        circuit.measure(0, 0)
        with circuit.while_loop((0, 1)):
            circuit.h(0)
            circuit.measure(0, 0)
        with circuit.switch(circuit.cregs[0]) as case:
            with case(1, 2):
                circuit.x(1)
            with case(case.DEFAULT), circuit.for_loop(range(turns)) as step:
                circuit.ry(0.1 * step, 1)
        circuit.measure(1, 1)
        return circuit

    assert check_equivalence(plain, looped(4), "outcomes").status == "equivalent"
    assert check_equivalence(plain, looped(5), "outcomes").status == "different"
