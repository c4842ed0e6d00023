"""Files as Qiskit exports them and as people type them."""

import math

import numpy as np
import pytest
from click.testing import CliRunner
from qiskit import QuantumCircuit, qasm2, qasm3, transpile
from qiskit import circuit as qc
from qiskit.circuit import library as lib
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Operator

from attest.cli import main
from provenance.errors import InputError
from provenance.qasm import canonical_qasm, circuit_digest, load_qasm, read_circuit
from tests.support.qasm import HEADER, assert_same_matrix, holding, matrix, round_trip

BELL = HEADER + "qubit[2] q;\nbit[2] c;\nh q[0];\nrz(0.5) q[1];\ncx q[0], q[1];\nc = measure q;\n"


def load(body):
    circuit = load_qasm(HEADER + body)
    round_trip(circuit)
    return circuit


def same(one, other):
    return canonical_qasm(load(one)) == canonical_qasm(load(other))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + BELL.replace("\n", "\r\n"),
        BELL.replace("\n", " // it's; a {note}\r"),
        BELL.replace("\n", " "),
        BELL.replace(" ", "\t/* x q[0];\n */").replace(",", " , "),
        BELL.replace(HEADER, ""),
        BELL.replace("c = measure q", "measure q[0] -> c[0]; measure q[-1] -> c[1]"),
        BELL.replace("bit[2] c;", "").replace("c = m", "bit[2] c = m"),
        BELL.replace("qubit[2] q;", "")
        .replace("q[0]", "$0")
        .replace("q[1]", "$1")
        .replace("c = measure q", "c[0] = measure $0; c[1] = measure $1"),
        BELL.replace("qubit[2] q;", "const int n = 1; qubit a; qreg b[n]; let q = a ++ b;"),
        BELL.replace("0.5", "5_0.E-2"),
    ],
)
def test_spelling_does_not_matter(text, tmp_path):
    (tmp_path / "c.qasm").write_bytes(text.encode())
    assert circuit_digest(read_circuit(tmp_path / "c.qasm")) == circuit_digest(load_qasm(BELL))


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-2**2", -4),
        ("2**3**2", 512),
        ("2**-1", 0.5),
        ("1-2-3", -4),
        ("8/2/2*3", 6),
        ("7%4+0x10+0b11+0o7", 29),
        ("π/2 - τ", -1.5 * math.pi),
        ("sqrt(4)*arccos(0)", math.pi),
        ("pow(2, 3) + floor(1.5) + mod(5, 3)", 11),
        (".5e1", 5),
    ],
)
def test_arithmetic_follows_the_specification(formula, value):
    assert load(f"qubit q; rz({formula}) q;").data[0].params == [pytest.approx(value)]


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("h q;", "h q[0]; h q[1]; h q[2]; h q[3];"),
        ("cx q[0], q[1:2];", "cx q[0], q[1]; cx q[0], q[2];"),
        ("cx q[{3, 2}], q[:1];", "cx q[3], q[0]; cx q[2], q[1];"),
        ("x q[-1:-2:0];", "x q[3]; x q[1];"),
        ("barrier;", "barrier q[3], q;"),
        ("delay[2 us] q[0:1];", "barrier q[0:1]; delay[2.0µs] q[0]; delay[2us] q[1];"),
        ("ctrl @ ctrl @ x q[0], q[1], q[2];", "ccx q[0], q[1], q[2];"),
        ("negctrl @ cx q[0], q[1], q[2];", "negctrl @ ctrl @ x q[0], q[1], q[2];"),
        ("for int i in [0:2] cx q[i], q[i + 1];", "cx q[0], q[1]; cx q[1], q[2]; cx q[2], q[3];"),
        (
            "input array[float[64], 2] v; for uint i in {1, 0} { ry(v[i]) q[0]; }",
            "input angle b; input float a; ry(a) q[0]; ry(b) q[0];",
        ),
        ('bit[2] c; if (c == "10") x q[0];', "bit[2] c; if (c == 2) { x q[0]; }"),
        ("bit[2] c; if (c[1] == 0) x q[0];", "bit[2] c; if (!c[1]) { x q[0]; }"),
    ],
)
def test_shorthand_means_its_long_form(short, long):
    assert same("qubit[4] q;" + short, "qubit[4] q;" + long)


