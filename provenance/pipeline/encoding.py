"""From raw tables to the angles that a feature map takes. The owner, operator and auditor all run this.

- Rows are sorted by id. Infinite and missing cells take their column's median in the training table.
- A truncated SVD of the whole training table, unscaled, projects to `dimensions`. With exactly that many columns,
  nothing is projected. The SVD is exact and its signs are fixed. Where leading singular values tie, rounding would
  choose the directions, so the table is refused.
- `train_rows` rows are drawn, each class in its share, in the order of SHA-256 of seed and id.
- Each feature is scaled so that those rows span `angles`. Evaluation rows are not clipped.

Digests cover the values read, not the file.
"""

import contextlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from provenance.errors import DirectionsError, InputError
from provenance.format.arrays import Floats, array_digest
from provenance.format.records import encode, sha256
from provenance.pipeline.records import EncodedBatch, Fitted, Input, Preprocessing
from provenance.pipeline.rows import classes_of, ids_of, stratified
from provenance.tables import Source, Table, read_table
from provenance.tables.reading import reading
from provenance.text import counted

SEPARATION = 1e-7
"""Singular values closer than this, relative to the largest, leave their directions to rounding."""


def encode_tables(train: Source, evaluation: Source, declared: Preprocessing, like: Input | None = None) -> Input:
    """`like` is an encoding to compare with. If it read these tables in the first spelling, so does this."""
    try:
        found = _encode(train, evaluation, declared)
    except InputError:
        if earlier := _as_first_spelt(train, evaluation, declared, like):
            return earlier
        raise
    if like is None or _digests(like) == _digests(found):
        return found
    return _as_first_spelt(train, evaluation, declared, like) or found


def _as_first_spelt(train: Source, evaluation: Source, declared: Preprocessing, like: Input | None) -> Input | None:
    with contextlib.suppress(InputError):
        earlier = like and _encode(reading(train, spelling=1), reading(evaluation, spelling=1), declared)
        if like and earlier and _digests(earlier) == _digests(like):
            return earlier
    return None


def _digests(encoded: Input) -> tuple[str, str]:
    return encoded.fitted.train.data, encoded.batch.data


def _encode(train: Source, evaluation: Source, declared: Preprocessing) -> Input:
    fitted = fit(read_table(train, expect=[declared.id, declared.label]), declared)
    return Input(declared, fitted, encode_batch(read_table(evaluation, expect=[declared.id]), fitted, declared))


def fit(table: Table, declared: Preprocessing) -> Fitted:
    """Medians and projection come from the whole table; the scale from the rows that are kept."""
    unused = {table.find(name) for name in (declared.id, declared.label, *declared.drop)}
    columns = [name for name in table.names if name not in unused]
    ids, values, order = _rows(table, columns, declared)
    classes = classes_of(table, declared.id, declared.label, declared.negative)
    labels = [classes[row] for row in order]
    if not 2 <= len(count := Counter(labels)) <= declared.train_rows:
        raise InputError(
            f"The training table has {counted(len(count), 'class', 'classes')} in {declared.label}; "
            f"a classifier on {declared.train_rows} rows needs from 2 to {declared.train_rows}."
        )
    medians = np.array([np.median(known) if (known := c[~np.isnan(c)]).size else 0.0 for c in values.T])
    filled = np.where(np.isnan(values), medians, values)
    components = _components(filled, declared.dimensions)
    kept = stratified(ids, labels, declared.train_rows, declared.seed)
    projected = filled[kept] @ components.T
    low, high = projected.min(axis=0), projected.max(axis=0)
    digest = _digest(columns, ids, values, labels)
    train = EncodedBatch(digest, [ids[row] for row in kept], _angles(projected, low, high, declared))
    kept_labels = [labels[row] for row in kept]
    return Fitted(columns, medians.tolist(), components.tolist(), low.tolist(), high.tolist(), train, kept_labels)


def encode_batch(table: Table, fitted: Fitted, declared: Preprocessing) -> EncodedBatch:
    """The table's rows in order of id. Columns that the fit did not use, labels among them, are not read."""
    ids, values, _ = _rows(table, fitted.columns, declared)
    projected = np.where(np.isnan(values), fitted.medians, values) @ np.array(fitted.components).T
    features = _angles(projected, np.array(fitted.low), np.array(fitted.high), declared)
    return EncodedBatch(_digest(fitted.columns, ids, values, []), ids, features)


def _rows(table: Table, columns: Sequence[str], declared: Preprocessing) -> tuple[list[str], Floats, list[int]]:
    if len(columns) < declared.dimensions:
        raise InputError(
            f"The table has {counted(len(columns), 'feature column')}, fewer than {declared.dimensions} dimensions."
        )
    ids = ids_of(table, declared.id)
    order = sorted(range(len(ids)), key=lambda row: (len(ids[row]), ids[row]))
    values = table.numbers([table.find(name) for name in columns])[order]
    return [ids[row] for row in order], np.where(np.isfinite(values), values, np.nan), order


def _components(values: Floats, dimensions: int) -> Floats:
    """The leading right singular vectors. The exact SVD, with fixed signs, gives every machine the same."""
    if dimensions == values.shape[1]:
        return np.eye(dimensions)
    _, singular, directions = np.linalg.svd(np.linalg.qr(values, mode="r"), full_matrices=False)
    gaps = -np.diff(np.pad(singular, (0, dimensions + 1)))[:dimensions]
    if not (clear := gaps > SEPARATION * singular[0]).all():
        error = DirectionsError(
            f"The training table determines only {int(clear.argmin())} of {dimensions} directions: its columns are "
            "dependent, symmetric or of very unequal scale. Use fewer dimensions, or drop or rescale columns."
        )
        error.found = int(clear.argmin())
        raise error
    leading = directions[:dimensions]
    # The first large entry, not the largest, which rounding could pick from among equals.
    pivots = (np.abs(leading) >= 0.9 * np.abs(leading).max(axis=1, keepdims=True)).argmax(axis=1)
    signed: Floats = leading * np.sign(leading[np.arange(dimensions), pivots])[:, None]
    return signed


def _angles(projected: Floats, low: Floats, high: Floats, declared: Preprocessing) -> list[list[float]]:
    """The training range becomes the declared one; other rows are not clipped. A constant column is at its start."""
    varies = high - low > 1e-9 * np.maximum(np.abs(low), np.abs(high))
    start, end = declared.angles
    scaled = (end - start) * (projected - low) / np.where(varies, high - low, np.inf)
    angles: list[list[float]] = (start + scaled if start else scaled).tolist()  # adding 0 would change -0.0
    return angles


def _digest(columns: Sequence[str], ids: Sequence[str], values: Floats, labels: Sequence[str]) -> str:
    """Of what was read, so the file's format, row order and spelling of numbers do not matter."""
    return sha256(encode([[name.casefold() for name in columns], ids, array_digest(values), labels]))
