"""Describing a job, and starting it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from msgspec import structs
from qiskit.primitives import BaseSamplerV2, PrimitiveResult
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.sampler_pub import SamplerPub

from attest.jobs.backends import backend_of, provider_of
from attest.jobs.compilations import declare_used
from attest.jobs.ledger import Handle, JobWriter
from attest.jobs.local import LocalJob
from attest.jobs.preflight import check_circuits, check_signal, evidence_size
from attest.jobs.request import describe
from attest.jobs.simulators import as_recorded
from attest.jobs.submitter import Described, Primitive, Pubs, submitter
from attest.recording import tokens
from provenance.errors import InputError
from provenance.format.records import decode, encode
from provenance.jobs import Request
from provenance.jobs.objects import plain
from provenance.qiskit_private import replaced


def unwrapped(primitive: Primitive) -> Primitive:
    return view(primitive._unattested, primitive.__dict__) if hasattr(primitive, "_unattested") else primitive


def view(kind: type, state: dict[str, Any]) -> Primitive:
    view: Primitive = object.__new__(kind)
    object.__setattr__(view, "__dict__", state)
    return view


def admit(run: JobWriter) -> None:
    if run.sealed:
        raise InputError(f"The run in {run.path} is sealed, so it takes no more jobs. Start a new run.")
    run.claim()


def prepare(
    run: JobWriter, primitive: Primitive, pubs: Iterable[object], arguments: dict[str, Any], label: str | None = None
) -> tuple[Described, Pubs]:
    admit(run)
    if isinstance(primitive, BaseSamplerV2):
        coerced = [SamplerPub.coerce(pub, arguments.get("shots")) for pub in pubs]
    else:
        coerced = [EstimatorPub.coerce(pub, arguments.get("precision")) for pub in pubs]
    if provider_of(backend_of(primitive)):
        coerced = list(map(_without_tokens, coerced))
    described = describe(primitive, coerced, label)
    declare_used(run, described)
    return described, coerced


def _without_tokens(pub: Any) -> Any:
    """A request that holds a token is refused. A circuit's name and metadata can do without it."""
    circuit = pub.circuit
    if not any(token in repr((circuit.name, circuit.metadata)) for token in tokens.known()):
        return pub
    clean = circuit.copy()
    said = tokens.redacted(encode(plain([circuit.name, circuit.metadata])))
    clean.name, clean.metadata = decode(said, tuple[str, dict[str, Any]], "A circuit's metadata")
    return replaced(pub, "circuit", clean)


def credited(described: Described, target: object) -> Described:
    """The same job, with the class of `target` as its implementation."""
    name = f"{type(target).__module__}.{type(target).__qualname__}"
    return replace(described, request=structs.replace(described.request, implementation=name))


def start(run: JobWriter, primitive: Primitive, described: Described, pubs: Pubs, arguments: dict[str, Any]) -> Handle:
    decode(encode(described.request), Request, "The job's description")
    check_signal(run, described)
    run.promise(described, evidence_size(primitive, described, pubs), described.packed.shared)
    try:
        if described.request.backend.remote:
            return submitter(described.request.backend.kind).submit(run, primitive, described, pubs, arguments)
        return LocalJob(run, described, primitive.run(as_recorded(primitive, pubs, backend_of(primitive)), **arguments))
    except BaseException:
        run.room.release(described)
        raise


def start_as(
    run: JobWriter,
    target: object,
    like: Primitive,
    pubs: Iterable[object],
    launch: Callable[[Pubs], Any],
    convert: Callable[[Any, Pubs], PrimitiveResult],
) -> Any:
    """Start a local job of something that is no primitive, and record it as these pubs on the primitive `like`.

    `launch` starts it and returns its job, and `convert` turns the job's result into that of the primitive.
    """
    described, coerced = prepare(run, like, pubs, {})
    described = credited(described, target)
    check_circuits(run, described)
    run.promise(described, evidence_size(like, described, coerced), described.packed.shared)
    try:
        return LocalJob(run, described, launch(coerced), lambda result: convert(result, coerced)).job
    except BaseException:
        run.room.release(described)
        raise
