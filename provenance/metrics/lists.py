"""The metrics of answers that are lists: several labels for an item, or ranked guesses at its one label."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from provenance.errors import InputError
from provenance.metrics.answers import Answers
from provenance.text import some

SEPARATORS = ";|,"


def micro_f1(answers: Answers) -> float:
    pairs = list(_sets(answers))
    hits = sum(count * len(true & said) for true, said, count in pairs)
    return 2 * hits / max(sum(count * (len(true) + len(said)) for true, said, count in pairs), 1)


def macro_f1(answers: Answers) -> float:
    hits, sizes = Counter[str](), Counter[str]()
    for true, said, count in _sets(answers):
        for totals, labels in ((hits, true & said), (sizes, true), (sizes, said)):
            totals.update(dict.fromkeys(labels, count))
    return math.fsum(2 * hits[label] / size for label, size in sizes.items()) / max(len(sizes), 1)


def samples_f1(answers: Answers) -> float:
    shares = (count * 2 * len(true & said) / max(len(true) + len(said), 1) for true, said, count in _sets(answers))
    return math.fsum(shares) / len(answers.labels)


def top(answers: Answers, k: int) -> float:
    guesses = _guesses(answers.predictions, set(answers.labels))
    pairs = zip(answers.labels, answers.predictions, strict=True)
    return sum(true in guesses[said][:k] for true, said in pairs) / len(answers.labels)


def check_numbering(classes: Collection[str], predicted: Collection[str]) -> None:
    """Refuse classes that are counted from 1 against labels that are counted from 0, and the reverse."""
    if not classes or not all(re.fullmatch("[0-9]{1,9}", label) for label in classes):
        return
    low, high = min(map(int, classes)), max(map(int, classes))
    strange = {label for label in predicted if label not in classes and label.isdecimal()}
    beyond, unused = (high + 1, low) if low == 0 else (0, high)
    if low in (0, 1) and strange == {str(beyond)} and str(unused) not in predicted:
        raise InputError(
            f"The predictions seem to count classes from {1 - low}: they have {beyond} and never {unused}, and the "
            f"labels run from {low} to {high}. {'Add 1 to' if low else 'Subtract 1 from'} each."
        )


def _sets(answers: Answers) -> Iterator[tuple[set[str], set[str], int]]:
    """Each different pair of labels and prediction, with its count."""
    true = _split(answers.labels, spaces=True)
    said = _guesses(answers.predictions, {label for labels in true.values() for label in labels})
    for (label, prediction), count in Counter(zip(answers.labels, answers.predictions, strict=True)).items():
        yield set(true[label]), set(said[prediction]), count


def _guesses(cells: Iterable[str], classes: set[str]) -> dict[str, list[str]]:
    said = _split(cells, spaces=not any(" " in label for label in classes))
    predicted = {label for labels in said.values() for label in labels}
    check_numbering(classes, predicted)
    if not predicted & classes:
        raise InputError(f"None of the predictions ({some(sorted(predicted))}) is a label of the store.")
    return said


def _split(cells: Iterable[str], *, spaces: bool) -> dict[str, list[str]]:
    """A cell is a JSON list, or is cut at the first of `SEPARATORS` that its column has, or else at spaces."""
    listed = {cell: _json_list(cell) for cell in set(cells)}
    plain = [cell for cell, labels in listed.items() if labels is None]
    mark = next((mark for mark in SEPARATORS if any(mark in cell for cell in plain)), " " if spaces else "\0")
    return {
        cell: [part.strip() for part in cell.split(mark) if part.strip()] if labels is None else labels
        for cell, labels in listed.items()
    }


def _json_list(cell: str) -> list[str] | None:
    with suppress(ValueError, RecursionError):
        if cell.startswith("["):
            return [label if isinstance(label, str) else json.dumps(label) for label in json.loads(cell)]
    return None
