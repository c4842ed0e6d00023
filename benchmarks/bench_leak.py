"""What a submitter learns of hidden labels from one default reference, by choosing the predictions.

The submitter knows the classes and their sizes, and gives each of some groups of items its own prediction. M0 then
counts each group's labels. A digest is taken as broken whenever a search in order of likelihood would reach M0 within
2**BUDGET guesses, which is more than a thousand years of one core.
"""

import logging
import random
import tempfile
from pathlib import Path
from statistics import fmean

from attest import labels
from attest.signing import new_key
from benchmarks.harness import Row
from tests.support.leak import ITEMS, attack

TRIALS = 10


def strategies(classes):
    """The sizes of the groups. The items that are left over share one more prediction."""
    counts = sorted({1, 2, 3, 4, 8, 30, classes // 2 - 1 or 1, classes - 1, classes})
    sizes = (1, 2, 10, 20, ITEMS // 10, ITEMS // 3, ITEMS // 2)
    return [[size] * count for size in sizes for count in counts if size * count < ITEMS] + [[1] * ITEMS]


def from_result(sign, true, classes, rng):
    """The same two figures from the result alone: one item singled out, and then a guess at every item."""
    alone = sign([0] + ["other"] * (ITEMS - 1)).result
    said = [rng.randrange(classes) for _ in true]
    above = (sign(said).result - 1 / classes) * ITEMS
    return int(alone > 0 or classes == 2), max(above, -above / (classes - 1))  # below chance, guess any other class


def trial(classes, seed):
    rng, true = random.Random(seed), [item % classes for item in range(ITEMS)]
    rng.shuffle(true)
    with tempfile.TemporaryDirectory() as scratch:
        key, _ = new_key(Path(scratch, "custodian"))
        done, out = labels.commit({"id": range(ITEMS), "label": true}, key, Path(scratch, "v1")), Path(scratch, "out")

        def sign(said, **options):
            out.unlink(missing_ok=True)
            table = {"id": range(ITEMS), "prediction": list(map(str, said))}
            return labels.reference_predictions(table, done.commitment, done.opening, key, out, **options)

        published = attack(lambda said: sign(said, publish_matrix=True), true, [1] * ITEMS, classes)
        return [
            published,
            from_result(sign, true, classes, rng),
            *(attack(sign, true, s, classes) for s in strategies(classes)),
        ]


def run():
    logging.getLogger("qattest").setLevel(logging.ERROR)
    for classes in (2, 10, 1000):
        trials = [trial(classes, seed) for seed in range(TRIALS)]
        published, result, *attacks = (
            [fmean(each) for each in zip(*one, strict=True)] for one in zip(*trials, strict=True)
        )
        certain, guessed = map(max, zip(*attacks, strict=True))
        yield Row(
            f"Labels of {ITEMS:,} that one reference gives away, {classes:,} classes",
            f"{certain:.3g} for certain (the result alone {result[0]:.3g}; a published matrix {published[0]:,.0f}); "
            f"{guessed:.1f} guesses above chance (the result alone {result[1]:.1f})",
            "no more for certain than the result alone",
            certain <= result[0],
        )
