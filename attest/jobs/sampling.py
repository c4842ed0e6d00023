"""Sampling one circuit at many values: split to the service's limits, and resumable."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.primitives import BaseSamplerV2
from qiskit.providers import BackendV2

from attest.jobs.backends import backend_of, provider_of, reseeded, resolve_backend, sampler_for
from attest.jobs.ledger import Handle, JobWriter
from attest.jobs.starting import prepare, start, unwrapped
from attest.jobs.submitter import Described, submitter
from attest.progress import track
from provenance.errors import InputError, QattestError
from provenance.jobs import Intent, Job, StoredJob, read_job
from provenance.jobs.records import VALUES
from verifier.toolkit import Stage

LOCAL_EXECUTIONS = 2_000_000
"""Aer holds every shot of a job as a string, so local jobs are split too."""


def sample(
    run: JobWriter,
    where: str | BackendV2 | BaseSamplerV2,
    circuit: QuantumCircuit,
    values: ArrayLike,
    shots: int,
    *,
    label: str,
    seed: int | None = None,
) -> list[StoredJob]:
    """Run `circuit` at each row of `values`, and return the jobs, which have one pub each and keep the rows' order.

    `where` is a backend, its name or a sampler. On a resumed run, the parts that `label` already has are
    not run again. The caller answers for the circuit being the approved one.
    """
    where = resolve_backend(where) if isinstance(where, str) else unwrapped(where)
    base = where if isinstance(where, BaseSamplerV2) else sampler_for(where, seed)
    rows = np.asarray(values, dtype=float)
    remote = submitter(kind) if (kind := provider_of(backend_of(base))) else None
    size = max(1, remote.rows_per_job(circuit, shots) if remote else LOCAL_EXECUTIONS // shots)
    parts = [rows[first : first + size] for first in range(0, len(rows), size)]
    earlier = _earlier(run) if run.resumed else {}

    started: list[Handle | StoredJob] = []
    for number in track(range(len(parts)), "Submitting" if remote else "Sampling"):
        part = f"{label}/{number + 1}"
        sampler = reseeded(base, part)
        described, pubs = prepare(run, sampler, [(circuit, parts[number], shots)], {}, part)
        if stage := earlier.get(described.request.label):
            started.append(_again(run, stage, described, sampler))
            continue
        if remote:
            remote.check_device(described, pubs, backend_of(sampler))
        handle = start(run, sampler, described, pubs, {})
        started.append(handle if remote else _done(handle.finish()))
    jobs = [each if isinstance(each, StoredJob) else each.finish() for each in started]
    return [_done(job) for job in jobs]


def _earlier(run: JobWriter) -> dict[str | None, Stage]:
    """By label, the finished job or else the intent that is still open. Parts that failed are run again."""
    found: dict[str | None, Stage] = {}
    for stage in run.evidence().stages.values():
        if stage.kind == "intent":
            found[stage.record(Intent).request.label] = stage
        elif stage.kind == "job":
            job = stage.record(Job)
            found[job.request.label] = stage
            if job.status != "done":
                del found[job.request.label]
    return found


def _again(run: JobWriter, stage: Stage, described: Described, sampler: BaseSamplerV2) -> Handle | StoredJob:
    before, wanted = (stage.record(Job) if stage.kind == "job" else stage.record(Intent)).request, described.request
    # A layout is only a hint, and a circuit that was read back from the run has none.
    ran, asked = ([replace(pub, layout=None) for pub in request.pubs] for request in (before, wanted))
    same = (ran, before.backend.name) == (asked, wanted.backend.name)
    if not same or stage.read(VALUES) != described.packed.values:
        raise InputError(
            f"{stage.name} ran {wanted.label} with another circuit, other values or another backend. "
            "Resume with the settings and data that the run began with, or start a new run."
        )
    if stage.kind == "job":
        return read_job(stage)
    return submitter(before.backend.kind).reopen(run, backend_of(sampler))[stage.name]


def _done(job: StoredJob) -> StoredJob:
    if job.record.status != "done":
        raise QattestError(
            f"{job.name} ended as {job.record.status} ({job.record.error}). Resume the run to try that part again."
        )
    return job
