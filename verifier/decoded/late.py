"""Arrays that the checks share. Past `KEPT` bytes for a run, large ones are made again whenever they are asked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from provenance.format.arrays import Array
from verifier.core.evidence import Evidence, once

SMALL, KEPT = 2**12, 64 * 2**20

T = TypeVar("T")


def kept_or_late(
    run: Evidence, items: Sequence[T], arrays: Iterable[Array], again: Callable[[], Sequence[T]]
) -> Sequence[T]:
    """`items`, which hold `arrays`, or else a sequence that gets them from `again`."""
    memory, size = _memory(run), sum(array.nbytes for array in arrays)
    memory.size += size
    return items if size <= SMALL or memory.size <= KEPT else _Late(len(items), lambda: memory.recent(again))


class _Memory:
    def __init__(self) -> None:
        self.size = 0
        self.recent = lru_cache(2)(lambda again: again())


@once
def _memory(run: Evidence) -> _Memory:
    return _Memory()


class _Late(Sequence[T]):
    def __init__(self, length: int, read: Callable[[], Sequence[T]]) -> None:
        self._length, self._read = length, read

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._read()[index]

    def __iter__(self) -> Iterator[T]:
        return iter(self._read())
