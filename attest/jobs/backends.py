"""From a backend's name to the backend, and from a backend to its sampler."""

import copy
import dataclasses
import sys

import numpy as np
from qiskit.primitives import BackendSamplerV2, BaseSamplerV2, StatevectorSampler
from qiskit.providers import BackendV2

from attest.jobs.submitter import Primitive, submitter
from provenance.errors import InputError
from provenance.format.providers import PROVIDERS, BackendKind
from provenance.format.records import sha256
from provenance.jobs import backend_kind
from provenance.qiskit_private import replaced


def resolve_backend(name: str) -> BackendV2:
    """`aer` is a noiseless simulator, `fake_fez` a local model of a device, and `ibm_fez` the device."""
    name = name.strip().lower()
    for kind, provider in PROVIDERS.items():
        if name.startswith((provider.devices, provider.models, provider.dry_runs)) and (
            found := submitter(kind).backend(name)
        ):
            return found
    if name == "aer":
        from qiskit_aer import AerSimulator

        return AerSimulator()
    raise InputError(f"There is no backend {name!r}. Use aer, a model such as fake_fez, or a device such as ibm_fez.")


def provider_of(backend: object) -> BackendKind | None:
    """Whose service a backend is. A program that has not imported a client has none of its backends."""
    for kind, provider in PROVIDERS.items():
        if isinstance(backend, getattr(sys.modules.get(provider.client), provider.backend_class, ())):
            return kind
    return None


def backend_of(primitive: Primitive) -> BackendV2:
    backend = getattr(primitive, "backend", None) or getattr(primitive, "_backend", None)
    if backend is None and (executor := getattr(primitive, "_executor", None)):  # a sampler of IBM's client 0.47
        return backend_of(executor)
    return backend() if callable(backend) else backend


def sampler_for(backend: BackendV2, seed: int | None) -> BaseSamplerV2:
    if provider := provider_of(backend):
        return submitter(provider).sampler(backend)
    import qiskit_aer.primitives

    if isinstance(backend, qiskit_aer.AerSimulator) or backend_kind(backend.name) == "noisy":
        # Threads go to different rows. Within one small circuit they would mostly wait for each other.
        options = {"run_options": {"max_parallel_experiments": 0}}
        return qiskit_aer.primitives.SamplerV2.from_backend(backend, seed=seed, options=options)
    return BackendSamplerV2(backend=backend, options={"seed_simulator": seed})


def reseeded(sampler: BaseSamplerV2, part: str) -> BaseSamplerV2:
    """A seeded simulator repeats its random numbers in every job, so each part gets a seed of its own."""

    def derived(seed: object) -> int:
        return int(sha256(f"{seed} {part}".encode())[:7], 16)

    if isinstance(seed := getattr(sampler, "seed", None), int | np.integer):
        # Given a number, StatevectorSampler even repeats them for every row.
        own = np.random.default_rng(derived(seed)) if isinstance(sampler, StatevectorSampler) else derived(seed)
        return replaced(sampler, "seed", own)
    if isinstance(sampler, BackendSamplerV2) and (seed := sampler.options.seed_simulator) is not None:
        return replaced(sampler, "options", dataclasses.replace(sampler.options, seed_simulator=derived(seed)))
    return copy.copy(sampler)
