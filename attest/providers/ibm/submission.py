"""Starting a job on IBM, and taking up those of a resumed run."""

import json
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec.structs import replace
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit_ibm_runtime.exceptions import IBMNotAuthorizedError

from attest.jobs.backends import backend_of
from attest.jobs.ledger import JobWriter
from attest.jobs.submitter import Described, Primitive, Pubs
from attest.providers.ibm import account
from attest.providers.ibm.account import Sender
from attest.providers.ibm.limits import check_size
from attest.providers.ibm.remote import RemoteJob
from attest.recording import tokens
from provenance.errors import DependencyError, InputError, ProviderError, QattestError
from provenance.jobs import Intent
from provenance.jobs.objects import load_pub
from provenance.jobs.records import NONCE_KEY, VALUES, WIRE, nonce, tag
from provenance.jobs.stored import split_values
from provenance.qasm import load_qasm
from provenance.qiskit_private import garbled_by_qpy
from verifier.providers.ibm import client
from verifier.providers.ibm.api import bounded_waits, greet


def submit(
    run: JobWriter, primitive: Primitive, described: Described, pubs: Pubs, arguments: dict[str, Any]
) -> RemoteJob:
    """Sign the intent, wait until the disk has it, and only then send the job."""
    client.require_submitting()
    backend, packed, salt = backend_of(primitive), described.packed, os.urandom(32).hex()
    job_nonce = nonce(run.id, salt, described.request, packed.values)
    sent = _as_recorded(described, pubs, job_nonce)
    api, data = _capture(lambda: primitive.run(sent, **arguments), tag(job_nonce), Sender.each(backend.service))
    body = json.loads(data)
    if body["program_id"] == "executor":
        client.require_executor("Nothing was sent: this primitive", ", or use its SamplerV2 or EstimatorV2")
    check_size(described, body, len(data))
    tokens.refuse_in_request(data)
    # A dry run goes to another backend than the primitive's own.
    request = replace(described.request, backend=replace(described.request.backend, name=body["backend"]))
    intent = Intent(request, salt, api.instance)
    name, files = run.next_name("intent"), {VALUES: packed.values, WIRE: data}
    run.sync()  # an intent survives a power cut only if the chain before it does
    # The handle comes first: whatever stops this call, a signed intent must get its answer before the seal.
    job = RemoteJob(run, api, name, intent, packed.values, data, backend=backend, promise=described)
    run.add(intent, name=name, files=files, shared=packed.shared.values(), durable=True)
    job.send()
    return job


def _capture(submission: Callable[[], Any], job_tag: str, apis: list[Sender]) -> tuple[Sender, bytes]:
    """The body of the request that `submission` would send, with one more tag, and the connection it would use."""
    greet(apis)  # the client gives up on an expired token or a rate limit, and this does not
    try:
        with bounded_waits(), client.stopping(job_tag):
            job = submission()
    except client.Stopped as stopped:
        return Sender(stopped.args[0]), stopped.args[1]
    except (client.RequestError, IBMNotAuthorizedError) as error:  # it asks for the device's status on its way
        raise ProviderError(f"{apis[0].redacted(error)} Nothing was sent.") from None
    raise QattestError(f"This version of the IBM client sent job {job.job_id()} unannounced. Import it by its id.")


def _as_recorded(described: Described, pubs: Pubs, job_nonce: str) -> Pubs:
    """The pubs as they load back from the run, so that a verifier starts from what the client started from."""
    packed = described.packed

    @cache
    def stored(digest: str) -> QuantumCircuit:
        loaded, own = load_qasm(packed.shared[digest][1].decode()), packed.circuits[digest]
        # A device knows its own instructions by name, and canonical QASM keeps standard names only.
        circuit = loaded if loaded.count_ops() == own.count_ops() else own
        if garbled_by_qpy(circuit):
            raise DependencyError(
                "This Qiskit would send an angle such as a / (b + 1) with its operands exchanged. "
                "Install Qiskit 2.3.1 or later, or bind the values first. Nothing was sent."
            )
        return circuit

    sent: Pubs = []
    for record, values, pub in zip(packed.pubs, split_values(packed.pubs, packed.values, VALUES), pubs, strict=True):
        circuit = stored(record.circuit)
        metadata = pub.circuit.metadata | ({} if sent else {NONCE_KEY: job_nonce})
        if metadata != circuit.metadata:
            circuit = circuit.copy()
            circuit.metadata = metadata
        sent.append(load_pub(record, values, circuit, lambda digest: packed.shared[digest][1]))
    return sent


def reopen(run: JobWriter, backend: BackendV2 | None = None) -> dict[str, RemoteJob]:
    """The jobs of a resumed run that are still out, by the name of their intent. One that never left is sent."""
    book = run.ledger
    ours = [stage for stage in book.unopened if stage.record(Intent).request.backend.kind == "ibm"]
    apis = {api.instance: api for api in Sender.each(backend.service if backend else account.service())} if ours else {}
    taken = {}
    for stage in ours:
        run.claim()
        intent = stage.record(Intent)
        if intent.instance not in apis:
            raise InputError(
                f"{stage.name} went to an instance that this account cannot use. Resume with that account."
            )
        files, job_id = (stage.read(VALUES), stage.read(WIRE)), book.receipts.get(stage.name)
        job = _jobs(run).get(stage.name) or RemoteJob(
            run, apis[intent.instance], stage.name, intent, *files, job_id=job_id
        )
        book.unopened.remove(stage)
        job.send(resumed=True)
        taken[stage.name] = job  # one that was rejected is no longer open
    return taken | _jobs(run)


def _jobs(run: JobWriter) -> dict[str, RemoteJob]:
    return {job.intent_name: job for job in list(run.ledger.open) if isinstance(job, RemoteJob)}
