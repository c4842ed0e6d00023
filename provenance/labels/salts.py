"""Why a root cannot be guessed: each leaf has its own salt, drawn from a secret that is never published."""

import hmac

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from provenance.errors import InputError
from provenance.format.records import sha256

SECRET_BYTES = 32
SALT_DIGITS = 32


def derive(secret: bytes, purpose: str) -> bytes:
    return hmac.digest(secret, f"qattest labels {purpose}".encode(), "sha256")


def salt_key(secret: bytes) -> str:
    """160 bits in hex, which with a leaf's place still fit one block of SHA-256."""
    return derive(secret, "salts").hex()[:40]


def salt(key: str, place: int) -> str:
    """Half of a keyed hash. It says nothing of another salt, and being cut short it cannot be extended."""
    return sha256(f"{key}{place}".encode())[:SALT_DIGITS]


def salt_stream(secret: bytes, start: int, count: int) -> str:
    """The salts of `count` places from `start`, with commas between them: blocks of AES-256 in counter mode."""
    cipher = Cipher(algorithms.AES(derive(secret, "salt stream")), modes.CTR(start.to_bytes(16)))
    return cipher.encryptor().update(bytes(16 * count)).hex(",", 16)


def leaf(salt: str, item: str, label: str) -> bytes:
    """A leaf splits one way only: the salt has one length, and neither text holds a NUL."""
    if len(salt) != SALT_DIGITS or "\0" in item + label:
        raise InputError(f"Item {item[:40]!r} has a salt of the wrong length, or a NUL character.")
    return f"{salt}{item}\0{label}".encode()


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
