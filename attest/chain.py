"""Appending signed stages to a run folder."""

import datetime
import os
import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from attest.signing import Signer
from provenance import stages as run_format
from provenance.envelope import Digests
from provenance.errors import InputError
from provenance.records import FORMAT, Record, StageRecord, decode, encode, kind_of, sha256
from provenance.stages import Link, Position, Seal


class Chain:
    """The links of one run. A stage exists once its link does, and the link is written last, in one move."""

    def __init__(self, path: Path, run_id: str, done: Iterable[tuple[Link, str]] = ()) -> None:
        self.path = path
        self.run_id = run_id
        self._digests: dict[str, str] = {}
        self._products: dict[str, dict[str, Digests]] = {}
        self._stored: set[str] = set()
        self._numbers: Counter[str] = Counter()
        self._lock = threading.RLock()
        for link, digest in done:
            self._note(link, digest)

    @property
    def stages(self) -> list[str]:
        with self._lock:
            return list(self._digests)

    def __contains__(self, stage: str) -> bool:
        return stage in self._digests

    def next_name(self, base: str) -> str:
        """Reserve a numbered name, such as `job-000007`."""
        with self._lock:
            self._numbers[base] += 1
            return f"{base}-{self._numbers[base]:06d}"

    def add(
        self,
        name: str,
        record: StageRecord,
        signer: Signer,
        files: Mapping[str, bytes],
        shared: Iterable[tuple[str, bytes]],
        uses: Iterable[str],
        durable: bool,
    ) -> None:
        data = encode(record)
        decode(data, type(record), f"The record of stage {name}")  # a NaN would be stored as null
        contents = {run_format.file_path(name, file): content for file, content in files.items()}
        contents[run_format.record_path(name)] = data
        self.append(name, kind_of(type(record)), signer, contents, shared, uses, durable)

    def seal(self, signer: Signer) -> None:
        with self._lock:
            self.add("seal", Seal(list(self._digests.items())), signer, {}, (), self.stages, durable=True)

    def append(
        self,
        name: str,
        kind: str,
        signer: Signer,
        contents: Mapping[str, bytes],
        shared: Iterable[tuple[str, bytes]],
        uses: Iterable[str],
        durable: bool,
    ) -> None:
        """Sign and store a stage whose own files are `contents`, by path."""
        products = {path: Digests(sha256(data)) for path, data in contents.items()}
        blobs = [(run_format.shared_path(digest := sha256(data), suffix), digest, data) for suffix, data in shared]
        with self._lock:
            self._check(name, kind, products)
            materials = self._materials(name, uses)
            contents = dict(contents)
            for path, digest, data in blobs:
                if path in self._stored:
                    materials[path] = Digests(digest)
                else:
                    products[path], contents[path] = Digests(digest), data
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
            previous = next(reversed(self._digests.values()), None)
            position = Position(FORMAT, self.run_id, len(self._digests), previous, kind, now)
            link = Link("link", name, materials, products, position, (), Record())
            payload = encode(link)
            contents[run_format.attestation_path(name)] = signer.bundle(run_format.link_statement(link))
            self._store(contents, run_format.link_path(name, signer.key.keyid), signer.envelope(payload), durable)
            self._note(link, sha256(payload))

    def _check(self, name: str, kind: str, products: Mapping[str, Digests]) -> None:
        if name in self:
            raise InputError(f"The run already has a stage {name}.")
        if "seal" in self and name != "reference":
            raise InputError(f"The run in {self.path} is sealed, so stage {name} cannot be added. Start a new run.")
        if not run_format.fits_kind(name, kind):
            raise InputError(
                f"{name!r} cannot name this stage: use lower-case letters, digits and _, and no built-in name."
            )
        for path, digests in products.items():
            if not run_format.may_produce(name, path, digests.sha256):
                raise InputError(f"{path!r} cannot name a file in a run: use letters, digits, _, - and dots.")
        if len({path.lower() for path in products}) != len(products):
            raise InputError(f"Two files of stage {name} have names that differ only in letter case.")

    def _materials(self, name: str, uses: Iterable[str]) -> dict[str, Digests]:
        materials: dict[str, Digests] = {}
        for used in uses:
            if used not in self:
                raise InputError(f"Stage {name} uses {used}, which the run does not have.")
            record = run_format.record_path(used)
            materials |= {record: self._products[used][record]} if name == "seal" else self._products[used]
        return materials

    def _store(self, contents: Mapping[str, bytes], link_path: str, link: bytes, durable: bool) -> None:
        draft = f"{link_path}.draft"
        files = {self.path / path: data for path, data in {**contents, draft: link}.items()}
        folders = {path.parent for path in files}
        try:
            for folder in folders:
                folder.mkdir(parents=True, exist_ok=True)
            for path, data in files.items():
                with open(path, "wb") as stream:
                    stream.write(data)
                    if durable:
                        stream.flush()
                        os.fsync(stream.fileno())
        except BaseException:
            for path in files:
                path.unlink(missing_ok=True)
            raise
        os.replace(self.path / draft, self.path / link_path)
        if durable and os.name == "posix":
            for folder in {*folders, self.path, self.path / "artifacts"}:
                descriptor = os.open(folder, os.O_RDONLY)
                os.fsync(descriptor)
                os.close(descriptor)

    def _note(self, link: Link, digest: str) -> None:
        self._digests[link.name] = digest
        self._products[link.name] = link.products
        self._stored.update(link.products)
        base, _, number = link.name.partition("-")
        self._numbers[base] = max(self._numbers[base], int(number or 0))
