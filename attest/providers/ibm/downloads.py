"""The files that IBM's site lets people download for a job: NAME-info.json and NAME-result.json, or a ZIP of them."""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from provenance.errors import InputError, LimitError
from provenance.files import StrPath, read_file

MAX_BYTES = 2**30
"""Of one file, and of all that a ZIP unpacks to."""
HALF = re.compile(r"(?i)(info|results?)(?!.*(?:info|result))")


@dataclass(frozen=True)
class Download:
    name: str
    info: dict[str, Any]
    result: bytes
    """Empty if there is no such file."""


def is_download(source: StrPath) -> bool:
    """A job's id has no dot and no slash. A folder that is named for a job counts as its files."""
    return not isinstance(source, str) or bool(re.search(r"[./\\]", source)) or os.path.isdir(source)


def read_downloads(sources: Iterable[StrPath]) -> list[Download]:
    files = {name: data for source in sources for name, data in _files(Path(source))}
    infos, results = {}, {}
    for name, data in files.items():
        content = _parse(name, data)
        if {"id", "backend", "program"} <= content.keys():
            infos[name] = content
        elif content.keys() & {"results", "__type__", "schema_version"}:
            results[name] = data.decode(json.detect_encoding(data)).encode()
    if not infos:
        raise InputError(f"Found no job's info in {next(iter(files), 'these files')}. Download both files, or the ZIP.")
    if len(infos) == len(results) == 1:  # however they were renamed
        return [Download(*infos.popitem(), results.popitem()[1])]
    by_stem = {_stem(name): name for name in results}
    found = [Download(name, info, results.pop(by_stem.get(_stem(name), ""), b"")) for name, info in infos.items()]
    if results:
        raise InputError(f"{next(iter(results))} has no info file. Name each pair NAME-info.json and NAME-result.json.")
    return found


def _stem(name: str) -> str:
    return HALF.sub("", name)


def _parse(name: str, data: bytes) -> dict[str, Any]:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        raise InputError(f"{name} is not JSON, or is cut short. Download it again.") from None
    return content if isinstance(content, dict) else {}


def _files(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.is_dir():
        for each in sorted(path.iterdir()):
            if each.suffix.lower() in (".json", ".zip") and not each.name.startswith("."):
                yield from _files(each)
    elif path.is_file() and zipfile.is_zipfile(path):
        yield from _unzipped(path)
    else:
        yield str(path), read_file(path, MAX_BYTES)
        for half in ("info", "result"):  # the other half of the pair, if it lies beside this one
            if (other := path.with_name(HALF.sub(half, path.name))).is_file() and not other.samefile(path):
                yield str(other), read_file(other, MAX_BYTES)


def _unzipped(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = ((entry, PurePath(entry.filename).name.lower()) for entry in archive.infolist())
            entries = [entry for entry, name in names if name.endswith(".json") and not name.startswith(".")]
            if sum(entry.file_size for entry in entries) > MAX_BYTES:
                raise LimitError(f"{path} unpacks to more than {MAX_BYTES:,} bytes. Unzip it, and import the files.")
            for entry in entries:
                with archive.open(entry) as stream:
                    yield f"{path}/{entry.filename}", stream.read(entry.file_size)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"{path} cannot be unzipped ({error}). Download it again.") from None
