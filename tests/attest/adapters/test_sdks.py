"""PennyLane, Cirq and Braket on their own simulators. They share a file, as each takes seconds to import."""

import inspect
import subprocess
import sys

import cirq
import numpy as np
import pennylane as qml
import pytest
import sympy
from braket.circuits import Circuit, FreeParameter, Gate, Instruction, Noise
from braket.circuits import observables as ob
from braket.circuits.noise_model import GateCriteria, NoiseModel
from braket.devices import LocalSimulator
from braket.ir.openqasm import Program
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp
from scipy.optimize import minimize

from provenance import circuit_digest
from provenance.errors import InputError, RefusedOperationError
from tests.support.jobs import found
from tests.support.results import energy_policy, from_trial, recomputed

H = SparsePauliOp(["II", "IZ", "ZI", "XX"], [-1.0, 0.4, -0.3, 0.18])
GROUND = np.linalg.eigvalsh(H.to_matrix())[0]
ANSATZ = QuantumCircuit(2)
ANSATZ.x(0)
ANSATZ.ry(ParameterVector("t", 1)[0], 1)
ANSATZ.cx(1, 0)
A, B, C = cirq.LineQubit.range(3)
T = sympy.Symbol("t")


def checked(bench):
    verdict = bench.verify()
    assert verdict.decision == "allow", verdict.findings
    assert verdict.coverage.checked == verdict.coverage.pubs > 0, verdict.blind_regions
    assert not any("bypass" in str(each) or "not wrapped" in str(each) for each in verdict.blind_regions)
    return bench.jobs()


def bits(bench, name):
    pubs = (pub for job in checked(bench) for pub in job.result())
    return [set(pub.data[name].array.ravel().tolist()) for pub in pubs if name in pub.data]


def in_pennylane(run):
    hamiltonian = -1.0 * qml.I(0) + 0.4 * qml.Z(0) - 0.3 * qml.Z(1) + 0.18 * qml.X(0) @ qml.X(1)

    @qml.qnode(run.wrap(qml.device("default.qubit")))
    def energy(x):
        qml.X(0), qml.RY(x[0], 1), qml.CNOT([1, 0])
        return qml.expval(hamiltonian)

    return energy, hamiltonian


def in_cirq(run):
    hamiltonian = 0.4 * cirq.Z(A) - 0.3 * cirq.Z(B) + 0.18 * cirq.X(A) * cirq.X(B) - 1
    circuit, simulator = cirq.Circuit(cirq.X(A), cirq.ry(T)(B), cirq.CX(B, A)), run.wrap(cirq.Simulator())
    return lambda x: simulator.simulate_expectation_values(circuit, hamiltonian, {"t": x[0]})[0].real, hamiltonian


def in_braket(run):
    circuit, device = Circuit().x(0).ry(1, FreeParameter("t")).cnot(1, 0), run.wrap(LocalSimulator())
    circuit.expectation(ob.Z(0)).expectation(ob.Z(1)).expectation(ob.X(0) @ ob.X(1))
    hamiltonian = -1.0 * ob.I(0) + 0.4 * ob.Z(0) - 0.3 * ob.Z(1) + 0.18 * ob.X(0) @ ob.X(1)
    return lambda x: np.dot(device.run(circuit, inputs={"t": x[0]}).result().values, [0.4, -0.3, 0.18]) - 1, hamiltonian


@pytest.mark.parametrize(
    ("problem", "backend"),
    [
        (in_pennylane, "pennylane.default.qubit"),
        (in_cirq, "cirq.Simulator"),
        (in_braket, "braket.StateVectorSimulator"),
    ],
)
def test_a_vqe_is_recomputed_and_its_forged_twin_is_not(bench, monkeypatch, problem, backend):
    policy = energy_policy(bench, circuit=ANSATZ, observable=H)
    with bench.run(**policy) as run:
        energy, hamiltonian = problem(run)
        best = minimize(energy, [0.3], method="COBYLA", options={"tol": 1e-3})
        run.conclude("energy", best.fun, observable=hamiltonian)
    assert recomputed(bench.verify(**policy)).value == pytest.approx(GROUND, abs=1e-4)
    requests = [job.record.request for job in bench.jobs()]
    assert {(each.backend.name, each.pubs[0].circuit) for each in requests} == {(backend, circuit_digest(ANSATZ))}

    # The twin lowers a poor energy to one that is still possible, and every record agrees with it.
    with bench.run("twin") as run:
        record = run.record
        monkeypatch.setattr(run, "record", lambda p, call, **o: record(p, [np.array(call()[0]) * 1.02], **o))
        energy, hamiltonian = problem(run)
        honest = energy([0.3])
        assert GROUND < run.conclude("energy", observable=hamiltonian) < honest
    found(bench.verify(run.path, **policy), "block", "is off by")


