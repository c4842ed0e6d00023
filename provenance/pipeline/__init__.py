"""The classical half of the kernel pipeline: its declaration, encoding and model, as plain data."""
