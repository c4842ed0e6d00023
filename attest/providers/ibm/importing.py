"""Attesting a job after the fact, by its id."""

from attest.jobs.ledger import JobWriter
from attest.providers.ibm import account
from attest.providers.ibm.outcome import sign_outcome
from provenance.clock import now
from provenance.errors import InputError
from provenance.jobs import Job, Request, StoredJob
from provenance.jobs.objects import pack_pubs, plain
from provenance.jobs.records import Backend
from verifier.providers.ibm import wire
from verifier.providers.ibm.api import FINAL, Api, find_job, state
from verifier.providers.ibm.compare import decoded


def import_job(run: JobWriter, job_id: str, service: object = None) -> StoredJob:
    """Sign IBM's record of a finished sampler or estimator job into `run`. Every verdict says that it came late."""
    job_id = job_id.strip()
    found = find_job(Api.each(service or account.service()), job_id)
    if found is None:
        raise InputError(f"This IBM Quantum account has no job {job_id}.")
    api, held = found
    status, program = state(held)[0], wire.program_of(held)
    if status not in FINAL.values():
        raise InputError(f"Job {job_id} has not finished. Import it when it has.")
    if held.get("private") or not held.get("params"):
        raise InputError(f"Job {job_id} is private, so IBM does not give its circuits. Its result was left unread.")
    inputs = decoded(lambda: wire.decode_inputs(program, held["params"]))
    if inputs.nonce is not None:
        raise InputError(f"Job {job_id} was submitted by another run. Resume that run to collect it.")
    packed = pack_pubs(inputs.pubs or [])
    backend, options = Backend(held["backend"], "ibm"), packed.shared.json(plain(inputs.options))
    request = Request(inputs.primitive, program, backend, options, inputs.rewritten, packed.pubs)
    record = Job(request, job_id, "lost", {"recorded": now()}, imported=True)
    response = api.results(job_id) if status == "done" else b""
    return sign_outcome(run, api, record, held, program, packed.values, response, packed.shared)
