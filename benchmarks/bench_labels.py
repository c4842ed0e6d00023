"""Label stores from file to verdict, beside merkletools; and Corollary 3 over seeded interventions.

merkletools is installed with `pip install --no-deps merkletools`, as one of its dependencies no longer builds.
"""

import importlib.util
import multiprocessing
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from attest.signing import new_key
from benchmarks.harness import Row, process, speedup
from policies.policy import CLAIMS
from tests.support.label_interventions import tally_interventions

LABELS = [sys.executable, "-m", "attest", "labels"]
PEER = [sys.executable, "-W", "ignore", Path(__file__).with_name("peer_merkletools.py")]
INTERVENTIONS = 3600

# The id of item i, and the order of the rows.
STORES = {
    "numbered rows": ("i", "i"),
    "shuffled text ids": ("'item-' || lpad(i::VARCHAR, 8, '0')", "hash(i + 1)"),
}


def run():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        new_key(folder / "key")
        for job, (seconds, _) in measure(folder, write_store(folder, 10_000, "shuffled text ids"), 3).items():
            yield Row(f"labels {job}, 10,000 items", f"{seconds:.2f} s", "under 1 s", seconds < 1)
        for kind in STORES:
            store = write_store(folder, 2_000_000, kind)
            ours = measure(folder, store, 2)
            if not importlib.util.find_spec("merkletools"):
                yield Row(f"labels, 2 million items, {kind}", "merkletools is not installed", "3x", False)
                continue
            peer = min(process([*PEER, store])[0] for _ in range(2))  # its commit and verify are the same work
            for job, (seconds, _) in ours.items():
                yield speedup(f"labels {job}, 2 million items, {kind}", seconds, "merkletools", peer, 3)
        for job, (seconds, memory) in measure(folder, write_store(folder, 20_000_000, kind), 1).items():
            times = seconds / ours[job][0]
            measured = f"{seconds:.1f} s, {times:.1f} times that of 2 million; {memory:.2f} GB"
            yield Row(f"labels {job}, 20 million items", measured, "about 10 times; 2 GB", times < 13 and memory <= 2)
        yield from reference(folder, write_store(folder, 10_000_000, "numbered rows"))
    yield sweep()


def reference(folder, store):
    """The store serves as its own predictions."""
    key = ["--key", folder / "key.key"]
    commit, _ = process([*LABELS, "commit", store, *key, "--out", folder / "r"])
    given = ["--commitment", folder / "r.commitment.json", "--opening", folder / "r.opening", "--prediction", "label"]
    seconds, memory = process([*LABELS, "reference", store, *key, *given, "--out", folder / "r.json"])
    measured = f"{seconds:.1f} s, {seconds / commit:.1f} times the commit; {memory:.2f} GB"
    met = seconds <= 1.5 * commit and memory < 1.5
    yield Row("labels reference, 10 million predictions", measured, "1.5 times; 1.5 GB", met)


def sweep():
    parts = [range(start, start + 300) for start in range(0, INTERVENTIONS, 300)]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        tally = sum(pool.map(tally_interventions, parts), Counter())
    measured = "; ".join(f"{claim} {tally[claim]:,}" for claim in CLAIMS) + f" caught; {tally['wrong']} wrong"
    return Row(f"{INTERVENTIONS:,} label interventions", measured, "0 wrong", not tally["wrong"])


def write_store(folder, size, kind):
    item, order = STORES[kind]
    rows = f"SELECT {item} AS id, hash(i) % 10 AS label FROM range({size}) AS r(i) ORDER BY {order}"
    # In a process of its own: a child's peak memory starts from its parent's.
    script = "import duckdb, sys; duckdb.sql(f'COPY ({sys.argv[1]}) TO {sys.argv[2]!r}')"
    process([sys.executable, "-c", script, rows, folder / "store.csv"])
    return folder / "store.csv"


def measure(folder, store, repeats):
    """The best seconds, with the peak memory, of each command."""
    commits, verifies = [], []
    for _ in range(repeats):
        commitment, opening = folder / "v.commitment.json", folder / "v.opening"
        commits.append(process([*LABELS, "commit", store, "--key", folder / "key.key", "--out", folder / "v"]))
        given = ["--commitment", commitment, "--opening", opening, "--trust", folder / "key.pub"]
        verifies.append(process([*LABELS, "verify", store, *given]))
        commitment.unlink()
        opening.unlink()
    return {"commit": min(commits), "verify": min(verifies)}
