"""Simulating one parameterised circuit on many rows of values at once."""
