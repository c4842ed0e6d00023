"""One job on IBM, from its signed intent to its signed result. Every step can be taken again after a crash.

1. The intent is on disk. The request is sent once; if the answer is lost, the job is looked for by its tag,
   and sent again only if it is not there.
2. The receipt keeps the job's id, because a tag can be changed.
3. At the job's end, duplicates are looked for once more, and the result is signed.
"""

import contextlib
import json
import threading
import time
from collections.abc import Hashable
from functools import cached_property, partial
from typing import Any

from qiskit_ibm_runtime import IBMBackend, RuntimeJobV2
from qiskit_ibm_runtime.exceptions import (
    RuntimeInvalidStateError,
    RuntimeJobFailureError,
    RuntimeJobMaxTimeoutError,
    RuntimeJobTimeoutError,
)

from attest.jobs import connection
from attest.jobs.ledger import JobWriter
from attest.providers.ibm.account import Sender
from attest.providers.ibm.limits import executions
from attest.providers.ibm.outcome import sign_outcome
from attest.providers.ibm.spool import Spool
from provenance.clock import now
from provenance.errors import Pending, ProviderError
from provenance.jobs import Intent, Job, Receipt, StoredJob
from provenance.jobs.records import Duplicate, nonce, tag
from verifier.providers.ibm import client
from verifier.providers.ibm.api import FINAL, PATIENCE, WAITING, overran, persistently, state
from verifier.providers.ibm.wire import holds

MAX_SENDS = 3
MAX_POLL_SECONDS = 30
TRANSIENT = (401, 429)
"""Refusals that say nothing against the job itself, so that a later attempt may succeed."""


