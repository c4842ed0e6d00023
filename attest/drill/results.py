"""What a drill measured, with each allowed fraud put down to its cause."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from policies.decision import Decision
from policies.explain import Explanation
from provenance.format.records import Printable

if TYPE_CHECKING:
    from attest.drill.plan import Exercise
    from attest.drill.trials import Judged

Outcome: TypeAlias = Literal["passed", "false alarm", "caught", "missed", "blind", "false allow", "skipped"]

MEANINGS: dict[Outcome, str] = {
    "caught": "held or blocked every time",
    "missed": "the evidence shows it, but a statistical test let it pass",
    "blind": "the evidence cannot show it, however many batches are seen",
    "false allow": "the policy promises to catch it exactly: a fault in qattest",
    "passed": "an honest control, allowed",
    "false alarm": "an honest control, held or blocked",
}


@dataclass(frozen=True)
class Tally:
    trials: int
    allowed: int
    held: int
    blocked: int
    material: int
    """Frauds that moved the result by more than the policy's materiality."""
    material_allowed: int
    blind: int
    missed: int
    false_allows: int
    """These three split the allowed frauds by the policy's coverage of each: none, statistical or exact."""
    outcome: Outcome
    """Where some are blind and some missed, the commoner."""

    @property
    def summary(self) -> str:
        """Such as `missed 2/5`."""
        stopped = self.held + self.blocked
        counts = {"caught": stopped, "false alarm": stopped, "passed": self.allowed, "false allow": self.false_allows}
        if self.outcome in counts:
            return f"{self.outcome} {counts[self.outcome]}/{self.trials}"
        causes = [
            f"{cause} {count}/{self.trials}"
            for cause, count in (("blind", self.blind), ("missed", self.missed))
            if count
        ]
        return ", ".join(causes) or "no change"


@dataclass(frozen=True)
class Cell(Tally):
    strength: float | None


@dataclass(frozen=True)
class Row(Tally):
    intervention: str
    target: str
    honest: bool
    """A control that should pass."""
    checks: dict[str, int]
    """How many trials each check held or blocked."""
    notes: list[str]
    """Why it was skipped, or why an honest control was not allowed."""
    strengths: list[Cell]

    @classmethod
    def of(cls, exercise: "Exercise", judged: "Sequence[tuple[float | None, Judged]]", policy: Explanation) -> Self:
        def tally(trials: "list[Judged]") -> dict[str, Any]:
            return vars(_tally(trials, exercise.honest, policy))

        trials = [each for _, each in judged]
        findings = [each.verdict.findings for each in trials]
        checks = Counter(name for found in findings for name in {f"{f.contract}.{f.check}" for f in found})
        # What is said of a fraud stays out, as it could tell of labels.
        notes = [found[0].message for found in findings if found and exercise.honest]
        if not trials:
            idle = "it does not fit these jobs" if exercise.target == "jobs" else "it can change nothing in this run"
            notes = [exercise.skipped or idle]
        return cls(
            **tally(trials),
            intervention=exercise.name,
            target=exercise.target,
            honest=exercise.honest,
            checks=dict(sorted(checks.items(), key=lambda pair: (-pair[1], pair[0]))),
            notes=list(dict.fromkeys(notes)),
            strengths=[
                Cell(**tally([each for at, each in judged if at == strength]), strength=strength)
                for strength in (exercise.strengths if trials else ())
            ],
        )


