"""The one reader of users' tables: files of many forms, folders, databases and data frames."""

from provenance.tables.cells import canonical_label
from provenance.tables.reading import Reading, Source
from provenance.tables.sources import read_table
from provenance.tables.table import Table

__all__ = ["Reading", "Source", "Table", "canonical_label", "read_table"]
