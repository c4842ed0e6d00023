"""A run's jobs, decoded once for all the checks that read them.

Past `KEPT` bytes of arrays, those of a large job are read from the run whenever they are asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from provenance.format.stages import record_path
from provenance.jobs import Job, StoredJob, read_job
from verifier.core.evidence import Evidence, Stage, once

SMALL, KEPT = 2**12, 64 * 2**20

T = TypeVar("T")


@once
def jobs_of(run: Evidence) -> list[StoredJob]:
    return [job_named(run, stage.name) for stage in run.of_kind(Job)]


def job_named(run: Evidence, name: str) -> StoredJob:
    return _decoded(run).job(run, name)


class _Decoded:
    def __init__(self) -> None:
        self._jobs: dict[str, StoredJob] = {}
        self._size = 0
        self._again = lru_cache(2)(lambda name: read_job(self._late[name]))
        self._late: dict[str, Stage] = {}

    def job(self, run: Evidence, name: str) -> StoredJob:
        if name not in self._jobs:
            job = read_job(stage := run.stage(name))
            values, results = job.values, job.results
            if not self._keeps(sum(array.nbytes for array in values)):
                self._late[name], values = stage, _Late(len(values), lambda: self._again(name).values)
            if not self._keeps(sum(array.nbytes for arrays in results for array in arrays.values())):
                self._late[name], results = stage, _Late(len(results), lambda: self._again(name).results)
            self._jobs[name] = StoredJob(name, job.record, values, results)
        return self._jobs[name]

    def _keeps(self, size: int) -> bool:
        self._size += size
        return size <= SMALL or self._size <= KEPT


@once
def _decoded(run: Evidence) -> _Decoded:
    return _Decoded()


class _Late(Sequence[T]):
    def __init__(self, length: int, read: Callable[[], Sequence[T]]) -> None:
        self._length, self._read = length, read

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._read()[index]

    def __iter__(self) -> Iterator[T]:
        return iter(self._read())


def kernel_jobs(run: Evidence) -> set[str]:
    """The jobs that an execution stage uses. The kernel contract proves their circuits and tests their counts."""
    executions = [stage for stage in run.stages.values() if stage.kind == "execution"]
    used = {path for stage in executions for path in stage.link.materials}
    return {stage.name for stage in run.of_kind(Job) if record_path(stage.name) in used}
