"""The stand-in, changed in one of the service's documented ways at a time."""

import json
import os
import random

import pytest
import qiskit_ibm_runtime as client
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime.exceptions import RuntimeJobMaxTimeoutError
from qiskit_ibm_runtime.utils import utils

from attest import ibm as attest_ibm
from attest.jobs import resolve_backend
from attest.providers.ibm import remote
from provenance.errors import InputError, LimitError, ProviderError
from tests.support import ibm_stand_in
from tests.support.jobs import VALUES, blind, found, status
from verifier.providers.ibm import client as parts

JOB = "job-000001"
FEW = {"twirling": {"num_randomizations": 2, "shots_per_randomization": 8}}


@pytest.fixture
def send(backend, isa):
    return lambda run, mode=backend, **options: run.wrap(client.SamplerV2(mode, options)).run([(isa, VALUES)], shots=8)


@pytest.fixture
def sent(bench, ibm, send):
    with bench.run() as run:
        send(run)
    return bench


@pytest.fixture
def estimate(bench, ibm, backend, isa):
    def call(**metadata):
        circuit = isa.remove_final_measurements(inplace=False)
        circuit.metadata = metadata
        with bench.run() as run:
            observable = SparsePauliOp("ZZ").apply_layout(isa.layout)
            run.wrap(client.EstimatorV2(backend, FEW)).run([(circuit, observable, VALUES)])

    return call


