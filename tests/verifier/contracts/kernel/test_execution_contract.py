"""Algebra, the anchored Kobs, the counts and their fit, each against an operator who signs again."""

import copy

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import zz_feature_map
from qiskit.primitives import StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2

import attest
import provenance
from attest.drill.forgery import Forgery
from provenance.kernels.blocks import Rows
from provenance.kernels.overlap import overlap_circuit
from tests.support.kernel_frauds import JOB, bump, claim_device, claim_map, drawn, edit, set_counts, shrink
from tests.support.kernels import TRAIN, ZZ, caught, rotated
from verifier import verify


def indefinite(matrix):
    matrix[:3, :3] = [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
    return matrix


ALGEBRA = {
    "not symmetric": bump(0, 1, 0.02),
    "unit diagonal": bump(2, 2, -0.02),
    "range from 0 to 1": bump(2, 2, 0.02),
    "not positive semidefinite": indefinite,
}


def test_signing_again_without_a_change_is_allowed(exact, sampled, approve, forge):
    for run in (exact, sampled):
        assert verify(forge(run, lambda _: None), **approve()).findings == []


@pytest.mark.parametrize("names", [("kobs0",), ("khat0", "kobs0")])
@pytest.mark.parametrize("fault", ALGEBRA)
def test_algebra_names_the_fault(exact, approve, forge, fault, names):
    verdict = verify(forge(exact, edit(ALGEBRA[fault], *names)), **approve())
    assert any(f.check == "algebra" and f.decision == "block" and fault in f.message for f in verdict.findings)


@pytest.mark.parametrize("repair", ["identity", "psd"])
def test_an_estimate_that_is_not_psd_is_allowed(make_run, approve, repair):
    run = make_run(blocks=[(TRAIN / 20, None)], shots=32, seed=1, repair=repair)
    khat, kobs = (Forgery(run)["execution"].array(name) for name in ("khat0", "kobs0"))
    assert np.linalg.eigvalsh(khat)[0] < -0.01
    assert (np.linalg.eigvalsh(kobs)[0] > -1e-12) == (repair == "psd")
    assert verify(run, **approve()).findings == []


@pytest.mark.parametrize("shots", [None, 256])
@pytest.mark.parametrize("repair", ["identity", "psd"])
@pytest.mark.parametrize("change", [edit(shrink, "kobs0"), edit(lambda k: 0.95 * k, "kobs1")], ids=["train", "test"])
def test_a_substitute_that_keeps_the_algebra_is_blocked_by_the_anchor(make_run, approve, forge, shots, repair, change):
    run = forge(make_run(shots=shots, repair=repair, seed=1), change)
    assert caught(verify(run, **approve())) == {"anchor": "block"}


def test_a_repair_that_was_not_declared_is_blocked(make_run, approve, forge):
    run = make_run(blocks=[(TRAIN / 20, None)], shots=32, seed=1, repair="psd")
    forged = forge(run, lambda forgery: forgery["execution"].record.update(repair="identity"))
    assert caught(verify(forged, **approve()))["anchor"] == "block"


def test_an_exact_kernel_is_compared_within_the_tolerance(exact, approve, forge):
    assert verify(forge(exact, edit(bump(1, 2, 5e-11), "khat1", "kobs1")), **approve()).findings == []
    assert caught(verify(forge(exact, edit(bump(1, 2, 2e-10), "khat1", "kobs1")), **approve())) == {"fit": "block"}
    assert caught(verify(forge(exact, edit(bump(1, 2, 1e-3), "x1")), **approve())) == {"fit": "block"}


def test_a_replaced_estimate_is_blocked(sampled, approve, forge):
    for change in (edit(shrink, "khat0", "kobs0"), edit(bump(0, 0, 1 / 256), "khat1", "kobs1")):
        assert caught(verify(forge(sampled, change), **approve())) == {"counts": "block"}


@pytest.mark.parametrize("name", ["x0", "y1", "khat0", "khat1", "kobs0", "kobs1"])
@pytest.mark.parametrize("change", [bump(0, 1, np.nan), lambda a: a[:-1], np.ravel, np.float32])
def test_nan_and_malformed_arrays_are_blocked(exact, approve, forge, name, change):
    assert verify(forge(exact, edit(change, name)), **approve()).decision == "block"


def other_circuit(forgery):
    digest = forgery[JOB].share(provenance.canonical_qasm(overlap_circuit(rotated(0.02))))
    forgery[JOB].record["request"]["pubs"][0]["circuit"] = digest


def other_values(forgery):
    values = forgery[JOB].array("values")
    values[-1] += 1e-9
    forgery[JOB].set_array("values", values)


def smuggled_job(forgery):
    """A job that an execution uses is spared the approval of circuits, so this one hides there."""
    execution = forgery.stages.pop("execution")
    forgery.stages |= {"job-000002": copy.deepcopy(forgery[JOB]), "execution": execution}
    forgery["job-000002"].record["id"] += "-2"
    forgery["job-000002"].record["request"]["label"] = None
    execution.uses.append("job-000002")


def fewer_shots(forgery):
    forgery["execution"].record["shots"] = forgery[JOB].record["request"]["pubs"][0]["shots"] = 1024


def pairs_in_a_table(forgery):
    record = forgery[JOB].record
    record["request"]["pubs"][0]["shape"] = record["results"][0]["shape"] = [1, *record["results"][0]["shape"]]


def execution_says(**fields):
    return lambda forgery: forgery["execution"].record.update(fields)


@pytest.mark.parametrize(
    "change",
    [
        other_circuit,
        other_values,
        smuggled_job,
        fewer_shots,
        edit(bump(0, 0, 1e-9), "x1"),
        execution_says(shots=1024),
        execution_says(shots=None),
        execution_says(jobs=[]),
        execution_says(jobs=[JOB, JOB]),
        execution_says(backend="ibm_fez"),
        lambda forgery: forgery[JOB].record["results"][0]["fields"][0].update(bits=4),
        lambda forgery: forgery["circuit"].record.update(overlap=False),
        lambda forgery: forgery[JOB].record.update(status="failed"),
    ],
)
def test_jobs_that_are_not_the_declared_ones_are_blocked(sampled, approve, forge, change):
    assert caught(verify(forge(sampled, change), **approve()))["submitted"] == "block"


@pytest.mark.parametrize("change", [pairs_in_a_table, execution_says(blocks=["square"])])
def test_arrays_that_do_not_fit_their_record_are_one_block(sampled, approve, forge, change):
    (finding,) = verify(forge(sampled, change), **approve()).findings
    assert finding.decision == "block"


@pytest.mark.parametrize("fields", [{"backend": "ibm_fez"}, {"shots": 256}, {"circuit": "start"}])
def test_an_exact_kernel_cannot_pose_as_a_measured_one(exact, approve, forge, fields):
    run = forge(exact, execution_says(**fields))
    assert verify(run, **approve(uncalibrated=["ibm_fez"])).decision == "block"


def test_a_second_job_that_no_kernel_uses_is_named(sampled, keys, forge):
    def change(forgery):
        smuggled_job(forgery)
        forgery["execution"].uses.remove("job-000002")

    verdict = verify(forge(sampled, change), signer=keys / "operator.pub")
    assert any("may be chosen" in region for region in verdict.blind_regions)


@pytest.mark.parametrize("counts", [drawn(ZZ, 0.85), drawn(rotated(0.3)), drawn(provenance.feature_map("z", 3))])
def test_counts_of_another_kernel_hold(sampled, approve, keys, forge, counts):
    run = forge(sampled, lambda forgery: set_counts(forgery, counts))
    for trust in (approve(), approve(uncalibrated=["aer"]), {"signer": keys / "operator.pub"}):
        assert caught(verify(run, **trust)) == {"fit": "hold"}


def test_counts_forged_within_shot_noise_are_a_named_blind_region(sampled, approve, forge):
    verdict = verify(forge(sampled, lambda forgery: set_counts(forgery, drawn(ZZ))), **approve())
    assert verdict.decision == "allow"
    assert "Counts forged within shot noise look like honest ones." in verdict.blind_regions


def test_calling_the_simulator_noisy_does_not_dodge_the_test(sampled, approve, forge):
    def change(forgery):
        set_counts(forgery, drawn(rotated(0.3)))
        claim_device(forgery, "fake_fez")

    assert caught(verify(forge(sampled, change), **approve(uncalibrated=["fake_manila"]))) == {"fit": "hold"}


@pytest.mark.parametrize("backend", [StatevectorSampler(seed=1), SamplerV2(seed=1), AerSimulator()])
def test_any_noiseless_sampler_is_allowed_seeded_or_not(make_run, approve, backend):
    assert verify(make_run(shots=128, backend=backend, seed=4), **approve()).findings == []


def test_equal_rows_and_a_single_row_are_allowed(make_run, approve):
    for blocks in ([(TRAIN[[0, 0, 1]], None), (TRAIN[0], TRAIN[:2])], [(TRAIN[0], None)]):
        assert verify(make_run(blocks=blocks, shots=64, seed=1), **approve()).findings == []


def test_above_the_simulable_width_no_ksem_claim_is_made(make_run, approve, keys, forge):
    wide, rows = zz_feature_map(30, reps=1, entanglement="linear"), np.random.default_rng(0).uniform(3, 3.2, (3, 30))
    run = make_run(wide, [(rows, None)], shots=16, backend=AerSimulator(method="matrix_product_state"), seed=1)
    verdict = verify(run, signer=keys / "operator.pub")
    assert verdict.decision == "allow"
    assert any(region.startswith("The kernel was not compared") for region in verdict.blind_regions)
    assert caught(verify(run, **approve(wide))) == {"fit": "hold"}

    def call_it_noiseless(forgery):
        forgery["execution"].record["backend"] = "aer"
        forgery[JOB].record["request"]["backend"]["kind"] = "ideal"

    assert caught(verify(forge(run, call_it_noiseless), **approve(wide))) == {"fit": "hold"}

    def call_it_exact(forgery):
        del forgery.stages[JOB]
        forgery["execution"].record.update(shots=None, jobs=[], backend="aer")
        forgery["circuit"].record.update(overlap=False, compiled=forgery["circuit"].record["written"])

    assert caught(verify(forge(run, call_it_exact), **approve(wide, uncalibrated=["aer"])))["fit"] != "allow"


def test_padding_a_map_past_the_simulable_width_does_not_dodge_ksem(exact, approve, forge):
    padded = QuantumCircuit(30)
    for qubit in 2 * [*range(3, 30)]:
        padded.cx(0, qubit)
    padded.compose(ZZ, range(3), inplace=True)

    def change(forgery):
        claim_map(forgery, ZZ)
        digest = forgery["circuit"].share(provenance.canonical_qasm(padded))
        forgery["circuit"].record.update(written=digest, compiled=digest, ksem=None)
        edit(shrink, "khat0", "kobs0")(forgery)

    assert verify(forge(exact, change), **approve()).decision != "allow"


def test_a_scaled_kernel_cannot_hide_in_many_small_executions(keys, approve, forge, tmp_path):
    pieces = [Rows(TRAIN[[index]], TRAIN[[index]] + np.array([[0.05], [0.1]])) for index in range(12)]
    with attest.Run(tmp_path / "run", keys / "operator.key") as run:
        kernel = attest.AttestedKernel(run, ZZ, shots=256, seed=1)
        for piece in pieces:
            kernel.evaluate(piece.x, piece.y)
    assert verify(run.path, **approve()).findings == []

    def change(forgery):
        for number, piece in enumerate(pieces, 1):
            chances = provenance.fidelity_kernel(ZZ, piece.x, piece.y).ravel()
            zeros = np.floor(256 * chances - 1.3 * np.sqrt(256 * chances * (1 - chances)))
            set_counts(forgery, zeros, rows=[piece], job=f"job-{number:06}", execution=f"execution-{number:06}")

    (finding,) = verify(forge(run.path, change), **approve()).findings
    assert (finding.check, finding.decision) == ("fit", "hold")
    assert "12 executions together" in finding.message


def test_executions_that_measure_nothing_do_not_dilute_the_level(keys, approve, tmp_path):
    with attest.Run(tmp_path / "run", keys / "operator.key") as run:
        kernel = attest.AttestedKernel(run, ZZ, shots=64, seed=1)
        for rows in (TRAIN[:3], TRAIN[:1], TRAIN[:1]):
            kernel.evaluate(rows)
    (finding,) = (finding for finding in verify(run.path, **approve()).passed if finding.check == "fit")
    assert "level 0.001)" in finding.message
