"""What a user can say about how a table is to be read."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

Source: TypeAlias = object
"""A path, a database URL, a data frame, a mapping from names to columns, a Reading of one of those, or a Table."""

Spelling: TypeAlias = Literal[1, 2]
"""The rules that turn values into text. Under 1, times, lists and float32 keep the text that their format gives."""
SPELLING: Spelling = 2


@dataclass(frozen=True, repr=False)  # a URL may hold a password
class Reading:
    """A source with its options. It can be given wherever a source can. None leaves a choice to the file."""

    source: Source
    table: str | None = None
    """A database's table, or a sheet."""
    query: str | None = None
    """SQL for a database."""
    header: bool | None = None
    """Whether a text file or sheet has a header. Without one, the columns are called 1, 2 and so on."""
    quotes: bool | None = None
    """Whether double quotes in a text file enclose cells, or are text like any other."""
    spelling: Spelling = SPELLING


def reading(source: Source, /, **options: Any) -> Reading:
    """`source` with those of the options that are not None."""
    known = source if isinstance(source, Reading) else Reading(source)
    return replace(known, **{name: value for name, value in options.items() if value is not None})
