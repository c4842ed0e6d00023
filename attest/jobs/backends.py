"""From a backend's name to the backend, and from a backend to its sampler."""

import copy
import dataclasses
import sys
from typing import Any

import numpy as np
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler

from provenance.errors import InputError
from provenance.format.records import sha256
from provenance.jobs import backend_kind


def resolve_backend(name: str) -> Any:
    """`aer` is a noiseless simulator, `fake_fez` a local model of a device, and `ibm_fez` the device."""
    name = name.strip().lower()
    if backend_kind(name) == "ibm":
        from attest.ibm import connection

        return connection.backend(name)
    if backend_kind(name) == "noisy":
        from qiskit_ibm_runtime import fake_provider

        for fake in vars(fake_provider).values():
            if getattr(fake, "backend_name", None) == name:
                return fake()
    elif name == "aer":
        from qiskit_aer import AerSimulator

        return AerSimulator()
    raise InputError(f"There is no backend {name!r}. Use aer, a model such as fake_fez, or a device such as ibm_fez.")


def is_ibm(backend: Any) -> bool:
    """Whether a backend is IBM's service. A program that has not imported the client has no such backend."""
    client = sys.modules.get("qiskit_ibm_runtime")
    return client is not None and isinstance(backend, client.IBMBackend)


def backend_of(primitive: Any) -> Any:
    backend = getattr(primitive, "backend", None) or getattr(primitive, "_backend", None)
    return backend() if callable(backend) else backend


def sampler_for(backend: Any, seed: int | None) -> BaseSamplerV2:
    if is_ibm(backend):
        from qiskit_ibm_runtime import SamplerV2

        return SamplerV2(backend)
    import qiskit_aer.primitives

    if isinstance(backend, qiskit_aer.AerSimulator) or backend_kind(backend.name) == "noisy":
        # Threads go to different rows. Within one small circuit they would mostly wait for each other.
        options = {"run_options": {"max_parallel_experiments": 0}}
        return qiskit_aer.primitives.SamplerV2.from_backend(backend, seed=seed, options=options)
    return BackendSamplerV2(backend=backend, options={"seed_simulator": seed})


def reseeded(sampler: Any, part: str) -> Any:
    """A seeded simulator repeats its random numbers in every job, so each part gets a seed of its own."""

    def derived(seed: object) -> int:
        return int(sha256(f"{seed} {part}".encode())[:7], 16)

    own = copy.copy(sampler)
    if isinstance(seed := getattr(sampler, "_seed", None), int | np.integer):
        # Given a number, StatevectorSampler even repeats them for every row.
        own._seed = np.random.default_rng(derived(seed)) if isinstance(sampler, StatevectorSampler) else derived(seed)
    elif isinstance(sampler, BackendSamplerV2) and sampler.options.seed_simulator is not None:
        own._options = dataclasses.replace(sampler.options, seed_simulator=derived(sampler.options.seed_simulator))
    return own
