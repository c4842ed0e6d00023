"""A provider's own record of one job, as the auditor fetched it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Fetched:
    status: str | None = None
    """In a run's words. None if the account has no job of that id."""
    backend: str | None = None
    job: Mapping[str, Any] | None = None
    """The job with its inputs, in the provider's own form. None if the provider keeps them private."""
    results: bytes = b""
    tagged: Mapping[str, str] = field(default_factory=dict)
    """By its id, the status of every job that has the tag of this one's intent."""
    problem: str | None = None
    """Why the service could not be asked."""
