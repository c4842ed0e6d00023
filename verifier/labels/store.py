"""Checking a label store against its commitment, with the opening."""

from collections.abc import Iterator

from policies.policy import CLAIMS, ClaimName, Evaluation, Tolerances
from provenance.errors import InputError, UsageError
from provenance.files import StrPath, refuse_existing, write_file
from provenance.labels.differences import Differences
from provenance.labels.items import read_copy
from provenance.labels.measure import Joined, read_for
from provenance.labels.opening import Opening
from provenance.labels.records import ID, LABEL, Ids, make_view
from provenance.tables import Source
from provenance.text import some
from verifier.core.commitments import SignedCommitment
from verifier.core.verdict import BlindRegion, Finding, Outcome, Verdict
from verifier.labels import claims, diagnosis
from verifier.labels.appraisal import appraise
from verifier.labels.claims import Compared
from verifier.reading.commitments import Latest
from verifier.reading.trust import Trusted, users_input


def verify_store(
    store: Source,
    commitment: StrPath,
    opening: StrPath,
    trust: Trusted,
    *,
    latest: Latest = None,
    changes: StrPath | None = None,
    predictions: Source = None,
    metric: str | None = None,
    negative: object = None,
    positive: object = None,
    materiality: float = 0.0,
    subset: bool = False,
    id: Ids = ID,
    label: str = LABEL,
    prediction: str = "prediction",
    score: str = "score",
    table: str | None = None,
    query: str | None = None,
) -> Verdict:
    """Decide whether `store` holds exactly the committed items. `details` has changed, missing and extra.

    With `predictions`, the verdict also gives the effect on M and R. `changes` names a new CSV file for
    every difference.
    """
    if not 0 <= materiality <= 1:
        raise UsageError("The materiality lies between 0 and 1.")
    if changes is not None:
        refuse_existing(changes)
    view = make_view(metric, negative, positive=positive)
    patterns: list[str] = []
    details: dict[str, object] = {"changed": [], "missing": [], "extra": [], "patterns": patterns}

    def judge(signed: SignedCommitment, _: object) -> Iterator[Outcome]:
        opened = Opening(opening, signed.content)
        with users_input():
            items = read_copy(store, signed.content, id, label, table, query)
        same = len(items) == signed.content.items and items.tree(opened.secrets[-1])[0] == signed.content.root
        found = None if same else Differences(opened.items, items)
        compared: dict[ClaimName, Compared] = {"item": _items(found, signed)}
        if found:
            details.update(changed=found.changed, missing=found.missing, extra=found.extra)
        else:
            compared = dict.fromkeys(CLAIMS, compared["item"])
        covered: list[Outcome] = []
        if predictions is not None:
            with users_input():
                said = read_for(signed.content, view, predictions, id, prediction, score)
                true = Joined.of(said, found.committed if found else items, view)
                compared |= _effect(true, found, materiality, details)
            covered += claims.coverage(len(said.ids), signed.content.items, subset)
        yield from claims.standing_on(covered, claims.settle(compared, Evaluation("item"), ""))
        for name, message in diagnosis.patterns(found, signed.content, opened) if found else ():
            patterns.append(name)
            yield Finding("evaluation", name, "block", message)
        if found and found.changed and "aggregate" in compared and compared["aggregate"].holds:
            patterns.append("confusion_matrix")
            message = "The changes preserve the confusion matrix and the result, so only a check of items sees them."
            yield Finding("evaluation", "confusion_matrix", "block", message)
        if signed.content.by_position:
            yield BlindRegion("Labels are bound to row positions: rows reordered in another table cannot be seen.")
        if changes is not None:
            with users_input():
                write_file(changes, diagnosis.changes_csv(found), private=True)

    return appraise(commitment, trust, latest, judge, details, in_use=True)


def _items(found: Differences | None, signed: SignedCommitment) -> Compared:
    if found is None:
        return Compared(True, f"all {signed.content.items:,} items are those of {signed}")
    kinds = (("changed", found.changed), ("missing", found.missing), ("extra", found.extra))
    listed = "; ".join(f"{len(ids):,} {kind} ({some(ids)})" for kind, ids in kinds if ids)
    return Compared(False, f"Items differ from {signed}: {listed}.")


def _effect(
    true: Joined, found: Differences | None, materiality: float, details: dict[str, object]
) -> dict[ClaimName, Compared]:
    """What the store would have reported. A join drops the items that it lacks, and so does this."""
    name = true.view.named(true.positive)
    effect: dict[str, object] = {"metric": true.view.metric, "name": name, "committed": _summary(true)}
    details["effect"] = effect
    try:
        used = true.relabelled(found.found) if found else true
        effect["found"] = _summary(used)
    except InputError:  # no item is left, or one class only: the store gives no result at all
        return {}
    result, true_result = used.result, true.result
    effect["difference"] = result - true_result
    compared: dict[ClaimName, Compared] = {
        "conclusion": claims.compare_results(name, result, true_result, materiality, Tolerances().metric)
    }
    if true.view.scoring.of_classes:
        compared["aggregate"] = claims.compare_matrices(used.matrix, true.matrix, used.ranking == true.ranking)
    return compared


def _summary(joined: Joined) -> dict[str, object]:
    cells = joined.matrix.cells if joined.view.scoring.of_classes else None
    return {"result": joined.result, "positive": joined.positive, "matrix": cells}
