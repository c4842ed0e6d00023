"""Three calibrations: the device's own figures, the null for its counts, and the audit's clean batches."""

from collections import defaultdict
from statistics import median

import numpy as np

from provenance.errors import InputError
from provenance.format.arrays import Floats, load_array
from provenance.jobs import StoredJob
from provenance.kernels.records import IDEAL, Execution, Repeats, device_name
from verifier.core.case import Case
from verifier.core.evidence import Evidence
from verifier.core.verdict import Verdict
from verifier.decoded.devices import Figures, calibrated, read_snapshot, snapshot_of
from verifier.decoded.jobs import jobs_of
from verifier.decoded.kernels import Executed, read_execution
from verifier.report.circuits import active_qubits

MAX_SHOWN = 3
MAX_BARS = 200
MAX_DOTS = 200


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


def nulls(case: Case, verdict: Verdict) -> dict[str, object] | None:
    if not case.calibrations:
        return None
    noisy = [stage for stage in case.run.of_kind(Execution) if stage.record(Execution).backend != IDEAL]
    executions = {executed.estimate: executed for executed in (read_execution(case.run, stage) for stage in noisy)}
    shown = [
        (signed.signer, repeats, executions.get(repeats.estimate))
        for signed in case.calibrations
        if not isinstance(signed, InputError)
        for repeats in signed.content.repeats
    ]
    shown.sort(key=lambda each: each[2] is None)
    return {
        "nulls": [{"signer": signer, **_null(repeats, executed)} for signer, repeats, executed in shown[:MAX_SHOWN]],
        "more": len(shown[MAX_SHOWN:]),
        "refused": [str(error) for error in case.calibrations if isinstance(error, InputError)],
    }


def _null(repeats: Repeats, executed: Executed | None) -> dict[str, object]:
    """How far each estimate lies from the mean of all, which is one view of what the shot test weighs."""
    honest = load_array(repeats.counts, "The calibration") / repeats.estimate.shots
    shown = {"estimate": repeats.estimate, "repeats": len(honest), "stage": executed and executed.name}
    if executed is None:
        return shown
    estimates = np.vstack([honest, np.divide(*executed.counts)])
    distances = np.sqrt(np.square(estimates - estimates.mean(axis=0)).mean(axis=1))
    return shown | {"strip": _strip(distances[:-1], float(distances[-1]))}


def audit(case: Case, verdict: Verdict) -> dict[str, object] | None:
    if not (case.policy and case.policy.audit):
        return None
    from verifier.audit.runs import Audited

    if not (audited := next((each for each in case.workings if isinstance(each, Audited)), None)):
        return None
    calibration, signer, readings = audited.calibration, audited.signer, audited.readings
    clean = {sensor.name: readings.clean[0][:, at] for at, sensor in enumerate(readings.sensors)}
    sensors = [(name, row["p_value"], _strip(clean[name], row["reading"])) for name, row in readings.summary().items()]
    return {"audit": case.policy.audit, "calibration": calibration, "signer": signer, "sensors": sensors}


def _strip(clean: Floats, value: float) -> dict[str, object]:
    """Clean values and one more, as places from 0 to 100 along a line."""
    values = np.append(np.sort(clean)[np.linspace(0, len(clean) - 1, min(len(clean), MAX_DOTS)).astype(int)], value)
    places = np.nan_to_num(100 * (values - values.min()) / np.ptp(values), nan=50).round(1).tolist()
    return {
        "dots": sorted(set(places[:-1])),
        "place": places[-1],
        "value": value,
        "median": float(np.median(clean)),
        "maximum": float(clean.max()),
    }
