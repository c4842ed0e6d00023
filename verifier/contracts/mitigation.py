"""Twirled and mitigated results, against the raw bits in the run; and those bits against the device's noise."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import msgspec

from provenance.format.stages import file_path
from provenance.jobs import StoredJob
from provenance.jobs.records import RESPONSE
from provenance.text import counted
from verifier.core.case import Case, guarded
from verifier.core.verdict import BlindRegion, Finding, Outcome, PubEvidence
from verifier.decoded.jobs import jobs_of
from verifier.providers.fetcher import Unmitigated, fetcher


def mitigation(case: Case) -> Iterator[Outcome]:
    run, derived = case.run, []
    for job in jobs_of(run):
        request, kept = job.record.request, file_path(job.name, RESPONSE) in run.stage(job.name).products
        if kept and job.results and request.backend.remote and request.rewritten:
            check = partial(fetcher(request.backend.kind).derivation, run, job)
            yield from (against := list(guarded("execution", "mitigation", check)))
            derived += [] if against else [job]
    if not derived:
        return
    yield Finding("execution", "mitigation", "allow", f"{counted(len(derived), 'result')} derived again from raw bits")
    raw = {
        (job.name, index): values
        for job in derived
        if job.record.request.primitive == "estimator" and job.record.request.pubs
        for index, values in enumerate(fetcher(job.record.request.backend.kind).unmitigated(run, job))
    }
    if any(values is None for values in raw.values()):
        yield BlindRegion("Some mitigated values come from no run of the circuit as written, so no band applies.")
    if plain := {key: values for key, values in raw.items() if values is not None}:
        yield from _enveloped(case, plain)


def _as_sampled(job: StoredJob, raw: dict[tuple[str, int], Unmitigated]) -> StoredJob:
    """With the precision that its shots give."""
    change, request = msgspec.structs.replace, job.record.request
    pubs = [
        change(pub, precision=each.shots**-0.5) if (each := raw.get((job.name, index))) else pub
        for index, pub in enumerate(request.pubs)
    ]
    return replace(job, record=change(job.record, request=change(request, pubs=pubs)))


def _enveloped(case: Case, raw: dict[tuple[str, int], Unmitigated]) -> Iterator[Outcome]:
    """Only the unmitigated bits have a band. Those for readout and for amplified noise could move a value anywhere,
    so a mitigated value is plausible only between that band and the ideal value.
    """
    from verifier.contracts.jobs.envelope import estimates
    from verifier.noise.pubs import try_estimates
    from verifier.recomputation import PubRef

    names = {name for name, _ in raw}
    jobs = {job.name: _as_sampled(job, raw) for job in jobs_of(case.run) if job.name in names}
    pubs = [(PubRef(jobs[name], index), each.values) for (name, index), each in raw.items()]
    strayed = set()
    for tested in try_estimates(case, pubs, case.tolerances.level / 4):
        values = tested.pub.job.results[tested.pub.index]["evs"].reshape(-1)
        for point, value in zip(tested.points, values, strict=False):
            if not min(point.low, point.ideal) <= value <= max(point.high, point.ideal):
                strayed.add(tested.pub.key)
    for outcome in estimates(case, pubs):
        if not (isinstance(outcome, PubEvidence) and (outcome.job, outcome.pub) in strayed):
            yield outcome
    if strayed:
        yield BlindRegion(
            f"In {counted(len(strayed), 'pub')}, mitigation took a value past the ideal one or out of the device's "
            "band. Extrapolation can do that, and so can forged bits: only fetching the job tells them apart."
        )