@pytest.mark.parametrize(
    ("device", "method"),
    [("default.qubit", "best"), ("default.qubit", "parameter-shift"), ("lightning.qubit", "adjoint")],
)
def test_pennylane_gradients_are_unchanged(bench, device, method):
    def circuit(x):
        qml.BasisState(np.array([1, 1, 0, 0]), range(4))
        qml.DoubleExcitation(x[0], range(4)), qml.SingleExcitation(x[1], [0, 2]), qml.Rot(x[0], 0.3, x[1], 3)
        return qml.expval(qml.Z(0) + 0.5 * qml.X(3) @ qml.Z(1) + qml.X(0) @ qml.X(2))

    x, plain = qml.numpy.array([0.4, 1.1]), qml.device(device, wires=4)
    expected = qml.grad(qml.QNode(circuit, plain, diff_method=method))(x)
    with bench.run() as run:
        assert qml.grad(qml.QNode(circuit, run.wrap(plain), diff_method=method))(x) == pytest.approx(expected)
    assert (sum(len(job.result()) for job in checked(bench)) > 4) == (method == "parameter-shift")


def test_pennylane_gates(bench):
    random, names = np.random.default_rng(1), "X Y Z H S T SX RX RY RZ PhaseShift U2 U3 Rot CNOT CY CZ CH SWAP ISWAP"
    names += " ECR Toffoli CSWAP CRX CRY CRZ CRot CPhase IsingXX IsingYY IsingZZ IsingXY SingleExcitation"
    gates = [getattr(qml, name) for name in f"{names} DoubleExcitation OrbitalRotation".split()]
    ops = [g(*random.normal(size=g.num_params), wires=random.permutation(4)[: g.num_wires].tolist()) for g in gates]
    ops += [qml.adjoint(qml.S(0)), qml.adjoint(qml.T(1)), qml.ctrl(qml.GlobalPhase(0.7), 2), qml.QFT([2, 0, 1])]
    matrix = np.array([[1, 2j], [-2j, 0.5]])

    def circuit():
        qml.StronglyEntanglingLayers(random.normal(size=(2, 4, 3)), range(4))
        for op in ops:
            qml.apply(op)
        return qml.probs(wires=[3, 0, 2]), qml.expval(qml.Hermitian(matrix, 1) @ qml.X(0))

    with bench.run() as run:
        qml.QNode(circuit, run.wrap(qml.device("default.qubit")))()
    checked(bench)


@pytest.mark.parametrize("wires", [None, ["c", "a", "b"]])
@pytest.mark.parametrize("measure", [qml.counts, qml.sample, qml.probs])
def test_pennylane_bits(bench, measure, wires):
    def circuit(x):
        qml.RX(x, "b"), qml.I("a"), qml.I("c")
        return measure(wires=["b", "c"]), measure(), qml.expval(qml.Z("b"))

    with bench.run() as run:
        node = qml.QNode(circuit, run.wrap(qml.device("default.qubit", wires=wires)), shots=[2000, 1500])
        node(np.array([np.pi, -np.pi]))
        assert run.conclude("z", observable=qml.Z("b")) == -1
    assert bits(bench, "meas") == [{1}, {4 if wires else 1}] * 2


@pytest.mark.parametrize("order", [(2, 0, 1), (5, 3, 4), (1, 2, 0)])
@pytest.mark.parametrize("device", ["default.qubit", "lightning.qubit", "default.mixed"])
def test_pennylane_wires_that_nothing_names(bench, order, device):
    def circuit():
        for angle, wire in enumerate(order):
            qml.RY(0.5 + angle, wire)
        return qml.probs()

    with bench.run() as run:
        qml.QNode(circuit, run.wrap(qml.device(device)))()
    checked(bench)


@pytest.mark.parametrize("bound", [False, True])
@pytest.mark.parametrize(
    ("fixed", "doubled", "allowed"),
    [(0.25, 0.6, True), (0.251, 0.6, False), (0.25, 0.61, False), (0.25, 0.6 + np.pi / 2, False)],
)
def test_approved_angles_bind_in_pennylane(bench, bound, fixed, doubled, allowed):
    """Each angle is an input of its own, so an operator could try to give them any values."""
    approved = ANSATZ.copy()
    approved.rx(0.25, 0)
    approved.ry(2 * ANSATZ.parameters[0], 0)
    approved = approved.assign_parameters([0.3]) if bound else approved
    policy = energy_policy(bench, circuit=approved, observable=SparsePauliOp("IZ"))
    with bench.run() as run:
        device = run.wrap(qml.device("default.qubit"))
        for one, other in ((0.25, 0.6), (fixed, doubled)):
            ops = [qml.X(0), qml.RY(0.3, 1), qml.CNOT([1, 0]), qml.RX(one, 0), qml.RY(other, 0)]
            value = device.execute(qml.tape.QuantumScript(ops, [qml.expval(qml.Z(0))]))
        run.conclude("energy", value, observable=qml.Z(0))
    verdict = bench.verify(**policy)
    assert (verdict.decision == "allow") == allowed, verdict.findings


