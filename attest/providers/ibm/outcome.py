"""Signing a job that has ended on IBM."""

import contextlib
from typing import Any

from msgspec.structs import replace

from attest.jobs.ledger import JobWriter
from provenance.errors import ProviderError
from provenance.jobs import Job, StoredJob
from provenance.jobs.objects import Shared, pack_result, plain
from provenance.jobs.records import RESPONSE, RESULTS, VALUES
from provenance.jobs.stored import unpack
from verifier.providers.ibm.api import Api, state
from verifier.providers.ibm.results import decode_result
from verifier.providers.ibm.wire import decoded


def sign_outcome(
    run: JobWriter,
    api: Api | None,
    record: Job,
    held: dict[str, Any] | None,
    program: str,
    values: bytes,
    response: bytes,
    shared: Shared | None = None,
    name: str | None = None,
) -> StoredJob:
    """Complete `record`, which says what holds if the service has nothing, from the job and its `response`."""
    shared, files = Shared(shared or {}), {VALUES: values}
    if held and record.id:
        status, reason = state(held)
        if status == "done":
            record = replace(record, status="lost", error="The job finished, but IBM Quantum no longer has its result.")
        else:
            record = replace(record, status=status, error=api.redacted(reason) if api and reason else reason)
    if api and held and record.id:
        with contextlib.suppress(ProviderError):  # a retired device has no properties, and the result matters more
            record = replace(record, times=api.times(held["id"]) | record.times)
            when, device = record.times.get("running"), record.request.backend.name
            if when and (properties := api.properties(device, when, held.get("calibration_id"))):
                record = replace(record, calibration=shared.json(properties))
    if response:
        result = decoded(lambda: decode_result(program, response))
        results, files[RESULTS] = pack_result(result)
        record = replace(record, status="done", error=None, results=results, metadata=plain(result.metadata))
        if program == "executor" and record.request.rewritten:
            files[RESPONSE] = response  # the bits from which the client computed the result
    job = unpack(name or run.next_name("job"), record, values, files.get(RESULTS))  # a reader must take it back
    if not run.has(job.name):  # Ctrl-C may have struck just after it landed
        run.add(record, name=job.name, files=files, shared=shared.values(), durable=True)
    return job
