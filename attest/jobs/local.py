"""A job that runs in this process. It is signed when its result is first read, or when the run closes."""

import threading
from concurrent.futures import CancelledError, wait
from typing import TYPE_CHECKING, Any

from attest.jobs.ledger import ledger
from attest.jobs.request import Described
from provenance.clock import now
from provenance.jobs import Job, StoredJob
from provenance.jobs.objects import pack_result, plain
from provenance.jobs.records import RESULTS, VALUES, Status
from provenance.jobs.stored import unpack

if TYPE_CHECKING:
    from attest.run import Run


class LocalJob:
    def __init__(self, run: "Run", described: Described, job: Any) -> None:
        self.job = job
        self._run = run
        self._described = described
        self._wait = job.result
        self._lock = threading.Lock()
        self._signed: tuple[str, Job, bytes | None] | None = None
        self._result: Any = None
        job.result = self._read
        ledger(run).open[self] = None

    def _read(self, *args: Any, **kwargs: Any) -> Any:
        """Stands in for `job.result` once, so that the result is signed before the user can change it."""
        if error := self._settle(*args, **kwargs):
            raise error
        vars(self.job).pop("result", None)
        return self._wait(*args, **kwargs) if self._result is None else self._result

    def finish(self) -> StoredJob:
        error = self._settle()
        if self._signed is None:
            raise error or RuntimeError("The job was not signed.")
        name, record, results = self._signed
        return unpack(name, record, self._described.packed.values, results)

    def abandon(self) -> None:
        if self._ended():
            self._settle()
        else:
            self._sign("abandoned")

    def _ended(self) -> bool:
        # Qiskit's job takes a future that has not started for one that failed, so ask the future itself.
        future = getattr(self.job, "_future", None)
        return bool(self.job.in_final_state() if future is None else wait([future], 0).done or future.cancelled())

    def _settle(self, *args: Any, **kwargs: Any) -> Exception | None:
        if self._signed:
            return None
        try:
            result = self._wait(*args, **kwargs)
        except Exception as error:
            if self._ended():  # and not a time-out, after which the job goes on
                cancelled = isinstance(error, CancelledError) or self.job.cancelled()
                self._sign("cancelled" if cancelled else "failed", error=type(error).__name__)
            return error
        self._sign("done", result)
        return None

    def _sign(self, status: Status, result: Any = None, error: str | None = None) -> None:
        with self._lock:
            if self._signed:
                return
            request, packed = self._described.request, self._described.packed
            results, data = ([], None) if result is None else pack_result(result)
            times = {"submitted": self._described.time, "recorded": now()}
            metadata = {} if result is None else plain(result.metadata)
            record = Job(request, str(self.job.job_id()), status, times, results, metadata, error)
            files = {VALUES: packed.values} | ({RESULTS: data} if data else {})
            self._signed = self._run.add(record, files=files, shared=packed.shared.values()), record, data
            self._result = result
            ledger(self._run).open.pop(self, None)
