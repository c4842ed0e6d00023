"""A local backend runs the circuit that is recorded."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter, ParameterVector
from qiskit.circuit.library import CPhaseGate, CRYGate, CUGate, MCPhaseGate, get_standard_gate_name_mapping
from qiskit.primitives import StatevectorEstimator
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, pauli_error
from qiskit_aer.primitives import EstimatorV2, SamplerV2

import attest
import verifier
from provenance import fidelity_kernel
from provenance.errors import InputError

GATES = {name: g for name, g in get_standard_gate_name_mapping().items() if isinstance(g, Gate) and g.num_qubits}
SHOTS = 2000


@pytest.fixture
def run(keys, tmp_path):
    with attest.Run(tmp_path / "run", keys / "operator.key") as run:
        yield run


def around(gate):
    """A map in which the gate, and each of its parameters, shows in the kernel."""
    x = ParameterVector("x", len(gate.params) + 1)
    circuit = QuantumCircuit(gate.num_qubits)
    for qubit in range(gate.num_qubits):
        circuit.u(1.3 + x[-1] / 4, 0.4 * qubit, 0.2, qubit)
    circuit.append(gate.base_class(*x[:-1]), circuit.qubits)
    circuit.rx(x[-1] / 3, 0)
    return circuit


def assert_kernel(run, gate, **settings):
    feature_map = around(gate)
    rows = np.random.default_rng(3).uniform(-3, 3, (4, feature_map.num_parameters))
    found = attest.AttestedKernel(run, feature_map, shots=SHOTS, seed=2, **settings).evaluate(rows)
    np.testing.assert_allclose(found, fidelity_kernel(feature_map, rows), atol=2.5 / SHOTS**0.5, err_msg=gate.name)


def test_every_standard_gate_gives_the_exact_kernel(keys, tmp_path):
    with attest.Run(tmp_path / "run", keys / "operator.key") as run:
        for gate in GATES.values():
            assert_kernel(run, gate)
    assert verifier.verify(run.path, signer=keys / "operator.pub").decision == "allow"


@pytest.mark.parametrize("name", ["cp", "crx", "cry", "crz", "cu1", "cu3", "cu"])
def test_a_kernel_on_a_noise_model_that_keeps_the_gate(run, name):
    model = NoiseModel(basis_gates=["u", "cx", name])
    model.add_all_qubit_quantum_error(pauli_error([("X", 1e-6), ("I", 1 - 1e-6)]), "u")
    assert_kernel(run, GATES[name], backend=AerSimulator(noise_model=model), optimization_level=0)


@pytest.mark.parametrize(
    "make",
    [CRYGate, lambda x: MCPhaseGate(2 * x, 2), lambda x: CPhaseGate(x, ctrl_state=0), lambda x: CUGate(x, 1, 2, x)],
)
def test_a_wrapped_estimator(run, make):
    gate, circuit = make(Parameter("x")), QuantumCircuit(3)
    circuit.h(circuit.qubits)
    circuit.append(gate, range(gate.num_qubits))
    pub, before = (circuit, [["XXX"], ["IZI"], ["IYI"]], [[0.8], [2.1]]), circuit.copy()
    found, exact = (each.run([pub]).result()[0].data.evs for each in (run.wrap(EstimatorV2()), StatevectorEstimator()))
    np.testing.assert_allclose(found, exact, atol=1e-9)
    assert circuit == before


def test_in_a_branch_and_with_its_noise(run):
    circuit = QuantumCircuit(2, 2)
    circuit.x(0)
    circuit.measure(0, 0)
    with circuit.if_test((0, True)):
        circuit.crx(Parameter("x"), 0, 1)
    circuit.measure([0, 1], [0, 1])
    model = NoiseModel(basis_gates=["x", "crx"])
    model.add_all_qubit_quantum_error(pauli_error([("IX", 1)]), "crx")
    sampler = run.wrap(SamplerV2(options={"backend_options": {"noise_model": model}}))
    assert sampler.run([(circuit, [np.pi])], shots=8).result()[0].data.c.get_counts() == {"10": 8}


def test_a_gate_under_a_standard_name_runs_only_if_it_is_that_gate(run):
    def named_x(*names):
        body, circuit = QuantumCircuit(1, name="x"), QuantumCircuit(1)
        for name in names:
            getattr(body, name)(0)
        circuit.append(body.to_gate(), [0])
        return circuit.measure_all(inplace=False)

    sampler = run.wrap(SamplerV2())
    assert sampler.run([named_x("h", "z", "h")], shots=4).result()[0].data.meas.get_counts() == {"1": 4}
    with pytest.raises(InputError, match="its own definition of x"):
        sampler.run([named_x("h")])
