"""scikit-learn's scalers and PCA as plain data: what each does to a row, and whether the training rows give it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from provenance.errors import EvidenceError
from provenance.format.arrays import Floats
from provenance.format.records import encode, sha256
from provenance.pipeline.records import Tables, Transform

AGREEMENT = 1e-6
"""How near, relative to the size of the values, a fitted value must be to the one that is worked out again."""


def apply(steps: Sequence[Transform], rows: ArrayLike) -> Floats:
    table = np.asarray(rows, float)
    for step in steps:
        if step.kind == "normalize":
            table = table / _nonzero(np.linalg.norm(table, axis=1, keepdims=True))
            continue
        widths = {len(step.shift), *map(len, step.components or ())}
        if widths != {table.shape[1]} or len(step.scale) != len(step.components or step.shift):
            raise EvidenceError(f"The {step.kind} step of the model does not fit rows of {table.shape[1]} features.")
        table = table - step.shift
        table = (table @ np.array(step.components).T if step.components else table) * step.scale + step.offset
        table = np.clip(table, *step.span) if step.clip and step.span else table
    return table


def unfitted(steps: Sequence[Transform], rows: ArrayLike) -> Transform | None:
    """The first step whose fitted values do not follow from the training rows."""
    table = np.asarray(rows, float)
    for step in steps:
        after = apply([step], table)
        if step.kind != "normalize" and not _follows(step, table):
            return step
        table = after
    return None


def _follows(step: Transform, rows: Floats) -> bool:
    low, high = step.span or (0.0, 1.0)
    shift, offset = rows.mean(axis=0), 0.0
    if (step.kind == "pca") != bool(step.components) or (step.clip and step.kind != "minmax"):
        return False
    if step.components:
        covariance, directions = np.atleast_2d(np.cov(rows, rowvar=False)), np.array(step.components)
        variances = np.linalg.eigvalsh(covariance)[::-1][: len(directions)]
        if len(variances) < len(directions) or not _close(directions @ directions.T, np.eye(len(directions)), 1):
            return False
        if not _close(directions @ covariance, variances[:, None] * directions, variances):
            return False
        spread = np.sqrt(np.abs(variances))
    elif step.kind == "standard":
        spread = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 0)
    elif step.kind == "minmax":
        shift, spread, offset = rows.min(axis=0), _nonzero(np.ptp(rows, axis=0)) / (high - low or np.nan), low
    elif step.kind == "maxabs":
        shift, spread = 0 * shift, np.abs(rows).max(axis=0)
    elif 0 <= low <= high <= 100:
        shift, spread = np.median(rows, axis=0), np.diff(np.percentile(rows, [low, high], axis=0), axis=0)[0]
    else:
        return False
    scale = 1 / _nonzero(spread) if step.scaled else np.ones(len(spread))
    same_shift = _close(step.shift, shift * step.centred, np.abs(rows).max(axis=0)[:, None].T)
    return same_shift and _close(step.scale / scale, 1, 1) and step.offset == offset


def _close(found: ArrayLike, expected: ArrayLike, size: ArrayLike) -> bool:
    """A list of sizes is one for each row."""
    sizes = np.asarray(size, float)
    bound = AGREEMENT * np.abs(sizes[:, None] if sizes.ndim == 1 else sizes)
    return bool((np.abs(np.subtract(found, expected)) <= bound + 1e-14 * np.abs(sizes).max()).all())


def _nonzero(values: Floats) -> Floats:
    return np.where(values < 10 * np.finfo(float).eps, 1.0, values)


def tables_of(train: ArrayLike, labels: Sequence[str], ids: Sequence[str], batch: ArrayLike) -> Tables:
    """Rows count in any order, and in single precision, as readers of CSV differ in a number's last bit."""

    def digest(names: Sequence[str], rows: ArrayLike) -> str:
        cells = (np.asarray(rows, np.float32) + np.float32(0)).astype("<f4")
        return sha256(encode(sorted((name, row.tobytes().hex()) for name, row in zip(names, cells, strict=True))))

    return Tables(digest([_rounded(label) for label in labels], train), digest(ids, batch))


def _rounded(label: str) -> str:
    try:
        return f"{float(label):.7g}" if "." in label else label
    except ValueError:
        return label
