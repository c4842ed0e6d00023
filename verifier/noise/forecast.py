"""Before a job runs: whether its error budget leaves any signal for a verifier to check."""

import math
from collections.abc import Iterable
from statistics import median
from typing import TYPE_CHECKING

from verifier.noise.bands import SHALLOW, SLACK
from verifier.noise.budget import as_run, fits, outline
from verifier.noise.devices import read_device, shipped

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def faults_past_checking(
    circuit: "QuantumCircuit", device: str, calibration: bytes | None, terms: Iterable[Iterable[int]] | None
) -> float | None:
    """The faults expected in a shot, if they leave no signal to check. It simulates nothing.

    `terms` has the qubits of each term of an estimator's observables, and is None for a sampler.
    """
    rates = (read_device(calibration, "the device's calibration") if calibration else None) or shipped(device)
    if rates is None or not fits(shape := outline(circuit), rates):
        return None
    budget, measured = as_run(shape, rates), shape.measured.values()
    if terms is not None:
        faults = min((budget.of(on) for on in terms if on), default=0.0)
        return budget.of(flips=1) if faults > SHALLOW else None
    if (whole := budget.of(measured, flips=1)) <= SHALLOW:
        return None
    # Past this, even a bit that is certain in the ideal circuit may look like a coin.
    return whole if SLACK.faults * median(budget.of([qubit]) for qubit in measured) > math.log(2) else None
