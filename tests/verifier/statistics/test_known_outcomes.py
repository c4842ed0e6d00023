import math

import numpy as np
import pytest

from verifier.statistics.known_outcomes import of_distribution, subsets


@pytest.mark.parametrize("shots", [1, 10, 300])
@pytest.mark.parametrize("tied", [False, True])
def test_honest_counts_keep_the_level(shots, tied):
    """2,000 runs of 5 rows each. Tied rows turn the same random numbers into outcomes."""
    rng, level = np.random.default_rng(shots), 0.05
    ideal = np.tile(rng.dirichlet(np.full(8, 0.3), 5), (2000, 1))
    draws = rng.random((2000, 1 if tied else 5, shots)).repeat(5 if tied else 1, axis=1).reshape(-1, 1, shots)
    counts = np.diff((draws < ideal.cumsum(axis=1)[..., None]).sum(axis=2), prepend=0).astype(float)
    means = of_distribution(counts, ideal, 0.0, subsets(3, 1)).pooled(np.arange(10_000) // 5, tied=tied)
    assert ((means.surprise() > math.log(2 / level)).mean(axis=0) <= level).all()


def test_parities_are_those_of_their_bits():
    table, sets = np.random.default_rng(0).dirichlet(np.ones(32), 2), subsets(5, 2)
    odd = [[sum(outcome >> bit & 1 for bit in subset) % 2 for subset in sets] for outcome in range(32)]
    assert np.allclose(of_distribution(table, table, 0.0, sets).ideal[:, 3:], table @ odd)
