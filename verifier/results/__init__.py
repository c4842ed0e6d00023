"""Declared results: derived again from a run's jobs, tested against the circuits, and compared with the policy."""
