"""What a provider must do for an auditor. Its package, `verifier.providers.KIND`, is a `Fetcher`."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias, cast

from provenance.errors import InputError
from provenance.format.providers import BackendKind
from provenance.jobs import Intent, Job, StoredJob
from provenance.jobs.records import VALUES, nonce, tag
from verifier.core.case import Case
from verifier.core.evidence import Evidence, Stage
from verifier.core.fetched import Fetched
from verifier.core.verdict import Outcome

if TYPE_CHECKING:
    from provenance.format.arrays import Floats

__all__ = ["Fetched", "Fetcher", "Unmitigated", "Wanted", "fetch", "fetcher", "nonce_of"]

Wanted: TypeAlias = dict[str, tuple[str | None, str | None]]
"""By the name of its stage, each job's id and the tag of its intent."""


class Unmitigated(NamedTuple):
    values: "Floats"
    shots: int
    """For each value. Twirling options can make these fewer than the pub's precision implies."""


class Fetcher(Protocol):
    def fetch(self, wanted: Wanted, service: object) -> dict[str, Fetched]:
        """Read, and change nothing. With no `service`, the client's default account asks."""

    def contents(self, case: Case, job: StoredJob, fetched: Fetched, what: str) -> Iterator[Outcome]:
        """Compare the nonce, the inputs and the result, with no I/O. `what` names the job in messages."""

    def derivation(self, run: Evidence, job: StoredJob) -> Iterator[Outcome]:
        """Say nothing if the result follows from the raw bits in the job's response.json."""

    def unmitigated(self, run: Evidence, job: StoredJob) -> list[Unmitigated | None]:
        """From those bits, each pub's expectation values before mitigation. None where it has no such values."""


def fetcher(kind: BackendKind) -> Fetcher:
    return cast(Fetcher, importlib.import_module(f"verifier.providers.{kind}"))


def nonce_of(run: Evidence, intent: Stage) -> str:
    record = intent.record(Intent)
    return nonce(run.run_id, record.salt, record.request, intent.read(VALUES))


def fetch(run: Evidence, service: object) -> dict[str, Fetched]:
    """By the name of its stage, each job that ran on a provider."""
    wanted: dict[BackendKind, Wanted] = {}
    for stage in run.of_kind(Job) if run.sealed else ():
        with contextlib.suppress(InputError):  # the contracts block a malformed record
            if (job := stage.record(Job)).request.backend.remote:
                job_tag = tag(nonce_of(run, run.stage(job.intent))) if job.intent else None
                wanted.setdefault(job.request.backend.kind, {})[stage.name] = job.id, job_tag
    return {name: job for kind in wanted for name, job in fetcher(kind).fetch(wanted[kind], service).items()}
