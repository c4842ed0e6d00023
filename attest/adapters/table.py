"""What `run.wrap` takes, `qattest exec` captures, and any run notices when it is bypassed."""

import pkgutil
import sys
from collections.abc import Callable
from functools import cache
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
        return _function(self.signer)


@cache
def _function(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = pkgutil.resolve_name(f"attest.adapters.{name}")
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
    Adapter("pennylane.devices", "Device", "sdks.pennylane:execute", "execute"),
    Adapter("pennylane.devices", "Device", "sdks.pennylane:with_derivatives", "execute_and_compute_derivatives"),
    Adapter("pennylane.devices", "Device", "sdks.pennylane:with_jvp", "execute_and_compute_jvp"),
    Adapter("pennylane.devices", "Device", "sdks.pennylane:with_vjp", "execute_and_compute_vjp"),
    Adapter("cirq", "Sampler", "sdks.cirq:run_sweep", "run_sweep"),
    Adapter("cirq", "SimulatesSamples", "sdks.cirq:run_sweep_iter", "run_sweep_iter"),
    Adapter("cirq", "SimulatesExpectationValues", "sdks.cirq:expectations", "simulate_expectation_values_sweep"),
    Adapter("cirq", "Simulator", "sdks.cirq:expectations_iter", "simulate_expectation_values_sweep_iter"),
    Adapter("cirq", "DensityMatrixSimulator", "sdks.cirq:expectations", "simulate_expectation_values_sweep"),
    Adapter("braket.devices", "Device", "sdks.braket:run_task"),
    Adapter("braket.devices", "Device", "sdks.braket:run_batch", "run_batch"),
)
"""A class with several methods that start jobs has a row for each. For one method, the first row that fits counts."""

OBSERVABLES = {
    ("pennylane.operation", "Operator"): "sdks.pennylane:observable",
    ("cirq", "PauliSum"): "sdks.cirq:observable",
    ("cirq", "PauliString"): "sdks.cirq:observable",
    ("braket.circuits", "Observable"): "sdks.braket:observable",
}
"""Other SDKs' classes that `run.conclude` takes, each with a function of the run and such an observable."""

WORKERS = ("qiskit.primitives.", "qiskit_aer.", "qiskit_ibm_runtime.fake_provider.")
"""Modules that carry out a job by starting others, on threads of their own. Those are not the program's jobs."""


def adapters_of(target: object) -> dict[str, Adapter]:
    """By the name of the method."""
    return {row.method: row for row in reversed(ADAPTERS) if isinstance(target, row.base or ())}


def translated(run: object, observable: Any) -> Any:
    """Another SDK's observable, or a list of them, on the qubits of the recorded circuits. Others stay as they are."""
    if isinstance(observable, list | tuple):
        return [translated(run, each) for each in observable]
    for (module, name), function in OBSERVABLES.items():
        if isinstance(observable, getattr(sys.modules.get(module), name, ())):
            return _function(function)(run, observable)
    return observable
