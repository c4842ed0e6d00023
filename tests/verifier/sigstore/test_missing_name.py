"""A sigstore release that lacks a name which qattest imports."""

import sys

import pytest
import sigstore.verify

from policies.signers import Identity
from provenance.errors import LimitError
from verifier.core.signatures import certified_signer


def test_it_holds_and_names_the_version(monkeypatch):
    monkeypatch.delitem(sys.modules, "verifier.sigstore.identities", raising=False)
    monkeypatch.delattr(sigstore.verify, "Verifier")
    with pytest.raises(LimitError, match=r"sigstore \d.* has changed"):
        certified_signer(b"{}", None, [Identity("person@example.org", "https://issuer.example")], "It")
