"""Who can be trusted with a role."""

from typing import TypeAlias

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.signer import SSlibKey

from provenance.errors import InputError
from provenance.files import StrPath, read_file
from provenance.records import Record

SCHEMES = ("ed25519", "ecdsa-sha2-nistp256")


class Key(Record, frozen=True, tag="key"):
    """A public key. Its id derives from its value, so one key is one principal under any file name."""

    keyid: str
    keytype: str
    scheme: str
    public: str

    @classmethod
    def of(cls, key: SSlibKey) -> "Key":
        if key.scheme not in SCHEMES:
            raise InputError(f"Keys are Ed25519 or P-256; found {key.scheme}.")
        return cls(key.keyid, key.keytype, key.scheme, key.keyval["public"])

    def sslib(self) -> SSlibKey:
        return SSlibKey(self.keyid, self.keytype, self.scheme, {"public": self.public})

    def __str__(self) -> str:
        return f"key {self.keyid[:8]}"


Principal: TypeAlias = Key


def load_principal(source: "StrPath | Principal") -> Principal:
    """The principal named by a PEM public key file."""
    if isinstance(source, Key):
        return source
    pem = read_file(source)
    try:
        key = SSlibKey.from_crypto(load_pem_public_key(pem))
    except (ValueError, UnsupportedAlgorithm):
        raise InputError(f"{source} is not a PEM public key. Give the .pub file of `qattest key new`.") from None
    return Key.of(key)
