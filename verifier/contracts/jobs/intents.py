"""What ties a provider's job to the intent that announced it."""

from collections.abc import Iterator

from provenance.errors import EvidenceError
from provenance.format.providers import ANY_PROVIDER, PROVIDERS
from provenance.jobs import Intent, Receipt, backend_kind
from provenance.jobs.records import VALUES, WIRE
from provenance.text import counted
from verifier.core.case import Case
from verifier.core.verdict import BlindRegion, Finding, Outcome
from verifier.decoded.jobs import jobs_of


def intents(case: Case) -> Iterator[Outcome]:
    """Each intent has exactly one job, which ran what was intended, and each provider's job has its intent."""
    run = case.run
    open_intents = {stage.name: stage for stage in run.of_kind(Intent)}
    receipts = {(receipt := stage.record(Receipt)).intent: receipt.id for stage in run.of_kind(Receipt)}
    if len(receipts) != len(run.of_kind(Receipt)) or not receipts.keys() <= open_intents.keys():
        raise EvidenceError("A receipt names no intent, or an intent has two receipts.")
    ids: dict[str, str] = {}
    for job in jobs_of(run):
        record, stage = job.record, run.stage(job.name)
        remote = record.request.backend.remote
        if not remote and backend_kind(record.request.backend.name) in PROVIDERS:
            raise EvidenceError(f"{job.name} names the device {record.request.backend.name}, but says it ran locally.")
        if (record.intent is not None) + record.imported != remote or (record.duplicates and record.intent is None):
            raise EvidenceError(f"{job.name} must have an intent, or be imported, exactly if it ran on {ANY_PROVIDER}.")
        if (record.id is None) != (record.status == "rejected"):
            raise EvidenceError(f"{job.name} must have an id unless it was rejected.")
        for job_id in filter(None, (record.id, *(each.id for each in record.duplicates)) if remote else ()):
            if job_id in ids:
                raise EvidenceError(f"{ids[job_id]} and {job.name} both record the job {job_id}.")
            ids[job_id] = job.name
        if record.intent is not None:
            intent = open_intents.pop(record.intent, None)
            if intent is None or intent.index > stage.index:
                raise EvidenceError(f"{job.name} names {record.intent}, which is no earlier intent of its own.")
            intent.read(WIRE)
            if intent.record(Intent).request != record.request or intent.read(VALUES) != stage.read(VALUES):
                raise EvidenceError(f"{job.name} records another request than {intent.name} announced.")
            if receipts.get(intent.name) != record.id:
                raise EvidenceError(f"{job.name} records another job id than the receipt of {intent.name}.")
        if record.duplicates:
            copies = ", ".join(f"{each.id} ({each.status})" for each in record.duplicates)
            yield BlindRegion(f"The service made duplicates of {job.name}, whose results are not recorded: {copies}.")
    for name in open_intents:
        message = f"{name} announced a job, but the run was sealed without it: a result may have been withheld."
        yield Finding("execution", "intents", "block", message)
    if receipts:
        message = counted(len(receipts), "job follows its signed intent", "jobs follow their signed intents")
        yield Finding("execution", "intents", "allow", message)
