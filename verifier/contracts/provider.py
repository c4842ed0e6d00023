"""Each job on IBM against the provider's own record, which the auditor fetched. IBM signs nothing, so only this
shows that a job ran there at all."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from provenance.format.records import decode
from provenance.jobs import StoredJob
from provenance.jobs.records import WIRE
from provenance.text import counted
from verifier.core.case import Case, Check, guarded
from verifier.core.signatures import EvidenceError
from verifier.core.verdict import BlindRegion, Contract, Finding, Outcome, covering
from verifier.decoded.jobs import jobs_of, kernel_jobs
from verifier.providers.ibm.fetching import Fetched, nonce_of


def _hold(message: str) -> Finding:
    return Finding("execution", "provider", "hold", message)


def provider(case: Case) -> Iterator[Outcome]:
    jobs = jobs_of(case.run)
    remote = [job for job in jobs if job.record.request.backend.kind == "ibm"]
    required = case.policy is not None and case.policy.refetch
    if required and (len(remote) < len(jobs) or not any(job.record.status == "done" for job in remote)):
        yield _hold("The policy requires results from IBM, but the run has local jobs, or none that IBM finished.")
    if imported := {job.name for job in remote if job.record.imported}:
        yield BlindRegion(
            f"{counted(len(imported), 'job was', 'jobs were')} attested after the fact, with no tie to this run."
        )
        if imported & kernel_jobs(case.run):
            yield _hold("A kernel rests on an imported job, which could have been chosen for its result.")
    if any(job.record.request.backend.name.startswith("mock_") for job in remote):
        message = "Some jobs were dry runs, whose results are random data and come from no device."
        yield _hold(message) if case.policy else BlindRegion(message)
    if case.provider is not None and (len(remote) < len(jobs) or not jobs):
        yield BlindRegion(
            f"Only {len(remote)} of {counted(len(jobs), 'job')} ran on IBM, so nothing else could be fetched."
        )
    if not remote:
        return
    if case.provider is None:
        if required:
            yield _hold("The policy requires the jobs to be fetched again from IBM. Verify with --refetch.")
        yield BlindRegion("The provider's record was not fetched: that the jobs ran on IBM is the signer's word.")
        if any(job.record.request.rewritten for job in remote):
            yield BlindRegion("The client or the service rewrote circuits; what is proved is the circuits as written.")
        return
    for job in remote:
        compared = guarded("execution", "provider", partial(_job, case, job, case.provider.get(job.name)))
        pubs = range(len(job.record.results) if job.record.id else 0)
        yield from covering(compared, ((job.name, pub) for pub in pubs), "fetched")
    yield Finding(
        "execution", "provider", "allow", f"{counted(len(remote), 'job agrees', 'jobs agree')} with IBM's record"
    )
    yield BlindRegion("IBM signs nothing: its record is believed on the strength of TLS and of IBM itself.")


def _job(case: Case, job: StoredJob, fetched: Fetched | None) -> Iterator[Outcome]:
    from verifier.providers.ibm.api import state

    record, what = job.record, f"{job.name} ({job.record.id})"
    if fetched is None or fetched.problem:
        yield _hold(f"{what} is unreachable. {fetched.problem if fetched else 'It was not fetched.'}")
        return
    yield from _duplicates(job, fetched)
    if record.id is None:
        return
    if fetched.job is None:
        yield _hold(f"{what} is not at IBM: it was deleted, is in an instance that you cannot read, or never ran.")
        return
    if fetched.job.get("backend") != record.request.backend.name:
        raise EvidenceError(f"{what} ran on {fetched.job.get('backend')}; the run says {record.request.backend.name}.")
    status = state(fetched.job)[0]
    if record.status != status and not (record.status == "lost" and status == "done" and not fetched.results):
        raise EvidenceError(f"{what} is {status} at IBM; the run says {record.status}.")
    if fetched.job.get("private") or not fetched.job.get("params"):
        yield _hold(f"{what} is private, so IBM gives neither its inputs nor its result again.")
        return
    yield from _contents(case, job, fetched.job, fetched.results, what)


def _duplicates(job: StoredJob, fetched: Fetched) -> Iterator[Outcome]:
    from verifier.providers.ibm.api import state

    recorded = {each.id: each.status for each in job.record.duplicates}
    for other in fetched.tagged:
        name = other.get("id")
        if name != job.record.id and name not in recorded:
            yield _hold(f"IBM has another job for the intent of {job.name}, {name}, which the run does not record.")
        elif recorded.get(str(name)) in ("cancelled", "failed") and state(other)[0] == "done":
            raise EvidenceError(f"The duplicate {name} of {job.name} finished; the run says that it did not.")


def _contents(case: Case, job: StoredJob, held: dict[str, Any], results: bytes, what: str) -> Iterator[Outcome]:
    from verifier.providers.ibm import compare, wire

    run, program, params = case.run, wire.program_of(held), held["params"]
    intent = run.stage(job.record.intent) if job.record.intent else None
    sent = decode(intent.read(WIRE), dict[str, Any], f"The request of {intent.name}") if intent else None
    # This comes first, so that a difference blocks even where the provider's version does not decode.
    if sent is not None and not (sent.get("program_id") == program and wire.holds(params, sent.get("params"))):
        raise EvidenceError(f"{what} has other circuits, values or options at IBM than the run says were sent.")
    inputs = compare.decoded(partial(wire.decode_inputs, program, params))
    if inputs.nonce != (nonce_of(run, intent) if intent else None):
        raise EvidenceError(f"{what} does not carry this run's nonce: it was made for another run or other pubs.")
    yield from compare.inputs(case, job, inputs, params, what)
    if job.record.status != "done":
        if job.record.status == "lost":
            yield _hold(f"{what} finished, but neither the run nor IBM has its result.")
    elif not results:
        yield _hold(f"IBM no longer has the result of {what}.")
    else:
        yield from compare.results(run, job, program, results, what)


CHECKS: tuple[tuple[Contract, Check], ...] = (("execution", provider),)