def test_modifiers_apply_from_the_inside_out():
    circuit = load(
        "gate g(t) a { rx(t) a; gphase(t); s a; } qubit[3] q; negctrl @ inv @ ctrl @ pow(2) @ g(0.3) q[0], q[1], q[2];"
    )
    base = np.exp(0.3j) * lib.SGate().to_matrix() @ lib.RXGate(0.3).to_matrix()
    expected = np.eye(8, dtype=complex)
    expected[2::4, 2::4] = np.linalg.inv(base @ base)
    np.testing.assert_allclose(matrix(circuit), expected, atol=1e-12)
    assert_same_matrix(load("qubit q; pow(0.5) @ x q;"), holding(lib.SXGate()))


@pytest.mark.parametrize("dumps", [qasm3.dumps, qasm2.dumps])
def test_every_standard_gate_survives_qiskits_exporters(dumps):
    circuit = QuantumCircuit(4)
    for gate in lib.get_standard_gate_name_mapping().values():
        if isinstance(gate, qc.Gate) and gate.num_qubits:
            circuit.append(gate.base_class(*[0.1, 0.7, -1.9, 2.3][: len(gate.params)]), range(gate.num_qubits))
    loaded = load_qasm(dumps(circuit))
    assert Operator(loaded).equiv(circuit)
    assert {"ecr", "rzx", "ryy", "iswap"} <= loaded.count_ops().keys()


def test_an_exported_compiled_circuit_has_the_digest_of_the_original():
    circuit = lib.efficient_su2(4).assign_parameters(np.linspace(0.1, 3, 32))
    circuit.measure_all()
    circuit = transpile(
        circuit, basis_gates=["rz", "sx", "ecr"], coupling_map=[[0, 1], [2, 1], [2, 3]], seed_transpiler=1
    )
    circuit.global_phase = 0  # the exporter drops it
    assert circuit_digest(load_qasm(qasm3.dumps(circuit, disable_constants=True))) == circuit_digest(circuit)


def test_exported_control_flow_loads():
    circuit = QuantumCircuit(2, 2)
    circuit.measure(0, 0)
    with circuit.switch(circuit.cregs[0]) as case, case(1, 2), circuit.for_loop(range(3)) as i:
        circuit.rx(i, 1)
    with circuit.while_loop(expr.logic_or(circuit.clbits[0], circuit.clbits[1])), circuit.for_loop([2, 5]):
        circuit.measure(1, 1)
    assert canonical_qasm(load_qasm(qasm3.dumps(circuit))) == canonical_qasm(circuit)


def test_an_exported_vector_binds_in_its_own_order():
    circuit = lib.real_amplitudes(3, reps=4)
    circuit.rx(circuit.parameters[11].sin() + circuit.parameters[2] ** 2, 0)
    assert_same_matrix(load_qasm(qasm3.dumps(circuit)), circuit)


def test_inputs_bind_as_declared_even_if_unused():
    circuit = load("input float z; input float unused; input float a; qubit q; rx(a) q; ry(z) q;")
    assert [item.params for item in circuit.assign_parameters([1, 2, 3])] == [[3], [1]]


@pytest.mark.parametrize(
    ("text", "gate"),
    [
        ("gate h a { x a; } qubit q; h q;", lib.XGate()),
        (HEADER + "gate rzz(t) a, b { crz(t) a, b; } qubit[2] q; rzz(0.3) q[0], q[1];", lib.CRZGate(0.3)),
        (HEADER + "gate unitary a { y a; } qubit q; unitary q;", lib.YGate()),
        (
            "gate cx a, b { cz a, b; } gate dcx q0, q1 { cx q0, q1; cx q1, q0; } qubit[2] q; dcx q[0], q[1];",
            lib.RZZGate(0),
        ),
    ],
)
def test_a_familiar_name_means_the_body_in_the_file(text, gate):
    circuit = load_qasm(text)
    assert circuit.data[0].name.startswith("qasm_")
    assert Operator(transpile(circuit, basis_gates=["u", "cx"])).equiv(gate)


