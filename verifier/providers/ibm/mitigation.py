"""Deriving a rewritten job's result again, offline, from the raw bits that the run keeps."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from provenance.format.arrays import Floats
from provenance.jobs import StoredJob
from provenance.jobs.objects import load_observables
from provenance.jobs.records import RESPONSE
from verifier.core.evidence import Evidence
from verifier.core.verdict import Outcome
from verifier.providers.fetcher import Unmitigated
from verifier.providers.ibm.compare import mismatch, same_result
from verifier.providers.ibm.results import executor_result
from verifier.providers.ibm.wire import decoded, role_of, tensor


def derivation(run: Evidence, job: StoredJob) -> Iterator[Outcome]:
    data, request = run.stage(job.name).read(RESPONSE), job.record.request
    if request.primitive == "estimator" and request.pubs and not decoded(lambda: _as_asked(run, job, json.loads(data))):
        yield mismatch(run, f"The raw bits of {job.name} are evaluated for other observables or values than its pubs'.")
    else:
        yield from same_result(
            run, job, "executor", data, f"The result of {job.name} does not follow from its raw bits."
        )


def _tasks(content: dict[str, Any]) -> list[dict[str, Any]]:
    """One for each pub: what the client noted of how its bits become values."""
    return [task for task in content["passthrough_data"]["qiskit_mitigation"] if task.get("mitigation") != "trex"]


def _as_asked(run: Evidence, job: StoredJob, content: dict[str, Any]) -> bool:
    pubs = job.record.request.pubs
    return (
        role_of(content) == "estimator"
        and len(tasks := _tasks(content)) == len(pubs)
        and all(
            task["observables"] == load_observables(run.shared(pub.observables or "")).tolist()
            and tuple(task.get("param_shape") or ()) == pub.shape
            for task, pub in zip(tasks, pubs, strict=True)
        )
    )


def unmitigated(run: Evidence, job: StoredJob) -> list[Unmitigated | None]:
    content = json.loads(run.stage(job.name).read(RESPONSE))
    tasks = [task | {"trex_calibration": None} for task in _tasks(content)]
    content["passthrough_data"]["qiskit_mitigation"] = tasks
    pairs = zip(tasks, decoded(lambda: executor_result(content)), strict=True)
    found: list[Unmitigated | None] = []
    for task, pub in pairs:
        values = _plain(task, pub.data, content["schema_version"])
        randomizations, *_, shots, _ = content["data"][task["program_item_index"]]["results"]["_meas"]["shape"]
        found.append(None if values is None else Unmitigated(values, randomizations * shots))
    return found


def _plain(task: dict[str, Any], data: Any, schema: str) -> Floats | None:
    """PEC adds noise to every circuit, and ZNE may leave out the circuit as it was written."""
    if task.get("mitigation") is None:
        return np.asarray(data.evs, dtype=float)
    factors = task.get("noise_factors")
    factors = tensor(factors, schema).tolist() if isinstance(factors, dict) else factors
    if not isinstance(factors, list) or 1 not in factors:
        return None
    return np.asarray(data.evs_noise_factors[..., factors.index(1)], dtype=float)
