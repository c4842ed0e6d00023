"""A witness fetches once, and later auditors compare the run with what the witness signed, offline."""

import json
import shutil

import pytest
import qiskit_ibm_runtime as client
from click.testing import CliRunner
from qiskit.quantum_info import SparsePauliOp

from attest.cli import main
from attest.ibm import import_job, witness
from attest.recording.chain import Chain
from attest.signing import load_signer
from policies.principals import load_principal
from provenance.errors import InputError, ProviderError
from provenance.format.records import decode
from provenance.jobs.witnessed import Witnessed
from tests.support.jobs import VALUES, blind, found, status
from verifier.providers.ibm import circuits
from verifier.reading.trust import load_trust
from verifier.toolkit import authenticate

JOB, STAGE = "job-000001", "_witness-000001"


@pytest.fixture
def policy(make_policy, keys):
    return make_policy(refetch=True, witness=[load_principal(keys / "custodian.pub")])


@pytest.fixture
def sent(bench, ibm, backend, isa):
    with bench.run() as run:
        run.wrap(client.SamplerV2(backend)).run([(isa, VALUES)], shots=8)
    return bench


@pytest.fixture
def vouch(keys, policy, service):
    return lambda path, key="custodian": witness(path, keys / f"{key}.key", **policy, service=service)


def test_later_auditors_need_no_account_and_load_no_qpy(bench, ibm, backend, isa, policy, vouch, monkeypatch):
    with bench.run() as run:
        run.wrap(client.SamplerV2(backend)).run([(isa, VALUES)], shots=8)
        pub = isa.remove_final_measurements(inplace=False), SparsePauliOp("ZZ").apply_layout(isa.layout), VALUES
        run.wrap(client.EstimatorV2(backend, {"default_precision": 0.3})).run([pub])
    found(bench.verify(**policy), "hold", "qattest witness")
    next(iter(ibm.jobs.values()))["user_id"] = "somebody@example.org"
    assert vouch(bench.path) == STAGE
    ibm.requests.clear()
    monkeypatch.delattr(circuits, "_children")
    verdict = bench.verify(**policy)
    assert verdict.decision == "allow" and bench.fetched(**policy) == 2 and not ibm.requests
    assert blind(verdict, "word of the witness") and not blind(verdict, "was not fetched")
    assert not any(b"somebody" in path.read_bytes() for path in bench.path.rglob("*.json"))
    found(bench.verify(), "hold", "trusted witness")


def test_a_witnessed_run_is_packed_reported_and_compared(sent, policy, vouch):
    plain = shutil.copytree(sent.path, sent.folder / "plain")
    vouch(sent.path)
    trust, archive = ["--policy", policy["policy"], "--trust", policy["trust"]], sent.folder / "run.zip"
    for command in (
        ["pack", sent.path, "--out", archive],
        ["verify", archive, *trust],
        ["report", sent.path, *trust, "--out", sent.folder / "report.html"],
        ["diff", plain, sent.path, *trust],
    ):
        result = CliRunner().invoke(main, [*map(str, command)])
        assert result.exit_code == 0, (command, result.output)


def test_the_command_gives_the_verdict_of_later_auditors(sent, keys, policy):
    arguments = [sent.path, "--key", keys / "custodian.key", "--policy", policy["policy"], "--trust", policy["trust"]]
    result = CliRunner().invoke(main, ["witness", *map(str, arguments)])
    assert result.exit_code == 0 and "ALLOW" in result.stdout, result.output


def changed_result(forgery):
    stored = forgery[JOB].array("results")
    stored[0] ^= 1
    forgery[JOB].set_array("results", stored)


def test_an_honest_witness_of_a_forged_run_has_it_blocked_offline(sent, policy, vouch):
    forged = sent.forge(changed_result)
    vouch(forged)
    found(sent.verify(forged, **policy), "block", "another result at IBM")


def test_a_witness_cannot_be_moved_to_a_changed_run(sent, policy, vouch):
    forged = sent.forge(changed_result)
    vouch(sent.path)
    for path in sent.path.glob("*/_witness*"):
        (shutil.copytree if path.is_dir() else shutil.copy)(path, forged / path.relative_to(sent.path))
    shutil.copytree(sent.path / "artifacts/shared", forged / "artifacts/shared", dirs_exist_ok=True)
    found(sent.verify(forged, **policy), "block", "chain breaks")


