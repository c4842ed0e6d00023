"""By when some bytes existed, on the word of a log or a timestamp authority in a trusted root.

A party that no root lists is not heard. One that is listed must have signed exactly what the proof says.
"""

import base64
import datetime
import json
from collections.abc import Iterable, Iterator

from rfc3161_client import VerifierBuilder, decode_timestamp_response
from sigstore.models import TransparencyLogEntry, TrustedRoot
from sigstore_models.rekor import v1
from sigstore_models.trustroot.v1 import TransparencyLogInstance

from provenance.errors import EvidenceError
from provenance.format.anchors import Proof
from provenance.format.records import encode, sha256
from verifier.sigstore import private
from verifier.sigstore.roots import refusing, trusted_root


def existed_by(subject: bytes, proof: Proof, roots: Iterable[str | None], what: str) -> datetime.datetime | None:
    """The earliest time that a trusted party gives, or None if none of them gives one."""
    if proof.digest != sha256(subject):
        raise EvidenceError(f"The anchor of {what} is for other content.")
    times: list[datetime.datetime] = []
    with refusing(f"The anchor of {what} does not hold"):
        for root in map(trusted_root, roots):
            for reply in proof.timestamps:
                times += _stamped(subject, reply, TrustedRoot(root))
            if proof.entry is not None:
                times += _logged(proof.digest, encode(proof.entry), root.tlogs)
    return min(times, default=None)


def _stamped(subject: bytes, data: bytes, root: TrustedRoot) -> Iterator[datetime.datetime]:
    reply = decode_timestamp_response(data)
    (signer,) = reply.signed_data.signer_infos
    time = reply.tst_info.gen_time
    for authority in root.get_timestamp_authorities():
        chain = authority.certificates(allow_expired=True)
        if chain and (chain[0].issuer, chain[0].serial_number) == (signer.issuer, signer.serial_number):
            verifier = VerifierBuilder(tsa_certificate=chain[0], intermediates=chain[1:-1], roots=chain[-1:]).build()
            verifier.verify_message(reply, subject)
            yield _within(time, authority.validity_period_start, authority.validity_period_end)


def _logged(digest: str, data: bytes, logs: list[TransparencyLogInstance]) -> Iterator[datetime.datetime]:
    entry = v1.TransparencyLogEntry.from_json(data)
    if _logged_digest(json.loads(entry.canonicalized_body)) != digest:
        raise ValueError("the log entry is for other content")
    for log in logs:
        if log.log_id.key_id == entry.log_id.key_id:
            private.verify_entry(TransparencyLogEntry(entry), log.public_key)
            # Only Rekor v1's promise signs a time. Without it, the time in an entry is anybody's.
            if entry.inclusion_promise and entry.integrated_time:
                time = datetime.datetime.fromtimestamp(entry.integrated_time, datetime.UTC)
                period = log.public_key.valid_for
                yield _within(time, period.start, period.end) if period else time


def _logged_digest(body: object) -> str:
    match body:
        case {"kind": "hashedrekord", "spec": {"data": {"hash": {"algorithm": "sha256", "value": str(value)}}}}:
            return value
        case {"kind": "hashedrekord", "spec": {"hashedRekordV002": {"data": dict(data)}}} if (
            data["algorithm"] == "SHA2_256"
        ):
            return base64.b64decode(data["digest"]).hex()
    raise ValueError("the log entry is not that of a SHA-256 digest")


def _within(time: datetime.datetime, start: datetime.datetime, end: datetime.datetime | None) -> datetime.datetime:
    if time < start or (end and time > end):
        raise ValueError(f"its time, {time:%Y-%m-%d}, is outside the period for which the root trusts its source")
    return time
