"""Rows under audit: encoded features and, where there are any, predictions, scores and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from policies.regimes import I_X, I_XF, I_XFY, I_YM, Regime
from provenance.errors import InputError
from provenance.format.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Batch:
    """Features, predictions, labels and scores, with a row for each item.

    Lists are taken for arrays. Classes are compared as text.
    """

    features: Floats
    predictions: Array | None = None
    labels: Array | None = None
    scores: Floats | None = None
    ids: Array | None = None

    def __post_init__(self) -> None:
        for name, values in self._columns().items():
            try:
                array = np.asarray(values, dtype=float if name in ("features", "scores") else None)
            except (TypeError, ValueError) as error:
                raise InputError(f"The {name} of a batch are not a regular array of numbers: {error}") from None
            if name == "features" and (array.ndim != 2 or not array.size):
                raise InputError(f"The features of a batch are a matrix, one row an item; found shape {array.shape}.")
            if name != "features" and array.shape != (len(self),):
                raise InputError(f"The batch has {len(self)} rows, but its {name} have shape {array.shape}.")
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                row = np.argwhere(~np.isfinite(array))[0, 0] + 1
                raise InputError(f"The {name} of row {row} are missing or infinite. Audit rows as the model saw them.")
            object.__setattr__(self, name, array)

    def _columns(self) -> dict[str, Array]:
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: slice | NDArray[np.integer] | NDArray[np.bool_]) -> "Batch":
        return Batch(**{name: values[rows] for name, values in self._columns().items()})

    @staticmethod
    def join(batches: "Sequence[Batch]") -> "Batch":
        """All the rows, with the columns that every batch has."""
        columns = [batch._columns() for batch in batches]
        shared = set(columns[0]).intersection(*columns)
        return Batch(**{name: np.concatenate([each[name] for each in columns]) for name in shared})

    @property
    def shows(self) -> Regime:
        """The finest view that these columns give."""
        if self.labels is None:
            return I_X if self.predictions is None else I_XF
        return I_X | I_YM if self.predictions is None else I_XFY