def test_cirq_sweeps_and_bits(bench):
    a, b, c = cirq.GridQubit.rect(1, 3)
    circuit = cirq.Circuit(cirq.X(a) ** T, cirq.measure(b, a, key="b,a"), cirq.measure(c, key="x", invert_mask=(True,)))
    with bench.run() as run:
        sampler = run.wrap(cirq.Simulator())
        results = sampler.run_sweep(circuit, cirq.Points("t", [0, 1]), 500)
        assert [each.histogram(key="b,a") for each in results] == [{0: 500}, {1: 500}]
        sampler.run_batch([circuit], [cirq.Linspace("t", 0.2, 0.8, 3)], 2000)
        sampler.run(circuit, {"t": 1}, 500)
        assert run.conclude("z", objective=cirq.Z(a) + 2 * cirq.Z(b)) == 1
    assert bits(bench, "b,a") == [{0, 2}, {0, 2}, {2}]


def test_cirq_gates(bench):
    random = np.random.default_rng(2)
    gates = [g**t for g in (cirq.X, cirq.Y, cirq.Z, cirq.H, cirq.CZ, cirq.CX, cirq.SWAP) for t in (1, 0.5, -0.25, T)]
    gates += [g**t for g in (cirq.XX, cirq.YY, cirq.ZZ, cirq.ISWAP, cirq.CCX, cirq.CCZ) for t in (1, 0.3, 2 * T + 1)]
    gates += [cirq.CSWAP, cirq.FSimGate(T, 0.4), cirq.rx(T / 3), cirq.ry(0.4).controlled(control_values=[0]), cirq.I]
    gates += [cirq.PhasedXZGate(x_exponent=0.2, z_exponent=0.3, axis_phase_exponent=0.4), cirq.ms(0.3)]
    gates += [cirq.MatrixGate(cirq.testing.random_unitary(4, random_state=1)), cirq.DensePauliString("XY")]
    qubits = [A, B, cirq.LineQubit(4)]
    circuit = cirq.Circuit(g.on(*(qubits[at] for at in random.permutation(3)[: g.num_qubits()])) for g in gates)
    observables = [cirq.X(A) * cirq.Y(B), cirq.Z(qubits[2]) + 2 * cirq.Y(A)]
    with bench.run() as run:
        for simulator in (cirq.Simulator(), cirq.DensityMatrixSimulator(dtype=np.complex128)):
            run.wrap(simulator).simulate_expectation_values_sweep(circuit, observables, cirq.Points("t", [0.3, 1.4]))
        run.wrap(cirq.Simulator()).sample_expectation_values(circuit[:8], cirq.X(A), num_samples=2000, params={"t": 1})
    checked(bench)


def test_cirq_feeds_a_measurement_forward(bench):
    circuit = cirq.Circuit(cirq.H(A), cirq.measure(A, key="m", invert_mask=(True,)))
    circuit += [cirq.X(B).with_classical_controls("m"), cirq.measure(A, B, C, key="end")]
    with bench.run() as run:
        run.wrap(cirq.Simulator()).run(circuit, repetitions=200)
    assert bits(bench, "end") == [{1, 2}]


def test_braket_bits(bench):
    circuit = Circuit().x(0).i(2).rx(5, FreeParameter("t"))
    source = "OPENQASM 3; input float t; bit[2] b; qubit[2] r; rx(t) r[1]; i r[0]; b = measure r;"
    with bench.run() as run:
        device = run.wrap(LocalSimulator())
        assert device.run(circuit, 200, {"t": 0}).result().measurement_counts == {"100": 200}
        device.run(circuit.copy().measure([2, 0]), shots=200, inputs={"t": 0})
        device.run_batch(circuit, shots=200, inputs=[{"t": 0}, {"t": np.pi}], max_parallel=1)
        device.run(Program(source=source, inputs={"t": np.pi}), shots=200)
    assert bits(bench, "b") == [{1}, {2}, {1}, {5}, {2}]