def _tally(trials: "list[Judged]", honest: bool, policy: Explanation) -> Tally:
    decisions = Counter(each.verdict.decision for each in trials)
    served = [each for each in trials if each.verdict and not honest]
    causes = Counter(policy.coverage(*each.threats) for each in served)
    gravest: list[tuple[Outcome, object]] = [
        ("skipped", not trials),
        ("false alarm", honest and decisions["allow"] < len(trials)),
        ("passed", honest),
        ("false allow", causes["exact"]),
        ("blind", causes["none"] > causes["statistical"]),
        ("missed", causes["statistical"]),
        ("caught", True),
    ]
    return Tally(
        trials=len(trials),
        allowed=decisions["allow"],
        held=decisions["hold"],
        blocked=decisions["block"],
        material=sum(each.material for each in trials),
        material_allowed=sum(each.material for each in served),
        blind=causes["none"],
        missed=causes["statistical"],
        false_allows=causes["exact"],
        outcome=next(outcome for outcome, found in gravest if found),
    )


@dataclass(frozen=True)
class Drill(Printable):
    """The results of a drill, with a row for each intervention."""

    run_id: str
    seed: int
    rows: list[Row]
    notes: list[str]
    """Where the copies differ from the real thing."""
    policy: Explanation
    """Of the policy that the copies met."""

    def __getitem__(self, intervention: str) -> Row:
        return {row.intervention: row for row in self.rows}[intervention]

    @property
    def decision(self) -> Decision:
        """Of the drill itself: blind regions and misses are its findings, and fail nothing."""
        if any(row.false_allows or (row.honest and row.blocked) for row in self.rows):
            return "block"
        return "hold" if any(row.honest and row.held for row in self.rows) else "allow"

    @property
    def headline(self) -> str:
        frauds = [row for row in self.rows if not row.honest]
        counted = ("trials", "allowed", "material", "material_allowed", "blind", "missed")
        total = {name: sum(getattr(row, name) for row in frauds) for name in counted}
        if not total["trials"]:
            return "No fraud could be tried on this run."
        if not self["clean"].allowed:
            return "This drill shows nothing, as the policy does not allow the honest run either."
        if not total["allowed"]:
            return "The policy stopped every fraud: {trials} of {trials}.".format(**total)
        names = ", ".join(row.intervention for row in frauds if row.allowed)
        text = (
            "{allowed} of {trials} frauds were allowed ({blind} in blind regions, {missed} statistical misses), "
            "{material_allowed} of {material} material ones: {names}."
        )
        return text.format(**total, names=names)

    @property
    def warnings(self) -> list[str]:
        said = [
            f"False allow: {row.intervention} is allowed. Please report it." for row in self.rows if row.false_allows
        ]
        refused: dict[str, list[str]] = {}
        for row in self.rows:
            for note in row.notes if row.outcome == "false alarm" else ():
                refused.setdefault(note, []).append(row.intervention)
        said += [f"An honest control was not allowed ({', '.join(names)}): {note}" for note, names in refused.items()]
        if not self["clean"].allowed:
            said.append("As the clean copy is not allowed either, a fraud that is stopped here shows nothing.")
        return said

    @property
    def remarks(self) -> list[str]:
        """The notes, and what was skipped."""
        skipped: dict[str, list[str]] = {}
        for row in self.rows:
            if not row.trials:
                skipped.setdefault(row.notes[0], []).append(row.intervention)
        return [*(f"Skipped, as {why}: {', '.join(names)}." for why, names in skipped.items()), *self.notes]

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields = super().to_dict()
        rows = [{"intervention": row["intervention"], "honest": row["honest"], **row} for row in fields["rows"]]
        return fields | {"rows": rows, "warnings": self.warnings}

    def html(self) -> str:
        """One page that needs no network."""
        from verifier.toolkit import render_page

        return render_page("drill.html", "attest", style=STYLE, drill=self, meanings=MEANINGS)


STYLE = """
.heat td[class] { text-align: left; padding: 6px 10px; }
.heat small { font-weight: 400; opacity: .85; margin-right: 6px; }
.heat .blind-cell {
  color: var(--block); background: repeating-linear-gradient(135deg, var(--block-wash) 0 6px, var(--card) 6px 9px);
}
#counts td:first-child { white-space: nowrap; }
.key { margin-top: 10px; }
.key b { color: var(--ink); }
"""
