"""From whatever a user names, to a table."""

import os
import re
import shutil
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from provenance.errors import InputError
from provenance.tables import delimited, grids
from provenance.tables.engine import file_literal, identifier, literal, scratch_file, session
from provenance.tables.reading import Reading, Source, Spelling, reading
from provenance.tables.table import Table

SPREADSHEETS = (".xlsx", ".xlsm")
JSON = (".jsonl", ".ndjson", ".json")
KEY_ROWS = 10_000
"""How many JSON objects are searched for the names of columns."""


def read_table(
    source: Source, *, table: str | None = None, query: str | None = None, expect: Sequence[str] = ()
) -> Table:
    """Read a file, a `sqlite:///` or `postgresql://` URL, a data frame, or a mapping from names to columns.

    `table` names a database table or a sheet; `query` is SQL for a database. `expect` names columns that
    the header has, which tells it from any title above it.
    """
    how = reading(source, table=table, query=query)
    if how.table and how.query:
        raise InputError("Give a table or a query, not both.")
    if isinstance(how.source, Table):
        return how.source
    if isinstance(how.source, str | os.PathLike):
        found = _from_location(os.fspath(how.source), how, expect)
    else:
        found = _from_columns(how.source, how)
    found.spelling = how.spelling
    return found


def _from_location(location: str, how: Reading, expect: Sequence[str]) -> Table:
    if url := re.match(r"([a-z][a-z0-9]+)(?:[+:]\w+)?://(.*)", location, re.IGNORECASE | re.DOTALL):
        if url[1].lower() in ("postgres", "postgresql"):
            from provenance.tables.databases import from_postgres

            return from_postgres(f"postgresql://{url[2]}", how.table, how.query)
        if url[1].lower() != "sqlite":
            raise InputError(f"Cannot read a {url[1]} URL. Give a file, sqlite:///FILE or postgresql://HOST/DATABASE.")
        location = url[2].removeprefix("/")
    return _from_file(Path(location), how, expect)


def _from_file(path: Path, how: Reading, expect: Sequence[str]) -> Table:
    table, query = how.table, how.query
    if not os.path.isfile(path):
        if re.search(r"password\s*=|:.*@", str(path)):
            raise InputError("The store is no file, nor a URL like postgresql://USER@HOST/DATABASE.")
        raise InputError(f"Cannot read {path}: {'it is not a plain file' if os.path.exists(path) else 'no such file'}.")
    try:
        with open(path, "rb") as stream:
            magic = stream.read(16)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if magic == b"SQLite format 3\0":
        from provenance.tables.databases import from_sqlite

        return from_sqlite(path, table, query)
    suffix = path.suffix.lower()
    if query or (table and suffix not in SPREADSHEETS):
        raise InputError(f"{path} is not a database, so it takes no {'query' if query else 'table name'}.")
    if suffix in SPREADSHEETS:
        grid = grids.from_spreadsheet(path, how, expect)
    elif suffix == ".parquet" or magic.startswith(b"PAR1\x15"):
        return _from_parquet(path, how.spelling)
    elif suffix in JSON:
        return _from_json(path, magic)
    else:
        grid = delimited.from_text(path, how, expect)
    grid.header_assumed = how.header is None
    return grid


def _from_parquet(path: Path, spelling: Spelling) -> Table:
    scan = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
    with session(str(path)) as cursor:
        columns = [row[:2] for row in cursor.execute(f"DESCRIBE SELECT * FROM {scan}").fetchall()]
    cells = [f"{_as_text(identifier(name), kind, spelling)} AS c{i}" for i, (name, kind) in enumerate(columns)]
    table = Table(str(path), [name for name, _ in columns], f"SELECT {', '.join(cells)} FROM {scan}")
    table.float32 = {position for position, (_, kind) in enumerate(columns) if kind == "FLOAT"}
    return table


def _as_text(column: str, kind: str, spelling: Spelling) -> str:
    """`cell_text`, in SQL."""
    if spelling > 1 and kind == "TIMESTAMP WITH TIME ZONE":
        return f"timezone('UTC', {column})::VARCHAR || '+00'"
    if spelling > 1 and kind.endswith("]"):
        shortest = f"::{kind.replace('FLOAT', 'VARCHAR')}::{kind.replace('FLOAT', 'DOUBLE')}"
        return f"to_json({column}{shortest if kind.startswith('FLOAT') else ''})::VARCHAR"
    if kind == "BLOB":
        return f"coalesce(try(decode({column})), {column}::VARCHAR)"
    if not re.fullmatch(r"FLOAT|DOUBLE|DECIMAL\(.*\)", kind):
        return f"{column}::VARCHAR"
    whole = f"abs({column}) < {2**53} AND {column} = trunc({column})"
    exact = f"{column}::DOUBLE" if kind == "FLOAT" else column
    return f"CASE WHEN {whole} THEN {column}::BIGINT::VARCHAR WHEN NOT isnan({column}) THEN {exact}::VARCHAR END"


