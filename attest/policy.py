"""Signing a policy into an in-toto layout."""

from attest.signing import KeySource, load_signer
from policies.layout import to_layout
from policies.policy import Policy
from provenance.files import StrPath, write_file
from provenance.records import encode


def sign_policy(policy: Policy, key: KeySource, out: StrPath, *, force: bool = False) -> None:
    write_file(out, load_signer(key).envelope(encode(to_layout(policy))), force=force)
