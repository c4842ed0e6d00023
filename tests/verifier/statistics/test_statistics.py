"""The conformal family rule, and the tests of shot counts that rest on it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from provenance import feature_map, fidelity_kernel
from provenance.errors import InputError
from tests.support.kernels import rotated
from verifier import check_shots, conformal_p
from verifier.statistics.conformal import conformal_p_batch
from verifier.statistics.kernel_counts import check_repeats

TIED = arrays(float, st.tuples(st.integers(2, 12), st.integers(1, 4)), elements=st.integers(0, 4))


def each_in_turn(vectors):
    return np.array([conformal_p(np.delete(vectors, i, axis=0), vectors[i]) for i in range(len(vectors))])


def test_the_five_vectors_of_proposition_5c():
    vectors = np.array([(5, 3, 4), (4, 5, 3), (3, 4, 5), (2, 2, 2), (1, 1, 1)])
    assert each_in_turn(vectors).tolist() == [0.6, 0.6, 0.6, 0.8, 1.0]


@given(TIED)
def test_p_values_follow_the_definition_and_keep_every_level(vectors):
    scores = [max((vectors[:, s] < value).sum() for s, value in enumerate(vector)) for vector in vectors]
    found = each_in_turn(vectors)
    assert found.tolist() == [sum(other >= own for other in scores) / len(scores) for own in scores]
    assert all((found <= level).mean() <= level for level in found)


@given(TIED)
def test_a_batch_is_its_rows_taken_alone(vectors):
    audited = vectors[::-1] + 0.5 * (vectors % 2)
    assert conformal_p_batch(vectors, audited).tolist() == [conformal_p(vectors, row) for row in audited]


@pytest.mark.parametrize(
    ("calibration", "audited"), [([[1.0]], [np.nan]), ([[np.nan]], [1.0]), ([[1, 2]], [1]), (np.empty((0, 1)), [1])]
)
def test_nan_and_wrong_shapes_have_no_p_value(calibration, audited):
    with pytest.raises(InputError):
        conformal_p(calibration, audited)


def kernels(seed, rows=64):
    circuit, upper = feature_map("zz", 6), np.triu_indices(rows, 1)
    x = np.random.default_rng(seed).uniform(0, 2 * np.pi, (rows, 6))
    return fidelity_kernel(circuit, x)[upper], fidelity_kernel(rotated(0.10, circuit), x)[upper]


def test_honest_counts_are_held_at_about_the_level():
    random, (expected, _) = np.random.default_rng(1), kernels(0, rows=16)
    held = sum(not check_shots(random.binomial(256, expected), 256, expected, level=0.05).fits for _ in range(400))
    assert 8 <= held <= 33  # 20, within three standard deviations


def test_a_scaled_kernel_and_an_added_rotation_are_seen():
    random, scaled, turned = np.random.default_rng(2), 0, 0
    for seed in range(10):
        expected, other = kernels(seed)
        scaled += not check_shots(random.binomial(256, 0.95 * expected), 256, expected, level=0.05).fits
        turned += not check_shots(random.binomial(256, other), 256, expected, level=0.05).fits
    assert scaled >= 9
    assert turned >= 8


def test_counts_that_were_rounded_and_never_sampled_are_seen_at_the_default_level():
    expected, _ = kernels(0, rows=16)
    result = check_shots((256 * expected).round(), 256, expected)
    assert (result.fits, result.sensor, result.level) == (False, "calm", 0.001)


def test_one_wrong_entry_is_seen_without_simulation():
    expected, _ = kernels(0)
    counts = np.random.default_rng(0).binomial(256, expected)
    counts[expected.argmin()] = 40
    result = check_shots(counts, np.full(counts.shape, 256), expected)
    assert (result.fits, result.sensor, result.draws) == (False, "entry", 0)


def test_a_symmetric_matrix_counts_each_pair_once():
    random = np.random.default_rng(3)
    kernel = fidelity_kernel(feature_map("zz", 4), random.uniform(0, 2, (12, 4))).clip(0, 1)
    upper, held = np.triu_indices(12), 0
    for _ in range(200):
        counts = np.triu(random.binomial(256, kernel), 1)
        counts += counts.T + 256 * np.eye(12, dtype=int)
        result = check_shots(counts.tolist(), 256, kernel.tolist(), level=0.05)
        held += not result.fits
    assert held <= 18
    assert result == check_shots(counts[upper], 256, kernel[upper], level=0.05)
    for entry in (5, 5), (7, 2):  # neither the diagonal nor an edit below it is passed over
        edited = counts.copy()
        edited[entry] = (edited[entry] + 128) % 256
        assert not check_shots(edited, np.full((12, 12), 256), kernel).fits


def test_certain_outcomes_fit_only_themselves():
    assert check_shots([256, 0], 256, [1.0, 0.0]).p_value == 1
    assert not check_shots([255, 0], 256, [1.0, 0.0]).fits
    assert not check_shots([256, 1], 256, [1.0, 0.0]).fits


def test_the_p_value_is_reproducible_under_another_blas():
    expected, _ = kernels(3, rows=16)
    shots = np.random.default_rng(0).integers(100, 100_000, expected.shape)
    counts = np.random.default_rng(0).binomial(shots, expected)
    assert check_shots(counts, shots, expected) == check_shots(counts, shots, expected * (1 + 1e-15))


@pytest.mark.parametrize(
    "arguments",
    [([1], 2, [np.nan]), ([1], 2, [1.1]), ([3], 2, [0.5]), ([0.5], 2, [0.5]), ([0], 0, [0.5]), ([1, 1], 2, [0.5])],
)
def test_impossible_counts_are_refused(arguments):
    with pytest.raises(InputError):
        check_shots(*arguments)


def test_repeats_keep_the_level_under_drifting_noise_and_see_another_kernel():
    random, (expected, _) = np.random.default_rng(4), kernels(0, rows=16)
    noisy = random.binomial(256, random.normal(0.8, 0.02, (80, 1)) * expected + 0.003)
    results = [check_repeats(noisy[i], 256, np.delete(noisy, i, axis=0), level=0.05) for i in range(80)]
    assert sum(not result.fits for result in results) <= 4
    assert not check_repeats(noisy[0][::-1], 256, noisy[1:], level=0.05).fits


def test_few_repeats_raise_the_level_so_that_the_test_can_still_fire():
    honest = np.random.default_rng(5).binomial(256, 0.3, (19, 50))
    result = check_repeats(np.full(50, 200), 256, honest, level=0.001)
    assert (result.fits, result.level) == (False, 0.2)
    with pytest.raises(InputError, match="at least 19"):
        check_repeats(honest[0], 256, honest[1:])
