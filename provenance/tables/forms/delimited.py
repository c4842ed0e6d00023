"""Delimited text. `_Text.rows` defines what a file says; DuckDB loads a file directly only if it is plain."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from provenance.errors import InputError, MalformedTableError
from provenance.tables.cells import SPACE
from provenance.tables.forms.grids import MAX_LINE_BYTES, from_rows, scan
from provenance.tables.headers import HEAD_ROWS, Rows, find_header, named_row
from provenance.tables.reading import Reading
from provenance.tables.table import Table

SEPARATORS = ",;\t|"
SAY_WHICH = "Give --quotes if they enclose cells or --no-quotes if they are text, or save the table as Parquet."

_BLANK_LINE = re.compile(rb"\n[ \t]++(\r?\n|\Z)")


def from_text(path: Path, how: Reading, expect: Sequence[str]) -> Table:
    # DuckDB's own sniffer may take data for a title or a comment and drop it, so the dialect is settled here.
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as stream:
        lines = io.StringIO(stream.read(MAX_LINE_BYTES), newline="").readlines()[:HEAD_ROWS]
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not UTF-8 text, nor another form of table that qattest reads. Save it as UTF-8.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    quotes = how.quotes is not False
    grids = {separator: list(_split(lines, separator, quotes)) for separator in SEPARATORS}
    separator = max(grids, key=lambda separator: _fit(grids[separator], () if how.header is False else expect))
    if how.form == "spaces" or (how.form != "text" and not _fit(grids[separator], ())[1]):
        grids[" "] = list(_split((line.rstrip() for line in lines), " ", quotes))
        if how.form == "spaces" or _is_spaced(grids[separator], grids[" "], how.header, expect):
            header, skip = find_header(grids[" "], expect, str(path), how.header)
            return from_rows(str(path), header, _Text(path, " ", skip, len(header)).rows(quotes))
    header, skip = find_header(grids[separator], expect, str(path), how.header)
    text = _Text(path, separator, skip, len(header))
    line_end, plain = _survey(path, separator)
    doubts: dict[int, str] = {}
    if how.quotes is None and not plain:
        # Whatever put the header in quotes treats the other rows alike.
        as_saved = list(_split(lines, separator, False))[skip - 1 : skip] if skip else []
        if not any(cell.startswith('"') for row in as_saved for cell in row):
            quotes, doubts = text.weigh_quotes()
    # Commitments of spelling 1 hold what DuckDB made of stray spaces and quotes.
    if line_end and (plain or (how.spelling == 1 and _well_quoted(lines, separator, skip))):
        table = Table(str(path), header, scan(path, separator, line_end, skip, len(header), quotes=quotes))
    else:
        table = from_rows(str(path), header, text.rows(quotes))
    table.semicolons = separator == ";"
    table.doubts = doubts if how.spelling > 1 else {}
    return table


@dataclass(frozen=True)
class _Text:
    path: Path
    separator: str
    skip: int
    width: int

    def rows(self, quotes: bool) -> Iterator[list[str]]:
        with open(self.path, encoding="utf-8-sig", newline="") as stream:
            counter = itertools.count(1)
            lines = (line for line, _ in zip(stream, counter, strict=False))
            try:
                list(itertools.islice(_split(lines, self.separator, quotes), self.skip))
                for row in _split(lines, self.separator, quotes, strict=True):
                    if len(row) != self.width:
                        if "".join(row[self.width :] or row).strip(SPACE):
                            raise csv.Error(f"expected {self.width} columns, found {len(row)}")
                        row = row[: self.width] if row[self.width :] else [""] * self.width
                    yield row
            except csv.Error as error:
                hint = "" if "columns" in str(error) else " If its quotes are text, give --no-quotes."
                raise MalformedTableError(
                    f"Cannot read {self.path}, line {next(counter) - 1}: {error}.{hint}"
                ) from None
            except UnicodeDecodeError:
                raise InputError(f"{self.path} is not UTF-8 text. Save it as UTF-8.") from None

    def weigh_quotes(self) -> tuple[bool, dict[int, str]]:
        """Whether quotes enclose cells, and the complaint about each column that the other reading would change."""
        literal = self._count(quotes=False)
        if literal is None:
            return True, {}
        quoted = self._count(quotes=True)
        if quoted is None:
            return self.separator != "\t", {}  # many tab-separated files have no quoting; any other is just broken
        if quoted != literal:
            raise InputError(
                f"{self.path} has {quoted:,} rows or {literal:,}, depending on what its quotes mean. {SAY_WHICH}"
            )
        if self.separator != "\t":
            return True, {}
        # A program quotes every cell of a column, or only those that need it.
        needless: dict[int, str] = {}
        bare = set()
        for row in self.rows(quotes=False):
            for position, cell in enumerate(row):
                if cell.startswith('"') and cell.count('"') == 2:
                    needless.setdefault(position, cell)
                elif cell and not cell.startswith('"'):
                    bare.add(position)
        complaint = "The quotes of {} in {} could be part of the text. " + SAY_WHICH
        return True, {at: complaint.format(cell[:60], self.path) for at, cell in needless.items() if at in bare}

    def _count(self, quotes: bool) -> int | None:
        try:
            return sum(1 for row in self.rows(quotes) if any(row))
        except MalformedTableError:
            return None


def _split(lines: Iterable[str], separator: str, quotes: bool, *, strict: bool = False) -> Iterator[list[str]]:
    if quotes and strict:  # which would refuse spaces after a closing quote
        padded = re.compile(rf'(?<=[^"{separator}])("(?:"")*+) +(?=[{separator}]|\r?$)')
        lines = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
    return csv.reader(
        lines, delimiter=separator, skipinitialspace=True, strict=strict, quotechar='"' if quotes else None
    )


def _fit(rows: Rows, expect: Sequence[str]) -> tuple[bool, int, int]:
    """A separator fits if it yields the expected header, and then by how many rows it cuts alike."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return named_row(rows, expect) is not None, count, width


