"""A device's calibration: the error rates and lifetimes that its jobs recorded."""

from collections import defaultdict
from statistics import median

from provenance.jobs import StoredJob
from provenance.kernels.records import device_name
from verifier.core.case import Case
from verifier.core.evidence import Evidence
from verifier.core.verdict import Verdict
from verifier.decoded.devices import Figures, calibrated, read_snapshot, snapshot_of
from verifier.decoded.jobs import jobs_of
from verifier.report.circuits import active_qubits

MAX_SHOWN = 3
MAX_BARS = 200


def devices(case: Case, verdict: Verdict) -> dict[str, object] | None:
    by_device = defaultdict(list)
    for job in calibrated(jobs_of(case.run)):
        by_device[device_name(job.record.request.backend)].append(job)
    shown = [_device(case.run, name, jobs) for name, jobs in list(by_device.items())[:MAX_SHOWN]]
    return {"devices": shown, "more": len(by_device) - len(shown)} if shown else None


def _device(run: Evidence, name: str, jobs: list[StoredJob]) -> dict[str, object]:
    last = jobs[-1]
    snapshot = read_snapshot(run, last)
    circuits = {pub.circuit for pub in last.record.request.pubs}
    used = {qubit for digest in circuits for qubit in active_qubits(run.circuit(digest))}
    return {
        "name": name,
        "job": last.name,
        "date": snapshot.last_update_date,
        "snapshots": len({snapshot_of(job.record) for job in jobs}),
        "qubits": len(snapshot.qubits),
        "used": len(used),
        "figures": {figure: _bars(values, used) for figure, values in snapshot.figures().items()},
    }


def _bars(figures: Figures, used: set[int]) -> dict[str, object]:
    ours = [size for qubits, size in figures.items() if used.issuperset(qubits)]
    middle = median(figures.values())
    top = min(max(figures.values()), 5 * middle) or 1.0  # a dead qubit's error of 1 would flatten the rest
    ranked = sorted((size, used.issuperset(qubits)) for qubits, size in figures.items())
    step = -(-len(ranked) // MAX_BARS)
    parts = [ranked[start : start + step] for start in range(0, len(ranked), step)]
    bars = [(max(1, round(40 * min(1, part[-1][0] / top))), any(mine for _, mine in part)) for part in parts]
    return {"device": middle, "used": median(ours) if ours else None, "bars": bars}
