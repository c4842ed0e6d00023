"""What a run in progress remembers: the jobs that are not yet signed, and what has been proved."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from attest.recording.writer import Writer
from policies.policy import Policy
from verifier.toolkit import Evidence, Stage

if TYPE_CHECKING:  # a run with no job starts without Qiskit
    from qiskit import QuantumCircuit
    from qiskit.primitives import BasePrimitiveJob

    from provenance.jobs import StoredJob
    from verifier.toolkit import Prover

SPOOL = "spool"
"""A folder of an open run, for results that were read and are not yet signed."""


class Handle(Protocol):
    """A job that was started."""

    @property
    def begun(self) -> bool:
        """Whether the run owes it a job stage."""

    @property
    def job(self) -> "BasePrimitiveJob":
        """Qiskit's own job object, for the user."""

    def finish(self) -> "StoredJob":
        """Wait for the job's end, and sign it unless that is done. A job that fails is no error here."""

    def abandon(self) -> None:
        """The program has failed: sign what can be signed without waiting."""


@dataclass
class Compilation:
    compiled: "QuantumCircuit"
    source: "QuantumCircuit"
    staged: bool
    """Whether a whole compiler made it, which is meant to keep what a circuit does."""
    captured: bool
    """Whether the run is to record every compilation, and not only those that a verifier could not find."""
    used: bool = False


class Ledger:
    def __init__(self, policy: Policy | None) -> None:
        self.open: dict[Handle, None] = {}
        self.unopened: list[Stage] = []
        """Intents from before a resumption that have no job, until a connection takes them up."""
        self.bypassed: list[str] = []
        """For each job that went past the run, the class that started it."""
        self.compilations: dict[str, Compilation] = {}
        """What the run saw compiled, by the digest of the result."""
        self.templates: dict[Hashable, Compilation] = {}
        """Those that have parameters, by the gates that binding values leaves as they are."""
        self.receipts: dict[str, str] = {}
        self.forecast: set[tuple[str, str, str | None]] = set()
        """Each device, circuit and observables whose noise has been weighed."""
        self.warned: set[str] = set()
        """The devices on which a job was said to be too noisy to check."""
        self.texts: dict[str, bytes] = {}
        self._policy, self._provers = policy, dict[None, "Prover"]()

    @property
    def prover(self) -> "Prover":
        from provenance.qasm import load_qasm
        from verifier.toolkit import Prover

        if not self._provers:
            read = self.texts.__getitem__
            prover = Prover(cache(lambda digest: load_qasm(read(digest).decode())), read, self._policy)
            self._provers.setdefault(None, prover)  # of two threads, the first wins
        return self._provers[None]

    def recall(self, path: Path, evidence: Evidence) -> None:
        """Take up a resumed run, which must not be sealed while a job that was paid for is out."""
        from provenance.jobs import Intent, Job, Receipt, Transpile

        for stage in evidence.of_kind(Transpile):
            claim = stage.record(Transpile)
            self.texts |= {digest: evidence.shared(digest) for digest in (claim.source, claim.compiled)}
            self.prover.declare(claim)
        answered = {stage.record(Job).intent for stage in evidence.of_kind(Job)}
        self.unopened = [stage for stage in evidence.of_kind(Intent) if stage.name not in answered]
        self.receipts = {(r := stage.record(Receipt)).intent: r.id for stage in evidence.of_kind(Receipt)}
        for intent in filter(None, answered):  # a crash came between signing a result and clearing its copy
            (path / SPOOL / intent).unlink(missing_ok=True)

    def close(self, failed: bool) -> None:
        errors = []
        for handle in [each for each in list(self.open) if each.begun]:
            try:
                handle.abandon() if failed else handle.finish()
            except Exception as error:  # one job that cannot be signed must not cost the others
                errors.append(error)
        if errors:
            raise errors[0]


class JobWriter(Writer):
    """All that jobs need of a run: the stage writer, and the ledger that the run gives it."""

    ledger: Ledger
