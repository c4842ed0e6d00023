"""Where the header of a grid of cells is, and whether there is one."""

import re
from collections import Counter
from collections.abc import Sequence

from provenance.errors import InputError
from provenance.tables.cells import SPACE
from provenance.tables.table import MISSING, header_key

HEAD_ROWS = 100
USUAL_NAMES = frozenset(("id", "label", "prediction", "score"))
SAY_WHICH = "Say which with --header or --no-header (the columns are then 1, 2 and so on, as in --id 1 --label 2)."

Rows = Sequence[Sequence[str]]

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?")


def find_header(rows: Rows, expect: Sequence[str], name: str, header: bool | None) -> tuple[Sequence[str], int]:
    """The names of the columns, and the number of rows before the data."""
    filled = [sum(bool(cell.strip(SPACE)) for cell in row) for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty, or has no header in its first {HEAD_ROWS} lines.")
    if header is False:
        return [str(number + 1) for number in range(len(rows[list(map(bool, filled)).index(True)]))], 0
    if (top := named_row(rows, expect)) is None:
        usual = max(Counter(filter(None, filled)).items(), key=lambda pair: pair[::-1])[0]
        # The first row that is too full to be a title. pandas leaves the header of its index empty, which in a table
        # of two columns looks like one.
        top = next(i for i, n in enumerate(filled) if 2 * n > usual or (n and usual == len(rows[i]) and not rows[i][0]))
    if header is None:
        _check_header(rows, top, name, expect)
    return rows[top], top + 1


def named_row(rows: Rows, expect: Sequence[str]) -> int | None:
    wanted = set(map(header_key, expect))
    return next((index for index, row in enumerate(rows) if wanted and wanted <= set(map(header_key, row))), None)


def _check_header(rows: Rows, top: int, name: str, expect: Sequence[str]) -> None:
    """Refuse to take a row of data for a header or a title, as nothing would show that it was lost."""
    header = list(map(header_key, rows[top]))
    below = [row for row in rows[top + 1 :] if len(row) == len(header)]
    columns = [set(map(_shape, column)) - {""} for column in zip(*below, strict=True)]
    if not columns:
        return

    def alike(row: Sequence[str]) -> list[bool]:
        return [_shape(cell) in shapes for cell, shapes in zip(row, columns, strict=True)]

    def stands_out(row: Sequence[str]) -> bool:
        """Whether it has a word over a column of numbers, or of numbered names."""
        pairs = zip(map(_shape, row), columns, strict=True)
        return any(cell and "0" not in cell and len(shapes) == 1 and "0" in min(shapes) for cell, shapes in pairs)

    for number, row in enumerate(rows[:top], 1):
        if len(row) == len(header) and sum(alike(row)) >= min(2, len(row)) and not stands_out(row):
            raise InputError(
                f"Row {number} of {name} looks like data, but stands above the header in row {top + 1}. "
                "Move the header to the top, or give --header to skip what is above it, or --no-header."
            )
    numbered = header[:2] == ["0", "1"] and any("." in row[0] for row in below)  # as pandas names an array's columns
    doubtful = any(alike(header)) and not stands_out(header)
    if not expect:  # no name from the user says that this row is the header
        words_alone = not any("0" in shapes for shapes in columns) and not stands_out(header)
        doubtful = doubtful or words_alone or any("." in cell and _shape(cell) == "0" for cell in header)
    if doubtful and not (numbered or USUAL_NAMES.intersection(header)):
        raise InputError(f"Row {top + 1} of {name} could be a header or data. {SAY_WHICH}")


def _shape(cell: str) -> str:
    """A cell with 0 for each number in it. A gap is empty."""
    key = header_key(cell[:200])
    return "" if key in (*MISSING, "nan") else _NUMBER.sub("0", key) if re.search(r"\d|^-?inf$", key) else key
