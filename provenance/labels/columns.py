"""Which columns of a table of predictions a metric reads. The labels play no part, so an auditor reads the same."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from provenance.errors import InputError
from provenance.metrics import Metric
from provenance.tables import Table, canonical_label
from provenance.text import some

ROW_NUMBERS = ("(1)", "Unnamed: 0", "__index_level_0__")
"""The column in which pandas saves its index."""


@dataclass(frozen=True)
class Columns:
    label: str | None = None
    score: str | None = None
    classes: dict[str, str] = field(default_factory=dict)
    """The column of each class's scores."""


def columns_for(table: Table, metric: Metric, ids: Sequence[str], prediction: str, score: str) -> Columns:
    """Where a column has not the usual name and the user gave no other, the only one beside the ids is taken."""
    keys = [table.find(name) for name in ids if table.has(name)]
    rest = [name for name in table.names if name not in keys and name not in ROW_NUMBERS]
    label = table.find(prediction) if table.has(prediction) else None
    if label is None and prediction != "prediction":
        table.find(prediction)  # fails, with the header
    others = [name for name in rest if name != label]
    if metric.reads_scores and (table.has(score) or score != "score"):
        return Columns(label if label != table.find(score) and metric.of_classes else None, score)
    if metric.reads_classes and len(others) > 1 and (metric.reads_scores or label is None):
        classes = {canonical_label(name): name for name in others}
        if len(classes) < len(others):
            raise InputError(f"{table.name} has two columns for one class.")
        return Columns(classes=classes)
    # Classes would pass for scores, and give a worse result in silence. For a number, the two are one.
    if metric.reads_scores and label and not metric.has_positive:
        return Columns(score=label)
    if metric.reads_scores and len(rest) == 1 and label is None:
        return Columns(score=rest[0])
    if not metric.reads_scores and (label or len(rest) == 1):
        return Columns(label or rest[0])
    option, name = ("--score", score) if metric.reads_scores else ("--prediction", prediction)
    raise InputError(
        f"{table.name} has no column {name!r}, which {metric.name} reads. Name it with {option}: "
        f"beside the ids there is {some(rest) if rest else 'none'}."
    )
