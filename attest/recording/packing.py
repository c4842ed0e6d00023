"""A run as one file to hand to an auditor."""

import os
from pathlib import Path

from attest.recording.contents import half_written, named_by_links
from provenance.errors import InputError
from provenance.files import StrPath, refuse_existing, refuse_inside, write_file
from verifier.reading.runs import read_run
from verifier.toolkit import to_archive


def archive_path(run: StrPath) -> str:
    return f"{os.path.abspath(run)}.zip"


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
    write_file(target, to_archive(files), force=force)
    return target
