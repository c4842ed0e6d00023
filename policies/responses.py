"""P0 to P3: what follows from statistical evidence. None blocks, and none lifts another check's decision."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from policies.decision import Decision
from policies.regimes import BOUNDARIES, Boundary, Coverage
from provenance.errors import InputError

ResponseName: TypeAlias = Literal["P0", "P1", "P2", "P3"]
Rule: TypeAlias = Literal["union", "conformal"]


@dataclass(frozen=True)
class Response:
    name: ResponseName
    plain: str
    rule: Rule | None
    """The rule whose firing holds a batch."""
    needs_coverage: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.plain})"

    def gaps(self, coverage: Mapping[Boundary, Coverage]) -> list[Boundary]:
        """The boundaries for want of whose coverage every batch is held."""
        return [boundary for boundary in BOUNDARIES if self.needs_coverage and coverage[boundary] == "none"]

    def decide(self, fired: bool, coverage: Mapping[Boundary, Coverage]) -> Decision:
        return "hold" if (self.rule and fired) or self.gaps(coverage) else "allow"


RESPONSES: dict[ResponseName, Response] = {
    "P0": Response("P0", "serve-always", None),
    "P1": Response("P1", "any-sensor", "union"),
    "P2": Response("P2", "calibrated", "conformal"),
    "P3": Response("P3", "full-coverage", "conformal", needs_coverage=True),
}


def response_name(text: str) -> ResponseName:
    """The paper's name of a response, from that or its plain name in any letter case."""
    for name, response in RESPONSES.items():
        if text.strip().lower() in (name.lower(), response.plain):
            return name
    raise InputError(f"There is no response {text!r}. Choose from {', '.join(map(str, RESPONSES.values()))}.")
