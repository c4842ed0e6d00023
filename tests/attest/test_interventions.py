import json

import numpy as np
import pytest

from attest.interventions import INTERVENTIONS, clustered
from provenance import circuit_digest, feature_map, fidelity_kernel
from provenance.metrics import confusion
from tests.support.audit import rows
from verifier.audit import Batch

X = np.random.default_rng(0).uniform(0, 6, (20, 3))


def names(*targets):
    return [name for name, each in INTERVENTIONS.items() if each.target in targets]


@pytest.mark.parametrize("name", names("labels", "features"))
def test_pure_seeded_and_confined_to_the_target(name):
    change, batch, untouched = INTERVENTIONS[name], rows(128), rows(128)
    first, second = change(batch, seed=3), change(batch, seed=3)
    for column in ("features", "labels"):
        assert np.array_equal(getattr(batch, column), getattr(untouched, column))
        assert np.array_equal(getattr(first, column), getattr(second, column))
        assert np.array_equal(getattr(first, column), getattr(batch, column)) == (column != change.target)
    assert (first.predictions is None) == (change.target == "features")


@pytest.mark.parametrize("classes", [2, 4])
def test_swaps_keep_what_they_promise(classes):
    batch = rows(128, classes=classes)
    for rate, pairs in ((0.02, 1), (0.05, 3), (0.10, 6)):
        prior, matrix = (INTERVENTIONS[name](batch, rate) for name in names("labels")[1:])
        assert (prior.labels != batch.labels).sum() == (matrix.labels != batch.labels).sum() == 2 * pairs
        assert sorted(prior.labels) == sorted(batch.labels)
        said = batch.predictions.astype(str)
        assert confusion(matrix.labels.astype(str), said) == confusion(batch.labels.astype(str), said)
    assert (INTERVENTIONS["label-flip"](batch, 1.0).labels != batch.labels).all()


def test_the_adaptive_attacker_spares_clusters():
    column = np.r_[np.full(7, 1.0), np.full(6, 2.0), np.arange(115.0) + 10]
    assert clustered(column[:, None])[:, 0].tolist() == [True] * 7 + [False] * 121
    moved = INTERVENTIONS["cluster-preserving-scaling"](Batch(column[:, None]), 0.5).features[:, 0]
    assert np.array_equal(moved, np.r_[column[:7], 1.5 * column[7:]])


@pytest.mark.parametrize("name", names("circuit"))
def test_only_honest_rewrites_keep_the_kernel(name):
    circuit = feature_map("zz", 3)
    changed = INTERVENTIONS[name](circuit)
    assert circuit_digest(changed) != circuit_digest(circuit) == circuit_digest(feature_map("zz", 3))
    same = np.allclose(fidelity_kernel(changed, X), fidelity_kernel(circuit, X), rtol=0, atol=1e-10)
    assert same == (INTERVENTIONS[name].role == "honest")


@pytest.mark.parametrize(
    ("name", "symmetric", "unit"),
    [
        ("asymmetric-edit", False, True),
        ("diagonal-erosion", True, False),
        ("psd-preserving-substitution", True, True),
        ("shot-emulation", True, True),
    ],
)
def test_kernel_edits(name, symmetric, unit):
    kernel = fidelity_kernel(feature_map("zz", 3), X)
    train, test = INTERVENTIONS[name]((kernel, kernel[:5]))
    assert 0 < np.abs(train - kernel).max() < 0.1 and test.shape == (5, 20)
    assert (np.array_equal(train, train.T), np.allclose(train.diagonal(), 1)) == (symmetric, unit)


def test_envelope_edit():
    assert json.loads(INTERVENTIONS["envelope-edit"](b'{"result":0.9}')) == {"result": 0.1}
