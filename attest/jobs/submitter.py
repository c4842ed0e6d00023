"""What a provider must do to run a run's jobs. Its package, `attest.providers.KIND`, is a `Submitter`."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, cast

from qiskit import QuantumCircuit
from qiskit.primitives import BaseEstimatorV2, BaseSamplerV2
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.providers import BackendV2

from attest.jobs.ledger import Handle, JobWriter
from provenance.format.providers import BackendKind
from provenance.jobs import Intent, Request
from provenance.jobs.objects import PackedPubs

Primitive: TypeAlias = BaseSamplerV2 | BaseEstimatorV2
Pubs: TypeAlias = list[SamplerPub | EstimatorPub]


@dataclass(frozen=True, eq=False)
class Described:
    request: Request
    packed: PackedPubs
    time: str


class Submitter(Protocol):
    def backend(self, name: str) -> BackendV2 | None:
        """The device of that name, or the local model of one."""

    def sampler(self, backend: BackendV2) -> BaseSamplerV2: ...

    def rewrites(self, primitive: str, options: dict[str, Any]) -> bool:
        """Whether its sampler or estimator, with these options, changes circuits before they run."""

    def rows_per_job(self, circuit: QuantumCircuit, shots: int) -> int: ...

    def check_device(self, described: Described, pubs: Pubs, backend: BackendV2) -> None:
        """Refuse what the service would refuse after the job has waited in its queue."""

    def submit(
        self, run: JobWriter, primitive: Primitive, described: Described, pubs: Pubs, arguments: dict[str, Any]
    ) -> Handle:
        """Sign the intent, wait until the disk has it, and only then send the job, once."""

    def reopen(self, run: JobWriter, backend: BackendV2 | None = None) -> Mapping[str, Handle]:
        """Take this provider's intents out of `ledger.unopened`, and return its open jobs by their intent."""

    def import_jobs(self, run: JobWriter, sources: Sequence[str]) -> None:
        """Sign finished jobs after the fact, given their ids or the files that the provider's site gives."""


def submitter(kind: BackendKind) -> Submitter:
    return cast(Submitter, importlib.import_module(f"attest.providers.{kind}"))


def reopen(run: JobWriter) -> None:
    for kind in {stage.record(Intent).request.backend.kind for stage in run.ledger.unopened}:
        submitter(kind).reopen(run)
