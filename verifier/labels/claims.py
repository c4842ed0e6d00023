"""Corollary 3: R0 decides the conclusion, M0 the aggregate, and aligned labels the items. No I/O.

Whatever a reference can see must hold, even beyond the claim required. What it cannot see is a blind
region, and a required claim that it cannot decide holds.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from policies.policy import CLAIMS, ClaimName, Evaluation
from provenance.errors import EvidenceError
from provenance.labels.precision import half_unit
from provenance.labels.predictions import Predictions
from provenance.labels.records import Reference, View, predictions_digest
from provenance.metrics import Confusion, Metric, class_order
from provenance.text import counted
from verifier.core.commitments import SignedCommitment
from verifier.core.verdict import BlindRegion, Claim, Finding, Outcome

UNSEEN: dict[ClaimName, str] = {
    "aggregate": "The aggregate is unverified: label changes that leave the result as it is cannot be seen.",
    "item": "The items are unverified: labels swapped between items with the same prediction cannot be seen.",
}


@dataclass(frozen=True)
class Compared:
    """One claim against its reference."""

    holds: bool
    message: str
    differs: bool = False
    """Whether a result differs at all, though it may hold by being immaterial."""


def check_predicted(matrix: Confusion, predictions: Predictions, view: View, whose: str) -> None:
    if matrix.predicted != Counter(view.predicted(predictions.labels)):
        raise EvidenceError(f"{whose} confusion matrix does not count the signed predictions: its class totals differ.")


def check_binding(
    reference: Reference, commitment: SignedCommitment, predictions: Predictions, run: str | None, tolerance: float
) -> None:
    """The reference is about these labels, this run and these predictions, and agrees with itself."""
    if reference.commitment != commitment.digest:
        raise EvidenceError(f"The reference is for commitment {reference.commitment[:12]}, not for {commitment}.")
    if reference.run != run:
        raise EvidenceError("The reference was made for another run.")
    if reference.predictions != predictions_digest(predictions, reference.view):
        raise EvidenceError("The reference was made for other predictions than these.")
    if not reference.items == len(predictions.ids) <= commitment.content.items:
        raise EvidenceError(
            f"The reference counts {counted(reference.items, 'item')}, which the predictions do not fit."
        )
    if reference.matrix is not None:
        check_predicted(reference.matrix, predictions, reference.view, "The reference's")
        metric, result = reference.view.scoring, reference.result
        tolerance += half_unit(reference.decimals)
        if metric.follows_from_matrix and not abs(metric.from_matrix(reference.matrix) - result) <= tolerance:
            raise EvidenceError(f"The reference's {metric.name} does not follow from its own confusion matrix.")


def check_ranking(metric: Metric, classes: Collection[str], version: int, rising: str | None = None) -> None:
    """A metric of scores took as positive the class that they rise with: a model's, or else the second in order."""
    taken = class_order(classes, version=version)[-1]
    rising = rising or class_order(classes)[-1]
    if taken != rising:
        raise EvidenceError(
            f"{metric.name} took {taken[:40]!r} as the positive class, but the scores rise with {rising[:40]!r}, so "
            "the result is 1 - AUC. Release 0.1.0 made this mistake: produce the result and its reference again."
        )


def coverage(evaluated: int, committed: int, subset: bool) -> Iterator[Outcome]:
    share = f"{evaluated:,} of the {committed:,} committed items"
    if evaluated == committed:
        yield Finding("evaluation", "coverage", "allow", f"all {committed:,} committed items were evaluated")
    elif subset:
        yield BlindRegion(f"Only {share} were evaluated, and they may have been chosen to flatter the result.")
    else:
        yield Finding("evaluation", "coverage", "block", f"Only {share} were evaluated, and no subset was accepted.")


def standing_on(premises: Sequence[Outcome], outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Nothing is certified against the wrong version of the labels, or on a hidden subset of them."""
    yield from premises
    sound = all(premise.decision == "allow" for premise in premises if isinstance(premise, Finding))
    for outcome in outcomes:
        if sound or not isinstance(outcome, Claim) or outcome.status == "violated":
            yield outcome


def compare_results(
    metric: str, result: float, true: float, materiality: float, tolerance: float, hidden: float = 0.0
) -> Compared:
    """An improvement is a change too. `hidden` is what rounding may hide of `true`, and counts as a change."""
    difference = result - true
    if abs(difference) + hidden <= tolerance:
        return Compared(True, f"{metric} is {true:.10g}, as from the committed labels")
    holds = abs(difference) + hidden <= materiality + tolerance
    size = f"of {difference:+.4g}" if abs(difference) > hidden else "in the digits that the reference rounds away"
    return Compared(
        holds,
        f"{metric} is {result:.10g}, but {true:.10g} from the committed labels: a difference {size}, "
        f"{'within' if holds else 'past'} the materiality threshold of {materiality:g}.",
        differs=True,
    )


def compare_matrices(matrix: Confusion, true: Confusion | bool, same_ranking: bool = True) -> Compared:
    """`true` is M0 or, where that is not disclosed, whether `matrix` equals it."""
    if true is False:
        return Compared(False, "The confusion matrix differs from that of the committed labels.")
    if true is not True and matrix != true:
        found, expected = matrix.counts, true.counts
        cells = sorted(cell for cell in found | expected if found[cell] != expected[cell])
        shown = "; ".join(
            f"true {label[:40]!r} predicted {said[:40]!r} {found[label, said] - expected[label, said]:+,}"
            for label, said in cells[:4]
        )
        more = f"; and {counted(len(cells) - 4, 'more cell')}" if cells[4:] else ""
        return Compared(False, f"The confusion matrix differs from that of the committed labels: {shown}{more}.")
    if not same_ranking:
        return Compared(False, "The pairs of score and label differ from those of the committed labels.")
    return Compared(True, "the aggregate is that of the committed labels")


def settle(compared: dict[ClaimName, Compared], required: Evaluation, remedy: str) -> Iterator[Outcome]:
    """The three claims, from those that could be compared."""
    for name in CLAIMS:
        if outcome := compared.get(name):
            yield Claim(name, "certified" if outcome.holds else "violated")
            yield Finding("evaluation", name, "allow" if outcome.holds else "block", outcome.message)
            continue
        if name in UNSEEN:
            yield BlindRegion(UNSEEN[name])
        if name == required.claim:
            yield Finding("evaluation", name, "hold", f"The {name} claim is required, but cannot be decided. {remedy}")
    if required.materiality and ("aggregate" not in compared or compared["conclusion"].differs):
        note = compared["conclusion"].message.rstrip(".")
        yield BlindRegion(f"A change of up to {required.materiality:g} in the result is accepted: {note}.")
    yield BlindRegion("The committed labels are taken as true: an error that the custodian committed cannot be seen.")
