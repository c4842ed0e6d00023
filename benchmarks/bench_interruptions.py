"""Interrupt a recording at a random moment, verify what is left, resume it, and verify again.

Each trial is a fork of one warm process. It starts a run, compiles a circuit, runs three tiny jobs, adds steps
and seals. The signal comes from the parent, at a moment drawn evenly from the time that all of this takes.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row
from tests.support.interruptions import trials

TRIALS = 2000


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        tally = trials(Path(folder), TRIALS)
    print(*(f"{', '.join(outcome)}: {count}" for outcome, count in sorted(tally.items())), sep="\n", file=sys.stderr)
    blocked = sum(count for (_, left, _), count in tally.items() if left == "block")
    allowed = sum(count for (_, _, resumed), count in tally.items() if resumed == "allow")
    yield Row(f"{TRIALS:,} interruptions: runs that block", str(blocked), "0", not blocked)
    yield Row(f"{TRIALS:,} interruptions: runs that resume to an allow", f"{allowed:,}", "all", allowed == TRIALS)
