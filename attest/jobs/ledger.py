"""What a run in progress remembers: the jobs that are not yet signed, and what has been proved."""

import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakKeyDictionary

from provenance.jobs import Intent, Job, Receipt, StoredJob, Transpile
from provenance.qasm import load_qasm
from verifier.contracts.jobs.prover import Prover
from verifier.core.evidence import Evidence, Stage

if TYPE_CHECKING:
    from attest.run import Run


SPOOL = "spool"
"""A folder of an open run, for results that were read and are not yet signed."""


class Handle(Protocol):
    """A job that was started."""

    @property
    def begun(self) -> bool:
        """Whether the run owes it a job stage."""

    @property
    def job(self) -> Any:
        """Qiskit's own job object, for the user."""

    def finish(self) -> StoredJob:
        """Wait for the job's end, and sign it unless that is done. A job that fails is no error here."""

    def abandon(self) -> None:
        """The program has failed: sign what can be signed without waiting."""


class Ledger:
    def __init__(self, run: "Run") -> None:
        self.open: dict[Handle, None] = {}
        self.unopened: list[Stage] = []
        """Intents from before a resumption that have no job, until a connection takes them up."""
        self.receipts: dict[str, str] = {}
        self.synced: set[Path] = set()
        self.texts: dict[str, bytes] = {}
        self.prover = Prover(
            cache(lambda digest: load_qasm(self.texts[digest].decode())), self.texts.__getitem__, run.policy
        )

    def recall(self, run: "Run", evidence: Evidence) -> None:
        """Take up a resumed run, which must not be sealed while a job that was paid for is out."""
        for stage in evidence.of_kind(Transpile):
            claim = stage.record(Transpile)
            self.texts[claim.source] = evidence.shared(claim.source)
            self.prover.declare(claim)
        answered = {stage.record(Job).intent for stage in evidence.of_kind(Job)}
        self.unopened = [stage for stage in evidence.of_kind(Intent) if stage.name not in answered]
        self.receipts = {(r := stage.record(Receipt)).intent: r.id for stage in evidence.of_kind(Receipt)}
        for intent in filter(None, answered):  # a crash came between signing a result and clearing its copy
            (run.path / SPOOL / intent).unlink(missing_ok=True)

        def take_up(failed: bool) -> None:
            if self.unopened and not failed:
                from attest.ibm.submission import reopen

                reopen(run)

        run.before_seal.insert(0, take_up)

    def close(self, failed: bool) -> None:
        errors = []
        for handle in [each for each in list(self.open) if each.begun]:
            try:
                handle.abandon() if failed else handle.finish()
            except Exception as error:  # one job that cannot be signed must not cost the others
                errors.append(error)
        if errors:
            raise errors[0]


_ledgers: WeakKeyDictionary["Run", Ledger] = WeakKeyDictionary()
_lock = threading.Lock()


def ledger(run: "Run") -> Ledger:
    with _lock:
        if run not in _ledgers:
            _ledgers[run] = Ledger(run)
            run.before_seal.append(_ledgers[run].close)
        return _ledgers[run]
