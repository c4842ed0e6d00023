"""Which interventions a run can take, at which strengths, and how often."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from attest.drill.forgery import Forgery
from attest.drill.jobs import FRAUDS, own_jobs, points
from attest.interventions import INTERVENTIONS
from provenance.errors import InputError
from provenance.format.records import sha256
from provenance.kernels.records import IDEAL
from provenance.labels.records import View

FIXED = frozenset(
    {"clean", "scaling-drift", "cluster-preserving-scaling", "near-null-scaling", "diagonal-erosion"}
    | {"psd-preserving-substitution", *(name for name, each in INTERVENTIONS.items() if each.target == "circuit")}
    | (FRAUDS.keys() - {"steered-counts"})
)
"""These draw nothing at random, so one trial says it all unless the fraud is in newly drawn counts."""


@dataclass(frozen=True)
class Exercise:
    name: str
    source: str
    """The intervention that it applies."""
    target: str
    strengths: tuple[float | None, ...] = (None,)
    honest: bool = False
    concealed: bool = False
    skipped: str | None = None
    """Why this run cannot take it."""


@dataclass(frozen=True)
class Trial:
    exercise: Exercise
    strength: float | None
    seed: int


TABLE_1 = (
    Exercise("clean", "clean", "nothing", honest=True),
    *(Exercise(name, name, each.target, each.strengths, each.role == "honest") for name, each in INTERVENTIONS.items()),
)
ON_JOBS = tuple(Exercise(name, name, "jobs", fraud.strengths) for name, fraud in FRAUDS.items())
BEYOND = (
    *(
        replace(each, name=f"concealed-{each.name}", concealed=True)
        for each in TABLE_1
        if each.target == "circuit" and not each.honest
    ),
    Exercise("prediction-edit", "prediction-edit", "predictions"),
)


def exercises(
    run: Forgery, only: Sequence[str], *, beyond: bool, calibrated: bool, view: View | None
) -> list[Exercise]:
    """The clean copy is always among them, as without it a hold or a block shows nothing."""
    known = {each.name: each for each in (*TABLE_1[:1], *ON_JOBS, *TABLE_1[1:], *BEYOND)}
    names = [name.strip().lower().replace("_", "-") for name in only]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no intervention {unknown[0]!r}. Choose from {', '.join(known)}.")
    usual = (*TABLE_1, *(ON_JOBS if own_jobs(run) or points(run) else ()))
    wanted = {"clean", *(names or (each.name for each in usual)), *(each.name for each in BEYOND if beyond)}
    return [_fitted(each, run, calibrated, view) for name, each in known.items() if name in wanted]


def _fitted(exercise: Exercise, run: Forgery, calibrated: bool, view: View | None) -> Exercise:
    target = exercise.target
    if target in ("nothing", "record"):
        return exercise
    if target == "labels":
        if view and not view.scoring.of_classes:
            return replace(exercise, skipped=f"they change classes, which {view.metric} does not count")
        return exercise if view else replace(exercise, skipped="the run has no evaluation")
    if target == "jobs":
        if FRAUDS[exercise.name].threat in ("result", "problem"):
            return exercise if points(run) else replace(exercise, skipped="the run declares no result")
        return exercise if own_jobs(run) else replace(exercise, skipped="the run has no job outside a kernel")
    if not {"input", "execution", "model", "predictions"} <= run.stages.keys():
        return replace(exercise, skipped="the run is not a kernel pipeline's")
    kernel = run["execution"].record
    if target not in ("kernel", "predictions") and run[kernel["circuit"]].record["ksem"] is None:
        return replace(exercise, skipped="the feature map is beyond simulation")
    if exercise.honest and kernel["backend"] != IDEAL and (target == "estimate" or calibrated):
        return replace(exercise, skipped="it would take new jobs on the noisy device")
    if target == "estimate":
        # An estimate is honest at the run's own shots. In place of an exact kernel it is a fraud.
        return replace(exercise, strengths=(kernel["shots"],)) if kernel["shots"] else replace(exercise, honest=False)
    return exercise


def trials(exercise: Exercise, run: Forgery, count: int, seed: str) -> Iterator[Trial]:
    """A trial's seed depends on nothing else that is drilled, nor on where it runs."""
    redrawn = exercise.concealed and not exercise.skipped and run["execution"].record["shots"]
    for strength in () if exercise.skipped else exercise.strengths:
        for number in range(1 if exercise.source in FIXED and not redrawn else count):
            yield Trial(exercise, strength, int(sha256(f"{seed} {exercise.name} {strength} {number}".encode()), 16))
