"""A verdict as a SLSA verification summary attestation, for a gate that does not verify the run itself."""

from typing import Literal

from msgspec import field

from provenance.format.envelope import Digests
from provenance.format.records import Digest, Record

SUMMARY_PREDICATE = "https://slsa.dev/verification_summary/v1"


class Software(Record, frozen=True):
    id: str
    version: dict[str, str]


class Resource(Record, frozen=True):
    uri: str
    digest: Digests


class Shown(Record, frozen=True):
    """A result, as `--json` gives it."""

    name: str
    value: float
    interval: tuple[float, float] | None
    evidence: tuple[str, ...]
    best_of: int


class Judged(Record, frozen=True, kw_only=True):
    """What a summary's own fields cannot say: hold apart from block, the claims, and who was trusted."""

    decision: Literal["allow", "hold", "block"]
    headline: list[str] = []
    """Each number in words, with its interval and how it is known, and then the coverage."""
    results: list[Shown] = []
    coverage: dict[str, int] = {}
    self_attested: bool
    claims: dict[str, str]
    blind_regions: list[str]
    trusted: list[str]
    """The policy's owner or, with no policy, the run's signers."""
    seal: Digest | None
    """Of the seal's link, which stands for every stage before it."""


class Summary(Record, frozen=True, rename="camel", omit_defaults=True):
    verifier: Software
    time_verified: str
    resource_uri: str
    verification_result: Literal["PASSED", "FAILED"]
    verified_levels: list[str]
    verdict: Judged = field(name="urn:qattest:verdict:v1")
    """SLSA lets a producer add fields whose names are URIs."""
    policy: Resource | None = None
