"""How one store differs from another, item by item."""

from provenance.labels.items import Items
from provenance.tables.engine import scratch_table


class Differences:
    def __init__(self, committed: Items, found: Items) -> None:
        self.committed, self.found = committed, found
        self.table = scratch_table(self)
        """Has the columns id, committed and found, for the items that differ. An absent label is NULL."""
        found.sql(
            f"CREATE TABLE {self.table} AS SELECT id, a.label AS committed, b.label AS found "
            f"FROM {committed.table} a FULL JOIN {found.table} b USING (id) "
            "WHERE a.label IS DISTINCT FROM b.label ORDER BY strlen(id), id"  # which puts 9 before 10
        )
        self.changed = self._ids("committed <> found")
        self.missing = self._ids("found IS NULL")
        self.extra = self._ids("committed IS NULL")

    def _ids(self, condition: str) -> list[str]:
        return [item for (item,) in self.found.sql(f"SELECT id FROM {self.table} WHERE {condition}")]
