"""Counts that are leant towards the labels, by an operator who knows every check."""

import numpy as np
import pytest

from attest import sign_policy
from attest.demo import Demo, breast_cancer
from tests.support.jobs import found
from tests.support.projects import edit
from tests.support.steering import Steering
from verifier import verify


@pytest.fixture(scope="module")
def steering(tmp_path_factory):
    """At a level of 1 in 50, so that the custodian needs few repeats."""
    demo = Demo.create(tmp_path_factory.mktemp("steering") / "demo", breast_cancer(b"steering" * 8), 256)
    edit(demo.folder / "policy.toml", "\n[tolerances]", "\n[tolerances]\nlevel = 0.02")
    sign_policy(demo.folder / "policy.toml", demo.key("owner"), demo.folder / "policy.layout", force=True)
    return Steering(demo)


def checks(verdict):
    return {finding.check for finding in verdict.findings}


def test_honest_counts_are_allowed_when_signed_again(steering, tmp_path):
    verdict = steering.verdict(steering.draw(np.random.default_rng(0)), tmp_path / "run")
    assert verdict.decision == "allow" and {"decision_values", "luck"} <= {each.check for each in verdict.passed}


def test_one_decision_value_that_is_pushed_far_holds(steering, tmp_path):
    verdict = steering.verdict(steering.draw(np.random.default_rng(0), evaluation=7), tmp_path / "run")
    found(verdict, "hold", "counts of the evaluation kernel move the decision value")


def test_a_training_kernel_that_is_pushed_far_holds(steering, tmp_path):
    verdict = steering.verdict(steering.draw(np.random.default_rng(0), training=12), tmp_path / "run")
    found(verdict, "hold", "counts of the training kernel move the decision value")


def test_many_small_pushes_are_seen_by_the_custodian_alone(steering, tmp_path):
    random = np.random.default_rng(0)
    tries = (steering.draw(random, training=1.5, evaluation=2) for _ in range(20))
    unseen = (counts for counts in tries if steering.fits_decisions(counts) and steering.fits_kernel(counts))
    verdict = steering.verdict(max(unseen, key=steering.score), tmp_path / "run")
    assert checks(verdict) == {"luck"} and "certified" not in verdict.claims.values()


def test_with_an_unpinned_batch_no_claim_is_certified(steering):
    demo = steering.demo
    text = (demo.folder / "policy.toml").read_text().replace("# pin_batch = true", "pin_batch = false")
    (demo.folder / "loose.toml").write_text(text)
    sign_policy(demo.folder / "loose.toml", demo.key("owner"), demo.folder / "loose.layout")
    verdict = verify(demo.run, demo.folder / "loose.layout", demo.trust["trust"])
    found(verdict, "hold", "nothing pins the rows")
    assert "certified" not in verdict.claims.values()
