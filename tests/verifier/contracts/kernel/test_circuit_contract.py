"""Approval of the feature map, and the proof that it is what ran."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector

import attest
import provenance
from attest.kernels import attest_kernel
from provenance.errors import InputError
from provenance.kernels.overlap import overlap_circuit
from tests.support.kernel_frauds import JOB, claim_map, edit
from tests.support.kernels import BLOCKS, TEST, TRAIN, ZZ, caught, rotated
from verifier import verify


def flipped():
    circuit = ZZ.copy()
    circuit.x(0)
    circuit.cx(0, 2)
    return circuit


@pytest.mark.parametrize("shots", [None, 256])
@pytest.mark.parametrize("level", [None, 0, 1, 2, 3])
def test_honest_runs_are_allowed_compiled_or_not(make_run, approve, shots, level):
    verdict = verify(make_run(shots=shots, optimization_level=level, seed=level or 9), **approve())
    assert verdict.findings == []
    assert {"approval", "compilation", "ksem_hash", "algebra", "anchor", "fit"} <= {f.check for f in verdict.passed}
    assert any("within shot noise" in region for region in verdict.blind_regions) == bool(shots)


@pytest.mark.parametrize("shots", [None, 256])
@pytest.mark.parametrize("rewrite", [flipped, lambda: transpile(ZZ, basis_gates=["rz", "sx", "cz"])])
def test_a_rewrite_with_the_approved_kernel_is_allowed(make_run, approve, rewrite, shots):
    assert verify(make_run(rewrite(), shots=shots, seed=2), **approve()).findings == []


@pytest.mark.parametrize(
    "other",
    [rotated(0.02), provenance.feature_map("zz", 3, 2), provenance.feature_map("z", 3)],
    ids=["rz", "reps", "z"],
)
def test_another_map_is_blocked(make_run, approve, keys, other):
    run = make_run(other)
    assert caught(verify(run, **approve())) == {"approval": "block"}
    unapproved = verify(run, signer=keys / "operator.pub")
    assert unapproved.decision == "allow"
    assert any("chose it freely" in region for region in unapproved.blind_regions)


def test_a_map_with_its_features_in_another_order_is_blocked(make_run, approve):
    approved = rotated(0.5)
    values = ParameterVector("y", 3)
    other = approved.assign_parameters([values[1], values[0], values[2]])
    assert caught(verify(make_run(other), **approve(approved)))["approval"] == "block"


def test_a_map_of_another_width_is_blocked(exact, approve):
    assert caught(verify(exact, **approve(provenance.feature_map("zz", 4)))) == {"approval": "block"}


def test_a_rotation_that_vanishes_everywhere_but_on_one_of_the_runs_rows_is_blocked(make_run, approve):
    hidden = ZZ.copy()
    hidden.rz((-1e12 * (hidden.parameters[0] - TEST[3, 0]) ** 2).exp(), 0)
    assert verify(make_run(hidden), **approve()).decision == "block"


def test_a_rotation_that_vanishes_on_the_runs_rows_is_blocked(make_run, approve):
    hidden = ZZ.copy()
    hidden.rz((hidden.parameters[0] - TRAIN[0, 0]) * (hidden.parameters[0] - TRAIN[1, 0]), 0)
    assert caught(verify(make_run(hidden, [(TRAIN[:2], None)]), **approve())) == {"approval": "block"}


@pytest.mark.parametrize("shots", [None, 256])
def test_running_one_map_and_writing_down_the_approved_one_is_blocked(make_run, approve, forge, shots):
    run = forge(make_run(rotated(0.02), shots=shots, seed=3), claim_map)
    assert caught(verify(run, **approve()))["compilation"] == "block"


def test_the_kernel_of_another_map_under_the_approved_circuits_is_blocked(make_run, approve, forge):
    run = forge(make_run(rotated(0.02)), lambda forgery: claim_map(forgery, fields=("written", "compiled")))
    assert caught(verify(run, **approve())) == {"fit": "block"}


def test_a_compiled_circuit_that_measures_one_qubit_too_few_is_blocked(sampled, approve, forge):
    def change(forgery):
        circuit = overlap_circuit(ZZ)
        del circuit.data[-1]
        digest = forgery["circuit"].share(provenance.canonical_qasm(circuit))
        forgery["circuit"].record["compiled"] = forgery[JOB].record["request"]["pubs"][0]["circuit"] = digest

    assert caught(verify(forge(sampled, change), **approve()))["compilation"] == "block"


@pytest.mark.parametrize("digest", ["0" * 64, None])
def test_a_false_hash_of_ksem_is_blocked(exact, approve, forge, digest):
    run = forge(exact, lambda forgery: forgery["circuit"].record.update(ksem=digest))
    assert caught(verify(run, **approve())) == {"ksem_hash": "block"}


def test_a_true_hash_of_another_ksem_is_blocked(exact, approve, forge):
    run = forge(exact, lambda forgery: claim_map(forgery, rotated(0.02), fields=()))
    assert caught(verify(run, **approve())) == {"ksem_hash": "block"}


def test_rows_with_another_number_of_features_are_blocked(exact, approve, forge):
    run = forge(exact, edit(lambda rows: rows[:, :2], "x0", "x1", "y1"))
    assert verify(run, **approve()).decision == "block"


def test_every_circuit_stage_is_checked_even_if_nothing_uses_it(make_run, approve, forge):
    run = forge(make_run(rotated(0.02)), lambda forgery: forgery.stages.pop("execution"))
    assert caught(verify(run, **approve())) == {"approval": "block"}


def test_a_parameter_that_the_compiler_drops_keeps_its_place(make_run, approve):
    x = ParameterVector("x", 3)
    circuit = QuantumCircuit(3)
    circuit.rz(x[0], 0)
    circuit.ry(x[1], 1)
    circuit.ry(x[2], 2)
    run = make_run(circuit, shots=256, optimization_level=3, seed=1)
    assert verify(run, **approve(circuit)).findings == []


def test_a_sampled_check_is_not_passed_off_as_a_proof(make_run, approve):
    """Angles this large carry more rounding than a proof may."""
    verdict = verify(make_run(blocks=[(1e5 * TRAIN, None)], optimization_level=1), **approve())
    assert verdict.decision == "allow"
    assert any("no proof was found" in region for region in verdict.blind_regions)


def test_a_circuit_that_the_compiler_broke_is_not_sent_to_a_device(keys, tmp_path, monkeypatch):
    def miscompile(circuit, **options):
        broken = transpile(circuit, **options)
        del broken.data[next(i for i, item in enumerate(broken.data) if item.name == "sx")]
        return broken

    monkeypatch.setattr("attest.kernels.circuit.transpile", miscompile)
    run = attest.Run(tmp_path / "run", keys / "operator.key")
    with pytest.raises(InputError, match=r"is not the one written.*Nothing was submitted"):
        attest_kernel(run, ZZ, BLOCKS, shots=64, backend="fake_manila")
    assert run.stages == ["start"]


def test_a_map_that_the_policy_blocks_is_not_run(keys, approve, tmp_path):
    run = attest.Run(tmp_path / "run", keys / "operator.key", **approve())
    with pytest.raises(InputError, match=r"not one that the policy approves.*Nothing was submitted"):
        attest_kernel(run, rotated(0.1), BLOCKS, shots=64)
    assert run.stages == ["start"]
    _, test = attest_kernel(run, flipped(), BLOCKS)
    assert np.allclose(test, provenance.fidelity_kernel(ZZ, TEST, TRAIN))


def test_a_map_that_the_policy_refuses_is_not_simulated(make_run, approve):
    verdict = verify(make_run(rotated(0.02)), **approve())
    assert caught(verdict) == {"approval": "block"}
    assert {"ksem_hash", "fit"}.isdisjoint(finding.check for finding in verdict.passed)


def test_a_compiled_circuit_that_cannot_be_decided_holds(sampled, approve, forge):
    """The added angle is next to nothing in exact arithmetic, but not as Qiskit binds it."""

    def change(forgery):
        circuit = overlap_circuit(ZZ)
        value = circuit.parameters[0].sin()
        hidden = QuantumCircuit(3)
        hidden.ry(1e-13 * ((-37 - value).exp() * (24 + value).exp()) ** -1, 0)
        digest = forgery["circuit"].share(provenance.canonical_qasm(circuit.compose(hidden, front=True)))
        forgery["circuit"].record["compiled"] = forgery[JOB].record["request"]["pubs"][0]["circuit"] = digest

    assert caught(verify(forge(sampled, change), **approve())) == {"compilation": "hold"}
