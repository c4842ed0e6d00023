"""The peak memory of each command on a large run, and the size of a grid search's run.

The run has 1 GB, or as many as QATTEST_BENCH_GB says, and needs twice that on the disk. Each job is a million shots of
156 fair coins, from a stand-in for a device. The verifier tests all of them against the circuit.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, primitives

import attest
import provenance
from attest.signing import new_key
from benchmarks.harness import Row, process
from provenance.files import file_digest

QUBITS, SHOTS, JOBS_A_GB = 156, 10**6, 50


class Coins(primitives.BaseSamplerV2):
    random = np.random.default_rng(0)

    def run(self, pubs, *, shots):
        bits = primitives.BitArray(np.frombuffer(self.random.bytes(20 * shots), np.uint8).reshape(shots, 20), QUBITS)
        result = primitives.PrimitiveResult([primitives.SamplerPubResult(primitives.DataBin(meas=bits))])
        job = primitives.PrimitiveJob(lambda: result)
        job._submit()
        return job


def large(folder: Path, key: Path, public: Path) -> Iterator[Row]:
    size, circuit = int(os.environ.get("QATTEST_BENCH_GB", "1")), QuantumCircuit(QUBITS)
    circuit.h(range(QUBITS))
    circuit.measure_all()
    with attest.Run(path := folder / "large", key) as run:
        sampler = run.wrap(Coins())
        for _ in range(size * JOBS_A_GB):
            sampler.run([circuit], shots=SHOTS).result()
    commands = {
        "`verify`": ["verify", path, "--signer", public],
        "`report`": ["report", path, "--signer", public, "--out", folder / "report.html"],
        "`pack`": ["pack", path],
        "`diff` with its archive": ["diff", path, f"{path}.zip", "--signer", public],
    }
    for name, command in commands.items():
        seconds, memory = process([sys.executable, "-m", "attest", *command])
        yield Row(f"A run of {size} GB: {name}", f"{memory:.2f} GB, {seconds:.0f} s", "1 GB", memory < 1)


def grid(folder: Path, key: Path) -> Row:
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    rows = np.random.default_rng(0).uniform(0, 6, (1000, 4))
    with attest.Run(folder / "grid", key) as run:
        kernel = attest.AttestedKernel(run, provenance.feature_map("zz", 4))
        GridSearchCV(SVC(kernel=kernel.evaluate), {"C": np.logspace(-2, 0, 10)}, cv=5).fit(rows, rows[:, 0] > 3)
    files = [(file_digest(path), path.stat().st_size) for path in run.path.rglob("*") if path.is_file()]
    total, distinct = sum(size for _, size in files), sum(dict(files).values())
    measured = f"{total / 1e6:.0f} MB, of which {distinct / 1e6:.0f} MB differ"
    return Row("A grid search of 10 values and 5 folds on 1,000 rows", measured, "no copies", total < 1.01 * distinct)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        key, public = new_key(Path(name, "operator"))
        yield from large(Path(name), key, public)
        yield grid(Path(name), key)