def test_a_late_include_cannot_make_a_redefined_gate_standard():
    with pytest.raises(InputError, match="already defined"):
        load_qasm('gate h a { x a; } include "stdgates.inc"; gate sxdg q0 { h q0; sdg q0; h q0; } qubit q; sxdg q;')


def test_openqasm_2_has_its_own_arithmetic():
    circuit = load_qasm('OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; u1(1/2 + 2^3*ln(1) + 3^2) q[0];')
    assert circuit.data[0].params == [9.5]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("rx(1/2) q[0];", "Write 1.0/2"),
        ("rx(2^2) q[0];", r"\*\*"),
        ("rx(1e999) q[0];", "finite"),
        ("rx(1/0.0) q[0];", "division"),
        ("rx(t) q[0];", "t is not declared"),
        ("rx(c) q[0];", "c is not a number"),
        ("rx(__import__('os')) q[0];", "Expected an expression"),
        ("h q[0]; rx q[0];", "takes 1 parameters"),
        ("h q[0]; cx q[0];", "acts on 2 qubits"),
        ("cx q[0], q[0];", "same qubit twice"),
        ("h q[2];", "out of range"),
        ("h c[0];", "not a register of qubits"),
        ("h $0;", "physical"),
        ("H q[0];", "H is not defined"),
        ("h q[0] x q[1];", "Expected ';'"),
        ("c[0] = measure q;", "cannot be measured"),
        ("gate h a { x a; }", "already defined"),
        ("gate g a { g a; }", "before its definition ends"),
        ("gate g a { reset a; }", "only call gates"),
        ("gate g a { x q[0]; } g q[1];", "q is not declared"),
        ("input float t; gate g a { rx(t) a; } g q[1];", "t is not declared"),
        ("gate g a { U(1, 2, 3) a; } ctrl @ g q[0], q[1];", "global phase"),
        ("opaque save_statevector a; save_statevector q[0];", "no body"),
        ('include "../secret.inc";', "Only stdgates.inc"),
        ("#pragma braket noise bit_flip(0.1) q[0]", "pragma"),
        ("@noisy\nh q[0];", "@noisy"),
        ("def f() { }", "def"),
        ("@note \x1b[2J\nbox { }", "control character"),
        ("int switch_dummy; switch_dummy = c; c = measure q; switch (switch_dummy) { default { } }", "just before"),
        ("break;", "needs a loop"),
        ("bit[1] c;", "already declared"),
        ("delay[-1ns] q[0];", "negative"),
        ("input float _x_10_; input float _x_2_;", "ambiguous"),
        ("/* h q[0];", "Expected"),
        ('@qattest.data {"kind":"unitary","matrix":[[2,0],[0,0],[0,0],[1,0]]}\ndefcal g a {} g q[0];', "unitary"),
    ],
)
def test_a_fault_is_named_with_its_line(body, message):
    with pytest.raises(InputError, match=f"^Line [345]: .*{message}"):
        load_qasm(f"{HEADER}qubit[2] q; bit[2] c;\n{body}")


def test_the_commands_print_the_text_and_its_digest(tmp_path):
    source, out = tmp_path / "bell.qasm", tmp_path / "out.qasm"
    source.write_text(BELL)

    def run(*arguments):
        return CliRunner().invoke(main, ["circuit", *map(str, arguments)])

    digest = circuit_digest(load_qasm(BELL))
    assert run("canon", source).stdout == canonical_qasm(load_qasm(BELL))
    assert run("hash", source).stdout == digest + "\n"
    assert run("canon", source, "--out", out).exit_code == 0
    assert run("hash", source, out).stdout == f"{digest}  {source}\n{digest}  {out}\n"
    assert run("canon", out, "--out", source).exit_code == 2
    assert source.read_text() == BELL
    for data, message in ((b"QISKIT\x0d\xff", "not UTF-8"), (b"", "empty"), (b"qubit q;\nh r;", "Line 2")):
        source.write_bytes(data)
        result = run("hash", source)
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr and "bell.qasm" in result.stderr
