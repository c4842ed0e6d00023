"""Flattening a circuit to its steps, and simulating those on many rows of values at once."""
