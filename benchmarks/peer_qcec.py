"""MQT QCEC on the pairs of `compilations`, on one core: `python benchmarks/peer_qcec.py FOLDER`.

It needs only QCEC and the Qiskit that made the pairs, so it can run in an environment of its own. Each answer is
kept beside its pair, so a run can be stopped and taken up again. Pairs are taken in an order drawn from their names'
digests, which makes any first part of them a sample.
"""

import hashlib
import json
import multiprocessing
import os
import pickle
import resource
import signal
import sys
import time
import warnings
from pathlib import Path

from mqt import qcec

SECONDS = 20
"""Of CPU time. The limit is set a little higher, as the system counts it in whole seconds."""
MEMORY = 3 << 30


def _answer(path, pipe):
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with path.open("rb") as file:
        source, compiled = pickle.load(file)
    start = time.process_time()
    resource.setrlimit(resource.RLIMIT_CPU, (int(start) + 3 + SECONDS,) * 2)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY,) * 2)
    try:
        found = qcec.verify(source, compiled, check_partial_equivalence=True, transform_dynamic_circuit=True)
        pipe.send((found.equivalence.name, time.process_time() - start))
    except Exception:
        pipe.send(("error", time.process_time() - start))


def answer(path):
    """In a process of its own, since it may abort, and is killed at the limit."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child, before = context.Process(target=_answer, args=(path, theirs)), sum(os.times()[2:4])
    child.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        child.join()
        seconds = sum(os.times()[2:4]) - before
        return "out of time" if child.exitcode in (-signal.SIGKILL, -signal.SIGXCPU) else "crash", seconds
    finally:
        child.join()


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for pair in sorted(
        Path(sys.argv[1]).glob("*.pickle"), key=lambda path: hashlib.sha256(path.stem.encode()).digest()
    ):
        if not (kept := pair.with_suffix(".json")).exists():
            kept.write_text(json.dumps(answer(pair)))
