"""The lattice of views, and Lemma 1 and Propositions 1 to 3 as properties."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.regimes import I_M, I_X, I_XF, I_XFM, I_XFY, I_YM, REGIMES, TRUSTED, regime_name
from policies.responses import RESPONSES, response_name
from provenance.errors import InputError
from provenance.metrics import METRICS, score
from verifier.audit import Batch, view

VIEWS = (I_X, I_XF, I_YM, I_M, I_XFM, I_XFY)
CLASSES = ("0", "1", "2")


@st.composite
def changes(draw, columns=("features", "predictions", "labels")):
    """A small batch, and another with some columns shuffled or drawn again. Few values, so views often agree."""
    size = draw(st.integers(1, 5))
    column = st.lists(st.integers(0, 2), min_size=size, max_size=size)
    before = {name: draw(column) for name in ("features", "predictions", "labels")}
    after = before | {name: draw(st.just(before[name]) | st.permutations(before[name]) | column) for name in columns}
    return [Batch(np.c_[each["features"]], each["predictions"], each["labels"]) for each in (before, after)]


def blind(regime, pair):
    return view(pair[0], regime, CLASSES) == view(pair[1], regime, CLASSES)


def test_order():
    assert I_X <= I_XF <= I_XFM <= I_XFY <= TRUSTED and I_YM <= I_XFY
    assert not I_YM <= I_XF and not I_X <= I_YM and not I_XFY <= I_XF | I_YM
    assert (I_XF | I_YM) & I_X == I_X and str(I_XFY & I_XFM) == "I_XFM"


def test_coverage_and_responses():
    coverage = {name: "".join(each[0] for each in regime.coverage.values()) for name, regime in REGIMES.items()}
    assert coverage == {"I_X": "snn", "I_XF": "ssn", "I_Ym": "nnn", "I_XFY": "sss", "I_XFY*": "see"}
    for name, held in {"P0": "aaaa", "P1": "ahah", "P2": "ahah", "P3": "hhah"}.items():
        cases = itertools.product((I_XF, I_XFY), (False, True))
        assert "".join(RESPONSES[name].decide(fired, regime.coverage)[0] for regime, fired in cases) == held


def test_names():
    assert [regime_name(text) for text in ("Joint", "i_ym", "trusted")] == ["I_XFY", "I_Ym", "I_XFY*"]
    assert [response_name(text) for text in ("p1", "Full-Coverage")] == ["P1", "P3"]
    for parse in (regime_name, response_name):
        with pytest.raises(InputError, match="Choose from"):
            parse("P4")


@settings(max_examples=150)
@given(changes())
def test_propositions_1_and_2(pair):
    hidden = {regime: blind(regime, pair) for regime in VIEWS}
    for one, other in itertools.permutations(VIEWS, 2):
        assert hidden[one] or not (one <= other and hidden[other])
        assert blind(one | other, pair) == (hidden[one] and hidden[other])


@settings(max_examples=150)
@given(changes(columns=["labels"]))
def test_label_changes_corollary_1_and_proposition_3(pair):
    assert blind(I_X, pair) and blind(I_XF, pair)
    assert blind(I_YM, pair) == (sorted(pair[0].labels) == sorted(pair[1].labels))
    for metric in (name for name, each in METRICS.items() if each.follows_from_matrix):
        before, after = (score(metric, each.labels.astype(str), each.predictions.astype(str)) for each in pair)
        assert before == after or not (blind(I_M, pair) or blind(I_XFY, pair))


@given(changes(), st.randoms())
def test_a_view_is_a_multiset(pair, random):
    order = np.array(random.sample(range(len(pair[0])), len(pair[0])))
    assert all(blind(regime, [pair[0], pair[0][order]]) for regime in VIEWS)


def test_a_view_holds_nothing_that_its_regime_hides():
    batch = Batch([[1.0], [2.0]], [0, 1], [1, 1], [0.2, 0.7])
    shown = {
        str(regime): {
            name for name, value in vars(view(batch, regime, CLASSES)).items() if np.ndim(value) and len(value)
        }
        for regime in (I_X, I_YM, I_XFM)
    }
    assert shown == {
        "I_X": {"members", "features"},
        "I_Ym": {"counts"},
        "I_XFM": {"members", "features", "predictions", "scores", "counts", "confusion"},
    }


def test_c1_only_the_items_show_a_swap_among_equal_predictions():
    batch = Batch(np.c_[[0, 1, 2, 3]], [1, 1, 0, 0], [1, 0, 0, 0])
    pair = batch, replace(batch, labels=[0, 1, 0, 0])
    assert blind(I_XFM, pair) and not blind(I_XFY, pair)
