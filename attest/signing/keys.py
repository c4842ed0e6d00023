"""Private keys in files, and the passphrases that guard them."""

import getpass
import os
import sys
from functools import cache
from pathlib import Path
from typing import Literal

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from attest.signing.signer import KeySigner
from policies.principals import MAX_KEY_BYTES
from policies.signers import Key
from provenance.errors import InputError
from provenance.files import StrPath, read_file, refuse_existing, write_files

PASSPHRASE = "QATTEST_PASSPHRASE"


def new_key(
    path: StrPath, kind: Literal["ed25519", "p256"] = "ed25519", passphrase: str | None = None
) -> tuple[Path, Path]:
    """Write PATH.key, readable by its owner alone, and PATH.pub; return both paths."""
    private_path, public_path = (Path(f"{os.fspath(path)}.{suffix}") for suffix in ("key", "pub"))
    refuse_existing(private_path, public_path)
    if kind not in ("ed25519", "p256"):
        raise InputError(f"A key is of type ed25519 or p256; found {kind}.")
    if passphrase == "":
        raise InputError("The passphrase is empty.")
    key = Ed25519PrivateKey.generate() if kind == "ed25519" else ec.generate_private_key(ec.SECP256R1())
    guard = pem.BestAvailableEncryption(passphrase.encode()) if passphrase else pem.NoEncryption()
    secret = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, guard)
    write_files({private_path: secret, public_path: Key.of(key.public_key()).pem()}, private=[private_path])
    return private_path, public_path


def read_key(path: str) -> KeySigner:
    data = read_file(path, MAX_KEY_BYTES)
    try:
        key = pem.load_pem_private_key(data, password=None)
    except TypeError:  # how cryptography says that the key is encrypted
        return _unlock(path, data, os.environ.get(PASSPHRASE))
    except (ValueError, UnsupportedAlgorithm):
        raise InputError(f"{path} is not a PEM private key. Give the .key file of `qattest key new`.") from None
    return KeySigner.of(key)


@cache  # a command may load one key several times, and should ask once
def _unlock(path: str, data: bytes, given: str | None) -> KeySigner:
    passphrase = given or ask(f"passphrase of {path}", PASSPHRASE)
    try:
        key = pem.load_pem_private_key(data, passphrase.encode())
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise InputError(f"The passphrase does not open {path}.") from None
    return KeySigner.of(key)


def ask(secret: str, variable: str) -> str:
    """A secret from the terminal. It is never an argument, which other users could read."""
    if not at_terminal():
        raise InputError(f"The {secret} is needed. Set {variable}, or run this in a terminal.")
    return getpass.getpass(f"The {secret}: ")


def at_terminal() -> bool:
    """Whether somebody is there to answer: at a terminal or in a notebook."""
    kernel = sys.modules.get("ipykernel.kernelapp")
    return bool(kernel and kernel.IPKernelApp.initialized()) or (sys.stdin is not None and sys.stdin.isatty())
