"""What a regime shows of batches. A sensor is handed a view and never a batch, which is Lemma 1.

A view is canonical: batches that a regime cannot tell apart give the same arrays, bit for bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from policies.regimes import Regime
from provenance.errors import InputError
from provenance.format.arrays import Array, Floats
from provenance.tables import canonical_label
from verifier.audit.batch import Batch

Integers: TypeAlias = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class View:
    """What a regime shows of some batches of one size. What it hides is empty.

    Rows that several batches share are held once: `features[members]` has the shape (batches, size, columns).
    Classes are numbered, and the last number stands for every class that the calibration has not seen.
    """

    size: int
    members: Integers
    features: Floats
    predictions: Integers
    scores: Floats
    labels: Integers
    counts: Integers
    """(batches, classes): how many items have each label."""
    confusion: Integers
    """(batches, classes, classes): M, by label and then by prediction."""

    def __len__(self) -> int:
        return max(len(self.members), len(self.counts))

    def __getitem__(self, index: int) -> "View":
        """One of the batches alone, with exactly its own rows."""
        own = self.members[index] if len(self.members) else slice(0)
        rows = {name: getattr(self, name) for name in ("features", "predictions", "scores", "labels")}
        return replace(
            self,
            members=np.arange(self.size)[None][: len(self.members)],
            counts=self.counts[index : index + 1],
            confusion=self.confusion[index : index + 1],
            **{name: values[own] if len(values) else values for name, values in rows.items()},
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name)) for field in fields(self)
        )


def class_names(*batches: Batch) -> list[str]:
    columns = [column for batch in batches for column in (batch.predictions, batch.labels) if column is not None]
    return sorted({canonical_label(name) for column in columns for name in set(column.tolist())})


def numbered(batch: Batch, classes: Sequence[str]) -> Batch:
    """The batch with each class replaced by its place in `classes`."""
    places = {name: place for place, name in enumerate(classes)}
    spelling = {name.casefold(): name for name in classes}

    def place(name: str) -> int:
        if (known := spelling.get(name.casefold(), name)) != name:
            raise InputError(f"The classes {name!r} and {known!r} differ only in letter case. Spell them alike.")
        return places.get(name, len(places))

    def number(column: Array | None) -> Integers | None:
        if column is None:
            return None
        names = column.tolist()
        codes = {name: place(canonical_label(name)) for name in set(names)}
        return np.array([codes[name] for name in names], np.intp)

    return Batch(batch.features, number(batch.predictions), number(batch.labels), batch.scores)


def row_keys(*columns: Array | None) -> NDArray[np.void]:
    """One sortable key a row, in the same order on every machine."""
    table = np.column_stack([column for column in columns if column is not None]) + 0.0  # -0.0 becomes 0.0
    keys: NDArray[np.void] = table.astype(">f8", order="C").view(f"V{8 * table.shape[1]}")[:, 0]
    return keys


def repeats(rows: Floats, stored: Floats) -> bool:
    """Whether most of `rows` are among `stored`, in data whose rows seldom repeat by chance."""
    with np.errstate(over="ignore"):
        own, keys = (row_keys(each.astype(np.float32)).tolist() for each in (rows, stored))
    distinct = set(keys)
    return len(distinct) > 0.75 * len(keys) and sum(key in distinct for key in own) > 0.5 * len(own)


def in_order(rows: Batch, regime: Regime) -> Batch:
    """Numbered rows, sorted by what the regime shows of them."""
    shown = _columns(rows, regime) | ({"labels": rows.labels} if "counts" in regime else {})
    return rows[np.argsort(row_keys(*shown.values()), kind="stable")]


def look(rows: Batch, members: Integers, regime: Regime, classes: int) -> View:
    """The view of the batches that `members` picks from numbered rows."""
    hidden: dict[str, Array] = dict.fromkeys((field.name for field in fields(View)[1:]), np.empty(0, np.intp))
    shown: dict[str, Array] = {}
    if columns := _columns(rows, regime):
        _, first, places = np.unique(row_keys(*columns.values()), return_index=True, return_inverse=True)
        shown = {name: values[first] for name, values in columns.items()} | {"members": np.sort(places[members])}
    width = classes + 1
    if "counts" in regime and rows.labels is not None:
        shown["counts"] = tally(rows.labels[members], width)
        if "confusion" in regime and rows.predictions is not None:
            cells = rows.labels * width + rows.predictions
            shown["confusion"] = tally(cells[members], width**2).reshape(-1, width, width)
    return View(members.shape[1], **(hidden | shown))


def view(batch: Batch, regime: Regime, classes: Sequence[str]) -> View:
    """What `regime` shows of one batch. A change that leaves it equal lies in the regime's blind region."""
    return look(numbered(batch, classes), np.arange(len(batch))[None], regime, len(classes))[0]


def tally(codes: Integers, width: int) -> Integers:
    """How often each number below `width` occurs in each row."""
    offsets = width * np.arange(len(codes))[:, None]
    return np.bincount((codes + offsets).ravel(), minlength=width * len(codes)).reshape(-1, width)


def _columns(rows: Batch, regime: Regime) -> dict[str, Array]:
    columns = {
        "features": rows.features if "features" in regime else None,
        "predictions": rows.predictions if "predictions" in regime else None,
        "scores": rows.scores if "predictions" in regime else None,
        "labels": rows.labels if "labels" in regime else None,
    }
    return {name: values for name, values in columns.items() if values is not None}
