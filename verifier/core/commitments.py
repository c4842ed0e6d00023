"""A custodian's commitment to labels, and their table of results, authenticated."""

from collections.abc import Sequence
from dataclasses import dataclass

from policies.signers import Principal
from provenance.labels.records import COMMITMENT_PREDICATE, Commitment
from provenance.labels.results import RESULTS_PREDICATE, Results
from verifier.core.signatures import open_statement


@dataclass(frozen=True)
class SignedCommitment:
    content: Commitment
    digest: str
    signer: Principal

    @property
    def lineage(self) -> list[str]:
        return [*(version.digest for version in self.content.earlier), self.digest]

    @property
    def details(self) -> dict[str, object]:
        return {"commitment": self.digest, "version": self.content.version, "items": self.content.items}

    def __str__(self) -> str:
        return f"version {self.content.version} ({self.digest[:12]})"


def open_commitment(data: bytes, trusted: Sequence[Principal], what: object) -> SignedCommitment:
    signed = open_statement(data, trusted, COMMITMENT_PREDICATE, Commitment, str(what), about="opening")
    return SignedCommitment(signed.content.predicate, signed.digest, signed.signer)


def open_results(data: bytes, trusted: Sequence[Principal], what: object) -> Results:
    return open_statement(data, trusted, RESULTS_PREDICATE, Results, str(what), about="commitment").content.predicate
