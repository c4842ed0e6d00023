"""Making and loading private keys."""

import os
from pathlib import Path
from typing import TypeAlias

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.signer import CryptoSigner

from attest.signing.signer import Signer
from provenance.errors import InputError
from provenance.files import StrPath, read_file, refuse_existing, write_file

KeySource: TypeAlias = StrPath | Signer


def new_key(path: StrPath) -> tuple[Path, Path]:
    """Write PATH.key, readable by its owner alone, and PATH.pub; return both paths."""
    private_path, public_path = (Path(f"{os.fspath(path)}.{suffix}") for suffix in ("key", "pub"))
    refuse_existing(private_path, public_path)
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    write_file(private_path, private, private=True)
    write_file(public_path, public)
    return private_path, public_path


def load_signer(source: KeySource) -> Signer:
    if isinstance(source, Signer):
        return source
    data = read_file(source)
    try:
        backend = CryptoSigner(pem.load_pem_private_key(data, password=None))
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise InputError(f"{source} is not a PEM private key. Give the .key file of `qattest key new`.") from None
    return Signer(backend)
