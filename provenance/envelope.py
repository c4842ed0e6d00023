"""The standard wrappers of signed evidence: DSSE envelopes, in-toto Statements and Sigstore bundles."""

from typing import Final, Generic, Literal, TypeVar

from msgspec import field

from provenance.records import Digest, Record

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
