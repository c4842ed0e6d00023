"""Checking a custodian's table of results, and one's own place in it."""

from collections.abc import Iterator

from msgspec import to_builtins

from policies.signers import Principal
from provenance.errors import EvidenceError
from provenance.files import StrPath
from provenance.labels.measure import read_for
from provenance.labels.precision import half_unit
from provenance.labels.records import Ids, predictions_digest
from provenance.tables import Source
from provenance.text import counted
from verifier.core.commitments import SignedCommitment, open_results
from verifier.core.verdict import BlindRegion, Claim, Finding, Outcome, Result, Verdict
from verifier.labels.appraisal import appraise
from verifier.reading.commitments import Latest, read_given
from verifier.reading.trust import Trusted, users_input


def verify_table(
    results: StrPath,
    commitment: StrPath,
    trust: Trusted,
    *,
    predictions: Source = None,
    latest: Latest = None,
    id: Ids = "id",
    prediction: str = "prediction",
    score: str = "score",
) -> Verdict:
    """Decide whether a table of results is the custodian's, for these labels. The verdict's `results` list its scores.

    With `predictions`, the table must have scored exactly those, and only their scores are listed.
    """
    data = read_given(results)
    details: dict[str, object] = {}

    def judge(signed: SignedCommitment, custodians: list[Principal]) -> Iterator[Outcome]:
        table = open_results(data, custodians, results)
        if (table.commitment, table.version) != (signed.digest, signed.content.version):
            raise EvidenceError(
                f"The table is for version {table.version} ({table.commitment[:12]}) of the labels, not for {signed}."
            )
        entries = [entry for _, entry in table.ranked() if entry.scores]
        if predictions is None:
            yield BlindRegion("No submission was compared with its entry. Give one as --predictions.")
        else:
            with users_input():
                said = read_for(signed.content, table.view, predictions, id, prediction, score)
            digest = predictions_digest(said, table.view)
            if not (entries := [entry for entry in entries if entry.predictions == digest]):
                raise EvidenceError(f"The table has no score for these predictions on {signed}.")
        details.update(name=table.name, table=to_builtins(table))
        yield Claim("conclusion", "certified")
        yield Finding("evaluation", "results", "allow", f"the custodian scored {counted(len(entries), 'submission')}")
        rests_on = f"The custodian scored these predictions against the labels of {signed}."
        for entry in entries:
            for part, each in entry.scores.items():
                name, half = f"{entry.name}: {table.name}" + f", {part}" * (part != "all"), half_unit(each.decimals)
                yield Result(name, each.result, (each.result - half, each.result + half), ("certified",), rests_on)
        yield BlindRegion("The predictions are taken as given: they may have been made from the labels.")
        yield BlindRegion("The names, the parts and which submissions are listed are the custodian's word.")

    return appraise(commitment, trust, latest, judge, details)
