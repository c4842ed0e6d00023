"""What the checks outside a run share: one trusted commitment, its currency, and one verdict."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeAlias

from policies.signers import Principal
from provenance.errors import InputError, LimitError, UsageError
from provenance.files import StrPath
from verifier.core.commitments import SignedCommitment, open_commitment
from verifier.core.verdict import Finding, Outcome, Verdict, decide
from verifier.labels.claims import standing_on
from verifier.labels.versions import currency
from verifier.reading.commitments import Latest, read_given, read_latest
from verifier.reading.trust import Trusted, principals

Judge: TypeAlias = Callable[[SignedCommitment, list[Principal]], Iterable[Outcome]]


def appraise(
    commitment: StrPath,
    trust: Trusted,
    latest: Latest,
    judge: Judge,
    details: dict[str, object],
    *,
    in_use: bool = False,
) -> Verdict:
    """Authenticate the commitment, then `judge` against it. The judge may add to `details`."""
    custodians = principals(trust)
    if not custodians:
        raise UsageError("Say whom to trust: the custodian's public key.")
    data, known = read_given(commitment), read_latest(latest, custodians)

    def outcomes() -> Iterator[Outcome]:
        signed = open_commitment(data, custodians, commitment)
        details.update(signed.details)
        yield from standing_on(list(currency(signed, known, in_use=in_use)), judge(signed, custodians))

    found: list[Outcome] = []
    try:
        found.extend(outcomes())
    except LimitError as error:
        found.append(Finding("evaluation", "limits", "hold", str(error)))
    except InputError as error:
        found = [Finding("evaluation", "commitment", "block", str(error))]
    return replace(decide(found), details=details)
