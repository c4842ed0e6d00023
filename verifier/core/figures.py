"""A verdict's numbers in words, as the terminal, the report, the notebook and the summary all begin."""

import math
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import NamedTuple

from provenance.text import counted

DIGITS = 7
KNOWN = {
    "certified": "certified by the custodian of the labels",
    "recomputed": "recomputed by the verifier",
    "fetched": "confirmed by the provider",
    "plausible": "plausible for its device",
    "signed": "the operator's word",
}


class Figure(NamedTuple):
    name: str
    value: str
    interval: str
    """Empty where nothing bounds the value."""
    known: str
    checked: bool
    """Whether a reader may rely on it: it is more than the operator's word, and its run is allowed."""
    rests_on: str = ""

    def __str__(self) -> str:
        return f"{self.name} = {self.value}{f' ({self.interval})' if self.interval else ''}: {self.known}"


def name_text(name: str) -> str:
    """The operator chooses a metric's name, and could make it read as a checked result."""
    return name if re.fullmatch(r"[\w./@\[\]-]{1,60}", name) else repr(name[:60])


def value_text(value: float) -> str:
    return f"{value + 0.0:.{DIGITS}g}"


def interval_text(interval: tuple[float, float] | None, *, of_rounding: bool = False) -> str:
    """The ends are rounded outwards, so that what is printed holds what was checked."""
    if interval is None or not all(map(math.isfinite, (*interval, interval[1] - interval[0]))):
        return ""
    low, high = interval
    if low == high:
        return "exact"
    place = max(Decimal(high - low).adjusted() - 2, Decimal(max(abs(low), abs(high))).adjusted() + 1 - DIGITS)
    step = Decimal(1).scaleb(place)
    ends = (
        Decimal(repr(float(low))).quantize(step, ROUND_FLOOR),
        Decimal(repr(float(high))).quantize(step, ROUND_CEILING),
    )
    words = "{} to {} before rounding" if of_rounding else "interval {} to {}"
    return words.format(*(f"{float(end) + 0.0:.{DIGITS + 1}g}" for end in ends))


def known_text(evidence: tuple[str, ...], best_of: int, *, allowed: bool) -> str:
    said = " and ".join(words for basis, words in KNOWN.items() if basis in evidence)
    if not allowed and evidence != ("signed",):
        said = f"not to be relied on, as the run is not allowed (in itself, {said})"
    return said + f"; best of {best_of:,}" * (best_of > 1)


def coverage_text(pubs: int, checked: int) -> str:
    if not pubs:
        return ""
    rest = "" if checked == pubs else "; no check vouches for the rest" if checked else ""
    return f"{checked:,} of {counted(pubs, 'submitted circuit')} checked{rest}"
