"""A run as a chain of stages: where its files lie, and what each stage's link says."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from msgspec import field

from provenance.format.envelope import Digests, Statement, Subject, statement
from provenance.format.records import Digest, Record, StageRecord, Versioned

LINK_PREDICATE = "https://in-toto.io/attestation/link/v0.3"

STAGE_NAME = re.compile(r"_?[a-z][a-z0-9_]{0,47}(-[0-9]{6,9})?")
FILE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")
SHARED_PATH = re.compile(r"artifacts/shared/([0-9a-f]{64})\.[a-z0-9]{1,8}")

GIT_ATTRIBUTES, AS_IT_IS = ".gitattributes", b"* -text\n"
"""The one file of a run that is not signed, with its only content: it stops git from converting line ends."""

DRAFT = ".draft"
"""A link is written first under this suffix, and loses it once all its files are there."""


def is_git_attributes(path: str, data: bytes) -> bool:
    """Someone who adds the file to an older run may end its line in their own way."""
    return path == GIT_ATTRIBUTES and data in (AS_IT_IS, AS_IT_IS.strip(), AS_IT_IS.replace(b"\n", b"\r\n"))


def record_path(stage: str) -> str:
    return f"artifacts/{stage}.json"


def file_path(stage: str, name: str) -> str:
    return f"artifacts/{stage}/{name}"


def shared_path(digest: str, suffix: str) -> str:
    """Content that many stages use, such as a circuit, is stored once under its digest."""
    return f"artifacts/shared/{digest}.{suffix}"


def link_path(stage: str, keyid: str) -> str:
    return f"links/{stage}.{keyid[:8]}.link"


def attestation_path(stage: str) -> str:
    return f"attestations/{stage}.sigstore.json"


def base_name(stage: str) -> str:
    """`job` for `job-000007`."""
    return stage.partition("-")[0]


def may_produce(stage: str, path: str, digest: str) -> bool:
    """A stage writes its record, files in its own folder, and shared files named by their digest."""
    if shared := SHARED_PATH.fullmatch(path):
        return shared[1] == digest
    own = FILE_NAME.fullmatch(path.removeprefix(file_path(stage, "")))
    return path == record_path(stage) or (own is not None and path == file_path(stage, own[0]))


def folded(path: str) -> str:
    """A path as macOS or Windows may take it: with no case, in one Unicode form, and with no dot at a name's end."""
    return "/".join(name.rstrip(". ") for name in unicodedata.normalize("NFKC", path).casefold().split("/"))


def namesakes(paths: Iterable[str]) -> tuple[str, str] | None:
    """Two of `paths` that would be one file there."""
    seen: dict[str, str] = {}
    for path in paths:
        if (first := seen.setdefault(folded(path), path)) != path:
            return first, path
    return None


class Position(Record, frozen=True):
    """Binds a link to one place in one run."""

    format: Literal[1]
    run: Digest
    index: int
    previous: Digest | None
    kind: str
    time: str
    """By the signer's own clock: shown, never relied on."""


class Link(Versioned, frozen=True):
    """A classic in-toto link. A layout does not decode as one, so no sublayout gets in."""

    type: Literal["link"] = field(name="_type")
    name: str
    materials: dict[str, Digests]
    products: dict[str, Digests]
    environment: Position
    command: tuple[()]
    byproducts: Record


class LinkPredicate(Versioned, frozen=True):
    name: str
    materials: list[Subject]
    environment: Position
    command: tuple[()]
    byproducts: Record


def link_statement(link: Link) -> Statement[LinkPredicate]:
    """The same stage as a Statement v1."""
    materials = [Subject(path, digests) for path, digests in sorted(link.materials.items())]
    products = {path: digests.sha256 for path, digests in link.products.items()}
    predicate = LinkPredicate(link.name, materials, link.environment, link.command, link.byproducts)
    return statement(products, LINK_PREDICATE, predicate)


class Start(StageRecord, frozen=True, tag="start"):
    versions: dict[str, str]


class Step(StageRecord, frozen=True, tag="step"):
    """A user's own classical stage. `inputs` are digests of files that stay outside the run."""

    inputs: dict[str, Digest]
    files: list[str]
    metrics: dict[str, float]


class Interrupted(StageRecord, frozen=True, tag="interrupted"):
    """The program failed here. Only the type of its error is kept, as a message may hold a secret."""

    error: str


class Seal(StageRecord, frozen=True, tag="seal"):
    """Closes a run: every stage before it, in order, with the digest of its link."""

    stages: list[tuple[str, Digest]]
