"""Compressed files, which are known by their first bytes and unpacked to a private file."""

import importlib
import re
from pathlib import Path

from provenance.errors import InputError, LimitError

SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
MAX_UNPACKED_BYTES = 2**32

_MODULES = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "pyzstd",
    rb"BZh[1-9]1AY&SY": "bz2",
    rb"\xfd7zXZ\0": "lzma",
}


def opener(magic: bytes) -> str | None:
    """The module that opens a file which starts like this, if it is compressed."""
    return next((module for start, module in _MODULES.items() if re.match(start, magic)), None)


def inner_suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in SUFFIXES else path).suffix.lower()


def unpack(path: Path, module: str, to: Path) -> None:
    library = importlib.import_module(module)
    try:
        with library.open(path, "rb") as packed, open(to, "wb") as plain:
            while plain.tell() <= MAX_UNPACKED_BYTES and (chunk := packed.read(2**22)):
                plain.write(chunk)
    except Exception as error:  # each library has errors of its own
        raise InputError(f"Cannot unpack {path}: {error}.") from None
    if to.stat().st_size > MAX_UNPACKED_BYTES:
        to.unlink()
        raise LimitError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes. Unpack it first.")
