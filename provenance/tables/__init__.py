"""The one reader of users' tables: CSV, TSV, Parquet, JSON Lines, spreadsheets, databases and data frames."""

from provenance.tables.cells import canonical_label
from provenance.tables.sources import Source, read_table
from provenance.tables.table import Table

__all__ = ["Source", "Table", "canonical_label", "read_table"]
