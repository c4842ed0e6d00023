"""Spreading independent tasks over local processes or a Dask cluster. A lost worker costs no other task."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from provenance.errors import QattestError

T = TypeVar("T")
R = TypeVar("R")

MAX_CHUNK = 16
ATTEMPTS = 2
"""How often a task is tried alone, once it was among those that a worker took down with it."""

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Failed:
    """In place of the result of a task that raised an error, or that no worker survived."""

    message: str


def spread(
    function: Callable[[T], R], items: Sequence[T], *, workers: int | None = None, scheduler: str | None = None
) -> Iterator[R | Failed]:
    """The result for each item, in order, as each is ready.

    By default there is a process for each core, and with `workers=1` none. `scheduler` is the address
    of a Dask scheduler, whose workers must have qattest and see the same files.
    """
    if scheduler is None and (workers == 1 or len(items) < 2):
        yield from (_attempt(function, [item])[0] for item in items)
        return
    ready: dict[int, R | Failed] = {}
    position = 0
    for index, result in _unordered(function, items, workers, scheduler):
        ready[index] = result
        while position in ready:
            yield ready.pop(position)
            position += 1


def _unordered(
    function: Callable[[T], R], items: Sequence[T], workers: int | None, scheduler: str | None
) -> Iterator[tuple[int, R | Failed]]:
    waiting, suspects = deque(range(len(items))), deque[tuple[int, int]]()
    while waiting or suspects:
        with _executor(workers, scheduler, len(items)) as (executor, width):
            size = max(1, min(MAX_CHUNK, len(items) // (8 * width)))
            running: dict[Future[list[R | Failed]], tuple[list[int], int]] = {}
            broken = False
            while running or (not broken and (waiting or suspects)):
                # Suspects run last and alone, so that the one which kills its worker is known.
                while not broken and (len(running) < 2 * width if waiting else suspects and not running):
                    if waiting:
                        chunk, tries = [waiting.popleft() for _ in range(min(size, len(waiting)))], 0
                    else:
                        index, tries = suspects.popleft()
                        chunk = [index]
                    running[_submit(executor, function, [items[index] for index in chunk])] = chunk, tries
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    chunk, tries = running.pop(future)
                    try:
                        yield from zip(chunk, future.result(), strict=True)
                    except Exception as error:
                        broken = True
                        if tries < ATTEMPTS:
                            suspects.extend((index, tries + 1) for index in chunk)
                        else:
                            yield chunk[0], Failed(f"Each worker that took it was lost ({type(error).__name__}).")


def _submit(executor: Executor, function: Callable[[T], R], items: list[T]) -> Future[list[R | Failed]]:
    try:
        return executor.submit(_attempt, function, items)
    except BrokenExecutor as error:
        future: Future[list[R | Failed]] = Future()
        future.set_exception(error)
        return future


def _attempt(function: Callable[[T], R], items: list[T]) -> list[R | Failed]:
    results: list[R | Failed] = []
    for item in items:
        try:
            results.append(function(item))
        except (QattestError, OSError) as error:
            results.append(Failed(str(error)))
        except Exception as error:
            results.append(Failed(f"Unexpected {type(error).__name__}: {error}"))
    return results


@contextmanager
def _executor(workers: int | None, scheduler: str | None, tasks: int) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks it can run at once."""
    if scheduler is None:
        import loky

        width = min(workers or loky.cpu_count(), tasks)
        pool = loky.ProcessPoolExecutor(width, env=ONE_THREAD | dict(os.environ))
        try:
            yield pool, width
        finally:
            pool.shutdown(kill_workers=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise QattestError("A Dask cluster needs the dask extra: pip install '.[dask]'.") from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise QattestError(f"Cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        # Never pure: a task's result depends on files, which may have changed since it last ran.
        yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
