import hashlib
import math

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, transpile
from qiskit import circuit as qc
from qiskit.circuit import library as lib
from qiskit.circuit.classical import expr, types
from qiskit.quantum_info import SparseObservable, SparsePauliOp, Statevector, random_clifford, random_unitary
from qiskit.synthesis import LieTrotter, MatrixExponential, QDrift, SuzukiTrotter

from provenance.errors import InputError, LimitError
from provenance.qasm import canonical_qasm, circuit_digest, load_qasm
from provenance.qasm.standard_gates import DEFINITIONS, STANDARD
from tests.support.qasm import HEADER, assert_same_matrix, holding, matrix, round_trip

A, B = qc.Parameter("a"), qc.Parameter("b")
GATES = {name: gate for name, gate in lib.get_standard_gate_name_mapping().items() if isinstance(gate, qc.Gate)}
H = SparsePauliOp(["XYI", "IZZ", "YII"], [0.3, -0.7, 1.1])
NEXT = math.nextafter(0.3, 1)


def custom(angle=0.3, name="mine", phase=0.25):
    body = QuantumCircuit(2, name=name, global_phase=phase)
    body.h(1)
    body.crx(angle, 1, 0)
    return body.to_gate()


def nested(angle):
    body = QuantumCircuit(3)
    body.append(custom(angle), [2, 0])
    body.append(custom(2 * angle + B), [0, 1])
    return body.to_gate()


def test_the_text_is_pinned():
    circuit = QuantumCircuit(3, global_phase=0.5)
    circuit.rzz(2 * (math.pi - B) * (math.pi - A), 2, 1)
    circuit.rx(0.1, 0)
    circuit.measure_all()
    text = HEADER + (
        "gate rzz(a0) q0, q1 { cx q0, q1; rz(a0) q1; cx q0, q1; }\n"
        "input float[64] p0;\ninput float[64] p1;\nqubit[3] q;\nbit[3] meas;\ngphase(0.5);\nrx(0.1) q[0];\n"
        "rzz(2.0*(p0 - 3.141592653589793)*(p1 - 3.141592653589793)) q[2], q[1];\nbarrier q[0], q[1], q[2];\n"
        "meas[0] = measure q[0];\nmeas[1] = measure q[1];\nmeas[2] = measure q[2];\n"
    )
    assert canonical_qasm(circuit) == text
    assert circuit_digest(circuit) == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize("name", GATES)
def test_a_standard_gate_loads_as_itself(name):
    circuit = holding(GATES[name].base_class(*[0.1, 0.7, -1.9, 2.3][: len(GATES[name].params)]))
    assert round_trip(circuit) == circuit


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_written_definition_is_exact_for_another_reader(name):
    gate = STANDARD[name].base_class(*[0.1, 0.7, -1.9][: len(STANDARD[name].params)])
    text = canonical_qasm(holding(gate)).replace(f"gate {name}", "gate other").replace(f"\n{name}", "\nother")
    assert_same_matrix(qasm3.loads(text), holding(gate))
    assert_same_matrix(load_qasm(text), holding(gate))


