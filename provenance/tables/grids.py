"""Tables that are a grid of cells with a header somewhere near the top: delimited text and spreadsheets."""

import csv
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from provenance.errors import InputError, LimitError
from provenance.tables.cells import SPACE, cell_text
from provenance.tables.engine import file_literal, literal, scratch_file
from provenance.tables.table import Table, header_key

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
HEAD_ROWS = 100
MAX_LINE_BYTES = 2**21
MAX_SHEET_BYTES = 2**29
MAX_SHEET_CELLS = 20_000_000

_BLANK_LINE = re.compile(rb"\n[ \t]++(\r?\n|\Z)")

Rows = Sequence[Sequence[str]]


def from_rows(name: str, header: Sequence[str], rows: Iterable[Iterable[object]], *, ordered: bool = True) -> Table:
    """Typed rows, by way of a private file, so that memory does not grow with their number."""
    if not header:
        raise InputError(f"{name} has no columns.")
    table = Table(name, header, "", ordered=ordered)
    path = scratch_file(table)
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        csv.writer(stream, quoting=csv.QUOTE_ALL).writerows(map(cell_text, row) for row in rows)
    table.scan = _scan(path, ",", "\\r\\n", 0, len(header))
    return table


def from_text(path: Path, expect: Sequence[str]) -> Table:
    # DuckDB's own sniffer may take data for a title or a comment and drop it. With a stated dialect it
    # reads every row below the header, or fails.
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as stream:
        lines = io.StringIO(stream.read(MAX_LINE_BYTES), newline="").readlines()[:HEAD_ROWS]
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8, or give it its format's suffix.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    grids = {separator: list(_split(lines, separator)) for separator in SEPARATORS}
    separator = max(grids, key=lambda separator: _fit(grids[separator], expect))
    rows = grids[separator]
    top = _header_row(rows, expect, str(path))
    header = rows[top]
    if _well_quoted(lines, separator, top + 1) and (line_end := _line_end(path)):
        return Table(str(path), header, _scan(path, separator, line_end, top + 1, len(header)))
    return from_rows(str(path), header, _ragged_rows(path, separator, top + 1, len(header)))


def _well_quoted(lines: list[str], separator: str, rows: int) -> bool:
    """Past a title such as `"Final" labels`, DuckDB would skip rows of data too."""
    try:
        list(itertools.islice(_split(lines, separator, strict=True), rows))
    except csv.Error:
        return False
    return True


def _line_end(path: Path) -> str | None:
    """The file's one line end, as DuckDB spells it. None for mixed ends or a line of spaces, which it refuses."""
    feeds = returns = pairs = 0
    with open(path, "rb") as stream:
        while chunk := stream.read(2**22) + stream.readline(MAX_LINE_BYTES):
            if chunk.startswith((b" ", b"\t")) or _BLANK_LINE.search(chunk):
                return None
            feeds += chunk.count(b"\n")
            if b"\r" in chunk:
                returns, pairs = returns + chunk.count(b"\r"), pairs + chunk.count(b"\r\n")
    return "\\n" if not returns else "\\r\\n" if feeds == returns == pairs else None


def _ragged_rows(path: Path, separator: str, skip: int, width: int) -> Iterator[list[str]]:
    with open(path, encoding="utf-8-sig", newline="") as stream:
        head, body = _split(stream, separator), _split(stream, separator, strict=True)
        try:
            list(itertools.islice(head, skip))
            for row in body:
                if not any(cell.strip(SPACE) for cell in row):
                    row = [""] * width
                if len(row) != width:
                    raise csv.Error(f"expected {width} columns, found {len(row)}")
                yield row
        except csv.Error as error:
            raise InputError(f"Cannot read {path}, line {head.line_num + body.line_num}: {error}.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _split(lines: Iterable[str], separator: str, *, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(rows: Rows, expect: Sequence[str]) -> tuple[bool, int, int]:
    """A separator fits if it yields the expected header, and then by how many rows it cuts alike."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return _named_row(rows, expect) is not None, count, width


def _named_row(rows: Rows, expect: Sequence[str]) -> int | None:
    wanted = set(map(header_key, expect))
    found = [index for index, row in enumerate(rows) if wanted and wanted <= set(map(header_key, row))]
    return found[0] if found else None


def _header_row(rows: Rows, expect: Sequence[str], name: str) -> int:
    """The first row with the expected names, or else the first that is too full to be a title."""
    if (named := _named_row(rows, expect)) is not None:
        return named
    filled = [sum(bool(cell.strip(SPACE)) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty, or has no header in its first {HEAD_ROWS} lines.")
    usual = max(Counter(filter(None, filled)).items(), key=lambda pair: pair[::-1])[0]
    # pandas leaves the header of its index empty, which in a table of two columns looks like a title.
    return next(i for i, n in enumerate(filled) if 2 * n > usual or (n and usual == len(rows[i]) and not rows[i][0]))


def _scan(path: Path, separator: str, line_end: str, skip: int, width: int) -> str:
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width))
    return (
        f"SELECT * FROM read_csv({file_literal(path)}, auto_detect = false, header = false, skip = {skip}, "
        f"delim = {literal(separator)}, quote = '\"', escape = '\"', columns = {{{columns}}}, "
        f"new_line = '{line_end}', compression = 'none', hive_partitioning = false, max_line_size = {MAX_LINE_BYTES})"
    )


def from_spreadsheet(path: Path, sheet: str | None, expect: Sequence[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            titles = [title for title in book.sheet_names if sheet is None or header_key(title) == header_key(sheet)]
            read = ((title, book.get_sheet_by_name(title, load_merged_cells=False).to_python()) for title in titles)
            sheets = {title: rows for title, rows in read if rows}
            known = book.sheet_names
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} as a spreadsheet: {error}.") from None
    heads = {title: [list(map(cell_text, row)) for row in rows[:HEAD_ROWS]] for title, rows in sheets.items()}
    fitting = [title for title in heads if _named_row(heads[title], expect) is not None] or list(heads)
    if len(fitting) != 1:
        raise InputError(f"{path} has the sheets {known}. Name the one that holds the table, with --table.")
    head = heads[fitting[0]]
    top = _header_row(head, expect, str(path))
    return from_rows(str(path), head[top], sheets[fitting[0]][top + 1 :])


def _check_size(path: Path) -> None:
    """The reader fills the whole rectangle that a sheet's cells span, however few they are."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_BYTES:
            raise LimitError(f"{path} unpacks to more than the limit of {MAX_SHEET_BYTES:,} bytes. Save it as CSV.")
        for member in archive.namelist():
            data = archive.read(member) if "worksheets/" in member else b""
            letters = max(set(re.findall(rb" r=[\"']([A-Z]+)[0-9]", data)), key=lambda x: (len(x), x), default=b"")
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
            height = max(map(int, re.findall(rb"row r=[\"']([0-9]{1,12})", data)), default=0)
            if width * height > MAX_SHEET_CELLS:
                raise LimitError(f"A sheet of {path} spans more than the limit of {MAX_SHEET_CELLS:,} cells.")
