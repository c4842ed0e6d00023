"""Bytes go in, with the principals that the caller trusts; what one of them signed comes out.

Nothing in a payload is parsed before its signature holds. No key and no trust root is ever taken from
the evidence: a certificate counts only if it leads to the root of an identity that the caller trusts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec import Raw

from policies.signers import Identity, Key, Principal, untrusted
from provenance.errors import EvidenceError
from provenance.format.envelope import (
    STATEMENT_TYPE,
    Bundle,
    Digests,
    Envelope,
    Received,
    Signature,
    Statement,
    Subject,
    signed_bytes,
    unwrap,
)
from provenance.format.records import decode, encode, sha256

T = TypeVar("T")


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
    received = _exact_envelope(data, what) if exact else unwrap(data, what)
    signer = _signer(data, received, trusted, what, exact)
    return Signed(decode(received.payload, content_type, what), signer, sha256(received.payload))


def open_statement(
    data: bytes,
    trusted: Sequence[Principal],
    predicate_type: str,
    predicate: type[T],
    what: str,
    *,
    exact: bool = False,
    about: str | None = None,
) -> Signed[Statement[T]]:
    """Authenticate a bundle that holds a Statement of `predicate_type`.

    `about` names the field of the predicate that must be its one subject, as other tools go by the subject.
    Without it, the caller checks the subjects.
    """
    received = _exact_bundle(data, what) if exact else unwrap(data, what)
    signer = _signer(data, received, trusted, what, exact)
    general = decode(received.payload, Statement[Raw], what)
    if (general.type, general.predicate_type) != (STATEMENT_TYPE, predicate_type):
        raise EvidenceError(f"{what} is a statement of type {general.predicate_type}; expected {predicate_type}.")
    said = decode(bytes(general.predicate), predicate, what)
    if about and general.subject != [Subject(about, Digests(getattr(said, about)))]:
        raise EvidenceError(f"{what} has another subject than the {about} that it describes.")
    return Signed(Statement(general.type, general.subject, predicate_type, said), signer, sha256(received.payload))


def certified_signer(bundle: bytes, message: bytes | None, trusted: Sequence[Principal], what: str) -> Identity:
    """The trusted identity that signed `message`, or with None the bundle's own envelope."""
    identities = [principal for principal in trusted if isinstance(principal, Identity)]
    if not identities:
        raise untrusted(what, "a Sigstore identity", trusted)
    from verifier.sigstore.private import changed

    try:
        from verifier.sigstore.identities import signer_of
    except ImportError as error:
        raise changed(error) or error from None
    return signer_of(bundle, message, identities, what)


def _signer(data: bytes, received: Received, trusted: Sequence[Principal], what: str, exact: bool) -> Principal:
    if received.certified:
        return certified_signer(data, None, trusted, what)
    message = signed_bytes(received.payload)
    named = None
    for signature in received.signatures:
        for key in trusted:
            if isinstance(key, Key) and signature.keyid in (key.keyid, None):
                if key.signed(message, signature.sig):
                    if exact and key.settled(signature.sig) != signature.sig:
                        raise edited(what)
                    return key
                named = key if signature.keyid else named
    if named:
        raise EvidenceError(f"The signature of {named} on {what} does not hold.")
    keyid = received.signatures[0].keyid
    raise untrusted(what, f"key {keyid[:8]}" if keyid else "an unknown key", trusted)


def _exact_envelope(data: bytes, what: str) -> Received:
    envelope = decode(data, Envelope, what)
    if encode(envelope) != data or envelope.signatures[0].keyid is None:
        raise edited(what)
    return Received(envelope.payload, envelope.signatures)


def _exact_bundle(data: bytes, what: str) -> Received:
    bundle = decode(data, Bundle, what)
    (signature,) = bundle.dsse_envelope.signatures
    if encode(bundle) != data or signature.keyid is not None:
        raise edited(what)
    hint = bundle.verification_material.public_key.hint
    return Received(bundle.dsse_envelope.payload, (Signature(signature.sig, hint),))


def edited(what: str) -> EvidenceError:
    return EvidenceError(f"{what} was edited after it was written.")
