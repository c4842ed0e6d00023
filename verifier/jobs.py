"""Loading a run's jobs back as Qiskit objects."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from provenance.files import StrPath
from provenance.jobs import Job, StoredJob
from verifier.core.chain import authenticate
from verifier.core.evidence import Evidence
from verifier.decoded.jobs import jobs_of
from verifier.reading.runs import read_run
from verifier.reading.trust import Trusted, load_trust

if TYPE_CHECKING:
    from qiskit.primitives import PrimitiveResult


@dataclass(frozen=True)
class LoadedJob:
    _run: Evidence
    _job: StoredJob

    @property
    def name(self) -> str:
        return self._job.name

    @property
    def record(self) -> Job:
        """Its id, status, backend, times and the rest, as plain data."""
        return self._job.record

    def pubs(self) -> list[Any]:
        """The pubs, which any primitive of the same kind can run again."""
        from provenance.jobs.objects import load_pub

        pairs = zip(self.record.request.pubs, self._job.values, strict=True)
        return [
            load_pub(pub, rows.copy(), self._run.circuit(pub.circuit).copy(), self._run.shared) for pub, rows in pairs
        ]

    def result(self) -> "PrimitiveResult":
        from provenance.jobs.objects import load_result

        return load_result(self._job)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.record.status} on {self.record.request.backend.name}>"


def load_jobs(
    run: StrPath, policy: StrPath | None = None, trust: Trusted | None = None, *, signer: Trusted | None = None
) -> list[LoadedJob]:
    """Read the jobs of a run, sealed or not. This checks their signatures only."""
    trusted = load_trust(policy, trust, signer)
    return loaded_jobs(authenticate(read_run(run), trusted.signers, trusted.revoked))


def loaded_jobs(run: Evidence) -> list[LoadedJob]:
    return [LoadedJob(run, job) for job in jobs_of(run)]
