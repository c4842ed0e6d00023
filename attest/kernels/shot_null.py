"""Signing the null of a noisy device: a reference repeats a run's estimates, honestly, on that device."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.primitives import BaseSamplerV2

from attest.jobs import sample
from attest.jobs.backends import sampler_for
from attest.kernels.devices import resolve
from attest.run import Run
from attest.signing import KeySource, load_signer
from provenance.errors import InputError, LimitError
from provenance.files import MAX_FILE_BYTES, StrPath, is_taken, refuse_existing, write_file
from provenance.format.arrays import dump_array
from provenance.format.envelope import statement
from provenance.kernels.records import IDEAL, SHOT_NULL, Execution, Repeats, ShotNull, device_name
from verifier.toolkit import MIN_REPEATS, Executed, Trusted, examine, read_execution, references, zero_counts

MAX_COUNTS = 2**25


def calibrate_shots(
    run: StrPath,
    key: KeySource,
    out: StrPath,
    repeats: int,
    *,
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    signer: Trusted | None = None,
    backend: Any = None,
    seed: int | None = None,
) -> ShotNull:
    """Repeat each estimate in `run` that Ksem cannot test, and write their counts, signed with `key`, to `out`.

    `backend` is needed only for a device that its name does not find. The jobs are signed into the folder
    OUT.run as they finish, so calling this again after a failure pays for none twice.
    """
    refuse_existing(out)
    reference = load_signer(key)
    appraisal = examine(run, policy, trust, signer=signer)
    if not (appraisal.trust and appraisal.case) or appraisal.verdict.decision == "block":
        raise InputError(f"The run is blocked, which no calibration changes. {appraisal.verdict.findings[0].message}")
    if reference.principal not in references(appraisal.trust):
        raise InputError(
            f"A calibration by {reference.principal} would not count. Use a custodian's or the owner's key."
        )
    evidence = appraisal.case.run
    executions = [read_execution(evidence, stage) for stage in evidence.of_kind(Execution)]
    untested = {e.estimate: e for e in executions if e.jobs and (e.record.backend != IDEAL or e.circuit.ksem is None)}
    if not untested:
        raise InputError(f"{os.fspath(run)} needs no calibration: it has no kernel from shots on a noisy device.")
    if repeats < MIN_REPEATS:
        raise InputError(f"A null needs at least {MIN_REPEATS} repeats; found {repeats}.")
    if repeats * sum(len(executed.values) for executed in untested.values()) > MAX_COUNTS:
        raise LimitError(f"The repeats would be past the limit of {MAX_COUNTS:,} counts. Ask for fewer.")

    folder = Path(f"{os.fspath(out)}.run")
    with Run.resume(folder, reference) if is_taken(folder) else Run(folder, reference) as jobs:
        null = ShotNull(1, [_repeat(jobs, executed, repeats, backend, seed) for executed in untested.values()])
        subjects = {f"{estimate.circuit}.qasm": estimate.circuit for estimate in untested}
        write_file(out, reference.bundle(statement(subjects, SHOT_NULL, null)), limit=MAX_FILE_BYTES)
    return null


def _repeat(run: Run, executed: Executed, repeats: int, backend: Any, seed: int | None) -> Repeats:
    """Each repeat has its own jobs, as the run had, so that the null takes in the drift between jobs."""
    estimate, circuit = executed.estimate, executed.run.circuit(executed.circuit.compiled)
    where, _ = resolve(estimate.backend if backend is None else backend)
    if not isinstance(where, BaseSamplerV2):
        where = sampler_for(where, seed)  # once, as a device's noise model is slow to build
    counts = []
    for number in range(1, repeats + 1):
        label = f"{executed.name}/repeat-{number}"
        jobs = sample(run, where, circuit, executed.values, estimate.shots, label=label)
        zeros, shots = zero_counts(jobs)
        if (found := (device_name(jobs[0].record.request.backend), shots.max())) != (estimate.backend, estimate.shots):
            raise InputError(
                f"The repeat had {found[1]} shots on {found[0]}; the run had {estimate.shots} on {estimate.backend}."
            )
        counts.append(zeros.astype(np.min_scalar_type(estimate.shots)))
    return Repeats(estimate, dump_array(counts))
