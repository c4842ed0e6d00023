"""Reading a fitted scikit-learn estimator into plain data. Nothing here is trusted: the verifier checks it all."""

from itertools import combinations
from typing import Any

import numpy as np

from provenance.errors import InputError
from provenance.metrics import class_order
from provenance.pipeline.records import Machine, Transform
from provenance.tables.cells import canonical_label

STEPS = "StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, Normalizer (l2) and PCA"


def parts(model: Any) -> list[Any]:
    """The steps of a pipeline, the estimator last. A search stands for its best estimator."""
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "steps"):
        return [model]
    return [part for _, step in model.steps if step not in (None, "passthrough") for part in parts(step)]


def transform_of(step: Any) -> Transform:
    name = type(step).__name__
    if name == "Normalizer" and step.norm == "l2":
        return Transform("normalize", [], [])
    if name not in ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "PCA"):
        raise InputError(f"A recorded model's steps may be {STEPS}; found {name}. Apply it to the rows beforehand.")
    if not hasattr(step, "n_features_in_"):
        raise InputError(f"The model's {name} is not fitted. Call fit first.")
    zeros, ones = [0.0] * step.n_features_in_, [1.0] * step.n_features_in_
    if name == "PCA":
        scale = (step.explained_variance_ ** (-0.5 if step.whiten else 0)).tolist()
        return Transform("pca", step.mean_.tolist(), scale, step.components_.tolist(), scaled=bool(step.whiten))
    if name == "MinMaxScaler":
        low, high = map(float, step.feature_range)
        return Transform(
            "minmax", step.data_min_.tolist(), step.scale_.tolist(), None, low, (low, high), clip=step.clip
        )
    scale = ones if step.scale_ is None else (1 / step.scale_).tolist()
    if name == "MaxAbsScaler":
        return Transform("maxabs", zeros, scale)
    if name == "StandardScaler":
        shift = step.mean_.tolist() if step.with_mean else zeros
        return Transform("standard", shift, scale, centred=step.with_mean, scaled=step.with_std)
    low, high = map(float, step.quantile_range)
    shift = step.center_.tolist() if step.with_centering else zeros
    return Transform("robust", shift, scale, span=(low, high), centred=step.with_centering, scaled=step.with_scaling)


def machines_of(solver: Any, rows: int) -> list[Machine]:
    """LIBSVM keeps, for each support vector, one weight against each class other than its own."""
    weights = np.zeros((len(solver.dual_coef_), rows))
    weights[:, solver.support_] = solver.dual_coef_
    if not hasattr(solver, "classes_"):
        return [Machine(("", ""), weights[0].tolist(), float(solver.intercept_[0]))]
    classes = [canonical_label(name) for name in solver.classes_.tolist()]
    if len(classes) == 2:
        first, second = class_order(classes)
        sign = 1 if first == classes[0] else -1
        return [Machine((first, second), (sign * weights[0]).tolist(), sign * float(solver.intercept_[0]))]
    member = np.full(rows, -1)
    member[solver.support_] = np.repeat(np.arange(len(classes)), solver.n_support_)
    return [
        Machine(
            (classes[i], classes[j]), (-weights[j - 1] * (member == i) - weights[i] * (member == j)).tolist(), -bias
        )
        for (i, j), bias in zip(combinations(range(len(classes)), 2), solver.intercept_.tolist(), strict=True)
    ]
