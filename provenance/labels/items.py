"""A label store in its one canonical form: (id, label) pairs, each id once, sorted by the id's UTF-8 bytes."""

import struct
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from provenance import merkle
from provenance.errors import InputError, LimitError
from provenance.format.records import encode
from provenance.labels.records import Commitment, Ids, Unnamed
from provenance.labels.salts import SALT_DIGITS, salt, salt_key, salt_stream
from provenance.tables import Source, Table, read_table
from provenance.tables.cells import gaps, key_text, spellings
from provenance.tables.engine import scratch_table, session, threads
from provenance.tables.headers import SAY_WHICH
from provenance.tables.reading import reading
from provenance.text import SHOWN

BLOCK = 2**16
"""Items hashed at a time. A power of two, and at least a group, so that each block is a subtree."""

MAX_LABELS = 5_000_000
"""Different labels, which are spelt one by one in memory. Plain fractions need no spelling, and do not count."""
FRACTION = r"-?[0-9]+\.[0-9]*[1-9]"
FEW_CLASSES = 50
"""Up to this many labels, which items share, are surely classes and not free text."""

NO_ITEM = ("id", "total", "grand total", "sum")
"""The ids of a header that is repeated, and of a footer."""


BETWEEN_NAMES = "\x1f"
"""Parts the names of several id columns in a commitment."""


def read_items(
    store: Source, id: Ids = "id", label: str = "label", *, table: str | None = None, query: str | None = None
) -> "Items":
    """With `id=None`, a bare array of labels will do."""
    return Items(keyed_table(reading(store, table=table, query=query), id, label), id, label)


def read_copy(
    store: Source, committed: Commitment, id: Ids, label: str, table: str | None, query: str | None
) -> "Items":
    """A store to compare with a commitment. Columns that the user did not name are looked for as committed."""
    store = reading(committed.spelt(store), table=table, query=query)
    id = committed.id_column(id)
    known_id = committed.columns[0].split(BETWEEN_NAMES) if isinstance(id, Unnamed) else id
    known_label = committed.columns[1] if isinstance(label, Unnamed) else label
    source = keyed_table(store, known_id, known_label)
    found = (
        known_id if all(map(source.has, id_names(known_id))) else id,
        known_label if source.has(known_label) else label,
    )
    return Items(source, *found) if found == (known_id, known_label) else read_items(store, *found)


def keyed_table(source: Source, id: Ids, column: str) -> Table:
    how = reading(source)
    if isinstance(how.source, list | tuple) or getattr(how.source, "ndim", None) == 1:
        how = reading(how, source={column: how.source})
    return read_table(how, expect=[*id_names(id), column], features=False)


def id_names(id: Ids) -> list[str]:
    return [] if id is None else [id] if isinstance(id, str) else list(id)


def id_expression(source: Table, id: Ids) -> str:
    """An id of several columns is their values with / between them. A / or \\ within one gets a \\ before it."""
    if id is None and not source.ordered:
        raise InputError(f"The rows of a table in {source.name} have no order. Give a query with ORDER BY.")
    if id is None:
        return "(row_number() OVER () - 1)::VARCHAR"
    try:
        names = [source.find(name) for name in id_names(id)]
    except InputError as error:
        raise InputError(
            f"{error} Name the ids with --id, or bind by row with --by-position (id=None)."
            + " If there is no header, give --no-header." * source.header_assumed
        ) from None
    if not names or len(set(names)) < len(names):
        raise InputError(f"Name each column of the ids of {source.name} once.")
    if len(names) == 1:
        return source.value(names[0])
    parts = (rf"replace(replace(nullif({source.value(name)}, ''), '\', '\\'), '/', '\/')" for name in names)
    joined = " || '/' || ".join(parts)
    return f"coalesce({joined}, '')"


