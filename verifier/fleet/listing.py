"""Finding the runs in a folder, and what each says of itself."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from provenance.errors import InputError, QattestError
from provenance.files import StrPath
from verifier.core.verdict import Verdict
from verifier.decoded.overview import Overview, overview
from verifier.reading.litter import FINDER_FOLDER
from verifier.reading.runs import is_run, read_run


@dataclass(frozen=True)
class Listed:
    run: str
    decision: str
    """`unverified` where nobody was trusted. The overview is then the run's own word, unauthenticated."""
    self_attested: bool | None
    overview: Overview
    figures: tuple[str, ...] = ()
    """Its numbers in words, with how each is known."""
    reason: str | None = None
    """The gravest finding, for a run that is not allowed."""


def list_runs(folder: StrPath, verify: Callable[[list[str]], Iterable[Verdict]] | None = None) -> list[Listed]:
    """Every run and archive under `folder`, oldest first. `verify` is `verify_many` with its trust bound."""
    if not os.path.isdir(folder):
        raise InputError(f"{os.fspath(folder)} is not a folder.")
    runs = sorted(_find(os.fspath(folder)))
    if verify:
        judged = zip(runs, verify(runs), strict=True)
        listed = [_judged(run, verdict) for run, verdict in judged]
    else:
        listed = [Listed(run, "unverified", None, _own_word(run)) for run in runs]
    return sorted(listed, key=lambda entry: entry.overview.started or "")


def _judged(run: str, verdict: Verdict) -> Listed:
    said, reason = verdict.details.get("overview", Overview()), next((f.message for f in verdict.findings), None)
    return Listed(run, verdict.decision, verdict.self_attested, said, tuple(map(str, verdict.figures)), reason)


def _find(folder: str) -> Iterator[str]:
    # A project may have a folder called artifacts; only a run has links too.
    if os.path.isdir(os.path.join(folder, "links")):
        yield folder
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", FINDER_FOLDER)):
                yield from _find(entry.path)
            elif entry.name.lower().endswith(".zip") and is_run(entry.path):
                yield entry.path


def _own_word(run: str) -> Overview:
    try:
        return overview([read_run(run)])
    except (QattestError, OSError):
        return Overview()
