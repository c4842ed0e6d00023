import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler

from attest import Run
from policies.policy import Tolerances
from provenance import canonical_qasm
from verifier import verify


def rotation(angle):
    circuit = QuantumCircuit(1)
    circuit.ry(angle, 0)
    circuit.measure_all()
    return circuit


@pytest.mark.parametrize(("tolerances", "allowed"), [(Tolerances(), False), (Tolerances(circuit=0.01), True)])
def test_the_owner_sets_how_far_a_circuit_may_be_from_the_approved_one(
    keys, make_policy, tmp_path, tolerances, allowed
):
    with Run(tmp_path / "run", keys / "operator.key") as run:
        run.wrap(StatevectorSampler(seed=1)).run([rotation(1.002)], shots=16).result()
    trust = make_policy(circuits=[canonical_qasm(rotation(1.0))], tolerances=tolerances)
    assert bool(verify(run.path, **trust)) == allowed
