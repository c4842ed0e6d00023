"""The real client against the stand-in: jobs are submitted, verified, and verified again by fetching them."""

import json

import numpy as np
import pytest
import qiskit_ibm_runtime as client
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime import server_side

from attest import AttestedKernel
from attest.ibm import import_job
from attest.providers.ibm import submission
from provenance import canonical_qasm
from provenance.errors import InputError
from tests.support.ibm_stand_in import execute
from tests.support.jobs import VALUES, Bench, ansatz, blind, edit_json, found, status

pytestmark = pytest.mark.filterwarnings("ignore:The .* class is deprecated")

JOB, INTENT, RECEIPT = "job-000001", "intent-000001", "receipt-000001"
FEW = {"num_randomizations": 2, "shots_per_randomization": 16}
TWIRLED = {"twirling": {"enable_gates": True, "enable_measure": True, **FEW}}
DECOUPLED = {"dynamical_decoupling": {"enable": True}}
KINDS = {
    "sampler": lambda mode: client.SamplerV2(mode),
    "twirled sampler": lambda mode: client.SamplerV2(mode, TWIRLED),
    "decoupled sampler": lambda mode: client.SamplerV2(mode, DECOUPLED),
    "twirled and decoupled sampler": lambda mode: client.SamplerV2(mode, TWIRLED | DECOUPLED),
    "estimator": lambda mode: client.EstimatorV2(mode, {"twirling": FEW}),
    "older sampler": lambda mode: server_side.SamplerV2(mode),
    "older estimator": lambda mode: server_side.EstimatorV2(mode),
}


def folding(*factors):
    zne = {"noise_factors": factors, "extrapolator": "linear"}
    return {"twirling": FEW, "resilience": {"zne_mitigation": True, "zne": zne}}


def pub_for(kind, backend, values=VALUES, angle=0.4, run=None):
    source = ansatz("sampler" in kind, angle)
    isa = (run.transpile if run else transpile)(source, backend, optimization_level=1, initial_layout=[1, 2])
    if "sampler" in kind:
        return isa, values, 30
    return isa, SparsePauliOp(["ZZ", "XI"], [1, 0.5]).apply_layout(isa.layout), values


def submit(bench, primitive, kind, backend, name="run"):
    with bench.run(name) as run:
        job = run.wrap(primitive).run([pub_for(kind, backend, run=run)])
        return job, job.result()


def send_instead(monkeypatch, *pubs):
    def swapped(described, signed, nonce):
        pubs[0][0].metadata = {"qattest_nonce": nonce}
        return list(pubs)

    monkeypatch.setattr(submission, "_as_recorded", swapped)


@pytest.fixture(scope="module", params=KINDS)
def made(request, tmp_path_factory, keys, stand_in, backend):
    bench = Bench(tmp_path_factory.mktemp("ibm"), keys)
    job, bench.result = submit(bench, KINDS[request.param](backend), request.param, backend)
    bench.kind, bench.id = request.param, job.job_id()
    bench.held = json.dumps(stand_in.jobs[bench.id]), stand_in.results[bench.id]
    assert isinstance(job, client.RuntimeJobV2) and job.status() == "DONE"
    return bench


@pytest.fixture
def held(made, ibm):
    """The provider's record of the job, for a test to change."""
    ibm.jobs[made.id], ibm.results[made.id] = json.loads(made.held[0]), made.held[1]
    return ibm.jobs[made.id]


def test_an_honest_job_is_allowed_with_and_without_fetching(made, held, service, make_policy):
    offline, fetched = made.verify(), made.verify(service=service)
    assert offline.decision == "allow" and blind(offline, "provider's record was not fetched")
    assert fetched.decision == "allow" and not blind(fetched, "not fetched") and blind(fetched, "IBM signs nothing")
    assert (offline.coverage.pubs, made.fetched(), made.fetched(service)) == (1, 0, 1)
    policy = make_policy(refetch=True, circuits=[canonical_qasm(ansatz("sampler" in made.kind))])
    found(made.verify(**policy), "hold", "--refetch")
    assert made.verify(**policy, service=service).decision == "allow"
    assert made.verify(made.forge(lambda forgery: None), service=service).decision == "allow"
    (job,) = made.jobs()
    for name, value in made.result[0].data.items():
        assert np.all(job.result()[0].data[name] == value)
    assert job.record.calibration and job.record.request.backend.calibration and "running" in job.record.times


