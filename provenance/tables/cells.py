"""One spelling for a value, whichever format held it."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal

SPACE = " \t\r\n\u00a0\ufeff"
"""What is dropped from both ends of a cell."""

NO_VALUE = ("", "NaN", "<NA>", "\\N", "#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
"""What programs write where they have no value."""
GAPS = ("nan", "na", "n/a", "null", "none")

_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,30})(\.[0-9]{0,30})?([eE][+-][0-9]{1,2})?")


def cell_text(value: object) -> str:
    """A typed value as a CSV file would spell it. A missing one is empty, and 7.0 is 7."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if not hasattr(value, "__len__") and value != value:  # a cell may hold an array, which has no truth value
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal) and -(2**53) < value < 2**53 and value == int(value):
        return str(int(value))
    return str(value)


def canonical_label(value: object) -> str:
    """The text of a label. `1`, `1.0` and ` 1` are one label, as are `True` and `true`; `01` is another."""
    text = unicodedata.normalize("NFC", cell_text(value).strip(SPACE))
    if _NUMBER.fullmatch(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return text.lower() if text.lower() in ("true", "false") else text


def gaps(labels: Collection[str]) -> set[str]:
    """Those of a column's canonical labels that stand for no value. Among names, NA or None may be a class."""
    words = {label for label in labels if not label.lstrip("-").isdigit()}
    numbered = words != set(labels) and all(word.lower() in GAPS or word in NO_VALUE for word in words)
    return words if numbered else words.intersection(NO_VALUE)


def inert(cell: str, mark: str) -> str:
    """Text that a spreadsheet would run as a formula gets `mark` before it."""
    return mark + cell if cell.startswith(tuple("=+-@")) and not re.fullmatch(r"-[0-9.]+", cell) else cell


def spellings(cells: Collection[str]) -> dict[str, str]:
    """The label of each of a column's cells. `1,0` is 1 only if all are like it, as it could also list two classes."""
    commas = all(re.fullmatch(r"-?[0-9]+,0", cell) for cell in cells)
    return {cell: canonical_label(cell.replace(",", ".") if commas else cell) for cell in cells}
