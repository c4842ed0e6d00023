"""Signers: everything that qattest signs goes through one."""

from attest.signing.keys import KeySource, load_signer, new_key
from attest.signing.signer import Signer

__all__ = ["KeySource", "Signer", "load_signer", "new_key"]
