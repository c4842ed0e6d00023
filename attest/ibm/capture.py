"""Letting the client prepare a job as it always does, and taking the request from it just before it would leave."""

import copy
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from qiskit_ibm_runtime.api.client import RuntimeClient
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.api.rest.runtime import Runtime
from qiskit_ibm_runtime.exceptions import IBMNotAuthorizedError

from provenance.errors import ProviderError, QattestError
from verifier.providers.ibm.api import Api, bounded_waits

_lock = threading.Lock()


class _Captured(BaseException):
    """Not an Exception, so that no handler in the client takes it for a failure."""

    def __init__(self, client: Any, body: str) -> None:
        self.client, self.body = client, body


class _Mailbox:
    """Stands in for the client's HTTP session."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def post(self, url: str, data: str, **_: Any) -> NoReturn:
        raise _Captured(self._client, data)


def capture(submission: Callable[[], Any], tag: str, apis: list[Api]) -> tuple[Api, bytes]:
    """The body of the request that `submission` would send, with one more tag, and the connection it would use."""
    for api in apis:
        api.greet()  # the client gives up on an expired token or a rate limit, and this does not
    with _lock, bounded_waits():
        original, thread = RuntimeClient.program_run, threading.get_ident()

        def program_run(client: Any, *args: Any, **arguments: Any) -> Any:
            if threading.get_ident() != thread:
                return original(client, *args, **arguments)
            offline = copy.copy(client)
            offline._api = Runtime(_Mailbox(client))
            return original(offline, *args, **arguments | {"job_tags": [*(arguments.get("job_tags") or ()), tag]})

        try:
            RuntimeClient.program_run = program_run
            job = submission()
        except _Captured as captured:
            return Api(captured.client), captured.body.encode()
        except (RequestsApiError, IBMNotAuthorizedError) as error:  # it asks for the device's status on its way
            raise ProviderError(f"{apis[0].redacted(error)} Nothing was sent.") from None
        finally:
            RuntimeClient.program_run = original
    raise QattestError(f"This version of the IBM client sent job {job.job_id()} unannounced. Import it by its id.")
