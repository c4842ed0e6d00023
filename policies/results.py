"""What an owner requires of declared results, and of the jobs that they follow from."""

from typing import Annotated

from msgspec import Meta

from provenance.format.records import Digest, Record
from provenance.results.records import Fraction, Method, Term

Positive = Annotated[float, Meta(gt=0, lt=1e300)]


class Bounds(Record, frozen=True, omit_defaults=True):
    """On the jobs behind every declared result."""

    min_shots: Annotated[int, Meta(ge=1)] | None = None
    max_precision: Annotated[float, Meta(ge=0, lt=1e300)] | None = None
    backends: list[str] = []


class Required(Record, frozen=True, omit_defaults=True):
    """A result that a run must declare."""

    methods: list[Method]
    observables: list[list[Term]] = []
    """On the source's qubits: one for all points, or one for each."""
    molecule: Digest | None = None
    cvar: Fraction | None = None
    of: dict[str, float] = {}
    """The weights of a sum, or the noise factors of an extrapolation."""
    offset: float = 0.0
    points: int | None = None
    max_width: Positive | None = None
    circuit: Digest | None = None
    """Which of the approved circuits prepares its state."""
    values: list[list[float]] = []
    """That circuit's parameters: one row for all points, or one for each."""
    one_state: bool = True
    """Whether the terms of a sum are measured in one state. Otherwise a CHSH sum could be made to reach 4."""


class ResultSection(Record, frozen=True):
    """`[results.NAME]` as an owner writes it. The first three settings and `circuit` name files."""

    observable: str | None = None
    objective: str | None = None
    integrals: str | None = None
    method: Method | None = None
    cvar: Fraction | None = None
    sum_of: dict[str, float] = {}
    offset: float = 0.0
    extrapolate: dict[str, Positive] = {}
    points: Annotated[int, Meta(ge=1)] | None = None
    max_width: Positive | None = None
    circuit: str | None = None
    values: list[float | list[float]] = []
    one_state: bool = True

    def __post_init__(self) -> None:
        if sum(map(bool, (self.observable, self.objective, self.integrals, self.sum_of))) != 1:
            raise ValueError("give one of observable, objective, integrals and sum_of")
        if self.method and self.method not in self._possible:
            raise ValueError(f"with these settings, method is one of {', '.join(self._possible)}")
        if (self.cvar and not self.objective) or (self.offset and not self.sum_of):
            raise ValueError("cvar goes with objective, and offset with sum_of")
        if self.extrapolate and not (self.observable or self.objective):
            raise ValueError("extrapolate goes with observable")

    @property
    def methods(self) -> list[Method]:
        """A stored vector says nothing of the approved circuit, so it stands in for one only if the owner says so."""
        usual = [each for each in self._possible if each != "subspace" or self.integrals]
        return [self.method] if self.method else usual

    @property
    def _possible(self) -> list[Method]:
        if self.sum_of or self.integrals:
            return ["sum" if self.sum_of else "subspace"]
        if self.extrapolate:
            return ["linear", "richardson", "exponential"]
        if self.cvar:
            return ["cvar"]
        return ["mean", "min", "max", "cvar"] if self.objective else ["mean", "subspace"]
