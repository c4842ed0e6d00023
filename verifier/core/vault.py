"""The signed bytes of a run, with no I/O: the caller's `files` does the reading.

A small run stays in memory. Of a large one only digests stay, and a file is hashed again whenever it is read.
"""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import TypeAlias

from provenance.errors import EvidenceError
from provenance.format.records import sha256

SMALL, KEPT, KEPT_SMALL = 2**16, 64 * 2**20, 128 * 2**20
"""Files are kept until they take `KEPT` bytes together, and those of up to `SMALL` bytes until `KEPT_SMALL`."""

Span: TypeAlias = tuple[str, int, int | None]
"""A stored file's path, and the start and end of a part of it."""


class Streamed(Mapping[str, bytes]):
    """Files that can be hashed without being held whole."""

    @abstractmethod
    def blocks(self, path: str) -> Iterable[bytes]: ...


def blocks_of(files: Mapping[str, bytes], path: str) -> Iterable[bytes]:
    return files.blocks(path) if isinstance(files, Streamed) else [files[path]]


class Vault:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._digests: dict[str, str] = {}
        self._kept: dict[str, bytes] = {}
        self._size = 0
        self.faults: list[EvidenceError] = []
        """What went wrong in reading a file again. A check may have passed over the error, so the verdict asks."""
        self._late = lru_cache(2)(_Again(files, self._digests, self.faults))

    def admit(self, path: str, signed: str, data: bytes | None = None) -> bool:
        """Whether the file, or `data` if it was read already, has the digest `signed`. Only then can it be read."""
        digest, size, held = hashlib.sha256(), 0, []
        for block in blocks_of(self._files, path) if data is None else [data]:
            digest.update(block)
            size += len(block)
            held.append(block)
            if not self._fits(size):
                held.clear()
        if digest.hexdigest() != signed:
            return False
        self._digests[path] = signed
        if self._fits(size):
            self._kept[path] = b"".join(held)
            self._size += size
        return True

    def _fits(self, size: int) -> bool:
        return self._size + size <= (KEPT_SMALL if size <= SMALL else KEPT)

    def hold(self, path: str, data: bytes) -> None:
        """Keep bytes that the caller has authenticated, and that are no whole file."""
        self._kept[path] = data

    def read(self, path: str) -> bytes:
        return self._kept[path] if path in self._kept else self._late(path)

    def whole(self, paths: Iterable[str]) -> "Files":
        return Files(self, {path: (path, 0, None) for path in paths})


class _Again:
    """Apart from the vault, so that its cache makes no cycle and a run's bytes are freed with the run."""

    def __init__(self, files: Mapping[str, bytes], digests: dict[str, str], faults: list[EvidenceError]) -> None:
        self._files, self._digests, self._faults = files, digests, faults

    def __call__(self, path: str) -> bytes:
        try:
            if sha256(data := self._files[path]) == self._digests[path]:
                return data
        except (EvidenceError, FileNotFoundError):
            pass
        self._faults.append(EvidenceError(f"{path} was changed while the run was being checked."))
        raise self._faults[-1]


class Files(Mapping[str, bytes]):
    """Some of a vault's bytes, by path."""

    __slots__ = ("_spans", "_vault")

    def __init__(self, vault: Vault, spans: Mapping[str, Span]) -> None:
        self._vault, self._spans = vault, spans

    def __getitem__(self, path: str) -> bytes:
        stored, start, end = self._spans[path]
        return self._vault.read(stored)[start:end]

    def __contains__(self, path: object) -> bool:
        return path in self._spans

    def __iter__(self) -> Iterator[str]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)
