"""What a run says of a declared result: its value, and how that follows from the run's jobs."""

import re
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from provenance.errors import InputError
from provenance.format.records import Digest, Record, StageRecord, Versioned

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")

Index = Annotated[int, Meta(ge=0, lt=2**40)]
Fraction = Annotated[float, Meta(gt=0, le=1)]
Term: TypeAlias = tuple[str, list[Index], float]
"""Letters, the qubits that they act on, and a coefficient."""
Fit: TypeAlias = Literal["linear", "richardson", "exponential"]
Method: TypeAlias = Literal["mean", "min", "max", "cvar", "subspace", "sum", "linear", "richardson", "exponential"]


class Reading(Record, frozen=True, omit_defaults=True):
    """One expectation value that an estimator returned, or the shots that a sampler took at one set of values."""

    job: str
    pub: Index
    index: Index
    """Into the pub's result, flattened."""
    wires: tuple[Index | None, ...]
    """For each qubit of the source: the estimator's qubit on which it ends, or the sampler's bit that holds it."""
    weight: float = 1.0
    """Of an estimator's value in the result."""
    bases: Annotated[str, Meta(pattern="^[XYZ]*$")] = ""
    """For each qubit of the source, the basis in which a sampler measured it. Empty where all are Z."""
    terms: tuple[Index, ...] | None = None
    """The terms that these shots estimate, if not all. Readings that share a term are averaged."""


class Measured(Record, frozen=True, tag="measured", omit_defaults=True):
    """A statistic of an observable in one state."""

    observable: Digest
    """A shared file of one observable, on the source's qubits."""
    readings: Annotated[list[Reading], Meta(min_length=1)]
    statistic: Literal["mean", "min", "max"] = "mean"
    cvar: Fraction | None = None
    """With `min` or `max`: the mean of this fraction of the shots, from that end."""
    witness: Annotated[str, Meta(pattern="^[01]*$")] | None = None
    """For `min` or `max` alone: the source's qubits in the best shot, with qubit 0 on the right."""


class Subspace(Record, frozen=True, tag="subspace"):
    """The energy of a stored vector. `provenance.results.subspace` describes the arrays, which are shared files."""

    hamiltonian: Digest
    """A shared file of one observable or, for a vector with two lists of configurations, of a `Molecule`."""
    configurations: Annotated[list[Digest], Meta(min_length=1, max_length=2)]
    vector: Digest


class Sum(Record, frozen=True, tag="sum"):
    of: Annotated[dict[str, float], Meta(min_length=1)]
    """The weight of each earlier result. A point of a curve is `name[3]`."""
    offset: float


class Extrapolation(Record, frozen=True, tag="extrapolation"):
    """To a noise factor of zero."""

    of: Annotated[dict[str, Annotated[float, Meta(gt=0)]], Meta(min_length=2, max_length=32)]
    """The noise factor of each earlier result."""
    fit: Fit


Derivation: TypeAlias = Measured | Subspace | Sum | Extrapolation


class Point(Record, frozen=True):
    value: float
    derivation: Derivation


class Conclusion(StageRecord, frozen=True, tag="_result"):
    name: str
    points: Annotated[list[Point], Meta(min_length=1)]
    curve: bool

    def __post_init__(self) -> None:
        require_name(self.name)
        if len(self.points) > 1 and not self.curve:
            raise InputError(f"The result {self.name} has several values, and is no curve.")

    def named(self) -> dict[str, Point]:
        return {f"{self.name}[{at}]" if self.curve else self.name: point for at, point in enumerate(self.points)}


class Molecule(Versioned, frozen=True):
    """An electronic Hamiltonian in real orbitals. The integrals are flattened, the second in chemists' order."""

    orbitals: Annotated[int, Meta(ge=1, le=128)]
    electrons: tuple[Index, Index]
    constant: float
    one_body: list[float]
    two_body: list[float]

    def __post_init__(self) -> None:
        if (len(self.one_body), len(self.two_body)) != (self.orbitals**2, self.orbitals**4):
            raise InputError(f"The integrals do not fit {self.orbitals} orbitals.")


def require_name(name: object) -> None:
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise InputError(f"{name!r:.80} cannot name a result: start with a letter, and use letters, digits, _ and -.")


def method_of(derivation: Derivation) -> Method:
    match derivation:
        case Measured():
            return "cvar" if derivation.cvar else derivation.statistic
        case Extrapolation():
            return derivation.fit
    return "sum" if isinstance(derivation, Sum) else "subspace"
