"""A device's calibration as its jobs recorded it: what the provider or the model said, and no more."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import TypeAlias

from msgspec import Struct

from provenance.format.records import decode
from provenance.jobs import Job, StoredJob
from verifier.core.evidence import Evidence
from verifier.core.verdict import Workings

MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "µs": 1.0, "ns": 1e-3}
QUBIT_FIGURES = {"T1": "T1 (µs)", "T2": "T2 (µs)", "readout_error": "readout error"}
GATE_FIGURE = "two-qubit gate error"

Figures: TypeAlias = dict[tuple[int, ...], float]
"""One figure, by the qubit or the pair of qubits that it describes."""


class Value(Struct):
    name: str
    value: object = None
    unit: str = ""


class Gate(Struct):
    qubits: tuple[int, ...]
    parameters: list[Value] = []
    gate: str = ""


class Snapshot(Struct):
    """The parts of IBM's backend properties that are shown and compared."""

    backend_name: str | None = None
    last_update_date: str | None = None
    qubits: list[list[Value]] = []
    gates: list[Gate] = []

    def figures(self) -> dict[str, Figures]:
        found: dict[str, Figures] = {name: {} for name in (*QUBIT_FIGURES.values(), GATE_FIGURE)}
        for qubit, values in enumerate(self.qubits):
            for name, size in numbers(values):
                if name in QUBIT_FIGURES:
                    found[QUBIT_FIGURES[name]][qubit,] = size
        for gate in self.gates:
            for name, size in numbers(gate.parameters if len(gate.qubits) == 2 else ()):
                if name == "gate_error":
                    found[GATE_FIGURE].setdefault(tuple(sorted(gate.qubits)), size)
        return {name: figures for name, figures in found.items() if figures}

    def medians(self) -> dict[str, float]:
        return {name: median(figures.values()) for name, figures in self.figures().items()}


@dataclass(frozen=True, eq=False)
class Plotted(Workings):
    points: list[tuple[str, float, float, float, float]]
    """Of each value from a noisy device: its name, the value seen, the ideal one, and the two edges of its band."""


def snapshot_of(job: Job) -> str | None:
    """The digest of the properties when the job ran or, failing that, when it was submitted."""
    return job.calibration or job.request.backend.calibration


def calibrated(jobs: Iterable[StoredJob]) -> list[StoredJob]:
    return [job for job in jobs if snapshot_of(job.record)]


def read_snapshot(run: Evidence, job: StoredJob) -> Snapshot:
    return decode(run.shared(snapshot_of(job.record) or ""), Snapshot, f"The device's calibration in {job.name}")


def numbers(values: Iterable[Value]) -> Iterable[tuple[str, float]]:
    for each in values:
        if isinstance(each.value, int | float) and 0 <= each.value < math.inf:
            yield each.name, each.value * MICROSECONDS.get(each.unit, 1.0)
