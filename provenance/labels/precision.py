"""How finely a result is published. Each digit of it is a digit that chosen predictions can spend on labels."""

import math
from typing import Annotated

from msgspec import Meta

from provenance.errors import UsageError

MIN_DECIMALS = 4
MAX_DECIMALS = 15

Decimals = Annotated[int, Meta(ge=-308, le=MAX_DECIMALS)]


def rounded(result: float, items: int, decimals: int | None = None, *, error: bool = False) -> tuple[float, int]:
    """The result to publish, and its decimals: by default enough to show one item's share, and a digit more.

    From 10 up, each digit before the point costs a decimal. Otherwise one huge prediction would buy more digits.
    An `error` has the labels' own unit, which may be tiny, so each zero after its point earns one.
    """
    if decimals is None:
        decimals = max(MIN_DECIMALS, len(str(items - 1)) + 1) - math.floor(math.log10(max(abs(result), 1)))
        if error and 0 < result < 0.1:
            decimals = min(decimals - math.floor(math.log10(result)) - 1, MAX_DECIMALS)
    elif not 0 <= decimals <= MAX_DECIMALS:
        raise UsageError(f"A result is published to between 0 and {MAX_DECIMALS} decimals; found {decimals}.")
    return round(result, decimals) + 0.0, decimals


def half_unit(decimals: int | None) -> float:
    """How far the exact result may lie from the published one."""
    return 0.0 if decimals is None else 0.5 * 10.0**-decimals


def shown(result: float, decimals: int | None) -> str:
    return f"{result:.10g}" if decimals is None or abs(result) >= 1e15 else f"{result:.{max(decimals, 0)}f}"
