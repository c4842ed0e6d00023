"""The ids of a table of predictions, left in the table engine. As Python strings, millions would fill the memory."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, overload

from provenance.errors import InputError
from provenance.labels.items import BLOCK, Items
from provenance.tables import Table
from provenance.tables.engine import scratch_table, session
from provenance.text import some


class SortedIds(Sequence[str]):
    """Each id once, in the order of a store's items. `id` and `answer` are SQL over the rows of `source`."""

    def __init__(self, source: Table, id: str, answer: str) -> None:
        self._name = source.name
        self._table = scratch_table(self)
        self.sql(
            f"CREATE TEMP TABLE unsorted AS SELECT {id} AS id, {answer} AS answer FROM {source.rows}; "
            f"CREATE TABLE {self._table} AS SELECT *, rowid::UINTEGER AS row FROM unsorted ORDER BY id; "
            "DROP TABLE unsorted"
        )
        neighbours = f"(SELECT *, lag(id) OVER () AS before FROM {self._table})"
        [(self._size, repeats, empty)] = self.sql(
            f"SELECT count(*), count_if(id = before), min(row) FILTER (id = '' OR contains(id, chr(0))) "
            f"FROM {neighbours}"
        )
        if not self._size:
            raise InputError(f"{source.name} has a header but no predictions.")
        if empty is not None:
            raise InputError(f"{source.name} has no id in data row {empty + 1}.")
        if repeats:
            repeated = self.sql(f"SELECT DISTINCT id FROM {neighbours} WHERE id = before ORDER BY id")
            raise InputError(
                f"{source.name} has more than one prediction for the ids {some([i for (i,) in repeated])}."
            )

    def sql(self, query: str) -> list[tuple[Any, ...]]:
        with session(self._name) as cursor:
            return cursor.execute(query).fetchall()

    def __len__(self) -> int:
        return int(self._size)

    def __iter__(self) -> Iterator[str]:
        return self._column(self._table, "id")

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return list(self)[index]
        return str(self.sql(f"SELECT id FROM {self._table} WHERE rowid = {range(len(self))[index]}")[0][0])

    def _column(self, table: str, name: str) -> Iterator[Any]:
        def blocks() -> Iterator[list[Any]]:
            with session(self._name) as cursor:
                for start in range(0, len(self), BLOCK):
                    rows = f"FROM {table} WHERE rowid >= {start} AND rowid < {start + BLOCK}"
                    yield cursor.execute(f"SELECT {name} {rows}").fetchnumpy()[name].tolist()

        return chain.from_iterable(blocks())

    def rows(self) -> list[int]:
        """The place of each id in the source, from 0."""
        return list(self._column(self._table, "row"))

    def distinct_answers(self) -> dict[str, int]:
        """Each answer, with the first row that has it, from 1."""
        return dict(self.sql(f"SELECT answer, min(row) + 1 FROM {self._table} GROUP BY answer"))

    def answers(self, spelling: dict[str, str]) -> list[str]:
        return list(map(spelling.__getitem__, self._column(self._table, "answer")))

    def labels_in(self, items: Items) -> list[str] | None:
        """The label of each id, if these are all of the store's ids. Equal labels share one string."""
        differing = f"SELECT 1 FROM {self._table} a POSITIONAL JOIN {items.table} b WHERE a.id <> b.id LIMIT 1"
        if len(items) != len(self) or self.sql(differing):
            return None
        shared = {label: label for (label,) in self.sql(f"SELECT DISTINCT label FROM {items.table}")}
        return list(map(shared.__getitem__, self._column(items.table, "label")))
