"""Whole runs: start-up, the demo, fleets, damaged and oversized runs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil
from distributed import LocalCluster

import attest
from attest.demo import Demo
from attest.drill.forgery import Forgery
from benchmarks.harness import Row, process
from tests.support.mutations import decisions_on_damage
from verifier import verify_many
from verifier.reading.runs import MAX_FILES, MAX_RUN_BYTES

QATTEST = Path(sys.executable).with_name("qattest")
FLEET = 1000
MUTATIONS = 10_000


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seconds, _ = process([QATTEST, "demo", folder / "demo"])
        yield Row("The default demo, whole process", f"{seconds:.1f} s", "20 s", seconds < 20)
        demo = Demo(folder / "demo")
        for part in (start_up, fleet, damage, limits):
            yield from part(demo, folder)


def trust(demo: Demo) -> list[object]:
    return ["--policy", demo.trust["policy"], "--trust", demo.trust["trust"]]


def start_up(demo: Demo, folder: Path) -> Iterator[Row]:
    def best(*command: object) -> float:
        return min(process(command)[0] for _ in range(7))

    qiskit = best(sys.executable, "-c", "import qiskit")
    for job, ours, target in (
        ("`qattest --help`", best(QATTEST, "--help"), 0.5),
        ("`qattest verify` on the demo", best(QATTEST, "verify", demo.run, *trust(demo)), 3),
    ):
        measured = f"{ours:.2f} s; `import qiskit` {qiskit:.2f} s; {ours / qiskit:.2f}x"
        yield Row(f"{job}, whole process", measured, f"at most {target:g}x", ours / qiskit <= target)


def fleet(demo: Demo, folder: Path) -> Iterator[Row]:
    """Copies of three runs: eight in ten are allowed, one holds and one blocks."""
    forgery = Forgery(demo.run)
    held = forgery.sign(folder / "held", demo.key("operator"))
    forgery["model"].record["kernel"] = "0" * 64
    kinds = [*[demo.run] * 8, held, forgery.sign(folder / "blocked", demo.key("operator"))]
    runs = [shutil.copytree(kinds[number % 10], folder / f"fleet/{number:04}") for number in range(FLEET)]

    def command(workers: int) -> tuple[float, list[object]]:
        start = time.perf_counter()
        arguments = [QATTEST, "verify", *runs, *trust(demo), "--json", "--workers", workers]
        lines = subprocess.run(list(map(str, arguments)), capture_output=True).stdout.splitlines()
        return time.perf_counter() - start, [{**json.loads(line), "run": None} for line in lines]

    (one, serial), (two, parallel) = command(1), command(2)
    measured = f"{two:.1f} s; one core {one:.1f} s; {one / two:.2f}x"
    yield Row(f"Verify {FLEET:,} runs on two cores, whole process", measured, "1.6x", one / two >= 1.6)

    def with_a_kill(**where: object) -> list[object]:
        verdicts = []
        for number, verdict in enumerate(verify_many(runs, **demo.trust, **where)):
            verdicts.append({**verdict.to_dict(), "run": None})
            if number == FLEET // 10:
                max(psutil.Process().children(), key=lambda child: child.cpu_times().user).kill()
        return verdicts

    same = len(serial) == FLEET and serial == parallel == with_a_kill(workers=2)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        same &= serial == with_a_kill(scheduler=cluster.scheduler_address)
    job = f"{FLEET:,} verdicts: serial, local processes and Dask, with a worker killed"
    yield Row(job, "the same" if same else "they differ", "the same", same)


def damage(demo: Demo, folder: Path) -> Iterator[Row]:
    counts = Counter(decision for decision, _ in decisions_on_damage(demo, folder, MUTATIONS, seed=1))
    measured = f"{counts['allow']} allowed, {counts['hold']:,} held, {counts['block']:,} blocked, no error"
    yield Row(f"{MUTATIONS:,} seeded mutations of a run", measured, "none allowed", not counts["allow"])


def limits(demo: Demo, folder: Path) -> Iterator[Row]:
    large = shutil.copytree(demo.run, folder / "large")
    os.truncate(large / "artifacts/model.json", MAX_RUN_BYTES + 1)
    with zipfile.ZipFile(folder / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive, archive.open("x", "w") as entry:
        for _ in range(1500):
            entry.write(bytes(2**20))
    (folder / "many/links").mkdir(parents=True)
    with zipfile.ZipFile(folder / "many.zip", "w") as archive:
        for number in range(MAX_FILES + 1):
            archive.writestr(f"links/{number}", b"")
            (folder / f"many/links/{number}").touch()
    cases = ("large", "many", "bomb.zip", "many.zip")
    costs = [process([QATTEST, "verify", folder / name, *trust(demo)], 3) for name in cases]
    seconds, memory = map(max, zip(*costs, strict=True))
    job = "Refuse a run or archive past its limits, the slowest of four"
    yield Row(job, f"{seconds:.2f} s, {memory:.2f} GB", "2 s, 1 GB", seconds < 2 and memory < 1)

    costs = []
    for stages in (1000, 10_000):
        with attest.Run(folder / f"steps{stages}", demo.key("operator")) as long:
            for _ in range(stages):
                long.attest("work", files={"out": os.urandom(10_000)})
        archived = attest.pack(long.path)
        costs.append(process([QATTEST, "verify", archived, "--signer", demo.folder / "keys/operator.pub"]))
    (short, small), (longer, larger) = costs
    measured = f"{longer:.1f} s, {larger:.2f} GB; 1,000 stages {short:.1f} s, {small:.2f} GB"
    yield Row("Verify an archive of 10,000 stages", measured, "at most 10x", max(longer / short, larger / small) <= 10)
