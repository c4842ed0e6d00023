"""The execution stage: rows, K-hat and Kobs, with the jobs that measured them."""

import threading
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from attest.jobs import sample
from attest.kernels.circuit import Compiled, attest_circuit
from attest.kernels.devices import resolve
from provenance.errors import InputError, LimitError
from provenance.format.arrays import Floats, dump_array
from provenance.format.kinds import fits_kind
from provenance.format.records import sha256
from provenance.format.stages import base_name
from provenance.kernels.blocks import Rows, assemble, pair_values, post_process
from provenance.kernels.fidelity import feature_rows, fidelity_kernel, require_size
from provenance.kernels.records import IDEAL, Execution, Repair, device_name
from provenance.qasm import canonical_qasm
from verifier.toolkit import MAX_FILE_BYTES, Executed, read_execution, zero_counts

if TYPE_CHECKING:
    from attest.run import Run

Blocks = Sequence[tuple[ArrayLike, ArrayLike | None]]

MAX_STAGE_BYTES = MAX_FILE_BYTES // 2
SHARED_BYTES = 4096
"""A smaller array takes one block of the disk in any case."""


def attest_kernel(
    run: "Run",
    feature_map: QuantumCircuit,
    blocks: Blocks,
    *,
    name: str | None = None,
    uses: Iterable[str] = (),
    **settings: Any,
) -> list[Floats]:
    """Sign the kernel of each block of rows `(x, y)` into `run`, and return each Kobs. With no `y` it is square.

    `name="execution"` writes the pipeline's stages, circuit and execution; by default they are numbered.
    `settings` are those of `KernelSigner`. A resumed run computes and pays for nothing twice.
    """
    return KernelSigner(run, feature_map, **settings).attest(blocks, name=name, uses=uses)


