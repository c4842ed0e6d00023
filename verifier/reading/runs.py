"""Reading a run, which is hostile input, file by file. Nothing that is read here is trusted."""

import os
from collections.abc import Iterator

from provenance.errors import EvidenceError, LimitError, UsageError
from provenance.files import StrPath
from provenance.format.batches import JOURNAL
from verifier.reading.litter import BLOCK, RunFiles, read_past_litter

MAX_FILES = 600_000
MAX_RUN_BYTES = 400 * 2**30
MAX_DEPTH = 4

_FLAGS = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


def is_run(path: StrPath) -> bool:
    """Whether this is a run's folder or a ZIP file, however damaged."""
    if os.path.isfile(path):
        with open(path, "rb") as stream:
            return stream.read(4) == b"PK\x03\x04"
    return any(os.path.lexists(os.path.join(path, folder)) for folder in ("links", "artifacts"))


def read_run(run: StrPath) -> RunFiles:
    """Every file in a run's folder or archive, apart from litter."""
    if not is_run(run):
        raise UsageError(
            f"{os.fspath(run)} is not a run: expected a folder that holds links/ and artifacts/, or its archive."
        )
    if os.path.isfile(run):
        from verifier.reading.archives import read_archive

        return read_archive(run, MAX_FILES, MAX_RUN_BYTES)
    sizes, root = {}, os.path.abspath(run)
    for count, (path, entry) in enumerate(_walk(root, "")):
        if count >= MAX_FILES:
            raise LimitError(f"The run has more than the limit of {MAX_FILES:,} files.")
        if not entry.is_dir(follow_symlinks=False):
            sizes[path] = entry.stat(follow_symlinks=False).st_size
    if sum(sizes.values()) > MAX_RUN_BYTES:
        raise LimitError(f"The run is larger than the limit of {MAX_RUN_BYTES:,} bytes.")
    return read_past_litter(sizes, lambda path: _read(root, path, sizes[path]))


def _walk(folder: str, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    if prefix.count("/") > MAX_DEPTH:
        raise EvidenceError(f"{prefix} is nested deeper than any folder of a run.")
    with os.scandir(folder) as entries:
        for entry in entries:
            path = prefix + entry.name
            yield path, entry
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path, f"{path}/")
            elif not entry.is_file(follow_symlinks=False):
                raise EvidenceError(f"{path} is a symbolic link or a special file; a run has plain files only.")


def _read(root: str, path: str, size: int) -> Iterator[bytes]:
    # The journal of a run that is at work grows, and then gives way to a batch. Its first entries stay as they are.
    journal = path.startswith(JOURNAL)
    try:
        descriptor = os.open(f"{root}/{path}", _FLAGS)
    except FileNotFoundError:
        if journal:
            return
        raise
    try:
        while size and (block := os.read(descriptor, min(size, BLOCK))):
            size -= len(block)
            yield block
        if size or (os.read(descriptor, 1) and not journal):
            raise EvidenceError(f"{path} changed while it was being read.")
    finally:
        os.close(descriptor)
