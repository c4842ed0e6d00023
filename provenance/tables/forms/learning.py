"""The text formats of two learning tools: Weka's ARFF and LIBSVM's. Values stay text, as in any other file."""

import re
from collections.abc import Iterator
from pathlib import Path

from provenance.errors import InputError, LimitError
from provenance.tables.forms.grids import MAX_LINE_BYTES, from_rows
from provenance.tables.table import MAX_COLUMNS, Table

_NUMBER = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?"
_SPARSE_ROW = re.compile(rf"({_NUMBER}(?:,{_NUMBER})*+)?((?:(?:^|\s++)(?:qid|\d{{1,9}}):{_NUMBER})*+)\s*+(?:#.*)?")

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,%]*+)\s*+(,|%.*|$)""")
_ENTRY = re.compile(rf"""\s*+(\d{{1,9}})\s++({_QUOTED}|(?!['"])[^,]++)\s*+(?:,|$)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

Lines = Iterator[tuple[int, str]]


def form_of(path: Path, suffix: str) -> str | None:
    """By its suffix or its first lines, as LIBSVM's files mostly have none."""
    if suffix in (".arff", ".libsvm", ".svm", ".svmlight"):
        return "arff" if suffix == ".arff" else "libsvm"
    if suffix in (".csv", ".tsv"):
        return None
    with open(path, encoding="utf-8-sig", errors="replace") as stream:
        lines = [line.strip() for line in stream.read(MAX_LINE_BYTES // 8).split("\n", 200)[:200]]
    lines = [line for line in lines[:-1] or lines if line and line[0] not in "#%"]
    if lines and re.match(r"@relation\s", lines[0], re.IGNORECASE):
        return "arff"
    rows = list(map(_SPARSE_ROW.fullmatch, lines))
    return "libsvm" if all(rows) and any(row and row[1] and row[2] for row in rows) else None


def _lines(path: Path, comment: str) -> Lines:
    try:
        with open(path, encoding="utf-8-sig") as stream:
            for number, saved in enumerate(stream, 1):
                if (line := saved.strip()) and not line.startswith(comment):
                    yield number, line
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def from_libsvm(path: Path, features: bool) -> Table:
    """The columns are `label` and, with `features`, one for each index that the file uses."""

    def rows() -> Iterator[tuple[str, dict[str, str]]]:
        for number, line in _lines(path, "#"):
            if not (row := _SPARSE_ROW.fullmatch(line)):
                raise InputError(f"Cannot read {path}, line {number}: expected a label, then pairs such as 3:0.5.")
            if not row[1]:
                raise InputError(f"{path} has no label in line {number}.")
            yield row[1], dict(pair.split(":") for pair in row[2].split()) if features else {}

    used = {index for _, values in rows() for index in values} - {"qid"} if features else set()
    if len(used) > MAX_COLUMNS:
        raise LimitError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns.")
    indices = sorted(used, key=int)
    cells = ([label, *(values.get(index, "0") for index in indices)] for label, values in rows())
    return from_rows(str(path), ["label", *indices], cells)


def from_arff(path: Path) -> Table:
    lines, names, zeros = _lines(path, "%"), list[str](), list[str]()
    for number, line in lines:
        if line.lower().startswith("@data"):
            return from_rows(str(path), names, _arff_rows(path, lines, zeros))
        if (attribute := _ATTRIBUTE.fullmatch(line)) and not attribute[2].lower().startswith("relational"):
            names.append(_unquoted(attribute[1]))
            # A sparse row leaves out zeros, and the zero of a list of classes is the first of them.
            first = attribute[2].startswith("{") and _VALUE.match(attribute[2][1:].rpartition("}")[0])
            zeros.append(_unquoted(first[1]) if first else "0")
        elif line.startswith("@") and not line.lower().startswith("@relation"):
            raise InputError(f"Cannot read {path}, line {number}: expected an attribute that is not relational.")
    raise InputError(f"Cannot read {path} as ARFF: it has no @data line.")


def _arff_rows(path: Path, lines: Lines, zeros: list[str]) -> Iterator[list[str]]:
    for number, line in lines:
        row = _sparse(line, zeros) if line.startswith("{") else _dense(line)
        if row and row[len(zeros) :] and re.fullmatch(rf"(\{{{_NUMBER}\}})?", row[-1]):
            row.pop()  # the row's weight, or a comma at its end
        if row is None or len(row) != len(zeros):
            raise InputError(f"Cannot read {path}, line {number}: expected {len(zeros)} values, with commas between.")
        yield row


def _dense(line: str) -> list[str] | None:
    row, at = [], 0
    while value := _VALUE.match(line, at):
        row.append(_unquoted(value[1]))
        if value[2] != ",":
            return row
        at = value.end()
    return None


def _sparse(line: str, zeros: list[str]) -> list[str] | None:
    inner, closed, _ = re.sub(rf",\s*\{{{_NUMBER}\}}$", "", line)[1:].rpartition("}")
    row, at = list(zeros), 0
    while (entry := _ENTRY.match(inner, at)) and int(entry[1]) < len(row):
        row[int(entry[1])], at = _unquoted(entry[2]), entry.end()
    return row if closed and not inner[at:].strip() else None


def _unquoted(value: str) -> str:
    """A bare question mark is a missing value."""
    if value.startswith(("'", '"')):
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return "" if value.strip() == "?" else value.strip()