class Items:
    def __init__(self, source: Table, id: Ids, label: str) -> None:
        self.name = source.name
        self.by_position = id is None
        self.columns = BETWEEN_NAMES.join(map(str, id_names(id))), str(label)
        self.spelling = source.spelling
        self.table = scratch_table(self)
        """Has the columns id and label. An item's rowid is its place in the tree."""
        self._source = source  # its scratch file lives as long as it does
        ids = id_expression(source, id)
        source.find(label, "Name the labels with --label.")
        pairs = f"SELECT {ids} AS id, {source.value(label)} AS label FROM {source.rows}"
        if source.find(label) in map(source.find, id_names(id)):
            raise InputError(f"The ids and the labels of {self.name} must be different columns.")
        self.as_saved = f"(SELECT *, row_number() OVER () AS row FROM ({pairs}))"
        """The same items in the source's order and spelling."""
        # Knowing the lengths of stored ids, DuckDB sorts them several times faster than straight from a file.
        self.sql(
            f"CREATE TEMP TABLE unsorted AS {pairs}; "
            f"CREATE TABLE {self.table} AS FROM unsorted ORDER BY id; DROP TABLE unsorted"
        )
        self._size = self._check_ids()
        self._twins: str | None = None
        self._settle_labels(id_names(id))

    def __len__(self) -> int:
        return self._size

    def sql(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        with session(self.name) as cursor:
            return cursor.execute(query, parameters).fetchall()

    def _check_ids(self) -> int:
        neighbours = f"(SELECT id, lag(id) OVER () AS before FROM {self.table})"
        [(size, repeats, unusable)] = self.sql(
            f"SELECT count(*), count_if(id = before), count_if(id = '' OR contains(id, chr(0))) FROM {neighbours}"
        )
        if not size:
            raise InputError(f"{self.name} has a header but no items.")
        if unusable:
            rows = self._rows("id = '' OR contains(id, chr(0))")
            raise InputError(f"{self.name} has ids that are empty or hold a NUL character, in {rows}.")
        if repeats:
            first = self.sql(
                f"SELECT DISTINCT id FROM (SELECT id FROM {neighbours} WHERE id = before LIMIT 99) ORDER BY 1"
            )
            listed = "; ".join(f"{item[:60]!r} in {self._rows('id = ?', item)}" for (item,) in first[:3])
            raise InputError(
                f"{self.name} repeats ids: {repeats:,} of its rows have the id of an earlier one, such as {listed}. "
                "Each item needs an id of its own: name another column, or several, with --id, or keep part of the "
                "rows with --where."
            )
        return int(size)

    def _settle_labels(self, id: list[str]) -> None:
        found = self._different_labels()
        if id and (1 in found.values() or "0.5" in found):
            suspects = f"SELECT id, label FROM {self.table} WHERE list_contains(?, lower(id))"
            for item, label in self.sql(suspects, [*NO_ITEM, "/".join(id).lower()]):
                if not self.sql(f"FROM {self.table} WHERE label = ? LIMIT 2", label)[1:]:  # no other row has it
                    where = self._rows("id = ?", item)
                    raise InputError(f"{self.name} has a second header or a total, {item!r}, in {where}. Remove it.")
        if not id and self.spelling > 1 and self._ends_in_total(found):
            raise InputError(f"The last row of {self.name} is a total. Remove it, or give the items ids.")
        if self._source.header_assumed and not id and (name := self._source.find(self.columns[1])) in found:
            raise InputError(f"{name!r} is a label of {self.name} too, so its first row could be data. {SAY_WHICH}")
        spelling = spellings(sorted(found), self.spelling, self._source.thousands)
        by_case: dict[str, str] = {}
        missing = gaps(set(spelling.values()))
        for saved, label in spelling.items():
            if label in missing or "\0" in label:
                fault = "hold a NUL" if "\0" in label else f"are empty ({label})" if label else "are empty"
                raise InputError(f"{self.name} has labels that {fault}, in {self._rows('label = ?', saved)}.")
            other = by_case.setdefault(label.casefold(), saved)
            if spelling[other] != label and not self._twins:
                both = " and ".join(f"{text[:60]!r} in {self._rows('label = ?', text)}" for text in (other, saved))
                self._twins = f"{self.name} has labels that differ only in letter case: {both}. Spell them alike."
        if len(by_case) <= min(FEW_CLASSES, len(self) / 2):
            self.require_classes()
        if respelt := [pair for pair in spelling.items() if pair[0] != pair[1]]:
            self.sql(
                f"UPDATE {self.table} SET label = pair[2] "
                "FROM (SELECT unnest(?::JSON::VARCHAR[][]) AS pair) WHERE label = pair[1]",
                encode(respelt).decode(),
            )

    def _different_labels(self) -> dict[str, int]:
        """With their counts. `0.5` stands for all plain fractions, of which a regression's store has one an item."""
        plain = "false" if self._source.thousands == "." else f"regexp_full_match(label, '{FRACTION}')"
        counts = f"(SELECT label, count(*) AS n FROM {self.table} GROUP BY label)"
        query = f"SELECT if({plain}, '0.5', label), sum(n) FROM {counts} GROUP BY 1 LIMIT {MAX_LABELS + 1}"
        if len(found := dict(self.sql(query))) > MAX_LABELS:
            raise LimitError(f"{self.name} has more than the limit of {MAX_LABELS:,} different labels.")
        return found

    def require_classes(self) -> None:
        """As free text, Paris and paris are two answers. As classes, one is a slip that would change every result."""
        if self._twins:
            raise InputError(self._twins)

    def _ends_in_total(self, found: dict[str, int]) -> bool:
        """Of items by position: the last has a label of its own, which is a word for a total or the others' sum."""
        [(last,)] = self.sql(f"SELECT label FROM {self.table} WHERE id = ?", str(len(self) - 1))
        if found.get(last) != 1 or not all(label.isdecimal() and len(label) < 19 for label in found):
            return found.get(last) == 1 and last.lower() in NO_ITEM[1:]
        others = {int(label): count for label, count in found.items() if label != last}
        return 2 * max(others, default=0) + 1 < int(last) == sum(label * count for label, count in others.items())

    def _rows(self, condition: str, *parameters: object) -> str:
        rows = self.sql(f"SELECT row FROM {self.as_saved} WHERE {condition} LIMIT {SHOWN + 1}", *parameters)
        listed = ", ".join(str(row) for (row,) in rows[:SHOWN]) + (" and more" if rows[SHOWN:] else "")
        return f"data row{'s' if rows[1:] else ''} {listed}"

    def look_up(self, ids: Collection[str], column: str = "label") -> dict[str, Any]:
        """The label (or the rowid) of each of `ids` that the store has."""
        wanted = "(SELECT unnest(?::JSON::VARCHAR[]) AS asked)"
        found = dict(
            self.sql(f"SELECT id, {column} FROM {self.table} WHERE id IN {wanted}", encode(list(ids)).decode())
        )
        # Signed predictions may spell a time or a number otherwise. A proof needs the store's own spelling.
        if column == "label" and len(found) < len(ids):
            query = f"SELECT asked, label, id FROM {wanted} JOIN {self.table} ON {key_text('asked')} = {key_text('id')}"
            taken = {item: item for item in found}
            for asked, label, item in self.sql(query, encode([item for item in ids if item not in found]).decode()):
                if taken.setdefault(item, asked) != asked:
                    raise InputError(f"The ids {taken[item][:60]!r} and {asked[:60]!r} are one item of {self.name}.")
                if asked in found:
                    raise InputError(f"The id {asked[:60]!r} could be more than one item of {self.name}.")
                found[asked] = label
        return found

    def tree(self, secret: bytes, wanted: Collection[int] = ()) -> tuple[str, merkle.Paths]:
        """The salted root in hex, and the audit path of each wanted place."""

        def subtree(start: int) -> tuple[bytes, merkle.Paths]:
            inside = [index - start for index in wanted if start <= index < start + BLOCK]
            hashes = self._hashes(secret, start)
            if self.spelling == 1:
                return merkle.fold(struct.unpack("32s" * (len(hashes) // 32), hashes), inside)
            return merkle.fold_groups(hashes, inside)

        # DuckDB hashes one block's items, outside the interpreter's lock, while Python folds another's.
        # One thread is mostly waiting for that lock, so there is one more than there are cores.
        pool = ThreadPoolExecutor(threads() + 1)
        try:
            blocks = list(pool.map(subtree, range(0, len(self), BLOCK)))
        finally:
            pool.shutdown(cancel_futures=True)
        root, upper = merkle.fold([root for root, _ in blocks], {index // BLOCK for index in wanted})
        return root.hex(), {i: blocks[i // BLOCK][1][i % BLOCK] + upper[i // BLOCK] for i in wanted}

    def salt(self, secret: bytes, place: int) -> str:
        return salt(salt_key(secret), place) if self.spelling == 1 else salt_stream(secret, place, 1)

    def _hashes(self, secret: bytes, start: int) -> bytes:
        """`leaf_hash(leaf(salt, id, label))` for each item of one block, in SQL."""
        count = min(BLOCK, len(self) - start)
        block = f"(SELECT rowid AS place, * FROM {self.table} WHERE rowid >= {start} AND rowid < {start + count})"
        if self.spelling == 1:
            salted, key = f"(SELECT *, left(sha256(? || place), {SALT_DIGITS}) AS salt FROM {block})", salt_key(secret)
        else:
            # As a column, and no constant, the salts are split by the engine and not by its far slower planner.
            salted = f"{block} POSITIONAL JOIN (SELECT unnest(string_split(salts, ',')) AS salt FROM (SELECT ? salts))"
            key = salt_stream(secret, start, count)
        hashed = "sha256(concat(chr(0), salt, id, chr(0), label))"
        [(hashes,)] = self.sql(f"SELECT string_agg({hashed}, '' ORDER BY place) FROM {salted}", key)
        return bytes.fromhex(hashes)
