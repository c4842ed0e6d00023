"""A device's error rates, from a source that the operator does not control.

IBM's own calibration for the job comes first, then one that the auditor brings, and last the snapshot that ships with
IBM's client. The calibration inside a run never sets a band.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Generic, NamedTuple, TypeVar

from provenance.errors import InputError
from provenance.format.records import decode
from provenance.jobs import StoredJob
from verifier.core.case import Case
from verifier.decoded.devices import Snapshot, numbers
from verifier.decoded.fetched import fetched_of

K = TypeVar("K")
NAME = re.compile(r"(?:aer_simulator_from\()?(?:ibmq?|fake)_([a-z0-9]{1,40})\)?")
DEAD = 0.5
"""IBM gives an error of 1 for a gate that it could not calibrate that day."""


class Rates(NamedTuple, Generic[K]):
    """One figure over a device. A part that was better than the median on one day need not be on another."""

    each: dict[K, float]
    typical: float

    def worst(self, part: K) -> float:
        return max(self.each.get(part, 0.0), self.typical)

    def best(self, part: K) -> float:
        return min(self.each.get(part, 1.0), self.typical)


@dataclass(frozen=True, eq=False)
class Device:
    source: str
    """Whose calibration this is, in words."""
    qubits: int
    pairs: frozenset[tuple[int, ...]]
    gate: Rates[tuple[int, ...]]
    pulse: Rates[int]
    readout: Rates[int]
    decay: Rates[int]
    """The process infidelity of waiting for a microsecond."""
    gate_time: float
    pulse_time: float
    readout_time: float


def device_of(case: Case, job: StoredJob) -> Device | None:
    name = job.record.request.backend.name
    for fetched in fetched_of(case).get(job.name, ()):
        if fetched.calibration and (device := read_device(fetched.calibration, "IBM's calibration")):
            return device
    for given, data in case.calibrations:
        if short_name(given) == short_name(name):
            return read_device(data, "the auditor's calibration")
    return shipped(name)


def short_name(name: str) -> str:
    """A device, its fake backend and Aer's model of either share a calibration."""
    name = name.strip().lower()
    return match[1] if (match := NAME.fullmatch(name)) else name


@lru_cache(maxsize=16)
def shipped(name: str) -> Device | None:
    """The snapshot behind the client's fake backend of that name. Importing the client would take seconds."""
    match, client = NAME.fullmatch(name.strip().lower()), find_spec("qiskit_ibm_runtime")
    if not (match and client and client.origin):
        return None
    path = Path(client.origin).parent / "fake_provider" / "backends" / match[1] / f"props_{match[1]}.json"
    return read_device(path.read_bytes(), "the calibration in IBM's client") if path.is_file() else None


@lru_cache(maxsize=16)
def read_device(data: bytes, source: str) -> Device | None:
    """From IBM's backend properties. None if they lack the errors of readout."""
    try:
        snapshot = decode(data, Snapshot, source)
    except InputError:
        return None
    qubits = [dict(numbers(values)) for values in snapshot.qubits]
    gates = [(gate.gate, tuple(sorted(gate.qubits)), dict(numbers(gate.parameters))) for gate in snapshot.gates]
    pairs = [(on, figures) for name, on, figures in gates if len(on) == 2 and name != "rzz"]
    pulses = [(on[0], figures) for name, on, figures in gates if len(on) == 1 and name in ("sx", "u2")]
    readout = _rates({q: each["readout_error"] for q, each in enumerate(qubits) if "readout_error" in each})
    if not readout.each:
        return None
    decay = {q: 1 / (4 * t["T1"]) + 1 / (2 * t["T2"]) for q, t in enumerate(qubits) if t.get("T1") and t.get("T2")}
    return Device(
        f"{source} of {snapshot.last_update_date[:10]}" if snapshot.last_update_date else source,
        len(qubits),
        frozenset(on for on, _ in pairs),
        _rates({on: figures.get("gate_error", 1.0) for on, figures in pairs}),
        _rates({on: figures.get("gate_error", 1.0) for on, figures in pulses}),
        readout,
        _rates(decay),
        median([figures.get("gate_length", 0.0) for _, figures in pairs] or [0.0]),
        median([figures.get("gate_length", 0.0) for _, figures in pulses] or [0.0]),
        median(each.get("readout_length", 0.0) for each in qubits),
    )


def _rates(figures: dict[K, float]) -> Rates[K]:
    live = {part: figure for part, figure in figures.items() if figure < DEAD}
    return Rates(live, median(live.values()) if live else 0.0)
