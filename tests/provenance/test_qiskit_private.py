"""A Qiskit whose private parts have changed holds an honest run, and is named."""

import subprocess
import sys

import pytest
import qiskit
from qiskit.primitives import StatevectorEstimator

import attest
import verifier
from attest.drill.forgery import Forgery
from provenance import canonical_qasm
from provenance.errors import DependencyError
from provenance.qiskit_private import replaced
from tests.support.jobs import VALUES, ansatz

CHANGES = {
    "_qpy_replay": "del qc.ParameterExpression._qpy_replay",
    "ParameterExpression": "old = qc.ParameterExpression._qpy_replay\n"
    "qc.ParameterExpression._qpy_replay = property(lambda self: old.__get__(self)[::-1])",
    "_standard_gate": "qc.CircuitInstruction.from_standard = lambda kind, qubits, values, more: None",
    "_current_scope": "old = qc.QuantumCircuit._current_scope  # still there for Qiskit itself\n"
    "qc.QuantumCircuit._current_scope = lambda self: "
    "old(self) if sys._getframe(1).f_globals['__name__'].startswith('qiskit.') else old(self, 1)",
}


@pytest.fixture(scope="module")
def honest(tmp_path_factory, keys):
    path, circuit = tmp_path_factory.mktemp("private") / "run", qiskit.QuantumCircuit(2)
    with circuit.box():
        circuit.compose(ansatz(False), inplace=True)

    with attest.Run(path, keys / "operator.key") as run:
        run.wrap(StatevectorEstimator()).run([(ansatz(False), "ZZ", VALUES)]).result()
    job = (forgery := Forgery(path))["job-000001"]
    job.record["request"]["pubs"][0]["circuit"] = job.share(canonical_qasm(circuit))  # the same, in a box
    boxed = forgery.sign(path.with_name("boxed"), keys / "operator.key")
    assert verifier.verify(boxed, signer=keys / "operator.pub").decision == "allow"
    return boxed


@pytest.mark.parametrize("part", CHANGES)
def test_a_changed_part_holds_and_names_the_version(honest, keys, part):
    script = f"import sys, verifier, qiskit.circuit as qc\n{CHANGES[part]}\n"
    script += "verdict = verifier.verify(sys.argv[1], signer=sys.argv[2])\nprint(verdict.decision, verdict.findings)"
    done = subprocess.run([sys.executable, "-c", script, honest, keys / "operator.pub"], capture_output=True, text=True)
    assert done.stdout.startswith("hold"), done.stdout + done.stderr
    assert f"Qiskit {qiskit.__version__} has changed" in done.stdout and part in done.stdout


def test_a_replacement_that_does_not_take_is_refused():
    original = StatevectorEstimator(seed=1)
    assert (replaced(original, "seed", 2).seed, original.seed) == (2, 1)
    with pytest.raises(DependencyError, match=qiskit.__version__):
        replaced(type("Renamed", (), {"seed": 1})(), "seed", 2)
