"""A private job's result can be read once, so it goes to disk before anything else is done with it."""

import contextlib
import os
from pathlib import Path
from typing import BinaryIO

from attest.jobs.ledger import SPOOL
from provenance.format.records import sha256
from verifier.providers.ibm.api import Api, persistently

BLOCK = 2**20


class Spool:
    def __init__(self, run: Path, intent: str) -> None:
        self._path = run / SPOOL / intent

    def read_once(self, api: Api, job_id: str, room: int) -> bytes:
        """Takes `room` bytes of the disk first: if that fails, the result is still with the service."""
        if self._path.exists():
            digest, _, data = self._path.read_bytes().rstrip(b"\0").partition(b"\n")
            if digest == sha256(data).encode():
                return data
        self._path.parent.mkdir(exist_ok=True)
        with open(self._path, "wb") as stream:
            for _ in range(room // BLOCK + 1):
                stream.write(bytes(BLOCK))
            _sync(stream)
            data = persistently(lambda: api.results(job_id))
            stream.seek(0)
            stream.write(b"%b\n%b" % (sha256(data).encode(), data))
            _sync(stream)
        return data

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # another job may be using it
            self._path.parent.rmdir()


def _sync(stream: BinaryIO) -> None:
    stream.flush()
    os.fsync(stream.fileno())
