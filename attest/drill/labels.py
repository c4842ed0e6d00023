"""The labels that a drill takes as true, in the order of a run's predictions and in its view."""

from collections import defaultdict

import numpy as np

from provenance.errors import InputError
from provenance.labels.items import Items
from provenance.labels.measure import Joined
from provenance.labels.predictions import Predictions
from provenance.labels.records import Evaluated
from verifier.toolkit import Evidence


def stand_in_labels(run: Evidence, seed: int) -> list[str]:
    """Labels that give the run's confusion matrix, placed by chance. They hold nothing that the run does not."""
    if "evaluation" not in run.stages:
        return []
    reported, said = run.stage("evaluation").record(Evaluated), run.stage("predictions").record(Predictions)
    random, left = np.random.default_rng(abs(seed)), defaultdict[str, list[str]](list)
    for true, predicted, count in reported.matrix.cells:
        left[predicted] += [true] * count
    for labels in left.values():
        random.shuffle(labels)
    return [left[predicted].pop() for predicted in reported.view.predicted(said.labels)]


def true_labels(run: Evidence, items: Items) -> list[str]:
    reported, said = run.stage("evaluation").record(Evaluated), run.stage("predictions").record(Predictions)
    joined = Joined.of(said, items, reported.view, in_view="model" in run.stages)
    if joined.matrix != reported.matrix:
        raise InputError(f"{items.name} does not give the run's confusion matrix. Give the store that the run used.")
    return joined.labels
