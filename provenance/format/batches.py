"""Many local jobs under one signature, and the journal that keeps them until they have it.

A batch is a stage whose one file holds the files of its jobs, end to end. Its record says where each lies, under
the path that it would have if the job were a stage of its own.

The journal is a sequence of entries. Each is `FRAME`, a `Member` as JSON, that job's files and a signature.
"""

import struct
from typing import Annotated

from msgspec import Meta

from provenance.format.records import Record, StageRecord

BATCH, PACKED = "_jobs", "jobs.bin"
MAX_JOBS = 1_000_000
"""In a run."""

FRAME = struct.Struct("<3L")
"""The sizes of an entry's three parts."""
JOURNAL = "journal."


class Member(Record, frozen=True):
    name: str
    files: list[tuple[str, Annotated[int, Meta(ge=0)]]]
    """Each path with its size."""


class Batch(StageRecord, frozen=True, tag=BATCH):
    jobs: Annotated[list[Member], Meta(min_length=1)]


def journal_path(link_digest: str) -> str:
    """A journal is named for the link that it follows."""
    return f"{JOURNAL}{link_digest[:16]}"


def entry_message(previous: str, digest: str) -> bytes:
    """What is signed for an entry whose member and files have `digest`.

    `previous` is the digest of the message before it or, for the first, of the link that the journal follows.
    """
    return f"qattest journal 1 {previous} {digest}".encode()
