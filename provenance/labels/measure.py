"""From labels and predictions, joined by id, to M, R and the root of the labels used."""

import hmac
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from provenance.errors import InputError
from provenance.format.records import encode
from provenance.labels.items import Items, id_expression, keyed_table
from provenance.labels.predictions import Predictions
from provenance.labels.records import Commitment, Ids, View
from provenance.labels.salts import derive, leaf, salt, salt_key
from provenance.merkle import merkle_root
from provenance.metrics import Answers, Confusion
from provenance.tables import Source
from provenance.tables.reading import reading
from provenance.text import some

_FRACTION = re.compile(r"[+-]?(\d*[.,]\d+(e-\d+)?|\de-\d+)", re.IGNORECASE)


def read_predictions(
    source: Source, id: Ids = "id", prediction: str = "prediction", score: str | None = None
) -> Predictions:
    """A table of predictions. Scores are read only where `score` names their column."""
    if isinstance(given := reading(source).source, Predictions):
        return given
    table = keyed_table(source, id, prediction)
    ids = table.select(id_expression(table, id))
    labels = table.labels(prediction)
    scores = table.numbers([score])[:, 0].tolist() if score else None
    if not ids:
        raise InputError(f"{table.name} has a header but no predictions.")
    for what, column in (("id", ids), ("finite score", list(map(math.isfinite, scores or ())))):
        if not all(column):
            raise InputError(f"{table.name} has no {what} in data row {list(map(bool, column)).index(False) + 1}.")
    if len(set(ids)) < len(ids):
        repeated = [item for item, count in Counter(ids).items() if count > 1]
        raise InputError(f"{table.name} has more than one prediction for the ids {some(repeated)}.")
    return Predictions(ids, labels, scores)


def read_for(commitment: Commitment, view: View, source: Source, id: Ids, prediction: str, score: str) -> Predictions:
    """A table of predictions for a committed store, with the columns that the metric reads."""
    scores = score if view.scoring.reads_scores else None
    return read_predictions(commitment.spelt(source), commitment.id_column(id), prediction, scores)


@dataclass(frozen=True)
class Joined:
    """Predictions with the label of each, as stored and as viewed."""

    predictions: Predictions
    view: View
    stored: list[str]

    @classmethod
    def of(cls, predictions: Predictions, items: Items, view: View, *, in_view: bool = False) -> "Joined":
        """`in_view` says that the predictions are known to be in the view, as those of a run's own model are."""
        labels: Mapping[str, str] = items.look_up(predictions.ids)
        if unknown := [item for item in predictions.ids if item not in labels]:
            raise InputError(f"{items.name} has no label for the predicted ids {some(unknown)}.")
        if view.negative is not None and not items.sql(f"FROM {items.table} WHERE label = ? LIMIT 1", view.negative):
            raise InputError(f"No item of {items.name} has the negative label {view.negative!r}.")
        joined = cls(predictions, view, [labels[item] for item in predictions.ids])
        if not in_view:
            classes = {label for (label,) in items.sql(f"SELECT DISTINCT label FROM {items.table}")}
            _check_spelling(classes, set(predictions.labels), view)
        return joined

    def relabelled(self, items: Items) -> "Joined":
        """The same predictions with the labels of another store, for the items that it has."""
        said, labels = self.predictions, items.look_up(self.predictions.ids)
        kept = [row for row, item in enumerate(said.ids) if item in labels]
        if not kept:
            raise InputError(f"{items.name} has none of the predicted ids.")
        ids, scores = [said.ids[row] for row in kept], said.scores and [said.scores[row] for row in kept]
        predicted = self.view.predicted(said.labels)
        return Joined(Predictions(ids, [predicted[row] for row in kept], scores), self.view, [labels[i] for i in ids])

    @property
    def labels(self) -> list[str]:
        return self.stored if self.view.negative is None else self.view.binary(self.stored)

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.labels, self.view.predicted(self.predictions.labels), self.predictions.scores)

    @property
    def matrix(self) -> Confusion:
        return self.answers.matrix

    @cached_property
    def result(self) -> float:
        return self.view.scoring.result(self.answers)

    @property
    def positive(self) -> str | None:
        return self.view.positive(self.matrix)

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


def _check_spelling(classes: set[str], predicted: set[str], view: View) -> None:
    """Predictions spelt unlike the labels would all count as wrong, and give a result that means nothing."""
    if view.negative is not None and predicted <= {"0", "1"}:
        if predicted <= classes and any(view.binary([label]) != [label] for label in predicted):
            raise InputError(
                f"The predictions {some(sorted(predicted))} are labels of the store too, so with the negative class "
                f"{view.negative!r} they could mean either class. Write {view.negative!r} for it, and 'other' for "
                "the rest."
            )
        return
    folded = {label.casefold() for label in classes}
    if recased := sorted(label for label in predicted - classes if label.casefold() in folded):
        raise InputError(f"The predictions {some(recased)} differ from labels only in letter case. Spell them alike.")
    if not predicted & classes:
        raise InputError(
            f"None of the predictions ({some(sorted(predicted))}) is a label of the store. "
            "If they are 0 and 1, name the negative class."
        )
    if scores := sorted(filter(_FRACTION.fullmatch, predicted - classes)):
        raise InputError(f"The predictions {some(scores)} are no labels of the store. Give classes, not scores.")
