"""Stores whose labels are numbers or free text, and not classes."""

import pytest

from attest import labels
from provenance.errors import InputError
from provenance.tables import Reading
from tests.support.labels import pairs, table


def result(desk, done, said, metric):
    given = table(said, "prediction"), done.commitment, done.opening, desk.key, desk.path()
    return labels.reference_predictions(*given, metric=metric).result


def test_more_values_than_a_matrix_has_classes(desk):
    true = [n / 4 for n in range(100_100)]
    done = desk.commit(table(true))
    assert result(desk, done, [value + 0.5 for value in true], "rmse") == 0.5
    assert desk.verify(table([7.5, *true[1:]]), done).details["changed"] == ["0"]


def test_letter_case_tells_answers_apart_but_not_classes(desk):
    true = ["Paris", "paris", "Rome", "Oslo"]
    done = desk.commit(table(true))
    assert result(desk, done, ["Paris", "Paris", "Rome", "Oslo"], "exact_match") == 0.75
    assert desk.verify(table(["paris", "Paris", *true[2:]]), done).details["changed"] == ["0", "1"]
    for metric in ("accuracy", "top_5_accuracy", "multilabel_micro_f1"):
        with pytest.raises(InputError, match="differ only in letter case"):
            result(desk, done, true, metric)
    with pytest.raises(InputError, match="differ only in letter case"):
        desk.commit(table(["cat", "Cat", "dog", "dog"]))


@pytest.mark.parametrize(("mark", "cells"), [(",", "1,250.5 0.25 -3 1,255"), (".", "1.250,5 0,25 -3,0 1.255")])
def test_labels_with_a_mark_between_thousands(desk, mark, cells):
    store = Reading(table(cells.split()), thousands=mark)
    assert list(pairs(store).values()) == ["1250.5", "0.25", "-3", "1255"]
    assert result(desk, desk.commit(store), [1251.5, 1.25, -2, 1256], "mae") == 1


def test_a_total_below_fractions():
    with pytest.raises(InputError, match="a total"):
        pairs({"id": ["1", "2", "Total"], "label": [0.25, 1.5, 1.75]})
    assert pairs(table([0.25, 1.5]), id=None) == {"0": "0.25", "1": "1.5"}
