"""What an auditor trusts: a policy with its owner, or a run's signers alone."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from policies.layout import Layout
from policies.policy import Policy
from policies.principals import load_principal
from policies.signers import Principal
from provenance.errors import InputError, QattestError, UsageError
from provenance.files import StrPath, read_file
from provenance.format.kinds import kind_named
from provenance.format.records import sha256
from verifier.core.signatures import open_envelope

Trusted: TypeAlias = StrPath | Principal | Sequence[StrPath | Principal]


@dataclass(frozen=True)
class Trust:
    operators: Sequence[Principal] = ()
    owner: Principal | None = None
    layout: Layout | None = None
    policy: Policy | None = None
    digest: str | None = None
    """Of the signed layout."""
    file_digest: str | None = None
    """Of the layout's file, as `sha256sum` gives it."""

    @property
    def self_attested(self) -> bool:
        return self.policy is None or self.policy.self_attested

    @property
    def revoked(self) -> Sequence[Principal]:
        return self.policy.revoked if self.policy else ()

    def signers(self, stage: str) -> Sequence[Principal]:
        if self.policy:
            return self.policy.signers(stage)
        return self.operators if kind_named(stage).role == "operator" else ()


@contextlib.contextmanager
def users_input() -> Iterator[None]:
    """The auditor's own file, if it cannot be read, is no evidence of a fraud: there is no verdict, only an error."""
    try:
        yield
    except InputError as error:
        raise UsageError(str(error)) from None


def principals(sources: Trusted) -> list[Principal]:
    one = isinstance(sources, str) or not isinstance(sources, Sequence)
    try:
        return [load_principal(source) for source in ([sources] if one else sources)]  # type: ignore[arg-type,union-attr]
    except QattestError as error:
        raise UsageError(str(error)) from None


def load_trust(policy: StrPath | None = None, trust: Trusted | None = None, signer: Trusted | None = None) -> Trust:
    """Raises UsageError for what cannot be read, and InputError for a policy that `trust` did not sign."""
    if signer and not (policy or trust):
        return Trust(principals(signer))
    if signer or not (policy and trust):
        raise UsageError("Say whom to trust: --policy with its owner's public key as --trust, or else --signer.")
    owners = principals(trust)
    with users_input():
        data = read_file(policy)
    if not data.lstrip().startswith(b"{"):  # a slip of the auditor's, which is no reason to block a run
        raise UsageError(f"{os.fspath(policy)} is not a signed policy. Give the layout of `qattest policy sign`.")
    signed = open_envelope(data, owners, Layout, f"The policy {os.fspath(policy)}")
    return Trust((), signed.signer, signed.content, signed.content.policy(), signed.digest, sha256(data))
