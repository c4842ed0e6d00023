"""What simulators are asked, and what they answer. Nothing here needs Qiskit."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from provenance.format.arrays import Floats

Terms: TypeAlias = Sequence[tuple[str, Sequence[int], float]]
"""An observable. Each term has letters, the qubits that they act on (a sampler's classical bits), and a weight."""

Word: TypeAlias = tuple[tuple[int, str], ...]
"""One term without its weight: a qubit or bit, and a letter, for each factor."""


class Bounded(NamedTuple):
    """By row and observable. The true value is within `error` of `value`."""

    value: Floats
    error: Floats


class Distribution(NamedTuple):
    probabilities: Floats
    """By row and outcome. Bit k of an outcome is the classical bit `bits[k]`."""
    bits: tuple[int, ...]
    error: float
    """A bound on the sum of a row's errors."""


def merged(terms: Terms) -> dict[Word, float]:
    """Each distinct term once, without those that weigh nothing."""
    weights: dict[Word, float] = {}
    for letters, on, weight in terms:
        word = tuple(sorted(zip(on, letters, strict=True)))
        weights[word] = weights.get(word, 0.0) + weight
    return {word: weight for word, weight in weights.items() if weight}
