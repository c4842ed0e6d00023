"""Each job against its provider's own record, from the auditor or a witness. Only this shows that it ran there."""

from collections.abc import Iterator
from functools import partial

from provenance.errors import EvidenceError
from provenance.format.providers import ANY_PROVIDER, PROVIDERS
from provenance.jobs import StoredJob
from provenance.jobs.witnessed import Witnessed
from provenance.text import counted
from verifier.contracts.mitigation import mitigation
from verifier.core.case import Case, Check, guarded
from verifier.core.fetched import Fetched
from verifier.core.verdict import BlindRegion, Contract, Finding, Outcome, covering
from verifier.decoded.fetched import fetched_of, independent, witnesses
from verifier.decoded.jobs import jobs_of, kernel_jobs
from verifier.providers.fetcher import fetcher


def _hold(message: str) -> Finding:
    return Finding("execution", "provider", "hold", message)


def provider(case: Case) -> Iterator[Outcome]:
    jobs = jobs_of(case.run)
    remote = [job for job in jobs if job.record.request.backend.remote]
    where = " or ".join(sorted({PROVIDERS[job.record.request.backend.kind].title for job in remote})) or ANY_PROVIDER
    required = case.policy is not None and case.policy.refetch
    if required and (len(remote) < len(jobs) or not any(job.record.status == "done" for job in remote)):
        yield _hold(
            f"The policy requires results from {where}, but the run has local jobs, or none that {where} finished."
        )
    if imported := {job.name for job in remote if job.record.imported}:
        yield BlindRegion(
            f"{counted(len(imported), 'job was', 'jobs were')} attested after the fact, with no tie to this run."
        )
        if imported & kernel_jobs(case.run):
            yield _hold("A kernel rests on an imported job, which could have been chosen for its result.")
    if any(map(_dry_run, remote)):
        message = "Some jobs were dry runs, whose results are random data and come from no device."
        yield _hold(message) if case.policy else BlindRegion(message)
    if case.provider is not None and (len(remote) < len(jobs) or not jobs):
        yield BlindRegion(
            f"Only {len(remote)} of {counted(len(jobs), 'job')} ran on {where}, so nothing else could be fetched."
        )
    records = fetched_of(case)
    if unfetched := [job for job in remote if job.name not in records]:
        some = "the jobs" if len(unfetched) == len(remote) else f"{len(unfetched)} of the jobs"
        if required or case.provider is not None:
            yield _hold(
                f"The policy requires {some} to be fetched again from {where}. "
                "Verify with --refetch, or have one of the policy's witnesses run `qattest witness`."
            )
        yield BlindRegion(f"The provider's record was not fetched: that {some} ran on {where} is the signer's word.")
        if any(job.record.request.rewritten for job in unfetched):
            yield BlindRegion("The client or the service rewrote circuits; what is proved is the circuits as written.")
    if not (compared := [job for job in remote if job.name in records]):
        return
    for job in compared:
        checks = (partial(_job, case, job, fetched) for fetched in records[job.name])
        outcomes = (outcome for check in checks for outcome in guarded("execution", "provider", check))
        pubs = range(len(job.record.results) if job.record.id and not _dry_run(job) else 0)
        yield from covering(outcomes, ((job.name, pub) for pub in pubs), "fetched")
    yield Finding(
        "execution", "provider", "allow", f"{counted(len(compared), 'job agrees', 'jobs agree')} with {where}'s record"
    )
    yield BlindRegion(f"{where} signs nothing: its record is believed on the strength of TLS and of {where} itself.")
    for stage in witnesses(case) if case.provider is None else ():
        yield BlindRegion(f"That this is {where}'s record is the word of the witness {stage.signer}.")


def witness(case: Case) -> Iterator[Outcome]:
    remote = {job.name for job in jobs_of(case.run) if job.record.request.backend.remote}
    for stage in case.run.of_kind(Witnessed):
        if not independent(case, stage):
            message = f"{stage.name} is signed by {stage.signer}, an operator. A witness must be someone else."
            yield Finding("policy", "independence", "hold", message)
        elif strangers := set(stage.record(Witnessed).jobs) - remote:
            raise EvidenceError(f"{stage.name} speaks of {min(strangers)[:60]}, which is no remote job of this run.")


def _dry_run(job: StoredJob) -> bool:
    return job.record.request.backend.name.startswith(PROVIDERS[job.record.request.backend.kind].dry_runs)


def _job(case: Case, job: StoredJob, fetched: Fetched) -> Iterator[Outcome]:
    record, what = job.record, f"{job.name} ({job.record.id})"
    where = PROVIDERS[record.request.backend.kind].title
    if fetched.problem:
        yield _hold(f"{what} is unreachable. {fetched.problem}")
        return
    yield from _duplicates(job, fetched, where)
    if record.id is None:
        return
    if fetched.status is None:
        yield _hold(f"{what} is not at {where}: it was deleted, is in an instance that you cannot read, or never ran.")
        return
    if fetched.backend != record.request.backend.name:
        raise EvidenceError(f"{what} ran on {fetched.backend}; the run says {record.request.backend.name}.")
    status = "cancelled" if fetched.overran and record.status == "cancelled" else fetched.status
    if record.status != status and not (record.status == "lost" and status == "done" and not fetched.results):
        raise EvidenceError(f"{what} is {status} at {where}; the run says {record.status}.")
    if fetched.job is None:
        private = f"{what} is private, so {where} gives neither its inputs nor its result again."
        yield _hold(private if fetched.private else f"{where} gave {what} without its inputs, so it was not compared.")
        return
    yield from fetcher(record.request.backend.kind).contents(case, job, fetched, what)
    if record.status == "lost":
        yield _hold(f"{what} finished, but neither the run nor {where} has its result.")
    elif record.status == "done" and not fetched.results:
        yield _hold(f"{where} no longer has the result of {what}.")


def _duplicates(job: StoredJob, fetched: Fetched, where: str) -> Iterator[Outcome]:
    if (
        job.record.intent and job.record.id and job.record.id not in fetched.tagged
    ):  # the search does not even find the job itself
        yield BlindRegion(
            f"Some jobs may have run more than once: {where}'s search by tag showed nothing of them. "
            "On the Open plan it omits other users' jobs, and tags can be changed."
        )
    recorded = {each.id: each.status for each in job.record.duplicates}
    for name, status in fetched.tagged.items():
        if name != job.record.id and name not in recorded:
            yield _hold(f"{where} has another job for the intent of {job.name}, {name}, which the run does not record.")
        elif recorded.get(name) in ("cancelled", "failed") and status == "done":
            raise EvidenceError(f"The duplicate {name} of {job.name} finished; the run says that it did not.")


CHECKS: tuple[tuple[Contract, Check], ...] = (
    ("execution", provider),
    ("execution", witness),
    ("execution", mitigation),
)
