"""The trusted regime on plain rows: a batch against the auditor's own copy of its labels and predictions."""

from collections.abc import Iterator

from provenance.errors import InputError
from provenance.metrics import confusion, metric_named
from provenance.tables import canonical_label
from provenance.text import counted
from verifier.audit.batch import Batch
from verifier.core.verdict import BlindRegion, Claim, Finding, Outcome


def compare(batch: Batch, trusted: Batch) -> Iterator[Outcome]:
    """Corollary 3, with balanced accuracy as R. Items are matched by id where both have ids, else by position."""
    by_id = batch.ids is not None and trusted.ids is not None
    found, expected = _items(batch, by_id), _items(trusted, by_id)
    differing = [item for item in expected | found if found.get(item) != expected.get(item)]
    matrices = [confusion(*zip(*items.values(), strict=True)) for items in (found, expected)]
    result, true_result = (metric_named("balanced_accuracy").from_matrix(matrix) for matrix in matrices)
    yield Claim("conclusion", "certified" if abs(result - true_result) <= 1e-12 else "violated")
    yield Claim("aggregate", "certified" if matrices[0] == matrices[1] else "violated")
    yield Claim("item", "violated" if differing else "certified")
    if differing:
        message = (
            f"{counted(len(differing), 'item differs', 'items differ')} from the trusted copy "
            "in label, prediction or presence, among them "
            f"{', '.join(differing[:5])}. Balanced accuracy is {result:.6g}; by the trusted copy, {true_result:.6g}."
        )
        yield Finding("evaluation", "references", "block", message)
    else:
        yield Finding("evaluation", "references", "allow", "labels and predictions are those of the trusted copy")
    if batch.scores is not None:
        yield BlindRegion("Scores are not compared with the trusted copy: a result made from them is not certified.")


def _items(batch: Batch, by_id: bool) -> dict[str, tuple[str, str]]:
    if batch.labels is None or batch.predictions is None:
        raise InputError("The trusted regime needs labels and predictions, in the batch and in its trusted copy.")
    ids = batch.ids.tolist() if by_id and batch.ids is not None else [f"row {row + 1}" for row in range(len(batch))]
    rows = zip(ids, batch.labels.tolist(), batch.predictions.tolist(), strict=True)
    items = {str(item): (canonical_label(label), canonical_label(said)) for item, label, said in rows}
    if len(items) != len(batch):
        raise InputError("The trusted regime matches items by id, and an id occurs twice.")
    return items
