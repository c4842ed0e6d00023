"""Columns that are arrays: those of a data frame or a mapping, and NumPy's files."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

from provenance.errors import InputError, LimitError
from provenance.tables.forms import grids
from provenance.tables.reading import Reading, Spelling
from provenance.tables.table import Table, header_key

NPY = b"\x93NUMPY"
MAX_ARRAY_BYTES = 2**30


def from_numpy(path: Path, magic: bytes, how: Reading, expect: Sequence[str]) -> Table:
    """Nothing is unpickled. A lone column takes the name that is expected of it."""
    import numpy as np

    try:
        if magic.startswith(NPY):
            array = np.load(path, mmap_mode="r", allow_pickle=False)
            columns, others = _columns_of(np.asarray(array), expect[-1] if expect else "1"), []
        else:
            with open(path, "rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                columns, others = _members(archive, path, [*how.filters, *expect]), archive.files
    except (InputError, LimitError):
        raise
    except (ValueError, OSError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        pickled = "object" in str(error).lower()
        cause = "it holds Python objects, which could run code. Save numbers or text" if pickled else error
        raise InputError(f"Cannot read {path} as NumPy arrays: {cause}.") from None
    table = from_columns(columns, how, str(path))
    table.unread = others
    return table


def _columns_of(array: Any, name: str) -> dict[str, Any]:
    if array.dtype.names and array.ndim == 1:
        return {field: array[field] for field in array.dtype.names}
    if array.ndim not in (1, 2):
        raise ValueError(f"expected one or two dimensions, found the shape {array.shape}")
    if array.shape[1:] in ((), (1,)):
        return {name: array.ravel()}
    return {str(number): column for number, column in enumerate(array.T, 1)}


def _members(archive: Any, path: Path, wanted: Sequence[str]) -> dict[str, Any]:
    """The arrays with a value for each row. Those that are wanted say how many rows there are."""
    sizes = {member.filename.removesuffix(".npy"): member.file_size for member in archive.zip.infolist()}
    named = [name for name in archive.files if header_key(name) in map(header_key, wanted)]
    if sum(sizes[name] for name in named) > MAX_ARRAY_BYTES:
        raise LimitError(f"The arrays of {path} unpack to more than the limit of {MAX_ARRAY_BYTES:,} bytes.")
    columns, room = {}, MAX_ARRAY_BYTES
    for name in dict.fromkeys([*named, *sorted(archive.files, key=sizes.__getitem__)]):
        if (room := room - sizes[name]) < 0:
            break
        try:
            array = archive[name]
        except ValueError:
            if name in named:
                raise
            continue
        if getattr(array, "ndim", 0) and array.shape[1:] in ((), (1,)):
            columns[name] = array.ravel()
        elif name in named:
            raise ValueError(f"{name!r} does not have one value for each row")
    if not columns or (wanted and not named):
        raise InputError(f"{path} has the arrays {archive.files[:20]}. Name the one to read, as with --label.")
    rows = len(next(iter(columns.values())))
    return {name: column for name, column in columns.items() if name in named or len(column) == rows}


def from_columns(source: Any, how: Reading, called: str = "the table") -> Table:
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
        raise InputError(f"The columns of {called} must have one length; found {sorted(lengths)}.")
    table = grids.from_rows(called, [str(name) for name, _ in pairs], zip(*columns, strict=True))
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
