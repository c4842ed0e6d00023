"""What the benchmarks share: timing, peak memory, and one row format."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process stands between.
SPLIT_SECRET = Path(__file__).parents[1] / "tests" / "support" / "split.secret"
"""So that a demo is the same in every measurement."""

LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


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
    arguments = [str(part) for part in command]
    ended, seconds, memory = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *arguments]).split()
    if int(ended) != status:
        raise subprocess.CalledProcessError(int(ended), arguments)
    return float(seconds), int(memory) * 1024 / 1e9


def speedup(job: str, ours: float, peer_name: str, peer: float, target: float) -> Row:
    measured = f"{ours:.3g} s; {peer_name} {peer:.3g} s; {peer / ours:.1f}x"
    return Row(job, measured, f"{target:g}x", peer / ours >= target)
