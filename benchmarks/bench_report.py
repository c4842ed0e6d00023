"""Reports and comparisons, of small runs and large ones, each beside verifying the same run. No peer does either."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer.primitives import SamplerV2

import attest
import provenance
from attest.demo import Demo, breast_cancer
from attest.drill.forgery import Forgery
from attest.kernels import attest_kernel
from benchmarks.harness import SPLIT_SECRET, Row, process
from verifier.statistics.two_samples import NoiseTest

QATTEST = (sys.executable, "-m", "attest")
MAX_PAGE = 300_000
REPEATS = 2_000


def many_jobs(folder: Path, key: Path, seed: int) -> Path:
    """A real job that tosses 156 fair coins, signed 10,000 times with fresh tosses."""
    circuit = QuantumCircuit(156)
    circuit.h(range(156))
    circuit.measure_all()
    with attest.Run(folder / f"one-{seed}", key) as one:
        one.wrap(SamplerV2()).run([circuit], shots=100).result()
    forgery, random = Forgery(one.path), np.random.default_rng(seed)
    job = forgery["job-000001"]
    for number in range(1, 10_001):
        draft = forgery.stages[f"job-{number:06}"] = type(job)(job.kind, job.record, dict(job.files), job.shared, [])
        bits = random.integers(0, 256, (100, 20), dtype=np.uint8)
        bits[:, 0] >>= 4
        draft.set_array("results", bits.ravel())
    return forgery.sign(folder / f"jobs-{seed}", key)


def large_kernel(folder: Path, key: Path) -> Path:
    rows = np.random.default_rng(0).uniform(0, np.pi, (2_000, 8))
    with attest.Run(folder / "kernel", key) as signed:
        attest_kernel(signed, provenance.feature_map("zz", 8), [(rows, None)])
    return signed.path


def false_alarms() -> Row:
    random, alarms = np.random.default_rng(0), 0
    kernel = random.uniform(0, 1, 2_000)
    for _ in range(REPEATS):
        test, (first, second) = NoiseTest(), random.multinomial(256, np.c_[kernel, 1 - kernel], (2, len(kernel)))
        test.counts(["job"] * len(kernel), first, second, independent=True)
        alarms += test.p_value <= 0.05
    job = "diff: honest repeats of 2,000 entries called different, level 0.05"
    return Row(job, f"{alarms} of {REPEATS:,}", "at most 5%", alarms <= 0.05 * REPEATS)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        demo = Demo.create(folder / "demo", breast_cancer(SPLIT_SECRET.read_bytes()))
        key, signer = demo.key("operator"), ["--signer", demo.folder / "keys" / "operator.pub"]
        kernel = large_kernel(folder, key)
        for name, first, second, trust, repeats in (
            ("the demo", demo.run, demo.run, [f"--{option}={path}" for option, path in demo.trust.items()], 3),
            ("a kernel of 2,000 rows", kernel, kernel, signer, 3),
            ("10,000 jobs on 156 qubits", many_jobs(folder, key, 1), many_jobs(folder, key, 2), signer, 1),
        ):
            page = folder / "report.html"
            commands = (["verify", first], ["report", first, "--out", page, "--force"], ["diff", first, second])
            verify, report, diff = (
                min(process([*QATTEST, *command, *trust])[0] for _ in range(repeats)) for command in commands
            )
            size = page.stat().st_size
            measured = f"{report:.3g} s, {size / 1000:.0f} kB; verify {verify:.3g} s; {report / verify:.2f}x"
            met = report <= 1.5 * verify and size <= MAX_PAGE
            yield Row(f"report: {name}", measured, f"within 1.5x of verify; {MAX_PAGE // 1000} kB", met)
            measured = f"{diff:.3g} s; verifying both {2 * verify:.3g} s; {diff / verify / 2:.2f}x"
            yield Row(f"diff: {name}", measured, "within 1.5x of verifying both", diff <= 3 * verify)
    yield false_alarms()
