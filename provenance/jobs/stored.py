"""A job's arrays, cut out of its two flat files. Nothing here needs Qiskit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from provenance.errors import InputError
from provenance.format.arrays import Floats, load_array, require_truth_values
from provenance.format.records import StageRecord
from provenance.jobs.records import RESULTS, VALUES, Field, Job, Pub, PubResult

R = TypeVar("R", bound=StageRecord)
Arrays = dict[str, NDArray[Any]]


class SignedStage(Protocol):
    @property
    def name(self) -> str: ...

    def record(self, record_type: type[R]) -> R: ...

    def read(self, name: str) -> bytes: ...


@dataclass(frozen=True)
class StoredJob:
    name: str
    """Of its stage."""
    record: Job
    values: Sequence[Floats]
    """For each pub, an array whose last axis follows the circuit's parameters."""
    results: Sequence[Arrays]
    """For each pub, its arrays by name. Empty unless the job is done."""

    def shots(self, pub: int) -> int:
        """The shots that came back, which twirling can make more than were asked for."""
        return self._registers(pub)[0].shape[-2]

    def zero_counts(self, pub: int) -> NDArray[np.int64]:
        """For each set of values, the shots in which every bit was 0."""
        ones = np.logical_or.reduce([self.results[pub][each.name].any(axis=-1) for each in self._registers(pub)])
        counts: NDArray[np.int64] = np.asarray(ones.shape[-1] - np.count_nonzero(ones, axis=-1), dtype=np.int64)
        return counts

    def _registers(self, pub: int) -> list[Field]:
        fields = self.record.results[pub].fields if pub < len(self.results) else []
        if not fields or any(field.bits is None for field in fields):
            raise InputError(f"Pub {pub} of {self.name} has no measured bits.")
        return fields


def read_job(stage: SignedStage) -> StoredJob:
    record = stage.record(Job)
    return unpack(stage.name, record, stage.read(VALUES), stage.read(RESULTS) if record.status == "done" else None)


def unpack(name: str, record: Job, values: bytes, results: bytes | None) -> StoredJob:
    arrays = [] if results is None else split_results(record.results, results, f"{RESULTS} of {name}")
    return StoredJob(name, record, split_values(record.request.pubs, values, f"{VALUES} of {name}"), arrays)


def split_values(pubs: list[Pub], data: bytes, what: str) -> list[Floats]:
    shapes = [(*pub.shape, pub.parameters) for pub in pubs]
    parts = _cut(data, "<f8", [math.prod(shape) for shape in shapes], what)
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def split_results(results: list[PubResult], data: bytes, what: str) -> list[Arrays]:
    sizes = [math.prod(field.shape) * np.dtype(field.dtype).itemsize for result in results for field in result.fields]
    parts = iter(_cut(data, "|u1", sizes, what))
    split = [{field.name: _array(field, next(parts), what) for field in result.fields} for result in results]
    for result, arrays in zip(results, split, strict=True):
        shots = {field.shape[:-1] for field in result.fields if field.bits is not None}
        fits = all(field.shape[: len(result.shape)] == result.shape for field in result.fields)
        if len(arrays) != len(result.fields) or len(shots) > 1 or not fits:
            raise InputError(f"{what} holds arrays for one pub that do not fit together.")
    return split


def _cut(data: bytes, dtype: str, sizes: list[int], what: str) -> list[NDArray[Any]]:
    flat = load_array(data, what)
    if flat.dtype != dtype or flat.shape != (sum(sizes),):
        raise InputError(f"{what} holds {flat.dtype} of shape {flat.shape}; its record needs {sum(sizes)} of {dtype}.")
    return [flat[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]


def _array(field: Field, raw: NDArray[Any], what: str) -> NDArray[Any]:
    array = raw.view(field.dtype).reshape(field.shape)
    require_truth_values(array, what)
    if field.bits is not None:
        packed = field.dtype == "|u1" and array.ndim >= 2 and array.shape[-1] == (field.bits + 7) // 8
        if not packed or (field.bits % 8 and array[..., 0].max(initial=0) >> field.bits % 8):
            raise InputError(f"{what} does not hold {field.bits} bits a shot for the register {field.name}.")
    return array
