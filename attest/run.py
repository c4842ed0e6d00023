"""A run: the folder into which a program's stages are signed as they finish."""

import importlib.metadata
import os
import platform
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from attest.recording.anchors import Anchoring, listed, read_premise
from attest.recording.chain import Chain
from attest.recording.room import Room
from attest.signing import KeySource, Signer, load_signer
from policies.principals import Identity
from provenance.errors import InputError, Pending
from provenance.files import StrPath, each_path, is_taken
from provenance.format.anchors import SIGNED
from provenance.format.records import StageRecord, kind_of
from provenance.format.stages import Interrupted, Start, base_name
from verifier.core.chain import authenticate
from verifier.core.evidence import Evidence
from verifier.reading.runs import read_run
from verifier.reading.trust import Trust, Trusted, load_trust, principals

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

Primitive = TypeVar("Primitive")

PACKAGES = ("qattest", "qiskit", "qiskit-aer", "qiskit-ibm-runtime", "numpy", "scikit-learn")


@cache
def _start() -> Start:
    versions = {package: importlib.metadata.version(package) for package in PACKAGES}
    return Start({"python": platform.python_version(), **versions})


class Run:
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
        self._set_up(path, key, stage_keys, load_trust(policy, trust) if policy or trust else None, anchor)
        premises = [read_premise(file) for file in each_path(after)]
        if self.policy and self.policy.time.labels_first and not premises:
            raise InputError("The policy requires labels first: start the run with --after, the anchored commitment.")
        if is_taken(self.path):
            raise InputError(f"{path} already exists. Give each run a new folder.")
        self._make_keys()
        self.add(_start(), name="start")
        for premise, signed in premises:
            self.add(premise, files={SIGNED: signed})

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
        run._set_up(path, key, stage_keys, load_trust(policy, trust) if policy or trust else None, anchor)
        run._others = principals(signer)
        try:
            run._take_up()
        except BaseException:
            run._chain.lock.release()
            raise
        if run.sealed:
            run._chain.lock.release()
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
        if not evidence.stages:  # it was stopped as it began
            self.add(_start(), name="start")
        if any(stage.kind in ("intent", "transpile") for stage in evidence.stages.values()):
            from attest.jobs.ledger import ledger

            ledger(self).recall(self, evidence)

    def _set_up(
        self,
        path: StrPath,
        key: KeySource,
        stage_keys: Mapping[str, KeySource] | None,
        trust: Trust | None,
        anchor: bool | StrPath,
    ) -> None:
        self.path = Path(path).absolute()
        self.policy = trust.policy if trust else None
        self.resumed = False
        self.before_seal: list[Callable[[bool], None]] = []
        """Called in turn when the run closes, with whether it failed: the place to record pending work."""
        self._signer = load_signer(key)
        self._stage_signers = {name: load_signer(source) for name, source in (stage_keys or {}).items()}
        self._others = principals(())
        self._chain: Chain = Chain(self.path, os.urandom(32).hex())
        self._anchor_intents = bool(anchor)
        self._anchoring = None
        if anchor or isinstance(self._signer.principal, Identity):
            self._anchoring = Anchoring(self.signer("anchor"), None if isinstance(anchor, bool) else anchor)

    def _make_keys(self) -> None:
        """Now, as a login may have expired by the time a stage's turn comes."""
        for signer in (self._signer, *self._stage_signers.values()):
            self._chain.key_for(signer, "start")

    @property
    def id(self) -> str:
        return self._chain.run_id

    @property
    def stages(self) -> list[str]:
        return self._chain.stages

    @property
    def sealed(self) -> bool:
        return "seal" in self._chain

    @property
    def room(self) -> Room:
        return self._chain.room

    def claim(self) -> None:
        """Make sure that this process can add to the run, before work is spent on it."""
        self._chain.claim()

    def promise(self, job: Hashable, size: int, shared: Mapping[str, tuple[str, bytes]]) -> None:
        """Refuse a job whose `size` bytes and shared files would not fit, or set room aside for them."""
        self._chain.promise(job, size, shared)

    def has(self, stage: str | None) -> bool:
        return stage is not None and stage in self._chain

    def signer(self, stage: str) -> Signer:
        return self._stage_signers.get(base_name(stage), self._signer)

    def evidence(self) -> Evidence:
        """The run as it stands on disk, authenticated."""
        return self._authenticate(read_run(self.path))

    def _authenticate(self, files: Mapping[str, bytes]) -> Evidence:
        known = [signer.principal for signer in (self._signer, *self._stage_signers.values())] + self._others
        signers = self.policy.signers if self.policy else lambda _: known
        return authenticate(files, signers, own=self._chain.run_keys)

    def _permitted(self, stage: str) -> Signer:
        signer = self.signer(stage)
        if self.policy and signer.principal not in self.policy.signers(stage):
            raise InputError(f"The policy does not let {signer.principal} sign stage {stage}.")
        return signer

    def next_name(self, kind: str) -> str:
        self._chain.lock.refuse_child()
        return self._chain.next_name(kind)

    def add(
        self,
        record: StageRecord,
        *,
        name: str | None = None,
        files: Mapping[str, bytes] | None = None,
        shared: Iterable[tuple[str, bytes]] = (),
        uses: Iterable[str] = (),
        durable: bool = False,
    ) -> str:
        """Sign one stage and return its name: by default its kind and the next number. Thread-safe.

        `files` are the stage's own, by name. `shared` are pairs of suffix and content, stored once a run
        and found by SHA-256. `uses` names earlier stages. `durable` waits until the disk has it all.
        """
        self._chain.lock.refuse_child()
        name = name or self.next_name(kind_of(type(record)))
        digests = self._chain.add(name, record, self._permitted(name), files or {}, shared, uses, durable)
        if self._anchoring and self._anchor_intents and kind_of(type(record)) == "intent":
            self._anchoring.add(self._chain, {name: digests})
        return name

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
        """The same V2 sampler or estimator, with every job signed into this run."""
        from attest import jobs

        wrapped: Primitive = jobs.wrap(self, primitive)
        return wrapped

    def transpile(self, circuit: Any, backend: Any = None, **options: Any) -> Any:
        """Compile, and record both forms for the verifier to prove equivalent."""
        from attest import jobs

        return jobs.transpile(self, circuit, backend, **options)

    def declare(self, compiled: "QuantumCircuit", source: "QuantumCircuit") -> Any:
        """Record the source of a circuit that was compiled elsewhere."""
        from attest import jobs

        return jobs.declare(self, compiled, source)

    def seal(self) -> None:
        """Record pending work and close the run. Only a custodian's reference and anchors can follow."""
        if self.sealed:
            return
        lock = self._chain.lock
        self.claim()
        busy = lock.busy
        try:
            lock.busy = True
            for finish in self.before_seal:
                finish(False)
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

    def _record_failure(self, error: BaseException) -> None:
        steps: list[Callable[[], object]] = [partial(finish, True) for finish in self.before_seal]
        steps.append(partial(self.add, Interrupted(type(error).__name__), durable=True))
        for step in steps:
            try:
                step()
            except Exception as second:  # the run is incomplete either way, and the first error matters more
                error.add_note(f"qattest could not record all of the interruption in {self.path}: {second}")
