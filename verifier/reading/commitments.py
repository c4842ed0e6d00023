"""Reading the label commitments that an auditor brings."""

import logging
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from policies.signers import Principal
from provenance.errors import InputError, UsageError
from provenance.files import StrPath, each_path, read_file
from provenance.format.envelope import unwrap
from provenance.format.records import decode
from provenance.labels.records import COMMITMENT_PREDICATE, MAX_SIGNED_BYTES
from provenance.text import some
from verifier.core.commitments import SignedCommitment, open_commitment
from verifier.reading.litter import is_litter
from verifier.reading.trust import users_input

Latest: TypeAlias = StrPath | Sequence[StrPath] | None
"""Commitments that the auditor knows to be published: files, or folders of them."""


def read_given(path: StrPath) -> bytes:
    """A file that the auditor named. If it cannot be read there is no verdict."""
    with users_input():
        return read_file(path, MAX_SIGNED_BYTES)


def read_latest(latest: Latest, trusted: Sequence[Principal]) -> list[SignedCommitment]:
    known = []
    for path in map(Path, each_path(() if latest is None else latest)):
        try:
            files = _published(path) if path.is_dir() else [path]
            known += [open_commitment(read_given(file), trusted, file) for file in files]
        except (InputError, OSError) as error:
            raise UsageError(f"Cannot tell the latest version: {error}") from None
    return known


def _published(folder: Path) -> list[Path]:
    """The commitments in a folder, at any depth and under any name. What is passed over is named."""
    files = {file: _may_be_commitment(file) for file in _walk(folder, set())}
    if not any(files.values()):
        raise UsageError(f"{folder} holds no .commitment.json file.")
    if others := [os.fspath(file.relative_to(folder)) for file, wanted in files.items() if not wanted]:
        logging.getLogger("qattest").warning("These files in %s are no commitments: %s.", folder, some(others))
    return [file for file, wanted in files.items() if wanted]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name == ".git" or is_litter(path.as_posix()):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            yield from _walk(path, seen)


def _may_be_commitment(file: Path) -> bool:
    """A damaged one counts, so that it ends in an error: it may be the very version that supersedes the one used."""
    if file.name.casefold().endswith(".commitment.json"):
        return True
    if not stat.S_ISREG((status := file.stat()).st_mode) or status.st_size > MAX_SIGNED_BYTES:
        return False
    data = read_given(file)
    try:
        said = decode(unwrap(data, file.name).payload, dict[str, object], file.name)
    except InputError:
        return b'"dsseEnvelope"' in data.replace(b"\0", b"")[:64]  # in UTF-16 too
    return said.get("predicateType") == COMMITMENT_PREDICATE
