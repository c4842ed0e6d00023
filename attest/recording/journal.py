"""Local jobs that are finished, and wait for the batch that will hold them. Each is signed, and on the disk."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from attest.signing import KeySigner
from provenance.format.batches import FRAME, Batch, Member, entry_message, journal_path
from provenance.format.records import encode, sha256

ALONE = 50
"""So many jobs of a run are stages of their own, whose files anyone can open."""
JOB_BYTES = 2**18
"""A job that is larger is one too."""
BATCH_JOBS, BATCH_BYTES = 1000, 2**22

_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)


class _Entry(NamedTuple):
    member: Member
    data: bytes
    digest: str
    end: int


def pack_job(name: str, files: Mapping[str, bytes]) -> tuple[Member, bytes]:
    return Member(name, [(path, len(data)) for path, data in files.items()]), b"".join(files.values())


class Journal:
    """An entry counts once it is in `entries`. Ctrl-C may leave more in the file, which the next one replaces."""

    def __init__(self, run: Path, link_digest: str, key: KeySigner) -> None:
        self.path = f"{run}/{journal_path(link_digest)}"
        self.key = key
        self.entries: dict[str, _Entry] = {}
        self._link_digest = link_digest

    @property
    def full(self) -> bool:
        return len(self.entries) >= BATCH_JOBS or self._last()[1] >= BATCH_BYTES

    def _last(self) -> tuple[str, int]:
        return next(reversed(self.entries.values()))[2:] if self.entries else (self._link_digest, 0)

    def append(self, name: str, files: Mapping[str, bytes]) -> None:
        (member, data), (previous, end) = pack_job(name, files), self._last()
        head = encode(member)
        signature = self.key.sign(message := entry_message(previous, sha256(head + data)))
        entry = b"".join((FRAME.pack(len(head), len(data), len(signature)), head, data, signature))
        descriptor = os.open(self.path, _FLAGS, 0o666)  # a file object would cost more than the signature
        try:
            if os.lseek(descriptor, 0, os.SEEK_END) > end:
                os.ftruncate(descriptor, end)
            rest = entry
            while rest:
                rest = rest[os.write(descriptor, rest) :]
        finally:
            os.close(descriptor)
        self.entries[name] = _Entry(member, data, sha256(message), end + len(entry))

    def batch(self) -> tuple[Batch, bytes]:
        entries = self.entries.values()
        return Batch([entry.member for entry in entries]), b"".join(entry.data for entry in entries)