@pytest.mark.parametrize("change", [{"angle": 0.5}, {"values": VALUES + 0.01}], ids=["circuit", "values"])
def test_an_operator_who_sends_other_pubs_than_were_signed(made, ibm, bench, backend, service, monkeypatch, change):
    """The strongest fraud: the nonce is right, and the run holds the very request that IBM has."""
    send_instead(monkeypatch, pub_for(made.kind, backend, **change))
    submit(bench, KINDS[made.kind](backend), made.kind, backend)
    verdict = bench.verify(service=service)
    assert verdict.decision == "block" and {finding.check for finding in verdict.findings} == {"provider"}


def test_other_inputs_at_the_provider_block(made, held, service):
    (pubs := held["params"].get("pubs") or held["params"]["quantum_program"]["items"]).append(pubs[0])
    found(made.verify(service=service), "block", "other circuits, values or options at IBM")


def test_another_backend_at_the_provider_blocks(made, held, service):
    held["backend"] = "ibm_torino"
    found(made.verify(service=service), "block", "ran on ibm_torino")


def test_a_changed_result_in_the_run_blocks(made, held, service):
    def change(forgery):
        stored = forgery[JOB].array("results")
        stored[0 if "sampler" in made.kind else 6] ^= 1
        forgery[JOB].set_array("results", stored)

    forged = made.forge(change)
    if made.kind.startswith("older") or made.kind == "sampler":
        assert made.verify(forged).decision != "block"
    else:
        found(made.verify(forged), "block", "does not follow from its raw bits")
    found(made.verify(forged, service=service), "block", "another result at IBM")


def test_rewriting_cannot_be_denied_nor_the_raw_bits_changed(made, held, service):
    def deny(forgery):
        forgery[INTENT].record["request"]["rewritten"] = forgery[JOB].record["request"]["rewritten"] = False

    def empty(forgery):
        forgery[JOB].files["response.json"] = b'{"data": []}'

    if made.jobs()[0].record.request.rewritten:
        found(made.verify(made.forge(deny), service=service), "block", "were rewritten before they ran")
    found(made.verify(made.forge(empty), service=service), "block", "another result at IBM")


def test_a_job_replayed_in_another_run_blocks(made, held, service):
    replayed = made.forge(lambda forgery: setattr(forgery, "run_id", "1" * 64))
    found(made.verify(replayed, service=service), "block", "this run's nonce")


@pytest.fixture
def sampled(bench, ibm, backend):
    submit(bench, client.SamplerV2(backend), "sampler", backend)
    return bench


@pytest.mark.parametrize(("stage", "name"), [(INTENT, "request.json"), (JOB, "response.json")])
@pytest.mark.parametrize(("text", "decision"), [(b'{"a": NaN, "b": 1}', "allow"), (b'{"a": 0, "a": 1}', "block")])
def test_a_key_twice_blocks_with_no_fetch(sampled, stage, name, text, decision):
    assert sampled.verify(sampled.forge(lambda forgery: forgery[stage].files.update({name: text}))).decision == decision


def test_another_result_at_the_provider_blocks(sampled, ibm, service):
    ibm.results[ibm.job["id"]] = execute("executor", ibm.job["params"]).encode()
    found(sampled.verify(service=service), "block", "another result at IBM")


def test_a_replay_cannot_pass_as_an_import(sampled, ibm, service):
    def change(forgery):
        forgery.run_id = "1" * 64
        del forgery.stages[INTENT], forgery.stages[RECEIPT], forgery[JOB].record["intent"]
        forgery[JOB].record["imported"] = True

    found(sampled.verify(sampled.forge(change), service=service), "block", "this run's nonce")
    with pytest.raises(InputError, match="another run"):
        import_job(sampled.run("again"), ibm.job["id"], service)


