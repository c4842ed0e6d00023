"""What checks yield, and the one decision that follows from it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from msgspec import to_builtins

from policies.decision import Decision, strictest
from policies.policy import CLAIMS, ClaimName
from verifier.core.card import card
from verifier.core.figures import KNOWN, Figure, coverage_text, interval_text, known_text, name_text, value_text

Contract: TypeAlias = Literal["policy", "chain", "input", "circuit", "execution", "evaluation", "audit"]
Status: TypeAlias = Literal["certified", "violated", "unverified"]
Basis: TypeAlias = Literal["recomputed", "fetched", "plausible", "signed", "certified"]
"""How something is known: the verifier worked it out again, the provider confirmed it, it fits the circuit and the
device's noise, it is the operator's word and nothing more, or a custodian worked it out from committed labels."""


@dataclass(frozen=True)
class Finding:
    """What one check found. A finding that allows says in a few words what held."""

    contract: Contract
    check: str
    decision: Decision
    message: str


@dataclass(frozen=True)
class BlindRegion:
    """Something that this evidence cannot show."""

    message: str


@dataclass(frozen=True)
class Claim:
    name: ClaimName
    status: Status


@dataclass(frozen=True)
class Result:
    """A number that the run declares, and how it is known."""

    name: str
    value: float
    interval: tuple[float, float] | None
    """Where the checks place the true value, or None if they do not bound it."""
    evidence: tuple[Basis, ...]
    rests_on: str
    """One plain sentence on what a reader must believe in order to believe the value."""
    best_of: int = 1
    """The evaluations from which the operator could choose it."""
    ideal: float | None = None
    """What the circuit gives with no noise, where the verifier worked that out."""
    witness: str | None = None
    """The bit string that has this value, with qubit 0 on the right."""


@dataclass(frozen=True)
class Stated:
    """A number from one of the operator's own steps. It is signed, and tied to nothing."""

    stage: str
    name: str
    value: float


@dataclass(frozen=True)
class PubEvidence:
    """One way in which a pub's result is known. Every finished pub is "signed"; a check that held adds another."""

    job: str
    pub: int
    basis: Basis


@dataclass(frozen=True)
class Comparison:
    """A value from a noisy device, beside the ideal circuit's and the band that is expected from that device."""

    name: str
    seen: float
    ideal: float
    band: tuple[float, float]
    status: Literal["plausible", "misfit", "powerless"]
    """It is `powerless` if junk would have fitted too, so that it is no evidence of the circuit."""

    def __str__(self) -> str:
        said = {"plausible": "plausible", "misfit": "outside the band", "powerless": "no evidence of the circuit"}
        figures = f"seen {self.seen:.4g}, ideal {self.ideal:.4g}, expected {self.band[0]:.4g} to {self.band[1]:.4g}"
        return f"{self.name}: {figures} ({said[self.status]})"


class Workings:
    """What a check worked out on its way, for a report to show. It has no part in the decision."""


Outcome: TypeAlias = Finding | BlindRegion | Claim | Result | Stated | PubEvidence | Comparison | Workings


@dataclass(frozen=True)
class Coverage:
    pubs: int
    checked: int
    """The pubs whose results are more than the operator's word."""

    def __str__(self) -> str:
        return coverage_text(self.pubs, self.checked)


