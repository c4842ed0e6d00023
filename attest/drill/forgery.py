"""What a dishonest operator can do: change a copy of a run and sign all of it again. For drills and tests."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from attest.recording.chain import Chain
from attest.signing import KeySource, load_signer
from provenance.files import StrPath, refuse_existing
from provenance.format import stages as run_format
from provenance.format.arrays import Array, dump_array, load_array
from provenance.format.batches import BATCH, PACKED, Batch
from provenance.format.envelope import Envelope
from provenance.format.kinds import kind_named, listed_name
from provenance.format.records import decode, sha256
from provenance.format.stages import SHARED_PATH, Link
from verifier.reading.runs import read_run


@dataclass
class Draft:
    """A stage, open to any change."""

    kind: str
    record: dict[str, Any]
    files: dict[str, bytes]
    shared: list[tuple[str, bytes]]
    uses: list[str]

    def array(self, name: str) -> Array:
        return load_array(self.files[f"{name}.npy"], name).copy()

    def set_array(self, name: str, values: ArrayLike) -> None:
        self.files[f"{name}.npy"] = dump_array(values)

    def share(self, text: str, suffix: str = "qasm") -> str:
        """Add a shared file, and return the digest by which a record names it."""
        self.shared.append((suffix, text.encode()))
        return sha256(text.encode())


class Forgery:
    """The stages of a run up to its seal, by name. Change, drop or add drafts, then `sign`.

    The custodian's reference is left out: the strongest fraud comes first and lets an honest custodian
    sign a reference afterwards. So are the run's anchors, which no changed run could keep. Each job of a batch
    becomes a stage of its own.
    """

    def __init__(self, run: StrPath) -> None:
        files = read_run(run)
        envelopes = (decode(files[path], Envelope, path) for path in files if path.startswith("links/"))
        links = sorted((decode(e.payload, Link, "A link") for e in envelopes), key=lambda x: x.environment.index)
        self.run_id = links[0].environment.run
        kept = (link for link in links if link.name != "seal" and not kind_named(link.name).late)
        self.stages = dict(draft for link in kept for draft in _drafts(link, files))

    def __getitem__(self, stage: str) -> Draft:
        return self.stages[stage]

    def stop_after(self, stage: str) -> Self:
        """Drop every later stage, for a resumed run to do again."""
        self.stages = dict(list(self.stages.items())[: list(self.stages).index(stage) + 1])
        return self

    def sign(self, out: StrPath, key: KeySource, *, seal: bool = True, **stage_keys: KeySource) -> Path:
        """Write the changed run to the new folder `out`, with every link valid."""
        refuse_existing(out)
        operator = load_signer(key)
        chain = Chain(Path(out), self.run_id)
        for name, draft in self.stages.items():
            contents = {run_format.file_path(name, file): data for file, data in draft.files.items()}
            contents[run_format.record_path(name)] = json.dumps(draft.record, separators=(",", ":")).encode()
            signer = load_signer(stage_keys.get(listed_name(name), operator))
            uses = [used for used in draft.uses if used in chain]
            chain.append(name, draft.kind, signer, contents, draft.shared, uses, durable=False)
        if seal:
            chain.seal(operator)
        return Path(out)


def _drafts(link: Link, files: Mapping[str, bytes]) -> Iterator[tuple[str, Draft]]:
    if link.environment.kind == BATCH:
        packed = BytesIO(files[run_format.file_path(link.name, PACKED)])
        for job in decode(files[run_format.record_path(link.name)], Batch, link.name).jobs:
            yield job.name, _draft(job.name, "job", {path: packed.read(size) for path, size in job.files}, [])
    else:
        paths = [*filter(SHARED_PATH.fullmatch, link.materials), *link.products]
        records = [path for path in link.materials if path.count("/") == 1]
        uses = [path.removeprefix("artifacts/").removesuffix(".json") for path in records]
        yield link.name, _draft(link.name, link.environment.kind, {path: files[path] for path in paths}, uses)


def _draft(name: str, kind: str, files: Mapping[str, bytes], uses: list[str]) -> Draft:
    own = run_format.file_path(name, "")
    return Draft(
        kind,
        json.loads(files[run_format.record_path(name)]),
        {path.removeprefix(own): data for path, data in files.items() if path.startswith(own)},
        [(path.rpartition(".")[2], data) for path, data in files.items() if SHARED_PATH.fullmatch(path)],
        uses,
    )
