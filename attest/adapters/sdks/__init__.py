"""PennyLane, Cirq and Amazon Braket. Each adapter writes OpenQASM for `run.record`, and reads its SDK's results."""
