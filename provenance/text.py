"""Text from evidence, on its way to a reader."""


def plain(text: str, *, lines: bool = False) -> str:
    """Spell out control characters, so that evidence cannot move the cursor or forge a line."""
    return "".join(
        char if char.isprintable() or (lines and char == "\n") else char.encode("unicode_escape").decode()
        for char in text
    )
