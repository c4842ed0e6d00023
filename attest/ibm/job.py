"""The client's own job object, whose result is signed before the user sees it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from qiskit_ibm_runtime import RuntimeJobV2
from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError, RuntimeJobFailureError, RuntimeJobTimeoutError

if TYPE_CHECKING:
    from attest.ibm.remote import RemoteJob


class AttestedJob(RuntimeJobV2):  # type: ignore[misc]
    def __init__(self, remote: "RemoteJob") -> None:
        sent = remote.sent
        super().__init__(
            remote.backend,
            remote.api.client,
            remote.id,
            sent["program_id"],
            remote.backend.service,
            image=sent.get("runtime", ""),
            session_id=sent.get("session_id"),
            tags=sent["tags"],
            private=sent.get("private", False),
        )
        self._remote = remote

    def result(self, timeout: float | None = None, decoder: Any = None, poll_interval: float | None = None) -> Any:
        signed = self._remote.wait(timeout, poll_interval)
        if signed is None:
            raise RuntimeJobTimeoutError(f"Job {self.job_id()} did not finish within {timeout} s.")
        if signed.record.status == "cancelled":
            raise RuntimeInvalidStateError(f"Job {self.job_id()} was cancelled, so it has no result.")
        if signed.record.status != "done":
            raise RuntimeJobFailureError(f"Job {self.job_id()} has no result. {signed.record.error}")
        result = self._remote.response.decode()
        for each in ([decoder] if decoder and not isinstance(decoder, Sequence) else decoder) or self._result_decoders:
            result = each.decode(result) if each.is_applicable(result) else result
        return result
