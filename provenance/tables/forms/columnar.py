"""Parquet and Arrow, whose columns have types."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from provenance.errors import InputError
from provenance.tables.engine import file_literal, identifier, scratch_file, session
from provenance.tables.reading import Spelling
from provenance.tables.table import Table, header_key

ARROW_FILE, ARROW_STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"


def from_parquet(path: Path, spelling: Spelling, wanted: Sequence[str]) -> Table:
    """A field of a struct is a column if it is `wanted`, by a name such as `meta.label`."""
    scan = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
    with session(str(path)) as cursor:
        relation = cursor.sql(f"FROM {scan}")
        typed = list(zip(relation.columns, relation.types, strict=True))
    columns = [(name, identifier(name), str(kind)) for name, kind in typed]
    nested = [field for name, kind in typed for field in _fields(name, identifier(name), kind)]
    asked = set(map(header_key, wanted)) - {header_key(name) for name, _ in typed}
    columns += [field for field in nested if header_key(field[0]) in asked]
    cells = [f"{_as_text(column, kind, spelling)} AS c{i}" for i, (_, column, kind) in enumerate(columns)]
    table = Table(str(path), [name for name, _, _ in columns], f"SELECT {', '.join(cells)} FROM {scan}")
    table.float32 = {position for position, (_, _, kind) in enumerate(columns) if kind == "FLOAT"}
    table.unread = [name for name, _, _ in nested]
    return table


def _fields(name: str, column: str, kind: Any) -> Iterator[tuple[str, str, str]]:
    for child, inner in kind.children if kind.id == "struct" else ():
        field = f"{name}.{child}", f"({column}).{identifier(child)}"
        yield *field, str(inner)
        yield from _fields(*field, inner)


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


def from_arrow(path: Path, magic: bytes, spelling: Spelling, wanted: Sequence[str]) -> Table:
    """An Arrow file or stream, by way of Parquet, so that its values are spelt by the same rules."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise InputError("Reading Arrow needs its library: pip install 'qattest[arrow]'.") from None

    keeper = Table(str(path), [], "")
    copy = scratch_file(keeper)
    try:
        with pa.memory_map(str(path)) as source:
            whole = (pa.ipc.open_file if magic.startswith(ARROW_FILE) else pa.ipc.open_stream)(source).read_all()
            whole.validate(full=True)
            pq.write_table(whole, copy)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Arrow: {error}.") from None
    table = from_parquet(copy, spelling, wanted)
    table.name, table.made_from = str(path), keeper
    return table
