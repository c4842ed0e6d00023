"""qiskit-ibm-runtime's `Executor` and noise learners.

A program of plain circuits is a sampler's job. Any other draws its circuits at random where it runs, or returns
something other than their bits, so only its result is signed.
"""

import copy
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from qiskit.primitives import BaseSamplerV2, BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit_ibm_runtime import SamplerV2

from attest.adapters import primitives
from attest.jobs.backends import backend_of, provider_of
from attest.jobs.ledger import JobWriter
from attest.jobs.starting import admit, start_as
from attest.jobs.submitter import Pubs
from provenance.errors import InputError
from provenance.format.program import PROGRAM_RESULT, Program
from provenance.format.records import encode
from provenance.jobs.objects import plain


def sign_executor(run: JobWriter, executor: Any, /, program: Any, *args: Any, **options: Any) -> Any:
    backend = backend_of(executor)
    fixed = all(hasattr(item, "circuit_arguments") for item in program.items) and program.meas_level == "classified"
    if not fixed or (provider_of(backend) and _post_processed(program)):
        return ProgramJob(run, executor, lambda: executor.run(program, *args, **options), _registers).job
    pubs = [(item.circuit, item.circuit_arguments, program.shots) for item in program.items]
    if provider_of(backend):
        sampler = _AsSampler(executor, lambda sent: executor.run(_holding(program, sent), *args, **options))
        return primitives.sign_as(run, executor, sampler, pubs, {})
    like = SamplerV2(backend)
    like.options.simulator = executor.options.simulator
    return start_as(run, executor, like, pubs, lambda _: executor.run(program, *args, **options), _sampled)


def sign_learner(run: JobWriter, learner: Any, /, *args: Any, **options: Any) -> Any:
    return ProgramJob(run, learner, lambda: learner.run(*args, **options), _rates).job


class _AsSampler(BaseSamplerV2):  # type: ignore[misc]
    """What a provider needs of a sampler. It sends the pubs as the run recorded them, with the run's nonce."""

    def __init__(self, executor: Any, launch: Callable[[Pubs], Any]) -> None:
        self.backend, self.options, self._launch = backend_of(executor), executor.options, launch

    def run(self, pubs: Pubs) -> Any:
        return self._launch(pubs)


def _holding(program: Any, pubs: Pubs) -> Any:
    """A copy of the program, with the circuits and values of these pubs."""
    made = copy.copy(program)
    made.items = [
        type(item)(
            pub.circuit,
            circuit_arguments=pub.parameter_values.as_array(pub.circuit.parameters),
            chunk_size=item.chunk_size,
        )
        for item, pub in zip(program.items, pubs, strict=True)
    ]
    return made


def _post_processed(program: Any) -> bool:
    """Whether it has the client's notes or register names, by which its result would be read as more than bits."""
    notes = program.passthrough_data
    names = {register.name for item in program.items for register in item.circuit.cregs}
    reserved = any(name == "pauli_signs" or name.startswith("measurement_flips.") for name in names)
    return reserved or (isinstance(notes, dict) and "post_processor" in notes)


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
