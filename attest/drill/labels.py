"""The labels that a drill takes as true, in the order of a run's predictions and in its view."""

from collections import defaultdict

import numpy as np

from policies.policy import Policy
from provenance.errors import InputError
from provenance.labels.items import Items
from provenance.labels.measure import Joined
from provenance.labels.predictions import Predictions
from provenance.labels.records import Evaluated, View
from provenance.metrics import BLANK
from verifier.toolkit import Evidence

REDRAWN = 0.3


def scored_in(run: Evidence, policy: Policy) -> View | None:
    """The view in which the run is scored: by its operator or, if it is blind, by the custodian."""
    if "evaluation" in run.stages:
        return run.stage("evaluation").record(Evaluated).view
    blind = policy.evaluation and policy.evaluation.blind and "predictions" in run.stages
    return policy.view if blind else None


def stand_in_labels(run: Evidence, view: View, seed: int) -> list[str]:
    """Labels that give the run's confusion matrix, placed by chance. They hold nothing that the run does not.

    A blind run has no matrix. Its stand-ins are its predictions, with some drawn again.
    """
    predictions, metric = run.stage("predictions").record(Predictions), view.scoring
    said = view.predicted(predictions.labels)
    random, left = np.random.default_rng(abs(seed)), defaultdict[str, list[str]](list)
    if predictions.scores and metric.reads_scores and not (metric.of_classes or metric.reads_classes):  # of numbers
        noise = REDRAWN * (np.std(predictions.scores) or 1)
        return [repr(value) for value in random.normal(predictions.scores, noise).tolist()]
    if "evaluation" not in run.stages:
        classes = sorted(set(said) - {BLANK} | ({"0", "1"} if view.singled_out is not None else set()))
        if metric.reads_classes and predictions.by_class and view.singled_out is None:
            classes = sorted(predictions.by_class)
        classes += [name for name in ("0", "1") if name not in classes][: max(2 - len(classes), 0)]
        drawn = [each if each and random.random() > REDRAWN else str(random.choice(classes)) for each in said]
        for row, name in zip(random.permutation(len(drawn)), classes, strict=False):  # so that each class occurs
            drawn[row] = name
        return drawn
    for true, predicted, count in run.stage("evaluation").record(Evaluated).matrix.cells:
        left[predicted] += [true] * count
    for labels in left.values():
        random.shuffle(labels)
    return [left[predicted].pop() for predicted in said]


def true_labels(run: Evidence, view: View, items: Items) -> list[str]:
    joined = Joined.of(run.stage("predictions").record(Predictions), items, view, in_view="model" in run.stages)
    if "evaluation" in run.stages and joined.matrix != run.stage("evaluation").record(Evaluated).matrix:
        raise InputError(f"{items.name} does not give the run's confusion matrix. Give the store that the run used.")
    return joined.labels
