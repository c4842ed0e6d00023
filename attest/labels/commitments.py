"""The custodian commits to a store, and signs each later version onto the last."""

import os
from dataclasses import dataclass
from pathlib import Path

from attest.signing import KeySource, Signer, load_signer
from provenance.clock import now
from provenance.errors import InputError
from provenance.files import StrPath, refuse_existing, write_files
from provenance.format.envelope import statement
from provenance.format.records import encode, sha256
from provenance.labels.differences import Differences
from provenance.labels.items import Items, read_copy, read_items
from provenance.labels.opening import Opening, dump_opening
from provenance.labels.records import COMMITMENT_PREDICATE, ID, LABEL, Amendment, Commitment, Ids, Version
from provenance.labels.salts import SECRET_BYTES, public_key
from provenance.tables import Source
from provenance.text import some
from verifier.toolkit import Trusted, open_commitment, principals, read_given


@dataclass(frozen=True)
class Committed:
    """The two files that `commit` or `amend` wrote, with the commitment's digest and content."""

    commitment: Path
    """Public."""
    opening: Path
    """Private: it holds the labels and the salts' secret."""
    digest: str
    record: Commitment


def commit(
    store: Source,
    key: KeySource,
    out: StrPath,
    *,
    id: Ids = "id",
    label: str = "label",
    table: str | None = None,
    query: str | None = None,
) -> Committed:
    """Commit to a label store, writing the public OUT.commitment.json and the private OUT.opening.

    With `id=None`, labels are bound to row positions.
    """
    paths, signer = _outputs(out), load_signer(key)
    return _sign(read_items(store, id, label, table=table, query=query), signer, paths, [], [], None)


def amend(
    store: Source,
    commitment: StrPath,
    opening: StrPath,
    key: KeySource,
    out: StrPath,
    *,
    reason: str,
    remove: bool = False,
    trust: Trusted = (),
    id: Ids = ID,
    label: str = LABEL,
    table: str | None = None,
    query: str | None = None,
) -> Committed:
    """Commit to the whole of `store` as the version after `commitment`. The reason is public.

    Dropping items needs `remove`. `trust` names the key of the last version, where that is another.
    """
    paths, signer = _outputs(out), load_signer(key)
    if not reason.strip():
        raise InputError("An amendment needs a reason.")
    last = open_commitment(read_given(commitment), [signer.principal, *principals(trust)], commitment)
    opened = Opening(opening, last.content)
    items = read_copy(store, last.content, id, label, table, query)
    found = Differences(opened.items, items)
    if not (found.changed or found.missing or found.extra):
        raise InputError(f"{items.name} equals {last}: there is nothing to amend.")
    if found.missing and not remove:
        raise InputError(
            f"{items.name} lacks the committed items {some(found.missing)}. "
            "Give the whole store, or pass --remove to drop them."
        )
    earlier = [*last.content.earlier, Version(last.digest, last.content.root, last.content.items)]
    amendment = Amendment(reason, len(found.changed), len(found.extra), len(found.missing))
    return _sign(items, signer, paths, opened.secrets, earlier, amendment)


def _outputs(out: StrPath) -> tuple[Path, Path]:
    paths = Path(f"{os.fspath(out)}.commitment.json"), Path(f"{os.fspath(out)}.opening")
    refuse_existing(*paths)
    return paths


def _sign(
    items: Items,
    signer: Signer,
    paths: tuple[Path, Path],
    secrets: list[bytes],
    earlier: list[Version],
    amendment: Amendment | None,
) -> Committed:
    # Under an old secret, two versions' proofs would show which other items had changed.
    secrets = [*secrets, os.urandom(SECRET_BYTES)]
    root, _ = items.tree(secrets[-1])
    opening = dump_opening(items, secrets)
    time = now("seconds")
    record = Commitment(
        items.spelling,
        public_key(secrets[0]),
        root,
        len(items),
        items.by_position,
        items.columns,
        sha256(opening),
        time,
        earlier,
        amendment,
    )
    said = statement({"opening": record.opening}, COMMITMENT_PREDICATE, record)
    bundle = signer.bundle(said)
    write_files({paths[1]: opening, paths[0]: bundle}, private=[paths[1]])
    return Committed(*paths, sha256(encode(said)), record)
