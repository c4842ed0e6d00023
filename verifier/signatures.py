"""Bytes go in, with the principals that the caller trusts; what one of them signed comes out.

Nothing in a payload is parsed before its signature holds. No key is ever taken from the evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from securesystemslib.exceptions import UnverifiedSignatureError
from securesystemslib.signer import Signature

from policies.principals import Principal
from provenance.envelope import STATEMENT_TYPE, Bundle, Envelope, Statement, signed_bytes
from provenance.errors import InputError
from provenance.records import decode, encode, sha256

T = TypeVar("T")


class EvidenceError(InputError):
    """Evidence is not what it claims to be. A verifier turns this into a block."""


@dataclass(frozen=True)
class Signed(Generic[T]):
    content: T
    signer: Principal
    digest: str
    """The SHA-256 of the signed payload, which names it whatever wraps it."""


def open_envelope(
    data: bytes, trusted: Sequence[Principal], content_type: type[T], what: str, *, exact: bool = False
) -> Signed[T]:
    """Authenticate a DSSE envelope. With `exact`, its unsigned bytes must be as qattest writes them too."""
    envelope = _wrapper(data, Envelope, what, exact)
    signer = _signer(envelope, envelope.signatures[0].keyid, trusted, what)
    return Signed(decode(envelope.payload, content_type, what), signer, sha256(envelope.payload))


def open_statement(
    data: bytes,
    trusted: Sequence[Principal],
    predicate_type: str,
    predicate: type[T],
    what: str,
    *,
    exact: bool = False,
) -> Signed[Statement[T]]:
    """Authenticate a bundle that holds a Statement of `predicate_type`. The caller checks the subjects."""
    bundle = _wrapper(data, Bundle, what, exact)
    envelope = bundle.dsse_envelope
    signer = _signer(envelope, bundle.verification_material.public_key.hint, trusted, what)
    if envelope.signatures[0].keyid is not None:
        raise EvidenceError(f"{what} names its key in the signature, which a bundle does not.")
    general = decode(envelope.payload, Statement[object], what)
    if (general.type, general.predicate_type) != (STATEMENT_TYPE, predicate_type):
        raise EvidenceError(f"{what} is a statement of type {general.predicate_type}; expected {predicate_type}.")
    content = decode(envelope.payload, Statement[predicate], what)  # type: ignore[valid-type]
    return Signed(content, signer, sha256(envelope.payload))


def _wrapper(data: bytes, wrapper_type: type[T], what: str, exact: bool) -> T:
    wrapper = decode(data, wrapper_type, what)
    if exact and encode(wrapper) != data:
        raise EvidenceError(f"{what} was edited after it was written.")
    return wrapper


def _signer(envelope: Envelope, keyid: str | None, trusted: Sequence[Principal], what: str) -> Principal:
    key = next((key for key in trusted if key.keyid == keyid), None)
    if key is None:
        expected = " or ".join(map(str, trusted)) or "nobody"
        raise EvidenceError(f"{what} is signed by key {str(keyid)[:8]}; it may be signed by {expected}.")
    try:
        signature = Signature(key.keyid, envelope.signatures[0].sig.hex())
        key.sslib().verify_signature(signature, signed_bytes(envelope.payload))
    except UnverifiedSignatureError:
        raise EvidenceError(f"The signature of {key} on {what} does not hold.") from None
    return key
