"""How an object that signs into a run refers to it, so that the object can be saved, and can outlive the run."""

import warnings
from pathlib import Path
from typing import Any, Self

from attest.adapters import watching
from attest.jobs.ledger import JobWriter
from attest.recording.lock import open_elsewhere
from provenance.errors import InputError


class Ticket:
    """A pickle of this holds the run's folder and id, and never its key."""

    def __init__(self, path: Path, run_id: str, run: JobWriter | None = None) -> None:
        self._path, self._id, self._run = path, run_id, run

    @classmethod
    def of(cls, run: JobWriter) -> Self:
        return cls(run.path, run.id, run)

    @property
    def sealed(self) -> bool:
        return self._run is not None and self._run.sealed

    def run(self, *, paid: bool) -> JobWriter | None:
        """The run to sign into, or None once it has closed. Work that is `paid` for is never left unsigned."""
        run = self._run or next((each for each in watching.open_runs() if each.id == self._id), None)
        if run and not run.sealed:
            return run
        if not run and open_elsewhere(self._path):
            raise InputError(watching.refusal(self._path))
        if paid:
            raise InputError(f"The run in {self._path} is sealed, so it takes no more jobs. Start a new run.")
        warnings.warn(f"The run in {self._path} is closed, so this work is not signed into it.", stacklevel=3)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Ticket, (self._path, self._id)
