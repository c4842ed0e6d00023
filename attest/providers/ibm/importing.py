"""Attesting a job after the fact: by its id, or from the files that IBM's site gives, with no account."""

import os
from collections.abc import Sequence
from typing import Any

from attest.jobs.ledger import JobWriter
from attest.providers.ibm import account
from attest.providers.ibm.downloads import Download, is_download, read_downloads
from attest.providers.ibm.outcome import sign_outcome
from provenance.clock import now
from provenance.errors import InputError, WireError
from provenance.files import StrPath
from provenance.jobs import Job, Request, StoredJob
from provenance.jobs.objects import plain
from provenance.jobs.records import Backend
from verifier.providers.ibm import wire
from verifier.providers.ibm.api import FINAL, Api, find_job, safe, state
from verifier.providers.ibm.circuits import read_circuits
from verifier.providers.ibm.results import decode_result


def import_job(run: JobWriter, job_id: StrPath, service: object = None) -> StoredJob:
    """Sign IBM's record of a finished job into `run`. Every verdict says that it came late.

    In place of the id, give the job's downloaded ZIP, or its info or result file with the other beside it.
    """
    if is_download(job_id):
        first, *others = read_downloads([job_id])
        if others:
            raise InputError(f"{os.fspath(job_id)} holds several jobs. Import them with `qattest submit --import`.")
        return _from_download(run, first)
    job_id = os.fspath(job_id).strip()
    found = find_job(Api.each(service or account.service()), job_id)
    if found is None:
        raise InputError(f"This IBM Quantum account has no job {job_id}.")
    api, held = found
    inputs = _inputs(held)
    return _sign(run, api, held, inputs, api.results(job_id) if state(held)[0] == "done" else b"")


def import_jobs(run: JobWriter, sources: Sequence[str]) -> None:
    files, seen = [source for source in sources if is_download(source)], set[str]()
    for download in read_downloads(files) if files else ():
        if (job_id := str(download.info["id"])) not in seen:  # a folder may have a ZIP beside its own files
            seen.add(job_id)
            _from_download(run, download)
    for job_id in dict.fromkeys(source.strip() for source in sources if source not in files):
        if job_id not in seen:
            import_job(run, job_id)


def _from_download(run: JobWriter, download: Download) -> StoredJob:
    held = download.info
    try:
        inputs = _inputs(held)
        if (state(held)[0] == "done") != bool(download.result):
            raise InputError("A finished job needs its result file, and no other has one. Give both files, or the ZIP.")
        if download.result:
            result = wire.decoded(lambda: decode_result(wire.program_of(held), download.result))
            if inputs.pubs and not _answers(result, inputs):
                raise InputError("The result file is of another job: its pubs or shots differ.")
    except (InputError, WireError) as error:
        raise InputError(f"{download.name}: {error}") from None
    return _sign(run, None, held, inputs, download.result)


def _answers(result: Any, inputs: wire.Inputs) -> bool:
    pubs = inputs.pubs.pubs if inputs.pubs else []
    return len(result) == len(pubs) and all(
        inputs.rewritten or pub.shots in (None, getattr(field, "num_shots", pub.shots))
        for pub, answer in zip(pubs, result, strict=True)
        for field in answer.data.values()
    )


def _inputs(held: dict[str, Any]) -> wire.Inputs:
    job_id = safe(str(held["id"]))
    if wire.decoded(lambda: state(held)[0]) not in FINAL.values():
        raise InputError(f"Job {job_id} has not finished. Import it when it has.")
    if held.get("private"):
        raise InputError(f"Job {job_id} is private, so IBM does not give its circuits. Its result was left unread.")
    if not (params := held.get("params")):
        raise InputError(f"IBM's record of job {job_id} has no inputs (`params`), so its circuits are not known.")
    inputs = wire.decoded(lambda: wire.decode_inputs(wire.program_of(held), params, read_circuits(params)))
    if inputs.nonce is not None:
        raise InputError(f"Job {job_id} was submitted by another run. Resume that run to collect it.")
    return inputs


def _sign(run: JobWriter, api: Api | None, held: dict[str, Any], inputs: wire.Inputs, response: bytes) -> StoredJob:
    pubs, program = inputs.pubs or wire.HeldPubs(), wire.program_of(held)
    backend, options = Backend(safe(str(held["backend"])), "ibm"), pubs.shared.json(plain(inputs.options))
    request = Request(inputs.primitive, program, backend, options, inputs.rewritten, pubs.pubs)
    times = {"recorded": now()} | ({"created": held["created"]} if isinstance(held.get("created"), str) else {})
    record = Job(request, str(held["id"]), "lost", times, imported=True)
    return sign_outcome(run, api, record, held, program, pubs.packed_values(), response, pubs.shared)
