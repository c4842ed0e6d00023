"""Predictions that are chosen so that the digits of one result spell out labels."""

import math
import random

import pytest

from attest import labels
from attest.labels.ledger import Ledger
from provenance.labels.precision import rounded
from tests.support.labels import table
from verifier.labels import verify_result
from verifier.toolkit import open_commitment, principals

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


@pytest.fixture
def check(desk):
    def decide(true, said, reported, signing, **options):
        done, given, out = desk.commit(table(true)), table(said, "prediction"), desk.path()
        labels.reference_predictions(given, done.commitment, done.opening, desk.key, out, **signing)
        return [verify_result(each, out, given, done.commitment, desk.trust, **options).decision for each in reported]

    return decide


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_an_error_in_a_tiny_unit_keeps_its_digits(check, metric):
    true = [0.0001, 0.0002, 0.0003]
    said = [value + 0.0000412345 for value in true]
    reported = [0.0000412345, 0.00004123, 0.00004, 0.00001, 0]
    assert check(true, said, reported, {"metric": metric}) == ["allow", "allow", "block", "block", "block"]


def test_a_coarse_reference_confirms_no_finer_result(check):
    given = "1" * 51 + "0" * 49, "1" * 100
    assert check(*given, ["0.99", "1", "0.2"], {"metric": "accuracy", "decimals": 0}) == ["hold", "hold", "block"]
    assert check(*given, ["0.51", "0.514"], {"metric": "accuracy", "decimals": 2}) == ["allow", "hold"]
    assert check(*given, ["0.514"], {"metric": "accuracy", "decimals": 2}, materiality=0.01) == ["allow"]


def test_many_answers_with_no_cap_are_warned_of(desk, caplog):
    done = desk.commit(table("10"))
    ledger = Ledger(done.opening, open_commitment(done.commitment.read_bytes(), principals(desk.trust), "v1"))
    ledger.charge(("entry", n) for n in range(50))
    assert not caplog.text
    ledger.charge([("entry", 50)])
    assert "51 answers" in caplog.text
