"""Reading a principal, or the root of a Sigstore instance, as a user names it."""

import os
import re
from pathlib import Path

import msgspec

from policies.signers import Identity, Key, Principal
from provenance.errors import InputError
from provenance.files import StrPath, read_file

MAX_KEY_BYTES = 2**20
"""For a key, a token or a trust root."""

IDENTITY = re.compile(r"identity=(?P<name>\S+?), ?issuer=(?P<issuer>[^\s,]+)(?:, ?root=(?P<root>.+))?")


def load_principal(source: "StrPath | Principal", folder: StrPath = "") -> Principal:
    """A PEM public key file, or `identity=NAME,issuer=URL[,root=FILE]`. Files are relative to `folder`."""
    if isinstance(source, Key | Identity):
        return source
    if isinstance(source, str) and source.startswith(("identity=", "issuer=")):
        if not (spelt := IDENTITY.fullmatch(source.strip())):
            raise InputError(f"Cannot read {source!r}: expected identity=NAME,issuer=URL and optionally ,root=FILE.")
        root = load_root(Path(folder, spelt["root"])) if spelt["root"] else None
        return Identity(spelt["name"], spelt["issuer"], root)
    path = os.path.join(folder, source)
    if "@" in os.fspath(source) and not os.path.lexists(path):
        raise InputError(f"There is no file {path}. An identity is written identity=NAME,issuer=URL.")
    return Key.from_pem(read_file(path, MAX_KEY_BYTES), path)


def load_root(path: StrPath) -> str:
    """The trusted root in a Sigstore trusted_root.json or client trust configuration."""
    from sigstore_models.trustroot.v1 import TrustedRoot

    data = read_file(path, MAX_KEY_BYTES)
    try:
        root = msgspec.json.decode(data.decode("utf-8-sig"), type=dict[str, object])
        return TrustedRoot.from_json(msgspec.json.encode(root.get("trustedRoot", root))).to_json()
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise not_sigstore(path, "trusted root or client trust configuration", error) from None


def not_sigstore(path: StrPath, expected: str, error: Exception) -> InputError:
    """Sigstore's models list every fault, with the input. The first will do, and the input may be a secret."""
    from pydantic import ValidationError

    cause = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
    return InputError(f"{os.fspath(path)} is not a Sigstore {expected} ({cause}).")
