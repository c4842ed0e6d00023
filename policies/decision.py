"""The three decisions, in their order: allow < hold < block."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

Decision: TypeAlias = Literal["allow", "hold", "block"]

ORDER: tuple[Decision, ...] = ("allow", "hold", "block")


def strictest(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=ORDER.index, default=ORDER[0])
