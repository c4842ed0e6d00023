"""The provider's records of a run's jobs: those that the auditor fetched, and those that a witness signed."""

from dataclasses import replace

from policies.signers import party
from provenance.format.records import decode
from provenance.jobs.witnessed import Witnessed, record_file, result_file
from verifier.core.case import Case
from verifier.core.evidence import Stage, once
from verifier.core.fetched import Fetched


def independent(case: Case, witness: Stage) -> bool:
    """An operator's copy of the provider's record is the operator's word, even where the owner works alone."""
    return case.policy is not None and party(witness.signer) not in case.run.operators | case.policy.operators


def witnesses(case: Case) -> list[Stage]:
    return [stage for stage in case.run.of_kind(Witnessed) if independent(case, stage)]


@once
def fetched_of(case: Case) -> dict[str, list[Fetched]]:
    """By the name of a job's stage, each record that counts. The auditor's own comes first."""
    found = {name: [fetched] for name, fetched in (case.provider or {}).items()}
    for stage in witnesses(case):
        record = stage.record(Witnessed)
        for job in record.jobs:
            seen = decode(stage.read(record_file(job)), Fetched, f"{record_file(job)} of {stage.name}")
            calibration = case.run.shared(record.calibrations[job]) if job in record.calibrations else b""
            found.setdefault(job, []).append(
                replace(seen, results=stage.read(result_file(job)), calibration=calibration)
            )
    return found
