"""Reading IBM Quantum's job API, over the client's own authentication, address, proxies and TLS settings.

The client's requests are not used, for three reasons: it repeats a submission after a 5xx answer, which can
run a job twice; it waits for ever on a silent connection; and its JSON decoder builds objects that the data names.
"""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import requests

from provenance.errors import InputError, ProviderError, QattestError
from provenance.format.records import sha256
from provenance.jobs.records import PROVIDER_ID
from verifier.providers.ibm import client

T = TypeVar("T")
Method = Callable[..., requests.Response]

FINAL = {"completed": "done", "failed": "failed", "cancelled": "cancelled", "cancelled - ran too long": "failed"}
WAITING = ("queued", "running")
MAX_MATCHES = 100
RAN_TOO_LONG = 1305


@dataclass
class Patience:
    """How long to wait, in seconds."""

    connect: float = 10
    read: float = 120
    upload: float = 900
    pause: float = 1
    """Before the first repetition of a request; each later pause is twice as long."""
    session: float = 0.1
    """Between two looks at a job in a session, which is billed for the time between its jobs too."""
    attempts: int = 5
    rate_limit: float = 600
    unknown_status: float = 300


PATIENCE = Patience()


def bounded_waits() -> AbstractContextManager[None]:
    """Give a time-out to the requests that the client makes within the block. Most have none of their own."""
    return client.timed((PATIENCE.connect, PATIENCE.read))


def connect(account: str | None = None) -> object:
    """The client's saved account of that name, or its default: the environment, then the saved default."""
    from qiskit_ibm_runtime import QiskitRuntimeService
    from qiskit_ibm_runtime.accounts import AccountNotFoundError

    waits = bounded_waits()
    try:
        with waits:
            return QiskitRuntimeService(name=account)
    except AccountNotFoundError:
        raise QattestError(
            "No IBM Quantum account was found. Set QISKIT_IBM_TOKEN, or use QiskitRuntimeService.save_account."
        ) from None
    except Exception as error:  # the client's message can quote the token
        raise ProviderError(f"Cannot open the IBM Quantum account ({type(error).__name__}). Check its token.") from None


def persistently(look: Callable[[], T]) -> T:
    """Ask again for a while before taking nothing for an answer: the service's parts learn of a job in turn."""
    for attempt in range(PATIENCE.attempts - 1):
        if found := look():
            return found
        time.sleep(PATIENCE.pause * 2**attempt)
    return look()


def admitted(apis: Sequence["Api"], ask: Callable[["Api"], T]) -> Iterator[tuple["Api", T]]:
    """The answer of each instance. An account may list some in which it has no role: that is an error only for all."""
    refusals = []
    for api in apis:
        try:
            yield api, ask(api)
        except ProviderError as error:
            if error.status != 403:
                raise
            refusals.append(error)
    if refusals and len(refusals) == len(apis):
        raise refusals[0]


def greet(apis: Sequence["Api"]) -> None:
    list(admitted(apis, Api.greet))


def find_job(apis: Sequence["Api"], job_id: str) -> tuple["Api", dict[str, Any]] | None:
    return next(((api, job) for api, job in admitted(apis, lambda api: api.job(job_id, inputs=True)) if job), None)


def overran(job: dict[str, Any]) -> bool:
    """The service calls such a job cancelled, and the client failed."""
    return str((job.get("state") or {}).get("reason_code")) == str(RAN_TOO_LONG)


def state(job: dict[str, Any]) -> tuple[str, str | None]:
    """A job's status in a run's words, or as the service spells it if it is not final; and the reason."""
    details = job.get("state") or {}
    status = str(details.get("status") or job.get("status")).lower()
    status = "failed" if status == "cancelled" and overran(job) else status
    return FINAL.get(status, status), details.get("reason") or None


