"""A grant: the file by which a Sigstore identity lends its name to one key, for one role in one run.

A certificate lasts minutes and every use of it is a log entry, so a keyless run is signed by a key
made for that run. The identity signs the grant, once. The file is also a PEM public key, which stock
tools read as it is.
"""

from typing import Literal, TypeAlias

Role: TypeAlias = Literal["operator", "custodian", "witness"]


def grant_text(run_id: str, role: Role, public_key: bytes) -> bytes:
    return f"qattest grant, format 1: this key signs as the {role} of run {run_id}\n".encode() + public_key


def grant_path(role: Role, keyid: str) -> str:
    return f"signers/{role}.{keyid[:8]}.pub"


def bundle_path(path: str) -> str:
    """Where an identity's signature over a file lies: the name under which `sigstore verify` looks for it."""
    return f"{path}.sigstore.json"
