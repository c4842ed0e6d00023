"""A kernel object for QSVC and scikit-learn that signs each evaluation."""

import sys
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler

from attest.kernels.execution import KernelSigner
from provenance.errors import InputError
from provenance.format.arrays import Floats

if TYPE_CHECKING:
    from attest.run import Run


class AttestedKernel:
    """A quantum kernel that signs every evaluation into `run`. It stands in for FidelityQuantumKernel.

    With no `shots` and no `fidelity` the kernel is exact. With shots, `backend` is a backend, its name or a
    V2 sampler. Of a `fidelity`, a ComputeUncompute, the sampler and its shots are used. Each job has one
    circuit, which meets any `max_circuits_per_job`. The object is also callable, for `SVC(kernel=...)`.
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
    ) -> None:
        if evaluate_duplicates.lower() != "off_diagonal":
            raise InputError("An attested kernel measures every entry off the diagonal: leave evaluate_duplicates out.")
        if fidelity is not None:
            if backend is not None:
                raise InputError("Give a fidelity or a backend, not both.")
            backend, shots = _sampling(fidelity, shots)
        self.feature_map = feature_map
        self.enforce_psd = enforce_psd
        self._signer = KernelSigner(
            run,
            feature_map,
            shots=shots,
            backend=backend,
            optimization_level=optimization_level,
            repair="psd" if enforce_psd and shots else "identity",
            seed=seed,
        )
        self.num_features: int = feature_map.num_parameters
        # That package is optional and slow to import; whoever asks isinstance has imported it.
        if kernels := sys.modules.get("qiskit_machine_learning.kernels"):
            kernels.BaseKernel.register(AttestedKernel)

    def evaluate(self, x_vec: ArrayLike, y_vec: ArrayLike | None = None) -> Floats:
        """Kobs between two tables of rows. Equal tables give a square block, as in training."""
        square = y_vec is None or np.array_equal(x_vec, y_vec)
        return self._signer.attest([(x_vec, None if square else y_vec)])[0]

    __call__ = evaluate

    def __deepcopy__(self, memo: object) -> Self:
        """scikit-learn's `clone` copies an estimator's settings, and every copy must sign into the one chain."""
        return self

    def __reduce__(self) -> NoReturn:
        raise InputError(
            "An attested kernel holds a signing key and an open run, so it cannot be saved or sent to another "
            'process. For n_jobs, work inside `with joblib.parallel_config(backend="threading")`.'
        )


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
