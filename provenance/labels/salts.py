"""Why a root cannot be guessed: each leaf has its own salt, drawn from a secret that is never published."""

import hmac

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from provenance.errors import InputError

SECRET_BYTES = 32
SALT_BYTES = 16


def derive(secret: bytes, purpose: str) -> bytes:
    return hmac.digest(secret, f"qattest labels {purpose}".encode(), "sha256")


def salts(secret: bytes, start: int, count: int) -> bytes:
    """The salts of `count` leaves from `start`. Salt i is block i of AES-256-CTR, so it says nothing of another."""
    stream = Cipher(algorithms.AES(derive(secret, "salts")), modes.CTR(start.to_bytes(SALT_BYTES)))
    return stream.encryptor().update(bytes(SALT_BYTES * count))


def leaf(salt: bytes, item: str, label: str) -> bytes:
    """A leaf splits one way only: the salt has one length, and neither text holds a NUL."""
    if len(salt) != SALT_BYTES or "\0" in item + label:
        raise InputError(f"Item {item[:40]!r} has a salt of the wrong length, or a NUL character.")
    return b"%b%b\0%b" % (salt, item.encode(), label.encode())


def public_key(secret: bytes) -> str:
    return _private_key(secret).public_key().public_bytes_raw().hex()


def agree(secret: bytes, public: str, run: str) -> bytes:
    """The secret that an operator and a custodian share for one run, from one's secret and the other's key."""
    try:
        shared = _private_key(secret).exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(public)))
    except ValueError:
        raise InputError(f"{public[:12]} is not a usable X25519 key.") from None
    return derive(shared, f"run {run}")


def _private_key(secret: bytes) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(derive(secret, "agreement"))
