"""The drill on the demos, as a whole process, and what it finds with trusted references."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import SPLIT_SECRET, Row, process

QATTEST = (sys.executable, "-m", "attest")
LIMIT = 40


def drill(folder: Path, *options: str) -> tuple[float, list[dict[str, Any]]]:
    start = time.perf_counter()
    printed = subprocess.run([*QATTEST, "drill", folder, "--json", *options], stdout=subprocess.PIPE, check=False)
    return time.perf_counter() - start, json.loads(printed.stdout)["rows"]


def soundness(job: str, rows: list[dict[str, Any]]) -> Row:
    material, served = (sum(row[name] for row in rows) for name in ("material", "material_allowed"))
    honest, blocked = (sum(row[name] for row in rows if row["honest"]) for name in ("trials", "blocked"))
    measured = f"{served} of {material} material frauds served; {blocked} of {honest} honest copies blocked"
    return Row(job, measured, "0 and 0", served == blocked == 0 < material)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        exact, shots = Path(scratch, "exact"), Path(scratch, "shots")
        process([*QATTEST, "demo", exact, "--secret", SPLIT_SECRET])
        process([*QATTEST, "demo", shots, "--secret", SPLIT_SECRET, "--shots", 256])

        seconds, rows = drill(exact)
        trials = sum(row["trials"] for row in rows)
        yield Row("drill the demo", f"{seconds:.1f} s for {trials} trials", f"under {LIMIT} s", seconds < LIMIT)
        alone, same = drill(exact, "--workers", "1")
        measured = f"{alone:.1f} s; {'the same' if same == rows else 'other'} rows"
        yield Row("drill the demo in one process", measured, "the same rows", same == rows)
        labels = "--labels", str(exact / "private" / "labels.csv")
        yield soundness("drill the demo, true labels", drill(exact, *labels, "--trials", "20", "--beyond")[1])

        seconds, rows = drill(shots)
        measured = f"{seconds:.1f} s for {sum(row['trials'] for row in rows)} trials"
        yield Row("drill the demo with 256 shots", measured, f"under {2 * LIMIT} s", seconds < 2 * LIMIT)
        yield soundness("drill the demo with 256 shots, Table 1", rows)
