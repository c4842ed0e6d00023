"""What a commitment, a reference, a table of results or a file of proofs says, for whoever is about to publish it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Raw

from provenance.errors import InputError
from provenance.files import StrPath
from provenance.format.envelope import Statement, unwrap
from provenance.format.records import decode, sha256
from provenance.format.stages import record_path
from provenance.labels.precision import shown
from provenance.labels.records import COMMITMENT_PREDICATE, REFERENCE_PREDICATE, Commitment, Disclosure, Reference
from provenance.labels.results import RESULTS_PREDICATE, Results
from provenance.text import counted
from verifier.toolkit import is_run, read_given, read_run

Published = Commitment | Reference | Results | Disclosure

TYPES: dict[str, type[Published]] = {
    COMMITMENT_PREDICATE: Commitment,
    REFERENCE_PREDICATE: Reference,
    RESULTS_PREDICATE: Results,
}
SAME = {True: "yes", False: "no"}


@dataclass(frozen=True)
class Shown:
    """A file's record, whose signature has not been checked."""

    record: Published
    digest: str

    def lines(self) -> list[str]:
        """The record in words."""
        match record := self.record:
            case Commitment():
                return list(_commitment(record, self.digest))
            case Reference():
                return list(_reference(record))
            case Results():
                return list(table_lines(record))
        labels = (f"  {proof.id}: {proof.label}, at place {proof.index}" for proof in record.proofs)
        return [f"Proofs for commitment {record.commitment[:12]}. They disclose:", *labels]


def show(path: StrPath) -> Shown:
    """Read a commitment, a reference, a table of results or proofs; or the reference in a run."""
    name = os.fspath(path)
    if is_run(path):
        if (data := read_run(path).get(record_path("reference"))) is None:
            raise InputError(f"{name} has no reference.")
        return Shown(decode(data, Reference, name), sha256(data))
    if (data := read_given(path)).startswith(b"PAR1"):
        raise InputError(f"{name} is a Parquet file, as an opening is. An opening holds every label: never publish it.")
    if not data.lstrip().startswith(b"{"):
        raise InputError(f"{name} is not a commitment, a reference, a run, a table of results or a file of proofs.")
    if "proofs" in decode(data, dict[str, Raw], name):
        return Shown(decode(data, Disclosure, name), sha256(data))
    said = decode(payload := unwrap(data, name).payload, Statement[Raw], name)
    if said.predicate_type not in TYPES:
        raise InputError(f"{name} is a statement of type {said.predicate_type[:80]}, which says nothing of labels.")
    record: Published = decode(bytes(said.predicate), TYPES[said.predicate_type], name)
    return Shown(record, sha256(payload))


def _commitment(record: Commitment, digest: str) -> Iterator[str]:
    yield f"A commitment to {counted(record.items, 'item')}: version {record.version} ({digest[:12]})."
    yield f"  Store: {record.store[:12]}"
    yield f"  Signed at: {record.time}, by the custodian's clock"
    ids = "row positions" if record.by_position else repr(record.columns[0])
    yield f"  Columns: {ids} for ids, {record.columns[1]!r} for labels"
    for number, version in enumerate(record.earlier, 1):
        yield f"  Follows: version {number} ({version.digest[:12]}) of {counted(version.items, 'item')}"
    if change := record.amendment:
        yield f"  Amendment: {change.changed:,} changed, {change.added:,} added, {change.removed:,} removed"
        yield f"  Reason: {change.reason}"
    yield "  It names no item and no class."


def _reference(record: Reference) -> Iterator[str]:
    yield f"A reference for the {record.level} claim, on {counted(record.items, 'item')}."
    precision = "exact" if record.decimals is None else f"rounded to {counted(record.decimals, 'decimal')}"
    name = record.name if record.positive else record.view
    yield f"  Result: {name} {shown(record.result, record.decimals)}, {precision}"
    yield f"  Commitment: {record.commitment[:12]}"
    yield f"  Predictions: {record.predictions[:12]}" + (f", of run {record.run[:12]}" if record.run else "")
    tested = {"matrix": record.same_matrix, "ranking": record.same_ranking, "labels": record.same_items}
    yield from (
        f"  The operator had the true {what}: {SAME[same]}" for what, same in tested.items() if same is not None
    )
    if record.matrix_digest:
        yield "  It holds a digest of the true confusion matrix, which confirms a right guess at all of it."
    if record.matrix:
        yield "  It discloses the true confusion matrix, which can give labels away:"
        yield from (f"    true {true!r}, predicted {said!r}: {count:,}" for true, said, count in record.matrix.cells)


def table_lines(table: Results) -> Iterator[str]:
    sizes = ", ".join(
        counted(count, "item" if part == "all" else f"{part} item") for part, count in table.parts.items()
    )
    yield f"Results for {table.name} on version {table.version} ({table.commitment[:12]}) of the labels: {sizes}."
    if table.reason:
        yield f"  Amendment: {table.reason}"
    rows = table.rows()
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    if table.refused:
        yield f"  Refused: {', '.join(table.refused)}"
    yield f"  The store has answered {counted(table.answered, 'reference')}."
