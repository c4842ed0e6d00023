"""What `run.wrap` takes, `qattest exec` captures, and any run notices when it is bypassed."""

import pkgutil
import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class Adapter(NamedTuple):
    module: str
    name: str
    """Of a base class in `module`. The module is never imported for this: a program that has such an object has."""
    signer: str
    """A function in this package. It is called as `signer(run, target, *args, **kwargs)` in place of
    `target.METHOD(*args, **kwargs)`, which it calls itself, and returns what that does."""
    method: str = "run"

    @property
    def base(self) -> type | None:
        return getattr(sys.modules.get(self.module), self.name, None)

    @property
    def sign(self) -> Callable[..., Any]:
        function: Callable[..., Any] = pkgutil.resolve_name(f"attest.adapters.{self.signer}")
        return function


ADAPTERS = (
    Adapter("qiskit_machine_learning.primitives", "QMLSampler", "probabilities:sign"),
    Adapter("qiskit.primitives", "BaseSamplerV2", "primitives:sign"),
    Adapter("qiskit.primitives", "BaseEstimatorV2", "primitives:sign"),
    Adapter("qiskit.providers", "BackendV2", "backends:sign"),
    Adapter("qiskit_ibm_runtime", "Executor", "programs:sign_executor"),
    Adapter("qiskit_ibm_runtime", "NoiseLearner", "programs:sign_learner"),
    Adapter("qiskit_ibm_runtime", "NoiseLearnerV3", "programs:sign_learner"),
    Adapter("qiskit_ibm_runtime.executor_noise_learner", "NoiseLearnerV3", "programs:sign_learner"),
)
"""A class with several methods that start jobs has a row for each. For one method, the first row that fits counts."""

WORKERS = ("qiskit.primitives.", "qiskit_aer.", "qiskit_ibm_runtime.fake_provider.")
"""Modules that carry out a job by starting others, on threads of their own. Those are not the program's jobs."""


def adapters_of(target: object) -> dict[str, Adapter]:
    """By the name of the method."""
    return {row.method: row for row in reversed(ADAPTERS) if isinstance(target, row.base or ())}
