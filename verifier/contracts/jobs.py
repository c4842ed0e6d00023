"""The jobs of samplers and estimators, as far as a run shows them without the provider."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from provenance.jobs import Intent, Receipt, StoredJob, Transpile, backend_kind
from provenance.jobs.records import VALUES, WIRE, Observables, Pub
from provenance.records import decode
from verifier.case import Case, Check
from verifier.contracts.jobs_circuits import Prover, Use, approved_texts, uses_of
from verifier.contracts.jobs_fit import simulation
from verifier.contracts.jobs_index import jobs_of, kernel_jobs
from verifier.evidence import Evidence
from verifier.signatures import EvidenceError
from verifier.verdict import BlindRegion, Contract, Finding, Outcome

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def results(case: Case) -> Iterator[Outcome]:
    """Every result has the form that its circuit, values and observables give it."""
    run, jobs = case.run, jobs_of(case.run)
    forms = cache(lambda digest: _form(run.circuit(digest)))
    sizes = cache(lambda digest: _observables(run, digest))
    for job in jobs:
        record, request = job.record, job.record.request
        for digest in filter(None, (request.options, request.backend.calibration, record.calibration)):
            run.shared(digest)
        opaque = record.imported and request.rewritten and not request.pubs
        if not opaque and len(record.results) != (len(request.pubs) if record.status == "done" else 0):
            raise EvidenceError(f"{job.name} is {record.status}, with {len(record.results)} results for its pubs.")
        for index, pub in enumerate(request.pubs):
            qubits, parameters, registers = forms(pub.circuit)
            if pub.parameters != parameters or (pub.observables is None) != (request.primitive == "sampler"):
                raise EvidenceError(f"Pub {index} of {job.name} does not fit its circuit or its primitive.")
            if pub.observables is not None and sizes(pub.observables)[0] != qubits:
                raise EvidenceError(f"The observables of pub {index} of {job.name} are not as wide as its circuit.")
            if record.status == "done" and pub.observables is None:
                _check_bits(job, index, pub, registers)
            elif record.status == "done":
                yield from _check_estimates(job, index, pub, sizes(pub.observables)[1])
    for status, count in Counter(job.record.status for job in jobs if job.record.status != "done").items():
        yield BlindRegion(f"{count} of {len(jobs)} jobs are recorded as {status}, with no result.")
    if jobs:
        yield Finding("execution", "results", "allow", f"the results of {len(jobs)} jobs fit their pubs")


def _form(circuit: "QuantumCircuit") -> tuple[int, int, dict[str, int]]:
    return circuit.num_qubits, circuit.num_parameters, {register.name: register.size for register in circuit.cregs}


def _observables(run: Evidence, digest: str) -> tuple[int, tuple[int, ...]]:
    stored = decode(run.shared(digest), Observables, f"The file of observables {digest[:12]}")
    terms = (term for observable in stored.terms for term in observable)
    sound = all(len(text) == len(on) == len(set(on)) and max(on, default=-1) < stored.qubits for text, on, _ in terms)
    if not sound or len(stored.terms) != math.prod(stored.shape):
        raise EvidenceError(f"The file of observables {digest[:12]} is malformed.")
    return stored.qubits, stored.shape


def _check_bits(job: StoredJob, index: int, pub: Pub, registers: dict[str, int]) -> None:
    result, where = job.record.results[index], f"pub {index} of {job.name}"
    # IBM's client runs a circuit with no parameters once, whatever the shape of its empty values.
    shape = () if not (pub.parameters or result.shape) else pub.shape
    if result.shape != shape or {field.name for field in result.fields} != registers.keys():
        raise EvidenceError(f"The result of {where} has other registers or another shape than the pub.")
    for field in result.fields:
        if field.bits is None:  # readout signals, not bits
            if not np.isfinite(job.results[index][field.name]).all():
                raise EvidenceError(f"The result of {where} holds a number that is not finite.")
        elif field.bits != registers[field.name] or field.shape[:-2] != shape:
            raise EvidenceError(f"The register {field.name} of {where} has another size than in its circuit.")
        elif not field.shape[-2] or (pub.shots not in (None, field.shape[-2]) and not job.record.request.rewritten):
            raise EvidenceError(f"The result of {where} has {field.shape[-2]} shots; the pub asked for {pub.shots}.")


def _check_estimates(job: StoredJob, index: int, pub: Pub, shape: tuple[int, ...]) -> Iterator[Outcome]:
    where, estimates = f"pub {index} of {job.name}", job.results[index].get("evs")
    try:
        expected = np.broadcast_shapes(pub.shape, shape)
    except ValueError:
        raise EvidenceError(f"The values and observables of {where} do not broadcast.") from None
    if estimates is None or estimates.shape != expected or job.record.results[index].shape != expected:
        raise EvidenceError(f"The result of {where} lacks expectation values of shape {expected}.")
    if not np.isfinite(estimates).all():
        yield Finding("execution", "results", "hold", f"An expectation value of {where} is not finite.")


def intents(case: Case) -> Iterator[Outcome]:
    """Each intent has exactly one job, which ran what was intended, and each job on IBM has its intent."""
    run = case.run
    open_intents = {stage.name: stage for stage in run.of_kind(Intent)}
    receipts = {(receipt := stage.record(Receipt)).intent: receipt.id for stage in run.of_kind(Receipt)}
    if len(receipts) != len(run.of_kind(Receipt)) or not receipts.keys() <= open_intents.keys():
        raise EvidenceError("A receipt names no intent, or an intent has two receipts.")
    ids: dict[str, str] = {}
    for job in jobs_of(run):
        record, stage = job.record, run.stage(job.name)
        remote = record.request.backend.kind == "ibm"
        if not remote and backend_kind(record.request.backend.name) == "ibm":
            raise EvidenceError(f"{job.name} names the device {record.request.backend.name}, but says it ran locally.")
        if (record.intent is not None) + record.imported != remote or (record.duplicates and record.intent is None):
            raise EvidenceError(f"{job.name} must have an intent, or be imported, exactly if it ran on IBM.")
        if (record.id is None) != (record.status == "rejected"):
            raise EvidenceError(f"{job.name} must have an id unless it was rejected.")
        for job_id in filter(None, (record.id, *(each.id for each in record.duplicates)) if remote else ()):
            if job_id in ids:
                raise EvidenceError(f"{ids[job_id]} and {job.name} both record the job {job_id}.")
            ids[job_id] = job.name
        if record.intent is not None:
            intent = open_intents.pop(record.intent, None)
            if intent is None or intent.index > stage.index:
                raise EvidenceError(f"{job.name} names {record.intent}, which is no earlier intent of its own.")
            intent.read(WIRE)
            if intent.record(Intent).request != record.request or intent.read(VALUES) != stage.read(VALUES):
                raise EvidenceError(f"{job.name} records another request than {intent.name} announced.")
            if receipts.get(intent.name) != record.id:
                raise EvidenceError(f"{job.name} records another job id than the receipt of {intent.name}.")
        if record.duplicates:
            copies = ", ".join(f"{each.id} ({each.status})" for each in record.duplicates)
            yield BlindRegion(f"The service made duplicates of {job.name}, whose results are not recorded: {copies}.")
    for name in open_intents:
        message = f"{name} announced a job, but the run was sealed without it: a result may have been withheld."
        yield Finding("execution", "intents", "block", message)
    if receipts:
        yield Finding("execution", "intents", "allow", f"{len(receipts)} jobs follow their signed intents")


def circuits(case: Case) -> Iterator[Outcome]:
    run, jobs = case.run, jobs_of(case.run)
    claims = [(stage.name, stage.record(Transpile)) for stage in run.of_kind(Transpile)]
    approved = approved_texts(case.policy)
    if approved and not jobs and not any(stage.kind == "execution" for stage in run.stages.values()):
        yield Finding("circuit", "approval", "hold", "The policy approves circuits, but the run has no job.")
    if not jobs and not claims:
        return
    from provenance.qasm import load_qasm

    prover = Prover(cache(lambda d: load_qasm(approved[d].decode()) if d in approved else run.circuit(d)))
    for _, claim in claims:
        prover.declare(claim)
    # The kernel contract proves an execution's jobs. A part that failed and was run again has their circuit.
    kernel = kernel_jobs(run)
    theirs = {pub.circuit for job in jobs if job.name in kernel for pub in job.record.request.pubs}
    own = [job for job in jobs if job.name not in kernel]
    judged = {
        pub.circuit
        for job in own
        for pub in job.record.request.pubs
        if job.record.status == "done" or pub.circuit not in theirs
    }
    uses = uses_of((job.name, job.record.request, job.values) for job in jobs)
    ran = {use.circuit for use in uses}
    idle = {claim.compiled: name for name, claim in reversed(claims) if claim.compiled not in ran}
    for use in (*uses, *(Use(name, digest, False, None) for digest, name in idle.items())):
        yield from prover.sources(use)
        if use.circuit in judged:
            yield from prover.approval(use, list(approved))
    if claims:
        yield Finding("circuit", "compilation", "allow", f"{len(claims)} compiled circuits are their sources")
    if own and approved:
        yield Finding("circuit", "approval", "allow", f"{len(judged)} circuits of jobs are approved or equivalent")
        yield BlindRegion(
            "The policy approves circuits; their values, observables and shots are the operator's choice."
        )
    elif own:
        yield BlindRegion("No circuit is approved, so nothing shows that the jobs ran the circuits that they should.")
    for job in own if approved else ():
        if not job.record.request.pubs:
            yield Finding("circuit", "approval", "hold", f"{job.name} records no circuit to compare with the policy's.")


KINDS = ("job", "intent", "receipt", "transpile")
CHECKS: tuple[tuple[Contract, Check], ...] = (
    ("circuit", circuits),
    ("execution", results),
    ("execution", intents),
    ("execution", simulation),
)
