"""Runs with no work, and steps that another party signs."""

import json

import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler

import attest
from attest.drill.forgery import Forgery
from attest.signing import load_signer
from provenance.errors import InputError
from provenance.format.envelope import unwrap
from tests.support.runs import signed_policy
from verifier import verify

OTHERS = ("check", "prepare")


def record(path, keys, stages):
    circuit = QuantumCircuit(1)
    circuit.measure_all()
    with attest.Run(path, keys / "operator.key", stage_keys=dict.fromkeys(OTHERS, keys / "stranger.key")) as run:
        for name in stages.split():
            if name == "job":
                run.wrap(StatevectorSampler()).run([circuit], shots=128).result()
            else:
                run.attest(name, files={"a.txt": b"1", "b.txt": b"2"})
    return path


def policy(folder, keys, listed="", released=False):
    lines = (f'{name} = "{keys}/{"stranger" if name in OTHERS else "operator"}.pub"' for name in listed.split())
    layout = signed_policy(folder, keys / "owner.key", keys / "operator.pub", sections="\n".join(["[stages]", *lines]))
    if released:  # as 0.1.0 wrote it
        content = json.loads(unwrap(layout.read_bytes(), "It").payload)
        fields = json.loads(content["readme"]) | {"format": 1}
        content["readme"] = json.dumps({name: value for name, value in fields.items() if name != "order"})
        layout.write_bytes(load_signer(keys / "owner.key").envelope(json.dumps(content).encode()))
    return {"policy": layout, "trust": keys / "owner.pub"}


@pytest.mark.parametrize(
    ("listed", "stages", "now", "released"),
    [
        ("fit check", "job fit check", "allow", "allow"),
        ("fit check", "fit check job fit check", "allow", "allow"),
        ("fit check", "job fit check job", "hold", "hold"),
        ("fit check", "job fit check fit", "hold", "hold"),
        ("fit check", "job fit check plot", "hold", "allow"),
        ("prepare", "fetch prepare job fit", "hold", "allow"),
        ("fetch prepare", "fetch prepare job", "hold", "allow"),
        ("fit check", "check fit", "hold", "hold"),
        ("check", "job check job", "hold", "hold"),
        ("check", "check job", "hold", "allow"),
        ("check publish", "job check publish", "allow", "allow"),
        ("check publish", "job check job publish", "hold", "allow"),
        ("prepare seal", "prepare job fit", "allow", "allow"),
        ("prepare job", "prepare job job", "allow", "allow"),
        ("prepare job", "job prepare job", "hold", "hold"),
        ("prepare fit check", "prepare job fit check", "allow", "allow"),
        ("prepare fit check", "fit prepare fit check", "hold", "allow"),
        ("fit plot", "fit plot job", "allow", "allow"),
        ("fit plot", "plot fit", "hold", "allow"),
    ],
)
def test_stages_keep_the_policys_order(keys, tmp_path, listed, stages, now, released):
    run = record(tmp_path / "run", keys, stages)
    for old, decision in ((False, now), (True, released)):
        verdict = verify(run, **policy(tmp_path, keys, listed, old))
        assert (verdict.decision, {f.check for f in verdict.findings} <= {"stage_order"}) == (decision, True)


def test_an_operator_reopens_a_checked_run(keys, tmp_path):
    run, trust = record(tmp_path / "run", keys, "fit check"), policy(tmp_path, keys, "fit check")
    for path in run.rglob("seal.*"):
        path.unlink()
    with attest.Run.resume(run, keys / "operator.key", **trust) as resumed:
        resumed.attest("correction", metrics={"accuracy": 1})
    assert "correction comes after the step check" in verify(run, **trust).findings[0].message


def test_an_empty_run_earns_no_passed_summary(keys, tmp_path):
    run, auditor, out = record(tmp_path / "run", keys, ""), keys / "stranger.key", tmp_path / "summary.json"
    for trust in (policy(tmp_path, keys), {"signer": keys / "operator.pub"}):
        assert attest.summarize(run, auditor, out, force=True, **trust).decision == "hold"
        assert b'"verificationResult":"FAILED"' in unwrap(out.read_bytes(), "It").payload


def test_a_job_with_no_result_is_no_work(keys, tmp_path):
    run, trust = record(tmp_path / "run", keys, "job"), policy(tmp_path, keys)
    job = (forgery := Forgery(run))["job-000001"]
    job.record |= {"status": "failed", "results": []}
    del job.files["results.npy"]
    findings = verify(forgery.sign(tmp_path / "forged", keys / "operator.key"), **trust).findings
    assert "some_work" in {finding.check for finding in findings} and verify(run, **trust).decision == "allow"


@pytest.mark.parametrize(
    ("name", "listed", "decision"),
    [("c.txt", True, "allow"), ("c.txt", False, "block"), ("A.txt", True, "hold"), ("a.txt.", True, "hold")],
)
def test_the_files_of_a_step(keys, tmp_path, monkeypatch, name, listed, decision):
    monkeypatch.setattr("attest.recording.chain.Chain._check", lambda *_: None)  # a forger's writer refuses nothing
    step = (forgery := Forgery(record(tmp_path / "run", keys, "fit")))["fit"]
    step.files[name] = b"3"
    step.record["files"] += [name] * listed
    forged = forgery.sign(tmp_path / "forged", keys / "operator.key")
    assert verify(forged, signer=keys / "operator.pub").decision == decision


def test_names_that_differ_by_case_are_not_recorded(keys, tmp_path):
    with attest.Run(tmp_path / "run", keys / "operator.key") as run, pytest.raises(InputError, match="one file"):
        run.attest("fit", files={"K.npy": b"", "k.npy.": b""})
