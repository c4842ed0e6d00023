"""Describing what a primitive is asked to run, before it runs."""

from typing import Any, Literal
from weakref import WeakKeyDictionary

from qiskit.primitives import (
    BackendEstimatorV2,
    BackendSamplerV2,
    BaseSamplerV2,
    StatevectorEstimator,
    StatevectorSampler,
)
from qiskit.providers import BackendV2

from attest.jobs.backends import backend_of, provider_of
from attest.jobs.submitter import Described, Primitive, Pubs, submitter
from provenance.clock import now
from provenance.format.providers import PROVIDERS, BackendKind
from provenance.format.records import encode, sha256
from provenance.jobs.objects import Shared, pack_pubs, plain
from provenance.jobs.records import Backend, Request

MAKERS = {"qiskit_aer", *(provider.client for provider in PROVIDERS.values())}
SIMULATORS = {"AerSimulator", "QasmSimulator", "StatevectorSimulator", "BasicSimulator"}
INEXACT = ("noise_model", "layer_noise_model", "matrix_product_state_max_bond_dimension")
ROUNDING = {"precision": "single", "method": "matrix_product_state"}
"""Settings of a simulator that cost digits. They are recorded wherever they were set."""
READ = (*INEXACT, *ROUNDING, "matrix_product_state_truncation_threshold")
"""All the settings that matter here. Aer has a hundred."""

_snapshots: WeakKeyDictionary[BackendV2, tuple[object, str, bytes]] = WeakKeyDictionary()
"""A device's properties are a megabyte of JSON, so they are written once for as long as they stay the same object."""


def describe(primitive: Primitive, pubs: Pubs, label: str | None) -> Described:
    packed, kind = pack_pubs(pubs), type(primitive)
    backend, options = backend_of(primitive), _options(primitive)
    settings = _settings(backend, options)
    if rounding := {name: value for name, value in ROUNDING.items() if settings and settings.get(name) == value}:
        options["rounding"] = rounding
    role: Literal["sampler", "estimator"] = "sampler" if isinstance(primitive, BaseSamplerV2) else "estimator"
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    makers = [name for name, provider in PROVIDERS.items() if provider.client in packages]  # in their local mode too
    request = Request(
        role,
        f"{kind.__module__}.{kind.__qualname__}",
        _backend(primitive, backend, packages, settings, packed.shared),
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


def _backend(
    primitive: Primitive, backend: BackendV2, packages: set[str], settings: dict[str, Any] | None, shared: Shared
) -> Backend:
    if backend is None:
        exact = isinstance(primitive, StatevectorSampler | StatevectorEstimator)
        return Backend("statevector" if exact else "unknown", "ideal" if exact else "noisy")
    name = str(getattr(backend, "name", "unknown"))
    stock = isinstance(primitive, BackendSamplerV2 | BackendEstimatorV2) or not packages.isdisjoint(MAKERS)
    kind: BackendKind = provider_of(backend) or ("ideal" if stock and _noiseless(settings) else "noisy")
    return Backend(name, kind, _calibration(backend, shared))


def _settings(backend: BackendV2, options: dict[str, Any]) -> dict[str, Any] | None:
    """Those with which a simulator runs, or None if the backend is not Aer's or Qiskit's simulator."""
    if {kind.__name__ for kind in type(backend).__mro__}.isdisjoint(SIMULATORS):
        return None
    given = {**(options.get("simulator") or {}), **(options.get("run_options") or {})}
    return {name: getattr(backend.options, name, None) for name in READ} | {
        name: value for name, value in given.items() if value is not None
    }


def _noiseless(settings: dict[str, Any] | None) -> bool:
    if settings is None or settings.get("method") == "extended_stabilizer":
        return False
    cut = (settings.get("matrix_product_state_truncation_threshold") or 0) > 1e-16
    return not cut and not any(map(settings.get, INEXACT))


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
