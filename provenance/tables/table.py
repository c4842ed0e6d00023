"""A table of text cells under named columns, whatever it was read from."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from provenance.errors import InputError, LimitError
from provenance.tables.cells import SPACE, canonical_label, gaps, spellings, time_text, whole_text
from provenance.tables.engine import literal, session
from provenance.tables.reading import SPELLING, Spelling
from provenance.text import some

if TYPE_CHECKING:
    from provenance.format.arrays import Floats

MAX_COLUMNS = 20_000
MIN_SUMMED = 4
MISSING = ("", "na", "n/a", "#n/a", "null", "none", "?")

USUAL = {
    "id": r"(^|[\W_])(id|idx|index|key|uid|uuid|guid|name|file|filename|path)$|id$",
    "label": r"label|class|target|categor|answer|truth|gold|outcome|^y($|_)",
    "prediction": r"pred|label|class|target|answer|output|^y($|_)",
    "score": r"score|prob|conf|logit|target",
}
"""What else the columns that qattest looks for are often called."""

_GROUPED = {
    mark: rf"[+-]?[1-9][0-9]{{0,2}}({re.escape(mark)}[0-9]{{3}})+({re.escape(point)}[0-9]+)?"
    for mark, point in (",.", ".,")
}
_SPACED = re.compile(r"[+-]?[1-9][0-9]{0,2}([ '\u2019\u00a0\u202f][0-9]{3})+([.,][0-9]+)?")
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_PLAIN_NUMBERS = "If it marks thousands, say so with --thousands. Otherwise save numbers with a decimal point."


def header_key(name: str) -> str:
    return " ".join(name.strip(SPACE).casefold().split())


class Table:
    """Made by `read_table`. Rows count from 1 below the header; wholly empty rows are not rows."""

    def __init__(self, name: str, header: Sequence[str], scan: str, *, ordered: bool = True) -> None:
        """`scan` is a query with one text column for each of `header`, called c0, c1 and so on."""
        if len(header) > MAX_COLUMNS:
            raise LimitError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns.")
        self.name = name
        """For messages. It never holds a password."""
        self.ordered = ordered
        """Whether the rows have an order of their own, which those of a database table do not."""
        self.scan = scan
        self.made_from: object = None
        """The owner of a scratch file that `scan` reads, if that is not this table."""
        self.spelling: Spelling = SPELLING
        self.header_assumed = False
        """Whether the header is a row of a grid that the user did not say it was."""
        self.semicolons = False
        """Whether they part the cells, as they do where a comma marks decimals."""
        self.float32: set[int] = set()
        """The columns whose text is that of a float32 made wider, by position."""
        self.doubts: dict[int, str] = {}
        """For each column that has two readings, what to tell a user who needs it."""
        self.unread: Sequence[str] = ()
        """Nested fields and other arrays, which are columns once they are named."""
        self.thousands: str | None = None
        """The mark between thousands, if the user said which it is."""
        self._header = [cell.strip(SPACE) for cell in header]
        self.names = _unique(self._header)
        """The headers, trimmed. A repeated one is numbered, as `Length (1)` and `Length (2)`."""
        self._positions = {name: position for position, name in enumerate(self.names)}

    def __len__(self) -> int:
        with session(self.name) as cursor:
            return int(cursor.execute(f"SELECT count(*) FROM {self.rows}").fetchall()[0][0])

    @property
    def rows(self) -> str:
        """The rows that are not empty, in SQL."""
        if len(self.names) == 1:  # here an empty row is an empty cell, unless nothing follows it
            numbered = f"(SELECT c0, row_number() OVER () AS n FROM ({self.scan}))"
            return f"(SELECT c0 FROM {numbered} WHERE n <= (SELECT max(n) FROM {numbered} WHERE c0 <> '') ORDER BY n)"
        cells = ", ".join(f"c{position}" for position in range(len(self.names)))
        filled = f"CASE WHEN c0 >= '!' AND c0 < '~' THEN true ELSE trim(concat({cells}), {literal(SPACE)}) <> '' END"
        return f"(SELECT * FROM ({self.scan}) WHERE {filled})"

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def find(self, name: str, advice: str = "") -> str:
        """The entry of `names` that `name` means, in any letter case. `advice` is for a user if there is none."""
        matches = [name] if name in self._positions else self._matches(name)
        if len(matches) > 1:
            raise InputError(f"{self.name} has more than one column {name!r}. Name one of {matches}.")
        if not matches:
            known = self._likeliest(header_key(name))
            shown = ", ".join(repr(name[:40]) for name in known[:12]) + (", ..." if known[12:] else "")
            raise InputError(f"{self.name} has no column {name!r}. Its header has {shown}. {advice}".strip())
        return matches[0]

    def _likeliest(self, key: str) -> list[str]:
        """The names of the columns, with those first that could be meant by `key`."""
        names = list(dict.fromkeys([*self.names, *self.unread]))
        close = difflib.get_close_matches(key, [header_key(name)[:80] for name in names], cutoff=0.7)
        usual = re.compile(USUAL.get(key, re.escape(key)))
        return sorted(names, key=lambda name: (header_key(name) not in close, not usual.search(header_key(name))))

    def keep(self, column: str, values: Sequence[str]) -> None:
        """Drop the rows whose cell in `column` is none of `values`. They are compared as labels are."""
        cell = self.value(column)
        with session(self.name) as cursor:
            found = [text for (text,) in cursor.execute(f"SELECT DISTINCT {cell} FROM {self.rows}").fetchall()]
        kept = []
        for value in values:
            wanted = canonical_label(value)
            if not (same := [text for text in found if canonical_label(text) == wanted]):
                raise InputError(f"No row of {self.name} has {value!r} in {column!r}. It has {some(sorted(found))}.")
            kept += same
        self.scan = f"SELECT * FROM ({self.scan}) WHERE {cell} IN ({', '.join(map(literal, kept))})"
        self.name += f" ({column}={' or '.join(values)})"

    def _matches(self, name: str) -> list[str]:
        pairs = zip(self.names, self._header, strict=True)
        return [unique for unique, cell in pairs if header_key(name) in (header_key(unique), header_key(cell))]

    def cell(self, column: str) -> str:
        """A column's trimmed text, as an SQL expression over `rows`."""
        position = self._positions[self.find(column)]
        if position in self.doubts:
            raise InputError(self.doubts[position])
        return f"coalesce({_trimmed(f'c{position}')}, '')"

    def value(self, column: str) -> str:
        """Like `cell`, for ids and labels: a time or a float32 has the text that it has in every other format."""
        cell = self.cell(column)
        if self.spelling == 1:
            return cell
        position = self._positions[self.find(column)]
        if position in self.float32:
            return f"CASE WHEN contains({cell}, '.') THEN {cell}::FLOAT::VARCHAR ELSE {cell} END"
        timed = f"WHEN contains(c{position}, ':') THEN {time_text(cell)}"
        plain = f"WHEN regexp_full_match(c{position}, '[A-Za-z0-9_-]+') THEN c{position}"  # most are, and need nothing
        return f"CASE {plain} {timed} WHEN contains(c{position}, '.0') THEN {whole_text(cell)} ELSE {cell} END"

    def text(self, column: str) -> list[str]:
        """A column as trimmed text. A missing cell is empty."""
        return self.select(self.cell(column))

    def select(self, expression: str) -> list[str]:
        with session(self.name) as cursor:
            return [row[0] for row in cursor.execute(f"SELECT {expression} FROM {self.rows}").fetchall()]

    def labels(self, column: str) -> list[str]:
        """A column as canonical labels. A gap is an error, as it would pass for a class."""
        cells = self.select(self.value(column))
        spelling = spellings(set(cells), self.spelling, self.thousands)
        labels = [spelling[cell] for cell in cells]
        if missing := gaps(set(spelling.values())):
            row, label = next(pair for pair in enumerate(labels, 1) if pair[1] in missing)
            raise InputError(
                f"{self.name}, row {row}: {column!r} is empty{f' ({label})' if label else ''}. Fill it in."
            )
        return labels

    def numbers(self, columns: Sequence[str]) -> "Floats":
        """A matrix with one column for each of `columns`. A missing cell is NaN; infinities are kept."""
        import numpy as np

        if not columns:
            return np.empty((len(self), 0))
        cells = ", ".join(f"c{self._positions[self.find(column)]}" for column in columns)
        gap = f"lower(trim(coalesce(x, ''), {literal(SPACE)})) IN ({', '.join(map(literal, MISSING))})"
        number = f"coalesce(try_cast(x AS DOUBLE), CASE WHEN {gap} THEN 'nan'::DOUBLE END)"
        with session(self.name) as cursor:
            query = f"SELECT {number} AS number FROM (SELECT unnest([{cells}]) AS x FROM {self.rows})"
            parsed = cursor.execute(query).fetchnumpy()["number"].reshape(-1, len(columns))
        values, unread = np.array(parsed, dtype=np.float64), np.ma.getmaskarray(parsed)
        for position in np.flatnonzero(unread.any(axis=0) | (self.thousands == ".")).tolist():
            values[:, position] = self._with_commas(columns[position])
        if self.spelling > 1 and not self.thousands and (self.semicolons or unread.any()):
            self._check_points([columns[position] for position in np.flatnonzero(~unread.any(axis=0)).tolist()])
        if self.spelling > 1 and _ends_in_sums(values):
            raise InputError(
                f"The last row of {self.name} holds the sums of the rows above it. "
                "Remove it or, if it is an item, move it up."
            )
        return values

    def _check_points(self, columns: Sequence[str]) -> None:
        """Where commas may mark decimals, 13.000 is read only if some other number shows that points do."""
        doubt = None
        for column in columns:
            for row, cell in enumerate(self.text(column), 1):
                if "." in cell and not re.fullmatch(_THOUSANDS, cell):
                    return
                if "." in cell and not doubt:
                    doubt = f"row {row}: the point of {cell!r} in column {column!r}"
        if doubt:
            raise InputError(f"{self.name}, {doubt} could mark decimals or thousands. {_PLAIN_NUMBERS}")

    def _ungrouped(self, cells: list[str]) -> list[str]:
        """Without separators of thousands, where one of the numbers, such as 1,200.5, can be read no other way."""
        if self.spelling == 1:
            return cells
        cells = [re.sub(r"[^0-9.,+-]", "", cell) if _SPACED.fullmatch(cell) else cell for cell in cells]
        for mark, grouped in _GROUPED.items():
            marked = [cell for cell in cells if mark in cell]
            other = "." if mark == "," else ","
            shown = any(cell.count(mark) > 1 or other in cell for cell in marked) or any(
                other in cell and not re.fullmatch(_GROUPED[other], cell) for cell in cells
            )
            certain = mark == self.thousands if self.thousands else shown
            if certain and all(re.fullmatch(grouped, cell) for cell in marked):
                return [cell.replace(mark, "").replace(",", ".") for cell in cells]
        return cells

    def _with_commas(self, column: str) -> list[float]:
        """A column with decimal commas, provided that they cannot be separators of thousands."""
        cells, values = self._ungrouped(self.text(column)), []
        for row, cell in enumerate(cells, 1):
            try:
                values.append(
                    float("nan" if cell.lower() in MISSING else cell.replace(",", ".").replace("\u2212", "-"))
                )
            except ValueError:
                raise InputError(
                    f"{self.name}, row {row}: {cell[:40]!r} in column {column!r} is not a number."
                ) from None
        commas = [(row, cell) for row, cell in enumerate(cells, 1) if "," in cell]
        doubtful = self.thousands != "." and all(re.fullmatch(_THOUSANDS, cell) for _, cell in commas)
        if commas and (doubtful or any("." in cell for cell in cells)):
            raise InputError(
                f"{self.name}, row {commas[0][0]}: the comma of {commas[0][1]!r} in column {column!r} could mark "
                f"decimals or thousands. {_PLAIN_NUMBERS}"
            )
        return values


