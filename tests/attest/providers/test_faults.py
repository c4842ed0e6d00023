"""Whatever goes wrong, a job runs once and its result is kept."""

import copy
import errno
import os
import shutil
import threading

import numpy as np
import pytest
from qiskit import transpile
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError, RuntimeJobFailureError, RuntimeJobTimeoutError

from attest import ibm as attest_ibm
from attest.jobs import sample
from attest.providers.ibm import limits, spool
from attest.run import Run
from provenance import canonical_qasm
from provenance.errors import InputError, LimitError, Pending, ProviderError, QattestError
from tests.support.ibm_stand_in import API_KEY
from tests.support.jobs import VALUES, accepted_then, accepted_then_silent, ansatz, blind, found, status
from verifier.providers.ibm.api import PATIENCE

PRIVATE = {"environment": {"private": True}}
RESULTS = "GET /jobs/.*/results"


@pytest.fixture
def send(backend, isa):
    return lambda run, options=None: run.wrap(SamplerV2(backend, options)).run([(isa, VALUES)], shots=20)


@pytest.fixture
def resume(bench, service):
    def call(path=None, wait=True):
        with attest_ibm.using(service, wait=wait):
            attest_ibm.resume(path or bench.path, bench.key)

    return call


@pytest.fixture
def ran_once(bench, ibm, service):
    def check(path=None, fetch=True):
        (job,) = bench.jobs(path)
        assert ibm.executed == [job.record.id] and job.result()[0].data.meas.num_shots == 20
        verdict = bench.verify(path, service=service if fetch else None)
        assert verdict.decision == "allow", verdict.findings
        return job, verdict

    return check


def test_nothing_is_sent_that_would_be_refused(bench, ibm, backend, isa, make_policy, monkeypatch):
    def refused(error, text, pub, options=None, run=None):
        with pytest.raises(error, match=text):
            (run or free).wrap(SamplerV2(backend, options)).run([pub])

    free = bench.run()
    refused(InputError, "not supported by the target", (ansatz(), VALUES))
    refused(LimitError, "12,000,000 executions", (isa, VALUES, 6_000_000))
    refused(LimitError, "tags", (isa, VALUES), {"environment": {"job_tags": list("abcde")}})
    miscompiled = free.declare(transpile(ansatz(angle=0.5), backend, optimization_level=0), ansatz())
    refused(InputError, "not equivalent to its declared source", (miscompiled, VALUES))
    bound = bench.run("bound", **make_policy(circuits=[canonical_qasm(ansatz(angle=0.5))]))
    refused(InputError, "policy approves", (isa, VALUES), run=bound)
    monkeypatch.setattr(limits, "MAX_REQUEST_BYTES", 1000)
    refused(LimitError, "bytes", (isa, VALUES))
    assert "POST /jobs" not in ibm.requests and not any("intent" in name for name in free.stages + bound.stages)


def test_the_intent_is_on_disk_before_the_request_leaves(bench, ibm, send, ran_once):
    seen = []
    ibm.fail("POST /jobs", lambda serve: seen.extend(bench.path.glob("links/intent-*.link")) or serve())
    with bench.run() as run:
        send(run, {"environment": {"job_tags": ["mine"]}})
    assert len(seen) == 1 and ibm.job["tags"][0] == "mine"
    ran_once()