def test_intents_receipts_and_jobs_must_match(sampled):
    def drop(*names):
        return lambda forgery: [forgery.stages.pop(name) for name in names]

    def twice(forgery):
        forgery.stages["job-000002"] = forgery[JOB]

    def shared(forgery):
        forgery[JOB].shared += forgery[INTENT].shared

    for change, text in [
        (drop(JOB), "sealed without it"),
        (drop(INTENT), "names no intent"),
        (lambda forgery: (shared(forgery), drop(INTENT, RECEIPT)(forgery)), "no earlier intent"),
        (drop(RECEIPT), "another job id"),
        (twice, "both record the job"),
        (lambda forgery: forgery[JOB].record.update(id="other"), "another job id"),
        (lambda forgery: forgery[JOB].set_array("values", VALUES.ravel() + 1), "another request"),
        (lambda forgery: forgery[JOB].record["request"]["backend"].update(name="ibm_torino"), "another request"),
    ]:
        found(sampled.verify(sampled.forge(change)), "block", text)


def test_a_withheld_result_and_a_false_request_block_when_fetched(sampled, ibm, service):
    def failed(forgery):
        forgery[JOB].record.update(status="failed", results=[])

    def rejected(forgery):
        forgery[JOB].record.update(status="rejected", results=[], id=None)
        del forgery.stages[RECEIPT]

    def elsewhere(forgery):
        forgery[JOB].record["id"] = forgery[RECEIPT].record["id"] = "../backends"

    def request(forgery):
        edit_json(forgery[INTENT], "request.json", lambda body: body["params"]["quantum_program"].update(shots=9))

    found(sampled.verify(sampled.forge(failed), service=service), "block", "is done at IBM")
    found(sampled.verify(sampled.forge(rejected), service=service), "hold", "does not record")
    found(sampled.verify(sampled.forge(request), service=service), "block", "than the run says were sent")
    found(sampled.verify(sampled.forge(elsewhere), service=service), "hold", "is not the id of a job")
    assert not any("../" in each for each in ibm.requests)


def test_a_result_that_is_gone_everywhere_and_inputs_that_do_not_decode_hold(sampled, ibm, service):
    def garbled(forgery):
        edit_json(forgery[INTENT], "request.json", lambda body: body.update(params=ibm.job["params"]))

    lost = sampled.forge(lambda forgery: forgery[JOB].record.update(status="lost", results=[]))
    found(sampled.verify(lost, service=service), "block", "is done at IBM")
    ibm.results.clear()
    found(sampled.verify(lost, service=service), "hold", "neither the run nor IBM")
    ibm.job["params"]["quantum_program"]["circuits"]["b64_data"] = "AAAA"
    found(sampled.verify(sampled.forge(garbled), service=service), "hold", "does not decode")


def test_private_deleted_and_unreachable_jobs_hold_with_that_cause(sampled, ibm, service):
    ibm.fail("GET /jobs/.*", status(503), times=2)
    found(sampled.verify(service=service), "hold", "unreachable")
    ibm.job["private"] = True
    found(sampled.verify(service=service), "hold", "is private")
    assert ibm.results, "a private result must be left unread"
    ibm.job["private"] = False
    ibm.results.clear()
    found(sampled.verify(service=service), "hold", "no longer has the result")
    ibm.jobs.clear()
    found(sampled.verify(service=service), "hold", "deleted")


def test_templates_that_cannot_be_made_again_are_blind_or_held(bench, ibm, backend, service, make_policy):
    submit(bench, client.EstimatorV2(backend, folding(1, 1.5, 2)), "estimator", backend)
    verdict = bench.verify(service=service)
    assert verdict.decision == "allow" and blind(verdict, "cannot be made again")
    found(bench.verify(service=service, **make_policy(refetch=True)), "hold", "cannot be made again")


@pytest.mark.parametrize("options", [folding(1, 3), folding(1, 3) | DECOUPLED], ids=["folded", "decoupled too"])
def test_mitigation_is_no_cover_for_another_circuit(bench, ibm, backend, service, monkeypatch, make_policy, options):
    submit(bench, client.EstimatorV2(backend, options), "estimator", backend, "honest")
    assert bench.verify(bench.folder / "honest", service=service, **make_policy(refetch=True)).decision == "allow"
    send_instead(monkeypatch, pub_for("estimator", backend, angle=0.5))
    submit(bench, client.EstimatorV2(backend, options), "estimator", backend)
    found(bench.verify(service=service), "block", "not what the client makes")
    older = bench.forge(lambda forgery: forgery["start"].record["versions"].update({"qiskit-ibm-runtime": "0.1"}))
    found(bench.verify(older, service=service), "hold", "Verify with qiskit-ibm-runtime 0.1")


