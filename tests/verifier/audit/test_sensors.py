from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import ks_2samp
from sklearn.ensemble import RandomForestClassifier

from attest.interventions import INTERVENTIONS
from policies.regimes import I_X, I_XF, I_XFM, I_YM
from provenance.errors import InputError, LimitError
from tests.support import plain_sensors as plain
from tests.support.audit import rows
from verifier.audit import PROFILES, Auditor, Batch, calibrate, distances, forest, sensor

pytestmark = pytest.mark.filterwarnings("ignore:ks_2samp")


@pytest.mark.parametrize(("size", "digits"), [(9, 0), (32, 1), (203, 9)])
def test_the_ten_agree_with_scipy(size, digits):
    def tied(count, seed):
        batch = rows(count, seed)
        return replace(batch, features=np.c_[batch.features.round(digits), np.full(count, 3.0)])

    reference, batches = tied(size, 1), [tied(size, seed) for seed in range(2, 6)]
    batches.append(replace(batches[0], features=batches[0].features + 0.7))
    given = {"profile": "paper", "design": "resampled", "reference": reference, "known": reference}
    ours = Auditor(calibrate(tied(size + 1, 0), size, level=0.5, draws=19, **given)).read(batches).values
    np.testing.assert_allclose(ours, [plain.ten_sensors(reference, batch) for batch in batches], atol=1e-12)


@given(st.integers(2, 40).flatmap(lambda n: arrays(float, (2, n), elements=st.integers(0, 6), fill=st.nothing())))
def test_ks_with_ties(pair):
    rejected = distances.ks_rejects(pair[0], pair[1], np.arange(pair.shape[1])[None])[0]
    assert rejected == (ks_2samp(*pair).pvalue < 0.05)


def test_known_values():
    assert distances.jsd(np.array([128, 128]), np.array([129, 127])) == pytest.approx(7.6295303528e-06, rel=1e-9)
    inside = np.linspace(0, 1, 128)
    assert distances.histogram_jsd(inside, inside[None] + 10)[0] > 0.6


def test_the_stored_forest_votes_as_scikit_learn_does():
    train, test = rows(300, classes=3), rows(200, 1, classes=3)
    inputs = [forest.inputs_of(each.features[:, 1:], each.predictions, None) for each in (train, test)]
    theirs = RandomForestClassifier(forest.TREES, max_leaf_nodes=forest.LEAVES, random_state=5)
    pairs = zip(forest.grow(inputs[0], train.labels, 5), theirs.fit(inputs[0], train.labels).estimators_, strict=True)
    assert all(np.array_equal(ours.votes(inputs[1]), tree.predict(inputs[1])) for ours, tree in pairs)


def test_a_tree_with_a_loop_is_refused():
    with pytest.raises(ValueError, match="children"):
        forest.Tree([0], [0], [0], [0.0], [0])


@pytest.mark.parametrize("design", ["disjoint", "pooled"])
@pytest.mark.parametrize(
    ("change", "regime"),
    [("label-flip", I_X), ("label-flip", I_XF), ("prior-preserving-flip", I_YM), ("confusion-preserving-swap", I_XFM)],
)
def test_no_response_in_a_blind_region(request, design, change, regime):
    auditor, clean = request.getfixturevalue(design), rows(32, 3)
    changed = INTERVENTIONS[change](clean, 0.3)[np.arange(32)[::-1]]
    assert (changed.labels[::-1] != clean.labels).any()
    before, after = (auditor.read([batch], regime) for batch in (clean, changed))
    assert np.array_equal(before.values, after.values)
    if design == "disjoint" or regime != I_XFM:  # a run's labels are stand-ins, placed from M alone
        assert np.array_equal(before.clean, after.clean)


def test_readings_do_not_depend_on_company(disjoint):
    batches = [rows(32, seed) for seed in range(5)]
    alone = np.vstack([disjoint.read([batch]).values for batch in batches])
    np.testing.assert_allclose(disjoint.read(batches).values, alone, rtol=1e-12)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_label_sensors_see_what_the_ten_miss(classes):
    pool, flip = rows(1500, classes=classes), INTERVENTIONS["prior-preserving-flip"]
    batches = [flip(rows(64, seed, classes), 0.07, seed) for seed in range(1, 41)]
    ten, ours = (Auditor(calibrate(pool, 64, profile=name, design="resampled")) for name in ("paper", "default"))
    assert ours.read(batches).fired("conformal").mean() > 0.9 > ten.read(batches).fired("conformal").mean()


def test_novelty_sees_rows_torn_apart(disjoint):
    batch = rows(32, 4)
    torn = batch.features.copy()
    torn[:, 1] = torn[::-1, 1]  # every column keeps its values
    before, after = (disjoint.read([each], I_X).summary() for each in (batch, Batch(torn)))
    assert after["feature_jsd"] == before["feature_jsd"] and after["ks_rate"] == before["ks_rate"]
    assert after["novelty"]["p_value"] < 0.01 < before["novelty"]["p_value"]


def test_own_sensor():
    @sensor("largest", "features")
    def largest(reference, batch):
        assert batch.features.shape == reference.features.shape == (16, 4) and not len(batch.labels)
        return batch.features.max() - reference.features.max()

    calibration = calibrate(rows(300), 16, sensors=[largest], design="resampled")
    assert calibration.sensors == [*PROFILES["default"], "largest"] and calibration.draws == 219
    batch = rows(16, 1)
    batch.features[0, 3] = 50
    assert "largest" in Auditor(calibration, sensors=[largest]).audit(batch).findings[0].message
    with pytest.raises(InputError, match="largest"):
        Auditor(calibration)
    with pytest.raises(InputError, match="built-in"):
        calibrate(rows(300), 16, sensors=[replace(largest, name="mmd")])
    with pytest.raises(LimitError, match="no finite reading"):
        calibrate(rows(300), 16, sensors=[sensor("broken", "joint")(lambda *_: np.nan)])


@pytest.mark.parametrize("design", ["disjoint", "pooled"])
def test_huge_values_are_never_allowed(request, design):
    batch = rows(32, 1)
    with pytest.raises(LimitError):
        request.getfixturevalue(design).audit(replace(batch, features=batch.features * 1e200))
