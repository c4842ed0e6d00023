"""Tables that come as rows of cells: those that other readers yield, and spreadsheets."""

import csv
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from provenance.errors import InputError, LimitError
from provenance.tables.cells import cell_text
from provenance.tables.engine import file_literal, literal, scratch_file
from provenance.tables.headers import HEAD_ROWS, find_header, named_row
from provenance.tables.reading import Reading
from provenance.tables.table import Table, header_key

MAX_LINE_BYTES = 2**21
MAX_SHEET_BYTES = 2**29
MAX_SHEET_CELLS = 20_000_000

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]++)([0-9]{1,12})["'][^<>]*+(?<!/)>\s*+<(?!/)""")


def from_rows(name: str, header: Sequence[str], rows: Iterable[Iterable[object]], *, ordered: bool = True) -> Table:
    """Typed rows, by way of a private file, so that memory does not grow with their number."""
    if not header:
        raise InputError(f"{name} has no columns.")
    table = Table(name, header, "", ordered=ordered)
    path = scratch_file(table)
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        csv.writer(stream, quoting=csv.QUOTE_ALL).writerows(map(cell_text, row) for row in rows)
    table.scan = scan(path, ",", "\\r\\n", 0, len(header))
    return table


def scan(path: Path, separator: str, line_end: str, skip: int, width: int, *, quotes: bool = True) -> str:
    quote = literal('"' if quotes else "")
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width))
    return (
        f"SELECT * FROM read_csv({file_literal(path)}, auto_detect = false, header = false, skip = {skip}, "
        f"delim = {literal(separator)}, quote = {quote}, escape = {quote}, columns = {{{columns}}}, "
        f"new_line = '{line_end}', compression = 'none', hive_partitioning = false, max_line_size = {MAX_LINE_BYTES})"
    )


def from_spreadsheet(path: Path, how: Reading, expect: Sequence[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    sheet = how.table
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
    fitting = [title for title in heads if named_row(heads[title], expect) is not None] or list(heads)
    if len(fitting) != 1:
        raise InputError(f"{path} has the sheets {known}. Name the one that holds the table, with --table.")
    header, skip = find_header(heads[fitting[0]], expect, str(path), how.header)
    return from_rows(str(path), header, sheets[fitting[0]][skip:])


def _check_size(path: Path) -> None:
    """The reader fills the whole rectangle that a sheet's filled cells span, however few they are."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_BYTES:
            raise LimitError(f"{path} unpacks to more than the limit of {MAX_SHEET_BYTES:,} bytes. Save it as CSV.")
        for member in archive.namelist():
            data = archive.read(member) if "worksheets/" in member else b""
            letters, height = b"", 0
            for cell in _FILLED_CELL.finditer(data):
                if (len(cell[1]), cell[1]) > (len(letters), letters):
                    letters = cell[1]
                height = max(height, int(cell[2]))
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
            if width * height > MAX_SHEET_CELLS:
                raise LimitError(f"A sheet of {path} spans more than the limit of {MAX_SHEET_CELLS:,} cells.")