def test_a_gate_cannot_borrow_a_native_name(bench, ibm, backend, service, monkeypatch, make_policy):
    approved, sent, gate = QuantumCircuit(1), QuantumCircuit(1), Gate("x", 1, [])
    approved.h(0)
    gate.definition = approved.copy()
    sent.append(gate, [0])
    approved.measure_all()
    sent.measure_all()
    with bench.run() as run:
        sampler = run.wrap(client.SamplerV2(backend))
        with pytest.raises(InputError, match="its own definition of x"):
            sampler.run([sent])
        monkeypatch.setattr("attest.providers.ibm.check_device", lambda *_: None)
        assert sampler.run([sent], shots=30).result()[0].data.meas.get_counts() == {"1": 30}
    policy = make_policy(refetch=True, circuits=[canonical_qasm(approved)])
    found(bench.verify(**policy, service=service), "hold", "goes by the name alone")


def test_a_dry_run_meets_no_policy(sampled, ibm, service, make_policy):
    def dry(forgery):
        for stage in (INTENT, JOB):
            forgery[stage].record["request"]["backend"]["name"] = ibm.job["backend"] = "mock_fez"

    forged = sampled.forge(dry)
    assert blind(sampled.verify(forged, service=service), "dry runs")
    found(sampled.verify(forged, service=service, **make_policy(refetch=True)), "hold", "dry runs")


@pytest.mark.parametrize("mode", [client.Session, client.Batch])
def test_sessions_and_batches(bench, ibm, backend, service, mode):
    with mode(backend) as session:
        job, _ = submit(bench, client.SamplerV2(), "sampler", backend)
    assert ibm.job["session_id"] == session.session_id == job.session_id
    assert bench.verify(service=service).decision == "allow"


@pytest.mark.parametrize("kind", ["sampler", "estimator", "older sampler", "older estimator"])
def test_importing_a_job_by_its_id(bench, ibm, backend, service, kind, make_policy):
    job = KINDS[kind](backend).run([pub_for(kind, backend)])
    result = job.result()
    with bench.run() as run:
        import_job(run, job.job_id(), service)
    verdict = bench.verify(service=service)
    assert verdict.decision == "allow" and blind(verdict, "after the fact")
    assert all(np.all(bench.jobs()[0].result()[0].data[name] == value) for name, value in result[0].data.items())

    def blocks(change, text):
        found(bench.verify(bench.forge(lambda forgery: change(forgery[JOB])), service=service), "block", text)

    def invent(draft):
        circuit = draft.share(canonical_qasm(QuantumCircuit(1)))
        draft.record["request"]["pubs"].append({"circuit": circuit, "shape": [], "parameters": 0})

    other = "estimator" if "sampler" in kind else "sampler"
    blocks(lambda draft: draft.record["request"].update(primitive=other), f"the run says the {other}")
    if kind == "estimator":
        blocks(invent, "circuits that IBM's record does not hold")
        found(bench.verify(**make_policy(circuits=[canonical_qasm(ansatz(False))])), "hold", "records no circuit")
        return
    blocks(invent, "1 pub at IBM, and 2")
    blocks(lambda draft: draft.set_array("values", VALUES.ravel() + 1), "other parameter values")
    blocks(lambda draft: draft.record["request"]["pubs"][0].update(precision=0.5), "another precision")
    blocks(lambda draft: draft.record["request"]["pubs"][0].update(shots=7), "shots at IBM")


def test_a_kernel_on_an_imported_job_holds(bench, ibm, backend):
    with bench.run() as run:
        AttestedKernel(run, ansatz(False), shots=8, backend=backend).evaluate(VALUES)

    def imported(forgery):
        forgery[JOB].shared += forgery[INTENT].shared
        del forgery.stages[INTENT], forgery.stages[RECEIPT], forgery[JOB].record["intent"]
        forgery[JOB].record["imported"] = True

    assert bench.verify().decision == "allow"
    found(bench.verify(bench.forge(imported)), "hold", "rests on an imported job")
