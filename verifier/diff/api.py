"""`diff_runs`: authenticate two runs, then compare them aspect by aspect."""

import os
from collections.abc import Callable, Iterable

import numpy as np

from policies.policy import Tolerances
from provenance.errors import InputError, UsageError, explain
from provenance.files import StrPath
from verifier.core.chain import authenticate
from verifier.core.evidence import Evidence
from verifier.diff import circuits, classical, jobs, kernels, labels
from verifier.diff.changes import Aspect, Change, Comparison, Diff
from verifier.reading.runs import read_run
from verifier.reading.trust import Trust, Trusted, load_trust

# A later comparison may ask what an earlier one found.
COMPARISONS: tuple[tuple[Aspect, Callable[[Comparison], Iterable[Change]]], ...] = (
    ("stages", classical.stages),
    ("software", classical.software),
    ("data", classical.data),
    ("circuit", circuits.circuits),
    ("settings", jobs.requests),
    ("calibration", jobs.calibration),
    ("counts", jobs.results),
    ("kernel", kernels.kernels),
    ("model", classical.model),
    ("predictions", classical.predictions),
    ("labels", labels.labels),
    ("metric", labels.metric),
    ("steps", classical.steps),
)


def diff_runs(
    first: StrPath,
    second: StrPath,
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    *,
    signer: Trusted | None = None,
    level: float | None = None,
) -> Diff:
    """Compare two runs that are signed as the policy says, or by `signer`. One that is not is an InputError.

    `level` bounds the chance that two honest repeats are called different in their counts. By default it is
    the policy's, or 0.001.
    """
    trusted = load_trust(policy, trust, signer)
    tolerances = trusted.policy.tolerances if trusted.policy else Tolerances()
    level = tolerances.level if level is None else level
    if not 0 < level < 1:
        raise UsageError(f"The level is a chance between 0 and 1; found {level}.")
    comparison = Comparison(_open(first, trusted), _open(second, trusted), tolerances, level)
    for aspect, compare in COMPARISONS:
        try:
            with np.errstate(all="ignore"):
                comparison.changes.extend(compare(comparison))
        except Exception as error:  # signed evidence may still be malformed, and what was not compared is not the same
            comparison.changes.append(Change(aspect, "start", "undecided", f"cannot be compared: {explain(error)}"))
    return comparison.conclude()


def _open(run: StrPath, trusted: Trust) -> Evidence:
    try:
        evidence = authenticate(read_run(run), trusted.signers, trusted.revoked)
    except InputError as error:
        raise type(error)(f"{os.fspath(run)} cannot be authenticated, so it is not compared. {error}") from None
    if not evidence.stages:
        raise InputError(f"{os.fspath(run)} has no signed stage to compare.")
    return evidence
