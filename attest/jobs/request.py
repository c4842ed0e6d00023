"""Describing what a primitive is asked to run, before it runs."""

from typing import Any, Literal
from weakref import WeakKeyDictionary

from qiskit.primitives import BaseSamplerV2, StatevectorEstimator, StatevectorSampler
from qiskit.providers import BackendV2

from attest.jobs.backends import backend_of, provider_of
from attest.jobs.submitter import Described, Primitive, Pubs, submitter
from provenance.clock import now
from provenance.format.providers import PROVIDERS, BackendKind
from provenance.format.records import encode, sha256
from provenance.jobs.objects import Shared, pack_pubs, plain
from provenance.jobs.records import Backend, Request

_snapshots: WeakKeyDictionary[BackendV2, tuple[object, str, bytes]] = WeakKeyDictionary()
"""A device's properties are a megabyte of JSON, so they are written once for as long as they stay the same object."""


def describe(primitive: Primitive, pubs: Pubs, label: str | None) -> Described:
    packed, kind = pack_pubs(pubs), type(primitive)
    options = _options(primitive)
    role: Literal["sampler", "estimator"] = "sampler" if isinstance(primitive, BaseSamplerV2) else "estimator"
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    makers = [name for name, provider in PROVIDERS.items() if provider.client in packages]  # in their local mode too
    request = Request(
        role,
        f"{kind.__module__}.{kind.__qualname__}",
        _backend(primitive, kind, options, packed.shared),
        packed.shared.json(options),
        any(submitter(maker).rewrites(role, options) for maker in makers),
        packed.pubs,
        label,
    )
    return Described(request, packed, now())


def _options(primitive: Primitive) -> dict[str, Any]:
    options = plain(getattr(primitive, "options", None))
    named = ("default_shots", "default_precision", "seed")
    own = {name: plain(getattr(primitive, name)) for name in named if hasattr(primitive, name)}
    return own | (options if isinstance(options, dict) else {})


def _backend(primitive: Primitive, kind: type, options: dict[str, Any], shared: Shared) -> Backend:
    backend = backend_of(primitive)
    if backend is None:
        exact = kind in (StatevectorSampler, StatevectorEstimator)
        return Backend("statevector" if exact else "unknown", "ideal" if exact else "noisy")
    name = str(getattr(backend, "name", "unknown"))
    return Backend(name, _kind(backend, kind, options), _calibration(backend, shared))


def _kind(backend: BackendV2, primitive: type, options: dict[str, Any]) -> BackendKind:
    if provider := provider_of(backend):
        return provider
    stock = primitive.__module__.startswith(("qiskit.", "qiskit_aer."))
    if not stock or type(backend).__name__ not in ("AerSimulator", "BasicSimulator"):
        return "noisy"
    settings = {**backend.options, **(options.get("run_options") or {})}
    exact = settings.get("method") in (None, "automatic", "statevector", "density_matrix", "stabilizer")
    return "ideal" if exact and not settings.get("noise_model") and settings.get("precision") != "single" else "noisy"


def _calibration(backend: BackendV2, shared: Shared) -> str | None:
    properties = backend.properties() if callable(getattr(backend, "properties", None)) else None
    if properties is None:
        return None
    if backend not in _snapshots or _snapshots[backend][0] is not properties:
        data = encode(plain(properties.to_dict()))
        _snapshots[backend] = properties, sha256(data), data
    _, digest, data = _snapshots[backend]
    shared[digest] = ("json", data)
    return digest
