"""`run.wrap`: the same primitive, with every job signed."""

import copy
from collections.abc import Iterable
from typing import Any, NoReturn

from qiskit.primitives import BaseEstimatorV2, BaseSamplerV2
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.sampler_pub import SamplerPub

from attest.jobs.backends import backend_of
from attest.jobs.ledger import Handle, JobWriter
from attest.jobs.local import LocalJob
from attest.jobs.preflight import check_circuits, evidence_size
from attest.jobs.request import describe
from attest.jobs.simulators import as_recorded
from attest.jobs.submitter import Described, Primitive, Pubs, submitter
from provenance.errors import InputError
from provenance.format.records import decode, encode
from provenance.jobs import Request


def wrap(run: JobWriter, primitive: Primitive) -> Primitive:
    """An instance of a subclass of the primitive's own class, which shares its state and so its options."""
    if not isinstance(primitive, BaseSamplerV2 | BaseEstimatorV2):
        raise InputError(f"run.wrap takes a V2 sampler or estimator; found {type(primitive).__name__}.")
    base: Any = getattr(primitive, "_unattested", type(primitive))

    class Attested(base):  # type: ignore[misc]
        _unattested = base

        def run(self, pubs: Iterable[object], **arguments: Any) -> Any:
            bare = unwrapped(self)
            described, coerced = prepare(run, bare, pubs, arguments)
            if described.request.backend.remote:
                submitter(described.request.backend.kind).check_device(described, coerced, backend_of(bare))
            check_circuits(run, described)
            return start(run, bare, described, coerced, arguments).job

        def __copy__(self) -> Primitive:
            return _view(Attested, dict(self.__dict__))

        def __deepcopy__(self, memo: dict[int, Any]) -> Primitive:  # scikit-learn's `clone` copies its estimators
            return _view(Attested, copy.deepcopy(self.__dict__, memo))

        def __reduce_ex__(self, protocol: object) -> NoReturn:
            raise InputError("A wrapped primitive holds a signing key, so it cannot be pickled. Use threads.")

    Attested.__name__ = Attested.__qualname__ = f"Attested{base.__name__}"
    return _view(Attested, primitive.__dict__)


def unwrapped(primitive: Primitive) -> Primitive:
    return _view(primitive._unattested, primitive.__dict__) if hasattr(primitive, "_unattested") else primitive


def _view(kind: type, state: dict[str, Any]) -> Primitive:
    view: Primitive = object.__new__(kind)
    object.__setattr__(view, "__dict__", state)
    return view


def prepare(
    run: JobWriter, primitive: Primitive, pubs: Iterable[object], arguments: dict[str, Any], label: str | None = None
) -> tuple[Described, Pubs]:
    if run.sealed:
        raise InputError(f"The run in {run.path} is sealed, so it takes no more jobs. Start a new run.")
    run.claim()
    if isinstance(primitive, BaseSamplerV2):
        coerced = [SamplerPub.coerce(pub, arguments.get("shots")) for pub in pubs]
    else:
        coerced = [EstimatorPub.coerce(pub, arguments.get("precision")) for pub in pubs]
    return describe(primitive, coerced, label), coerced


def start(run: JobWriter, primitive: Primitive, described: Described, pubs: Pubs, arguments: dict[str, Any]) -> Handle:
    decode(encode(described.request), Request, "The job's description")
    run.promise(described, evidence_size(primitive, described, pubs), described.packed.shared)
    try:
        if described.request.backend.remote:
            return submitter(described.request.backend.kind).submit(run, primitive, described, pubs, arguments)
        return LocalJob(run, described, primitive.run(as_recorded(primitive, pubs), **arguments))
    except BaseException:
        run.room.release(described)
        raise
