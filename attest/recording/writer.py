"""The stage writer: who signs which stage, and which stages get an outside time. It knows nothing of jobs."""

import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path

from attest.recording import tokens
from attest.recording.anchors import Anchoring
from attest.recording.chain import Chain
from attest.recording.room import Room
from attest.signing import KeySource, Signer, load_signer
from policies.signers import Identity
from provenance.errors import InputError
from provenance.files import StrPath
from provenance.format.kinds import listed_name
from provenance.format.records import StageRecord, decode, encode, kind_of
from verifier.reading.runs import read_run
from verifier.toolkit import Evidence, Trust, authenticate, principals


class Writer:
    def __init__(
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
    def writing(self) -> bool:
        """Whether this process has the run open, and unsealed."""
        lock = self._chain.lock
        return lock.held and not lock.inherited and not self.sealed

    @property
    def room(self) -> Room:
        return self._chain.room

    def claim(self) -> None:
        """Make sure that this process can add to the run, before work is spent on it."""
        self._chain.claim()

    def sync(self) -> None:
        """Wait until the disk has every stage so far."""
        self._chain.sync()

    def promise(self, job: Hashable, size: int, shared: Mapping[str, tuple[str, bytes]]) -> None:
        """Refuse a job whose `size` bytes and shared files would not fit, or set room aside for them."""
        for _, data in shared.values():
            tokens.refuse(data, "A circuit or an option of the job")
        self._chain.promise(job, size, shared)

    def has(self, stage: str | None) -> bool:
        return stage is not None and stage in self._chain

    def signer(self, stage: str) -> Signer:
        return self._stage_signers.get(listed_name(stage), self._signer)

    def evidence(self) -> Evidence:
        """The run as it stands on disk, authenticated."""
        with self._chain.lock.threads:  # or another thread could make a batch of the journal meanwhile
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
        if tokens.known():
            shared = list(shared)
            record = _without_tokens(name, record, [*(files or {}).items(), *shared])
        digests = self._chain.add(name, record, self._permitted(name), files or {}, shared, uses, durable)
        if self._anchoring and self._anchor_intents and kind_of(type(record)) == "intent":
            self._anchoring.add(self._chain, {name: digests})
        return name

    def add_local_job(
        self, name: str, record: StageRecord, files: Mapping[str, bytes], shared: Mapping[str, tuple[str, bytes]]
    ) -> None:
        """As `add`, for a job that may share its stage with others. `shared` are by digest."""
        if tokens.known():
            record = _without_tokens(name, record, [*files.items(), *shared.values()])
        self._chain.add_local_job(name, record, self._permitted(name), files, shared)


def _without_tokens(stage: str, record: StageRecord, files: Iterable[tuple[str, bytes]]) -> StageRecord:
    """A record is redacted. A file is known by its digest, so it can only be refused."""
    tokens.refuse(stage.encode(errors="replace"), "The name of a stage")
    for name, data in files:
        tokens.refuse(name.encode(errors="replace"), "The name of a file")
        tokens.refuse(data, f"A file of stage {stage} ({name})")
    clean = tokens.redacted(data := encode(record))
    return record if clean == data else decode(clean, type(record), f"The record of stage {stage}")