OPERATIONS = {
    "custom": custom,
    "symbolic": lambda: custom(A * B, phase=A / 2),
    "nested": lambda: nested(A),
    "cancelled parameter": lambda: custom(A - A + B),
    "named like a standard gate": lambda: custom(name="cx"),
    "open control": lambda: lib.CCXGate(ctrl_state=1),
    "open cu": lambda: lib.CUGate(0.1, 0.2, 0.3, A, ctrl_state=0),
    "controlled cu": lambda: lib.CUGate(0.1, 0.2, 0.3, 0.4).control(1, annotated=True),
    "c3x": lib.C3XGate,
    "mcx": lambda: lib.MCXGate(4, ctrl_state=0b0010),
    "mcp": lambda: lib.MCPhaseGate(A, 2, ctrl_state=1),
    "ccrz": lambda: lib.RZGate(A + B).control(2, ctrl_state=2, annotated=False),
    "controlled custom": lambda: custom(A).control(2, ctrl_state=1, annotated=False),
    "controlled phase": lambda: lib.GlobalPhaseGate(0.4).control(2, annotated=True),
    "controlled u": lambda: lib.UGate(0.1, 0.2, 0.3).control(2, annotated=False),
    "controlled ecr": lambda: lib.ECRGate().control(1, annotated=True),
    "controlled unitary": lambda: lib.UnitaryGate(random_unitary(4, seed=1)).control(1, annotated=True),
    "annotated": lambda: custom().inverse(annotated=True).control(1, ctrl_state=0, annotated=True).power(-2, True),
    "root": lambda: custom().power(0.3, annotated=True),
    "unitary": lambda: lib.UnitaryGate(random_unitary(8, seed=2)),
    "prepare": lambda: lib.StatePreparation([0.6, 0, 0, 0.8j]),
    "unprepare": lambda: lib.StatePreparation("+r").inverse(),
    "evolution": lambda: lib.PauliEvolutionGate(H, 2 * A),
    "projectors": lambda: lib.PauliEvolutionGate(SparseObservable("+1Z"), 0.4),
    "qft": lambda: lib.QFTGate(3),
    "permutation": lambda: lib.PermutationGate([1, 2, 0]),
    "diagonal": lambda: lib.DiagonalGate([1, 1j, -1, 1j]),
    "pauli": lambda: lib.PauliGate("XYZ"),
    "mcmt": lambda: lib.MCMTGate(lib.RYGate(0.2), 2, 2),
    "instruction": lambda: lib.zz_feature_map(3).to_instruction(),
    "instruction with barriers": lambda: lib.zz_feature_map(3, insert_barriers=True).to_instruction(),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_keeps_its_matrix(name):
    circuit = holding(OPERATIONS[name]())
    assert_same_matrix(round_trip(circuit), circuit)


def test_a_clifford_keeps_its_matrix_up_to_phase():
    circuit = holding(random_clifford(3, seed=1))
    assert abs(np.vdot(matrix(round_trip(circuit)), matrix(circuit))) == pytest.approx(8)


@pytest.mark.parametrize("state", [([0.6, 0, 0, 0.8j],), ("-l",), (2, 3)])
def test_initialize_keeps_its_state(state):
    circuit = holding(lib.Initialize(*state))
    loaded = round_trip(circuit)
    assert loaded.data[0].operation.params == circuit.data[0].operation.params
    assert Statevector(loaded) == Statevector(circuit)


@pytest.mark.parametrize("method", [LieTrotter(reps=2), SuzukiTrotter(4, cx_structure="fountain"), MatrixExponential()])
def test_an_evolution_keeps_its_product_formula(method):
    circuit = holding(lib.PauliEvolutionGate([H, H[:1]], 0.9, synthesis=method))
    assert_same_matrix(round_trip(circuit).decompose(), circuit.decompose())


def test_binding_reaches_into_loaded_gates_used_twice():
    circuit = QuantumCircuit(3)
    for gate in 2 * [nested(A), custom(A).control(1, annotated=False)]:
        circuit.append(gate, range(3))
    loaded = round_trip(circuit)
    loaded.assign_parameters([0.15, 0.85], inplace=True)
    assert_same_matrix(loaded, circuit)
    assert_same_matrix(round_trip(loaded), circuit)
    assert_same_matrix(round_trip(circuit.assign_parameters([0.15, 0.85])), circuit)


def test_names_and_metadata_do_not_count():
    def build(register, vector, name):
        x = qc.ParameterVector(vector, 12) if vector else [qc.Parameter(letter) for letter in "abcdefghijkl"]
        circuit = QuantumCircuit(qc.QuantumRegister(2, register), name=name, metadata={"by": name})
        circuit.append(custom(x[10] * x[2] - x[11], name), [0, 1])
        circuit.rz((x[2] - x[10]) * (x[1] + x[11]), 0, label=name)
        circuit.rx(sum(x), 1)
        return canonical_qasm(circuit)

    assert build("q", "x", "one") == build("wires", "θ", "two") == build("r", None, "h")


def test_any_other_change_counts():
    lying = qc.ControlledGate("cx", 2, [], definition=holding(lib.CZGate()), base_gate=lib.XGate())
    operations = [
        *(make(angle) for make in (custom, lib.RZZGate, lambda t: lib.RZZGate(t * A)) for angle in (0.3, NEXT)),
        *(lib.UnitaryGate(np.diag([1, 1, 1, complex(t, math.sqrt(0.91))])) for t in (0.3, NEXT)),
        *(lib.Initialize([t, 0, 0, math.sqrt(0.91)]) for t in (0.3, NEXT)),
        *(lib.PauliEvolutionGate(SparsePauliOp("XY", t), 0.1) for t in (0.3, NEXT)),
        lib.PauliEvolutionGate(SparsePauliOp("XY", 0.3), 0.1, synthesis=LieTrotter(reps=2)),
        *(custom(phase=0), custom(0.4, "cx"), lib.CXGate(), lib.CXGate(ctrl_state=0), lying),
        *(lib.RZZGate(0), lib.RZZGate(1e-300), qc.Barrier(2), qc.Gate("one", 2, []), qc.Gate("two", 2, [])),
    ]
    circuits = [holding(operation) for operation in operations]
    circuits += [QuantumCircuit(2), QuantumCircuit(3), QuantumCircuit(2, global_phase=1e-18), QuantumCircuit(2, 1)]
    circuits.append(QuantumCircuit(qc.QuantumRegister(2), qc.ClassicalRegister(1, "other")))
    assert len({circuit_digest(circuit) for circuit in circuits}) == len(circuits)
    assert_same_matrix(round_trip(holding(lying)), holding(lib.CZGate()))


def test_binding_order_survives_more_than_ten_parameters():
    circuit = lib.efficient_su2(3, reps=3)
    assert_same_matrix(round_trip(circuit), circuit)


@pytest.mark.parametrize("name", ["c", "q", "p0", "h", "measure", "my reg", "θ", "_c", "_u61", "x; reset q; //"])
def test_a_classical_register_keeps_any_name(name):
    circuit = QuantumCircuit(qc.QuantumRegister(1, "w"), qc.ClassicalRegister(2, name), qc.ClassicalRegister(1, "b"))
    circuit.measure(0, 1)
    assert round_trip(circuit).cregs == circuit.cregs


def test_loose_and_shared_classical_bits_keep_their_places():
    bits = [qc.Clbit() for _ in range(4)]
    circuit = QuantumCircuit([qc.Qubit()], bits)
    circuit.add_register(
        qc.ClassicalRegister(name="a", bits=[bits[3], bits[1]]), qc.ClassicalRegister(None, "b", bits[1:2])
    )
    loaded = round_trip(circuit)
    assert {r.name: [loaded.find_bit(bit).index for bit in r] for r in loaded.cregs} == {"a": [3, 1], "b": [1]}


@pytest.mark.parametrize("delay", [(16, "dt"), (2**60 + 1, "dt"), (0.1, "us"), (1.5, "ps"), (1e-9, "s"), (2 * A, "ns")])
def test_a_delay_keeps_its_unit(delay):
    circuit = holding(qc.Delay(*delay))
    loaded = round_trip(circuit).assign_parameters(list(circuit.parameters)).data[0].operation
    assert (loaded.duration, loaded.unit) == delay


def test_control_flow_loads_as_it_was_built():
    circuit = QuantumCircuit(3, 3)
    register = circuit.cregs[0]
    circuit.measure(0, 0)
    with circuit.if_test((register, 5)) as otherwise:
        circuit.global_phase = 0.5
        circuit.x(1)
    with otherwise, circuit.if_test((register[1], False)):
        circuit.reset(2)
    with circuit.for_loop(range(6, 1, -2)) as i:
        circuit.rx(i * 0.5, 2)
        with circuit.if_test((register[0], True)):
            circuit.break_loop()
        circuit.h(0)
    with circuit.while_loop(expr.logic_and(expr.less(register, 3), expr.bit_xor(register[0], register[2]))):
        circuit.measure(1, 2)
        circuit.continue_loop()
    with circuit.switch(register) as case:
        with case(0, 3):
            circuit.z(0)
        with case(case.DEFAULT):
            circuit.y(1)
    with circuit.box(duration=100, unit="dt"):
        circuit.cx(0, 1)
        circuit.noop(2)
    assert round_trip(circuit) == circuit
    text = canonical_qasm(circuit)
    assert text.index("break;") < text.index("h q[0];")


def test_variables_stretches_and_counters_survive():
    circuit = QuantumCircuit(2, 200)
    register = circuit.cregs[0]
    given = circuit.add_input("given", types.Uint(4))
    count = circuit.add_var("my count", expr.lift(3, types.Uint(8)))
    circuit.store(count, expr.add(expr.shift_left(count, 1), expr.cast(given, types.Uint(8))))
    parity = expr.lift(register[0])
    for bit in register[1:]:
        parity = expr.bit_xor(parity, bit)
    circuit.store(register[0], parity)
    stretch = circuit.add_stretch("gap")
    with circuit.if_test(expr.logic_or(expr.index(count, 2), expr.equal(register, 2**150))):
        circuit.add_var("inner", -1.5)
        circuit.delay(expr.add(expr.mul(stretch, 2), qc.Duration.ns(3.0)), 0)
    with circuit.for_loop([1, 4], expr.Var.new("k", types.Uint(8))) as k:
        circuit.store(register[1], expr.equal(k, 4))
        circuit.rx(A, 1)
    for values in (range(0), range(2)):
        with circuit.for_loop(values):
            circuit.x(0)
    loaded = round_trip(circuit)
    assert {(v.name, v.type) for v in loaded.iter_vars()} == {(v.name, v.type) for v in circuit.iter_vars()}
    assert loaded.count_ops() == circuit.count_ops()


def test_a_body_with_its_own_bits_is_mapped_and_ordered_by_its_condition():
    circuit = QuantumCircuit(3, 1)
    circuit.h(2)
    circuit.measure(2, 0)
    circuit.if_test((circuit.clbits[0], 1), holding(lib.CXGate()), [1, 0], [])
    assert canonical_qasm(circuit).endswith("c[0] = measure q[2];\nif (c[0]) {\n  cx q[1], q[0];\n}\n")
    round_trip(circuit)


def test_a_compiled_circuit_keeps_device_width_and_backend_instructions():
    from qiskit_ibm_runtime.circuit.library import MidCircuitMeasure, MidCircuitReset, XSlowGate
    from qiskit_ibm_runtime.fake_provider import FakeSherbrooke
    from samplomatic import Twirl

    source = lib.zz_feature_map(4).assign_parameters([0.1, 0.2, 0.3, 0.4])
    source.measure_all()
    circuit = transpile(source, FakeSherbrooke(), scheduling_method="alap", seed_transpiler=1)
    assert round_trip(circuit) == circuit
    circuit = QuantumCircuit(1, 1)
    circuit.append(MidCircuitMeasure(), [0], [0])
    circuit.append(MidCircuitReset(), [0])
    circuit.append(XSlowGate(), [0])
    with circuit.box([Twirl(dressing="right")]):
        circuit.sx(0)
    assert [item.name for item in round_trip(circuit)] == ["measure_2", "reset_2", "xslow", "box"]
    assert '"dressing":"right"' in canonical_qasm(circuit)


def test_a_phase_summed_over_a_wide_compiled_map_survives():
    circuit = lib.pauli_feature_map(40, reps=1, paulis=["Z", "ZZ", "ZZZ"], entanglement="linear")
    circuit = transpile(circuit, basis_gates=["rz", "sx", "cz"], optimization_level=0)
    loaded, values = load_qasm(text := canonical_qasm(circuit)), np.linspace(0, 1, 40)
    assert canonical_qasm(loaded) == text
    assert loaded.assign_parameters(values).global_phase == pytest.approx(
        circuit.assign_parameters(values).global_phase
    )


@pytest.mark.parametrize(
    ("operation", "name"),
    [
        (qc.Gate("h", 1, []), "h"),
        (qc.Instruction("mystery", 1, 1, []), "mystery"),
        (lib.RXGate(math.nan), "rx"),
        (lib.RYGate(1j * A), "ry"),
        (lib.PauliEvolutionGate(H, synthesis=QDrift()), "QDrift"),
    ],
)
def test_what_cannot_be_written_is_refused_by_name(operation, name):
    with pytest.raises(InputError, match=rf"Cannot write .*\b{name}\b"):
        canonical_qasm(holding(operation))


def test_what_would_not_load_is_not_written():
    with pytest.raises(LimitError, match="expanded"):
        canonical_qasm(holding(custom().power(10**9, annotated=True)))
