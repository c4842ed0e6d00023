"""The private half of a commitment: a Parquet file of the items, with every version's secret in its metadata."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from provenance.errors import InputError, QattestError
from provenance.files import StrPath
from provenance.labels.items import Items, read_items
from provenance.labels.records import SECRETS_KEY, Commitment
from provenance.labels.salts import SECRET_BYTES
from provenance.tables.engine import file_literal, literal, scratch_file, session


def dump_opening(items: Items, secrets: Sequence[bytes]) -> bytes:
    path = scratch_file(items)
    metadata = f"{{{SECRETS_KEY}: {literal(b''.join(secrets).hex())}}}"
    items.sql(f"COPY {items.table} TO {literal(str(path))} (FORMAT parquet, KV_METADATA {metadata})")
    data = path.read_bytes()
    path.unlink()  # now, as a process that is killed later would leave the secrets behind
    return data


class Opening:
    """The opening that `commitment` names by its digest. No other file is parsed."""

    def __init__(self, path: StrPath, commitment: Commitment) -> None:
        self._path, self._commitment = Path(path), commitment
        if not os.path.isfile(path):
            raise QattestError(f"Cannot read the opening {path}: no such file.")
        with open(path, "rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != commitment.opening:
                raise InputError(
                    f"{path} is not the opening of this commitment (version {commitment.version}): "
                    "it was changed, or belongs to another version or store."
                )
        with session(str(path)) as cursor:
            query = f"SELECT unhex(decode(value)) FROM parquet_kv_metadata({file_literal(self._path)}) WHERE key = ?"
            joined = b"".join(row[0] for row in cursor.execute(query, [SECRETS_KEY.encode()]).fetchall())
        if len(joined) != SECRET_BYTES * commitment.version:
            raise InputError(f"{path} does not hold one secret for each version.")
        self.secrets = [joined[start : start + SECRET_BYTES] for start in range(0, len(joined), SECRET_BYTES)]
        """Of each version, from the first."""

    @cached_property
    def items(self) -> Items:
        """The committed items, shown to have the committed root."""
        items = read_items(self._commitment.spelt(self._path))
        if (len(items), items.tree(self.secrets[-1])[0]) != (self._commitment.items, self._commitment.root):
            raise InputError(f"The items in {self._path} do not have the committed root.")
        return items
