"""Reading the TOML files that people write. A misspelt setting is an error, never a default."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from provenance.errors import InputError
from provenance.files import StrPath, read_file

MAX_SETTINGS_BYTES = 2**20

T = TypeVar("T")


def read_settings(path: StrPath, settings_type: type[T]) -> T:
    if not os.path.exists(path):
        raise InputError(f"Cannot read {os.fspath(path)}: No such file. Give its path; `qattest init` writes one.")
    data = read_file(path, MAX_SETTINGS_BYTES)
    try:
        return msgspec.convert(tomllib.loads(data.decode("utf-8-sig")), settings_type)
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text. Save it as UTF-8"
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"it is not TOML: {error}"
    except msgspec.ValidationError as error:
        problem = _explain(str(error), settings_type)
    raise InputError(f"Cannot use {os.fspath(path)}: {problem}.")


def toml_text(value: object) -> str:
    """Text, a number or a list of them, as TOML. JSON spells these the same way, but for one character."""
    return msgspec.json.encode(value).decode().replace("\x7f", "\\u007f")


def _explain(error: str, settings_type: type) -> str:
    problem, _, place = error.partition(" - at `$.")
    place = place.rstrip("`")
    field = re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", problem, re.DOTALL)
    if field is None:
        return f"{place}: {problem}" if place else problem
    name = f"{place}.{field[2]}".lstrip(".")
    if field[1] == "missing required":
        return f"the setting {name} is missing"
    known = list(_names(msgspec.inspect.type_info(settings_type), ""))
    # A line added at the end of a file lands in the last section, whichever it was meant for.
    moved = [other for other in known if other.rpartition(".")[2] == field[2].lower()]
    close = moved or difflib.get_close_matches(name.lower(), known, 1)
    if not close:
        return f"there is no setting {name}"
    return f"there is no setting {name}; the closest is {close[0]}{'' if '.' in close[0] else ', at the top level'}"


def _names(info: msgspec.inspect.Type, prefix: str) -> Iterator[str]:
    if isinstance(info, msgspec.inspect.UnionType):
        for option in info.types:
            yield from _names(option, prefix)
    elif isinstance(info, msgspec.inspect.StructType):
        for field in info.fields:
            yield prefix + field.encode_name
            yield from _names(field.type, f"{prefix}{field.encode_name}.")
