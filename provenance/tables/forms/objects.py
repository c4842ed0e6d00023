"""JSON. Whatever its layout, it is read as one object for each row, so that its values have one spelling."""

import json
import shutil
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from provenance.errors import InputError, LimitError
from provenance.tables.engine import file_literal, identifier, literal, scratch_file, session
from provenance.tables.reading import Reading
from provenance.tables.table import Table, header_key

SUFFIXES = (".jsonl", ".ndjson", ".json")
KEY_ROWS = 10_000
"""How many objects are searched for the names of columns."""
NESTED_ROWS = 100
MAX_DEPTH = 8
MAX_ROW_KEYS = 100
"""An object with more keys than this is a map of ids, even if one of them is `id` or `label`."""
MAX_DOCUMENT_BYTES = 2**29

Row = dict[str, Any]


def from_json(path: Path, magic: bytes, suffix: str, how: Reading, expect: Sequence[str]) -> Table:
    if magic.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    plain, keeper = path, Table(str(path), [], "")
    if suffix not in SUFFIXES[:2] and (document := _lone_object(path)) is not None:
        with open(plain := scratch_file(keeper), "w", encoding="ascii") as lines:
            lines.writelines(json.dumps(row) + "\n" for row in _rows(document, path, how.table, expect))
    elif how.table:
        raise InputError(f"{path} is not one JSON object, so it takes no table name.")
    elif magic.startswith(BOM_UTF8):  # which DuckDB does not skip
        with open(path, "rb") as saved, open(plain := scratch_file(keeper), "wb") as copy:
            saved.seek(len(BOM_UTF8))
            shutil.copyfileobj(saved, copy)
    table = _from_objects(plain, str(path), [*how.filters, *expect])
    table.made_from = keeper
    return table


def _from_objects(path: Path, called: str, wanted: Sequence[str]) -> Table:
    options = f"{file_literal(path)}, format = 'auto', compression = 'uncompressed', hive_partitioning = false"
    with session(called) as cursor:
        objects = f"FROM read_json_objects({options})"
        head = cursor.execute(f"SELECT json_keys(json), json_type(json, '$.*') {objects} LIMIT {KEY_ROWS}").fetchall()
        deep = any("OBJECT" in kinds for _, kinds in head[:NESTED_ROWS])
        samples = cursor.execute(f"SELECT json {objects} LIMIT {NESTED_ROWS}").fetchall() if deep else []
    names = list(dict.fromkeys(key for keys, _ in head for key in keys or () if key))
    # One object of whole columns would pass for one row.
    if not names or (len(head) == 1 and set(head[0][1]) <= {"ARRAY", "OBJECT"}):
        raise InputError(f"Cannot read {called}: expected one JSON object for each row, or a map from id to label.")
    spelt: dict[str, str] = {}
    for name in names:
        if (other := spelt.setdefault(name.lower(), name)) != name:
            raise InputError(f"{called} has keys that differ only in letter case, {other!r} and {name!r}. Rename one.")
    try:
        nested = {".".join(keys): keys for (text,) in samples for keys in _paths(json.loads(text)) if keys[1:]}
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {called}: {error}.") from None
    columns = {name: identifier(name) for name in names}
    asked = set(map(header_key, wanted)) - set(map(header_key, names))
    for name, (top, *keys) in nested.items():
        if header_key(name) in asked and top:
            pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
            columns[name] = f"json_extract({identifier(top)}, {literal(pointer)})"
    types = ", ".join(f"{literal(name)}: 'JSON'" for name in names)
    # The number 7.0 is 7. The JSON of a string ends in a quote.
    text = "CASE WHEN suffix({0}, '.0') THEN left({0}, -2) ELSE {0} ->> '$' END AS c{1}"
    cells = ", ".join(text.format(column, position) for position, column in enumerate(columns.values()))
    scan = f"SELECT {cells} FROM read_json({options}, records = true, columns = {{{types}}})"
    table = Table(called, list(columns), scan)
    table.unread = list(nested)
    return table


def _paths(value: object, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, inner in value.items() if isinstance(value, dict) and len(above) < MAX_DEPTH else ():
        yield *above, key
        yield from _paths(inner, (*above, key))


def _lone_object(path: Path) -> Row | None:
    """The file's content, if it is one object. A fault in any other JSON is left to the reader of rows."""

    def unique(pairs: list[tuple[str, object]]) -> Row:
        if len(found := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"{path} repeats the key {key[:60]!r} in one object. Each item needs an id of its own.")
        return found

    with open(path, "rb") as stream:
        start = stream.read(2**20).removeprefix(BOM_UTF8).lstrip()
    if not start.startswith(b"{") or b"}\n{" in start or b"}\r\n{" in start:
        return None
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise LimitError(f"{path} is over the limit of {MAX_DOCUMENT_BYTES:,} bytes. Save it as JSON Lines.")
    try:
        document: Row = json.loads(path.read_text(encoding="utf-8-sig"), object_pairs_hook=unique)
    except InputError:
        raise
    except (ValueError, RecursionError):
        return None
    return document


def _rows(document: Row, path: Path, table: str | None, expect: Sequence[str]) -> Iterable[Row]:
    """The rows of a list under a key, of an object of columns, of a single row, or of a map from ids."""
    lists = [key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if table is not None and not isinstance(document.get(table), list | dict):
        raise InputError(f"{path} has no list or map under {table!r}. Its keys are {list(document)[:12]}.")
    if table is not None:
        inner = document[table]
        return inner if isinstance(inner, list) else _rows(inner, path, None, expect)
    tops = {header_key(part) for name in expect for part in (name, name.partition(".")[0])}
    if len(document) <= MAX_ROW_KEYS and (not expect or tops.intersection(map(header_key, document))):
        values = list(document.values())
        if all(isinstance(value, list) for value in values) and not lists:
            if len(lengths := set(map(len, values))) > 1:
                raise InputError(f"The columns of {path} must have one length; found {sorted(lengths)}.")
            return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
        if all(isinstance(value, dict) for value in values):  # as pandas writes a frame
            index = dict.fromkeys(key for value in values for key in value)
            return ({name: column.get(key) for name, column in document.items()} for key in index)
        if not lists:
            return [document]
    if lists:
        raise InputError(f"{path} has rows under the keys {lists[:12]}. Name the one to read with --table.")
    id, label = expect[0] if len(expect) == 2 else "id", expect[-1] if expect else "label"
    return ({id: key} | (value if isinstance(value, dict) else {label: value}) for key, value in document.items())
