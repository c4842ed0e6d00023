"""What simulators are asked, and what they answer. Nothing here needs Qiskit."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from provenance.format.arrays import Floats

if TYPE_CHECKING:
    from provenance.circuits.flatten import Step

Terms: TypeAlias = Sequence[tuple[str, Sequence[int], float]]
"""An observable. Each term has letters, the qubits that they act on (a sampler's classical bits), and a weight."""

Noise: TypeAlias = Callable[[Sequence["Step"]], Sequence[float]]
"""Given all steps of a circuit, measurements too, the factor by which each damps a Pauli term on any of its qubits."""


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
