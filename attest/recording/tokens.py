"""The account tokens that this process can know of, so that none is written into a run or sent in a job."""

import base64
import functools
import gc
import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from wrapt import register_post_import_hook, wrap_function_wrapper

from provenance.errors import InputError

REDACTED = "[redacted]"
SHORTEST = 16
"""Anything shorter is a placeholder, and could be part of honest evidence."""

_BASE64 = re.compile(rb'"([A-Za-z0-9+/]{24,}={0,2})"')
_seen: set[object] = set()


def known() -> list[str]:
    _watch_accounts()
    tokens = (*_seen, os.environ.get("QISKIT_IBM_TOKEN"))
    return [token.strip() for token in tokens if isinstance(token, str) and len(token.strip()) >= SHORTEST]


def redacted(data: bytes) -> bytes:
    for token in known():
        data = data.replace(token.encode(), REDACTED.encode())
    return data


def refuse(data: bytes, where: str) -> None:
    """Also in hexadecimal, as canonical OpenQASM spells a name that is no identifier."""
    if any(token in data or token.hex().encode() in data for token in map(str.encode, known())):
        raise InputError(f"{where} holds the account's token, and a run folder is public. Take the token out.")


def refuse_in_request(body: bytes) -> None:
    """A provider's request is kept whole, and has its circuits in base 64, most of them compressed."""
    for text in _BASE64.findall(body) if known() else ():
        data = b""
        with suppress(ValueError, zlib.error):
            data = base64.b64decode(text)
            data = zlib.decompress(data)
        refuse(data, "A name or a label in a circuit of the job")


@functools.cache
def _watch_accounts() -> None:
    with suppress(OSError, ValueError, AttributeError, RuntimeError):  # there may be no saved account, or no home
        saved = json.loads((Path.home() / ".qiskit" / "qiskit-ibm.json").read_bytes())
        _seen.update(str(account.get("token")) for account in saved.values())
    register_post_import_hook(_watch, "qiskit_ibm_runtime.accounts")


def _watch(accounts: Any) -> None:
    """Accounts that are opened from now on, and those that were before."""

    def noting(wrapped: Any, account: Any, args: Any, kwargs: Any) -> None:
        wrapped(*args, **kwargs)
        _seen.add(str(account.token))

    wrap_function_wrapper(accounts.Account, "__init__", noting)
    kinds = (accounts.Account, *accounts.Account.__subclasses__())
    _seen.update(str(getattr(each, "token", "")) for each in gc.get_referrers(*kinds) if type(each) in kinds)
