"""What the jobs were and what they returned, and the operator's own steps."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from provenance.format.stages import Step
from provenance.jobs import StoredJob
from provenance.jobs.records import Field, PubResult
from verifier.contracts.jobs.results import results
from verifier.core.case import Case, guarded
from verifier.core.verdict import Finding, Verdict
from verifier.decoded.jobs import jobs_of, kernel_jobs
from verifier.report.page import number

MAX_STEPS = 20
MAX_OUTCOMES = 8
MAX_POINTS = 300


def view(case: Case, verdict: Verdict) -> dict[str, object] | None:
    jobs = jobs_of(case.run)
    if not jobs:
        return None
    groups: defaultdict[tuple[str, str, str, str], list[StoredJob]] = defaultdict(list)
    for job in jobs:
        request = job.record.request
        groups[request.primitive, request.backend.name, request.backend.kind, job.record.status].append(job)
    kernel = kernel_jobs(case.run)
    # A result that does not fit its pub, such as one with a made-up register, is not shown as an outcome.
    # The verdict cannot tell: no check is run on a run that has no seal.
    found = guarded("execution", "results", lambda: results(case))
    sound = not any(isinstance(outcome, Finding) and outcome.decision == "block" for outcome in found)
    own = [job for job in jobs if sound and job.results and job.name not in kernel]
    estimated = [job for job in own if job.record.request.primitive == "estimator"]
    sampled = [job for job in own if any(field.bits for field in _registers(job, job.record.results[0]))]
    return {
        "groups": [(key, _totals(group)) for key, group in groups.items()],
        "outcomes": _outcomes(sampled[-1]) if sampled else None,
        "series": _series([job.results[0]["evs"] for job in estimated if "evs" in job.results[0]]),
    }


def steps(case: Case, verdict: Verdict) -> dict[str, object] | None:
    stages = case.run.of_kind(Step)
    shown = [(stage.name, stage.record(Step)) for stage in stages[-MAX_STEPS:]]
    return {"steps": shown, "more": len(stages) - len(shown)} if shown else None


def _registers(job: StoredJob, result: PubResult) -> list[Field]:
    """Only a sampler has any, whatever else a record says."""
    return [field for field in result.fields if field.bits is not None and job.record.request.primitive == "sampler"]


def _totals(jobs: Sequence[StoredJob]) -> dict[str, object]:
    firsts = (field for job in jobs for result in job.record.results for field in _registers(job, result)[:1])
    return {
        "jobs": len(jobs),
        "bindings": sum(math.prod(pub.shape) for job in jobs for pub in job.record.request.pubs),
        "shots": sum(math.prod(field.shape[:-1]) for field in firsts),
        "ids": [job.record.id for job in jobs if job.record.id],
    }


def _outcomes(job: StoredJob) -> dict[str, object] | None:
    """The most frequent outcomes of the job's first register, at its first set of values."""
    field = next(field for field in job.record.results[0].fields if field.bits)
    packed = job.results[0][field.name]
    if not packed.size:
        return None
    shots = np.ascontiguousarray(packed[(0,) * (packed.ndim - 2)])
    outcomes, counts = np.unique(shots.view(f"V{shots.shape[1]}"), return_counts=True)
    top = [
        (f"{int.from_bytes(outcomes[at].tobytes()):0{field.bits}b}", int(counts[at]))
        for at in np.argsort(-counts, kind="stable")[:MAX_OUTCOMES]
        if counts[at] > 1 or len(shots) <= MAX_OUTCOMES
    ]
    return {"job": job.name, "register": field.name, "shots": len(shots), "distinct": len(counts), "top": top}


def _series(estimates: Sequence[NDArray[np.number]]) -> dict[str, object] | None:
    """Each estimator job's first value, as a line in a box of 1000 by 100."""
    values = np.array([array.flat[0].real for array in estimates if array.size], float)
    values = values[np.isfinite(values)]
    if not values.size:
        return None
    low, high = float(values.min()), float(values.max())
    parts = np.array_split(np.arange(len(values)), min(len(values), MAX_POINTS))
    kept = sorted({int(part[pick(values[part])]) for part in parts for pick in (np.argmin, np.argmax)})
    heights = np.nan_to_num((high - values) / (high - low), nan=0.5)
    points = [(number(1000 * at / max(len(values) - 1, 1)), number(100 * heights[at], 3)) for at in kept]
    return {"points": points, "count": len(values), "low": low, "high": high, "last": float(values[-1])}
