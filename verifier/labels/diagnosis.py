"""Why a store differs from its commitment. A pattern explains a block; it never decides one."""

import csv
import io
from collections import Counter
from collections.abc import Iterator

from provenance.labels.differences import Differences
from provenance.labels.items import Items
from provenance.labels.opening import Opening
from provenance.labels.records import Commitment
from provenance.tables.cells import inert

SHIFTS = (1, -1, 2, -2, 3, -3)
SHIFT_ROWS = 100_000
"""How many rows are examined for a shift."""
ENOUGH = 8
"""Fewer changes than this fit a shift or a renaming by chance."""

Pattern = tuple[str, str]
"""A name for programs, and a sentence for people."""


def patterns(found: Differences, commitment: Commitment, opening: Opening) -> Iterator[Pattern]:
    yield from _stale(found.found, commitment, opening)
    if found.missing and found.extra:
        yield from _respelt_ids(found)
    if not found.changed:
        return
    yield from _shifted(found)
    moves = found.found.sql(
        f"SELECT committed, found, count(*) FROM {found.table} WHERE committed <> found GROUP BY ALL"
    )
    lost, gained = Counter[str](), Counter[str]()
    for before, after, count in moves:
        lost[before] += count
        gained[after] += count
    sizes = dict(found.found.sql(f"SELECT label, count(*) FROM {found.committed.table} GROUP BY label"))
    if len(found.changed) >= ENOUGH and all(count == sizes[before] for before, _, count in moves):
        yield "renamed", "Whole classes have another label: the store codes or spells its classes differently."
    if lost == gained and not (found.missing or found.extra):
        yield "class_counts", "The changes preserve the class counts, so no check of the label histogram sees them."


def _stale(items: Items, commitment: Commitment, opening: Opening) -> Iterator[Pattern]:
    for index, version in reversed(list(enumerate(commitment.earlier))):
        if version.items == len(items) and items.tree(opening.secrets[index])[0] == version.root:
            yield "stale", f"The store is stale: it equals version {index + 1}, not version {commitment.version}."
            return


def _respelt_ids(found: Differences) -> Iterator[Pattern]:
    def bare(item: str) -> str:
        return item.casefold().lstrip("0").removesuffix(".0")

    missing = {bare(item): item for item in found.missing}
    if len(missing) == len(found.missing) and missing.keys() == set(map(bare, found.extra)):
        now = found.extra[0]
        yield "respelt_ids", f"The ids are spelt differently: {missing[bare(now)][:60]!r} became {now[:60]!r}."


def _shifted(found: Differences) -> Iterator[Pattern]:
    """From the first change to the last, each row has the label of the row a fixed distance away."""
    if len(found.changed) < ENOUGH:
        return
    store, reach = found.found, max(SHIFTS)
    numbered = f"(SELECT id, row_number() OVER (ORDER BY strlen(id), id) AS row FROM {store.table})"
    for order, rows in (("rows", store.as_saved), ("ids", numbered)):
        [(first, last)] = store.sql(
            f"SELECT min(row), max(row) FROM {rows} JOIN {found.table} USING (id) WHERE committed <> found"
        )
        span = store.sql(
            f"SELECT row, a.label, b.label FROM {rows} JOIN {found.committed.table} a USING (id) "
            f"JOIN {store.table} b USING (id) WHERE row BETWEEN ? AND ?",
            first - reach,
            min(last, first + SHIFT_ROWS) + reach,
        )
        committed = {row: label for row, label, _ in span}
        for shift in SHIFTS:
            # The rows at either end took their label from outside the shifted run.
            inside = [(row, now) for row, _, now in span if first + abs(shift) <= row <= last - abs(shift)]
            fits = [committed[row - shift] == now for row, now in inside if row - shift in committed]
            if len(fits) >= ENOUGH // 2 and all(fits):
                way = f"{abs(shift)} {'down' if shift > 0 else 'up'}"
                yield (
                    "shifted",
                    f"The labels are shifted against the ids: {way} in the order of {order}, {first:,} to {last:,}.",
                )
                return


def changes_csv(found: Differences | None) -> bytes:
    """Every difference with both labels, so the file is as private as the opening."""
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(["id", "status", "committed", "found"])
    for item, before, after in found.found.sql(f"FROM {found.table}") if found else ():
        status = "extra" if before is None else "missing" if after is None else "changed"
        writer.writerow(inert(cell or "", "'") for cell in (item, status, before, after))
    return stream.getvalue().encode()
