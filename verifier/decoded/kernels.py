"""Reading a kernel's execution stage out of authenticated evidence. Nothing here needs Qiskit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from provenance.errors import EvidenceError
from provenance.format.arrays import Floats, array_digest, load_array
from provenance.jobs import StoredJob
from provenance.kernels.blocks import Rows, pair_values
from provenance.kernels.records import Estimate, Execution, KernelCircuit
from verifier.core.evidence import Evidence, Stage
from verifier.core.verdict import Workings
from verifier.decoded.jobs import job_named
from verifier.decoded.late import kept_or_late


@dataclass(frozen=True)
class Block(Rows):
    khat: Floats
    kobs: Floats


@dataclass(frozen=True)
class Executed:
    """An execution whose arrays are finite and fit together. Whether they are true is for the contracts."""

    stage: Stage
    record: Execution
    circuit: KernelCircuit
    blocks: Sequence[Block]
    run: Evidence

    @property
    def name(self) -> str:
        return self.stage.name

    @property
    def pubs(self) -> list[tuple[str, int]]:
        return [(job, 0) for job in self.record.jobs]

    @cached_property
    def jobs(self) -> list[StoredJob]:
        return [job_named(self.run, name) for name in self.record.jobs]

    @cached_property
    def values(self) -> Floats:
        """The pairs of rows that must have been measured."""
        self._expect_pairs(sum(len(job.values[0]) for job in self.jobs if job.values))  # which bounds their size
        return pair_values(self.blocks)

    @cached_property
    def counts(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        zeros, shots = zero_counts(self.jobs)
        self._expect_pairs(len(zeros))
        return zeros, shots

    def _expect_pairs(self, measured: int) -> None:
        if measured != (pairs := sum(block.pairs for block in self.blocks)):
            raise EvidenceError(f"{self.name} has {pairs:,} pairs of rows, but its jobs measured {measured:,}.")

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.record.backend, self.circuit.compiled, self.record.shots or 0, array_digest(self.values))


@dataclass(frozen=True, eq=False)
class Ksem(Workings):
    """The kernel that the approved map gives for each block of an execution."""

    executed: Executed
    blocks: Sequence[Floats]


def zero_counts(jobs: Sequence[StoredJob]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each pair that the jobs measured, the shots that gave all zeros, and all its shots."""
    zeros = [job.zero_counts(0).ravel() for job in jobs]
    shots = [np.full(len(part), job.shots(0)) for part, job in zip(zeros, jobs, strict=True)]
    return np.concatenate([np.zeros(0, int), *zeros]), np.concatenate([np.zeros(0, int), *shots])


def read_execution(run: Evidence, stage: Stage | str = "execution") -> Executed:
    stage = run.stage(stage) if isinstance(stage, str) else stage
    record = stage.record(Execution)
    source = run.stage(record.circuit)
    if not stage.uses(source):
        raise EvidenceError(f"{stage.name} names the circuit of {source.name}, but was not signed as using it.")

    def read() -> list[Block]:
        return [_block(run, stage, record, index, form == "square") for index, form in enumerate(record.blocks)]

    blocks = read()
    if len({block.x.shape[1] for block in blocks}) > 1:
        raise EvidenceError(f"The blocks of {stage.name} differ in their number of features.")
    arrays = (array for block in blocks for array in (block.khat, block.kobs))
    return Executed(stage, record, source.record(KernelCircuit), kept_or_late(run, blocks, arrays, read), run)


def _block(run: Evidence, stage: Stage, record: Execution, index: int, square: bool) -> Block:
    x, khat, kobs = (_matrix(run, stage, record, f"{name}{index}") for name in ("x", "khat", "kobs"))
    block = Block(x, None if square else _matrix(run, stage, record, f"y{index}"), khat, kobs)
    if not khat.shape == kobs.shape == block.shape or (block.y is not None and block.y.shape[1] != x.shape[1]):
        raise EvidenceError(f"The rows and kernels of block {index} of {stage.name} have shapes that do not fit.")
    return block


def _matrix(run: Evidence, stage: Stage, record: Execution, name: str) -> Floats:
    digest = record.shared.get(f"{name}.npy")
    array = load_array(run.shared(digest), f"{name}.npy of {stage.name}") if digest else stage.array(name)
    if array.ndim != 2 or not array.size or array.dtype != np.float64:
        raise EvidenceError(f"{name}.npy of {stage.name} must be a matrix of 64-bit floats, and not empty.")
    return array
