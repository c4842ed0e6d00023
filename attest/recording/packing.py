"""A run as one file to hand to an auditor."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from attest.recording.contents import half_written, named_by_links
from provenance.errors import InputError
from provenance.files import StrPath, refuse_existing, refuse_inside, write_files
from verifier.reading.runs import read_run
from verifier.toolkit import write_archive


def archive_path(run: StrPath) -> str:
    return f"{os.path.abspath(run)}.zip"


@contextmanager
def unpacked(run: StrPath) -> Iterator[StrPath]:
    """A run as a folder to add to. An archive is unpacked, and replaced only if the block ends well."""
    if not os.path.isfile(run):
        yield run
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run").resolve()
        for name in (files := read_run(run)):
            if not (path := (folder / name).resolve()).is_relative_to(folder):
                raise InputError(f"{run} holds {name[:80]!r}, which lies outside the run.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "wb") as stream:
                stream.writelines(files.blocks(name))
        yield folder
        pack(folder, run, force=True)


def pack(run: StrPath, out: StrPath | None = None, *, force: bool = False) -> Path:
    """Write the run as a ZIP file, by default RUN.zip. The same run gives the same bytes."""
    target = Path(out or archive_path(run))
    refuse_inside(target, run)
    if not force:
        refuse_existing(target)
    files = read_run(run)
    # An archive is made to be sent, and what lies about in a run's folder may be a key or labels.
    if stray := sorted(files.keys() - named_by_links(files) - half_written(files)):
        raise InputError(f"{stray[0]} is not part of the run, and would make it block. Move it out first.")
    write_files({target: partial(write_archive, files)}, force=force)
    return target
