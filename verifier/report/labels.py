"""M against M0 and, only on request, the items in which a label store differs from its commitment."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from provenance.errors import InputError
from provenance.files import StrPath
from provenance.labels.precision import shown
from provenance.labels.records import COMMITMENT_FILE, ID, LABEL, Evaluated, Reference
from provenance.metrics import Confusion, class_order
from verifier.core.case import Case
from verifier.core.commitments import open_commitment
from verifier.core.verdict import Verdict
from verifier.report.heatmap import Cell, Grid

if TYPE_CHECKING:
    from provenance.tables import Source

MAX_CLASSES = 12
MAX_ITEMS = 500


@dataclass(frozen=True)
class LabelStore:
    """A label store with the commitment's private opening. The other fields are those of `verify_store`."""

    source: "Source"
    opening: StrPath
    id: str | None = ID
    label: str = LABEL
    table: str | None = None
    query: str | None = None


def view(case: Case, verdict: Verdict) -> dict[str, object] | None:
    stages = case.run.stages
    if "evaluation" not in stages:
        if "reference" not in stages:
            return None
        scored = stages["reference"].record(Reference)
        return {"reported": None, "reference": scored, "result": shown(scored.result, scored.decimals)}
    reported = stages["evaluation"].record(Evaluated)
    true = stages["reference"].record(Reference).beside(reported) if "reference" in stages else None
    counts = reported.matrix.counts
    gap = Counter[tuple[str, str]]()
    matrices = {"reported": reported.matrix}
    if true and true.matrix:
        matrices["true"] = true.matrix
        gap.update(counts)
        gap.subtract(true.matrix.counts)
    classes, hidden = _classes(reported.matrix, gap)

    def grid(cell: Callable[[str, str], Cell]) -> Grid:
        return Grid(classes, classes, [[cell(row, column) for column in classes] for row in classes])

    def shaded(matrix: Confusion) -> Grid:
        cells, totals = matrix.counts, matrix.actual
        return grid(lambda row, column: Cell(f"{cells[row, column]:,}", cells[row, column] / max(totals[row], 1)))

    def difference(row: str, column: str) -> Cell:
        return Cell(f"{gap[row, column]:+,}", tone="block") if gap[row, column] else Cell("0")

    return {
        "reported": reported,
        "reference": true,
        "items": counts.total(),
        "grids": {name: shaded(matrix) for name, matrix in matrices.items()},
        "difference": grid(difference),
        "differing": sum(map(bool, gap.values())),
        "classes": len(classes),
        "hidden": hidden,
    }


def _classes(matrix: Confusion, gap: Counter[tuple[str, str]]) -> tuple[list[str], int]:
    """The classes that differ, then the largest, as far as there is room; and how many that leaves out."""
    differing, sizes = Counter[str](), matrix.actual + matrix.predicted
    for cell, count in gap.items():
        for name in cell:
            differing[name] += abs(count)
    ranked = sorted({*sizes, *differing}, key=lambda name: (-differing[name], -sizes[name], name))
    return class_order(ranked[:MAX_CLASSES]), len(ranked[MAX_CLASSES:])


def changes(case: Case, store: LabelStore) -> dict[str, object]:
    """The store against the commitment that the custodian's reference holds."""
    if case.policy is None or "reference" not in case.run.stages:
        raise InputError(
            "Changed items are listed against the commitment in a custodian's reference, and this run has none that "
            "is trusted. Leave out the store, or check it with `qattest labels verify`."
        )
    from provenance.labels.differences import Differences
    from provenance.labels.items import read_copy
    from provenance.labels.opening import Opening

    bundle = case.run.stage("reference").read(COMMITMENT_FILE)
    signed = open_commitment(bundle, case.policy.custodian, "The reference's commitment")
    committed = Opening(store.opening, signed.content).items
    items = read_copy(store.source, signed.content, store.id, store.label, store.table, store.query)
    found = Differences(committed, items)
    return {
        "commitment": signed,
        "rows": items.sql(f"SELECT id, committed, found FROM {found.table} LIMIT {MAX_ITEMS}"),
        "counts": {"changed": len(found.changed), "missing": len(found.missing), "extra": len(found.extra)},
    }
