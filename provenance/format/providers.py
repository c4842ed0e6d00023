"""The table of providers: services that run jobs, and keep a record of them that an auditor can fetch.

A provider's submitter is `attest.providers.KIND`, and its fetcher is `verifier.providers.KIND`.
"""

from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

BackendKind: TypeAlias = Literal["ideal", "noisy", "ibm"]


class Provider(NamedTuple):
    title: str
    devices: str
    """How the name of a device begins."""
    models: str
    """How the name of a local model of a device begins."""
    dry_runs: str
    """How the name of a backend that gives random data begins."""
    client: str
    backend_class: str
    """The module of its client, and the class there of a backend that is the service."""


PROVIDERS: dict[BackendKind, Provider] = {
    "ibm": Provider("IBM", "ibm_", "fake_", "mock_", "qiskit_ibm_runtime", "IBMBackend"),
}
DEFAULT = next(iter(PROVIDERS))
ANY_PROVIDER = " or ".join(provider.title for provider in PROVIDERS.values())


@lru_cache(64)
def backend_kind(name: str) -> BackendKind:
    """What the name of a backend in a settings file stands for."""
    name = name.strip().lower()
    modelled = any(name.startswith(provider.models) for provider in PROVIDERS.values())
    kinds = (kind for kind, provider in PROVIDERS.items() if name.startswith((provider.devices, provider.dry_runs)))
    return next(kinds, "noisy" if modelled else "ideal")
