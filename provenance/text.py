"""Text from evidence, on its way to a reader."""

from collections.abc import Sequence

SHOWN = 5


def plain(text: str, *, lines: bool = False) -> str:
    """Spell out control characters, so that evidence cannot move the cursor or forge a line."""
    return "".join(
        char if char.isprintable() or (lines and char == "\n") else char.encode("unicode_escape").decode()
        for char in text
    )


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(texts: Sequence[str], total: int | None = None) -> str:
    """The first few, for a message."""
    more = (len(texts) if total is None else total) - SHOWN
    return ", ".join(repr(text[:60]) for text in texts[:SHOWN]) + (f" and {more:,} more" if more > 0 else "")
