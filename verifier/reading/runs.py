"""Reading a run, which is hostile input, into memory: what is checked is what was read, once."""

import os
from collections.abc import Iterator

from provenance.errors import EvidenceError, InputError, LimitError, UsageError
from provenance.files import StrPath
from verifier.reading.litter import RunFiles, read_past_litter

MAX_FILES = 600_000
MAX_RUN_BYTES = 4 * 2**30
MAX_DEPTH = 4


def is_run(path: StrPath) -> bool:
    """Whether this is a run's folder or a ZIP file, however damaged."""
    if os.path.isfile(path):
        with open(path, "rb") as stream:
            return stream.read(4) == b"PK\x03\x04"
    return any(os.path.lexists(os.path.join(path, folder)) for folder in ("links", "artifacts"))


def read_run(run: StrPath) -> RunFiles:
    """The bytes of every file in a run's folder or archive, apart from litter."""
    if not is_run(run):
        raise UsageError(
            f"{os.fspath(run)} is not a run: expected a folder that holds links/ and artifacts/, or its archive."
        )
    if os.path.isfile(run):
        from verifier.reading.archives import read_archive

        return read_archive(run, MAX_FILES, MAX_RUN_BYTES)
    entries = {}
    for count, (path, entry) in enumerate(_walk(os.fspath(run), "")):
        if count >= MAX_FILES:
            raise LimitError(f"The run has more than the limit of {MAX_FILES:,} files.")
        if not entry.is_dir(follow_symlinks=False):
            entries[path] = entry
    sizes = {path: entry.stat(follow_symlinks=False).st_size for path, entry in entries.items()}
    if sum(sizes.values()) > MAX_RUN_BYTES:
        raise LimitError(f"The run is larger than the limit of {MAX_RUN_BYTES:,} bytes.")
    return read_past_litter(entries, lambda path: _read(entries[path].path, sizes[path]))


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


def _read(path: str, size: int) -> bytes:
    guards = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | guards)) as stream:
        data = stream.read(size + 1)
    if data is None or len(data) != size:
        raise InputError(f"{path} changed while it was being read.")
    return data