@dataclass(frozen=True)
class Verdict:
    """The decision to allow, hold or block, with its findings, claims and blind regions."""

    decision: Decision
    self_attested: bool
    claims: dict[ClaimName, Status]
    findings: list[Finding]
    """Every reason to block or hold, the gravest first."""
    blind_regions: list[str]
    passed: list[Finding]
    results: list[Result]
    coverage: Coverage
    envelope: list[Comparison] = field(default_factory=list, kw_only=True)
    """Each declared result from a noisy device, and the most telling value of each job."""
    stated: list[Stated] = field(default_factory=list, kw_only=True)
    """The numbers from `run.attest`, which are the operator's word."""
    details: dict[str, Any] = field(default_factory=dict)
    """What was judged, as plain data: the run's id, or the items that changed."""

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields: dict[str, Any] = json.loads(json.dumps(to_builtins(self)))  # so that tuples are lists
        details: dict[str, Any] = fields.pop("details")
        return fields | details

    @property
    def has_labels(self) -> bool:
        """Whether the claims, which are about evaluation labels, have a subject."""
        said = self.details.get("overview")
        judged = any(finding.contract == "evaluation" for finding in (*self.findings, *self.passed))
        return judged or bool(said and said.metric) or set(self.claims.values()) != {"unverified"}

    @property
    def figures(self) -> list[Figure]:
        """Each number in words, with how it is known. The score and single values come before a curve's points."""
        found = [
            Figure(
                each.name[:100],
                value_text(each.value),
                interval_text(each.interval, of_rounding="certified" in each.evidence),
                known_text(each.evidence, each.best_of, allowed=bool(self)),
                bool(self) and each.evidence != ("signed",),
                each.rests_on,
            )
            for each in sorted(self.results, key=lambda each: ("certified" not in each.evidence, "[" in each.name))
        ]
        said = self.details.get("overview")
        if said and said.result is not None and not any("certified" in each.evidence for each in self.results):
            found.insert(0, Figure(said.name[:100], value_text(said.result), "", "reported, and not certified", False))
        word = f"{KNOWN['signed']}, which nothing checked"
        named = ((f"{each.stage}: {name_text(each.name)}", value_text(each.value)) for each in self.stated)
        return found + [Figure(name, value, "", word, False) for name, value in named]

    def __bool__(self) -> bool:
        return self.decision == "allow"

    def _repr_html_(self) -> str:
        """For a notebook."""
        findings = [(finding.decision, finding.contract, finding.message) for finding in self.findings]
        lists = {"blind region": self.blind_regions, "passed check": [finding.message for finding in self.passed]}
        claims, note = self.claims.items() if self.has_labels else (), "self-attested" * self.self_attested
        return card(self.decision, note, self.figures, str(self.coverage), findings, claims, lists)


def decide(outcomes: Iterable[Outcome], *, self_attested: bool = False, **details: object) -> Verdict:
    """The strictest finding decides. With nothing checked, nothing is allowed."""
    unique = list(dict.fromkeys(outcomes))
    findings = [outcome for outcome in unique if isinstance(outcome, Finding)]
    if not findings:
        findings = [Finding("policy", "checks", "hold", "No check applies to this evidence.")]
    against = sorted((f for f in findings if f.decision != "allow"), key=lambda f: f.decision != "block")
    # A reference certifies a result only if what led up to that result stands.
    grounded = all(finding.contract == "evaluation" for finding in against)
    failed = {(finding.contract, finding.check) for finding in against}
    pubs = [outcome for outcome in unique if isinstance(outcome, PubEvidence)]
    # Every check that reads a malformed record fails in the same words. The first of them says it.
    first = {(finding.decision, finding.message): finding for finding in reversed(against)}
    said = [finding for finding in against if first[finding.decision, finding.message] is finding]
    silent = {finding.contract for finding in against} - {finding.contract for finding in said}  # yet not sound
    claimed = [outcome for outcome in unique if isinstance(outcome, Claim)]
    claims = {name: _status(name, claimed, grounded) for name in CLAIMS}
    if against or claims["conclusion"] != "certified":
        unique = [each for each in unique if not (isinstance(each, Result) and "certified" in each.evidence)]
    return Verdict(
        strictest(finding.decision for finding in findings),
        self_attested,
        claims,
        said,
        [outcome.message for outcome in unique if isinstance(outcome, BlindRegion)],
        [f for f in findings if (f.contract, f.check) not in failed and f.contract not in silent],
        [outcome for outcome in unique if isinstance(outcome, Result)],
        Coverage(len({(p.job, p.pub) for p in pubs}), len({(p.job, p.pub) for p in pubs if p.basis != "signed"})),
        details,
        envelope=[outcome for outcome in unique if isinstance(outcome, Comparison)],
        stated=[outcome for outcome in unique if isinstance(outcome, Stated)],
    )


def covering(outcomes: Iterable[Outcome], pubs: Iterable[tuple[str, int]], basis: Basis) -> Iterator[Outcome]:
    """The outcomes of a check and then, only if it held, that each (job, pub) of `pubs` is known on that `basis`."""
    held = True
    for outcome in outcomes:
        held &= not isinstance(outcome, Finding) or outcome.decision == "allow"
        yield outcome
    if held:
        yield from (PubEvidence(job, pub, basis) for job, pub in pubs)


def _status(name: ClaimName, claimed: list[Claim], grounded: bool) -> Status:
    said = {claim.status for claim in claimed if claim.name == name}
    if "violated" in said:
        return "violated"
    undercut = any(Claim(weaker, "violated") in claimed for weaker in CLAIMS[: CLAIMS.index(name)])
    return "certified" if grounded and not undercut and said == {"certified"} else "unverified"
