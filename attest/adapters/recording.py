"""`run.record`: a job from any SDK, given as OpenQASM with values, and its counts or expectation values."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from functools import lru_cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, PubResult, SamplerPubResult

from attest.jobs.ledger import JobWriter
from attest.jobs.local import LocalJob
from attest.jobs.preflight import PUB_BYTES, STAGE_BYTES, check_circuits
from attest.jobs.starting import admit
from attest.jobs.submitter import Described
from attest.results.conclude import as_operator
from provenance.clock import now
from provenance.errors import InputError, RefusedOperationError
from provenance.format.arrays import dump_array
from provenance.format.records import sha256
from provenance.jobs.objects import PackedPubs, Shared, plain
from provenance.jobs.records import Backend, Observables, Pub, Request
from provenance.qasm import canonical_qasm, load_qasm


class Program(NamedTuple):
    """A circuit that ran outside Qiskit, for `run.record`.

    `values` are those of the text's inputs, in the order of their declarations: one row, or a row for each point of
    a sweep. With `observables`, the result is their expectation values, which are exact unless `shots` is given.
    Without, the circuit measures, and `shots` is required.
    """

    qasm: str
    values: Any = ()
    shots: int | None = None
    observables: Sequence[Any] | None = None


class Loaded(NamedTuple):
    circuit: QuantumCircuit
    digest: str
    text: bytes
    registers: dict[str, list[int]]


@lru_cache(maxsize=256)
def loaded(qasm: str) -> Loaded:
    try:
        text = canonical_qasm(circuit := load_qasm(qasm)).encode()
    except InputError as error:
        raise RefusedOperationError(f"The circuit cannot be recorded. {error}") from None
    registers = {each.name: [circuit.find_bit(bit).index for bit in each] for each in circuit.cregs}
    return Loaded(circuit, sha256(text), text, registers)


class _Ended(Future[PrimitiveResult]):
    """As much of a Qiskit job as signing needs."""

    def job_id(self) -> str:
        return str(uuid.uuid4())

    def in_final_state(self) -> bool:
        return True


def record(
    run: JobWriter,
    programs: Program | Iterable[Program],
    results: Any,
    backend: str,
    noiseless: bool,
    options: Mapping[str, Any] | None,
) -> None:
    admit(run)
    listed = [programs] if isinstance(programs, Program | str) else list(programs)
    if not listed or not all(isinstance(each, Program) and isinstance(each.qasm, str) for each in listed):
        raise InputError("run.record takes an attest.Program of OpenQASM text, or a list of them.")
    if not isinstance(backend, str) or not backend.strip():
        raise InputError(f"backend is the name of what ran the job; found {backend!r:.80}.")
    # A request is a sampler's or an estimator's, so a mixed list makes two jobs.
    kinds = ([at for at, each in enumerate(listed) if (each.observables is None) == bits] for bits in (True, False))
    device = Backend(backend, "ideal" if noiseless else "noisy")
    jobs = {_describe([listed[at] for at in own], device, options): own for own in kinds if own}

    def converted(given: Any) -> list[PrimitiveResult]:
        each = [given] if isinstance(programs, Program) else given
        if not isinstance(each, list | tuple | np.ndarray) or len(each) != len(listed):
            raise InputError(f"Expected a list with one result for each program, {len(listed)} in all.")
        return [
            PrimitiveResult([_result(listed[at], pub, each[at]) for at, pub in zip(own, job.request.pubs, strict=True)])
            for job, own in jobs.items()
        ]

    if callable(results):
        _sign(run, list(jobs), lambda: converted(results()))
    else:
        _sign(run, list(jobs), converted(results).copy)  # a slip in what is given leaves no failed job behind


def _sign(run: JobWriter, jobs: list[Described], work: Callable[[], list[PrimitiveResult]]) -> None:
    ended = [_Ended() for _ in jobs]
    try:
        for job in jobs:
            check_circuits(run, job)
            run.promise(job, _size(job), job.packed.shared)
        try:
            for future, result in zip(ended, work(), strict=True):
                future.set_result(result)
        except Exception as error:
            for future in ended:
                future.set_exception(error)
    except BaseException:
        for job in jobs:
            run.room.release(job)
        raise
    for handle in [LocalJob(run, job, future) for job, future in zip(jobs, ended, strict=True)]:
        handle.finish()
    ended[0].result()


def _describe(programs: list[Program], backend: Backend, options: Mapping[str, Any] | None) -> Described:
    shared, pubs, values, circuits = Shared(), [], [], {}
    for program in programs:
        circuit, digest, text, registers = loaded(program.qasm)
        shared[digest], circuits[digest] = ("qasm", text), circuit
        values.append(rows := _values(program, circuit.num_parameters))
        shots, shape = program.shots, rows.shape[:-1]
        if not (isinstance(shots, Integral) and int(shots) > 0) and (shots is not None or program.observables is None):
            raise InputError(f"A program's shots are a whole number above 0; found {shots!r:.40}.")
        if program.observables is None:
            if not registers:
                raise RefusedOperationError("A program needs observables, or a circuit that measures into a register.")
            pubs.append(Pub(digest, shape, rows.shape[-1], shots=int(shots or 0)))
            continue
        if not isinstance(program.observables, list | tuple) or not program.observables:
            raise InputError("A program's observables are a list of one or more.")
        operators = [as_operator(each) for each in program.observables]
        observables = shared.json(Observables((len(operators),), circuit.num_qubits, [o.terms for o in operators]))
        precision = float(shots**-0.5) if shots else 0.0
        pubs.append(Pub(digest, (*shape, 1) if shape else (), rows.shape[-1], observables, precision=precision))
    settings = shared.json(plain(dict(options or {})))
    request = Request("estimator" if pubs[0].observables else "sampler", "run.record", backend, settings, False, pubs)
    flat = dump_array(np.concatenate([rows.ravel() for rows in values]))
    return Described(request, PackedPubs(pubs, flat, shared, circuits), now())


def _values(program: Program, count: int) -> Any:
    rows = _real(program.values, "A program's values")
    if rows.ndim not in (1, 2) or rows.shape[-1] != count or 0 in rows.shape[:-1]:
        raise InputError(f"The circuit's inputs take rows of length {count}; the values have the shape {rows.shape}.")
    return rows


def _real(given: Any, what: str) -> Any:
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(f"{what} have rows of different lengths.") from None
    if array.dtype.kind in "biu" or (array.dtype.kind == "f" and np.isfinite(array).all()):
        return array.astype(float)
    if array.dtype.kind != "c" or not np.isfinite(array).all() or abs(array.imag).max(initial=0) > 1e-5:
        raise InputError(f"{what} must be finite real numbers; found {given!r:.80}.")
    return array.real.astype(float)


def _size(job: Described) -> int:
    size = STAGE_BYTES + len(job.packed.values)
    for pub in job.request.pubs:
        widths = (-(-each.size // 8) for each in job.packed.circuits[pub.circuit].cregs)
        # An observable takes more bytes in its file than its value and deviation do.
        row = 2 * len(job.packed.shared[pub.observables][1]) if pub.observables else (pub.shots or 0) * sum(widths)
        size += PUB_BYTES + row * (pub.shape[0] if pub.shape else 1)
    return size


def _result(program: Program, pub: Pub, given: Any) -> PubResult:
    if program.observables is not None:
        shape, evs = (*pub.shape[:1], len(program.observables)), _real(given, "Expectation values")
        if evs.squeeze().shape != tuple(size for size in shape if size != 1):
            raise InputError(f"Expected expectation values of the shape {shape}; found {evs.shape}.")
        data = DataBin(evs=evs.reshape(shape), stds=np.zeros(shape), shape=shape)
        return PubResult(data, {"target_precision": pub.precision})
    circuit, _, _, registers = loaded(program.qasm)
    if pub.shape and not (isinstance(given, list | tuple | np.ndarray) and len(given) == pub.shape[0]):
        raise InputError(f"Expected a list with the counts for each row of values, {pub.shape[0]} in all.")
    rows = given if pub.shape else [given]
    bits = np.array([_shots(row, pub.shots or 0, circuit.num_clbits) for row in rows])
    bits = bits if pub.shape else bits[0]
    arrays = {name: _packed(bits.take(own, axis=-1)) for name, own in registers.items()}
    ordered = not any(isinstance(row, Mapping) for row in rows)
    return SamplerPubResult(DataBin(**arrays, shape=pub.shape), {"shots_in_order": ordered})


def _packed(bits: Any) -> BitArray:
    """As `BitArray.from_bool_array` in little order, without its padded copy."""
    return BitArray(np.packbits(bits, axis=-1, bitorder="little")[..., ::-1], bits.shape[-1])


def _shots(given: Any, shots: int, width: int) -> Any:
    """For each shot, the circuit's bits by their index."""
    if isinstance(given, Mapping):
        texts, counts = [key.replace(" ", "") if isinstance(key, str) else "" for key in given], list(given.values())
        if set(map(len, texts)) - {width} or (joined := "".join(texts)).strip("01"):
            raise InputError(f"The keys of counts are strings of 0 and 1, {width} long; found {list(given)!r:.80}.")
        whole = all(issubclass(kind, Integral) for kind in set(map(type, counts)))
        if not whole or sum(counts) != shots or min(counts) < 0:
            raise InputError(f"Counts are whole numbers that add up to the {shots} shots; found {counts!r:.80}.")
        outcomes = np.frombuffer(joined.encode(), np.uint8).reshape(-1, width)[:, ::-1] == ord("1")
        return np.repeat(outcomes, counts, axis=0)
    bits = _real(given, "Shots")
    if bits.shape != (shots, width) or ((bits != 0) & (bits != 1)).any():
        raise InputError(f"Expected counts, or 0s and 1s of the shape {(shots, width)}; found the shape {bits.shape}.")
    return bits.astype(bool)
