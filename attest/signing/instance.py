"""A Sigstore instance, public or private: where to log in, and where digests are logged and timestamped."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from sigstore.hashes import Hashed
from sigstore.models import ClientTrustConfig
from sigstore_models.common.v1 import HashAlgorithm

from policies.principals import MAX_KEY_BYTES, not_sigstore
from provenance.errors import InputError, QattestError, ServiceError
from provenance.files import StrPath, read_file
from provenance.format.anchors import Proof
from provenance.format.records import sha256
from verifier.sigstore import private
from verifier.sigstore.times import existed_by


@contextmanager
def calling(service: str) -> Iterator[None]:
    """sigstore's clients share no base error, and some raise with the reason only in the cause."""
    try:
        yield
    except QattestError:
        raise
    except Exception as error:
        reason = " ".join(str(error if str(error) else error.__cause__ or type(error).__name__).split())
        reason = str(private.changed(error) or reason)
        raise ServiceError(f"{service} failed: {reason.rstrip('.')}.") from error


class Instance:
    """The instance that a client trust configuration describes; with none, the public one."""

    def __init__(self, config: StrPath | None = None) -> None:
        if config is None:
            with calling("Fetching the configuration of the public Sigstore instance"):
                self.config = ClientTrustConfig.production()
        else:
            data = read_file(config, MAX_KEY_BYTES)
            try:
                self.config = ClientTrustConfig.from_json(data.decode("utf-8-sig"))
            except ValueError as error:
                expected = "client trust configuration, which holds a trustedRoot and a signingConfig"
                raise not_sigstore(config, expected, error) from None
        with calling("Reading the trusted root"):
            self.root = private.root_of(self.config)

    def prove(
        self, subject: bytes, *, log: bool = True, entry: dict[str, object] | None = None
    ) -> tuple[Proof, datetime.datetime]:
        """Have the SHA-256 of `subject` logged, unless `entry` shows that it is, and timestamped."""
        if log and entry is None:
            entry = self._log(subject)
        timestamps, failure = [], None
        with calling("Choosing a timestamp authority"):
            authorities = private.timestamp_authorities(self.config)
        for authority in authorities:
            try:
                with calling(f"The timestamp authority {authority.url}"):
                    timestamps.append(authority.request_timestamp(subject).as_bytes())
            except ServiceError as error:  # the log or another authority may still give a time
                failure = error
        proof = Proof(1, sha256(subject), timestamps, entry)
        with calling("Checking the anchor"):
            try:
                time = existed_by(subject, proof, [self.root], "the digest")
            except InputError as error:
                raise ValueError(error) from None
        if time is None:
            raise failure or ServiceError("No log or timestamp authority in the trusted root gave a time.")
        return proof, time

    def _log(self, subject: bytes) -> dict[str, object] | None:
        with calling("The transparency log"):
            if not (enter := private.log_of(self.config)):
                return None
            # A log takes only signed digests, and cannot check Ed25519 from a digest. An anchor's time
            # does not depend on who asks, so a key that is used once asks, and nobody is named.
            key = ec.generate_private_key(ec.SECP256R1())
            digest = Hashed(algorithm=HashAlgorithm.SHA2_256, digest=bytes.fromhex(sha256(subject)))
            return enter(digest, key.sign(subject, ec.ECDSA(SHA256())), _self_signed(key))


def _self_signed(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    """sigstore's log clients take a key only inside a certificate."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "anchor")])
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now, now + datetime.timedelta(minutes=10)
    )
    return builder.sign(key, SHA256())
