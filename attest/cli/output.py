"""What every command shares on its way out: exit statuses, and text that stays text."""

EXIT_STATUS = {"allow": 0, "block": 1, "hold": 3}
FAILED = 2


def plain(text: str, *, lines: bool = False) -> str:
    """Spell out control characters, so that evidence cannot move the cursor or forge a line."""
    return "".join(
        char if char.isprintable() or (lines and char == "\n") else char.encode("unicode_escape").decode()
        for char in text
    )
