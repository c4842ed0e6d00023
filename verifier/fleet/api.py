"""Verifying many runs under one policy."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from provenance.errors import InputError
from provenance.files import StrPath, each_path
from provenance.tables.reading import Reading, Source
from verifier.api import examine_under, refusal
from verifier.core.verdict import Finding, Verdict, decide
from verifier.fleet.workers import Failed, spread
from verifier.reading.auditor_inputs import AuditorInputs, Paths, Tables
from verifier.reading.trust import Trust, Trusted, load_trust

UNCHECKED = "unchecked"
"""The check under which a run holds when it could not be verified at all."""


def verify_many(
    runs: Sequence[StrPath],
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    *,
    signer: Trusted | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    data: Tables | None = None,
    service: object = None,
    refetch: bool = False,
    calibration: Paths = (),
    trust_root: StrPath | None = None,
    latest: Paths | None = None,
) -> Iterator[Verdict]:
    """Verify several runs in parallel. A run that cannot be read, or that kills its worker, holds.

    There is a process for each core unless `workers` says otherwise, or `scheduler` names a Dask cluster.
    """
    try:
        trusted = load_trust(policy, trust, signer)  # once, so that every run meets the same policy
    except InputError as error:
        return iter([decide([refusal("policy", error)])] * len(runs))
    if service is not None:
        workers, scheduler = 1, None  # the connection holds the auditor's token, which stays in this process
    tables, root = data and (_table(data[0]), _table(data[1])), trust_root and _absolute(trust_root)
    nulls, known = ([_absolute(path) for path in each_path(paths or ())] for paths in (calibration, latest))
    task = partial(_verify, trusted, AuditorInputs(tables, service, refetch, nulls, root, known))
    results = spread(task, [os.path.abspath(run) for run in runs], workers=workers, scheduler=scheduler)
    return (_unchecked(result, trusted) if isinstance(result, Failed) else result for result in results)


def _verify(trusted: Trust, inputs: AuditorInputs, run: str) -> Verdict:
    return examine_under(trusted, run, inputs).verdict


def _unchecked(failure: Failed, trusted: Trust) -> Verdict:
    return decide([Finding("chain", UNCHECKED, "hold", failure.message)], self_attested=trusted.self_attested)


def _absolute(path: StrPath) -> StrPath:
    """A worker has another working directory."""
    return os.path.abspath(path) if os.path.exists(path) else path


def _table(source: Source) -> Source:
    if isinstance(source, Reading):
        return replace(source, source=_table(source.source))
    return _absolute(source) if isinstance(source, str | os.PathLike) else source
