"""Who can be trusted with a role: a public key, or an identity that a Sigstore instance certifies."""

from collections.abc import Sequence
from functools import cache
from typing import TypeAlias, cast

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature, encode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA256
from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

from provenance.errors import EvidenceError, InputError
from provenance.format.records import Record, sha256

P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551

PublicKey: TypeAlias = Ed25519PublicKey | ec.EllipticCurvePublicKey


class Key(Record, frozen=True, tag="key"):
    """A public key, in in-toto's terms. Its id derives from its value, so one key is one principal."""

    keyid: str
    keytype: str
    scheme: str
    public: str

    def __post_init__(self) -> None:
        if msgspec.structs.astuple(self) != _describe(self._loaded):
            raise ValueError(f"the id or type of {self} does not follow from its value")

    @classmethod
    def of(cls, key: object) -> "Key":
        return cls(*_describe(key))

    @classmethod
    def from_pem(cls, data: bytes, what: str) -> "Key":
        try:
            key = pem.load_pem_public_key(data)
        except (ValueError, UnsupportedAlgorithm):
            raise InputError(f"{what} is not a PEM public key. Give the .pub file of `qattest key new`.") from None
        return cls.of(key)

    @property
    def _loaded(self) -> PublicKey:
        return _load(self.keytype, self.public)

    def pem(self) -> bytes:
        return _pem(self._loaded)

    def in_toto(self) -> dict[str, object]:
        return {"keyid": self.keyid, "keytype": self.keytype, "scheme": self.scheme, "keyval": {"public": self.public}}

    def signed(self, message: bytes, signature: bytes) -> bool:
        key = self._loaded
        try:
            if isinstance(key, Ed25519PublicKey):
                # libsodium takes half of OpenSSL's time, and a long run is mostly signatures.
                VerifyKey(key.public_bytes_raw()).verify(message, signature)
            else:
                key.verify(signature, message, ec.ECDSA(SHA256()))
        except (InvalidSignature, CryptoError):
            return False
        return True

    def settled(self, signature: bytes) -> bytes:
        """Anyone can turn an ECDSA signature into a second valid one. This is the lower of the two."""
        if self.keytype != "ecdsa":
            return signature
        r, s = decode_dss_signature(signature)
        return encode_dss_signature(r, min(s, P256_ORDER - s))

    def __str__(self) -> str:
        return f"key {self.keyid[:8]}"


class Identity(Record, frozen=True, tag="identity"):
    """Whoever can log in at `issuer` as `name`, an email address or a workflow's URI."""

    name: str
    issuer: str
    root: str | None = None
    """The trusted root of the instance that certifies it, as JSON; None for the public instance."""

    def __post_init__(self) -> None:
        if not (self.name and self.issuer):  # sigstore reads an empty issuer as any issuer
            raise ValueError("an identity needs a name and an issuer")

    # One login is one principal, whichever instance certifies it.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and (self.name, self.issuer) == (other.name, other.issuer)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.name, self.issuer))

    def __str__(self) -> str:
        return f"identity={self.name},issuer={self.issuer}"


Principal: TypeAlias = Key | Identity


def party(principal: Principal) -> str:
    """Who is behind a principal, as far as can be told: one address at two issuers is one person."""
    return principal.keyid if isinstance(principal, Key) else principal.name.casefold()


def untrusted(what: str, signer: object, trusted: Sequence[Principal]) -> EvidenceError:
    expected = " or ".join(map(str, trusted)) or "nobody"
    return EvidenceError(f"{what} is signed by {signer}; it may be signed by {expected}.")


def _describe(key: object) -> tuple[str, str, str, str]:
    if isinstance(key, Ed25519PublicKey):
        keytype, scheme, public = "ed25519", "ed25519", key.public_bytes_raw().hex()
    elif isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1):
        keytype, scheme, public = "ecdsa", "ecdsa-sha2-nistp256", _pem(key).decode()
    else:
        found = key.curve.name if isinstance(key, ec.EllipticCurvePublicKey) else type(key).__name__
        raise InputError(f"Keys are Ed25519 or P-256; found {found.removesuffix('PublicKey')}.")
    # in-toto's canonical JSON, which leaves the line ends of a PEM as they are.
    canonical = f'{{"keytype":"{keytype}","keyval":{{"public":"{public}"}},"scheme":"{scheme}"}}'
    return sha256(canonical.encode()), keytype, scheme, public


def _pem(key: PublicKey) -> bytes:
    return key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)


@cache
def _load(keytype: str, public: str) -> PublicKey:
    if keytype == "ed25519":
        return Ed25519PublicKey.from_public_bytes(bytes.fromhex(public))
    return cast(PublicKey, pem.load_pem_public_key(public.encode()))  # a Key refuses any other type
