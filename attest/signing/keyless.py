"""Signing as a Sigstore identity, with no key to keep. The log is only ever sent a digest.

If the login still holds at the seal, the identity also signs the list of the run's files. Rekor v1's DSSE entry
would carry the payload, so an envelope is logged by its digest, as Rekor v2 does.
"""

import base64
import datetime
import logging
import os
import threading
from functools import cache
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sigstore import oidc, sign

from attest.signing.instance import Instance, calling
from attest.signing.keys import at_terminal
from attest.signing.signer import KeySigner, P, Signer
from policies.principals import MAX_KEY_BYTES
from policies.signers import Identity, Key
from provenance.errors import InputError, ServiceError
from provenance.files import read_file
from provenance.format import envelope as forms
from provenance.format.grants import Role, bundle_path, grant_path, grant_text
from provenance.format.records import decode, encode
from verifier.sigstore import private as private_parts
from verifier.sigstore.identities import identity_of, signer_of

TOKEN = "SIGSTORE_ID_TOKEN"
MARGIN = datetime.timedelta(seconds=60)
"""A certificate with less time left could expire before the log answers."""

logger = logging.getLogger("qattest")


def log_in(config: str | None = None, token: str | None = None) -> "KeylessSigner":
    """Log in with the token in a file or the environment, else with CI credentials, else in a browser."""
    # One login serves a process, for as long as it is asked for in the same terms.
    return _log_in(config, token, config and read_file(config, MAX_KEY_BYTES), _supplied(token))


@cache
def _log_in(config: str | None, token: str | None, *contents: object) -> "KeylessSigner":
    return KeylessSigner(Instance(config), token)


def _supplied(path: str | None) -> str | None:
    if path is None:
        return os.environ.get(TOKEN, "").strip() or None
    if not os.path.isfile(path):  # the name stays out of the message, as it may be the token itself
        raise InputError(f"What follows token= is not a file. Name the file that holds the token, or set {TOKEN}.")
    return read_file(path, MAX_KEY_BYTES).decode("utf-8-sig", "replace").strip()


class KeylessSigner(Signer):
    principal: Identity

    def __init__(self, instance: Instance, token_file: str | None = None) -> None:
        self.instance = instance
        self._token_file = token_file
        self._lock = threading.Lock()
        self._session, self.principal, self._expires = self._certify(browser=True)

    def envelope(self, payload: bytes) -> bytes:
        # Rekor v1's DSSE entry would send the payload. This is how Rekor v2 logs an envelope, and it
        # works on both: a signature over the bytes that DSSE signs, logged by their digest.
        bundle = decode(self.sign_file(forms.signed_bytes(payload)), dict[str, Any], "The bundle")
        signature = forms.Signature(base64.b64decode(bundle.pop("messageSignature")["signature"]))
        return encode({**bundle, "dsseEnvelope": forms.Envelope(payload, forms.PAYLOAD_TYPE, (signature,))})

    def bundle(self, statement: forms.Statement[P]) -> bytes:
        return self.envelope(encode(statement))

    def sign_file(self, content: bytes, *, browser: bool = True) -> bytes:
        """Without `browser`, nobody is asked to log in."""
        session = self.renew(browser)
        with calling("The transparency log"):
            bundle = encode(decode(session.sign_artifact(content).to_json().encode(), object, "The bundle"))
        try:
            signer_of(bundle, content, [self.principal], "the digest")
        except InputError as error:
            raise ServiceError(f"The Sigstore instance answered with a bundle that fails. {error}") from None
        return bundle

    def for_run(self, run_id: str, role: Role) -> KeySigner:
        self.renew(browser=True)  # a login that fails stops the run before it starts
        return RunKey(self, run_id, role)

    def renew(self, browser: bool) -> sign.Signer:
        """The session, with a new certificate if this one is about to expire."""
        with self._lock:
            if datetime.datetime.now(datetime.UTC) + MARGIN > self._expires:
                session, identity, expires = self._certify(browser)
                if identity != self.principal:
                    raise ServiceError(f"The new login is {identity}; expected {self.principal}.")
                self._session, self._expires = session, expires
            return self._session

    def _certify(self, browser: bool) -> tuple[sign.Signer, Identity, datetime.datetime]:
        with calling("The Sigstore login"):
            token = self._token(browser)
        with calling("The certificate authority"):
            session = sign.Signer(token, sign.SigningContext.from_trust_config(self.instance.config))
            certificate = private_parts.certificate_of(session)
            return session, identity_of(certificate, self.instance.root), certificate.not_valid_after_utc

    def _token(self, browser: bool) -> oidc.IdentityToken:
        raw = _supplied(self._token_file)
        if raw is None:
            raw = oidc.detect_credential()
        if raw is not None:
            try:
                return oidc.IdentityToken(raw)
            except oidc.IdentityError:
                raise ServiceError("The identity token has expired, or is not a JWT for audience sigstore.") from None
        if not (browser and at_terminal()):
            raise ServiceError(f"There is no login: set {TOKEN}, allow the CI job an OIDC token, or use a terminal.")
        return oidc.Issuer(self.instance.config.signing_config.get_oidc_url()).identity_token()


class RunKey(KeySigner):
    """A key that lives in memory for one role in one run, with the grant that ties it to an identity."""

    def __init__(self, owner: KeylessSigner, run_id: str, role: Role) -> None:
        private = Ed25519PrivateKey.generate()
        super().__init__(Key.of(private.public_key()), private.sign)
        self.principal = owner.principal
        self._owner = owner
        self._grant = grant_path(role, self.key.keyid)
        self.papers[self._grant] = grant_text(run_id, role, self.key.pem())
        try:
            self.complete_papers()
        except ServiceError as error:
            logger.warning(
                "%s Until the log has the run's key, the run holds. If it still does at the end, run: "
                "qattest anchor RUN --key keyless --run-key %s",
                *(error, self.key.keyid),
            )

    def complete_papers(self) -> None:
        if bundle_path(self._grant) not in self.papers:
            self.papers[bundle_path(self._grant)] = self._owner.sign_file(self.papers[self._grant], browser=False)
