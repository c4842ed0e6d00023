"""Honest jobs of many shapes are allowed, on a simulator and on the stand-in."""

import numpy as np
import pytest
import qiskit_ibm_runtime as client
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit import library as lib
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import SparsePauliOp, random_unitary

from attest import AttestedKernel
from provenance import canonical_qasm
from tests.support.jobs import VALUES, ansatz

COST = SparsePauliOp(["ZZI", "IZZ", "ZIZ"], [1, 0.5, -1])


def of(*operations):
    circuit = QuantumCircuit(3)
    for operation in operations:
        circuit.append(operation, range(operation.num_qubits))
    return circuit


def dynamic():
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.measure(0, 0)
    with circuit.if_test((circuit.clbits[0], 1)):
        circuit.x(1)
    circuit.measure(1, 1)
    return circuit


STATES = {
    "qaoa": lambda: lib.qaoa_ansatz(COST, reps=2),
    "eighteen parameters": lambda: lib.efficient_su2(3, reps=2),
    "an evolution": lambda: of(lib.PauliEvolutionGate(SparsePauliOp(["XXI", "ZII"]), 0.7)),
    "a matrix": lambda: of(lib.UnitaryGate(random_unitary(4, seed=1)), lib.QFTGate(3)),
    "a prepared state": lambda: of(lib.Initialize([0.6, 0, 0, 0.8j])),
    "a function": lambda: of(lib.RYGate((Parameter("b") * Parameter("a")).sin() - 1), lib.CCXGate()),
    "a dropped parameter": lambda: of(lib.HGate(), lib.RZGate(Parameter("unseen"))),
    "no gate": of,
}


def rows(circuit):
    return np.random.default_rng(1).uniform(0, 3, (2, circuit.num_parameters))


@pytest.mark.filterwarnings("ignore:One of your circuits has no output", "ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("make", STATES.values(), ids=STATES)
def test_on_a_simulator(bench, make):
    state = make()
    with bench.run() as run:
        run.wrap(StatevectorEstimator()).run([(state, [["XYZ"], ["IZZ"], ["IIX"]], rows(state))])
        pubs = [(state.measure_all(inplace=False), rows(state)), (state, rows(state))]
        run.wrap(StatevectorSampler(seed=1)).run(pubs, shots=200)
    assert {job.record.status for job in bench.jobs()} == {"done"}
    assert bench.verify().findings == []


def test_on_the_stand_in(bench, ibm, backend, service, make_policy):
    sources = [make().measure_all(inplace=False) for make in STATES.values()] + [dynamic()]
    policy = make_policy(refetch=True, circuits=[canonical_qasm(source) for source in sources])
    with bench.run(**policy) as run:
        compiled = run.transpile(sources, backend, seed_transpiler=1)
        compiled.append(run.transpile(sources[0], backend, seed_transpiler=1, scheduling_method="alap"))
        compiled[0].metadata = {"mine": 1}
        result = run.wrap(client.SamplerV2(backend)).run([(isa, rows(isa)) for isa in compiled], shots=8).result()
    assert result[0].metadata["circuit_metadata"]["mine"] == 1 and compiled[0].metadata == {"mine": 1}
    assert bench.verify(**policy, service=service).findings == []


def test_a_job_cannot_escape_the_policy_by_joining_a_kernel(bench, make_policy):
    feature_map = ansatz(False)
    with bench.run() as run:
        run.wrap(StatevectorSampler()).run([(ansatz(angle=1), VALUES)], shots=8).result()
        AttestedKernel(run, feature_map, shots=8).evaluate(VALUES)
    policy = make_policy(circuits=[canonical_qasm(feature_map), canonical_qasm(ansatz())])
    joined = bench.forge(lambda forgery: forgery["execution-000001"].uses.append("job-000001"))
    assert bench.verify(**policy).decision == bench.verify(joined, **policy).decision == "block"
