"""What a user may give as a key: a file, `keyless`, or the URI of a key in a token or a key service."""

import os
import re
from typing import TypeAlias

from attest.signing.keys import read_key
from attest.signing.signer import Signer
from provenance.errors import InputError
from provenance.files import StrPath

KeySource: TypeAlias = StrPath | Signer

URI = re.compile(r"[a-z][a-z0-9+.-]+:")
"""A scheme has two letters or more, so a Windows drive is none."""


def load_signer(source: KeySource, folder: StrPath = "") -> Signer:
    """A PEM private key file, `keyless[:config=FILE,token=FILE]`, or a securesystemslib signer URI.

    Files are relative to `folder`.
    """
    if isinstance(source, Signer):
        return source
    path = os.path.join(folder, source)
    if isinstance(source, str) and not os.path.isfile(path):
        if source.partition(":")[0] == "keyless":
            from attest.signing.keyless import log_in

            return log_in(**_keyless_files(source, folder))
        if URI.match(source):
            from attest.signing.uris import open_uri

            return open_uri(source, folder)
    return read_key(path)


def _keyless_files(source: str, folder: StrPath) -> dict[str, str]:
    files = {}
    for option in filter(None, source.partition(":")[2].split(",")):
        name, _, value = option.strip().partition("=")
        if name not in ("config", "token") or not value or name in files:
            raise InputError("A keyless signer is written keyless, or keyless:config=FILE,token=FILE with either part.")
        files[name] = os.path.abspath(os.path.join(folder, value))
    return files
