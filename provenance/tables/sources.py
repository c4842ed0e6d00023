"""From whatever a user names, to a table."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from provenance.errors import InputError
from provenance.tables.engine import scratch_file
from provenance.tables.forms import arrays, columnar, delimited, folders, grids, learning, objects, packed
from provenance.tables.reading import FORMS, Reading, Source, reading
from provenance.tables.table import Table

SPREADSHEETS = (".xlsx", ".xlsm")


def read_table(
    source: Source,
    *,
    table: str | None = None,
    query: str | None = None,
    expect: Sequence[str] = (),
    features: bool = True,
) -> Table:
    """Read a file, a folder, a pattern of files, a `sqlite:///` or `postgresql://` URL, a data frame, or a mapping.

    `table` names a database table or a sheet; `query` is SQL for a database. `expect` names columns that
    the header has, which tells it from any title above it. Without `features`, a sparse file's are not read.
    """
    how = reading(source, table=table, query=query)
    if how.table and how.query:
        raise InputError("Give a table or a query, not both.")
    if how.form not in (None, *FORMS):
        raise InputError(f"{how.form!r} is not a form of table. Choose from {', '.join(FORMS)}.")
    if isinstance(how.source, Table):
        return how.source
    if isinstance(how.source, str | os.PathLike):
        found = _from_location(os.fspath(how.source), how, expect, features)
    else:
        found = arrays.from_columns(how.source, how)
    found.spelling, found.thousands = how.spelling, how.thousands
    for column, values in how.filters.items():
        found.keep(column, values)
    return found


def _from_location(location: str, how: Reading, expect: Sequence[str], features: bool) -> Table:
    if url := re.match(r"([a-z][a-z0-9]+)(?:[+:]\w+)?://(.*)", location, re.IGNORECASE | re.DOTALL):
        if url[1].lower() in ("postgres", "postgresql"):
            from provenance.tables.forms.databases import from_postgres

            return from_postgres(f"postgresql://{url[2]}", how.table, how.query)
        if url[1].lower() != "sqlite":
            raise InputError(f"Cannot read a {url[1]} URL. Give a file, sqlite:///FILE or postgresql://HOST/DATABASE.")
        location = url[2].removeprefix("/")
    if os.path.isdir(location) or (not os.path.lexists(location) and re.search(r"[*?[]", location) and not url):
        found = folders.from_folder(location, how, expect, lambda path: _from_file(path, how, expect, features))
        if found is not None:
            return found
    return _from_file(Path(location), how, expect, features)


def _from_file(path: Path, how: Reading, expect: Sequence[str], features: bool) -> Table:
    if not os.path.isfile(path):
        if re.search(r"password\s*=|:.*@", str(path)):
            raise InputError("The store is no file, nor a URL like postgresql://USER@HOST/DATABASE.")
        raise InputError(f"Cannot read {path}: {'it is not a plain file' if os.path.exists(path) else 'no such file'}.")
    if not (opener := packed.opener(_magic(path))):
        return _from_plain(path, path.suffix.lower(), how, expect, features)
    keeper = Table(str(path), [], "")
    plain = scratch_file(keeper)
    packed.unpack(path, opener, plain)
    try:
        table = _from_plain(plain, packed.inner_suffix(path), how, expect, features)
    except InputError as error:
        raise type(error)(str(error).replace(str(plain), str(path))) from None
    table.name, table.made_from = str(path), (keeper, table.made_from)
    table.doubts = {at: doubt.replace(str(plain), str(path)) for at, doubt in table.doubts.items()}
    return table


def _magic(path: Path) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read(16)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _from_plain(path: Path, suffix: str, how: Reading, expect: Sequence[str], features: bool) -> Table:
    magic, wanted = _magic(path), [*how.filters, *expect]
    if magic == b"SQLite format 3\0":
        from provenance.tables.forms.databases import from_sqlite

        return from_sqlite(path, how.table, how.query)
    form = how.form if how.form != "shards" else None
    form = form or ("json" if suffix in objects.SUFFIXES else learning.form_of(path, suffix))
    if how.query or (how.table and suffix not in SPREADSHEETS and form != "json"):
        raise InputError(f"{path} is not a database, so it takes no {'query' if how.query else 'table name'}.")
    if suffix in SPREADSHEETS:
        grid = grids.from_spreadsheet(path, how, expect)
    elif suffix == ".parquet" or magic.startswith(b"PAR1\x15"):
        return columnar.from_parquet(path, how.spelling, wanted)
    elif suffix in (".arrow", ".feather") or magic.startswith((columnar.ARROW_FILE, columnar.ARROW_STREAM)):
        return columnar.from_arrow(path, magic, how.spelling, wanted)
    elif suffix in (".npy", ".npz") or magic.startswith(arrays.NPY):
        return arrays.from_numpy(path, magic, how, expect)
    elif magic.startswith(b"PK\3\4"):
        raise InputError(f"{path} is a ZIP archive. Unpack it or, if it is a spreadsheet, name it .xlsx.")
    elif form == "json":
        return objects.from_json(path, magic, suffix, how, expect)
    elif form == "arff":
        return learning.from_arff(path)
    elif form == "libsvm":
        return learning.from_libsvm(path, features)
    elif form == "classes":
        raise InputError(f"{path} is a file. With --form classes, give a folder that has a folder for each class.")
    else:
        grid = delimited.from_text(path, how, expect)
    grid.header_assumed = how.header is None
    return grid