def _is_spaced(whole: Rows, words: Rows, header: bool | None, expect: Sequence[str]) -> bool:
    """Whether spaces part the cells. A single column of names such as `sea lion` stays whole, if it is all we need."""
    widths = {len(row) for row in words if row}
    if header is False:
        return max(widths, default=0) > 1 and (set(expect) != {"1"} if expect else len(widths) == 1)
    if named_row(whole, expect) is not None:
        return False
    return named_row(words, expect) is not None or (len(widths) == 1 and min(widths) > 1)


def _well_quoted(lines: list[str], separator: str, rows: int) -> bool:
    """Past a title such as `"Final" labels`, DuckDB would skip rows of data too."""
    try:
        list(itertools.islice(_split(lines, separator, True, strict=True), rows))
    except csv.Error:
        return False
    return True


def _survey(path: Path, separator: str) -> tuple[str | None, bool]:
    """The file's one line end as DuckDB spells it, or None for mixed ends or a line of spaces; and if it is plain.

    In a plain file each quote opens or closes a whole cell within one line. With tabs, there is no quote at all.
    """
    cell = re.compile(rf'"(?<![^{separator}\n]")[^"\r\n]*+"(?![^{separator}\r\n])'.encode())
    feeds = returns = pairs = 0
    regular = plain = True
    with open(path, "rb") as stream:
        while chunk := stream.read(2**22) + stream.readline(MAX_LINE_BYTES):
            regular = regular and not (chunk.startswith((b" ", b"\t")) or _BLANK_LINE.search(chunk))
            plain = plain and (b'"' not in chunk or (separator != "\t" and b'"' not in cell.sub(b"", chunk)))
            feeds += chunk.count(b"\n")
            if b"\r" in chunk:
                returns, pairs = returns + chunk.count(b"\r"), pairs + chunk.count(b"\r\n")
    line_end = "\\n" if not returns else "\\r\\n" if feeds == returns == pairs else None
    return line_end if regular else None, plain