FAULTS = {
    "502 after acceptance": ("POST /jobs", accepted_then(502)),
    "502 before acceptance": ("POST /jobs", status(502)),
    "429": ("POST /jobs", status(429), 3),
    "an answer with no id": ("POST /jobs", accepted_then(200)),
    "a dropped connection": ("POST /jobs", lambda serve: serve() and None),
    "a hung submission": ("POST /jobs", accepted_then_silent),
    "a hung poll": ("GET /jobs/[^/]*", accepted_then_silent),
    "a job that is not known yet": ("GET /jobs/[^/]*", status(404)),
    "503 for the result": (RESULTS, status(503)),
    "a result that is not there yet": (RESULTS, lambda serve: (204, b"")),
    "a retired device": ("GET /jobs/.*/metrics", status(404)),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_passing_faults_need_no_resume(bench, ibm, send, ran_once, monkeypatch, fault):
    ibm.fail(*fault)
    with monkeypatch.context() as patch, bench.run() as run:
        if fault[1] is accepted_then_silent:
            patch.setattr(PATIENCE, "upload", 0.3)
        job = send(run)
        if fault[1] is accepted_then_silent:
            patch.setattr(PATIENCE, "read", 0.3)
            patch.setattr(PATIENCE, "attempts", 6)
        job.result()
    assert not ibm.faults and len(ibm.jobs) == 1
    ran_once()


def test_the_clients_own_requests_do_not_hang_either(bench, ibm, send, ran_once, monkeypatch):
    answered = threading.Event()
    ibm.fail("GET /backends/.*/status", lambda serve: answered.wait(60) and None)
    with monkeypatch.context() as patch, bench.run() as run:
        patch.setattr(PATIENCE, "read", 1)
        send(run)
        patch.undo()
        assert ibm.requests.count("GET /backends/ibm_fez/status") >= 2
        answered.set()
    ran_once()


def test_an_expired_token_is_renewed_and_no_credential_is_kept(bench, ibm, send, ran_once, caplog):
    old = set(ibm.tokens)
    ibm.tokens.clear()
    ibm.fail("POST /jobs", lambda serve: old.update(ibm.tokens) or ibm.tokens.clear() or serve())
    with caplog.at_level("DEBUG", "urllib3"), bench.run() as run:
        send(run)
        old.update(ibm.tokens)
        ibm.tokens.clear()
    ran_once()
    written = b"".join(path.read_bytes() for path in bench.path.rglob("*") if path.is_file()).decode("latin-1")
    assert not any(secret in written + caplog.text for secret in (API_KEY, *old, *ibm.tokens))


def test_a_refusal_that_echoes_credentials_is_recorded_without_them(bench, ibm, send, service):
    ibm.fail("POST /jobs", lambda serve: (400, {"message": f"Bad request of {API_KEY} with {ibm.tokens}"}))
    with bench.run() as run, pytest.raises(ProviderError, match="400") as raised:
        send(run)
    (job,) = bench.jobs()
    assert job.record.status == "rejected" and "[redacted]" in job.record.error
    token = service._active_api_client._session.auth.tm.access_token
    assert not any(secret in text for secret in (API_KEY, token) for text in (job.record.error, str(raised.value)))
    assert bench.verify(service=service).decision == "allow"


@pytest.mark.parametrize("code", [429, 502])
def test_a_lasting_refusal_leaves_the_intent_for_resume(bench, ibm, send, resume, ran_once, monkeypatch, code):
    monkeypatch.setattr(PATIENCE, "rate_limit", 0.003)
    ibm.fail("POST /jobs", status(code), 20)
    with pytest.raises(ProviderError, match="qattest resume"), bench.run() as run:
        send(run)
    ibm.faults.clear()
    found(bench.verify(), "hold", "incomplete")
    resume()
    ran_once()


def test_a_program_that_sends_again_by_itself_does_not_pay_twice(bench, ibm, send, service):
    ibm.fail("POST /jobs", status(502), 3)
    with bench.run() as run:
        with pytest.raises(ProviderError):
            send(run)
        send(run)
    assert sorted(job.record.status for job in bench.jobs()) == ["done", "rejected"] and len(ibm.jobs) == 1
    assert bench.verify(service=service).decision == "allow"


def test_a_duplicate_that_the_index_hid_is_cancelled_and_recorded(bench, ibm, send, ran_once, service):
    ibm.paused = True
    ibm.fail("POST /jobs", accepted_then(502))
    ibm.fail("GET /jobs", lambda serve: (200, {"jobs": [], "count": 10**9}), PATIENCE.attempts)
    with bench.run() as run:
        send(run)
        ibm.paused = False
    job, verdict = ran_once()
    first = next(iter(ibm.jobs))
    assert [(each.id, each.status) for each in job.record.duplicates] == [(first, "cancelled")]
    assert blind(verdict, "duplicates")
    hidden = bench.forge(lambda forgery: forgery["job-000001"].record.pop("duplicates"))
    found(bench.verify(hidden, service=service), "hold", "does not record")
    ibm.jobs[first]["state"] = {"status": "Completed"}
    found(bench.verify(service=service), "block", "finished; the run says that it did not")


def test_a_strangers_job_with_our_tag_is_neither_adopted_nor_cancelled(bench, ibm, send):
    def stranger(serve):
        serve()
        ibm.job["params"]["quantum_program"]["shots"] = 1
        return 502, {}

    ibm.paused = True
    ibm.fail("POST /jobs", stranger)
    job = send(bench.run())
    theirs, ours = ibm.jobs.values()
    assert job.job_id() == ours["id"] and theirs["state"] == {"status": "Queued"}


def test_an_unknown_status_ends_the_wait_and_loses_nothing(bench, ibm, send, resume, ran_once, monkeypatch):
    monkeypatch.setattr(PATIENCE, "unknown_status", 0.01)
    with pytest.raises(ProviderError, match="unknown status 'migrating'"), bench.run() as run:
        job = send(run)
        ibm.job["state"] = {"status": "Migrating"}
        job.result()
    ibm.job["state"] = {"status": "Queued"}
    resume()
    ran_once()


def test_failed_cancelled_and_deleted_jobs_are_recorded(bench, ibm, send, service):
    ibm.paused = True
    with bench.run() as run:
        failed, cancelled, deleted = send(run), send(run), send(run)
        with pytest.raises(RuntimeJobTimeoutError):
            failed.result(timeout=0.01)
        ibm.jobs[failed.job_id()]["state"] = {"status": "Failed", "reason": "Too warm."}
        cancelled.cancel()
        with pytest.raises(RuntimeJobFailureError, match="Too warm"):
            failed.result()
        with pytest.raises(RuntimeInvalidStateError):
            cancelled.result()
        del ibm.jobs[deleted.job_id()]
    assert [job.record.status for job in bench.jobs()] == ["failed", "cancelled", "lost"]
    assert bench.verify().decision == "allow" and len(ibm.jobs) == 2
    assert [finding.decision for finding in bench.verify(service=service).findings] == ["hold"]


def test_a_detached_job_is_found_although_its_tags_were_changed(bench, ibm, send, resume, service, ran_once):
    ibm.paused = True
    with pytest.raises(Pending), attest_ibm.using(service, wait=False), bench.run() as run:
        send(run).update_tags(["other"])
    with pytest.raises(Pending):
        resume(wait=False)
    ibm.paused = False
    resume()
    resume()
    assert not blind(ran_once()[1], "interrupted")


def test_resume_with_another_instance_sends_nothing(bench, ibm, send, resume, service, monkeypatch):
    send(bench.run())
    monkeypatch.setattr(service._active_api_client, "_instance", "crn:other")
    with pytest.raises(InputError, match="instance"):
        resume()
    assert len(ibm.jobs) == 1


def test_a_private_result_is_read_once_for_any_number_of_calls(bench, ibm, send, ran_once, service):
    with bench.run() as run:
        job = send(run, PRIVATE)
        assert job.result()[0].data.meas == job.result()[0].data.meas
    assert not ibm.results and not (bench.path / "spool").exists()
    ran_once(fetch=False)
    found(bench.verify(service=service), "hold", "is private")


def test_a_late_result_is_not_signed_as_lost(bench, ibm, send, resume, ran_once):
    with pytest.raises(ProviderError, match="Resume later"), bench.run() as run:
        job = send(run)
        while job.job_id() not in ibm.results:
            job.status()
        withheld = ibm.results.pop(job.job_id())
        job.result()
    ibm.results[job.job_id()] = withheld
    resume()
    ran_once()


@pytest.mark.parametrize("options", [None, PRIVATE], ids=["public", "private"])
def test_a_kill_at_any_step(bench, ibm, send, resume, ran_once, monkeypatch, options):
    """Folder and provider are copied around each request and each stage's commit, as a kill would leave them."""
    states = []

    def snapshot():
        files = [(path, path.stat().st_size) for path in sorted(bench.path.rglob("*")) if path.is_file()]
        state = copy.deepcopy((ibm.jobs, ibm.results, ibm.executed))
        if any(bench.path.glob("links/intent-*.link")) and (not states or states[-1][1:] != (files, state)):
            states.append((shutil.copytree(bench.path, bench.folder / f"killed-{len(states)}"), files, state))

    def around(call):
        return lambda *arguments: (snapshot(), call(*arguments), snapshot())[1]

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", around(os.replace))
        patch.setattr(spool, "_sync", around(spool._sync))
        patch.setattr(ibm, "answer", around(ibm.answer))
        with bench.run() as run:
            send(run, options)
    assert len(states) >= 8
    lost = 0
    for folder, _, state in states:
        ibm.jobs, ibm.results, ibm.executed = state
        assert bench.verify(folder).decision == ("allow" if any(folder.glob("links/seal.*.link")) else "hold")
        resume(folder)
        assert len(ibm.jobs) == 1
        if bench.jobs(folder)[0].record.status == "lost":
            lost += 1
        else:
            ran_once(folder, fetch=False)
    # Nothing can save a private result that the service has given up, and that has not arrived.
    assert lost == (1 if options else 0)


@pytest.mark.parametrize("options", [None, PRIVATE], ids=["public", "private"])
@pytest.mark.parametrize("full_at", ["receipt", "spool", "job", "seal"])
def test_a_full_disk(bench, ibm, send, resume, ran_once, monkeypatch, options, full_at):
    import builtins

    real, full = builtins.open, []

    def open_until_full(path, mode="r", *arguments, **keywords):
        name = os.path.relpath(path, bench.path) if "w" in mode else ""
        if "w" in mode and (full or full_at.replace("spool", "spool" if options else "job") in name):
            full.append(name)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, mode, *arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(builtins, "open", open_until_full)
        with bench.run() as run:
            send(run, options).result()
    resume()
    assert len(ibm.jobs) == 1
    ran_once(fetch=not options)


def test_a_full_disk_before_the_intent_sends_nothing(bench, ibm, send, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run = bench.run()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        send(run)
    assert not ibm.jobs and run.stages == ["start"]


def test_a_split_computation_runs_only_its_failed_part_again(bench, ibm, backend, isa, service, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXECUTIONS", 40)
    rows = np.arange(10.0).reshape(5, 2)

    def attempt(run):
        with attest_ibm.using(service, wait=False), run:
            return sample(run, backend, isa, rows, 20, label="kernel")

    ibm.paused = True
    with pytest.raises(Pending):
        attempt(bench.run())
    list(ibm.jobs.values())[1]["state"], ibm.paused = {"status": "Failed"}, False
    with pytest.raises(QattestError, match="ended as failed"):
        attempt(Run.resume(bench.path, bench.key))
    jobs = attempt(Run.resume(bench.path, bench.key))
    assert np.array_equal(np.concatenate([job.values[0] for job in jobs]), rows)
    assert (len(ibm.jobs), len(ibm.executed)) == (4, 3)
    assert bench.verify(service=service).decision == "allow"


def test_a_job_is_as_large_as_its_tightest_limit_allows():
    circuit = ansatz()  # its second qubit has two gates and a measurement
    assert limits.rows_per_job(circuit, 1000) == 10_000
    assert limits.rows_per_job(circuit, 1) == 26_800_000 // (50 + 5 + 5 + 10)
