"""The two-sample test: its level on honest repeats, and what it sees."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from verifier.statistics.two_samples import NoiseTest


def p_of_counts(first, second, independent=True):
    test = NoiseTest()
    test.counts(["job"] * len(first), np.asarray(first), np.asarray(second), independent=independent)
    return test.p_value


def p_of_shots(first, second):
    test, width = NoiseTest(), first.shape[1]
    packed = (np.packbits(np.pad(bits, ((0, 0), (-width % 8, 0))), axis=1)[None] for bits in (first, second))
    test.shots(["job"], *packed, [width])
    return test.p_value


@pytest.mark.parametrize(("rows", "outcomes", "shots"), [(1, 2, 10), (1, 64, 1000), (200, 2, 1), (100, 4, 256)])
def test_honest_repeats_keep_the_level(rows, outcomes, shots):
    random = np.random.default_rng(rows + outcomes)
    chances = random.dirichlet(np.full(outcomes, 0.3), rows)
    found = np.array([p_of_counts(*(random.multinomial(n, chances) for n in (shots, 3 * shots))) for _ in range(300)])
    assert (found <= 0.1).mean() <= 0.1
    assert (found <= 0.001).sum() == 0


def test_the_level_holds_exactly_for_one_coin():
    tables = list(itertools.product(range(21), range(31)))
    found = np.array([p_of_counts([[a, 20 - a]], [[b, 30 - b]]) for a, b in tables])
    for chance, level in itertools.product((0.02, 0.2, 0.5), (0.3, 0.01, 1e-4)):
        weights = np.array([binom.pmf(a, 20, chance) * binom.pmf(b, 30, chance) for a, b in tables])
        assert 0 < weights[found <= level].sum() <= level


@pytest.mark.parametrize("fault", ["one entry", "a common shift", "scattered shifts"])
def test_changes_to_a_kernel_are_seen(fault):
    random = np.random.default_rng(1)
    kernel = random.uniform(0.1, 0.9, 5000)
    changed = {
        "one entry": np.r_[(kernel[0] + 0.5) % 1, kernel[1:]],
        "a common shift": 0.985 * kernel,
        "scattered shifts": kernel + random.choice([-0.025, 0.025], 5000),
    }[fault]
    first, honest, other = (random.multinomial(256, np.c_[k, 1 - k]) for k in (kernel, kernel, changed))
    assert p_of_counts(first, other) < 0.001 < p_of_counts(first, honest)


def test_a_rare_outcome_is_seen():
    assert p_of_counts([[500, 0, 0, 500]], [[485, 25, 0, 490]]) < 0.001


@pytest.mark.parametrize("fault", ["a biased bit", "two bits tied", "another peak"])
def test_changes_among_156_bits_are_seen(fault):
    random = np.random.default_rng(2)
    first, honest, other = random.integers(0, 2, (3, 2000, 156), dtype=np.uint8)
    if fault == "a biased bit":
        other[:, 77] = random.random(2000) < 0.62
    elif fault == "two bits tied":
        other[:600, 150] = other[:600, 151]
    else:
        other[:80] = other[0]
    assert p_of_shots(first, other) < 0.001 < p_of_shots(first, honest)


@given(st.lists(st.tuples(*[st.integers(0, 10**6)] * 4), min_size=1, max_size=5))
def test_equal_counts_are_never_different(rows):
    assert p_of_counts(rows, rows) > 0.001


@pytest.mark.parametrize(("rows", "outcomes", "shots"), [(1, 256, 3000), (3000, 2, 100), (300, 16, 500)])
def test_runs_that_share_their_random_numbers_are_not_different(rows, outcomes, shots):
    random = np.random.default_rng(rows)
    chances = random.dirichlet(np.full(outcomes, 5), rows)
    shared = random.multinomial(shots, chances)
    assert p_of_counts(shared, shared) == 1
    assert p_of_counts(shared, shared + random.multinomial(shots // 20, chances)) > 0.1
