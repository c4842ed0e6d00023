"""`run_drill`: a run and its policy go in, and what the verifier made of each forged copy comes out."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from attest.drill import plan
from attest.drill.forgery import Forgery
from attest.drill.jobs import own_jobs, points
from attest.drill.labels import scored_in, stand_in_labels, true_labels
from attest.drill.policy import explain_calibrated, open_policy
from attest.drill.results import Drill, Row
from attest.drill.rig import Rig, build_rig, waived
from attest.drill.trials import Judged, attempt
from attest.progress import track
from policies.policy import Policy
from provenance.errors import InputError, LimitError, QattestError
from provenance.files import StrPath
from provenance.format.records import encode, sha256
from provenance.kernels.records import IDEAL
from provenance.labels.items import read_items
from verifier.fleet.workers import Failed, spread
from verifier.toolkit import AuditorInputs, Trusted, examine_under

if TYPE_CHECKING:
    from provenance.tables import Source

TRIALS = 5
MAX_TRIALS = 10_000


def run_drill(
    run: StrPath,
    policy: StrPath,
    trust: Trusted | None = None,
    *,
    trials: int = TRIALS,
    seed: int = 0,
    only: Sequence[str] = (),
    beyond: bool = False,
    labels: "Source | None" = None,
    id: str | None = "id",
    label: str = "label",
    table: str | None = None,
    query: str | None = None,
    data: tuple[StrPath, StrPath] | None = None,
    calibration: StrPath | Sequence[StrPath] = (),
    workers: int | None = None,
    scheduler: str | None = None,
) -> Drill:
    """Measure what a policy misses, by verifying forged copies of `run`.

    `policy` is a layout that `trust` signed, or a .toml file. No private key is needed, and no label is
    read unless `labels` names the store. `only` picks interventions, and `beyond` adds some that the paper's
    Table 1 lacks. `data` and `calibration` are what the auditor would bring to `verifier.verify`.
    """
    if not 1 <= trials <= MAX_TRIALS:
        raise LimitError(f"A drill takes from 1 to {MAX_TRIALS:,} trials at each strength; found {trials:,}.")
    rules, trusted = open_policy(policy, trust)
    original = examine_under(trusted, run, AuditorInputs(data, calibration=calibration))
    case, verdict = original.case, original.verdict
    if case is None or not case.run.sealed or verdict.decision == "block":
        raise InputError(f"A drill starts from a whole run that is not blocked. {verdict.findings[0].message}")

    forgery, view = Forgery(run), scored_in(case.run, rules)
    exercises = plan.exercises(
        forgery,
        [only] if isinstance(only, str) else only,
        beyond=beyond,
        calibrated=bool(calibration),
        view=view,
    )
    known: list[str]
    if view is None:
        known = []
    elif labels is None:
        known = stand_in_labels(case.run, view, seed)
    else:
        known = true_labels(case.run, view, read_items(labels, id, label, table=table, query=query))
    tables = (os.path.abspath(data[0]), os.path.abspath(data[1])) if data else None
    rig = build_rig(forgery, case, rules, view or rules.view, known, tables)
    # With the labels in the seed, a reader cannot tell which items a trial changed, and so reason back to them.
    planned = [each for e in exercises for each in plan.trials(e, forgery, trials, sha256(encode([seed, known])))]

    judged: dict[str, list[tuple[float | None, Judged]]] = {exercise.name: [] for exercise in exercises}
    results = spread(partial(attempt, rig), planned, workers=workers, scheduler=scheduler)
    for trial, result in zip(planned, track(results, "Drilling", len(planned)), strict=True):
        if isinstance(result, Failed):
            raise QattestError(f"A trial of {trial.exercise.name} could not be made. {result.message}")
        if result:
            judged[trial.exercise.name].append((trial.strength, result))

    explained = explain_calibrated(rig.policy, rig.trust.owner, raw_data=bool(data))
    rows = [Row.of(exercise, judged[exercise.name], explained) for exercise in exercises]
    notes = list(_notes(rig, rules, exercises, stand_ins=labels is None))
    if not verdict:
        notes.insert(0, f"The run itself is held. {verdict.findings[0].message}")
    return Drill(case.run.run_id, seed, rows, notes, explained)


def _notes(rig: Rig, policy: Policy, exercises: list[plan.Exercise], *, stand_ins: bool) -> Iterator[str]:
    if rig.labels and stand_ins:
        fitting = " that give the run's confusion matrix" * ("evaluation" in rig.run.stages)
        yield f"No label was read: the copies have stand-ins{fitting}. See --labels."
    if own_jobs(rig.run) and not points(rig.run):
        yield "The run declares no result, so the forgeries are of its last job. Declare one with run.conclude."
    if rig.labels and "evaluation" not in rig.run.stages and rig.view.scoring.of_classes:
        yield "The run is blind, so in the frauds with labels the operator adds a result of its own."
    if rig.custodian and not rig.custodian.honest:
        yield "The operator holds a custodian's key, so it signs the reference for its own false labels."
    if settings := waived(policy):
        yield f"Left out of the policy, as they need a service: {', '.join(settings)}."
    kernel = rig.run["execution"].record if "execution" in rig.run.stages else {}
    if kernel.get("shots") and kernel["backend"] != IDEAL:
        yield f"New counts are the run's own, moved as Ksem moves, which only approximates {kernel['backend']}."
    if kernel.get("shots") and not any(exercise.concealed for exercise in exercises):
        yield "Counts forged under the approved circuit's name were not tried. --beyond adds them."
