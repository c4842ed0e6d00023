"""What comparisons see, what they yield, and the answer that follows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from policies.policy import Tolerances
from provenance.format.arrays import Array
from provenance.format.records import Printable, StageRecord
from verifier.core.evidence import Evidence, Stage

Aspect: TypeAlias = Literal[
    "stages",
    "software",
    "data",
    "circuit",
    "settings",
    "calibration",
    "counts",
    "kernel",
    "model",
    "predictions",
    "labels",
    "metric",
    "steps",
]
Status: TypeAlias = Literal["same", "noted", "equivalent", "noise", "undecided", "different"]
"""From the least to the most. Runs part at `different` alone; `noted` is for what only surrounds a computation."""

R = TypeVar("R", bound=StageRecord)


@dataclass(frozen=True)
class Change:
    aspect: Aspect
    stage: str
    """The first stage of which this is true."""
    status: Status
    message: str
    times: int = 1


@dataclass(frozen=True)
class Diff(Printable):
    status: Literal["same", "undecided", "different"]
    """`same` allows for shot noise and for equivalent circuits."""
    parts_at: str | None
    aspects: dict[Aspect, Status]
    changes: list[Change]
    blind_regions: list[str]
    level: float
    p_value: float | None
    """Of the counts and estimates together: an upper bound. None if none were compared."""
    runs: tuple[str, str]


@dataclass
class Comparison:
    """Two runs, and what has been found of them so far."""

    first: Evidence
    second: Evidence
    tolerances: Tolerances
    level: float
    changes: list[Change] = field(default_factory=list)
    blind_regions: list[str] = field(default_factory=list)
    p_value: float | None = None

    def stages(self, kind: type[StageRecord]) -> Iterator[tuple[Stage, Stage]]:
        return zip(self.first.of_kind(kind), self.second.of_kind(kind), strict=False)

    def records(self, kind: type[R]) -> Iterator[tuple[str, R, R]]:
        """The stages of a kind, paired in order, each with its name in the first run."""
        return ((ours.name, ours.record(kind), theirs.record(kind)) for ours, theirs in self.stages(kind))

    def status(self, aspect: Aspect) -> Status:
        return _most(change.status for change in self.changes if change.aspect == aspect)

    def conclude(self) -> Diff:
        merged: dict[tuple[str, str, str], Change] = {}
        for change in sorted(self.changes, key=self._place):
            seen = merged.get(key := (change.aspect, change.status, change.message))
            merged[key] = replace(seen, times=seen.times + change.times) if seen else change
        present = {change.aspect for change in merged.values()}
        aspects = {aspect: self.status(aspect) for aspect in get_args(Aspect) if aspect in present}
        changes = [change for change in merged.values() if change.status != "same" or aspects[change.aspect] == "same"]
        parting = next((change.stage for change in changes if change.status == "different"), None)
        return Diff(
            "different" if parting else "undecided" if "undecided" in aspects.values() else "same",
            parting,
            aspects,
            changes,
            list(dict.fromkeys(self.blind_regions)),
            self.level,
            self.p_value,
            (self.first.run_id, self.second.run_id),
        )

    def _place(self, change: Change) -> tuple[int, int]:
        stage = self.first.stages.get(change.stage) or self.second.stage(change.stage)
        return stage.index, get_args(Aspect).index(change.aspect)


def difference(ours: ArrayLike, theirs: ArrayLike) -> Array:
    """Zero also where both have the same infinity, or both have NaN."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isclose(ours, theirs, rtol=0, atol=0, equal_nan=True), 0, np.subtract(ours, theirs))


def gap(ours: ArrayLike, theirs: ArrayLike) -> float:
    """The largest difference between two arrays: infinite if their shapes differ or just one has no number."""
    if np.shape(ours) != np.shape(theirs):
        return np.inf
    return float(np.nan_to_num(np.abs(difference(ours, theirs)).max(initial=0), nan=np.inf, posinf=np.inf))


def setting(aspect: Aspect, stage: str, name: str, ours: object, theirs: object) -> Iterator[Change]:
    if ours != theirs:
        yield Change(aspect, stage, "different", f"{name}: {_brief(ours)}, then {_brief(theirs)}")


def _brief(value: object) -> str:
    return "none" if value is None else str(value)[:80]


def _most(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=get_args(Status).index, default="same")
