"""The metrics of scores and of numbers, in arrays."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from provenance.errors import InputError
from provenance.metrics import lists
from provenance.metrics.answers import Answers, class_order
from provenance.text import some

Floats = NDArray[np.float64]
Places = NDArray[np.intp]

EPSILON = float(np.finfo(np.float64).eps)
SUM_SLACK = 0.02
"""How far probabilities that were saved with few digits may sum from 1. They are then scaled to it."""


def roc_auc(answers: Answers) -> float:
    """The chance that an item of the second class outscores one of the first. A tie counts half."""
    second, scores = _is_second(answers.labels, "roc_auc"), np.asarray(answers.scores, dtype=float)
    negatives, positives = np.sort(scores[~second]), np.sort(scores[second])
    twice_won = (
        np.searchsorted(negatives, positives, "left").sum() + np.searchsorted(negatives, positives, "right").sum()
    )
    return int(twice_won) / (2 * len(negatives) * len(positives))


def log_loss(answers: Answers) -> float:
    if answers.by_class:
        table, true = _by_class(answers.labels, answers.by_class)
    else:
        scores = np.asarray(answers.scores, dtype=float)
        second = _is_second(answers.labels, "log_loss", ", or give a column of probabilities for each class")
        table, true = np.column_stack([1 - scores, scores]), second.astype(np.intp)
    if table.min() < 0 or table.max() > 1:
        raise InputError("log_loss needs probabilities, and some of the scores lie outside 0 to 1.")
    sums = table.sum(axis=1)
    if (off := np.abs(sums - 1) > SUM_SLACK).any():
        raise InputError(
            f"For {int(off.sum()):,} of the items the probabilities do not sum to 1, as log_loss needs. "
            f"Those of one sum to {sums[off][0]:.4g}."
        )
    return _mean(-np.log(np.clip(table[np.arange(len(true)), true] / sums, EPSILON, 1 - EPSILON)))


def top(answers: Answers, k: int) -> float:
    """From a score for each class, where a tie goes to the later class; or else from a list of guesses, best first."""
    if not answers.by_class:
        return lists.top(answers, k)
    table, true = _by_class(answers.labels, answers.by_class)
    own = table[np.arange(len(true)), true][:, None]
    ahead = (table > own) | ((table == own) & (np.arange(table.shape[1]) > true[:, None]))
    return float((ahead.sum(axis=1) < k).mean())


def rmse(answers: Answers) -> float:
    return float(np.sqrt(_squared(_numbers(answers.labels) - np.asarray(answers.scores))))


def mae(answers: Answers) -> float:
    return _mean(np.abs(_numbers(answers.labels) - np.asarray(answers.scores)))


def r2(answers: Answers) -> float:
    true = _numbers(answers.labels)
    residual, spread = _squared(true - np.asarray(answers.scores)), _squared(true - _mean(true))
    return 1 - residual / spread if spread else float(not residual)


def _squared(values: Floats) -> float:
    with np.errstate(over="ignore"):
        return _mean(np.square(values))


def _mean(values: Floats) -> float:
    """Sorted, so that the order of the rows cannot change a bit of it."""
    with np.errstate(over="ignore"):
        return float(np.sort(values).mean())


def _numbers(labels: Sequence[str]) -> Floats:
    try:
        return np.fromiter(map(float, labels), float, len(labels))
    except ValueError:
        raise InputError("This metric needs labels that are numbers, with a decimal point if any.") from None


def _is_second(labels: Sequence[str], metric: str, advice: str = "") -> NDArray[np.bool_]:
    classes = class_order(labels)
    if len(classes) != 2:
        raise InputError(
            f"{metric} needs labels of two classes; found {len(classes)}. Name a class with --positive{advice}."
        )
    return np.fromiter(map(classes[1].__eq__, labels), bool, len(labels))


def _by_class(labels: Sequence[str], columns: Mapping[str, Sequence[float]]) -> tuple[Floats, Places]:
    """The scores with classes in order, and the column of each item's true class."""
    place = {name: index for index, name in enumerate(class_order(columns))}
    lists.check_numbering(set(labels), set(place))
    if missing := class_order(set(labels) - place.keys()):
        raise InputError(f"The predictions have no column for the classes {some(missing)}. Name each for its class.")
    table = np.array([columns[name] for name in place], dtype=float).T
    return table, np.fromiter(map(place.__getitem__, labels), np.intp, len(labels))
