"""The numbers that a run declares: their records, and the arithmetic that operator and verifier share."""
