"""What each release stored verifies in this one."""

import importlib.metadata
import json
from pathlib import Path

import pytest

from attest import Run
from provenance import canonical_qasm, load_qasm
from verifier import load_jobs, verify
from verifier.labels import verify_proofs, verify_store
from verifier.reading.runs import read_run

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, monkeypatch):
    monkeypatch.chdir(request.param)


def test_this_release_has_its_samples():
    assert importlib.metadata.version("qattest") in [folder.name for folder in RELEASES]


def test_a_run_under_its_policy(stored):
    verdict = verify("pipeline.zip", "policy.layout", "owner.pub", data=("train.csv", "evaluation.csv"))
    assert (verdict.findings, set(verdict.claims.values())) == ([], {"certified"})


def test_signed_jobs(stored):
    assert verify("jobs.zip", signer="sample.pub").decision == "allow"
    assert len(load_jobs("jobs.zip", signer="sample.pub")) == 2


def test_circuits_keep_their_digests(stored):
    files = {**read_run("jobs.zip"), **read_run("pipeline.zip")}
    texts = [data.decode() for path, data in files.items() if path.endswith(".qasm")]
    assert texts and [canonical_qasm(load_qasm(text)) for text in texts] == texts


def test_commitments_openings_and_proofs(stored):
    assert verify_store("labels.csv", "labels.commitment.json", "labels.opening", "custodian.pub")
    amended = "amended.commitment.json", "amended.opening", "custodian.pub"
    assert verify_store("amended.csv", *amended)
    assert len(verify_store("labels.csv", *amended).to_dict()["changed"]) == 1
    assert verify_proofs("proof.json", "labels.commitment.json", "custodian.pub")
    assert json.loads(Path("proof.json").read_text())["format"] == 1


def test_a_private_key(stored, tmp_path):
    Run(tmp_path, "sample.key").seal()
    assert verify(tmp_path, signer="sample.pub").decision == "allow"
