"""Predictions that are chosen so that the digits of one result spell out labels."""

import math
import random

import pytest

from attest import labels
from provenance.labels.precision import rounded
from tests.support.labels import table

ITEMS, ASKED = 1000, 36


@pytest.fixture
def store(desk):
    true = random.Random(3).choices((0, 1), k=ITEMS)
    done = desk.commit(table(true))

    def result(scores, **options):
        given = table(scores, "score"), done.commitment, done.opening, desk.key, desk.path()
        return labels.reference_predictions(*given, **options).result

    return true, result


def run_of_right_guesses(total, weights, true):
    """Each weight is twice the next, so the total is a binary number. How many of its digits are right, in a row."""
    bits = f"{max(round(total / weights[-1]), 0):0{len(weights)}b}"
    return next((place for place, bit in enumerate(bits) if int(bit) != true[place]), len(weights))


def test_the_attack_on_log_loss(store):
    """Whitehill's: item i costs a weight of its own more if its label is 1, and the others cost the same either way."""
    true, result = store
    weights = [32 / 2**place for place in range(ASKED)]
    scores = [1 / (1 + math.exp(weight)) for weight in weights] + [0.5] * (ITEMS - ASKED)
    if_all_zero = -math.fsum(math.log1p(-score) for score in scores)

    def learnt(**options):
        return run_of_right_guesses(result(scores, metric="log_loss", **options) * ITEMS - if_all_zero, weights, true)

    assert learnt(decimals=15) == ASKED
    assert learnt() <= 12


def test_huge_predictions_buy_no_digits(store):
    true, result = store
    weights = [2.0 ** (ASKED + 4 - place) for place in range(ASKED)]
    scores = [-weight for weight in weights] + [0.5] * (ITEMS - ASKED)
    published = result(scores, metric="rmse")
    assert len(f"{published:.0f}".rstrip("0")) <= 5
    assert published == result(scores[:ASKED] + true[ASKED:], metric="rmse")


@pytest.mark.parametrize(("items", "decimals"), [(4, 4), (1000, 4), (1001, 5), (10**7, 8)])
def test_one_item_shows(items, decimals):
    assert rounded(1 / 3, items)[1] == decimals
    assert rounded(1 - 1 / items, items)[0] < 1
