"""The labels and the metric. A run's root of its labels is salted afresh, so labels are compared by their traces."""

from collections.abc import Iterator

from provenance.labels.predictions import Predictions
from provenance.labels.records import Evaluated, Reference
from verifier.diff.changes import Change, Comparison, setting


def _blind(runs: Comparison) -> Iterator[tuple[str, Reference, Reference]]:
    """The references of two runs, where either has no evaluation of its own."""
    if not any(runs.records(Evaluated)):
        yield from runs.records(Reference)


def labels(runs: Comparison) -> Iterator[Change]:
    for stage, one, other in _blind(runs):
        if one.commitment == other.commitment:
            yield Change("labels", stage, "same", "the custodian scored both runs against one commitment")
        else:
            yield from setting(
                "labels", stage, "the custodian's commitment", one.commitment[:12], other.commitment[:12]
            )
    for stage, ours, theirs in runs.records(Evaluated):
        said = [run.stage("predictions").record(Predictions) for run in (runs.first, runs.second)]
        first, second = (dict(zip(each.ids, each.labels, strict=True)) for each in said)
        references = next(runs.records(Reference), None)
        if references and references[1].commitment != references[2].commitment:
            digests = references[1].commitment[:12], references[2].commitment[:12]
            yield from setting("labels", references[0], "the custodian's commitment", *digests)
            references = None
        if first.keys() != second.keys() or ours.view.negative != theirs.view.negative:
            runs.blind_regions.append("The labels are not compared: the runs evaluate other items or other classes.")
            continue
        committed = {each.same_items for each in references[1:]} if references else {None}
        if ours.matrix.actual != theirs.matrix.actual:
            yield Change("labels", stage, "different", "the same items have other class totals")
        elif first == second and ours.matrix != theirs.matrix:
            yield Change("labels", stage, "different", "the same predictions give another confusion matrix")
        elif references and committed == {True, False}:
            which = "second" if references[1].same_items else "first"
            yield Change("labels", stage, "different", f"only the {which} run departs from the committed labels")
        elif committed == {True}:
            yield Change("labels", stage, "same", "both runs used the committed labels")
        else:
            yield Change("labels", stage, "same", f"the same {'matrix' if first == second else 'class totals'}")
            runs.blind_regions.append(
                "Labels may have been swapped between items: no custodian vouches for the items of both runs."
            )


def metric(runs: Comparison) -> Iterator[Change]:
    scored: list[tuple[str, Evaluated | Reference, Evaluated | Reference]] = [*runs.records(Evaluated), *_blind(runs)]
    for stage, ours, theirs in scored:
        name, difference = ours.name[:120], theirs.result - ours.result
        if ours.view != theirs.view:
            yield from setting("metric", stage, "the metric", ours.view, theirs.view)
        elif ours.name != theirs.name:
            yield from setting("metric", stage, "the metric", ours.name, theirs.name)
        elif abs(difference) <= runs.tolerances.metric:
            yield Change("metric", stage, "same", f"{name} is {ours.result:.10g}")
        else:
            message = f"{name}: {ours.result:.10g}, then {theirs.result:.10g} ({difference:+.4g})"
            yield Change("metric", stage, "different", message)
