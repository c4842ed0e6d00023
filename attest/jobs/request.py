"""Describing what a primitive is asked to run, before it runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from qiskit.primitives import BaseSamplerV2, StatevectorEstimator, StatevectorSampler

from attest.jobs.backends import backend_of, is_ibm
from provenance.clock import now
from provenance.format.records import encode, sha256
from provenance.jobs.objects import PackedPubs, Shared, pack_pubs, plain
from provenance.jobs.records import Backend, BackendKind, Request, rewrites

_snapshots: WeakKeyDictionary[Any, tuple[Any, str, bytes]] = WeakKeyDictionary()
"""A device's properties are a megabyte of JSON, so they are written once for as long as they stay the same object."""


@dataclass(frozen=True, eq=False)
class Described:
    request: Request
    packed: PackedPubs
    time: str


def describe(primitive: Any, pubs: Sequence[Any], label: str | None) -> Described:
    packed, kind = pack_pubs(pubs), type(primitive)
    options = _options(primitive)
    role: Any = "sampler" if isinstance(primitive, BaseSamplerV2) else "estimator"
    runtime = hasattr(primitive, "_service")  # IBM's primitives, on a device or in their local mode
    request = Request(
        role,
        f"{kind.__module__}.{kind.__qualname__}",
        _backend(primitive, kind, options, packed.shared),
        packed.shared.json(options),
        runtime and rewrites(role, options),
        packed.pubs,
        label,
    )
    return Described(request, packed, now())


def _options(primitive: Any) -> dict[str, Any]:
    options = plain(getattr(primitive, "options", None))
    named = ("default_shots", "default_precision", "seed")
    own = {name: plain(getattr(primitive, name)) for name in named if hasattr(primitive, name)}
    return own | (options if isinstance(options, dict) else {})


def _backend(primitive: Any, kind: type, options: dict[str, Any], shared: Shared) -> Backend:
    backend = backend_of(primitive)
    if backend is None:
        exact = kind in (StatevectorSampler, StatevectorEstimator)
        return Backend("statevector" if exact else "unknown", "ideal" if exact else "noisy")
    name = str(getattr(backend, "name", "unknown"))
    return Backend(name, _kind(backend, kind, options), _calibration(backend, shared))


def _kind(backend: Any, primitive: type, options: dict[str, Any]) -> BackendKind:
    if is_ibm(backend):
        return "ibm"
    stock = primitive.__module__.startswith(("qiskit.", "qiskit_aer."))
    if not stock or type(backend).__name__ not in ("AerSimulator", "BasicSimulator"):
        return "noisy"
    settings = {**backend.options, **(options.get("run_options") or {})}
    exact = settings.get("method") in (None, "automatic", "statevector", "density_matrix", "stabilizer")
    return "ideal" if exact and not settings.get("noise_model") and settings.get("precision") != "single" else "noisy"


def _calibration(backend: Any, shared: Shared) -> str | None:
    properties = backend.properties() if callable(getattr(backend, "properties", None)) else None
    if properties is None:
        return None
    if backend not in _snapshots or _snapshots[backend][0] is not properties:
        data = encode(plain(properties.to_dict()))
        _snapshots[backend] = properties, sha256(data), data
    _, digest, data = _snapshots[backend]
    shared[digest] = ("json", data)
    return digest
