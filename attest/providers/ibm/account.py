"""The operator's account: its devices, and the two requests that change anything there."""

import re

import requests
from qiskit.providers import BackendV2
from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.exceptions import IBMError

from attest.jobs import connection
from provenance.errors import InputError, ProviderError
from provenance.jobs import backend_kind
from provenance.jobs.records import PROVIDER_ID
from verifier.providers.ibm.api import Api, bounded_waits, connect, greet, parse, safe


class Sender(Api):
    def cancel(self, job_id: str) -> None:
        self._repeated(requests.post, f"/jobs/{safe(job_id)}/cancel")

    def submit(self, body: bytes) -> str:
        """Send a job once, and return its id. After an error that is not `refused`, the job may exist."""
        job_id = parse(self._admitted(requests.post, "/jobs", {}, body)).get("id")
        if not isinstance(job_id, str) or not re.fullmatch(PROVIDER_ID, job_id):
            raise ProviderError("IBM Quantum answered a submission without a job id.")
        return job_id


def service() -> QiskitRuntimeService:
    current = connection.current()
    current.service = current.service or connect(current.account)
    return current.service


def backend(name: str) -> BackendV2 | None:
    if backend_kind(name) != "ibm":
        from qiskit_ibm_runtime import fake_provider

        return next((fake() for fake in vars(fake_provider).values() if getattr(fake, "backend_name", 0) == name), None)
    account = service()
    greet(Api.each(account))
    try:
        with bounded_waits():
            device = account.backend(name)
            device.properties()
    except QiskitBackendNotFoundError:
        raise InputError(f"This IBM Quantum account has no backend {name}, or cannot reach it.") from None
    except IBMError as error:
        raise ProviderError(f"IBM Quantum did not describe {name} ({type(error).__name__}).") from None
    return device
