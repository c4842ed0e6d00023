"""A circuit that is changed between two jobs is never recorded as it was before."""

import random

import pytest
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import CXGate, RXGate, RYGate

from provenance.jobs import recent
from provenance.qasm import canonical_qasm

A, B = Parameter("a"), Parameter("b")


def circuit():
    made = QuantumCircuit(3, 2)
    made.rx(0.5, 0)
    made.rx(A * 1e-18, 1)
    made.rx(B, 2)
    made.cx(0, 1)
    made.barrier()
    made.measure([0, 1], [0, 1])
    return made


def swap(at, **parts):
    return lambda made: made.data.__setitem__(at, made.data[at].replace(**parts))


def own_gate(made):
    gate = Gate("rx", 1, [0.5])
    gate.definition = QuantumCircuit(1)
    swap(0, operation=gate)(made)


CHANGES = [
    swap(0, operation=RXGate(0.5 + 1e-16)),
    swap(0, operation=RYGate(0.5)),
    swap(1, operation=RXGate(A * 2e-18)),
    swap(2, operation=RXGate(Parameter("_"))),
    swap(3, operation=CXGate(ctrl_state=0)),
    own_gate,
    lambda made: swap(3, qubits=made.qubits[1::-1])(made),
    lambda made: swap(5, clbits=made.clbits[1:2])(made),
    lambda made: made.assign_parameters([0.1] * made.num_parameters, inplace=True),
    lambda made: made.add_register(ClassicalRegister(1, f"r{made.num_clbits}")),
    lambda made: setattr(made, "global_phase", made.global_phase + 0.25),
    lambda made: made.reset(2),
]


@pytest.mark.parametrize("first", range(len(CHANGES)))
def test_every_change_reaches_the_text(first):
    made = circuit()
    before = recent.written(made)
    assert recent.written(made) is before
    CHANGES[first](made)
    assert recent.written(made).text != before.text
    for change in random.Random(first).sample(CHANGES, 5):
        change(made)
        found = recent.written(made)
        assert (found.text.decode(), found.parameters) == (canonical_qasm(made), [p.name for p in made.parameters])
