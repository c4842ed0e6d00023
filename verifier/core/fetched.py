"""A provider's own record of one job, as the auditor or a witness fetched it."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias


@dataclass(frozen=True)
class CircuitText:
    qasm: str
    """Canonical."""
    parameters: list[str]
    """Their names at the provider, in the order of the text's inputs."""
    metadata: Any = None


Circuits: TypeAlias = dict[str, list[CircuitText] | str]
"""By the digest of each binary part of a job's inputs, the circuits in it, or why it could not be read."""


@dataclass(frozen=True)
class Fetched:
    status: str | None = None
    """In a run's words. None if the account has no job of that id."""
    backend: str | None = None
    job: dict[str, Any] | None = None
    """The job with its inputs, in the provider's own form. None if the provider gave no inputs."""
    results: bytes = b""
    tagged: dict[str, str] = field(default_factory=dict)
    """By its id, the status of every job that has the tag of this one's intent."""
    circuits: Circuits = field(default_factory=dict)
    private: bool = False
    overran: bool = False
    """It failed by running too long, which release 0.1.0 recorded as cancelled."""
    calibration: bytes = b""
    """The device's properties when the job ran, as JSON. Empty if the provider gave none."""
    problem: str | None = None
    """Why the service could not be asked."""
