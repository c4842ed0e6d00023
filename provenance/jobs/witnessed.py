"""What a witness adds to a sealed run: the provider's record of its jobs, for auditors who have no account."""

from provenance.format.records import Digest, StageRecord

WITNESS = "_witness"


class Witnessed(StageRecord, frozen=True, tag=WITNESS):
    """For each job, its files are the provider's record with the circuits as text, and the result as it came."""

    jobs: list[str]
    """The names of their stages."""
    calibrations: dict[str, Digest] = {}
    """By job, a shared JSON file: the device's properties when the job ran."""


def record_file(job: str) -> str:
    return f"{job}.record.json"


def result_file(job: str) -> str:
    return f"{job}.result.json"
