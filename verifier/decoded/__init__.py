"""Authenticated stages, decoded into the typed objects that checks, reports and comparisons share."""
