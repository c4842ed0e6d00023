"""A run as one ZIP file. It is read in place and never unpacked, so no entry can land anywhere."""

import io
import os
import re
import stat
import struct
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from typing import BinaryIO

from provenance.errors import EvidenceError, LimitError
from provenance.files import StrPath
from provenance.format.stages import folded
from verifier.reading.litter import RunFiles, read_past_litter
from verifier.reading.zips import locate, two_readings, unpack

EXPANSION = 50
"""A compressed archive may unpack to this many times its size, plus `SLACK`."""
SLACK = 128 * 2**20
START = re.compile(r"([^/]+/|)links/start\.[0-9a-f]{8}\.link")
ENTRY = b"PK\x01\x02"
NO_FILE = 0x18
"""The attributes by which DOS marks a folder or the label of a disk."""
DAMAGE = zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError, ValueError, OverflowError


def write_archive(files: RunFiles, stream: BinaryIO) -> None:
    """The same files give the same bytes on any machine: sorted, with no times, modes or compression."""
    with zipfile.ZipFile(stream, "w") as archive:
        for path, size in files.sizes.items():
            entry = zipfile.ZipInfo(path)
            entry.create_system, entry.external_attr = 3, (stat.S_IFREG | 0o644) << 16
            entry.file_size = size
            with archive.open(entry, "w") as inside:
                inside.writelines(files.blocks(path))


def read_archive(path: StrPath, max_files: int, max_bytes: int) -> RunFiles:
    """The files of an archive from `qattest pack`, or of a run folder that was zipped whole."""
    path = os.path.abspath(path)
    with _Directory(path, max_files) as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                stream.max_files = None
                entries = _entries(archive.infolist())
                limit = min(max_bytes, SLACK + EXPANSION * os.fstat(stream.fileno()).st_size)
                if sum(entry.file_size for entry in archive.infolist()) > limit:
                    raise LimitError(f"The archive unpacks to more than the limit of {limit:,} bytes.")
                starts = locate(stream, archive)
        except (LimitError, EvidenceError):
            raise
        except DAMAGE as error:
            raise EvidenceError(f"The archive is damaged: {error}") from None

    def blocks(name: str) -> Iterator[bytes]:
        with open(path, "rb") as again:
            try:
                yield from unpack(again, entries[name], starts[entries[name]])
            except zlib.error:
                raise EvidenceError("The archive changed while it was being read.") from None

    return read_past_litter({name: entry.file_size for name, entry in entries.items()}, blocks)


class _Directory(io.FileIO):
    """zipfile reads an archive's whole directory at once and then parses it, so its size is checked in between."""

    def __init__(self, path: StrPath, max_files: int) -> None:
        super().__init__(path)
        self.max_files: int | None = max_files

    def read(self, size: int | None = -1, /) -> bytes:
        if self.max_files is None or size is None:
            return super().read(size)
        if size > 256 * self.max_files or (data := super().read(size)).count(ENTRY) > self.max_files:
            raise LimitError(f"The archive has more than the limit of {self.max_files:,} files.")
        return data


def _entries(listed: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    for entry in listed:
        name = entry.orig_filename
        if {"", ".", ".."} & set(name.removesuffix("/").split("/")) or set(name) & set("\\:\0"):
            raise EvidenceError(f"The archive has the entry {name!r}, which would leave its folder.")
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFDIR if entry.is_dir() else stat.S_IFREG):
            raise EvidenceError(f"{name} is a symbolic link or a special file; a run has plain files only.")
        if entry.file_size if entry.is_dir() else entry.external_attr & NO_FILE:
            raise two_readings(f"{name!r} is both a file and a folder")
    files = [entry for entry in listed if not entry.is_dir()]
    folders = sorted(folded(entry.filename) for entry in listed if entry.is_dir())
    for entry in files if folders else ():
        inside = f"{folded(entry.filename)}/"
        if folders[bisect_left(folders, inside) % len(folders)].startswith(inside):
            raise two_readings(f"{entry.filename!r} is both a file and a folder")
    # Zipped whole, the run is the folder with the first link, and what lies beside it is an added file.
    top = min((start[1] for entry in files if (start := START.fullmatch(entry.filename))), key=len, default="")
    entries = {e.filename.removeprefix(top) if e.filename.startswith(top) else f"../{e.filename}": e for e in files}
    if len(entries) != len(files):
        raise EvidenceError("The archive has two entries of one name, and tools differ on which counts.")
    return entries
