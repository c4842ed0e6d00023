"""Keys that never leave a hardware token or a key service, through securesystemslib's signer URIs."""

import os
from collections.abc import Callable
from functools import cache
from urllib.parse import parse_qs, urlparse

import securesystemslib.signer as sslib
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from attest.signing.keys import ask
from attest.signing.signer import KeySigner
from policies.principals import MAX_KEY_BYTES
from policies.signers import Key
from provenance.errors import InputError, QattestError, ServiceError
from provenance.files import StrPath, read_file

PIN = "QATTEST_PIN"


def open_uri(source: str, folder: StrPath) -> KeySigner:
    """`URI`, or `URI,public=FILE.pub` where the service cannot or may not be asked for the public key."""
    uri, _, public = source.partition(",public=")
    scheme = uri.partition(":")[0]
    if scheme not in sslib.SIGNER_FOR_URI_SCHEME:
        known = ", ".join(sorted(sslib.SIGNER_FOR_URI_SCHEME))
        raise InputError(f"There is no file {source}, and {scheme} is none of the signer schemes {known}.")

    @cache  # a token wants its PIN for every signature
    def secret(name: str) -> str:
        return os.environ.get(PIN) or ask(f"{name} of {uri}", PIN)

    try:
        if public:
            key = Key.from_pem(read_file(os.path.join(folder, public), MAX_KEY_BYTES), public)
        else:
            key = Key.of(_fetch_public(uri, secret)._crypto_key())
        described = sslib.SSlibKey.from_crypto(load_pem_public_key(key.pem()))
        backend = sslib.Signer.from_priv_key_uri(uri, described, secret)
    except Exception as error:
        raise _failure(uri, error) from error

    def sign(message: bytes) -> bytes:
        try:
            signature = bytes.fromhex(backend.sign(message).signature)
        except Exception as error:
            raise _failure(uri, error) from error
        if not key.signed(message, signature):  # found now, and not by an auditor
            raise InputError(f"{uri} does not hold the private half of {key}.")
        return signature

    signer = KeySigner(key, sign)
    sign(b"qattest: does this key work?")  # before any job is paid for
    return signer


def _fetch_public(uri: str, secret: Callable[[str], str]) -> sslib.SSlibKey:
    parts = urlparse(uri)
    match parts.scheme:
        case "hsm":
            label = parse_qs(parts.query).get("label", [None])[0]
            return sslib.HSMSigner.import_(int(parts.path) if parts.path else None, label, secret)[1]
        case "awskms":
            return sslib.AWSSigner.import_(parts.path)[1]
        case "gcpkms":
            return sslib.GCPSigner.import_(parts.path)[1]
    raise InputError(f"Give the public key of {uri} too, as {uri},public=FILE.pub.")


def _failure(uri: str, error: Exception) -> QattestError:
    """Each service's library raises errors of its own, and some have a name but no message."""
    if isinstance(error, QattestError):
        return type(error)(str(error))
    return ServiceError(f"Cannot sign with {uri}: {str(error).rstrip('.') or type(error).__name__}.")
