"""What no check reached. Under a policy that holds the run, so the operator gains nothing by evading a check."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from provenance.jobs import StoredJob
from provenance.text import counted
from verifier.core.case import Case
from verifier.core.verdict import BlindRegion, Finding, Outcome, PubEvidence
from verifier.decoded.fetched import fetched_of
from verifier.decoded.jobs import jobs_of, kernel_jobs

MIN_SHOTS = 16
"""Of an entry of a kernel. With fewer, an entry of one half could be reported as 0 or 1."""
RETRIES = 2
"""How many unfinished tries one later result of the same pub explains."""
ACCEPT = "or the owner can accept the operator's word with accept_unchecked = true in the policy."


def coverage(case: Case, outcomes: Sequence[Outcome]) -> Iterator[Outcome]:
    """Runs after every other check, on what they found."""
    jobs, kernel = jobs_of(case.run), kernel_jobs(case.run)
    strict = case.policy is not None and not case.policy.accept_unchecked
    if any(isinstance(o, Finding) and o.contract == "execution" and o.decision != "allow" for o in outcomes):
        return  # a pub that failed a check was not left out
    checked = {(o.job, o.pub) for o in outcomes if isinstance(o, PubEvidence) and o.basis != "signed"}
    pubs = [(job, index) for job in jobs for index in range(len(job.record.results))]
    # The kernel contract has its own rule for counts that it cannot test.
    left = [
        (job, index)
        for job, index in pubs
        if (job.shots(index) < MIN_SHOTS if job.name in kernel else (job.name, index) not in checked)
    ]
    if left:
        (job, index), backend = left[0], left[0][0].record.request.backend
        if backend.kind == "ideal":
            why = "it is beyond recomputation, or has too few shots or too loose a precision to tell from junk"
            remedy = "Use more shots, a finer precision or a smaller circuit"
        else:
            why = f"no test could tell its results on {backend.name} from junk"
            remedy = "Verify with --refetch" if backend.remote else "Use a noiseless simulator or a shallower circuit"
        what = (
            f"{len(left):,} of {counted(len(pubs), 'pub')} could not be checked. "
            f"{'The first' if left[1:] else 'It'} is pub {index} of {job.name}: {why}."
        )
        yield Finding("execution", "coverage", "hold", f"{what} {remedy}, {ACCEPT}") if strict else BlindRegion(what)
    if strict and (withheld := _unexplained(jobs, case)):
        message = (
            f"{withheld.name} is recorded as {withheld.record.status}, and nothing shows that it gave no result. "
            f"{'Verify with --refetch' if withheld.record.request.backend.remote else 'Run its pubs again'}, {ACCEPT}"
        )
        yield Finding("execution", "coverage", "hold", message)


def _unexplained(jobs: Sequence[StoredJob], case: Case) -> StoredJob | None:
    """A job with no result that the provider does not confirm, and whose pubs were not run again."""
    if all(job.record.status == "done" for job in jobs):
        return None
    tries: Counter[Hashable] = Counter()
    for job in reversed(jobs):
        record = job.record
        pubs = [(p.circuit, p.observables, v.tobytes()) for p, v in zip(record.request.pubs, job.values, strict=True)]
        if record.status == "done":
            tries.update(pubs * RETRIES)
        elif job.name not in fetched_of(case) or not record.request.backend.remote:
            tries.subtract(pubs)
            if any(tries[pub] < 0 for pub in pubs):
                return job
    return None
