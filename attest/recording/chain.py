"""Appending signed stages to a run folder."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from attest.recording import journal
from attest.recording.contents import half_written
from attest.recording.lock import FolderLock
from attest.recording.room import Room
from attest.signing import KeySigner, Signer
from policies.signers import Key
from provenance.clock import now
from provenance.errors import InputError, LimitError, ServiceError
from provenance.format import stages as run_format
from provenance.format.batches import BATCH, JOURNAL, MAX_JOBS, PACKED, Batch, journal_path
from provenance.format.envelope import Digests
from provenance.format.grants import Role
from provenance.format.kinds import fits_kind, kind_named, role_of
from provenance.format.records import Record, StageRecord, decode, encode, kind_of, sha256
from provenance.format.stages import DRAFT, Link, Position, Seal
from verifier.reading.runs import read_run
from verifier.toolkit import Evidence, RunFiles, Stage


@dataclass(frozen=True)
class _Landing:
    """A stage on its way to the disk."""

    link: Link
    digest: str
    path: str
    files: dict[str, bytes]
    """In the order of writing: the draft of the link comes first."""
    key: KeySigner
    names: Sequence[str]
    """The stage's own or, for a batch, those of its jobs."""


class Chain:
    """The links of one run. A stage exists once its link does, and the link lands last, in one move."""

    def __init__(self, path: Path, run_id: str) -> None:
        self.path = path
        self.run_id = run_id
        self.lock = FolderLock(path)
        self.room = Room()
        self._landing: _Landing | None = None
        self._digests: dict[str, str] = {}
        self._carriers: dict[str, str] = {}
        """For each stage, the name of its link: its own, or its batch's."""
        self._journal: journal.Journal | None = None
        """It follows the last link, if this chain signed that for a job or a batch."""
        self._batched: set[str] = set()
        """Shared files inside batches. No link can use one, so a stage that needs it stores it again."""
        self._products: dict[str, dict[str, Digests]] = {}
        self._stored: set[str] = set()
        self._folders: set[str] = set()
        self._unsynced: set[str] = set()
        self._numbers: Counter[str] = Counter()
        self._next: tuple[int, str | None] = (0, None)
        self._keys: dict[tuple[Signer, Role], KeySigner] = {}
        self._used: set[KeySigner] = set()
        self._lock = self.lock.threads

    def read(self) -> tuple[RunFiles, set[str]]:
        """Lock the folder and read it: its files, and apart from them the paths of a half-written stage."""
        if self.path.is_dir():
            self.lock.take()
        files = read_run(self.path)
        leftovers = half_written(files)
        return files.without(leftovers), leftovers

    def take_up(self, evidence: Evidence, files: RunFiles, leftovers: set[str]) -> None:
        """Continue from what `read` gave, now that it is authenticated as `evidence`."""
        for leftover in sorted(leftovers, key=lambda path: path.startswith("links/")):  # the draft names the others
            (self.path / leftover).unlink()
        if evidence.stages:
            self.run_id = evidence.run_id
        self._count(files.sizes)
        for stage in evidence.links.values():
            self._note(stage.link, stage.digest, ())
            self._clear_journal(stage.link)
        waiting = {job.name for job in evidence.journaled}
        for stage in evidence.stages.values():
            if stage.name not in waiting:
                self._name(stage.name, stage.link.name)
        self._unsynced = {path for path in self._unsynced if not path.startswith(JOURNAL)}

    def adopt(self, jobs: Sequence[Stage], signer: Signer) -> None:
        """Sign the authenticated jobs of a journal that an earlier process left."""
        members, parts = zip(*(journal.pack_job(job.name, job.products) for job in jobs), strict=True)
        self._add_batch(Batch(list(members)), b"".join(parts), signer)

    def claim(self) -> None:
        """Become the folder's one writer, unless another has written to it since this chain last did."""
        self.lock.refuse_child()
        with self._lock:
            self._settle()
            if self.lock.held:
                return
            self.path.mkdir(parents=True, exist_ok=True)
            self.lock.take()
            links = (path.name for path in self.path.glob("links/*.link*"))
            others = {name.partition(".")[0] for name in links} - self._digests.keys()
            # Another role's stage is left unread where nobody is trusted for it.
            if any(role_of(name) == "operator" for name in others):
                self.lock.release()
                raise InputError(f"Another writer has added to the run in {self.path}. Resume it to go on.")

    def promise(self, job: Hashable, size: int, shared: Mapping[str, tuple[str, bytes]]) -> None:
        """Set room aside for a job's `size` bytes, and for those of its shared files that are new."""
        sizes = {run_format.shared_path(digest, suffix): len(data) for digest, (suffix, data) in shared.items()}
        with self._lock:
            if self._numbers["job"] >= MAX_JOBS:
                raise LimitError(f"A run takes {MAX_JOBS:,} jobs. What is signed is kept. Go on in a new run.")
            self.room.promise({job: size} | {path: sizes[path] for path in sizes if not self._has_file(path)})

    def _has_file(self, path: str) -> bool:
        return path in self._stored or path in self._batched

    @property
    def stages(self) -> list[str]:
        with self._lock:
            self._settle()
            return [*self._carriers, *(self._journal.entries if self._journal else ())]

    @property
    def run_keys(self) -> list[Key]:
        """The keys that were made here for identities."""
        with self._lock:
            return [key.key for key in self._keys.values() if key.papers]

    def __contains__(self, stage: str) -> bool:
        self._settle()
        waiting = self._journal
        return stage in self._carriers or (waiting is not None and stage in waiting.entries)

    def next_name(self, base: str) -> str:
        """Reserve a numbered name, such as `job-000007`."""
        with self._lock:
            self._numbers[base] += 1
            return f"{base}-{self._numbers[base]:06d}"

    def key_for(self, signer: Signer, stage: str) -> KeySigner:
        """The key with which `signer` signs a stage: its own, or for an identity one made for this run."""
        role = role_of(stage)
        with self._lock:
            if (signer, role) not in self._keys:
                self._keys[signer, role] = signer.for_run(self.run_id, role)
            return self._keys[signer, role]

    def add(
        self,
        name: str,
        record: StageRecord,
        signer: Signer,
        files: Mapping[str, bytes],
        shared: Iterable[tuple[str, bytes]],
        uses: Iterable[str],
        durable: bool,
    ) -> dict[str, str]:
        return self.append(name, kind_of(type(record)), signer, _contents(name, record, files), shared, uses, durable)

    def add_local_job(
        self,
        name: str,
        record: StageRecord,
        signer: Signer,
        files: Mapping[str, bytes],
        shared: Mapping[str, tuple[str, bytes]],
    ) -> None:
        """As `add`, but the small jobs of a long loop go to the journal, and from there into batches."""
        contents = _contents(name, record, files)
        paths = {run_format.shared_path(digest, suffix): data for digest, (suffix, data) in shared.items()}
        with self._lock:
            self.claim()
            new = {path: data for path, data in paths.items() if not self._has_file(path)}
            small = sum(map(len, (*contents.values(), *new.values()))) <= journal.JOB_BYTES
            if self._journal and self._journal.full:
                self._flush()
            waiting = self._journal
            if small and waiting and self._numbers["job"] > journal.ALONE and waiting.key is self.key_for(signer, name):
                waiting.append(name, contents | new)
                self._batched.update(new)
                for path in new:
                    self.room.release(path)
            else:
                self.append(name, "job", signer, contents, shared.values(), (), durable=False)

    def _flush(self) -> None:
        self._settle()
        if self._journal and self._journal.entries:
            self._add_batch(*self._journal.batch(), self._journal.key)

    def _add_batch(self, batch: Batch, data: bytes, signer: Signer) -> None:
        name = self.next_name(BATCH)
        contents = {run_format.file_path(name, PACKED): data, run_format.record_path(name): encode(batch)}
        self.append(name, BATCH, signer, contents, (), (), durable=False, jobs=[job.name for job in batch.jobs])

    def seal(self, signer: Signer) -> None:
        with self._lock:
            self._flush()
            for key in self._used:
                with suppress(ServiceError):  # the run is kept all the same, and its key has said what to do
                    key.complete_papers()
            self.add("seal", Seal(list(self._digests.items())), signer, {}, (), list(self._digests), durable=True)

    def append(
        self,
        name: str,
        kind: str,
        signer: Signer,
        contents: Mapping[str, bytes],
        shared: Iterable[tuple[str, bytes]],
        uses: Iterable[str],
        durable: bool,
        jobs: Sequence[str] = (),
    ) -> dict[str, str]:
        """Sign and store a stage whose own files are `contents`, by path. Returns the digests of its files."""
        products = {path: Digests(sha256(data)) for path, data in contents.items()}
        blobs = [(run_format.shared_path(digest := sha256(data), suffix), digest, data) for suffix, data in shared]
        with self._lock:
            self.claim()
            self._check(name, kind, products)
            if not jobs:
                self._flush()
            materials = self._materials(name, uses)
            key = self.key_for(signer, name)
            if "seal" in self:  # nothing is lost by trying again later
                key.complete_papers()
            contents = dict(contents)
            for path, digest, data in blobs:
                if path in self._stored:
                    materials[path] = Digests(digest)
                else:
                    products[path], contents[path] = Digests(digest), data
            position = Position(1, self.run_id, *self._next, kind, now())
            link = Link("link", name, materials, products, position, (), Record())
            payload = encode(link)
            twin_path, twin = run_format.attestation_path(name), key.bundle(run_format.link_statement(link))
            link_path, envelope = run_format.link_path(name, key.key.keyid), key.envelope(payload)
            papers = {p: data for k in {*self._used, key} for p, data in k.papers.items() if p not in self._stored}
            files = {link_path + DRAFT: envelope, **papers, **contents, twin_path: twin}
            if name == "start":
                files[run_format.GIT_ATTRIBUTES] = run_format.AS_IT_IS
            self.room.require(sum(map(len, files.values())), len(files) + 1, kind)
            self._used.add(key)
            try:
                self._landing = _Landing(link, sha256(payload), link_path, files, key, jobs or [name])
                self._store(self._landing, durable)
            except BaseException:
                self._settle()
                raise
            self._settle(landed=True)
            if "seal" in self:
                self.lock.release()
        wrappers = {twin_path: sha256(twin), link_path: sha256(envelope)}
        return wrappers | {path: digests.sha256 for path, digests in products.items()}

    def _check(self, name: str, kind: str, products: Mapping[str, Digests]) -> None:
        if name in self:
            raise InputError(f"The run already has a stage {name}.")
        if "seal" in self and not kind_named(kind).late:
            raise InputError(f"The run in {self.path} is sealed, so stage {name} cannot be added. Start a new run.")
        if not fits_kind(name, kind):
            raise InputError(
                f"{name!r} cannot name this stage: start with a letter, use a-z, 0-9 and _, and no built-in name."
            )
        for path, digests in products.items():
            if not run_format.may_produce(name, path, digests.sha256):
                raise InputError(f"{path!r} cannot name a file in a run: use letters, digits, _, - and dots.")
        if twins := run_format.namesakes(products):
            raise InputError(f"{twins[0]} and {twins[1]} would be one file on macOS or Windows. Rename one.")
        if os.path.lexists(record := f"{self.path}/{run_format.record_path(name)}"):
            raise InputError(
                f"{record} is already there: another machine is writing this run, or the stage's link was lost. "
                "Let that machine finish, restore the link, or move the stage's files out."
            )

    def _materials(self, name: str, uses: Iterable[str]) -> dict[str, Digests]:
        materials: dict[str, Digests] = {}
        for used in uses:
            if (used := self._carriers.get(used, used)) not in self._products:
                raise InputError(f"Stage {name} uses {used}, which the run does not have.")
            record = run_format.record_path(used)
            materials |= {record: self._products[used][record]} if name == "seal" else self._products[used]
        return materials

    def _store(self, stage: _Landing, durable: bool) -> None:
        root = os.fspath(self.path)  # as text: pathlib would cost more than the signatures
        for path, data in stage.files.items():
            if (folder := path.rpartition("/")[0]) not in self._folders:
                os.makedirs(f"{root}/{folder}", exist_ok=True)
            with open(f"{root}/{path}", "wb") as stream:
                stream.write(data)
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
        os.replace(f"{root}/{stage.path}{DRAFT}", f"{root}/{stage.path}")
        if durable:
            self._sync({*_folders_of(stage.files), "", "artifacts"})

    def sync(self) -> None:
        """Wait until the disk has every stage so far. It costs only what was added since the last call."""
        with self._lock:
            self._flush()
            self._sync({*self._unsynced, *_folders_of(self._unsynced), "", "artifacts"})
            self._unsynced.clear()

    def _sync(self, paths: Iterable[str]) -> None:
        for path in paths if os.name == "posix" else ():
            descriptor = os.open(f"{self.path}/{path}", os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _settle(self, landed: bool = False) -> None:
        """Make memory and disk agree on the last stage: it counts if its link landed, and is cleared if not.

        Ctrl-C can strike between any two lines, these too, so this is safe to repeat and precedes every use.
        """
        if self._landing is None or self.lock.inherited:
            return
        with self._lock:
            if (stage := self._landing) is None:
                return
            link = f"{self.path}/{stage.path}"
            if landed or (os.path.exists(link) and Path(link).read_bytes() == stage.files[stage.path + DRAFT]):
                self._count({path: len(data) for path, data in stage.files.items()})
                self._stored.update(path for path in stage.files if path.startswith("signers/"))
                self._note(stage.link, stage.digest, stage.names)
                of_jobs = stage.link.environment.kind in ("job", BATCH)
                self._journal = journal.Journal(self.path, stage.digest, stage.key) if of_jobs else None
                self._clear_journal(stage.link)
            elif self.lock.held:
                for path in reversed(stage.files):
                    (self.path / path).unlink(missing_ok=True)
            self._landing = None

    def _clear_journal(self, link: Link) -> None:
        """The one before a link: its jobs are in that link, or Ctrl-C struck before its first entry counted."""
        if previous := link.environment.previous:
            with suppress(FileNotFoundError):
                os.unlink(f"{self.path}/{journal_path(previous)}")

    def _count(self, files: Mapping[str, int]) -> None:
        folders = _folders_of(files) - self._folders
        self.room.size += sum(files.values())
        self.room.files += len(files) + len(folders)
        self._folders |= folders
        self._unsynced.update(path.removesuffix(DRAFT) if path.startswith("links/") else path for path in files)
        for path in files:
            self.room.release(path)

    def _note(self, link: Link, digest: str, names: Iterable[str]) -> None:
        if "seal" not in self._digests:
            self._next = (link.environment.index + 1, digest)
        self._digests[link.name] = digest
        self._products[link.name] = link.products
        self._stored.update(link.products)
        self._number(link.name)
        for name in names:
            self._name(name, link.name)

    def _name(self, stage: str, link: str) -> None:
        self._carriers[stage] = link
        self._number(stage)

    def _number(self, stage: str) -> None:
        base, _, number = stage.partition("-")
        self._numbers[base] = max(self._numbers[base], int(number or 0))


def _contents(name: str, record: StageRecord, files: Mapping[str, bytes]) -> dict[str, bytes]:
    data = encode(record)
    decode(data, type(record), f"The record of stage {name}")  # a NaN would be stored as null
    contents = {run_format.file_path(name, file): content for file, content in files.items()}
    return contents | {run_format.record_path(name): data}


def _folders_of(paths: Iterable[str]) -> set[str]:
    return {path.rpartition("/")[0] for path in paths}
