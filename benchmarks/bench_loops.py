"""A loop of 10,000 small Aer jobs: its files, and what signing and verifying cost beside Aer and stock in-toto.

All times are the processor's, in one process, once the libraries are loaded.
"""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from qiskit.circuit.library import efficient_su2
from qiskit_aer.primitives import SamplerV2

import attest
import verifier
from attest.signing import new_key
from benchmarks.bench_signing import TARGET, Chains
from benchmarks.harness import Row
from provenance.jobs.records import RESULTS, VALUES
from verifier.core.chain import authenticate
from verifier.reading.runs import read_run
from verifier.reading.trust import load_trust

JOBS, LINKS = 10_000, 1000
PLAIN_EVERY = 5


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def loop(path: Path, key: Path, qubits: int, jobs: int) -> tuple[float, float]:
    """Seconds that a job takes on Aer, and that signing adds. The two take turns, to meet the same load."""
    circuit, random = efficient_su2(qubits, reps=2), np.random.default_rng(0)
    circuit.measure_all()
    plain, run = SamplerV2(options={"backend_options": {"max_parallel_threads": 1}}), attest.Run(path, key)
    wrapped, unwatched = run.wrap(plain).run, partial(SamplerV2.run.__wrapped__, plain)

    def job(start: Callable[..., object]) -> float:
        return seconds(lambda: start([(circuit, random.uniform(0, 6, circuit.num_parameters))]).result())

    job(wrapped)  # which loads the libraries
    alone, signed = [], []
    for step in range(jobs - 1):
        signed.append(job(wrapped))
        if step % PLAIN_EVERY == 0:
            alone.append(job(unwatched))
    aer = float(np.mean(alone))
    return aer, (sum(signed) + seconds(run.seal)) / len(signed) - aer


def sign_again(source: Path, public: Path, out: Path, key: Path) -> float:
    """Seconds for signing and storing one job whose files are at hand, which is the work of in-toto's link."""
    evidence = authenticate(read_run(source), load_trust(None, None, public).signers)
    stages = [(job, evidence.stage(job.name)) for job in verifier.load_jobs(source, signer=public)]
    jobs = [(job.name, job.record, {name: stage.read(name) for name in (VALUES, RESULTS)}) for job, stage in stages]

    def sign() -> None:
        with attest.Run(out, key) as run:
            for _, record, files in jobs:
                run.add_local_job(run.next_name("job"), record, files, {})

    return seconds(sign) / len(jobs)


def share(job: str, ours: float, aer: float) -> Row:
    return Row(job, f"{ours * 1e3:.2f} ms; Aer {aer * 1e3:.2f} ms; {ours / aer:.0%}", "10%", ours <= aer / 10)


def beside_link(job: str, ours: float, link: float) -> Row:
    measured = f"{ours * 1e3:.3f} ms; one link of in-toto {link * 1e3:.3f} ms; {link / ours:.1f}x"
    return Row(job, measured, f"{TARGET}x", link >= TARGET * ours)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        folder = Path(name)
        key, public = new_key(folder / "looper")
        aer, added = loop(folder / "wide", key, 12, 600)
        yield share("Added to each job of 12 qubits, in a loop of 600", added, aer)
        assert verifier.verify(folder / "wide", signer=public).decision == "allow"

        aer, added = loop(path := folder / "long", key, 4, JOBS)
        yield share(f"Added to each job of 4 qubits, in a loop of {JOBS:,}", added, aer)
        files = sum(1 for each in path.rglob("*") if each.is_file())
        yield Row(f"Files of those {JOBS:,} jobs", f"{files:,}", "1,000", files <= 1000)
        verdicts = []
        verifying = seconds(lambda: verdicts.append(verifier.verify(path, signer=public))) / JOBS
        assert (verdicts[0].decision, verdicts[0].coverage.checked) == ("allow", JOBS)
        yield share("Verify and recompute each of them", verifying, aer)

        chains = Chains(folder, LINKS)
        signing = sign_again(path, public, folder / "again", key)
        yield beside_link("Sign and store one job's files", signing, seconds(chains.stock_sign) / LINKS)
        link, signers = seconds(chains.stock_verify) / LINKS, load_trust(None, None, public).signers
        hashing = seconds(lambda: authenticate(read_run(path), signers)) / JOBS
        yield beside_link("Verify one job's signatures and digests", hashing, link)
        yield beside_link("Verify and recompute one job", verifying, link)
