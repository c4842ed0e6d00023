"""What a user can say about how a table is to be read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from provenance.errors import InputError

Source: TypeAlias = object
"""A path, a database URL, a data frame, a mapping from names to columns, a Reading of one of those, or a Table."""

Spelling: TypeAlias = Literal[1, 2]
"""The rules that turn values into text. Under 1, times, lists and float32 keep the text that their format gives."""
SPELLING: Spelling = 2

FORMS = ("text", "spaces", "json", "arff", "libsvm", "shards", "classes")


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
    where: str | Sequence[str] = ()
    """Which rows to keep, each condition as `split=test`. Conditions on one column are alternatives."""
    form: str | None = None
    """One of `FORMS`, for a file or folder whose name and content do not settle it."""
    thousands: str | None = None
    """The mark between thousands in numbers, a comma or a point, where no number shows which it is."""

    @property
    def filters(self) -> dict[str, list[str]]:
        """The values that `where` allows in each column."""
        allowed: dict[str, list[str]] = {}
        for condition in [self.where] if isinstance(self.where, str) else self.where:
            column, equals, value = condition.partition("=")
            if not (equals and column.strip()) or column.endswith(("!", "<", ">")):
                raise InputError(f"A filter is COLUMN=VALUE, such as split=test; found {condition[:60]!r}.")
            allowed.setdefault(column.strip().casefold(), []).append(value)
        return allowed


def reading(source: Source, /, **options: Any) -> Reading:
    """`source` with those of the options that are not None."""
    known = source if isinstance(source, Reading) else Reading(source)
    return replace(known, **{name: value for name, value in options.items() if value is not None})