def _from_json(path: Path, magic: bytes) -> Table:
    if magic.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    plain, keeper = path, Table(str(path), [], "")
    if magic.startswith(BOM_UTF8):  # which DuckDB does not skip
        with open(path, "rb") as saved, open(plain := scratch_file(keeper), "wb") as copy:
            saved.seek(len(BOM_UTF8))
            shutil.copyfileobj(saved, copy)
    options = f"{file_literal(plain)}, format = 'auto', compression = 'uncompressed', hive_partitioning = false"
    with session(str(path)) as cursor:
        head = cursor.execute(
            f"SELECT json_keys(json), json_type(json, '$.*') FROM read_json_objects({options}) LIMIT {KEY_ROWS}"
        ).fetchall()
    names = list(dict.fromkeys(key for keys, _ in head for key in keys or () if key))
    # One object of whole columns would pass for one row.
    if not names or (len(head) == 1 and set(head[0][1]) <= {"ARRAY", "OBJECT"}):
        raise InputError(f"Cannot read {path}: expected one JSON object for each row.")
    types = ", ".join(f"{literal(name)}: 'JSON'" for name in names)
    # The number 7.0 is 7. The JSON of a string ends in a quote.
    text = "CASE WHEN suffix({0}, '.0') THEN left({0}, -2) ELSE {0} ->> '$' END AS c{1}"
    cells = ", ".join(text.format(identifier(name), position) for position, name in enumerate(names))
    table = Table(str(path), names, f"SELECT {cells} FROM read_json({options}, records = true, columns = {{{types}}})")
    table.made_from = keeper
    return table


def _from_columns(source: Any, how: Reading) -> Table:
    if isinstance(source, Mapping) or hasattr(source, "iloc"):
        pairs = list(source.items())
        if getattr(getattr(source, "index", None), "name", None) not in (None, *(name for name, _ in pairs)):
            pairs.append((source.index.name, source.index))
    elif hasattr(source, "columns"):
        pairs = [(name, source[name]) for name in getattr(source, "column_names", source.columns)]
    else:
        raise InputError(f"A table is a path, a URL, a data frame or a dict of columns; found {type(source).__name__}.")
    columns = [_values(name, column, how.spelling) for name, column in pairs]
    if len(lengths := set(map(len, columns))) > 1:
        raise InputError(f"The columns of a table have one length; found {sorted(lengths)}.")
    table = grids.from_rows("the table", [str(name) for name, _ in pairs], zip(*columns, strict=True))
    table.float32 = {position for position, (_, column) in enumerate(pairs) if _is_float32(column)}
    return table


def _is_float32(column: Any) -> bool:
    if isinstance(column, list | tuple):
        return all(type(value).__name__ == "float32" for value in column)
    return str(getattr(column, "dtype", getattr(column, "type", ""))).lower() in ("float32", "float", "float[pyarrow]")


def _values(name: object, column: Any, spelling: Spelling) -> list[object]:
    if (
        isinstance(column, str | bytes | Mapping | set)
        or not hasattr(column, "__iter__")
        or getattr(column, "ndim", 1) != 1
    ):
        raise InputError(f"Column {name!r} must be a sequence with one value for each row.")
    if spelling > 1 and type(column).__name__ == "ndarray" and column.dtype.kind == "M":
        return list(map(_plain, column))  # tolist would give a count of nanoseconds
    for method in ("to_pylist", "tolist"):
        if hasattr(column, method):
            column = getattr(column, method)()
    if spelling > 1:
        column = (_plain(value) if hasattr(value, "dtype") else value for value in column)
    return [value.item() if getattr(value, "ndim", None) == 0 else value for value in column]


def _plain(value: Any) -> object:
    """A NumPy time as its text, and an array as a list. NumPy's own text leaves out the middle of a long one."""
    if str(value.dtype).startswith("datetime64") and not value.ndim:
        return None if value != value else str(value)
    if value.ndim != 1:
        return value
    return (value.astype(str).astype(float) if value.dtype == "float32" else value).tolist()
