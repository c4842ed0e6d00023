"""Fetching the provider's record of each job. Nothing is judged here."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from provenance.errors import InputError, ProviderError
from provenance.jobs import Intent, Job
from provenance.jobs.records import VALUES, nonce, tag
from verifier.core.evidence import Evidence, Stage

CONNECTIONS = 4


@dataclass(frozen=True)
class Fetched:
    job: dict[str, Any] | None = None
    """With its inputs. None if the account has no job of that id."""
    results: bytes = b""
    tagged: list[dict[str, Any]] = field(default_factory=list)
    """Every job that has the tag of this one's intent."""
    problem: str | None = None
    """Why the service could not be asked."""


def nonce_of(run: Evidence, intent: Stage) -> str:
    record = intent.record(Intent)
    return nonce(run.run_id, record.salt, record.request, intent.read(VALUES))


def fetch(run: Evidence, service: Any) -> dict[str, Fetched]:
    """By the name of its stage, each job that ran on IBM. With no `service`, the default account asks."""
    wanted = {}
    for stage in run.of_kind(Job) if run.sealed else ():
        with contextlib.suppress(InputError):  # the contracts block a malformed record
            if (job := stage.record(Job)).request.backend.kind == "ibm":
                wanted[stage.name] = job.id, tag(nonce_of(run, run.stage(job.intent))) if job.intent else None
    return _fetch_all(wanted, service) if wanted else {}


def _fetch_all(wanted: dict[str, tuple[str | None, str | None]], service: Any) -> dict[str, Fetched]:
    from verifier.providers.ibm import api

    try:
        apis = api.Api.each(api.connect() if service is None else service)
    except ProviderError as error:
        return dict.fromkeys(wanted, Fetched(problem=str(error)))
    down = threading.Event()

    def one(job_id: str | None, job_tag: str | None) -> Fetched:
        if down.is_set():
            return Fetched(problem="IBM Quantum is not answering.")
        try:
            where, job = (api.find_job(apis, job_id) if job_id else None) or (None, None)
            tagged = (
                [found for each in ([where] if where else apis) for found in each.tagged(job_tag)] if job_tag else []
            )
            # Reading a private job's result would destroy it.
            if job_id and where and job and api.state(job)[0] == "done" and not job.get("private"):
                return Fetched(job, where.results(job_id), tagged)
            return Fetched(job, b"", tagged)
        except (ProviderError, InputError) as error:
            if isinstance(error, ProviderError) and not error.refused:
                down.set()
            return Fetched(problem=str(error))

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return dict(zip(wanted, pool.map(lambda pair: one(*pair), wanted.values()), strict=True))
