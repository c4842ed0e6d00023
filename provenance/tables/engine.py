"""The in-process DuckDB database that tables live in. It has no network, and spills to a private folder."""

import contextlib
import functools
import glob
import os
import re
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from provenance.errors import InputError, LimitError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MEMORY = "1000MB"
MAX_THREADS = 4
"""Each thread needs its own share of the memory."""


@functools.cache
def _database(process: int) -> tuple["DuckDBPyConnection", tempfile.TemporaryDirectory[str]]:
    import duckdb

    folder = tempfile.TemporaryDirectory(prefix="qattest-")
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": MEMORY,
            "temp_directory": folder.name,
            "threads": threads(),
        }
    )
    return connection, folder


def threads() -> int:
    return min(os.cpu_count() or 1, MAX_THREADS)


@contextlib.contextmanager
def session(what: str) -> Iterator["DuckDBPyConnection"]:
    """A connection for one thread. A failure is reported as a fault in `what`."""
    import duckdb

    try:
        with _database(os.getpid())[0].cursor() as cursor:
            cursor.execute("SET enable_progress_bar = false")
            yield cursor
    except duckdb.OutOfMemoryException:
        raise LimitError(f"{what} does not fit in {MEMORY} of memory and the temporary folder.") from None
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        raise InputError(f"Cannot read {what}: {_cause(str(error))}") from None


def _cause(message: str) -> str:
    """DuckDB's account of a fault, without its advice on options that a user of qattest cannot set."""
    account = re.split(r"\n\s*(?:Possible |LINE |Try |file = )", message.partition("Error: ")[2])[0]
    first, *rest = account.strip().splitlines() or [""]
    text = ". ".join(line.strip()[:300] for line in (first, *rest[-1:]))  # between them is the row, with its label
    return f"{text} Save it as UTF-8." if "unicode" in text.lower() else text


def scratch_file(owner: object) -> Path:
    """A path that only this user can reach, removed when `owner` is gone."""
    path = Path(_database(os.getpid())[1].name, os.urandom(8).hex())
    weakref.finalize(owner, path.unlink, missing_ok=True)
    return path


def scratch_table(owner: object) -> str:
    """A name for a table, dropped when `owner` is gone."""
    name = f"t{os.urandom(8).hex()}"
    weakref.finalize(owner, _drop, name).atexit = False
    return name


def _drop(name: str) -> None:
    with session(name) as cursor:
        cursor.execute(f"DROP TABLE IF EXISTS {name}")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_literal(path: Path) -> str:
    """Exactly this file, though DuckDB takes a path for a pattern."""
    return literal(glob.escape(str(path.absolute())))
