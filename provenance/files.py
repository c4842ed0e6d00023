"""Reading and writing the single files that users name: keys, policies, commitments, reports."""

import hashlib
import os
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import BinaryIO, TypeAlias

from provenance.errors import InputError, LimitError

StrPath: TypeAlias = str | os.PathLike[str]
Content: TypeAlias = bytes | Callable[[BinaryIO], None]
"""What a file holds, or a function that writes it."""

MAX_FILE_BYTES = 256 * 2**20
DRAFT_PREFIX = ".qattest-draft-"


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


def write_file(
    path: StrPath, data: bytes, *, private: bool = False, force: bool = False, limit: int | None = None
) -> None:
    """Write a whole file or nothing. An existing file is replaced only with `force`. `limit` is its reader's."""
    if limit is not None and len(data) > limit:
        raise LimitError(f"{os.fspath(path)} would take {len(data):,} bytes; qattest reads up to {limit:,}.")
    write_files({path: data}, private=[path] if private else [], force=force)


def write_files(files: Mapping[StrPath, Content], *, private: Container[StrPath] = (), force: bool = False) -> None:
    """Write files that belong together. None gets its name before all are on the disk, and then they do in order."""
    if not force:
        refuse_existing(*files)
    drafts: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            target, mode = Path(path), 0o600 if path in private else 0o666
            target.parent.mkdir(parents=True, exist_ok=True)
            # A kill leaves the draft behind, so a secret keeps the suffix by which git ignores it.
            name = f"{_draft_stem(target)}{os.urandom(8).hex()}{target.suffix * (path in private)}"
            drafts[target] = target.with_name(name)
            with open(drafts[target], "xb", opener=partial(os.open, mode=mode)) as stream:
                data(stream) if callable(data) else stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
        for target, draft in drafts.items():
            if not force:
                with suppress(OSError):  # unlike a move, a link never replaces; but not every disk has links
                    os.link(draft, target)
                    continue
                refuse_existing(target)
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(target)) from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    for target in drafts:
        with suppress(OSError):
            for left in target.parent.glob(f"{_draft_stem(target)}*"):  # by an attempt that was killed
                left.unlink()


def _draft_stem(target: Path) -> str:
    return DRAFT_PREFIX + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]


def shadowing(packages: list[str], folders: list[str] | None = None) -> str | None:
    """What to tell a user whose own module, in `folders` or on the path, has the name of one of our packages."""
    root = os.path.dirname(os.path.dirname(__file__))
    for name in packages:
        spec = PathFinder.find_spec(name, folders)
        ours = os.path.join(root, name, "__init__.py")
        if spec and spec.origin and os.path.realpath(spec.origin) != os.path.realpath(ours):
            return f"{spec.origin} hides qattest's package of that name. Rename it, and its imports."
    return None
