"""Fetching the provider's record of each job. Nothing is judged here."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from provenance.errors import InputError, ProviderError
from provenance.format.records import encode
from verifier.core.fetched import Fetched
from verifier.providers.fetcher import Wanted
from verifier.providers.ibm import api
from verifier.providers.ibm.circuits import read_circuits

CONNECTIONS = 4
KEPT = ("id", "backend", "program", "created", "params")
"""The rest of a record names the account, and a witness would publish it."""


def fetch(wanted: Wanted, service: object) -> dict[str, Fetched]:
    try:
        apis = api.Api.each(api.connect() if service is None else service)
    except ProviderError as error:
        return dict.fromkeys(wanted, Fetched(problem=str(error)))
    down = threading.Event()
    days: dict[tuple[object, ...], bytes] = {}

    def calibration(where: api.Api, job: dict[str, Any]) -> bytes:
        """A megabyte, so one serves a device's jobs of a day."""
        with contextlib.suppress(ProviderError):  # a retired device has none
            if when := where.times(job["id"]).get("running"):
                device, chosen = str(job.get("backend")), job.get("calibration_id")
                if (key := (device, chosen, when[:10])) not in days:
                    days[key] = encode(where.properties(device, when, chosen))
                return days[key]
        return b""

    def one(job_id: str | None, job_tag: str | None) -> Fetched:
        if down.is_set():
            return Fetched(problem="IBM Quantum is not answering.")
        try:
            where, job = (api.find_job(apis, job_id) if job_id else None) or (None, None)
            pages = api.admitted([where] if where else apis, lambda each: each.tagged(job_tag)) if job_tag else ()
            listed = [found for _, page in pages for found in page]
            tagged = {str(found.get("id")): api.state(found)[0] for found in listed}
            if not (job_id and where and job):
                return Fetched(tagged=tagged)
            status, private = api.state(job)[0], bool(job.get("private"))
            # Reading a private job's result would destroy it.
            results = where.results(job_id) if status == "done" and not private else b""
            kept = {name: job.get(name) for name in KEPT} if job.get("params") and not private else None
            circuits = read_circuits(kept["params"]) if kept else {}
            device = calibration(where, job) if results else b""
            return Fetched(
                status, job.get("backend"), kept, results, tagged, circuits, private, api.overran(job), device
            )
        except (ProviderError, InputError) as error:
            if isinstance(error, ProviderError) and not error.refused:
                down.set()
            return Fetched(problem=str(error))

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return dict(zip(wanted, pool.map(lambda pair: one(*pair), wanted.values()), strict=True))
