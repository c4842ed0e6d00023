"""How far an operator with the key and the labels can move the shot demo's score by leaning its counts."""

import math
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from attest.demo import Demo, breast_cancer
from benchmarks.harness import SPLIT_SECRET, Row
from tests.support.steering import Steering
from verifier.contracts.model import SCORE_SHARE

SHOTS, TRIES, REPEATS, HONEST_RUNS = 256, 100, 1000, 2000


def run():
    with tempfile.TemporaryDirectory() as scratch:
        steering = Steering(Demo.create(Path(scratch) / "demo", breast_cancer(SPLIT_SECRET.read_bytes()), SHOTS))
        random = np.random.default_rng(1)
        # The forger has the labels, and so knows the very repeats that the custodian will simulate.
        limit = max(islice(steering.honest(seed=0), math.ceil(1 / (steering.level * SCORE_SHARE)) - 1))
        honest = [random.binomial(SHOTS, steering.chances) for _ in range(HONEST_RUNS)]
        scores = [steering.score(counts) for counts in honest]
        low, high = min(scores[:REPEATS]), max(scores[:REPEATS])

        tries = [steering.draw(random, *random.uniform(0, (4, 5))) for _ in range(TRIES)]
        ranked = sorted(((steering.score(counts), at) for at, counts in enumerate(tries)), reverse=True)
        unseen = ((s, at) for s, at in ranked if steering.fits_decisions(tries[at]) and steering.fits_kernel(tries[at]))
        blind, _ = first = next(unseen)
        best, at = next((score, at) for score, at in (first, *unseen) if score <= limit)
        decision = steering.verdict(tries[at], Path(scratch) / "forged").decision
        yield Row(
            f"Best allowed score of {TRIES} forgeries",
            f"{best:.4f} ({decision}); {blind:.4f} without the custodian's test; {ranked[0][0]:.4f} with no test",
            f"within {low:.4f} to {high:.4f}, the range of {REPEATS:,} honest repeats",
            best <= high,
        )
        yield Row("Highest score that the custodian's test accepts", f"{limit:.4f}", f"{high:.4f}", limit <= high)
        held = sum(s > limit or not steering.fits_decisions(counts) for s, counts in zip(scores, honest, strict=True))
        expected = steering.level * HONEST_RUNS
        yield Row(
            "Honest runs that these two tests hold", f"{held} of {HONEST_RUNS:,}", f"{expected:g}", held <= expected
        )
