"""Starting a job on IBM, and taking up those of a resumed run."""

import contextlib
import json
import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from attest.ibm import connection
from attest.ibm.remote import RemoteJob
from attest.jobs.backends import backend_of
from attest.jobs.ledger import ledger
from attest.jobs.preflight import check_size
from attest.jobs.request import Described
from attest.signing import KeySource
from provenance.errors import InputError
from provenance.files import StrPath
from provenance.format.stages import base_name
from provenance.jobs import Intent
from provenance.jobs.objects import load_pub
from provenance.jobs.records import NONCE_KEY, VALUES, WIRE, nonce, tag
from provenance.jobs.stored import split_values
from provenance.qasm import load_qasm
from verifier.providers.ibm.api import instances

if TYPE_CHECKING:
    from attest.run import Run


def submit(run: "Run", primitive: Any, described: Described, pubs: list[Any], arguments: dict[str, Any]) -> RemoteJob:
    """Sign the intent, wait until the disk has it, and only then send the job."""
    from attest.ibm.capture import capture

    backend, packed, salt = backend_of(primitive), described.packed, os.urandom(32).hex()
    job_nonce = nonce(run.id, salt, described.request, packed.values)
    sent = _as_recorded(described, pubs, job_nonce)
    api, data = capture(lambda: primitive.run(sent, **arguments), tag(job_nonce), instances(backend.service))
    body = json.loads(data)
    check_size(described, body, len(data))
    # A dry run goes to another backend than the primitive's own.
    request = replace(described.request, backend=replace(described.request.backend, name=body["backend"]))
    intent = Intent(request, salt, api.instance)
    name, files = run.next_name("intent"), {VALUES: packed.values, WIRE: data}
    _sync_earlier(run)
    # The handle comes first: whatever stops this call, a signed intent must get its answer before the seal.
    job = RemoteJob(run, api, name, intent, packed.values, data, backend=backend, promise=described)
    run.add(intent, name=name, files=files, shared=packed.shared.values(), durable=True)
    job.send()
    return job


def _sync_earlier(run: "Run") -> None:
    """An intent survives a power cut only if the chain before it does."""
    synced = ledger(run).synced
    for path in set(run.path.rglob("*")) - synced if os.name == "posix" else ():
        with contextlib.suppress(FileNotFoundError):  # another thread's draft
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        if path.is_file():
            synced.add(path)


def _as_recorded(described: Described, pubs: list[Any], job_nonce: str) -> list[Any]:
    """The pubs as they load back from the run, so that a verifier starts from what the client started from."""
    packed = described.packed

    @cache
    def stored(digest: str) -> Any:
        loaded, own = load_qasm(packed.shared[digest][1].decode()), packed.circuits[digest]
        # A device knows its own instructions by name, and canonical QASM keeps standard names only.
        return loaded if loaded.count_ops() == own.count_ops() else own

    sent: list[Any] = []
    for record, values, pub in zip(packed.pubs, split_values(packed.pubs, packed.values, VALUES), pubs, strict=True):
        circuit = stored(record.circuit)
        metadata = pub.circuit.metadata | ({} if sent else {NONCE_KEY: job_nonce})
        if metadata != circuit.metadata:
            circuit = circuit.copy()
            circuit.metadata = metadata
        sent.append(load_pub(record, values, circuit, lambda digest: packed.shared[digest][1]))
    return sent


def reopen(run: "Run", service: Any = None) -> dict[str, RemoteJob]:
    """The jobs of a resumed run that are still out, by the name of their intent. One that never left is sent."""
    book = ledger(run)
    apis = {api.instance: api for api in instances(service or connection.service())} if book.unopened else {}
    while book.unopened:
        run.claim()
        stage = book.unopened[0]
        intent = stage.record(Intent)
        if intent.instance not in apis:
            raise InputError(
                f"{stage.name} went to an instance that this account cannot use. Resume with that account."
            )
        files, job_id = (stage.read(VALUES), stage.read(WIRE)), book.receipts.get(stage.name)
        job = _jobs(run).get(stage.name) or RemoteJob(
            run, apis[intent.instance], stage.name, intent, *files, job_id=job_id
        )
        del book.unopened[0]
        job.send(resumed=True)
    return _jobs(run)


def _jobs(run: "Run") -> dict[str, RemoteJob]:
    return {job.intent_name: job for job in list(ledger(run).open) if isinstance(job, RemoteJob)}


def resume(path: StrPath, key: KeySource, *, stage_keys: Mapping[str, KeySource] | None = None, **trust: Any) -> "Run":
    """Collect the jobs that a run still has out, and seal it. Raises `Pending` if told not to wait for them."""
    from attest.run import Run

    run = Run.resume(path, key, stage_keys=stage_keys, **trust)
    kinds = set(map(base_name, run.stages))
    if not run.sealed and kinds & {"input", "circuit"}:
        raise InputError(f"{path} has more to do than collect jobs. Resume it from its settings file or its program.")
    if not run.sealed and not kinds & {"intent", "job"}:
        raise InputError(
            f"{path} stopped before any job was announced, so nothing was sent. Remove it and start again."
        )
    run.seal()
    return run
