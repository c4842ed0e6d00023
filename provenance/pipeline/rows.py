"""The ids and classes of a table's rows, and samples of them that every machine draws alike."""

from collections import Counter
from collections.abc import Sequence

from provenance.errors import InputError
from provenance.format.records import sha256
from provenance.labels.items import NO_ITEM, Items, id_expression, id_names
from provenance.labels.records import Ids, View
from provenance.tables import Table
from provenance.text import some


def ids_of(table: Table, column: Ids) -> list[str]:
    names = id_names(column)
    ids = table.text(names[0]) if len(names) == 1 else table.select(id_expression(table, names))
    if not ids:
        raise InputError(f"{table.name} has a header but no rows.")
    if unusable := [item for item, count in Counter(ids).items() if count > 1 or not item]:
        raise InputError(f"{table.name} has empty or repeated ids: {some(unusable)}. Each row needs one of its own.")
    refuse_total(table, ids)
    return ids


def refuse_total(table: Table, ids: Sequence[str]) -> None:
    """Below numbered rows, one called Total is a spreadsheet's footer."""
    if ids[-1].lower() in NO_ITEM and ids[1:] and all(any(map(str.isdigit, item)) for item in ids[:-1]):
        raise InputError(f"{table.name} has a second header or a total, {ids[-1]!r}, in its last row. Remove it.")


def classes_of(table: Table, id: Ids, column: str, negative: str | None) -> list[str]:
    Items(table, id, column).require_classes()  # refuses what a label store would
    return in_view(table, table.labels(column), negative)


def in_view(table: Table, labels: list[str], negative: str | None) -> list[str]:
    """Each row's label or, with a negative class, 0 for that class and 1 for all others."""
    if negative is not None and negative not in labels:
        raise InputError(f"No row of {table.name} has the label {negative!r}. It has {some(sorted(set(labels)))}.")
    return labels if negative is None else View(negative=negative).binary(labels)


def stratified(ids: Sequence[str], classes: Sequence[str], size: int, seed: int) -> list[int]:
    """The positions of `size` rows, with every class in its share and none left out. Hashes do the drawing."""
    totals = Counter(classes)
    seen: Counter[str] = Counter()
    ranked = []
    for draw, row in sorted((sha256(f"{seed}:{item}".encode()), row) for row, item in enumerate(ids)):
        rank = seen[classes[row]]
        seen[classes[row]] += 1
        ranked.append((rank and (rank + 0.5) / totals[classes[row]], draw, row))
    return sorted(row for _, _, row in sorted(ranked)[:size])
