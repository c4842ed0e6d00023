"""A run among honest samples: its counts in a shot null, and its batch among the audit's clean ones."""

import numpy as np

from provenance.errors import InputError
from provenance.format.arrays import Floats, load_array
from provenance.kernels.records import IDEAL, Execution, Repeats
from verifier.core.case import Case
from verifier.core.verdict import Verdict
from verifier.decoded.kernels import Executed, read_execution

MAX_SHOWN = 3
MAX_DOTS = 200


def nulls(case: Case, verdict: Verdict) -> dict[str, object] | None:
    if not case.shot_nulls:
        return None
    noisy = [stage for stage in case.run.of_kind(Execution) if stage.record(Execution).backend != IDEAL]
    executions = {executed.estimate: executed for executed in (read_execution(case.run, stage) for stage in noisy)}
    shown = [
        (signed.signer, repeats, executions.get(repeats.estimate))
        for signed in case.shot_nulls
        if not isinstance(signed, InputError)
        for repeats in signed.content.repeats
    ]
    shown.sort(key=lambda each: each[2] is None)
    return {
        "nulls": [{"signer": signer, **_null(repeats, executed)} for signer, repeats, executed in shown[:MAX_SHOWN]],
        "more": len(shown[MAX_SHOWN:]),
        "refused": [str(error) for error in case.shot_nulls if isinstance(error, InputError)],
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
