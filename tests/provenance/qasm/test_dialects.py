"""The OpenQASM that other tools write."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit.library import GlobalPhaseGate
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator

from provenance import canonical_qasm, load_qasm
from provenance.errors import InputError
from provenance.qasm.foreign_gates import FOREIGN

THREE = "OPENQASM 3.0; qubit[3] q; bit[3] c; "
TWO = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[5]; '
BRAKET = {
    "ccnot": "CCNot",
    "cnot": "CNot",
    "cphaseshift": "CPhaseShift",
    "cv": "CV",
    "ecr": "ECR",
    "gpi": "GPi",
    **{f"cphaseshift{bits}": f"CPhaseShift{bits}" for bits in ("00", "01", "10")},
    "gpi2": "GPi2",
    "i": "I",
    "iswap": "ISwap",
    "ms": "MS",
    "phaseshift": "PhaseShift",
    "prx": "PRx",
    "pswap": "PSwap",
    "si": "Si",
    "ti": "Ti",
    "v": "V",
    "vi": "Vi",
    "xx": "XX",
    "xy": "XY",
    "yy": "YY",
    "zz": "ZZ",
}


def same(text, meaning):
    return canonical_qasm(load_qasm(text)) == canonical_qasm(load_qasm(meaning))


@pytest.mark.parametrize("name", BRAKET)
def test_a_gate_of_braket_has_brakets_matrix(name):
    gates = pytest.importorskip("braket.circuits.gates")
    values = [0.37, -1.21, 0.83][: FOREIGN[name].angles if name in FOREIGN else 0]
    theirs = getattr(gates, BRAKET[name])(*values)
    inputs = "".join(f"input float a{i}; " for i in range(len(values)))
    angles = f"({', '.join(f'a{i}' for i in range(len(values)))})" if values else ""
    qubits = ", ".join(f"q[{i}]" for i in range(theirs.qubit_count))
    loaded = load_qasm(f"OPENQASM 3.0; {inputs}qubit[{theirs.qubit_count}] q; {name}{angles} {qubits};")
    for circuit in (loaded, load_qasm(canonical_qasm(loaded))):
        ours = Operator(circuit.assign_parameters(values)).reverse_qargs().data
        np.testing.assert_allclose(ours, theirs.to_matrix(), atol=1e-12)


@pytest.mark.parametrize("call", ["c3x q[3],q[0],q[4],q[1];", "c4x q[4],q[0],q[2],q[3],q[1];", "u0(2) q[1];"])
def test_the_longer_qelib1_reads_as_in_qiskit(call):
    theirs = qasm2.loads(TWO + call, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    assert Operator(load_qasm(canonical_qasm(load_qasm(TWO + call)))) == Operator(theirs)


def test_a_texts_own_definition_comes_first():
    assert Operator(load_qasm("qubit q; gate v a { h a; } v q;")) == Operator(load_qasm("qubit q; h q;"))
    assert Operator(load_qasm("qubit q; gate g a { v a; v a; } g q;")) == Operator(load_qasm("qubit q; x q;"))


def test_qiskits_exported_global_phase():
    circuit = QuantumCircuit(1)
    circuit.h(0)
    circuit.append(GlobalPhaseGate(0.25))
    text = qasm3.dumps(circuit)
    assert Operator(load_qasm(text)) == Operator(circuit)
    # By its empty body the gate does nothing, and under a control that would show.
    with pytest.raises(InputError, match="disagree on the global phase"):
        load_qasm(text + "ctrl @ global_phase(0.5) q[0];")
    with pytest.raises(InputError, match="at least one qubit"):
        load_qasm("gate other(a) { }")


@pytest.mark.parametrize("name", ["input", "output", "angle", "bit", "in", "tau", "true", "box"])
def test_openqasm_2_may_use_the_later_keywords_as_names(name):
    bits = load_qasm(f"{TWO} creg {name}[2]; measure q[3] -> {name}[1]; if ({name}==2) x q[0];")
    assert [register.name for register in load_qasm(canonical_qasm(bits)).cregs] == [name]
    assert same(f"{TWO} qreg {name}[2]; cx {name}[1], q[0];", f"{TWO} qreg r[2]; cx r[1], q[0];")


@pytest.mark.parametrize(("prepare", "seen"), [("", "000"), ("x q[0];", "101"), ("x q[0]; x q[1];", "011")])
def test_bits_compared_with_numbers_in_a_joint_condition(prepare, seen):
    circuit = load_qasm(f"{THREE}{prepare} c = measure q; if (c[0] == 1 && 1 != c[1]) x q[2]; c[2] = measure q[2];")
    assert AerSimulator().run(load_qasm(canonical_qasm(circuit)), shots=8).result().get_counts() == {seen: 8}


def test_a_bare_measurement_collapses_and_writes_no_register():
    assert same(THREE + "measure q[1];", THREE + "bit b; b = measure q[1];")
    assert load_qasm(THREE + "if (c[0]) measure q;").num_clbits == 6


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("float t = 0.3; float u = 2 * t; rx(u) q[0];", "rx(0.6) q[0];"),
        ("input float t; float u = 2 * t; rx(u) q[0];", "input float t; rx(2 * t) q[0];"),
        ("int k = 1; uint[2] j = 2; cx q[k], q[j];", "cx q[1], q[2];"),
        ("angle a = 3 * pi; crx(a) q[0], q[1];", "crx(pi) q[0], q[1];"),
        ("duration d = 10ns; delay[d] q[0];", "delay[10ns] q[0];"),
        ("uint[3] k = 5; if (k == c) x q[0];", "uint[3] k; k = 5; if (k == c) x q[0];"),
    ],
)
def test_a_variable_that_is_set_once(text, meaning):
    assert same(THREE + text, THREE + meaning)


@pytest.mark.parametrize("text", ["float t = 0.3; if (c[0]) t = 0.5; rx(t) q[0];", "float t = float(c); rx(t) q[0];"])
def test_a_variable_that_can_change_is_no_angle(text):
    with pytest.raises(InputError, match="set only where it is declared"):
        load_qasm(THREE + text)
