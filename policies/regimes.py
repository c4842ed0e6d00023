"""Evidence regimes: what an auditor sees of a batch, in their order of refinement (the paper's section 3.2).

For two regimes, `a <= b` says that b refines a, and `a | b` is their join.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from provenance.errors import InputError

Part: TypeAlias = Literal["features", "predictions", "counts", "confusion", "labels", "references"]
Boundary: TypeAlias = Literal["feature", "prediction", "label"]
Coverage: TypeAlias = Literal["none", "statistical", "exact"]
RegimeName: TypeAlias = Literal["I_X", "I_XF", "I_Ym", "I_XFY", "I_XFY*"]

BOUNDARIES: tuple[Boundary, ...] = ("feature", "prediction", "label")


@dataclass(frozen=True)
class Regime:
    """A view of a batch, as its parts. `a <= b` where b refines a; `a | b` is the join, `a & b` the meet.

    Features, predictions (with their scores) and labels are seen row by row, in no order. Counts and
    confusion are the labels' aggregates. References are trusted copies of this batch's labels and predictions.
    """

    parts: frozenset[Part]

    def __contains__(self, part: Part) -> bool:
        return part in self.parts

    def __le__(self, other: "Regime") -> bool:
        return self.parts <= other.parts

    def __or__(self, other: "Regime") -> "Regime":
        return Regime(self.parts | other.parts)

    def __and__(self, other: "Regime") -> "Regime":
        return Regime(self.parts & other.parts)

    def __str__(self) -> str:
        named = {regime: str(name) for name, regime in REGIMES.items()} | {I_XFM: "I_XFM"}
        return named.get(self, " + ".join(sorted(self.parts)) or "nothing")

    @property
    def coverage(self) -> dict[Boundary, Coverage]:
        """Class counts alone do not cover the labels: a swap keeps them."""
        strength: Coverage = "exact" if "references" in self else "statistical"
        return {
            "feature": "statistical" if "features" in self else "none",
            "prediction": strength if "predictions" in self else "none",
            "label": strength if "confusion" in self else "none",
        }


NOTHING = Regime(frozenset())
I_X = Regime(frozenset({"features"}))
I_XF = Regime(I_X.parts | {"predictions"})
I_YM = Regime(frozenset({"counts"}))
I_M = Regime(I_YM.parts | {"confusion"})
I_XFM = I_XF | I_M
"""The most that a run folder shows, as it holds M and no item's label."""
I_XFY = Regime(I_XFM.parts | {"labels"})
TRUSTED = Regime(I_XFY.parts | {"references"})

REGIMES: dict[RegimeName, Regime] = {"I_X": I_X, "I_XF": I_XF, "I_Ym": I_YM, "I_XFY": I_XFY, "I_XFY*": TRUSTED}
PLAIN_NAMES: dict[RegimeName, str] = {
    "I_X": "features",
    "I_XF": "predictions",
    "I_Ym": "label-counts",
    "I_XFY": "joint",
    "I_XFY*": "trusted",
}


def regime_name(text: str) -> RegimeName:
    """The paper's name of a regime, from that or its plain name in any letter case."""
    for name, plain in PLAIN_NAMES.items():
        if text.strip().lower() in (name.lower(), plain):
            return name
    known = ", ".join(f"{plain} ({name})" for name, plain in PLAIN_NAMES.items())
    raise InputError(f"There is no regime {text!r}. Choose from {known}.")
