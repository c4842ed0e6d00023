"""Proposition 5, and what a calibration promises."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from attest.interventions import INTERVENTIONS
from policies.regimes import I_X, I_XF, I_XFM, I_XFY, I_YM
from provenance.errors import InputError, LimitError
from provenance.format.records import encode
from tests.support.audit import rows
from tests.support.plain_sensors import asymmetric
from verifier.audit import SENSORS, Auditor, Batch, Binding, Readings, calibrate
from verifier.audit.records import least_draws


def each_against_the_rest(vectors, level):
    others = np.array([np.delete(vectors, index, axis=0) for index in range(len(vectors))])
    return Readings(list(SENSORS.values())[: vectors.shape[1]], vectors, others, level)


def test_proposition_5c():
    readings = each_against_the_rest(np.array([(5, 3, 4), (4, 5, 3), (3, 4, 5), (2, 2, 2), (1, 1, 1)], float), 0.2)
    assert readings.p_values().tolist() == [0.6, 0.6, 0.6, 0.8, 1.0] and not readings.fired("conformal").any()
    pairs = zip(readings.clean, readings.values, strict=True)
    assert [asymmetric(clean, own[None], 0.2)[0] for clean, own in pairs] == [True, True, True, False, False]


@given(
    arrays(float, st.tuples(st.integers(2, 30), st.integers(1, 5)), elements=st.integers(0, 8), fill=st.nothing()),
    st.sampled_from([0.05, 0.1, 0.25, 0.5]),
)
def test_at_most_the_levels_share_of_any_set_fires(vectors, level):
    assert each_against_the_rest(vectors, level).fired("conformal").sum() <= int(level * len(vectors))


def test_one_sensor_fires_above_the_191st_of_200():
    readings = Readings([SENSORS["mmd"]], np.c_[[191.0, 191.5]], np.arange(1.0, 201)[None, :, None], 0.05)
    assert readings.fired("union").tolist() == readings.fired("conformal").tolist() == [False, True]


@given(st.integers(1, 13), st.sampled_from([0.01, 0.05, 0.07, 0.1, 0.3]))
def test_the_least_draws_are_just_enough_for_an_extreme_batch(sensors, level):
    def fires(draws):
        clean = np.eye(draws, sensors)[None]  # each sensor has its own most extreme draw
        clean = clean + np.linspace(0, 0.5, draws)[:, None]
        extreme = np.eye(1, sensors) * 9
        return Readings(list(SENSORS.values())[:sensors], extreme, clean, level).fired("conformal")[0]

    assert fires(least_draws(level, sensors)) and not fires(least_draws(level, sensors) - 1)


def test_false_actions_on_fresh_batches(disjoint):
    readings = disjoint.read([rows(32, seed) for seed in range(1, 1001)])
    for regime in (I_X, I_XF, I_YM, I_XFM, I_XFY):
        # One calibration's own rate has a standard deviation of 0.015.
        assert readings.within(regime).fired("conformal").mean() < 0.09
    assert readings.fired("union").mean() > 0.15


def test_a_small_pool_keeps_the_level_only_when_pooled():
    held = {"pooled": 0, "resampled": 0}
    for seed in range(60):
        pool, batch = Batch(rows(26, seed).features), Batch(rows(12, 1000 + seed).features)
        for design in held:
            calibration = calibrate(pool, 12, profile="paper", design=design, level=0.1, draws=59)
            held[design] += Auditor(calibration).read([batch]).fired("conformal")[0]
    assert held["pooled"] <= 10 and held["resampled"] > 20


def test_the_design_follows_the_data_and_the_verdict_says_where_it_fails(disjoint, pooled, paper):
    def warns(auditor, batch):
        return any("were not drawn alike" in text for text in auditor.audit(batch).blind_regions)

    assert [each.calibration.design for each in (disjoint, pooled)] == ["disjoint", "pooled"]
    assert disjoint.calibration.pool is None
    assert [warns(each, rows(32, 1)) for each in (disjoint, pooled, paper)] == [False, False, True]
    assert warns(pooled, rows(400)[:32])


def test_a_calibration_does_not_depend_on_row_order_or_spelling():
    pool = rows(100)
    other = replace(pool, labels=[f" {label}.0" for label in pool.labels])[np.arange(100)[::-1]]
    assert encode(calibrate(pool, 16)) == encode(calibrate(other, 16))


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"draws": 198}, InputError, "at least 199"),
        ({"level": 0.01, "draws": 200}, InputError, "at least 999"),
        ({"level": 1e-6}, LimitError, "past the limit"),
        ({"level": float("nan")}, InputError, "between 0 and 1"),
        ({"size": 51}, InputError, "at least 102 clean rows"),
        ({"size": 2}, InputError, "at least 8 rows"),
        ({"design": "disjoint"}, InputError, "need 3,200 rows"),
        ({"design": "other"}, InputError, "no design"),
        ({"profile": "other"}, InputError, "no profile"),
        ({"reference": rows(15)}, InputError, "has 15 rows"),
        ({"known": rows(50, classes=3)}, InputError, "same columns"),
    ],
)
def test_bad_settings(settings, error, message):
    with pytest.raises(error, match=message):
        calibrate(rows(100), **{"size": 16, **settings})


def test_what_does_not_fit_is_refused(pooled):
    batch = rows(32, 1)
    for misfit in (rows(33), rows(32, columns=5), replace(batch, labels=None), replace(batch, scores=None)):
        with pytest.raises(InputError, match="The calibration"):
            pooled.audit(misfit, response="P2")
    bound = calibrate(rows(100), 16, profile="paper", binding=Binding("a" * 64, "b" * 64))
    for binding in (None, Binding("c" * 64, "b" * 64), Binding("a" * 64, "c" * 64)):
        with pytest.raises(InputError, match=r"model a{12}|preprocessing b{12}"):
            Auditor(bound, binding)


@pytest.mark.parametrize("design", ["disjoint", "pooled"])
def test_responses(request, design):
    auditor, clean = request.getfixturevalue(design), rows(32, 1)
    flipped = INTERVENTIONS["label-flip"](clean, 0.3)

    def decisions(batch, regime):
        return "".join(auditor.audit(batch, regime, f"P{number}").decision[0] for number in (0, 2, 3))

    assert [decisions(clean, "joint"), decisions(flipped, "joint")] == ["aaa", "ahh"]
    assert decisions(clean, "predictions") == decisions(flipped, "predictions") == "aah"
    verdict = auditor.audit(flipped)
    assert "label_surprise" in verdict.findings[0].message and "mmd" not in verdict.findings[0].message
    assert set(verdict.claims.values()) == set(auditor.audit(clean).claims.values()) == {"unverified"}


def test_an_unseen_class_is_held(disjoint):
    batch = rows(32, 1)
    verdict = disjoint.audit(replace(batch, labels=["cat"] * 6 + batch.labels[6:].tolist()))
    assert verdict.decision == "hold" and any("'cat'" in text for text in verdict.blind_regions)


def test_trusted_references_block_under_every_response(disjoint):
    clean = replace(rows(32, 3), ids=np.arange(32))
    assert set(disjoint.audit(clean[::-1], "trusted", trusted=clean).claims.values()) == {"certified"}
    expected = {"confusion-preserving-swap": "ccv", "label-flip": "vvv"}
    for change, claims in expected.items():
        for response in ("P0", "P3"):
            verdict = disjoint.audit(INTERVENTIONS[change](clean, 0.2), "trusted", response, trusted=clean)
            assert (verdict.decision, "".join(status[0] for status in verdict.claims.values())) == ("block", claims)
    with pytest.raises(InputError, match="trusted copy"):
        disjoint.audit(clean, "trusted")
