"""Digests, the encoding and the SVM, held against scikit-learn and their own definitions."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.decomposition import TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from attest.pipeline.training import train
from provenance import array_digest, kernel_digest
from provenance.errors import InputError
from provenance.format.arrays import dump_array, load_array
from provenance.pipeline import svm
from provenance.pipeline.encoding import encode_tables
from provenance.pipeline.records import Preprocessing
from provenance.pipeline.rows import stratified

matrices = arrays(np.float64, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e9, 1e9))


@given(matrices)
def test_a_digest_depends_on_values_and_shape_alone(matrix):
    digest = kernel_digest(matrix)
    strided = np.repeat(matrix, 2, axis=1)[:, ::2]
    for same in (np.asfortranarray(matrix), matrix.astype(">f8"), strided, matrix.tolist(), matrix + 0j):
        assert array_digest(same) == digest
    assert array_digest(load_array(dump_array(matrix.astype(">f8")), "file")) == digest
    assert array_digest(matrix.ravel()) != digest
    matrix.flat[-1] = np.nextafter(matrix.flat[-1], np.inf)
    assert kernel_digest(matrix) != digest


@pytest.mark.parametrize("kernel", [[[np.nan]], [[1, np.inf]], [1.0], [["1"]], [[2**53 + 1]]])
def test_what_is_no_kernel_is_refused(kernel):
    with pytest.raises(InputError):
        kernel_digest(kernel)


@given(st.lists(st.sampled_from("aaaabbc"), min_size=3, max_size=80), st.integers(3, 40), st.integers(0, 9))
def test_a_stratified_sample(classes, size, seed):
    ids = [str(row) for row in range(len(classes))]
    rows = stratified(ids, classes, size, seed)
    drawn = Counter(classes[row] for row in rows)
    assert len(rows) == min(size, len(ids)) and drawn.keys() == set(classes)
    assert all(abs(drawn[name] - count * len(rows) / len(ids)) <= 2 for name, count in Counter(classes).items())
    assert {ids[row] for row in rows} == {ids[::-1][row] for row in stratified(ids[::-1], classes[::-1], size, seed)}


def columns(values):
    return {
        "id": range(len(values)),
        **{f"x{i}": c for i, c in enumerate(values.T)},
        "label": np.arange(len(values)) % 2,
    }


def test_the_encoding_is_scikit_learns():
    values = np.random.default_rng(0).normal(size=(60, 6)) * [100, 30, 10, 3, 1, 1]
    values[3, 0], values[50, 1] = np.nan, np.inf
    found = encode_tables(columns(values[:40]), columns(values[40:]), Preprocessing("id", "label", None, [], 3, 20, 0))
    values[50, 1] = np.nan
    filled = SimpleImputer(strategy="median").fit(values[:40]).transform(values)
    projected = TruncatedSVD(3, algorithm="arpack", random_state=0).fit(filled[:40]).transform(filled)
    kept = [int(item) for item in found.fitted.train.ids]
    expected = MinMaxScaler((0, 2 * np.pi)).fit(projected[kept]).transform(projected)
    np.testing.assert_allclose(found.fitted.train.features, expected[kept], atol=1e-9)
    np.testing.assert_allclose(found.batch.features, expected[40:], atol=1e-9)


def test_directions_that_rounding_would_choose_are_refused():
    table = columns(np.tile(np.eye(3), (4, 1)))
    with pytest.raises(InputError, match="determines only 0 of 2"):
        encode_tables(table, table, Preprocessing("id", "label", None, [], 2, 8, 0))


@given(st.integers(0, 10**6), st.integers(2, 4), st.sampled_from([1e-3, 0.1, 1.0, 100.0]), st.booleans())
def test_training_gives_the_optimum_and_scikit_learns_predictions(seed, classes, c, repeats):
    rng = np.random.default_rng(seed)
    rows, labels = rng.normal(size=(30, 2)), [str(row % classes) for row in range(20)]
    if repeats:
        rows[:7] = rows[7:14]
    square, cross = rbf_kernel(rows[:20]), rbf_kernel(rows[20:], rows[:20])
    model = train(square, labels, c)
    for machine, (_, signs) in zip(model.machines, svm.class_pairs(labels), strict=True):
        assert svm.distance_from_optimum(svm.solver_kernel(square), signs, machine, c) <= svm.OPTIMALITY
    clear = np.abs(svm.decision_values(model, cross)).min(axis=1) > 1e-6
    expected = SVC(C=c, kernel="precomputed", tol=1e-9).fit(square, labels).predict(cross)
    found = np.array(svm.predict(model, cross, list("abcdefghij")).labels)
    assert found[clear].tolist() == expected[clear].tolist()
