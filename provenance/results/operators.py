"""Observables as sums of terms: their arithmetic, their bounds, and their values on measured bits."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from provenance.circuits.paulis import LETTERS
from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.format.records import decode, encode
from provenance.jobs.records import Observables
from provenance.results.records import Term

Word: TypeAlias = tuple[tuple[int, str], ...]
"""Pairs of a qubit and a letter, in order. The identity is empty."""
Bits: TypeAlias = NDArray[np.uint8]

BASIS = dict(zip("X+-YrlZ01", "XXXYYYZZZ", strict=True))
AS_READ = dict(zip("X+-YrlZ01", "Z01Z01Z01", strict=True))
"""What a letter asks of the bit, once its qubit is measured in the letter's basis."""
ROUNDING = 1e-9
"""For each unit of an observable's coefficients."""
DENSE, DIAGONAL = 7, 14
"""The most qubits for which bounds are the exact ends of the spectrum."""


@dataclass(frozen=True, eq=False)
class Operator:
    weights: dict[Word, float]
    """In order, with each word once and no weight of zero."""

    @classmethod
    def of(cls, terms: Iterable[tuple[str, Sequence[int], float]]) -> Self:
        weights: defaultdict[Word, float] = defaultdict(float)
        for letters, qubits, weight in terms:
            weights[tuple(sorted(zip(qubits, letters, strict=True)))] += weight
        if not math.isfinite(sum(map(abs, weights.values()))):
            raise InputError("An observable has a coefficient that is not finite.")
        return cls({word: weight for word, weight in sorted(weights.items()) if weight})

    @classmethod
    def load(cls, data: bytes) -> Self:
        stored = decode(data, Observables, "The observable of a result")
        if stored.shape:
            raise InputError("The file of a result's observable holds an array of them.")
        return cls.of(stored.terms[0])

    def dump(self) -> bytes:
        return encode(Observables((), self.width, [self.terms]))

    @cached_property
    def terms(self) -> list[Term]:
        return [("".join(a for _, a in word), [q for q, _ in word], w) for word, w in self.weights.items()]

    @cached_property
    def support(self) -> list[int]:
        return sorted({qubit for word in self.weights for qubit, _ in word})

    @property
    def width(self) -> int:
        return self.support[-1] + 1 if self.support else 0

    @property
    def constant(self) -> float:
        return self.weights.get((), 0.0)

    @cached_property
    def norm(self) -> float:
        """The sum of the coefficients' sizes, without the constant."""
        return sum(abs(weight) for word, weight in self.weights.items() if word)

    @property
    def rounding(self) -> float:
        return ROUNDING * (self.norm + abs(self.constant))

    @cached_property
    def diagonal(self) -> bool:
        return all(BASIS[letter] == "Z" for word in self.weights for _, letter in word)

    @property
    def on_junk(self) -> tuple[float, float]:
        """The mean on uniform bits, and the spread of one shot if the terms are taken as independent."""
        mean = variance = 0.0
        for word, weight in self.weights.items():
            projectors = sum(letter not in "XYZ" for _, letter in word)
            own = 0.5**projectors * (projectors == len(word))
            mean, variance = mean + weight * own, variance + weight**2 * (0.5**projectors - own**2)
        return mean, math.sqrt(variance)

    def plus(self, other: "Operator", weight: float = 1.0) -> "Operator":
        return Operator.of([*self.terms, *((a, on, weight * w) for a, on, w in other.terms)])

    def same(self, other: "Operator") -> bool:
        rest = self.plus(other, -1)
        return rest.norm + abs(rest.constant) <= min(self.rounding, other.rounding)

    def on(self, wires: Sequence[int | None] | dict[int, int], *, read: bool = False) -> "Operator":
        """With qubit i moved to `wires[i]` and, if `read`, each letter as it is asked of a measured bit."""
        places = wires if isinstance(wires, dict) else {q: wire for q, wire in enumerate(wires) if wire is not None}
        if missing := [qubit for qubit in self.support if qubit not in places]:
            raise InputError(f"The observable acts on qubit {missing[0]}, which was not measured.")
        if len({places[qubit] for qubit in self.support}) < len(self.support):
            raise InputError("Two qubits of the observable are read from one place.")
        moved = ((a, [places[q] for q in on], w) for a, on, w in self.terms)
        return Operator.of(("".join(map(AS_READ.__getitem__, a)) if read else a, on, w) for a, on, w in moved)

    def at(self, bits: Bits) -> Floats:
        """The value of a diagonal observable on each row of `bits`, whose column i is qubit i."""
        columns, total = np.ascontiguousarray(bits.T), np.zeros(len(bits))
        for word, weight in self.weights.items():
            factor = np.ones(len(bits), np.int8)
            for qubit, letter in word:
                column = columns[qubit].view(np.int8)
                factor *= 1 - 2 * column if letter == "Z" else column == int(letter)
            total += weight * factor
        return total

    def spectrum(self, qubits: Sequence[int]) -> Floats:
        """The value of a diagonal observable on every outcome. Bit k of an outcome is `qubits[k]`."""
        outcomes = np.arange(1 << len(qubits), dtype="<u4").view(np.uint8).reshape(-1, 4)
        bits = np.unpackbits(outcomes, 1, bitorder="little")[:, : len(qubits)]
        return self.on({qubit: k for k, qubit in enumerate(qubits)}).at(bits)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """No state has a value outside these."""
        cheap = 1 < len(self.weights) <= 4096
        if cheap and self.diagonal and len(self.support) <= DIAGONAL:
            values = self.spectrum(self.support)
        elif cheap and len(self.support) <= DENSE:
            matrix = sum(weight * self._matrix(dict(word)) for word, weight in self.weights.items())
            values = np.linalg.eigvalsh(matrix).astype(np.float64)
        else:
            ends = [(w, -w if any(a in "XYZ" for _, a in word) else 0.0) for word, w in self.weights.items() if word]
            low, high = self.constant + sum(map(min, ends)), self.constant + sum(map(max, ends))
            exclusive = bool(self.support) and all(
                len(word) == len(self.support) and {a for _, a in word} <= {"0", "1"} for word in self.weights
            )
            values = np.array([0, *self.weights.values()] if exclusive else [low, high])
        return float(values.min()), float(values.max())

    def _matrix(self, letters: dict[int, str]) -> NDArray[np.complex128]:
        factors = (LETTERS[letters[qubit]] if qubit in letters else np.eye(2) for qubit in self.support)
        return reduce(np.kron, factors, np.ones((1, 1), complex))


