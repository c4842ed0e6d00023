"""What a submitter who chooses the predictions learns of hidden labels from a reference."""

import math
from collections import Counter

ITEMS, BUDGET = 2000, 40


def search_bits(columns, true):
    """The surprise of M0 given its margins, less all that a count of right answers can tell."""

    def ways(counts):
        return (math.lgamma(counts.total() + 1) - sum(math.lgamma(n + 1) for n in counts.values())) / math.log(2)

    return ways(Counter(true)) - sum(map(ways, columns)) - math.log2(ITEMS)


def attack(sign, true, sizes, classes):
    """Labels known for certain, and right guesses above chance, from what the reference holds beside its result."""
    said = [group for group, size in enumerate([*sizes, ITEMS - sum(sizes)]) for _ in range(size)]
    reference = sign(said)
    columns = [Counter() for _ in range(max(said) + 1)]
    for group, label in zip(said, true, strict=True):
        columns[group][label] += 1
    if not (reference.matrix or (reference.matrix_digest and search_bits(columns, true) <= BUDGET)):
        return 0, 0
    certain = sum(column.total() for column in columns if len(column) == 1)
    return certain, sum(max(column.values()) for column in columns) - ITEMS / classes
