"""What the benchmarks share: timing, peak memory, and one row format."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measured figure beside its target."""

    job: str
    measured: str
    target: str
    met: bool


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall-clock time of several calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process(command: Sequence[object], status: int = 0) -> tuple[float, float]:
    """Wall-clock seconds and peak memory in GB of a whole process, which must end with `status`."""
    start = time.perf_counter()
    child = subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    _, ended, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(ended)
    if child.returncode != status:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def speedup(job: str, ours: float, peer_name: str, peer: float, target: float) -> Row:
    measured = f"{ours:.3g} s; {peer_name} {peer:.3g} s; {peer / ours:.1f}x"
    return Row(job, measured, f"{target:g}x", peer / ours >= target)