@pytest.mark.parametrize("alone", [False, True])
def test_the_operator_is_never_a_witness(sent, keys, make_policy, service, alone):
    both = [load_principal(keys / f"{name}.pub") for name in ("operator", "custodian")]
    policy = make_policy(refetch=True, witness=both, self_attested=alone)
    with pytest.raises(InputError, match="is an operator"):
        witness(sent.path, sent.key, **policy, service=service)
    copy = shutil.copytree(sent.path, sent.folder / "copy")
    witness(copy, keys / "custodian.key", **policy, service=service)
    files = {path.name: path.read_bytes() for path in (copy / "artifacts" / STAGE).iterdir()}
    record = Witnessed(decode((copy / f"artifacts/{STAGE}.json").read_bytes(), Witnessed, "").jobs)
    chain = Chain(sent.path, "")
    stored, leftovers = chain.read()
    chain.take_up(authenticate(stored, load_trust(**policy).signers), stored, leftovers)
    chain.add(STAGE, record, load_signer(sent.key), files, (), (), durable=False)
    verdict = sent.verify(**policy)
    found(verdict, "hold", "A witness must be someone else")
    assert sent.fetched(**policy) == 0 and sent.verify(copy, **policy).decision == "allow"


def test_nothing_is_signed_by_a_stranger_or_when_the_service_is_down(sent, ibm, policy, vouch):
    with pytest.raises(InputError, match=r"roles\.witness"):
        vouch(sent.path, "owner")
    ibm.fail("GET /jobs/.*", status(503), times=2)
    with pytest.raises(ProviderError, match="Nothing was signed"):
        vouch(sent.path)
    assert vouch(sent.path) == STAGE and sent.verify(**policy).decision == "allow"


def test_ibms_calibration_comes_before_the_auditors(bench, ibm, backend, isa, service, policy, vouch):
    with bench.run() as run:
        run.wrap(client.SamplerV2(backend)).run([(isa, VALUES)], shots=256)
    (path := bench.folder / "properties.json").write_text(json.dumps(backend.properties().to_dict(), default=str))

    def source(**given):
        return next(each.message for each in bench.verify(**given).passed if each.check == "envelope")

    assert "by IBM's calibration" in source(calibration=path, service=service)
    vouch(bench.path)
    assert "by IBM's calibration" in source(calibration=path, **policy)
    assert "by IBM's calibration" not in str(bench.verify(calibration=path).to_dict())


@pytest.mark.parametrize("key", ["owner", "operator"])
def test_a_stage_copied_from_a_witness_and_signed_by_another_counts_for_nothing(sent, keys, policy, vouch, key):
    vouch(copy := shutil.copytree(sent.path, sent.folder / "copy"))
    files = {path.name: path.read_bytes() for path in (copy / "artifacts" / STAGE).iterdir()}
    chain = Chain(sent.path, "")
    stored, leftovers = chain.read()
    chain.take_up(authenticate(stored, load_trust(**policy).signers), stored, leftovers)
    chain.add(STAGE, Witnessed([JOB]), load_signer(keys / f"{key}.key"), files, (), (), durable=False)
    assert (sent.verify(**policy).decision, sent.verify(copy, **policy).decision) == ("block", "allow")


def test_downloads_that_the_operator_wrote_are_never_fetched(bench, ibm, service, policy, vouch):
    text = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; creg c[1]; x q[0]; measure q[0] -> c[0];'
    info = {"id": "mine1", "backend": "ibm_fez", "program": {"id": "sampler"}, "state": {"status": "Completed"}}
    info |= {"tags": [], "params": {"pubs": [[text, None, 200]], "version": 2}}

    def result(ones):
        samples = ["0x1"] * ones + ["0x0"] * (200 - ones)
        return json.dumps({"results": [{"data": {"c": {"samples": samples, "num_bits": 1}}}]}).encode()

    (bench.folder / "mine1-info.json").write_text(json.dumps(info))
    (bench.folder / "mine1-result.json").write_bytes(result(198))
    with bench.run() as run:
        import_job(run, bench.folder / "mine1-info.json")
    assert bench.fetched() == bench.fetched(service) == 0
    found(bench.verify(**policy), "hold", "qattest witness")
    with pytest.raises(ProviderError, match="Nothing was signed"):
        vouch(bench.path)
    ibm.jobs["mine1"], ibm.results["mine1"] = info, result(190)
    found(bench.verify(service=service), "block", "another result at IBM")
    ibm.results["mine1"] = result(198)
    assert bench.fetched(service) == 1
