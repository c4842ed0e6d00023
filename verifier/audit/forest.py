"""A small random forest that says which labels to expect. It is stored as lists, and voted without scikit-learn."""

import numpy as np
from numpy.typing import NDArray

from provenance.format.arrays import Floats
from provenance.format.records import Record
from verifier.audit.views import Integers, tally

TREES = 48
LEAVES = 256
DOUBT = 0.002
"""The share of the vote that is spread over all classes, so that no label is impossible."""


class Tree(Record, frozen=True):
    """One entry a node. A leaf has no children (-1) and casts its vote; at most the threshold goes left."""

    left: list[int]
    right: list[int]
    column: list[int]
    threshold: list[float]
    vote: list[int]

    def __post_init__(self) -> None:
        nodes = zip(self.left, self.right, self.column, self.threshold, self.vote, strict=True)
        for node, (left, right, *_) in enumerate(nodes):
            if left != -1 and not (node < left < len(self.left) and node < right < len(self.left)):
                raise ValueError("a node's children must follow it")

    def votes(self, inputs: NDArray[np.float32]) -> Integers:
        left, right, column, threshold = map(np.array, (self.left, self.right, self.column, self.threshold))
        nodes = np.zeros(len(inputs), np.intp)
        moving = np.arange(len(inputs))
        while len(moving := moving[left[nodes[moving]] != -1]):
            at = nodes[moving]
            nodes[moving] = np.where(inputs[moving, column[at]] <= threshold[at], left[at], right[at])
        return np.array(self.vote)[nodes]


def inputs_of(features: Floats, predictions: Integers, scores: Floats | None) -> NDArray[np.float32]:
    """The model's output is an input too, so the forest need not be the better classifier to know more."""
    table = np.column_stack([features, predictions, *([scores] if scores is not None and len(scores) else [])])
    return table.clip(-1e30, 1e30).astype(np.float32)


def grow(inputs: NDArray[np.float32], labels: Integers, seed: int) -> list[Tree]:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(TREES, max_leaf_nodes=LEAVES, random_state=seed).fit(inputs, labels)
    return [
        Tree(
            tree.children_left.tolist(),
            tree.children_right.tolist(),
            tree.feature.tolist(),
            tree.threshold.tolist(),
            forest.classes_[tree.value[:, 0].argmax(axis=1)].tolist(),
        )
        for tree in (estimator.tree_ for estimator in forest.estimators_)
    ]


def chances(forest: list[Tree], inputs: NDArray[np.float32], width: int) -> Floats:
    """(rows, width): the chance of each label."""
    votes = tally(np.column_stack([tree.votes(inputs) for tree in forest]), width)
    return (1 - DOUBT) * votes / len(forest) + DOUBT / width
