import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

from provenance.results.figures import cvar, extrapolate, extrapolate_range
from provenance.results.operators import from_pairs, to_pairs


@pytest.mark.parametrize("seed", range(20))
def test_bounds_hold_the_spectrum_and_values_are_the_diagonal(seed):
    rng = np.random.default_rng(seed)
    width, letters = int(rng.integers(1, 9)), list("IZ" if seed % 2 else "IXYZ")
    pairs = [("".join(rng.choice(letters, width)), rng.normal()) for _ in range(6)]
    operator, matrix = from_pairs(pairs), SparsePauliOp.from_list(pairs).to_matrix()
    spectrum = np.linalg.eigvalsh(matrix)
    assert operator.bounds[0] - 1e-9 <= spectrum[0] and spectrum[-1] <= operator.bounds[1] + 1e-9
    assert from_pairs(to_pairs(operator, width)).same(operator)
    assert not operator.diagonal or operator.spectrum(range(width)) == pytest.approx(np.diag(matrix).real)


def test_a_cvar_takes_part_of_the_shot_at_its_edge():
    assert cvar(np.array([3.0, 0, 1, 1]), 0.375) == pytest.approx(0.5 / 1.5)
    assert cvar(np.array([3.0, 0, 1, 1]), 1) == 1.25


@pytest.mark.parametrize("fit", ["linear", "richardson", "exponential"])
def test_the_range_of_an_extrapolation_holds_every_choice(fit):
    ranges = [(-0.9, -0.8), (-0.6, -0.5), (-0.4, -0.2)]
    low, high = extrapolate_range(fit, [1, 2, 4], ranges)
    choices = np.random.default_rng(1).uniform(*np.transpose(ranges), (200, 3))
    assert all(low <= extrapolate(fit, [1, 2, 4], list(values)) <= high for values in choices)
