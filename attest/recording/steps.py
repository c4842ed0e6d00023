"""A user's own classical stage: its files, the digests of its inputs, and its metrics."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from provenance.errors import InputError
from provenance.files import StrPath, each_path, file_digest, read_file
from provenance.format.kinds import KINDS
from provenance.format.stages import Step, base_name
from provenance.labels.records import SECRETS_KEY
from verifier.toolkit import MAX_FILE_BYTES

PRIVATE_KEY = re.compile(rb"PRIVATE KEY-----(?:\s|\\[rn]){1,80}(?:Proc-Type|[A-Za-z0-9+/]{32})")
"""A PEM, also where a settings file quotes one."""


def own_step(
    name: str,
    files: Iterable[StrPath] | Mapping[str, StrPath | bytes],
    inputs: Iterable[StrPath],
    metrics: Mapping[str, float],
) -> tuple[Step, dict[str, bytes]]:
    if base_name(name) in KINDS:
        raise InputError(f"{name} is the name of a built-in stage. Choose another.")
    sources = files if isinstance(files, Mapping) else _by_name(files)
    contents = {
        file: source if isinstance(source, bytes) else read_file(source, MAX_FILE_BYTES)
        for file, source in sources.items()
    }
    for file, data in contents.items():
        if PRIVATE_KEY.search(data) or (data.startswith(b"PAR1") and SECRETS_KEY.encode() in data):
            raise InputError(f"{file} is a private key or an opening, and a run folder is public. Leave it out.")
    for metric, value in metrics.items():
        if not math.isfinite(value):
            raise InputError(f"The metric {metric} is {value}; only finite numbers are signed.")
    digests = {file: file_digest(path) for file, path in _by_name(inputs).items()}
    return Step(digests, sorted(contents), {metric: float(value) for metric, value in metrics.items()}), contents


def _by_name(paths: StrPath | Iterable[StrPath]) -> dict[str, StrPath]:
    named: dict[str, StrPath] = {}
    for path in each_path(paths):
        if named.setdefault(Path(path).name, path) != path:
            raise InputError(f"Two files of one stage are named {Path(path).name}. Rename one.")
    return named