class Api:
    def __init__(self, login: client.Login) -> None:
        self.login, self.instance = login, sha256(login.instance.encode())

    @classmethod
    def each(cls, service: object) -> list[Self]:
        """One connection for each instance that the account can use."""
        return [cls(login) for login in client.logins(service)]

    def greet(self) -> None:
        """Make sure that the service answers, and that the token is good."""
        self._repeated(requests.get, "/instances/usage")

    def job(self, job_id: str, *, inputs: bool = False) -> dict[str, Any] | None:
        """None if this instance has no such job."""
        try:
            return self._json(f"/jobs/{safe(job_id)}", exclude_params="false" if inputs else "true")
        except ProviderError as error:
            if error.status == 404:
                return None
            raise

    def tagged(self, tag: str) -> list[dict[str, Any]]:
        """The jobs with this tag, oldest first, on one page: the service's count is not trusted to end a loop."""
        page = self._json("/jobs", tags=tag, limit=MAX_MATCHES, sort="ASC", exclude_params="true", include_mocks="true")
        return [job for job in page.get("jobs") or [] if tag in (job.get("tags") or [])]

    def results(self, job_id: str) -> bytes:
        """Empty if the service no longer has them."""
        try:
            return self._repeated(requests.get, f"/jobs/{safe(job_id)}/results")
        except ProviderError as error:
            if error.status in (404, 410):
                return b""
            raise

    def times(self, job_id: str) -> dict[str, str]:
        stamps = self._json(f"/jobs/{safe(job_id)}/metrics").get("timestamps") or {}
        return {name: stamp for name, stamp in stamps.items() if isinstance(stamp, str)}

    def properties(self, backend: str, at: str | None, calibration_id: str | None) -> dict[str, Any]:
        return self._json(f"/backends/{safe(backend)}/properties", updated_before=at, calibration_id=calibration_id)

    def redacted(self, text: object) -> str:
        """Text from the service, which may echo a request's headers, without the credentials."""
        clean = str(text)
        for secret in self.login.secrets():
            clean = clean.replace(secret, "[redacted]")
        return clean[:500]

    def _json(self, path: str, **query: object) -> dict[str, Any]:
        return parse(self._repeated(requests.get, path, query))

    def _repeated(self, method: Method, path: str, query: dict[str, object] | None = None) -> bytes:
        """For requests that do no harm when they are made twice."""
        for attempt in range(PATIENCE.attempts - 1):
            try:
                return self._admitted(method, path, query or {}, None)
            except ProviderError as error:
                if error.refused:
                    raise
            time.sleep(PATIENCE.pause * 2**attempt)
        return self._admitted(method, path, query or {}, None)

    def _admitted(self, method: Method, path: str, query: dict[str, object], body: bytes | None) -> bytes:
        """Waits out the rate limit and renews an expired token: after either answer, nothing has happened."""
        waited, renewed = 0.0, False
        while True:
            response = self._once(method, path, query, body)
            after = response.headers.get("Retry-After", "")
            pause = max(float(after) if after.isdecimal() else min(waited, 60), PATIENCE.pause)
            if response.status_code == 429 and waited + pause <= PATIENCE.rate_limit:
                waited += pause
                time.sleep(pause)
            elif response.status_code == 401 and not renewed:
                self.login.expire()
                renewed = True
            elif 200 <= response.status_code < 300:
                return response.content
            else:
                message = f"IBM Quantum answered {response.status_code} to {method.__name__.upper()} {path}: "
                raise ProviderError(message + self.redacted(response.text), response.status_code)

    def _once(self, method: Method, path: str, query: dict[str, object], body: bytes | None) -> requests.Response:
        source = self.login.session
        headers = {name: value for name, value in source.headers.items() if name.lower() != "content-type"}
        headers |= {"Accept": "application/json"} | ({"Content-Type": "application/json"} if body else {})
        try:
            return method(
                self.login.url + path,
                params=query,
                data=body,
                headers=headers,
                auth=source.auth,
                proxies=source.proxies,
                verify=source.verify,
                timeout=(PATIENCE.connect, PATIENCE.upload if body else PATIENCE.read),
            )
        except requests.RequestException as error:
            what = f"{method.__name__.upper()} {path}"
            raise ProviderError(f"IBM Quantum did not answer {what} ({type(error).__name__}).") from None


def safe(name: str) -> str:
    if not re.fullmatch(PROVIDER_ID, name):
        raise InputError(f"{name[:140]!r} is not the id of a job or the name of a device.")
    return name


def parse(data: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(data)
    except ValueError:
        answer = None
    if not isinstance(answer, dict):
        raise ProviderError("IBM Quantum answered with something other than a JSON object.")
    return answer
