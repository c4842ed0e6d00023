"""A batch from a plain table of features, predictions and labels."""

import re
from collections.abc import Sequence

import numpy as np

from provenance.errors import InputError
from provenance.labels.items import id_expression, id_names
from provenance.labels.records import Ids
from provenance.pipeline.rows import refuse_total
from provenance.tables import Source, Table, read_table
from verifier.audit.batch import Batch

UNNAMED = re.compile(r"\(\d+\)|Unnamed: \d+")
"""What a trailing separator, or a data frame's saved index, leaves."""


def read_batch(
    source: Source,
    *,
    features: Sequence[str] = (),
    drop: Sequence[str] = (),
    id: Ids = None,
    label: str | None = None,
    prediction: str | None = None,
    score: str | None = None,
) -> tuple[Batch, tuple[str, ...]]:
    """Read a table, and return its batch and the names of its feature columns.

    By default the features are all columns that have a name and no other role.
    A role that is not given goes to the column of its own name, if there is one that is not dropped or a feature.
    """
    ids = id_names(id)
    roles = {"id": ids[0] if ids else None, "label": label, "prediction": prediction, "score": score}
    table = read_table(source, expect=[*features, *filter(None, roles.values())])
    spoken_for = {table.find(name) for name in (*features, *drop, *ids[1:])}
    own = {role for role in roles if not roles[role] and table.has(role) and table.find(role) not in spoken_for}
    found = {role: table.find(name or role) for role, name in roles.items() if name or role in own}
    taken = {*found.values(), *spoken_for, *filter(UNNAMED.fullmatch, table.names)}
    if len(set(found.values())) < len(found):
        raise InputError(f"One column of {table.name} has two roles: {found}.")
    columns = tuple(map(table.find, features)) or tuple(name for name in table.names if name not in taken)
    if not columns:
        raise InputError(f"{table.name} has no feature column; an audit needs at least one.")
    numeric = [*columns, *([found["score"]] if "score" in found else [])]
    values = table.numbers(numeric)
    if not len(values):
        raise InputError(f"{table.name} has no rows.")
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(
            f"{table.name}, row {row + 1}: {numeric[column]!r} is missing or infinite. "
            "Give the rows as the model saw them, after any imputation."
        )
    items = table.select(id_expression(table, ids or found["id"])) if "id" in found else None
    if items:
        refuse_total(table, items)
    batch = Batch(
        values[:, : len(columns)],
        _classes(table, found.get("prediction")),
        _classes(table, found.get("label")),
        values[:, -1] if "score" in found else None,
        np.array(items, object) if items else None,
    )
    return batch, columns


def _classes(table: Table, column: str | None) -> np.typing.NDArray[np.object_] | None:
    return None if column is None else np.array(table.labels(column), object)
