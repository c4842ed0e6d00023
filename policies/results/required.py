"""What an owner requires of declared results, and of the jobs that they follow from."""

from typing import Annotated, Literal

from msgspec import Meta

from provenance.format.records import Digest, Record
from provenance.results.records import Fraction, Method, Term

Positive = Annotated[float, Meta(gt=0, lt=1e300)]


class Bounds(Record, frozen=True, omit_defaults=True):
    """On the jobs behind every declared result. `backends` binds every job of the run."""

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
    best: Literal["min", "max"] = "min"
    """The end from which a CVaR is taken."""