def test_braket_gates_and_result_types(bench):
    random, circuit = np.random.default_rng(3), Circuit().h([0, 1, 3])
    for name, gate in inspect.getmembers(Gate, lambda each: inspect.isclass(each) and issubclass(each, Gate)):
        if name not in ("Unitary", "PulseGate", "GPhase", "__class__"):
            made = gate(*random.normal(size=len(inspect.signature(gate).parameters)))
            circuit.add(Instruction(made, random.permutation([0, 1, 3])[: made.qubit_count].tolist()))
    circuit.ry(0, 0.4, control=[1, 3], control_state=[0, 1]).x(1, power=0.5)
    matrix = np.kron([[1, 2j], [-2j, 0]], [[1, 0], [0, 3]])
    with bench.run() as run:
        device = run.wrap(LocalSimulator())
        exact = circuit.copy().probability([3, 0]).probability().expectation(ob.Y()).expectation(ob.H(1) @ ob.X(0))
        device.run(exact.expectation(ob.Hermitian(matrix), [3, 1]))
        device.run(circuit.copy().expectation(ob.Y(3) @ ob.X(0)).variance(ob.H(1)), shots=4000)
    checked(bench)


def test_a_braket_energy_from_shots_in_two_bases(bench, cli):
    state, hamiltonian = Circuit().x(0).ry(1, 0.8).cnot(1, 0), 0.4 * ob.Z(0) + 0.5 * ob.Y(0) @ ob.Y(1)
    with bench.run() as run:
        device, terms = run.wrap(LocalSimulator()), (ob.Z(0), ob.Y(0) @ ob.Y(1))
        z, yy = (device.run(state.copy().expectation(term), shots=4000).result().values[0] for term in terms)
        run.conclude("energy", 0.4 * z + 0.5 * yy, observable=hamiltonian)
    recomputed(bench.verify(**from_trial(bench, cli)), -0.4 * np.cos(0.8) + 0.5 * np.sin(0.8))


def test_noise_is_not_called_noiseless(bench):
    model = NoiseModel().add_noise(Noise.BitFlip(0.3), GateCriteria(Gate.X))
    with bench.run() as run:
        run.wrap(cirq.Simulator(noise=cirq.bit_flip(0.3))).run(cirq.Circuit(cirq.X(A), cirq.measure(A)), None, 50)
        run.wrap(LocalSimulator("braket_dm", noise_model=model)).run(Circuit().x(0), shots=50)
        qml.QNode(qml.counts, run.wrap(qml.device("null.qubit", wires=1)), shots=50)()
    assert [job.record.request.backend.kind for job in bench.jobs()] == ["noisy"] * 3


def test_what_cannot_be_signed_does_not_run(bench):
    with bench.run() as run:
        for call in (
            qml.QNode(qml.state, run.wrap(qml.device("default.qubit", wires=1))),
            qml.QNode(lambda: [qml.BitFlip(0.1, 0), qml.probs(0)][1], run.wrap(qml.device("default.mixed", wires=1))),
            lambda: run.wrap(cirq.Simulator()).run(cirq.Circuit(cirq.bit_flip(0.1)(A), cirq.measure(A))),
            lambda: run.wrap(cirq.Simulator()).run(cirq.Circuit(cirq.X(A) ** T, cirq.measure(A))),
            lambda: run.wrap(LocalSimulator()).run(Circuit().x(0).state_vector()),
            lambda: run.wrap(LocalSimulator("braket_dm")).run(Circuit().x(0).bit_flip(0, 0.1), shots=5),
        ):
            with pytest.raises(RefusedOperationError, match="nothing was run"):
                call()
        with pytest.raises(InputError, match="no job of this run has used"):
            run.conclude("z", observable=qml.Z("elsewhere"))
    assert not bench.jobs()


SCRIPT = """
import cirq, pennylane as qml
from braket.circuits import Circuit
from braket.devices import LocalSimulator
q = cirq.LineQubit(0)
print(cirq.Simulator().run(cirq.Circuit(cirq.X(q), cirq.measure(q, key="m")), repetitions=99).histogram(key="m"))
print(LocalSimulator().run(Circuit().x(0).i(1), shots=99).result().measurement_counts)
for name in ("default.qubit", "lightning.qubit"):
    print(qml.QNode(lambda: qml.expval(qml.Z(0)), qml.device(name, wires=1))())
print(qml.QNode(qml.state, qml.device("default.qubit", wires=1))())
"""


def test_a_script_under_exec(bench):
    (bench.folder / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "attest", "exec", "--key", bench.key, "--out", bench.path]
    done = subprocess.run([*command, bench.folder / "script.py"], capture_output=True, text=True)
    assert done.stdout == "Counter({1: 99})\nCounter({'10': 99})\n1.0\n1.0\n[1.+0.j 0.+0.j]\n", done.stderr
    verdict = bench.verify()
    assert (verdict.decision, verdict.coverage.checked, verdict.coverage.pubs) == ("allow", 4, 4)
    assert any("DefaultQubit" in str(each) for each in verdict.blind_regions)