def test_an_older_samplex_format_from_an_older_samplomatic_is_the_same_program(bench, estimate, service, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(utils, "SSV", utils.SSV - 1)
        patch.setattr(utils, "QPY_VERSION", 15)
        patch.setattr("samplomatic.serialization.samplex_serializer.samplomatic_version", "0.1.0")
        estimate()
    assert bench.verify(service=service).decision == "allow"
    monkeypatch.setattr("samplomatic.ssv.SSV", 1)
    found(bench.verify(service=service), "hold", "Upgrade samplomatic")


def test_keys_in_another_order_and_integers_as_doubles_are_the_same_inputs(bench, ibm, estimate, service):
    def respelt(value):
        if isinstance(value, dict):
            return {key: respelt(value[key]) for key in random.Random(1).sample(list(value), len(value))}
        if isinstance(value, list):
            return [*map(respelt, value)]
        return int(float(value)) if type(value) in (int, float) and float(value).is_integer() else value

    estimate(t=1798908591123456789)
    ibm.job["params"] = respelt(ibm.job["params"])
    assert "1798908591123456789" not in json.dumps(ibm.job)
    assert bench.verify(service=service).decision == "allow"
    ibm.job["params"]["quantum_program"]["passthrough_data"]["post_processor"]["circuits_metadata"][0]["t"] += 4096
    found(bench.verify(service=service), "block", "than the run says were sent")


def test_an_instance_that_answers_403_leaves_the_others_usable(bench, ibm, backend, isa, send, service, monkeypatch):
    plain, other = ibm_stand_in.Handler.respond, ibm_stand_in.INSTANCE.replace("stand-in::", "other::")

    def respond(self):
        if self.headers.get("Service-CRN") != other:
            return plain(self)
        self.send_response(403)
        self.send_header("Content-Length", "0")
        return self.end_headers()

    monkeypatch.setattr(ibm_stand_in.Handler, "do_GET", respond)
    closed = {other: service._create_new_cloud_api_client(other)}
    monkeypatch.setattr(service, "_api_clients", closed | service._api_clients)
    bare = client.SamplerV2(backend).run([(isa, VALUES)], shots=8)
    bare.result()
    with attest_ibm.using(service), bench.run() as run:
        send(run, resolve_backend("ibm_fez"))
        attest_ibm.import_job(run, bare.job_id())
    assert bench.fetched(service) == 2
    monkeypatch.setattr(service, "_api_clients", closed)
    found(bench.verify(service=service), "hold", "answered 403")


@pytest.mark.parametrize("before", [0, 3], ids=["at once", "after silence"])
def test_a_forbidden_job_is_recorded_as_rejected_and_the_run_can_be_sealed(bench, ibm, send, service, before):
    with pytest.raises(ProviderError), bench.run() as run:
        send(run).result()
        ibm.fail("POST /jobs", status(502), before)
        ibm.fail("POST /jobs", lambda _: (403, {"errors": [{"code": 1215, "message": "Not authorized."}]}), 9)
        send(run)
    with attest_ibm.using(service):
        attest_ibm.resume(bench.path, bench.key)
    assert [job.record.status for job in bench.jobs()] == ["done", "rejected"] and len(ibm.faults) == 8
    assert bench.verify(service=service).decision == "allow"


@pytest.mark.parametrize(("session", "slowest"), [(True, 0.1), (False, 30)])
def test_a_job_in_a_session_is_polled_as_often_as_by_the_client(
    bench, ibm, backend, send, monkeypatch, session, slowest
):
    pauses = []

    class Clock:
        @staticmethod
        def monotonic():
            return 200.0 * len(pauses)

        @staticmethod
        def sleep(seconds):
            pauses.append(seconds)
            ibm.paused = len(pauses) < 3

    ibm.paused = True
    monkeypatch.setattr(remote, "time", Clock)
    with bench.run() as run:
        send(run, client.Session(backend) if session else backend).result()
    assert max(pauses) == slowest


def test_a_job_that_ran_too_long_failed_with_the_clients_error(bench, ibm, send, service):
    ibm.paused = True
    with bench.run() as run:
        job = send(run)
        ibm.job["state"] = {"status": "Cancelled", "reason": "RAN TOO LONG", "reason_code": 1305}
        with pytest.raises(RuntimeJobMaxTimeoutError, match="RAN TOO LONG"):
            job.result()
    assert bench.jobs()[0].record.status == "failed"
    as_released = bench.forge(lambda forgery: forgery[JOB].record.update(status="cancelled"))
    assert bench.verify(service=service).decision == bench.verify(as_released, service=service).decision == "allow"


def test_a_mock_backend_runs_and_nothing_of_it_counts_as_fetched(bench, ibm, send, monkeypatch):
    monkeypatch.setattr(ibm_stand_in, "DEVICE", "mock_fez")
    service = client.QiskitRuntimeService()
    with attest_ibm.using(service), bench.run() as run:
        send(run, resolve_backend("mock_fez"))
    verdict = bench.verify(service=service)
    assert ibm.job["backend"] == "mock_fez" and blind(verdict, "dry runs")
    assert bench.fetched(service) == 0 and blind(verdict, "IBM signs nothing")


def test_four_tags_of_ones_own_are_sent_and_five_are_refused(bench, ibm, send):
    with bench.run() as run:
        with pytest.raises(LimitError, match="tags"):
            send(run, environment={"job_tags": list("abcde")})
        send(run, environment={"job_tags": list("abcd")})
    assert len(ibm.job["tags"]) == 5 and len(ibm.job["tags"][-1]) == 24


def test_a_job_without_inputs_is_not_called_private(sent, ibm, service):
    del ibm.job["params"]
    found(sent.verify(service=service), "hold", "without its inputs")
    with pytest.raises(InputError, match="has no inputs"):
        attest_ibm.import_job(sent.run("again"), ibm.job["id"], service)


def test_a_search_that_omits_other_users_jobs_is_said_to_show_nothing(sent, ibm, service):
    assert not blind(sent.verify(service=service), "Open plan")
    ibm.fail("GET /jobs", lambda _: (200, {"jobs": [], "count": 0}))
    verdict = sent.verify(service=service)
    assert verdict.decision == "allow" and blind(verdict, "Open plan")


def test_a_run_names_every_package_that_makes_templates(sent):
    assert json.loads((sent.path / "artifacts/start.json").read_bytes())["versions"].keys() >= set(parts.MAKERS)


def test_a_submission_syncs_what_is_new_and_nothing_twice_over(bench, ibm, send, monkeypatch):
    synced, counts = [], []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    with bench.run() as run:
        for padding in (0, 0, 0, 40, 0):
            for _ in range(padding):
                run.attest("pad", files={"a": b"x"})
            before, earlier = len(synced), {path.stat().st_ino for path in run.path.rglob("*")}
            job = send(run)
            assert earlier <= set(synced)
            job.result()
            counts.append(len(synced) - before)
    assert counts[2] == counts[4] < counts[3]
