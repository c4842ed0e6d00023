"""Where a finite-shot kernel runs, and what it must be compiled for."""

from typing import Any

from qiskit.primitives import BaseSamplerV2
from qiskit.providers import BackendV2

from attest.jobs.backends import backend_of, resolve_backend
from provenance.errors import InputError


def resolve(where: Any) -> tuple[Any, BackendV2 | None]:
    """The backend or sampler to run on, and its device: None for a plain simulator, which runs any common gate."""
    where = resolve_backend(where) if isinstance(where, str) else where
    if not isinstance(where, BaseSamplerV2 | BackendV2):
        raise InputError(f"A kernel runs on a backend, a backend's name or a V2 sampler; found {type(where).__name__}.")
    backend = backend_of(where) if isinstance(where, BaseSamplerV2) else where
    plain = getattr(backend, "name", "").startswith("aer_simulator") and "_from" not in backend.name
    if backend is None or (plain and not backend.options.noise_model and not backend.configuration().coupling_map):
        return where, None
    return where, backend
