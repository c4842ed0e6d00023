"""Opening the signed nulls of noisy devices that an auditor brings."""

import os
from collections.abc import Sequence

from policies.signers import Principal
from provenance.errors import InputError
from provenance.files import StrPath, each_path, read_file
from provenance.kernels.records import SHOT_NULL, ShotNull
from verifier.core.signatures import Signed, open_statement
from verifier.reading.trust import Trust, users_input


def references(trust: Trust) -> Sequence[Principal]:
    """Whose null counts: a custodian's or the owner's, or with no policy the signer's own."""
    if not (trust.policy and trust.owner):
        return trust.operators
    retired = [each.signer for each in trust.policy.retired]  # a null has no outside time
    return [*(signer for signer in trust.policy.custodian if signer not in retired), trust.owner]


def open_shot_nulls(paths: StrPath | Sequence[StrPath], trust: Trust) -> list[Signed[ShotNull] | InputError]:
    """Each null that a reference signed, or why it does not count: that is no fault of the run."""
    opened: list[Signed[ShotNull] | InputError] = []
    for path in each_path(paths):
        with users_input():
            data = read_file(path)
        try:
            signed = open_statement(data, references(trust), SHOT_NULL, ShotNull, os.fspath(path))
            opened.append(Signed(signed.content.predicate, signed.signer, signed.digest))
        except InputError as error:
            opened.append(error)
    return opened
