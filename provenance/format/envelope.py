"""The standard wrappers of signed evidence: DSSE envelopes, in-toto Statements and Sigstore bundles."""

import base64
from typing import Annotated, Final, Generic, Literal, TypeVar

from msgspec import Meta, Raw, Struct, field

from provenance.errors import InputError
from provenance.format.records import Digest, Record, decode

PAYLOAD_TYPE: Final = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
BUNDLE_TYPE: Final = "application/vnd.dev.sigstore.bundle.v0.3+json"

P = TypeVar("P")


class Signature(Record, frozen=True, omit_defaults=True):
    sig: bytes
    keyid: str | None = None


class Envelope(Record, frozen=True, rename="camel"):
    payload: bytes
    payload_type: Literal["application/vnd.in-toto+json"]
    signatures: tuple[Signature]


def signed_bytes(payload: bytes) -> bytes:
    """What a DSSE signature covers: the pre-authentication encoding of an in-toto payload."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


class Digests(Record, frozen=True):
    sha256: Digest


class Subject(Record, frozen=True):
    name: str
    digest: Digests


class Statement(Record, Generic[P], frozen=True, rename="camel"):
    type: str = field(name="_type")
    subject: list[Subject]
    predicate_type: str
    predicate: P


def statement(subjects: dict[str, str], predicate_type: str, predicate: P) -> Statement[P]:
    """A Statement v1 about `subjects`, which maps names to SHA-256 digests."""
    named = [Subject(name, Digests(digest)) for name, digest in sorted(subjects.items())]
    return Statement(STATEMENT_TYPE, named, predicate_type, predicate)


class KeyHint(Record, frozen=True):
    hint: str


class VerificationMaterial(Record, frozen=True, rename="camel"):
    public_key: KeyHint


class Bundle(Record, frozen=True, rename="camel"):
    """A Sigstore bundle for a plain key. cosign wants the key's id in the hint, not in the signature."""

    media_type: Literal["application/vnd.dev.sigstore.bundle.v0.3+json"]
    verification_material: VerificationMaterial
    dsse_envelope: Envelope


class Received(Record, frozen=True):
    """An envelope or a bundle, taken apart. None of it is authenticated yet."""

    payload: bytes
    signatures: tuple[Signature, ...]
    certified: bool = False
    """Whether it comes with a certificate, in place of the id of a key."""


# What other tools may write: DSSE allows either base64 alphabet, several signatures and unknown fields.


class _AnySignature(Struct):
    sig: str
    keyid: str | None = None


class _AnyEnvelope(Struct, rename="camel"):
    payload: str
    payload_type: Literal["application/vnd.in-toto+json"]
    signatures: Annotated[list[_AnySignature], Meta(min_length=1, max_length=32)]


class _AnyMaterial(Struct, rename="camel"):
    public_key: KeyHint | None = None


class _AnyBundle(Struct, rename="camel"):
    media_type: Annotated[
        str, Meta(pattern=r"^application/vnd\.dev\.sigstore\.bundle(\.v0\.3\+json|\+json;version=0\.[123])$")
    ]
    verification_material: _AnyMaterial
    dsse_envelope: _AnyEnvelope


_ENVELOPE = ("payload", "payloadType", "signatures")
_BUNDLE = ("mediaType", "verificationMaterial", "dsseEnvelope")
_MEANINGFUL = {name.casefold() for name in (*_ENVELOPE, *_BUNDLE, "messageSignature")}


def unwrap(data: bytes, what: str) -> Received:
    """Take apart a DSSE envelope, or a Sigstore bundle that holds one."""
    key, certified = None, False
    fields = decode(data, dict[str, Raw], what)
    if "mediaType" not in fields:
        envelope = decode(data, _AnyEnvelope, what)
    else:
        bundle = decode(data, _AnyBundle, what)
        envelope, key = bundle.dsse_envelope, bundle.verification_material.public_key
        certified = key is None
        _refuse_rivals(fields.keys() - _BUNDLE, what)
        fields = decode(bytes(fields["dsseEnvelope"]), dict[str, Raw], what)
    _refuse_rivals(fields.keys() - _ENVELOPE, what)
    signatures = (Signature(_base64(s.sig, what), s.keyid or (key.hint if key else None)) for s in envelope.signatures)
    return Received(_base64(envelope.payload, what), tuple(signatures), certified)


def _refuse_rivals(unread: set[str], what: str) -> None:
    """Go takes `Payload` for `payload`, protobuf takes `dsse_envelope`, and a file could be envelope and bundle."""
    for name in sorted(unread):
        if name.casefold().replace("_", "") in _MEANINGFUL:
            raise InputError(f"{what} is malformed: other tools would read its field {name!r}, which does not belong.")


def _base64(text: str, what: str) -> bytes:
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise InputError(f"{what} is malformed: a payload or signature is not base64.") from None