class RemoteJob:
    def __init__(
        self,
        run: JobWriter,
        api: Sender,
        name: str,
        intent: Intent,
        values: bytes,
        body: bytes,
        *,
        backend: IBMBackend = None,
        job_id: str | None = None,
        promise: Hashable = None,
    ) -> None:
        self.intent_name, self.id, self.api, self.backend = name, job_id, api, backend
        self.sent: dict[str, Any] = json.loads(body)
        self.response, self.overran = b"", False
        self._run, self._request, self._values, self._body = run, intent.request, values, body
        self._tag = tag(nonce(run.id, intent.salt, intent.request, values))
        self._receipted, self._promise = job_id is not None, promise
        self._names: dict[str, str] = {}
        self._lock = threading.RLock()
        self._signed: StoredJob | None = None
        run.ledger.open[self] = None

    @property
    def begun(self) -> bool:
        return self._run.has(self.intent_name)

    def _name(self, kind: str) -> str:
        """One name for every attempt, so that a stage that landed just before Ctrl-C is not signed twice."""
        if kind not in self._names:
            self._names[kind] = self._run.next_name(kind)
        return self._names[kind]

    @cached_property
    def job(self) -> "AttestedJob":
        return AttestedJob(self)

    def send(self, *, resumed: bool = False) -> None:
        if self.id is not None:
            return
        sends, doubt = 0, resumed
        while not (doubt and self._adopt()):
            try:
                sends += 1
                self.id = self.api.submit(self._body)
                break
            except ProviderError as error:
                if error.refused and error.status not in TRANSIENT and sends == 1:
                    self._sign(None, str(error))
                    if resumed:  # the refusal is its outcome, and the other jobs still need collecting
                        return
                    raise
                if error.refused or sends == MAX_SENDS:
                    raise ProviderError(f"{error} The intent is signed: `qattest resume` sends it.") from None
                doubt = True
        self._receipt()
        if doubt:
            self._duplicates()

    def _adopt(self) -> bool:
        """Look for a job that was accepted although no answer came."""
        if found := persistently(self._ours):
            self.id = min(found, key=lambda job: state(job)[0] in ("failed", "cancelled"))["id"]
        return bool(found)

    def _ours(self) -> list[dict[str, Any]]:
        """Other jobs of this intent. Anyone in the instance can copy a tag, so their inputs are compared too."""
        listed = (job["id"] for job in self.api.tagged(self._tag) if job["id"] != self.id)
        jobs = filter(None, (self.api.job(job_id, inputs=True) for job_id in listed))
        private = bool(self.sent.get("private"))
        return [
            job for job in jobs if (private and job.get("private")) or holds(job.get("params"), self.sent["params"])
        ]

    def _receipt(self) -> None:
        if self.id is not None and not self._receipted and not self._run.has(name := self._name("receipt")):
            self._run.add(Receipt(self.intent_name, self.id), name=name, durable=True)

    def _duplicates(self) -> list[Duplicate]:
        found = []
        for job in self._ours():
            if state(job)[0] not in FINAL.values():
                with contextlib.suppress(ProviderError):  # it may have ended just now
                    self.api.cancel(job["id"])
            found.append(Duplicate(job["id"], state(self.api.job(job["id"]) or job)[0]))
        return found

    def finish(self) -> StoredJob:
        if job := self.wait(None if connection.current().wait else 0):
            return job
        raise Pending(f"Job {self.id} has not finished. The run in {self._run.path} stays open, to be resumed.")

    def abandon(self) -> None:
        with contextlib.suppress(ProviderError, Pending):  # the job stays with the provider, to be resumed
            if self.id is not None:
                self.wait(0)

    def wait(self, timeout: float | None, interval: float | None = None) -> StoredJob | None:
        """The signed job, or None if `timeout` seconds pass first."""
        start = known = time.monotonic()
        while True:
            with self._lock:
                if self._signed is None and self.id is None and not self._adopt():
                    # The program was told that sending failed and went on, so it does not want the job any more.
                    self._sign(None, "The request did not reach IBM Quantum.")
                if self._signed is None and self.id is not None:
                    self._receipt()
                    status = state(held)[0] if (held := persistently(partial(self.api.job, self.id))) else "lost"
                    if status in (*FINAL.values(), "lost"):
                        self._sign(held)
                if self._signed:
                    return self._signed
            clock = time.monotonic()
            if status in WAITING:
                known = clock
            elif clock - known >= PATIENCE.unknown_status:
                raise ProviderError(
                    f"Job {self.id} has the unknown status {self.api.redacted(status)!r}. Resume later."
                )
            if timeout is not None and clock - start >= timeout:
                return None
            slowest = PATIENCE.session if self.sent.get("session_id") else MAX_POLL_SECONDS
            pause = interval or min(max(PATIENCE.pause, clock - start) / 5, slowest)
            time.sleep(pause if timeout is None else min(pause, start + timeout - clock))

    def _sign(self, held: dict[str, Any] | None, refusal: str | None = None) -> None:
        self._run.claim()
        spool = Spool(self._run.path, self.intent_name)
        record = Job(
            self._request,
            self.id,
            "lost" if self.id else "rejected",
            {"recorded": now()},
            error=refusal or "IBM Quantum no longer has the job.",
            intent=self.intent_name,
            duplicates=self._duplicates() if self.id else [],
        )
        if self.id and self.sent.get("private") and (held is None or state(held)[0] == "done"):
            self.response = spool.read_once(self.api, self.id, self._room())
        elif self.id and held and state(held)[0] == "done":
            self.response = self.response or persistently(partial(self.api.results, self.id))
            if not self.response:  # a signed loss is final, and the result may only be late
                raise ProviderError(
                    f"Job {self.id} has finished, but IBM Quantum gives no result. Resume later; "
                    "or delete the job there, to have it recorded as lost."
                )
        program, name = self.sent["program_id"], self._name("job")
        signed = sign_outcome(self._run, self.api, record, held, program, self._values, self.response, name=name)
        spool.clear()
        self._signed, self.overran = signed, bool(held and overran(held))
        self._run.room.release(self._promise)
        self._run.ledger.open.pop(self, None)

    def _room(self) -> int:
        """More bytes than the result can have: every qubit of the device in every shot, and the echoed inputs."""
        total = executions(self._request.pubs, self.sent["params"])
        return 2**20 + 2 * len(self._body) + total * 32


class AttestedJob(RuntimeJobV2):  # type: ignore[misc]
    """The client's own job object, whose result is signed before the user sees it."""

    def __init__(self, remote: RemoteJob) -> None:
        sent = remote.sent
        super().__init__(
            remote.backend,
            remote.api.login.client,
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
        if self._remote.overran:
            raise RuntimeJobMaxTimeoutError(signed.record.error or f"Job {self.job_id()} ran too long.")
        if signed.record.status == "cancelled":
            raise RuntimeInvalidStateError(f"Job {self.job_id()} was cancelled, so it has no result.")
        if signed.record.status != "done":
            raise RuntimeJobFailureError(f"Job {self.job_id()} has no result. {signed.record.error}")
        return client.result_of(self, self._remote.response.decode(), decoder)
