"""V2 samplers and estimators."""

from collections.abc import Iterable
from typing import Any

from attest.jobs.backends import backend_of
from attest.jobs.ledger import JobWriter
from attest.jobs.preflight import check_circuits
from attest.jobs.starting import credited, prepare, start
from attest.jobs.submitter import Primitive, submitter


def sign(run: JobWriter, primitive: Primitive, /, pubs: Iterable[object], **arguments: Any) -> Any:
    return sign_as(run, primitive, primitive, pubs, arguments)


def sign_as(
    run: JobWriter, target: object, primitive: Primitive, pubs: Iterable[object], arguments: dict[str, Any]
) -> Any:
    """The job runs through `primitive`, and is recorded as one of `target`."""
    described, coerced = prepare(run, primitive, pubs, arguments)
    described = credited(described, target)
    if described.request.backend.remote:
        submitter(described.request.backend.kind).check_device(described, coerced, backend_of(primitive))
    check_circuits(run, described)
    return start(run, primitive, described, coerced, arguments).job