def _ends_in_sums(values: "Floats") -> bool:
    """As under a spreadsheet's columns. Sums of a few small numbers could be chance, and do not count."""
    import numpy as np

    if len(values) <= MIN_SUMMED:
        return False
    filled = np.isfinite(values[-1])
    above, last = np.nan_to_num(values[:-1, filled], posinf=0, neginf=0), values[-1, filled]
    # A total is often saved as it is shown, rounded.
    sums = np.isclose(above.sum(axis=0), last, rtol=1e-3, atol=0) | (above.sum(axis=0).round(2) == last)
    telling = (np.count_nonzero(above, axis=0) >= MIN_SUMMED) & (np.abs(last) > 2 * np.abs(above).max(axis=0))
    return bool(sums.all() and telling.any())


def _trimmed(cell: str) -> str:
    # Trimming decodes every character, so it is kept for the few cells that may need it.
    ends = " OR ".join(f"suffix({cell}, {literal(space)})" for space in SPACE)
    plain = f"{cell} >= '!' AND {cell} < '~' AND NOT ({ends})"
    return f"nfc_normalize(CASE WHEN {plain} THEN {cell} ELSE trim({cell}, {literal(SPACE)}) END)"


def _unique(header: list[str]) -> list[str]:
    total = Counter(header)
    names: dict[str, None] = {}
    for cell in header:
        name, number = cell, 0
        while name in names or not name or total[name] > (name == cell):
            number += 1
            name = f"{cell} ({number})".strip()
        names[name] = None
    return list(names)
