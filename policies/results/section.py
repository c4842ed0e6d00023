"""A required result in the policy file."""

from typing import Annotated, Literal

from msgspec import Meta

from policies.results.required import Positive
from provenance.format.records import Record
from provenance.results.records import Fraction, Method


class ResultSection(Record, frozen=True):
    """`[results.NAME]` as an owner writes it. The first three settings and `circuit` name files."""

    observable: str | None = None
    objective: str | None = None
    integrals: str | None = None
    method: Method | None = None
    cvar: Fraction | None = None
    best: Literal["min", "max"] | None = None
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
        if self.best and self.methods != ["cvar"]:
            raise ValueError('best goes with cvar. For the best shot, set method = "min" or "max"')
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
