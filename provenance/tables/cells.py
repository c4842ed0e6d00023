"""One spelling for a value, whichever format held it."""

import re
import unicodedata
from decimal import Decimal

SPACE = " \t\r\n\u00a0\ufeff"
"""What is dropped from both ends of a cell."""

_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,30})(\.[0-9]{0,30})?([eE][+-][0-9]{1,2})?")


def cell_text(value: object) -> str:
    """A typed value as a CSV file would spell it. A missing one is empty, and 7.0 is 7."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or type(value).__name__ in ("NAType", "NaTType") or value != value:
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
