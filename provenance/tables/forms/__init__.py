"""A reader for each form that a table comes in. `provenance.tables.sources` chooses among them."""
