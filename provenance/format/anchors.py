"""Anchors: an outside party's word that some bytes existed by a time, and the stages that carry one."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from provenance.files import StrPath
from provenance.format.records import Digest, StageRecord, Versioned

LISTING = "files.sha256"
"""An anchor stage's file: what was anchored, in the format of `sha256sum`."""

SIGNED = "signed.json"
"""A premise's file: a copy of the commitment or policy that was anchored."""


class Proof(Versioned, frozen=True):
    """What a log and timestamp authorities answered when they were shown `digest`."""

    format: Literal[1]
    digest: Digest
    timestamps: Annotated[list[bytes], Meta(max_length=32)]
    """RFC 3161 replies. They are over the digest itself: one over a signature would not bind the file,
    as a key can be worked out afterwards under which an ECDSA signature fits any other file."""
    entry: dict[str, Any] | None
    """A transparency log entry, as a Sigstore bundle holds it."""


class Anchor(StageRecord, frozen=True, tag="anchor"):
    """These stages, with their signatures, existed by the time of the proof."""

    stages: list[str]
    proof: Proof


class Premise(StageRecord, frozen=True, tag="premise"):
    """An anchored file that the run starts from. Nobody can foresee a proof, so all that follows is later."""

    proof: Proof


def proof_path(path: StrPath) -> str:
    """Where the proof of a file outside a run lies."""
    return f"{os.fspath(path)}.anchor.json"


def listing(digests: Mapping[str, str]) -> bytes:
    return "".join(f"{digest}  {path}\n" for path, digest in sorted(digests.items())).encode()
