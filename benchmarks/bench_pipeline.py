"""The kernel pipeline through the command line, on a small table and a large one."""

import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas

from benchmarks.harness import Row, process

QATTEST = Path(sys.executable).with_name("qattest")
KEY = ("--key", "keys/owner.key")
TRUST = ("--policy", "policy.layout", "--trust", "keys/owner.pub")
OPENED = ("--commitment", "labels.commitment.json", "--opening", "labels.opening")

STEPS = {
    "init": ("init", "--data", "table.csv"),
    "labels commit": ("labels", "commit", "private/labels.csv", *KEY, "--out", "labels"),
    "policy sign": ("policy", "sign", *KEY),
    "run": ("run", *KEY, "--out", "run"),
    "labels reference": ("labels", "reference", "run", *OPENED, *KEY, *TRUST),
    "pack": ("pack", "run"),
    "verify": ("verify", "run.zip", *TRUST),
    "policy explain": ("policy", "explain", "policy.toml"),
    "list": ("list", "."),
}


def timings(rows: int, train_rows: int, qubits: int) -> dict[str, tuple[float, float]]:
    values = np.random.default_rng(0).normal(size=(rows, 40)) * np.linspace(5, 1, 40)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        pandas.DataFrame(values.round(4)).add_prefix("x").assign(label=values[:, 0] > 0).to_csv(
            "table.csv", index=False
        )
        measured = {}
        for name, arguments in STEPS.items():
            measured[name] = process([QATTEST, *arguments])
            if name == "init":
                text = re.sub(r"train_rows = \d+", f"train_rows = {train_rows}", Path("run.toml").read_text())
                Path("run.toml").write_text(re.sub(r"dimensions = \d+", f"dimensions = {qubits}", text))
        return measured


def run() -> Iterator[Row]:
    """Small: 1,000 rows, 64 trained on, 4 qubits. Large: 100,000 rows, 2,000 trained on, 10 qubits."""
    small, large = timings(1000, 64, 4), timings(100_000, 2000, 10)
    for name in STEPS:
        (short, _), (long, memory) = small[name], large[name]
        measured = f"{short:.2f} s small; {long:.1f} s and {memory:.2f} GB large"
        yield Row(f"`qattest {name}`", measured, "large within 10 s, 1 GB", long < 10 and memory < 1)
