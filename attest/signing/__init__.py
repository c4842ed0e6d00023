"""Signers: everything that qattest signs goes through one."""

from attest.signing.keys import new_key
from attest.signing.signer import KeySigner, Signer
from attest.signing.sources import KeySource, load_signer

__all__ = ["KeySigner", "KeySource", "Signer", "load_signer", "new_key"]
