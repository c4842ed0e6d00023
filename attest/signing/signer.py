"""Signing a payload as a DSSE envelope, or a Statement as a Sigstore bundle."""

from typing import Any, cast

import securesystemslib.signer as sslib

from policies.principals import Key, Principal
from provenance import envelope as forms
from provenance.records import encode


class Signer:
    def __init__(self, backend: sslib.Signer) -> None:
        self._backend = backend
        self.key = Key.of(cast(sslib.SSlibKey, backend.public_key))

    @property
    def principal(self) -> Principal:
        """Whom a verifier must trust to accept this signer's signatures."""
        return self.key

    def envelope(self, payload: bytes) -> bytes:
        """A link or layout, as stock in-toto reads it."""
        return encode(self._sign(payload, self.key.keyid))

    def bundle(self, statement: forms.Statement[Any]) -> bytes:
        """A Statement, as stock cosign reads it."""
        material = forms.VerificationMaterial(forms.KeyHint(self.key.keyid))
        return encode(forms.Bundle(forms.BUNDLE_TYPE, material, self._sign(encode(statement), None)))

    def _sign(self, payload: bytes, keyid: str | None) -> forms.Envelope:
        signature = bytes.fromhex(self._backend.sign(forms.signed_bytes(payload)).signature)
        return forms.Envelope(payload, forms.PAYLOAD_TYPE, (forms.Signature(signature, keyid),))
