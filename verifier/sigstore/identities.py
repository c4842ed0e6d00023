"""Which trusted identity signed a bundle. sigstore-python checks the certificate, the log and the times."""

import base64
from collections.abc import Sequence

from cryptography import x509
from sigstore.models import Bundle, TrustedRoot
from sigstore.verify import Verifier, policy
from sigstore_models.bundle import v1

from policies.signers import Identity, untrusted
from provenance.errors import EvidenceError
from provenance.format.envelope import signed_bytes, unwrap
from provenance.format.records import decode, encode
from verifier.sigstore.roots import refusing, trusted_root

ISSUER = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")


def identity_of(certificate: x509.Certificate, root: str | None = None) -> Identity:
    """Whom a certificate names. This authenticates nothing."""
    (name,) = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    if not isinstance(name, x509.RFC822Name | x509.UniformResourceIdentifier):
        raise ValueError("the certificate names neither an email address nor a URI")
    issuer = certificate.extensions.get_extension_for_oid(ISSUER).value.public_bytes()
    return Identity(name.value, issuer.decode(), root)


def signer_of(data: bytes, message: bytes | None, trusted: Sequence[Identity], what: str) -> Identity:
    """The identity that signed `message`, or with None the bundle's own envelope."""
    with refusing(f"The Sigstore bundle of {what} is malformed"):
        bundle = Bundle.from_json(data)
        named = identity_of(bundle.signing_certificate)
        if message is None:
            bundle, message = _envelope(bundle, data, what)
    failure = untrusted(what, named, trusted)
    for identity in trusted:
        if identity == named:
            try:
                _verify(bundle, message, identity, what)
            except EvidenceError as error:
                failure = error
            else:
                return identity
    raise failure


def _envelope(bundle: Bundle, data: bytes, what: str) -> tuple[Bundle, bytes | None]:
    """An envelope that was logged by its digest is a signature over the bytes that DSSE signs."""
    received, parsed = unwrap(data, what), v1.Bundle.from_json(data)
    if parsed.dsse_envelope is None or parsed.dsse_envelope.payload != received.payload:
        raise ValueError("it can be read in two ways")
    if parsed.verification_material.tlog_entries[0].kind_version.kind != "hashedrekord":
        return bundle, None
    parts = decode(data, dict[str, object], what)
    del parts["dsseEnvelope"]
    parts["messageSignature"] = {"signature": base64.b64encode(bundle.signature).decode()}
    return Bundle.from_json(encode(parts)), signed_bytes(received.payload)


def _verify(bundle: Bundle, message: bytes | None, identity: Identity, what: str) -> None:
    instance = "the given Sigstore root" if identity.root else "the public Sigstore root"
    with refusing(f"The signature of {identity} on {what} does not hold under {instance}"):
        verifier = Verifier(trusted_root=TrustedRoot(trusted_root(identity.root)))
        expected = policy.Identity(identity=identity.name, issuer=identity.issuer)
        if message is None:
            verifier.verify_dsse(bundle, expected)
        else:
            verifier.verify_artifact(message, bundle, expected)