class KernelSigner:
    """Signs any number of evaluations of one feature map, which is compiled once.

    With no `shots` the kernel is exact. Otherwise `backend` is a backend, its name or a V2 sampler.
    `repair` is the post-processing g: "identity", or "psd" for the nearest positive semidefinite matrix.
    """

    def __init__(
        self,
        run: "Run",
        feature_map: QuantumCircuit,
        *,
        shots: int | None = None,
        backend: Any = IDEAL,
        optimization_level: int | None = None,
        repair: Repair = "identity",
        seed: int | None = None,
    ) -> None:
        if not isinstance(feature_map, QuantumCircuit) or not feature_map.num_parameters:
            raise InputError("A feature map is a QuantumCircuit with one parameter for each feature.")
        if shots is not None and not (isinstance(shots, Integral) and shots >= 1):
            raise InputError(f"Shots are a whole number from 1, or None for an exact kernel; found {shots!r}.")
        if shots is None and not (backend is None or str(backend).strip().lower() == IDEAL):
            raise InputError("An exact kernel is simulated. To run on a backend or a sampler, give the shots too.")
        if repair not in get_args(Repair) or optimization_level not in (None, 0, 1, 2, 3):
            raise InputError("The repair is identity or psd, and the optimization level is from 0 to 3.")
        self._run = run
        self._text = canonical_qasm(feature_map)
        self._features = feature_map.num_parameters
        self._shots = None if shots is None else int(shots)
        self._backend = IDEAL if backend is None else backend
        self._level = optimization_level
        self._repair = repair
        self._seed = seed
        self._lock = threading.Lock()
        self._compiled: Compiled | None = None
        self._earlier: list[Executed] = []

    def attest(self, blocks: Blocks, *, name: str | None = None, uses: Iterable[str] = ()) -> list[Floats]:
        rows, uses = self._rows(blocks), list(uses)
        self._check_stage(name, uses)
        self._run.claim()
        values = pair_values(rows) if self._shots else rows[0].x
        with self._lock:
            compiled = self._compiled or self._compile(values, first=name == "execution")
            if done := self._done(compiled, rows, name):
                return [block.kobs.copy() for block in done.blocks]
        self._run.room.require(self._size(rows))
        name = name or self._run.next_name("execution")
        jobs: list[str]
        if self._shots is None:
            khats, backend, jobs = [fidelity_kernel(compiled.circuit, b.x, b.y) for b in rows], IDEAL, []
        else:
            khats, backend, jobs = self._estimate(compiled, rows, values, name, self._shots)
        kobs = [post_process(self._repair, block, khat) for block, khat in zip(rows, khats, strict=True)]
        files = {
            f"{file}{index}.npy": dump_array(array)
            for index, block in enumerate(rows)
            for file, array in (("x", block.x), ("y", block.y), ("khat", khats[index]), ("kobs", kobs[index]))
            if array is not None
        }
        forms: list[Any] = ["square" if block.y is None else "cross" for block in rows]
        # A search asks for the same kernel again and again. The pipeline has one, whose files keep their names.
        shared = {
            file: files.pop(file) for file in list(files) if name != "execution" and len(files[file]) > SHARED_BYTES
        }
        digests = {file: sha256(data) for file, data in shared.items()}
        record = Execution(compiled.stage, backend, self._shots, self._repair, forms, jobs, digests)
        arrays = [("npy", data) for data in shared.values()]
        self._run.add(record, name=name, files=files, shared=arrays, uses=[compiled.stage, *jobs, *uses])
        return kobs

    def _rows(self, blocks: Blocks) -> list[Rows]:
        count = self._features
        rows = [Rows(feature_rows(x, count), None if y is None else feature_rows(y, count)) for x, y in blocks]
        if not rows:
            raise InputError("A kernel needs at least one block of rows.")
        for block in rows:
            require_size(*block.shape)
        if (size := self._size(rows)) > MAX_STAGE_BYTES:
            raise LimitError(f"The kernel's evidence would take {size:,} bytes; the limit is {MAX_STAGE_BYTES:,}.")
        return rows

    def _size(self, rows: list[Rows]) -> int:
        per_pair = 16 * self._features + self._shots * -(-self._features // 8) if self._shots else 0
        return sum(16 * block.shape[0] * block.shape[1] + per_pair * block.pairs for block in rows)

    def _check_stage(self, name: str | None, uses: list[str]) -> None:
        """All that would refuse the stage, before any work."""
        stages = self._run.stages
        if "seal" in stages:
            raise InputError(f"The run in {self._run.path} is sealed. Evaluate the kernel inside its `with` block.")
        if name and (not fits_kind(name, "execution") or (name in stages and not self._run.resumed)):
            raise InputError(f"{name!r} cannot name a new execution stage. Leave the name out to have it numbered.")
        if wrong := [used for used in uses if used not in stages or base_name(used) == "job"]:
            raise InputError(f"A kernel uses earlier stages other than jobs, and {wrong[0]} is not one.")

    def _compile(self, values: Floats, first: bool) -> Compiled:
        device = None
        if self._shots:
            self._backend, device = resolve(self._backend)
        overlap, seed = bool(self._shots), abs(self._seed or 0)
        self._compiled = attest_circuit(
            self._run, self._text, values, overlap=overlap, device=device, level=self._level, seed=seed, first=first
        )
        if self._run.resumed:
            evidence = self._run.evidence()
            self._earlier = [read_execution(evidence, stage) for stage in evidence.of_kind(Execution)]
        return self._compiled

    def _done(self, compiled: Compiled, rows: list[Rows], name: str | None) -> Executed | None:
        """The execution that a resumed run already has for this call. Each answers one call."""
        wanted = compiled.stage, self._shots, self._repair, len(rows)
        for index, earlier in enumerate(self._earlier):
            record = earlier.record
            same = (record.circuit, record.shots, record.repair, len(record.blocks)) == wanted
            if same and name in (None, earlier.name) and all(map(_same_rows, rows, earlier.blocks)):
                return self._earlier.pop(index)
        if name in self._run.stages:
            raise InputError(f"The run's {name} has other rows or settings. Resume as it began, or start a new run.")
        return None

    def _estimate(
        self, compiled: Compiled, rows: list[Rows], values: Floats, name: str, shots: int
    ) -> tuple[list[Floats], str, list[str]]:
        jobs = sample(self._run, self._backend, compiled.circuit, values, shots, label=name, seed=self._seed)
        zeros, trials = zero_counts(jobs)
        backend = device_name(jobs[0].record.request.backend) if jobs else compiled.record.target
        return assemble(rows, zeros / trials), backend, [job.name for job in jobs]


def _same_rows(one: Rows, other: Rows) -> bool:
    if one.y is None or other.y is None:
        return one.y is other.y and np.array_equal(one.x, other.x)
    return np.array_equal(one.x, other.x) and np.array_equal(one.y, other.y)
