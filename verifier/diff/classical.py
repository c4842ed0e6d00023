"""The stages that need no quantum theory: which there are, the data, the model, predictions and own steps."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from provenance.format.kinds import KINDS, kind_named
from provenance.format.stages import Start, Step, base_name, file_path
from provenance.labels.predictions import Predictions
from provenance.pipeline.records import EncodedBatch, Input, Model
from provenance.text import some
from verifier.core.evidence import Evidence, Stage
from verifier.diff.changes import Change, Comparison, Status, gap, setting

SOLVER = 1e-4
"""Relative to C: how near two fits of one model lie."""


def stages(runs: Comparison) -> Iterator[Change]:
    first, second = _by_name(runs.first), _by_name(runs.second)
    for name in first | second:
        ours, theirs, kind = first.get(name, []), second.get(name, []), kind_named(name)
        if len(ours) != len(theirs):
            extra = max(ours, theirs, key=len)[min(len(ours), len(theirs))]
            # A failed job may be run again. The results that only one run has are reported with the counts.
            status: Status = "noted" if kind.incidental else "different"
            yield Change("stages", extra.name, status, f"stages named {name}: {len(ours):,}, then {len(theirs):,}")
        for one, other in zip(ours, theirs, strict=False):
            differs = one.link.products != other.link.products
            if one.kind not in KINDS and differs:
                yield Change("stages", one.name, "undecided", f"this version cannot compare stages named {name}")
            elif kind.aspect == "stages" and not kind.incidental and name != "seal" and differs:
                yield Change("stages", one.name, "different", f"the stages named {name} hold other evidence")
            if one.signer != other.signer:
                yield Change("stages", one.name, "noted", f"signed by {one.signer}, then by {other.signer}")
    if not (runs.first.sealed and runs.second.sealed):
        runs.blind_regions.append("A run is incomplete, and is compared as far as it goes.")


def software(runs: Comparison) -> Iterator[Change]:
    for stage, ours, theirs in runs.records(Start):
        for name in _differing(ours.versions, theirs.versions):
            message = f"{name} {ours.versions.get(name, 'absent')}, then {theirs.versions.get(name, 'absent')}"
            yield Change("software", stage, "noted", message[:200])


def data(runs: Comparison) -> Iterator[Change]:
    for stage, ours, theirs in runs.records(Input):
        for name in ours.preprocessing.__struct_fields__:
            values = getattr(ours.preprocessing, name), getattr(theirs.preprocessing, name)
            yield from setting("data", stage, f"the preprocessing's {name}", *values)
        yield from _batch(runs, stage, "training", ours.fitted.train, theirs.fitted.train)
        yield from _batch(runs, stage, "evaluation", ours.batch, theirs.batch)
        known = dict(zip(ours.fitted.train.ids, ours.fitted.labels, strict=True))
        other = zip(theirs.fitted.train.ids, theirs.fitted.labels, strict=True)
        if relabelled := sum(known.get(item, label) != label for item, label in other):
            yield Change("data", stage, "different", f"the labels differ for {relabelled:,} of the training rows")
        yield Change("data", stage, "same", "the same tables, preprocessing and features")


def _batch(runs: Comparison, stage: str, name: str, ours: EncodedBatch, theirs: EncodedBatch) -> Iterator[Change]:
    first, second = (dict(zip(batch.ids, batch.features, strict=True)) for batch in (ours, theirs))
    unequal = (item for item in first if item in second and first[item] != second[item])
    rows = {
        "removed": [item for item in first if item not in second],
        "added": [item for item in second if item not in first],
        "with other features": [item for item in unequal if gap(first[item], second[item]) > runs.tolerances.encoding],
    }
    if listed := "; ".join(f"{len(ids):,} {how} ({some(ids)})" for how, ids in rows.items() if ids):
        yield Change("data", stage, "different", f"{name} rows: {listed}")
    elif ours.data != theirs.data:
        yield Change("data", stage, "different", f"another raw {name} table, which gives the same features")
    elif ours.ids != theirs.ids:
        yield Change("data", stage, "different", f"the {name} rows are in another order")


def model(runs: Comparison) -> Iterator[Change]:
    for stage, ours, theirs in runs.records(Model):
        yield from setting("model", stage, "C", ours.c, theirs.c)
        classes = [[machine.classes for machine in each.machines] for each in (ours, theirs)]
        yield from setting("model", stage, "the classes", *classes)
        weights = ([w for m in each.machines for w in (*m.weights, m.intercept)] for each in (ours, theirs))
        if gap(*weights) <= SOLVER * max(1, ours.c):
            yield Change("model", stage, "same", "the same weights")
        elif runs.status("kernel") == "noise":
            yield Change("model", stage, "noise", "other weights, fitted to kernels that differ by shot noise")
        else:
            yield Change("model", stage, "different", "other weights")


def predictions(runs: Comparison) -> Iterator[Change]:
    for stage, ours, theirs in runs.records(Predictions):
        first, second = (dict(zip(each.ids, each.labels, strict=True)) for each in (ours, theirs))
        noisy = runs.status("model") == "noise"
        if lone := len(first.keys() ^ second.keys()):
            yield Change("predictions", stage, "different", f"only one run has a prediction for {lone:,} of the items")
        if changed := [item for item in first if second.get(item, first[item]) != first[item]]:
            cause = "; shot noise in a kernel can move items that lie near the boundary" if noisy else ""
            message = f"{len(changed):,} of {len(first):,} differ ({some(changed)}){cause}"
            yield Change("predictions", stage, "different", message)
        elif not lone and gap(_scores(ours), _scores(theirs)) > (SOLVER if "model" in runs.first.stages else 0):
            yield Change("predictions", stage, "noise" if noisy else "different", "the same labels, with other scores")
        yield Change("predictions", stage, "same", f"all {len(first):,} agree")


def _scores(said: Predictions) -> list[float]:
    return [score for _, score in sorted(zip(said.ids, said.scores, strict=True))] if said.scores else []


def steps(runs: Comparison) -> Iterator[Change]:
    second = _by_name(runs.second)
    for name, group in _by_name(runs.first).items():
        for one, other in zip(group, second.get(name, ()), strict=False):
            if "step" not in (one.kind, other.kind):
                break
            ours, theirs = one.record(Step), other.record(Step)
            if inputs := _differing(ours.inputs, theirs.inputs):
                yield Change("data", one.name, "different", f"other inputs of {name}: {some(inputs)}")
            if files := _differing(_digests(one, ours), _digests(other, theirs)):
                yield Change("steps", one.name, "different", f"other files of {name}: {some(files)}")
            for metric in _differing(ours.metrics, theirs.metrics):
                yield from setting(
                    "metric", one.name, metric[:80], ours.metrics.get(metric), theirs.metrics.get(metric)
                )
            yield Change("steps", one.name, "same", "the same files")


def _digests(stage: Stage, step: Step) -> dict[str, object]:
    return {file: stage.link.products[file_path(stage.name, file)] for file in step.files}


def _differing(ours: Mapping[str, object], theirs: Mapping[str, object]) -> list[str]:
    return [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]


def _by_name(run: Evidence) -> dict[str, list[Stage]]:
    groups = defaultdict(list)
    for stage in run.stages.values():
        groups[base_name(stage.name)].append(stage)
    return dict(groups)
