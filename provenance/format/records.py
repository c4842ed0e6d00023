"""Strict JSON records, the form of everything that is signed."""

import hashlib
import json
import re
from collections import Counter
from contextlib import suppress
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from provenance.errors import InputError, LimitError

TOO_NEW = "is newer than this qattest"
"""Said of every version, field and kind that a later release added."""

Digest = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}$", max_length=64)]

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Plain data with a fixed shape. Unknown fields, wrong types and NaN do not decode."""


class Versioned(Record, frozen=True):
    """A stored record that later releases may extend. It lists the versions that it reads as `format: Literal[1, 2]`,
    or has no such field while there is only version 1. One that is newer raises LimitError, and so holds.

    A new field needs only a default that means what its absence did. A new meaning needs a new version.
    """


class StageRecord(Versioned, frozen=True, tag_field="kind"):
    """What one stage of a run says. Each subclass names its kind with `tag=`."""


class Printable:
    """A dataclass that a command prints."""

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


def kind_of(record_type: type[StageRecord]) -> str:
    return str(record_type.__struct_config__.tag)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def encode(record: object) -> bytes:
    """Compact JSON with sorted keys: equal records give equal bytes."""
    return msgspec.json.encode(record, order="sorted")


def decode(data: bytes, record_type: type[T], what: str) -> T:
    """Parse `data` as `record_type`; `what` names the file in the error.

    No object may have a key twice, as parsers differ on which value counts. A `Raw` part is left to its own `decode`.
    """
    try:
        record = msgspec.json.decode(data, type=record_type)
        if encode(record) != data:  # what `encode` wrote has each key once, so most files need no second parse
            require_distinct_keys(data, what)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        if isinstance(record_type, type) and issubclass(record_type, Versioned):
            _refuse_newer(data, record_type, error, what)
        raise InputError(f"{what} is malformed: {error}") from None
    return record


def _refuse_newer(data: bytes, record_type: type[Versioned], error: Exception, what: str) -> None:
    known = [get_args(field.type) for field in msgspec.structs.fields(record_type) if field.name == "format"]
    newest, found = max(known[0] if known else [1]), str(error)[:200] if _UNKNOWN.match(str(error)) else None
    with suppress(msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        if (version := msgspec.json.decode(data, type=_Stamp).format) > newest:
            found = f"it has format {version}, and the newest known is {newest}"
    if found:
        raise LimitError(f"{what} {TOO_NEW} ({found}). Upgrade qattest to read it.") from None


class _Stamp(msgspec.Struct):
    format: int = 1


_UNKNOWN = re.compile(r"Object contains unknown field|Invalid enum value(?!.*`\$\._type`$)")
"""A field or a choice that was added since. Another `_type` is another sort of file, such as a layout for a link."""


def require_distinct_keys(data: bytes, what: str) -> None:
    """For JSON of any shape. That of a service may hold NaN."""
    try:
        _KEYS.decode(data.decode())
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError, json.JSONDecodeError) as error:
        raise InputError(f"{what} is malformed: {error}") from None


def _require_distinct(pairs: list[tuple[str, object]]) -> None:
    if len(dict(pairs)) != len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise msgspec.ValidationError(f"it has the key {key[:80]!r} twice, and tools differ on which value counts.")


_KEYS = json.JSONDecoder(object_pairs_hook=_require_distinct, parse_int=len, parse_float=len)
