"""A run: the folder into which a program's stages are signed as they finish."""

import importlib.metadata
import os
import platform
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, partial
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from attest.adapters.watching import watch
from attest.jobs.ledger import JobWriter, Ledger
from attest.recording.anchors import listed, read_premise
from attest.signing import KeySource
from provenance.errors import InputError, Pending
from provenance.files import StrPath, each_path, is_taken
from provenance.format.anchors import SIGNED
from provenance.format.program import Bypassed
from provenance.format.stages import Interrupted, Start, base_name
from verifier.toolkit import Trusted, load_trust, principals

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from attest.adapters.recording import Program

__all__ = ["Pending", "Run", "collect"]

Primitive = TypeVar("Primitive")

PACKAGES: tuple[str, ...] = ("qattest", "qiskit", "qiskit-aer", "qiskit-ibm-runtime", "numpy", "scikit-learn")
PACKAGES += ("samplomatic", "qiskit-mitigation")  # newer clients bring them, to make templates and mitigate


@cache
def _start() -> Start:
    found = {package: next(iter(importlib.metadata.distributions(name=package)), None) for package in PACKAGES}
    versions = {package: each.version for package, each in found.items() if each}
    return Start({"python": platform.python_version(), **versions})


class Run(JobWriter):
    """A new run in the folder `path`, signed with `key`. Leaving the `with` block seals it.

    A run has one writer: no other process can resume it while it is open, and a forked child cannot add to it.

    `stage_keys` gives some stages their own key, by name. With a signed `policy` and its owner's key as
    `trust`, circuits that the policy would block are not submitted.

    `after` names anchored files, such as a label commitment, that the run shows to be older than itself.
    With `anchor`, each intent and the seal get an outside time: from the public Sigstore instance, or from
    the one whose trust configuration is given. A keyless run anchors its seal in any case.
    """

    def __init__(
        self,
        path: StrPath,
        key: KeySource,
        *,
        stage_keys: Mapping[str, KeySource] | None = None,
        policy: StrPath | None = None,
        trust: Trusted | None = None,
        after: StrPath | Iterable[StrPath] = (),
        anchor: bool | StrPath = False,
    ) -> None:
        super().__init__(path, key, stage_keys, load_trust(policy, trust) if policy or trust else None, anchor)
        self.ledger = Ledger(self.policy)
        premises = [read_premise(file) for file in each_path(after)]
        if self.policy and self.policy.time.labels_first and not premises:
            raise InputError("The policy requires labels first: start the run with --after, the anchored commitment.")
        if is_taken(self.path):
            raise InputError(f"{path} already exists. Give each run a new folder.")
        self._make_keys()
        self.add(_start(), name="start")
        for premise, signed in premises:
            self.add(premise, files={SIGNED: signed})
        watch(self)

    @classmethod
    def resume(
        cls,
        path: StrPath,
        key: KeySource,
        *,
        stage_keys: Mapping[str, KeySource] | None = None,
        policy: StrPath | None = None,
        trust: Trusted | None = None,
        signer: Trusted = (),
        anchor: bool | StrPath = False,
    ) -> Self:
        """Continue a run, after authenticating what is there and clearing a half-written stage.

        Earlier stages must be signed as the policy says or, with none, by these keys or by `signer`.
        """
        if os.path.isfile(path):
            raise InputError(f"{path} is a file, and only a run's folder can be added to. Unzip an archive first.")
        run = cls.__new__(cls)
        JobWriter.__init__(run, path, key, stage_keys, load_trust(policy, trust) if policy or trust else None, anchor)
        run.ledger, run._others = Ledger(run.policy), principals(signer)
        try:
            run._take_up()
        except BaseException:
            run._chain.lock.release()
            raise
        if run.sealed:
            run._chain.lock.release()
        watch(run)
        return run

    def _take_up(self) -> None:
        files, leftovers = self._chain.read()
        evidence = self._authenticate(files)
        if not evidence.stages and (evidence.unsigned or (self.policy and self.policy.time.labels_first)):
            raise InputError(f"{self.path} has no signed stage to resume from. Remove it and start again.")
        self._chain.take_up(evidence, files, leftovers)
        self.resumed = True
        if evidence.sealed:
            return
        self._make_keys()
        if evidence.journaled:
            self._chain.adopt(evidence.journaled, self._permitted("job"))
        if not evidence.stages:  # it was stopped as it began
            self.add(_start(), name="start")
        if any(stage.kind in ("intent", "transpile") for stage in evidence.stages.values()):
            self.ledger.recall(self.path, evidence)

    def attest(
        self,
        name: str,
        *,
        files: Iterable[StrPath] | Mapping[str, StrPath | bytes] = (),
        inputs: Iterable[StrPath] = (),
        metrics: Mapping[str, float] | None = None,
        uses: Iterable[str] = (),
    ) -> str:
        """Sign a stage of your own. `files` are copied into the run; of `inputs`, only digests are kept."""
        from attest.recording.steps import own_step

        record, contents = own_step(name, files, inputs, metrics or {})
        return self.add(record, name=self.next_name(name) if name in self._chain else name, files=contents, uses=uses)

    def wrap(self, primitive: Primitive) -> Primitive:
        """Return an object like this one, whose jobs are signed into the run.

        It is a V2 sampler or estimator, a Qiskit backend, a PennyLane or Braket device, or a Cirq sampler.
        """
        from attest.adapters.wrapping import wrap

        wrapped: Primitive = wrap(self, primitive)
        return wrapped

    def record(
        self,
        programs: "Program | Iterable[Program]",
        results: Any,
        *,
        backend: str,
        noiseless: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """Sign a job that any SDK ran: a `Program` and its result, or a list of each.

        A result is expectation values, counts with bit 0 on the right, or an array with a row of bits for each shot.
        `results` may be a function that runs the job and returns them: it is called once the policy allows the job.
        `backend` names what ran it. The results of one that is `noiseless` must agree with a simulation.
        """
        from attest.adapters.recording import record

        record(self, programs, results, backend, noiseless, options)

    def transpile(self, circuit: Any, backend: Any = None, **options: Any) -> Any:
        """Compile circuits, and record both forms so that the verifier can prove them equivalent."""
        from attest import jobs

        return jobs.transpile(self, circuit, backend, **options)

    def declare(self, compiled: "QuantumCircuit", source: "QuantumCircuit") -> Any:
        """Record the source of a circuit that was compiled elsewhere."""
        from attest import jobs

        return jobs.declare(self, compiled, source)

    def conclude(
        self,
        name: str,
        value: Any = None,
        *,
        observable: Any = None,
        objective: Any = None,
        best: Literal["min", "max"] | None = None,
        cvar: float | None = None,
        outcomes: str | Iterable[str] | None = None,
        sum_of: Mapping[str, float] | None = None,
        offset: float | None = None,
        extrapolate: Mapping[str, float] | None = None,
        fit: Literal["linear", "richardson", "exponential"] | None = None,
        integrals: Any = None,
        configurations: Any = None,
        vector: Any = None,
    ) -> Any:
        """Declare a result, and return it. A number that does not follow from the run's jobs is refused.

        `value` is a number, or an array for a curve. Left out, it is worked out from the last job that gives it.
        Operators are on the source circuit's qubits, before any layout. Say what the result is with one of:

        observable: its expectation value, from an estimator or from bits sampled in several bases.
        objective: a diagonal operator's mean over the shots, its `best` value, or its `cvar` at that fraction.
        outcomes: the probability of these bit strings.
        sum_of: earlier results with their weights, plus `offset`.
        extrapolate: earlier results with their noise factors, taken to zero by `fit`, which is by default linear.
        vector: its energy under `observable` on `configurations`, or an SCIState's under `integrals` plus `offset`.
        """
        from attest.adapters.table import translated
        from attest.results.conclude import conclude

        observable, objective = translated(self, observable), translated(self, objective)
        measured = {"observable": observable, "objective": objective, "best": best, "cvar": cvar, "outcomes": outcomes}
        combined = {"sum_of": sum_of, "offset": offset, "extrapolate": extrapolate, "fit": fit}
        stored = {"integrals": integrals, "configurations": configurations, "vector": vector}
        return conclude(self, name, value, measured | combined | stored)

    def seal(self) -> None:
        """Record pending work and close the run. Only a custodian's reference and anchors can follow."""
        if self.sealed:
            return
        lock = self._chain.lock
        self.claim()
        busy = lock.busy
        try:
            lock.busy = True
            if self.ledger.unopened:
                from attest.jobs.submitter import reopen

                reopen(self)
            self.ledger.close(failed=False)
            self._record_bypassed()
            self._chain.seal(self._permitted("seal"))
            if self._anchoring:
                self._anchoring.add(self._chain, listed(self.evidence()))
        finally:
            if not busy:
                lock.release()

    def __enter__(self) -> Self:
        if not self.sealed:
            self.claim()
            self._chain.lock.busy = True
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if self._chain.lock.inherited:  # a forked child leaves the block too, and the run is its parent's
                return
            if error is None or (isinstance(error, SystemExit) and not error.code):
                self.seal()
            elif not self.sealed and not isinstance(error, Pending):
                self._record_failure(error)
        finally:
            self._chain.lock.release()

    def _record_bypassed(self) -> None:
        if jobs := Counter(self.ledger.bypassed):
            self.add(Bypassed(dict(jobs)))
            self.ledger.bypassed.clear()

    def _record_failure(self, error: BaseException) -> None:
        interrupted = partial(self.add, Interrupted(type(error).__name__), durable=True)
        for step in (partial(self.ledger.close, failed=True), self._record_bypassed, interrupted):
            try:
                step()
            except Exception as second:  # the run is incomplete either way, and the first error matters more
                error.add_note(f"qattest could not record all of the interruption in {self.path}: {second}")


def collect(path: StrPath, key: KeySource, *, stage_keys: Mapping[str, KeySource] | None = None, **trust: Any) -> Run:
    """Collect the jobs that a run still has out, and seal it. Raises `Pending` if told not to wait for them."""
    run = Run.resume(path, key, stage_keys=stage_keys, **trust)
    kinds = set(map(base_name, run.stages))
    if not run.sealed and kinds & {"input", "circuit"}:
        raise InputError(f"{path} has more to do than collect jobs. Resume it from its settings file or its program.")
    if not run.sealed and not kinds & {"intent", "job"}:
        raise InputError(
            f"{path} stopped before any job was announced, so nothing was sent. Remove it and start again."
        )
    run.seal()
    return run
