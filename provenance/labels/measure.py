"""From labels and predictions, joined by id, to M, R and the root of the labels used."""

import hmac
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import cast

from provenance.errors import InputError
from provenance.format.records import encode
from provenance.labels.columns import Columns, columns_for
from provenance.labels.items import Items, id_expression, id_names, keyed_table
from provenance.labels.precision import rounded
from provenance.labels.predictions import Predictions
from provenance.labels.records import Commitment, Ids, View
from provenance.labels.salts import derive, leaf, salt, salt_key
from provenance.labels.sorted_ids import SortedIds
from provenance.merkle import merkle_root
from provenance.metrics import BLANK, Answers, Confusion, Metric
from provenance.metrics.lists import check_numbering
from provenance.tables import Source, Table
from provenance.tables.cells import gaps, spellings
from provenance.tables.reading import reading
from provenance.text import some

_FRACTION = re.compile(r"[+-]?(\d*[.,]\d+(e-\d+)?|\de-\d+)", re.IGNORECASE)


def read_predictions(
    source: Source,
    id: Ids = "id",
    prediction: str = "prediction",
    score: str | None = None,
    metric: Metric | None = None,
) -> Predictions:
    """A table of predictions. Scores are read only where `score` names their column, or `metric` needs them."""
    if isinstance(given := reading(source).source, Predictions):
        return given
    table = keyed_table(source, id, prediction)
    columns = Columns(prediction, score)
    if metric and (metric.reads_scores or not metric.of_classes):
        columns = columns_for(table, metric, id_names(id), prediction, score or "score")
    return _read(table, id, columns, blanks=bool(metric), as_saved=True)


def read_for(
    commitment: Commitment, view: View, source: Source, id: Ids, prediction: str, score: str, *, blanks: bool = True
) -> Predictions:
    """A table of predictions for a committed store, with the columns that the metric reads."""
    if isinstance(given := reading(source).source, Predictions):
        return given
    id = commitment.id_column(id)
    table = keyed_table(commitment.spelt(source), id, prediction)
    return _read(table, id, columns_for(table, view.scoring, id_names(id), prediction, score), blanks)


def _read(table: Table, id: Ids, columns: Columns, blanks: bool, *, as_saved: bool = False) -> Predictions:
    """In the order of the ids, which stay in the table engine, or else `as_saved`, in plain lists."""
    ids = SortedIds(table, id_expression(table, id), table.value(columns.label) if columns.label else "''")
    labels = ids.answers(_spelling(table, ids, columns.label, blanks)) if columns.label else [BLANK] * len(ids)
    names = [columns.score] if columns.score else list(columns.classes.values())
    numbers: list[list[float]] = []
    if names:
        import numpy as np

        values = table.numbers(names)
        if not (finite := np.isfinite(values).all(axis=1)).all():
            raise InputError(f"{table.name} has no finite score in data row {finite.argmin() + 1}.")
        numbers = (values if as_saved else values[ids.rows()]).T.tolist()
    listed = cast("list[str]", ids)  # a record's field is a list, but is only iterated until it is encoded
    if as_saved:
        _, listed, labels = map(list, zip(*sorted(zip(ids.rows(), ids, labels, strict=True)), strict=True))
    if columns.score:
        return Predictions(listed, labels, numbers[0])
    return Predictions(listed, labels, by_class=dict(zip(columns.classes, numbers, strict=True)) or None)


def _spelling(table: Table, ids: SortedIds, column: str, blanks: bool) -> dict[str, str]:
    first_rows = ids.distinct_answers()
    spelling = spellings(first_rows, table.spelling, table.thousands)
    missing = gaps(set(spelling.values()))
    if missing and not blanks:
        row, label = min((first_rows[cell], label) for cell, label in spelling.items() if label in missing)
        raise InputError(
            f"{table.name}, row {row}: {column!r} is empty{f' ({label})' if label else ''}. "
            "Fill it in, or have the custodian score it as wrong with --count-wrong."
        )
    return {cell: BLANK if label in missing else label for cell, label in spelling.items()}


def _labels_of(ids: Sequence[str], items: Items) -> list[str]:
    if isinstance(ids, SortedIds) and (whole := ids.labels_in(items)):
        return whole
    ids = list(ids)
    labels = items.look_up(ids)
    if unknown := [item for item in ids if item not in labels]:
        raise InputError(f"{items.name} has no label for the predicted ids {some(unknown)}.")
    return [labels[item] for item in ids]


