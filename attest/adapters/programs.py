"""qiskit-ibm-runtime's `Executor` and noise learners.

A local program of plain circuits is a sampler's job. Any other draws its circuits at random where it runs, or has no
intent that a provider could confirm, so only its result is signed.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit_ibm_runtime import SamplerV2

from attest.jobs.backends import backend_of, provider_of
from attest.jobs.ledger import JobWriter
from attest.jobs.starting import admit, start_as
from provenance.errors import InputError
from provenance.format.program import PROGRAM_RESULT, Program
from provenance.format.records import encode
from provenance.jobs.objects import plain


def sign_executor(run: JobWriter, executor: Any, /, program: Any, *args: Any, **options: Any) -> Any:
    backend = backend_of(executor)
    fixed = all(hasattr(item, "circuit_arguments") for item in program.items) and program.meas_level == "classified"
    if provider_of(backend) or not fixed:
        return ProgramJob(run, executor, lambda: executor.run(program, *args, **options), _registers).job
    like = SamplerV2(backend)
    like.options.simulator = executor.options.simulator
    pubs = [(item.circuit, item.circuit_arguments, program.shots) for item in program.items]
    return start_as(run, executor, like, pubs, lambda _: executor.run(program, *args, **options), _sampled)


def sign_learner(run: JobWriter, learner: Any, /, *args: Any, **options: Any) -> Any:
    return ProgramJob(run, learner, lambda: learner.run(*args, **options), _rates).job


def _sampled(result: Any, pubs: list[Any]) -> PrimitiveResult:
    bits = [{name: BitArray.from_bool_array(each, order="little") for name, each in item.items()} for item in result]
    return PrimitiveResult(
        [SamplerPubResult(DataBin(**data, shape=pub.shape)) for data, pub in zip(bits, pubs, strict=True)]
    )


def _registers(item: Any) -> object:
    return {
        name: {"shape": array.shape, "bits": np.packbits(array).tobytes().hex()} if array.dtype == bool else array
        for name, array in item.items()
    }


def _rates(layer: Any) -> object:
    if hasattr(layer, "to_pauli_lindblad_map"):
        return layer.to_pauli_lindblad_map().to_sparse_list()
    error = layer.error
    return {
        "qubits": layer.qubits,
        "generators": error and error.generators.to_labels(),
        "rates": error and error.rates,
    }


class ProgramJob:
    """Signed when its result is first read, or when the run closes."""

    begun = True

    def __init__(self, run: JobWriter, target: Any, launch: Callable[[], Any], part: Callable[[Any], object]) -> None:
        admit(run)
        kind = type(target)
        if run.policy:
            raise InputError(f"No verifier can check this job of {kind.__name__} against the policy. Nothing was run.")
        self.job = launch()
        self._names = f"{kind.__module__}.{kind.__qualname__}", str(backend_of(target).name), str(self.job.job_id())
        self._run, self._part, self._wait, self._lock = run, part, self.job.result, threading.Lock()
        run.ledger.open[self] = None
        self.job.result = self._read

    def _read(self, *args: object, **kwargs: object) -> Any:
        result = self._wait(*args, **kwargs)
        self._sign(result)
        return result

    def finish(self) -> Any:
        try:
            result = self._wait()
        except Exception:
            if not self.job.in_final_state():
                raise
            result = None
        self._sign(result)

    def abandon(self) -> None:
        self.finish() if self.job.in_final_state() else self._sign(None)

    def _sign(self, result: Any) -> None:
        with self._lock:
            if self in self._run.ledger.open:
                files = {} if result is None else {PROGRAM_RESULT: encode(plain(list(map(self._part, result))))}
                self._run.add(Program(*self._names, done=bool(files)), files=files)
                del self._run.ledger.open[self]
