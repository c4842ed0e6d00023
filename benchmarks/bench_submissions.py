"""A folder of submissions scored in one command, beside one `labels reference` for each."""

import random
import sys
import tempfile
from pathlib import Path

from attest.signing import new_key
from benchmarks.harness import process, speedup

LABELS = [sys.executable, "-m", "attest", "labels"]
SUBMISSIONS, ITEMS = 20, 50_000


def run():
    draw = random.Random(0)

    def write(path, column):
        path.write_text(f"id,{column}\n" + "".join(f"{item},{draw.randrange(10)}\n" for item in range(ITEMS)))

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        key, _ = new_key(folder / "key")
        (entries := folder / "entries").mkdir()
        write(folder / "store.csv", "label")
        for number in range(SUBMISSIONS):
            write(entries / f"{number}.csv", "prediction")
        process([*LABELS, "commit", folder / "store.csv", "--key", key, "--out", folder / "v"])
        given = ["--commitment", folder / "v.commitment.json", "--opening", folder / "v.opening", "--key", key]
        together, _ = process([*LABELS, "score", entries, *given, "--out", folder / "table"])
        one, _ = process([*LABELS, "reference", entries / "0.csv", *given, "--out", folder / "one.json"])
    job = f"labels score, {SUBMISSIONS} submissions of {ITEMS:,} items"
    yield speedup(job, together, f"{SUBMISSIONS} times one reference", SUBMISSIONS * one, 2)
