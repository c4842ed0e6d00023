"""Interrupt a recording at a random moment, verify what is left, resume it, and verify again."""

import os
import random
import select
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler

import attest
import verifier
from attest.signing import new_key
from provenance.files import is_taken
from verifier.reading.runs import is_run

PATIENCE = 60


def record(path: Path, key: Path) -> None:
    with attest.Run.resume(path, key) if is_taken(path) else attest.Run(path, key) as run:
        if run.sealed:
            return
        circuit = QuantumCircuit(1)
        circuit.x(0)
        circuit.measure_all()
        sampler = run.wrap(StatevectorSampler())
        sampler.run([run.declare(circuit, circuit)], shots=4)  # never read, so signed as the run closes
        for _ in range(2):
            sampler.run([circuit], shots=4).result()
            run.attest("analysis", metrics={"x": 1.0}, files={"a.bin": b"x"})


def interrupt(path: Path, key: Path, signum: int, delay: float) -> float:
    """Record in a child that is sent `signum` after `delay` seconds, and return how long it lived."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            os.write(writer, b".")
            record(path, key)
        finally:
            os._exit(0)
    os.close(writer)
    os.read(reader, 1)
    start = time.perf_counter()
    if not select.select([reader], [], [], delay)[0]:
        os.kill(child, signum)
    lived = time.perf_counter() - start
    if not select.select([reader], [], [], PATIENCE)[0]:
        os.kill(child, signal.SIGKILL)
        raise TimeoutError("The interrupted program hangs.")
    os.close(reader)
    os.waitpid(child, 0)
    return lived


def trials(folder: Path, count: int, seed: int = 0) -> Counter[tuple[str, str, str]]:
    """By signal, the verdict on what was left and the verdict after resuming. A signal that is too late is no trial."""
    (key, public), path, draw = new_key(folder / "operator"), folder / "run", random.Random(seed)
    record(folder / "warm", key)
    span = interrupt(folder / "timed", key, signal.SIGKILL, PATIENCE)
    tally: Counter[tuple[str, str, str]] = Counter()
    while (done := tally.total()) < count:
        shutil.rmtree(path, ignore_errors=True)
        sent, delay = (signal.SIGINT, signal.SIGKILL)[done % 2], draw.uniform(0, span)
        if (lived := interrupt(path, key, sent, delay)) < delay:
            span = (span + 1.2 * lived) / 2
            continue
        span *= 1.01
        left = verifier.verify(path, signer=public).decision if is_run(path) else "not begun"
        record(path, key)
        tally[sent.name, left, verifier.verify(path, signer=public).decision] += 1
    return tally