def from_pairs(pairs: Iterable[tuple[str, complex]]) -> Operator:
    """From the pairs of `SparsePauliOp.to_list()`, in which qubit 0 is on the right."""
    terms, widths = [], set()
    for label, weight in pairs:
        if not set(label) <= {"I", *BASIS}:
            raise InputError(f"{label[:40]!r} is no term of an observable: use I, X, Y and Z, as in 'IZZ'.")
        if abs(weight.imag) > ROUNDING * max(1.0, abs(weight)):
            raise InputError(f"The term {label[:40]} has the coefficient {weight}; an observable's are real.")
        on = [qubit for qubit, letter in enumerate(reversed(label)) if letter != "I"]
        terms.append(("".join(label[-1 - qubit] for qubit in on), on, float(weight.real)))
        widths.add(len(label))
    if len(widths) > 1:
        raise InputError(f"The terms of an observable have {min(widths)} and {max(widths)} letters; pad them with I.")
    return Operator.of(terms)


def to_pairs(operator: Operator, width: int) -> list[tuple[str, float]]:
    places = range(max(width, operator.width, 1) - 1, -1, -1)
    words = ((dict(word), weight) for word, weight in operator.weights.items())
    return [("".join(letters.get(qubit, "I") for qubit in places), weight) for letters, weight in words]
