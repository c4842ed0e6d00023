"""What a run says of itself, in one line's worth: for lists and summaries, never for a decision."""

from collections.abc import Iterable, Mapping

from msgspec import DecodeError, Struct, json

from provenance.errors import InputError
from provenance.format.batches import BATCH, PACKED, Batch
from provenance.format.envelope import Envelope
from provenance.format.records import decode
from provenance.format.stages import Link, base_name, file_path
from provenance.labels.records import Evaluated, Reference


class Overview(Struct):
    started: str | None = None
    """By the operator's own clock."""
    sealed: bool = False
    jobs: int = 0
    backends: list[str] = []
    metric: str | None = None
    name: str | None = None
    """The metric, with the positive class that it depends on."""
    result: float | None = None


class _Named(Struct):
    name: str = ""


class _Request(Struct):
    backend: _Named


class _Said(Struct):
    """The few fields of a job or an execution that are read here."""

    request: _Request | None = None
    backend: str | None = None


def overview(parts: Iterable[Mapping[str, bytes]]) -> Overview:
    """From a run's files by path, in any number of parts. What is malformed is left out: the verifier judges that."""
    found, backends = Overview(), set()
    scored: list[Evaluated | Reference] = []
    for files, path in ((part, path) for part in parts for path in part):
        name = path.removeprefix("artifacts/").removesuffix(".json") if path.count("/") == 1 else ""
        stage = base_name(name)
        try:
            if path.startswith("links/start."):
                found.started = decode(decode(files[path], Envelope, path).payload, Link, path).environment.time
            found.sealed |= path.startswith("links/seal.")
            found.jobs += stage == "job"
            if stage in ("job", "execution"):
                backends.add(_backend(files[path]))
            elif stage == BATCH:
                packed, at = files.get(file_path(name, PACKED), b""), 0
                for inner, size in (file for job in decode(files[path], Batch, path).jobs for file in job.files):
                    if inner.count("/") == 1:
                        found.jobs += 1
                        backends.add(_backend(packed[at : at + size]))
                    at += size
            elif stage == "evaluation":
                scored.insert(0, decode(files[path], Evaluated, path))
            elif name == "reference":
                scored.append(decode(files[path], Reference, path))
        except InputError:
            continue
    for score in scored:
        if found.result is None:
            found.metric, found.name, found.result = score.view.metric, score.name, score.result
    found.backends = sorted(filter(None, backends))
    return found


def _backend(record: bytes) -> str | None:
    try:
        said = json.decode(record, type=_Said)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return said.request.backend.name if said.request else said.backend
