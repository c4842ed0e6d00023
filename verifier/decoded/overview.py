"""What a run says of itself, in one line's worth: for lists and summaries, never for a decision."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct

from provenance.errors import InputError
from provenance.format.envelope import Envelope
from provenance.format.records import decode
from provenance.format.stages import Link, base_name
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


def overview(files: Mapping[str, bytes]) -> Overview:
    """From a run's files, by path. What is malformed is left out: judging it is the verifier's work."""
    found, backends = Overview(), set()
    for path, data in files.items():
        stage = base_name(path.removeprefix("artifacts/").removesuffix(".json")) if path.count("/") == 1 else ""
        with suppress(InputError):
            if path.startswith("links/start."):
                found.started = decode(decode(data, Envelope, path).payload, Link, path).environment.time
            found.sealed |= path.startswith("links/seal.")
            found.jobs += stage == "job"
            if stage in ("job", "execution"):
                said = decode(data, _Said, path)
                backends.add(said.request.backend.name if said.request else said.backend)
            if stage == "evaluation":
                reported = decode(data, Evaluated, path)
                found.metric, found.name, found.result = reported.view.metric, reported.name, reported.result
    if found.result is None and (scored := files.get("artifacts/reference.json")):
        with suppress(InputError):
            true = decode(scored, Reference, "The reference")
            found.metric, found.name, found.result = true.view.metric, true.name, true.result
    found.backends = sorted(filter(None, backends))
    return found
