"""A kernel object for QSVC and scikit-learn that signs each evaluation."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import StatevectorSampler

from attest.adapters.tickets import Ticket
from attest.adapters.watching import count_bypass
from attest.jobs.starting import unwrapped
from attest.kernels.execution import KernelSigner
from attest.kernels.unsigned import remote_name, unsigned_kernel
from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.kernels.fidelity import feature_rows

if TYPE_CHECKING:
    from attest.run import Run


class AttestedKernel:
    """A quantum kernel that signs every evaluation into `run`. It stands in for FidelityQuantumKernel.

    With no `shots` and no `fidelity` the kernel is exact. With shots, `backend` is a backend, its name or a
    V2 sampler. Of a `fidelity`, a ComputeUncompute, the sampler and its shots are used. Each job has one
    circuit, which meets any `max_circuits_per_job`. The object is also callable, for `SVC(kernel=...)`.

    With `training_parameters` it is a trainable kernel. Their values are signed as columns of each row, so that
    the circuit stays the same. A saved kernel holds no key, and once its run has closed it signs nothing.
    """

    def __init__(
        self,
        run: "Run",
        feature_map: QuantumCircuit,
        *,
        shots: int | None = None,
        backend: Any = None,
        optimization_level: int | None = None,
        seed: int | None = None,
        fidelity: Any = None,
        enforce_psd: bool = True,
        evaluate_duplicates: str = "off_diagonal",
        max_circuits_per_job: int | None = None,
        training_parameters: Sequence[Parameter] | None = None,
    ) -> None:
        if evaluate_duplicates.lower() != "off_diagonal":
            raise InputError("An attested kernel measures every entry off the diagonal: leave evaluate_duplicates out.")
        if fidelity is not None:
            if backend is not None:
                raise InputError("Give a fidelity or a backend, not both.")
            backend, shots = _sampling(fidelity, shots)
        self.feature_map = feature_map
        self.enforce_psd = enforce_psd
        self._settings: dict[str, Any] = {
            "shots": shots,
            "backend": unwrapped(backend),
            "optimization_level": optimization_level,
            "repair": "psd" if enforce_psd and shots else "identity",
            "seed": seed,
        }
        self._signer: KernelSigner | None
        self.attach(run)
        self.training_parameters = list(training_parameters or ())
        if not set(self.training_parameters) < set(feature_map.parameters):
            raise InputError("The training parameters must be some of the feature map's, and leave one for the data.")
        self._trained: dict[Parameter, float] = {}
        self.num_training_parameters = len(self.training_parameters)
        self.num_features: int = feature_map.num_parameters - self.num_training_parameters
        # That package is optional and slow to import; whoever asks isinstance has imported it.
        if kernels := sys.modules.get("qiskit_machine_learning.kernels"):
            kernels.TrainableKernel.register(AttestedKernel)

    def attach(self, run: "Run") -> None:
        """Sign into `run` from now on, as for the predictions of a model that was trained in another."""
        self._signer, self._ticket = KernelSigner(run, self.feature_map, **self._settings), Ticket.of(run)

    def assign_training_parameters(self, parameter_values: Mapping[Parameter, float] | Sequence[float]) -> None:
        values = parameter_values
        if not isinstance(values, Mapping):
            if len(values) != self.num_training_parameters:
                raise InputError(f"Expected {self.num_training_parameters} training values; found {len(values)}.")
            values = dict(zip(self.training_parameters, values, strict=True))
        if strange := values.keys() - self.training_parameters:
            raise InputError(f"{strange.pop()} is not a training parameter of this kernel.")
        self._trained = self._trained | {parameter: float(value) for parameter, value in values.items()}

    @property
    def parameter_values(self) -> Floats:
        if missing := [each for each in self.training_parameters if each not in self._trained]:
            raise InputError(f"The training parameter {missing[0]} has no value. Call assign_training_parameters.")
        return np.array([self._trained[each] for each in self.training_parameters])

    def evaluate(self, x_vec: ArrayLike, y_vec: ArrayLike | None = None) -> Floats:
        """Kobs between two tables of rows. Equal tables give a square block, as in training."""
        x = self._rows(x_vec)
        y = None if y_vec is None or np.array_equal(x_vec, y_vec) else self._rows(y_vec)
        if not len(x) or (y is not None and not len(y)):  # PegasosQSVC starts with no support vector
            return np.zeros((len(x), len(x if y is None else y)))
        run: Any = self._ticket.run(paid=bool(remote_name(self._settings["backend"])))
        if run is None:
            count_bypass(self)
            return unsigned_kernel(self.feature_map, x, y, **self._settings)
        self._signer = self._signer or KernelSigner(run, self.feature_map, **self._settings)
        return self._signer.attest([(x, y)])[0]

    __call__ = evaluate

    def _rows(self, values: ArrayLike) -> Floats:
        """A value for each parameter of the map."""
        if getattr(values, "shape", None) == (0, self.num_features):
            return np.zeros((0, self.feature_map.num_parameters))
        features = feature_rows(values, self.num_features)
        places = {parameter: index for index, parameter in enumerate(self.feature_map.parameters)}
        trained = [places[each] for each in self.training_parameters]
        rows = np.empty((len(features), len(places)))
        rows[:, trained], rows[:, np.delete(np.arange(len(places)), trained)] = self.parameter_values, features
        return rows

    def __deepcopy__(self, memo: object) -> Self:
        """scikit-learn's `clone` copies an estimator's settings, and every copy must sign into the one chain."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Without the key, and with a device by its name alone, as its object holds the account's token."""
        backend = self._settings["backend"]
        settings = self._settings | {"backend": remote_name(backend) or backend}
        return vars(self) | {"_signer": None, "_settings": settings}


def _sampling(fidelity: Any, shots: int | None) -> tuple[Any, int | None]:
    sampler = getattr(fidelity, "_sampler", None)
    if sampler is None or getattr(fidelity, "_local", False):
        raise InputError("An attested kernel takes a ComputeUncompute with the global fidelity, or no fidelity.")
    if type(sampler).__name__ == "QMLSampler":  # qiskit-machine-learning's own, which is exact without shots
        shots = shots or sampler.options.default_shots
        return StatevectorSampler(seed=sampler.seed) if shots else None, shots
    defaults = (getattr(holder, "default_shots", None) for holder in (sampler, getattr(sampler, "options", None)))
    shots = shots or next((default for default in defaults if isinstance(default, int)), None)
    if shots is None:
        raise InputError("The fidelity's sampler has no default_shots. Give the shots.")
    return sampler, shots
