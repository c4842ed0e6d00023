"""One spelling for a value, whichever format held it."""

import ast
import contextlib
import json
import re
import unicodedata
import warnings
from collections.abc import Collection
from decimal import Decimal

from provenance.tables.reading import Spelling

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


def spellings(cells: Collection[str], spelling: Spelling, thousands: str | None = None) -> dict[str, str]:
    """The label of each of a column's cells. `1,0` is 1 only if all are like it, as it could also list two classes."""
    commas = all(re.fullmatch(r"-?[0-9]+,0", cell) for cell in cells)
    labels = {cell: canonical_label(cell.replace(",", ".") if commas else cell) for cell in cells}
    if spelling > 1 and thousands:
        mark, point = (",", ".") if thousands == "," else (".", ",")
        number = re.compile(rf"-?([1-9][0-9]{{0,2}}(\{mark}[0-9]{{3}})+|[0-9]+)(\{point}[0-9]+)?")
        plain = str.maketrans({mark: "", point: "."})
        labels |= {c: canonical_label(text.translate(plain)) for c in cells if number.fullmatch(text := c.strip(SPACE))}
    if spelling > 1:
        labels |= {cell: _list_text(label) for cell, label in labels.items() if label[:1] + label[-1:] == "[]"}
    return labels


def _list_text(text: str) -> str:
    """A list as JSON or Python writes it, in compact JSON. Its order counts. Any other text stays as it is."""
    for parse in (json.loads, ast.literal_eval):
        with (
            contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            if isinstance(value := parse(text), list):
                return json.dumps(_whole(value), ensure_ascii=False, separators=(",", ":"))
    return text


def _whole(value: object) -> object:
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def key_text(cell: str) -> str:
    """In SQL, one text for an id or a label: 1001.0 is 1001, and a time is as `time_text` has it."""
    return f"CASE WHEN contains({cell}, ':') THEN {time_text(cell)} ELSE {whole_text(cell)} END"


def whole_text(cell: str) -> str:
    """In SQL, a whole number without the `.0` that a column of floats gives it."""
    return rf"CASE WHEN suffix({cell}, '.0') THEN regexp_replace({cell}, '^(0|-?[1-9]\d*)\.0$', '\1') ELSE {cell} END"


def time_text(cell: str) -> str:
    """In SQL, one text for each ISO 8601 time: in UTC if it has a zone, and a date if it is midnight and has none."""
    clock = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d"
    zone = r"(Z|[+-]\d\d(:?\d\d){0,2})"
    # The fraction stays text, as a cast would drop nanoseconds.
    whole = rf"regexp_replace(regexp_replace({cell}, '\.\d+', ''), '^({clock})([Z+-]|$)', '\1:00\2')"
    fraction = rf"regexp_extract({cell}, '\.\d*[1-9]')"
    zoned = f"timezone('UTC', try_cast({whole} AS TIMESTAMPTZ))::VARCHAR || {fraction} || '+00:00'"
    local = f"regexp_replace(try_cast({whole} AS TIMESTAMP)::VARCHAR || {fraction}, ' 00:00:00$', '')"
    time = rf"{clock}(:\d\d(\.\d+)?)?"
    return (
        f"CASE WHEN strlen({cell}) < 16 OR NOT contains({cell}, ':') THEN {cell} "
        f"WHEN regexp_full_match({cell}, '{time}') THEN coalesce({local}, {cell}) "
        f"WHEN regexp_full_match({cell}, '{time}{zone}') THEN coalesce({zoned}, {cell}) ELSE {cell} END"
    )