@dataclass(frozen=True)
class Joined:
    """Predictions with the label of each, as stored and as viewed."""

    predictions: Predictions
    view: View
    stored: list[str]

    @classmethod
    def of(
        cls, predictions: Predictions, items: Items, view: View, *, in_view: bool = False, count_wrong: bool = False
    ) -> "Joined":
        """`in_view` says that the predictions are known to be in the view, as those of a run's own model are.

        With `count_wrong`, an answer that only resembles a label is scored as wrong, and not refused.
        """
        if not view.scoring.of_values:
            items.require_classes()
        stored = _labels_of(predictions.ids, items)
        one, side = view.singled_out, "negative" if view.chosen is None else "positive"
        if one is not None and not items.sql(f"FROM {items.table} WHERE label = ? LIMIT 1", one):
            raise InputError(f"No item of {items.name} has the {side} label {one!r}.")
        joined = cls(predictions, view, stored)
        if not in_view and view.scoring.of_classes:
            classes = {label for (label,) in items.sql(f"SELECT DISTINCT label FROM {items.table}")}
            if (answered := set(predictions.labels) - {BLANK}) or not view.scoring.reads_scores:
                _check_spelling(classes, answered, view, count_wrong)
        return joined

    def relabelled(self, items: Items) -> "Joined":
        """The same predictions with the labels of another store, for the items that it has."""
        ids, labels = self.predictions.ids, items.look_up(self.predictions.ids)
        if not labels:
            raise InputError(f"{items.name} has none of the predicted ids.")
        kept = self.only([item in labels for item in ids])
        return Joined(kept.predictions, self.view, [labels[item] for item in kept.predictions.ids])

    def only(self, wanted: Sequence[bool]) -> "Joined":
        """Of some of the items."""
        said = self.predictions
        # A part of the predictions could happen to be all 0 or 1, and then be read in another way than the whole.
        labels = said.labels if self.view.negative is None else self.view.predicted(said.labels)
        scores = said.scores and list(compress(said.scores, wanted))
        by_class = said.by_class and {name: list(compress(each, wanted)) for name, each in said.by_class.items()}
        part = Predictions(list(compress(said.ids, wanted)), list(compress(labels, wanted)), scores, by_class)
        return Joined(part, self.view, list(compress(self.stored, wanted)))

    @property
    def labels(self) -> list[str]:
        return self.stored if self.view.singled_out is None else self.view.binary(self.stored)

    @cached_property
    def answers(self) -> Answers:
        said = self.predictions
        return Answers(self.labels, self.view.predicted(said.labels), said.scores, said.by_class)

    @property
    def matrix(self) -> Confusion:
        return self.answers.matrix

    @cached_property
    def result(self) -> float:
        return self.view.scoring.result(self.answers)

    def published(self, decimals: int | None = None) -> tuple[float, int]:
        """The result as it is signed, and its decimals."""
        return rounded(self.result, len(self.stored), decimals, error=not self.view.scoring.rises)

    @property
    def positive(self) -> str | None:
        metric = self.view.scoring
        by_class = metric.reads_classes and self.predictions.by_class
        return self.view.positive(self.matrix) if metric.has_positive and not by_class else None

    def root(self, secret: bytes) -> str:
        pairs = sorted(zip(self.predictions.ids, self.stored, strict=True))
        key = salt_key(secret)
        return merkle_root([leaf(salt(key, place), *pair) for place, pair in enumerate(pairs)]).hex()

    @property
    def ranking(self) -> Sequence[object] | None:
        """The metric's own aggregate, where that is not M."""
        aggregate = self.view.scoring.aggregate
        return aggregate(self.answers) if aggregate else None

    def ranking_tag(self, secret: bytes) -> str | None:
        ranking = self.ranking
        return hmac.digest(derive(secret, "ranking"), encode(ranking), "sha256").hex() if ranking else None


def _check_spelling(classes: set[str], predicted: set[str], view: View, count_wrong: bool) -> None:
    """Predictions spelt unlike the labels would all count as wrong, and give a result that means nothing."""
    if not predicted:
        raise InputError("Every prediction is blank.")
    if view.negative is not None and predicted <= {"0", "1"}:
        if predicted <= classes and any(view.binary([label]) != [label] for label in predicted):
            raise InputError(
                f"The predictions {some(sorted(predicted))} are labels of the store too, so with the negative class "
                f"{view.negative!r} they could mean either class. Write {view.negative!r} for it, and 'other' for "
                "the rest."
            )
        return
    check_numbering(classes, predicted)
    folded = {label.casefold() for label in classes}
    recased = sorted(label for label in predicted - classes if label.casefold() in folded)
    if recased and not (count_wrong and predicted & classes):
        raise InputError(f"The predictions {some(recased)} differ from labels only in letter case. Spell them alike.")
    if not predicted & classes:
        raise InputError(
            f"None of the predictions ({some(sorted(predicted))}) is a label of the store. "
            "If they are 0 and 1, name the negative class with --negative. If they are scores, give --metric."
        )
    if (scores := sorted(filter(_FRACTION.fullmatch, predicted - classes))) and not count_wrong:
        raise InputError(
            f"The predictions {some(scores)} are no labels of the store. Give classes, not scores, "
            "or a --metric that reads scores, such as roc_auc."
        )
