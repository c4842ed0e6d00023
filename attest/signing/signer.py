"""Signing a payload as a DSSE envelope, or a Statement as a Sigstore bundle."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self, TypeVar

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.hashes import SHA256

from policies.signers import Key, Principal
from provenance.errors import InputError
from provenance.format import envelope as forms
from provenance.format.grants import Role
from provenance.format.records import encode

P = TypeVar("P")


class Signer(ABC):
    principal: Principal
    """Whom a verifier must trust to accept this signer's signatures."""

    @abstractmethod
    def envelope(self, payload: bytes) -> bytes:
        """A link or layout; from a key, as stock in-toto reads it."""

    @abstractmethod
    def bundle(self, statement: forms.Statement[P]) -> bytes:
        """A Statement, as stock cosign reads it."""

    @abstractmethod
    def for_run(self, run_id: str, role: Role) -> "KeySigner":
        """The key that signs this signer's stages in a run."""

    def sign_file(self, content: bytes) -> bytes:
        """A bundle over `content`, as `sigstore sign` makes it."""
        raise InputError(f"{self.principal} is no Sigstore identity. Give the key as keyless.")


class KeySigner(Signer):
    def __init__(self, key: Key, sign: Callable[[bytes], bytes]) -> None:
        self.principal = self.key = key
        self.sign = sign
        self.papers: dict[str, bytes] = {}
        """The files, by path, that a run needs to show on whose behalf this key signs."""

    @classmethod
    def of(cls, private: PrivateKeyTypes) -> Self:
        key = Key.of(private.public_key())
        if isinstance(private, ec.EllipticCurvePrivateKey):
            algorithm = ec.ECDSA(SHA256())
            return cls(key, lambda message: private.sign(message, algorithm))
        assert isinstance(private, Ed25519PrivateKey)  # Key.of refused all else
        return cls(key, private.sign)

    def envelope(self, payload: bytes) -> bytes:
        return encode(self._envelope(payload, self.key.keyid))

    def bundle(self, statement: forms.Statement[P]) -> bytes:
        material = forms.VerificationMaterial(forms.KeyHint(self.key.keyid))
        return encode(forms.Bundle(forms.BUNDLE_TYPE, material, self._envelope(encode(statement), None)))

    def for_run(self, run_id: str, role: Role) -> "KeySigner":
        return self

    def complete_papers(self) -> None:
        """Fetch the papers that are still missing, or raise ServiceError. A plain key needs none."""

    def _envelope(self, payload: bytes, keyid: str | None) -> forms.Envelope:
        signature = forms.Signature(self.key.settled(self.sign(forms.signed_bytes(payload))), keyid)
        return forms.Envelope(payload, forms.PAYLOAD_TYPE, (signature,))
