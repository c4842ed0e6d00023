"""Simulation, kernels and equivalence read every spelling of a circuit alike."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import Statevector

from provenance import canonical_qasm, fidelity_kernel, load_qasm
from provenance.errors import InputError, LimitError
from provenance.kernels.overlap import overlap_circuit
from verifier import check_equivalence

X = ParameterVector("x", 2)
ROWS = np.random.default_rng(0).uniform(-2, 2, (4, 2))


def grow(nested, plain, random, depth=0, counters=()):
    """Add the same random gates to both: to `nested` in boxes, loops and definitions, and to `plain` bare."""
    for kind in random.integers(5 if depth < 3 else 2, size=3):
        a, b = map(int, random.permutation(3)[:2])
        if kind < 2:
            angle = X[kind] * (1 + sum(counters)) + 0.3
            nested.ry(angle, a), nested.cx(a, b)
            plain += [(angle, a, b)]
        elif kind == 2:
            with nested.box():
                grow(nested, plain, random, depth + 1, counters)
        elif kind == 3:
            body = []
            with nested.for_loop((2, 5), Parameter(f"i{depth}")) as counter:
                grow(nested, body, random, depth + 1, (*counters, counter))
            plain += [(e.bind({counter: v}, allow_unknown_parameters=True), *on) for v in (2, 5) for e, *on in body]
        else:
            inner = QuantumCircuit(2, name="swap")
            inner.ry(0.7, 1), inner.barrier(), inner.cx(1, 0)
            nested.append(inner.to_instruction(), [b, a])
            plain += [(X[0] * 0 + 0.7, a, b)]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("read", [lambda c: c, lambda c: load_qasm(canonical_qasm(c))], ids=["built", "loaded"])
def test_boxes_loops_and_definitions_mean_their_gates(seed, read):
    nested, plain, listed = QuantumCircuit(3), QuantumCircuit(3), []
    for circuit in (nested, plain):
        circuit.rx(X[0], range(3)), circuit.rz(X[1], 1)
    grow(nested, listed, np.random.default_rng(seed))
    for angle, a, b in listed:
        plain.ry(angle, a), plain.cx(a, b)
    nested = read(nested)
    wanted = np.array([Statevector(plain.assign_parameters(row)).data for row in ROWS])
    kernel = np.abs(wanted.conj() @ wanted.T) ** 2
    assert np.allclose(fidelity_kernel(nested, ROWS), kernel)
    overlap = overlap_circuit(nested).remove_final_measurements(inplace=False).assign_parameters(ROWS[:2].ravel())
    assert np.isclose(Statevector(overlap).probabilities()[0], kernel[0, 1])
    assert check_equivalence(plain, nested).status == "equivalent"


def test_a_loop_that_may_stop_early_is_never_unrolled():
    circuit = QuantumCircuit(1)
    with circuit.for_loop(range(3)):
        circuit.rx(X[0], 0), circuit.break_loop()
    assert check_equivalence(circuit, circuit).status == "undecided"
    with pytest.raises(InputError, match="break_loop"):
        fidelity_kernel(circuit, [[0.1]])


def test_an_endless_loop_is_refused_before_it_is_unrolled():
    circuit = QuantumCircuit(1)
    circuit.rx(X[0], 0)
    circuit.for_loop(range(10**12), None, QuantumCircuit(1), [0], [])
    with pytest.raises(LimitError, match="steps of work"):
        fidelity_kernel(circuit, [[0.1]])
