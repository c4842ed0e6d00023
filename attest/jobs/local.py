"""A job that runs in this process. It is signed when its result is first read, or when the run closes."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, wait
from typing import Any

from qiskit.primitives import BasePrimitiveJob, PrimitiveResult

from attest.jobs.ledger import JobWriter
from attest.jobs.submitter import Described
from provenance.clock import now
from provenance.errors import InputError
from provenance.jobs import Job, StoredJob
from provenance.jobs.objects import pack_result, plain
from provenance.jobs.records import RESULTS, VALUES, Status
from provenance.jobs.stored import unpack


class LocalJob:
    begun = True

    def __init__(
        self,
        run: JobWriter,
        described: Described,
        job: BasePrimitiveJob,
        convert: Callable[[Any], PrimitiveResult] = lambda result: result,
    ) -> None:
        self._convert = convert
        self.job = job
        self._run = run
        self._described = described
        self._wait = job.result
        self._lock = threading.Lock()
        self._outcome: tuple[StoredJob, PrimitiveResult, InputError | None] | None = None
        """The job as signed, its result, and why that could not be signed. It counts once its stage is in the run."""
        run.ledger.open[self] = None
        job.result = self._read

    def _read(self, *args: object, **kwargs: object) -> PrimitiveResult:
        """Stands in for `job.result` once, so that the result is signed before the user can change it."""
        error = self._settle(*args, **kwargs)
        _, result, refusal = self._outcome or (None, None, None)
        if error := error or refusal:
            raise error
        vars(self.job).pop("result", None)
        return self._wait(*args, **kwargs) if result is None else result

    def finish(self) -> StoredJob:
        error = self._settle()
        if not (self._outcome and self._signed()):
            raise error or RuntimeError("The job was not signed.")
        return self._outcome[0]

    def abandon(self) -> None:
        if self._ended():
            self._settle()
        else:
            self._sign("abandoned")

    def sign_if_ended(self) -> None:
        if self._ended():
            self._settle()

    def _signed(self) -> bool:
        """Asked of the run itself, as Ctrl-C can strike just after a stage has landed."""
        return self._outcome is not None and self._run.has(self._outcome[0].name)

    def _ended(self) -> bool:
        # Qiskit's job takes a future that has not started for one that failed, so ask the future itself.
        future = getattr(self.job, "_future", None)
        return bool(self.job.in_final_state() if future is None else wait([future], 0).done or future.cancelled())

    def _settle(self, *args: object, **kwargs: object) -> Exception | None:
        if self._signed():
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

    def _sign(self, status: Status, result: PrimitiveResult = None, error: str | None = None) -> None:
        with self._lock:
            if not self._signed():
                name = self._run.next_name("job")
                try:
                    self._add(name, status, result, error)
                except InputError as refusal:
                    if result is None:
                        raise
                    refusal.add_note(f"The result cannot be signed, so {name} is recorded as failed.")
                    self._add(name, "failed", None, type(refusal).__name__, refusal)
            self._run.room.release(self._described)
            self._run.ledger.open.pop(self, None)

    def _add(
        self, name: str, status: Status, result: PrimitiveResult, error: str | None, refusal: InputError | None = None
    ) -> None:
        request, packed = self._described.request, self._described.packed
        converted = None if result is None else self._convert(result)
        results, data = ([], None) if converted is None else pack_result(converted)
        times = {"submitted": self._described.time, "recorded": now()}
        metadata = {} if converted is None else plain(converted.metadata)
        record = Job(request, str(self.job.job_id()), status, times, results, metadata, error)
        self._outcome = unpack(name, record, packed.values, data), result, refusal  # a reader must take it back
        files = {VALUES: packed.values} | ({RESULTS: data} if data else {})
        if request.label is None:
            self._run.add_local_job(name, record, files, packed.shared)
        else:  # a kernel's link must be able to use the job's own files
            self._run.add(record, name=name, files=files, shared=packed.shared.values())
