"""Which items count for the public score, and which for the private one."""

import hmac
from collections import Counter
from dataclasses import dataclass

from provenance.errors import InputError, UsageError
from provenance.format.records import encode
from provenance.labels.measure import read_predictions
from provenance.labels.opening import Opening
from provenance.labels.records import Commitment, Ids
from provenance.labels.results import Part
from provenance.labels.salts import derive
from provenance.tables import Source
from provenance.text import some

NAMES: dict[str, Part | None] = {"public": "public", "private": "private", "ignored": None}


@dataclass(frozen=True)
class Parts:
    of: dict[str, Part | None]
    digest: str

    @property
    def sizes(self) -> dict[Part, int]:
        return dict(Counter(part for part in self.of.values() if part))


def divide(
    opened: Opening, commitment: Commitment, share: float | None, table: Source, id: Ids, column: str
) -> Parts | None:
    """By a lot that the store's first secret fixes, so that no amendment moves an item; or as a table says."""
    if share is None and table is None:
        return None
    if share is not None and (table is not None or not 0 < share < 1):
        raise UsageError("Give either --public, a share between 0 and 1, or a table as --parts.")
    key = derive(opened.secrets[0], "parts")
    ids: list[str] = [item for (item,) in opened.items.sql(f"SELECT id FROM {opened.items.table}")]
    of: dict[str, Part | None]
    if share is not None:
        lots = (int.from_bytes(hmac.digest(key, item.encode(), "sha256")[:8]) / 2**64 for item in ids)
        of = {item: "public" if lot < share else "private" for item, lot in zip(ids, lots, strict=True)}
    else:
        read = read_predictions(commitment.spelt(table), commitment.id_column(id), column)
        given = dict(zip(read.ids, map(str.lower, read.labels), strict=True))
        if strange := sorted(set(given.values()) - NAMES.keys()):
            raise InputError(f"A part is public, private or ignored; the column {column!r} has {some(strange)}.")
        if missing := [item for item in ids if item not in given]:
            raise InputError(f"The table of parts lacks the committed items {some(missing)}.")
        of = {item: NAMES[given[item]] for item in ids}
    parts = Parts(of, hmac.digest(derive(key, "digest"), encode(of), "sha256").hex())
    if len(parts.sizes) < 2:
        raise InputError("The public and the private part each need at least one item.")
    return parts
