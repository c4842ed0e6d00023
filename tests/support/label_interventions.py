"""Seeded changes to the labels that a run used, and what each claim makes of them."""

import datetime
import random
import shutil
import tempfile
from collections import Counter
from fractions import Fraction
from pathlib import Path

import verifier
from attest import Run, labels
from attest.policy import sign_policy
from attest.signing import load_signer, new_key
from policies.policy import CLAIMS, Evaluation, Policy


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
    policy = Policy(expires=datetime.date(2099, 1, 1), evaluation=Evaluation(), **roles)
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
