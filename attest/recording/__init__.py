"""What keeps a run whole while it is written: one writer at a time, and room to finish."""
