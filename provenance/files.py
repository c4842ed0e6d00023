"""Reading and writing the single files that users name: keys, policies, commitments, reports."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from provenance.errors import InputError, LimitError

StrPath: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 256 * 2**20


def each_path(paths: StrPath | Iterable[StrPath]) -> list[StrPath]:
    """For an argument that is one path or several."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def file_digest(path: StrPath) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_file(path: StrPath, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        size = os.stat(path).st_size
        with open(path, "rb") as stream:
            data = b"" if size > limit else stream.read(size + 1 if size else limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from None
    if max(size, len(data)) > limit:
        raise LimitError(f"{os.fspath(path)} is larger than the limit of {limit:,} bytes.")
    return data


def refuse_existing(*paths: StrPath) -> None:
    """Fail before any work is done if one of the outputs is already there."""
    for path in paths:
        if os.path.lexists(path):
            raise InputError(f"{os.fspath(path)} already exists. Choose another name, or remove it first.")


def is_taken(folder: Path) -> bool:
    """Whether a new folder cannot go here. An empty one may be there already."""
    return folder.is_file() or (folder.exists() and any(folder.iterdir()))


def refuse_inside(out: StrPath, *runs: StrPath) -> None:
    target = Path(out).resolve()
    if any(target.is_relative_to(os.path.realpath(run)) for run in runs):
        raise InputError(f"{out} is inside the run, and a run with a file added to it blocks. Write it elsewhere.")


def write_file(path: StrPath, data: bytes, *, private: bool = False, force: bool = False) -> None:
    """Write a whole file or nothing. An existing file is replaced only with `force`."""
    target = Path(path)
    if not force:
        refuse_existing(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}") if force else target
    mode = 0o600 if private else 0o666
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
        try:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        except BaseException:
            draft.unlink()
            raise
    draft.replace(target)
