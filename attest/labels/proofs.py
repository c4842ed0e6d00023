"""Disclosing chosen items, and nothing of the others."""

import os
import unicodedata
from collections.abc import Iterable

from provenance.errors import InputError, LimitError
from provenance.files import StrPath, refuse_existing, write_file
from provenance.format.records import encode
from provenance.labels.opening import Opening
from provenance.labels.records import MAX_PROOFS, MAX_SIGNED_BYTES, Disclosure, Proof, peek_commitment
from provenance.tables.cells import SPACE, cell_text
from provenance.text import some
from verifier.toolkit import read_given


def prove(ids: Iterable[object], commitment: StrPath, opening: StrPath, out: StrPath) -> Disclosure:
    """Write to `out` the labels of `ids`, each with a proof that the public commitment alone verifies."""
    refuse_existing(out)
    wanted = list(
        dict.fromkeys(
            unicodedata.normalize("NFC", cell_text(item).strip(SPACE))
            for item in ([ids] if isinstance(ids, str) else ids)
        )
    )
    if not wanted:
        raise InputError("Name at least one item to prove.")
    if len(wanted) > MAX_PROOFS:
        raise LimitError(f"One file holds proofs for up to {MAX_PROOFS:,} items.")
    record, digest = peek_commitment(read_given(commitment), os.fspath(commitment))
    opened = Opening(opening, record)
    items, secret = opened.items, opened.secrets[-1]
    places, labels = items.look_up(wanted, "rowid"), items.look_up(wanted)
    if unknown := [item for item in wanted if item not in places]:
        raise InputError(f"The commitment has no items {some(unknown)}.")
    _, paths = items.tree(secret, list(places.values()))
    proofs = [Proof(i, labels[i], places[i], items.salt(secret, places[i]), paths[places[i]]) for i in wanted]
    disclosure = Disclosure(1, digest, proofs)
    if len(data := encode(disclosure)) > MAX_SIGNED_BYTES:
        raise LimitError(f"The proofs take more than the limit of {MAX_SIGNED_BYTES:,} bytes. Prove fewer at a time.")
    write_file(out, data, private=True)
    return disclosure
