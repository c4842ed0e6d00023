"""Placing a commitment among the other versions of its store."""

from collections.abc import Iterator, Sequence

from verifier.core.commitments import SignedCommitment
from verifier.core.verdict import BlindRegion, Finding, Outcome


def currency(used: SignedCommitment, known: Sequence[SignedCommitment], *, in_use: bool = False) -> Iterator[Outcome]:
    """Every known version of the store must be the one used, or one that it descends from.

    A result for an earlier version was true when it was signed, and holds. An earlier store that is `in_use` blocks.
    """
    if not known:
        yield BlindRegion(f"The labels may have been amended since {used}. Give the latest commitment with --latest.")
        return
    related = [other for other in known if other.content.store == used.content.store]
    if not related:
        yield Finding(
            "evaluation", "version", "block", f"The labels of {used} are another store than the latest given."
        )
        return
    ahead = [other for other in related if other.digest not in used.lineage]
    for other in ahead:
        if used.digest not in other.lineage:
            message = f"Fork: the custodian signed both {used} and {other}, and neither descends from the other."
            yield Finding("evaluation", "version", "block", message)
            continue
        reason = f": {other.content.amendment.reason[:200]!r}" if other.content.amendment else ""
        if in_use:
            message = f"Rollback: the labels of {used} were superseded by {other}{reason}."
        else:
            message = (
                f"Superseded: this is for the labels of {used}, which {other} amends{reason}. "
                "Ask the custodian to answer again for that version."
            )
        yield Finding("evaluation", "version", "block" if in_use else "hold", message)
    if not ahead:
        yield Finding("evaluation", "version", "allow", f"{used} is the latest known")
