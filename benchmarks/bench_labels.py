"""Label stores from file to verdict, beside merkletools; and Corollary 3 over seeded interventions.

merkletools is installed with `pip install --no-deps merkletools`, as one of its dependencies no longer builds.
"""

import datetime
import importlib.util
import multiprocessing
import random
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from pathlib import Path

import verifier
from attest import Run, labels
from attest.policy import sign_policy
from attest.signing import load_signer, new_key
from benchmarks.harness import Row, process, speedup
from policies.policy import CLAIMS, Evaluation, Policy
from provenance.format.records import FORMAT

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
                yield Row(f"labels, 2 million items, {kind}", "merkletools is not installed", "2x", False)
                continue
            peer = min(process([*PEER, store])[0] for _ in range(2))  # its commit and verify are the same work
            for job, (seconds, _) in ours.items():
                yield speedup(f"labels {job}, 2 million items, {kind}", seconds, "merkletools", peer, 2)
        for job, (seconds, memory) in measure(folder, write_store(folder, 20_000_000, kind), 1).items():
            times = seconds / ours[job][0]
            measured = f"{seconds:.1f} s, {times:.1f} times that of 2 million; {memory:.2f} GB"
            yield Row(f"labels {job}, 20 million items", measured, "about 10 times; 2 GB", times < 13 and memory <= 2)
    yield sweep()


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


def intervene(true, seed):
    """Flips at random, flips that preserve the prior, or none, at the paper's three strengths."""
    rng, used = random.Random(seed), list(true)
    rate = (0.02, 0.05, 0.10)[seed % 3]
    if seed % 2:
        flipped = [row for row in range(len(true)) if rng.random() < rate]
    else:
        sides = [[row for row, label in enumerate(true) if label == side] for side in (0, 1)]
        flipped = [row for side in sides for row in rng.sample(side, round(rate * len(true)) // 2 if seed % 20 else 0)]
    for row in flipped:
        used[row] ^= 1
    return used


def views(true, said):
    """R, M and the labels, worked out exactly and apart from the code under test."""
    matrix = Counter(zip(true, said, strict=True))
    return sum(Fraction(matrix[label, label], true.count(label)) for label in (0, 1)), matrix, true


def tally_interventions(seeds):
    """Each intervention is a signed run with a full reference. Counts what each claim caught, and wrong verdicts."""
    with tempfile.TemporaryDirectory() as scratch:
        return _tally(Path(scratch), seeds)


def _tally(folder, seeds):
    keys = {role: new_key(folder / role) for role in ("owner", "custodian", "operator")}
    custodian, operator = (load_signer(keys[role][0]) for role in ("custodian", "operator"))
    roles = {"operator": [operator.principal], "custodian": [custodian.principal]}
    rules = {"policy": folder / "policy.layout", "trust": keys["owner"][1]}
    policy = Policy(format=FORMAT, expires=datetime.date(2099, 1, 1), evaluation=Evaluation(), **roles)
    sign_policy(policy, keys["owner"][0], rules["policy"])

    rng, ids = random.Random(0), range(128)
    true = [row % 2 for row in ids]
    said = [label ^ (rng.random() < 0.3) for label in true]
    done = labels.commit({"id": ids, "label": true}, custodian, folder / "true")
    tally = Counter()
    for seed in seeds:
        used = intervene(true, seed)
        with Run(folder / "run", operator) as signed:
            labels.record_predictions(signed, {"id": ids, "prediction": said})
            labels.record_evaluation(signed, {"id": ids, "label": used}, done.commitment)
        labels.reference(signed.path, done.commitment, done.opening, custodian, **rules)
        verdict = verifier.verify(signed.path, **rules)
        shutil.rmtree(signed.path)
        changed = [before != after for before, after in zip(views(true, said), views(used, said), strict=True)]
        expected = {claim: "violated" if moved else "certified" for claim, moved in zip(CLAIMS, changed, strict=True)}
        tally["wrong"] += (verdict.claims, verdict.decision) != (expected, "block" if any(changed) else "allow")
        tally.update(claim for claim in CLAIMS if verdict.claims[claim] == "violated")
    return tally
