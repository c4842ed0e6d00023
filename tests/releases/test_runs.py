"""Each stored run gets the verdict that its release gave, and can still be read, shown and continued."""

import json
import shutil
from pathlib import Path

import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorEstimator

import attest
import verifier
from verifier.labels import verify_store

FOLDERS = sorted(Path(__file__).parent.glob("[0-9]*/runs"))
CASES = [
    pytest.param(folder, case, id="-".join([folder.parent.name, case["run"], *map(str, case["given"].values())]))
    for folder in FOLDERS
    for case in json.loads((folder / "verdicts.json").read_text())
]
SIGNER = {"signer": "operator.pub"}
SUPERSEDED = ["version", "block"]
"""As the changelog says, an honest result for an earlier version of the labels now holds."""


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.parent.name)
def stored(request, monkeypatch):
    monkeypatch.chdir(request.param)


def restore(ibm):
    """Give the stand-in the jobs that it had when the samples were made."""
    kept = json.loads(Path("provider.json").read_text())
    ibm.jobs.update(kept["jobs"])
    ibm.results.update({job: result.encode() for job, result in kept["results"].items()})


@pytest.mark.parametrize(("folder", "case"), CASES)
def test_the_verdict_is_the_released_one(folder, case, monkeypatch, request):
    monkeypatch.chdir(folder)
    given = dict(case["given"])
    if "service" in given:
        restore(request.getfixturevalue("ibm"))
        given["service"] = request.getfixturevalue("service")
    if case["findings"] == [SUPERSEDED]:
        case = case | {"decision": "hold", "findings": [["version", "hold"]]}
    verdict = verifier.verify(case["run"], **given)
    assert (verdict.decision, verdict.claims) == (case["decision"], case["claims"]), verdict.findings
    assert {tuple(each) for each in case["findings"]} <= {(each.check, each.decision) for each in verdict.findings}
    assert set(case["passed"]) <= {finding.check for finding in verdict.passed}


@pytest.mark.parametrize("name", ["aer", "noisy", "ibm"])
def test_jobs_load_whole(stored, name):
    sampled, estimated = verifier.load_jobs(f"{name}.zip", **SIGNER)
    bits = sampled.result()[0].data.meas
    assert (bits.shape, bits.num_shots, bits.num_bits) == ((2,), 64, 2)
    assert estimated.result()[0].data.evs.shape == (2,)
    assert estimated.pubs()[0].parameter_values.as_array().tolist() == [[0.1, 0.2, 0.3, 0.4], [1.5, 0.6, 2.7, 0.8]]


@pytest.mark.parametrize("name", ["noisy", "dynamic", "steps", "kernels"])
def test_a_run_is_shown_and_compared(stored, name, cli, tmp_path):
    run, page = f"{name}.zip", tmp_path / "report.html"
    assert cli("report", run, "--signer", "operator.pub", "--out", page).exit_code == 0
    assert name != "steps" or all(word in page.read_text() for word in ("outcomes", "main.py", "answer.json"))
    assert cli("diff", run, run, "--signer", "operator.pub").exit_code == 0


def test_a_job_left_in_the_queue_is_collected(stored, ibm, cli, tmp_path):
    restore(ibm)
    shutil.unpack_archive("submitted.zip", run := tmp_path / "run")
    done = cli("resume", run, "--key", "operator.key")
    assert done.exit_code == 0 and len(ibm.executed) == 1, done.output
    assert cli("verify", run, "--signer", "operator.pub", "--refetch").exit_code == 0


def test_a_new_run_meets_a_stored_policy(stored, tmp_path):
    with attest.Run(tmp_path / "run", "operator.key") as run:
        run.wrap(StatevectorEstimator()).run([(QuantumCircuit(1), "Z")]).result()
        run.attest("script", files={"main.py": b""})
        run.attest("fetched", metrics={"rows": 1})
    verdict = verifier.verify(run.path, "steps.layout", "owner.pub")
    assert verdict.decision == "allow", verdict.findings


def test_an_amended_commitment(stored):
    amended = "v2.commitment.json", "v2.opening", "custodian.pub"
    assert verify_store("v1.csv", "v1.commitment.json", "v1.opening", "custodian.pub")
    assert verify_store("v2.csv", *amended)
    stale = verify_store("v1.csv", *amended).to_dict()
    assert (stale["decision"], stale["changed"]) == ("block", ["c"]) and "stale" in stale["patterns"]
