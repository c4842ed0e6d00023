"""Checking disclosed items against the public commitment."""

import os
from collections.abc import Iterator

from provenance.errors import EvidenceError
from provenance.files import StrPath
from provenance.format.records import decode
from provenance.labels.records import Disclosure
from provenance.labels.salts import leaf
from provenance.merkle import groups_include, includes, leaf_hash
from provenance.text import counted
from verifier.core.commitments import SignedCommitment
from verifier.core.verdict import BlindRegion, Finding, Outcome, Verdict
from verifier.labels.appraisal import appraise
from verifier.reading.commitments import Latest, read_given
from verifier.reading.trust import Trusted


def verify_proofs(proofs: StrPath, commitment: StrPath, trust: Trusted, *, latest: Latest = None) -> Verdict:
    """Check disclosed labels against a commitment. If all hold, `details["labels"]` has them by id."""
    data = read_given(proofs)
    details: dict[str, object] = {"labels": {}}

    def judge(signed: SignedCommitment, _: object) -> Iterator[Outcome]:
        disclosure = decode(data, Disclosure, os.fspath(proofs))
        if disclosure.commitment != signed.digest:
            raise EvidenceError(f"The proofs are for commitment {disclosure.commitment[:12]}, not for {signed}.")
        root, labels = bytes.fromhex(signed.content.root), dict[str, str]()
        shows = includes if signed.content.format == 1 else groups_include
        for proof in disclosure.proofs:
            hashed = leaf_hash(leaf(proof.salt, proof.id, proof.label))
            if not shows(root, signed.content.items, proof.index, hashed, proof.path):
                raise EvidenceError(f"The proof for item {proof.id[:60]!r} does not lead to the root of {signed}.")
            if labels.setdefault(proof.id, proof.label) != proof.label:
                raise EvidenceError(f"The commitment gives item {proof.id[:60]!r} two labels.")
        details["labels"] = labels
        yield Finding("evaluation", "proofs", "allow", f"{counted(len(labels), 'label is', 'labels are')} in {signed}")
        yield BlindRegion(
            f"The proofs cover {len(labels):,} of {counted(signed.content.items, 'item')}, and no result."
        )

    return appraise(commitment, trust, latest, judge, details)
