"""Rekor v1 and v2. Like the real ones, each checks the signature over the digest before it logs it."""

import base64
import hashlib
import json

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256

from tests.support.standins.authorities import ECDSA, b64, new_p256, spki

ORIGIN = "127.0.0.1"


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def tree(leaves):
    """The RFC 6962 root, and the inclusion proof of the last leaf."""
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest(), []
    split = 1 << (len(leaves) - 1).bit_length() - 1
    (left, _), (right, path) = tree(leaves[:split]), tree(leaves[split:])
    return hashlib.sha256(b"\1" + left + right).digest(), [*path, left]


class Log:
    def __init__(self):
        self.leaves = [b"earlier", b"entries"]

    def include(self, body, certificate, digest, signature):
        certificate.public_key().verify(base64.b64decode(signature), digest, ec.ECDSA(utils.Prehashed(SHA256())))
        self.leaves.append(canonical(body))
        root, path = tree(self.leaves)
        note = f"{self.origin}\n{len(self.leaves)}\n{b64(root)}\n"
        checkpoint = f"{note}\n— {ORIGIN} {b64(self.id[:4] + self.sign(note.encode()))}\n"
        return len(self.leaves) - 1, root, path, checkpoint


class RekorV1(Log):
    origin, details = f"{ORIGIN} - 1", "PKIX_ECDSA_P256_SHA_256"

    def __init__(self):
        super().__init__()
        self.key = new_p256()
        self.id = hashlib.sha256(spki(self.key)).digest()

    def sign(self, data):
        return self.key.sign(data, ECDSA)

    def add(self, body, now):
        signature, digest = body["spec"]["signature"], bytes.fromhex(body["spec"]["data"]["hash"]["value"])
        certificate = x509.load_pem_x509_certificate(base64.b64decode(signature["publicKey"]["content"]))
        index, root, path, checkpoint = self.include(body, certificate, digest, signature["content"])
        entry = {
            "body": b64(self.leaves[index]),
            "integratedTime": int(now.timestamp()),
            "logID": self.id.hex(),
            "logIndex": index,
        }
        proof = {
            "logIndex": index,
            "treeSize": index + 1,
            "rootHash": root.hex(),
            "hashes": [node.hex() for node in path],
            "checkpoint": checkpoint,
        }
        verification = {"inclusionProof": proof, "signedEntryTimestamp": b64(self.sign(canonical(entry)))}
        return {tree([self.leaves[index]])[0].hex(): {**entry, "verification": verification}}


class RekorV2(Log):
    origin, details = ORIGIN, "PKIX_ED25519"

    def __init__(self):
        super().__init__()
        self.key = Ed25519PrivateKey.generate()
        self.sign = self.key.sign
        self.id = hashlib.sha256(f"{ORIGIN}\n\1".encode() + self.key.public_key().public_bytes_raw()).digest()

    def add(self, body, now):
        request = body["hashedRekordRequestV002"]
        signature = request["signature"]
        spec = {"data": {"algorithm": "SHA2_256", "digest": request["digest"]}, "signature": signature}
        logged = {"apiVersion": "0.0.2", "kind": "hashedrekord", "spec": {"hashedRekordV002": spec}}
        raw = base64.b64decode(signature["verifier"]["x509Certificate"]["rawBytes"])
        certificate, digest = x509.load_der_x509_certificate(raw), base64.b64decode(request["digest"])
        index, root, path, checkpoint = self.include(logged, certificate, digest, signature["content"])
        return {
            "logIndex": str(index),
            "logId": {"keyId": b64(self.id)},
            "kindVersion": {"kind": "hashedrekord", "version": "0.0.2"},
            "integratedTime": "0",
            "inclusionPromise": None,
            "inclusionProof": {
                "logIndex": str(index),
                "treeSize": str(index + 1),
                "rootHash": b64(root),
                "hashes": [b64(node) for node in path],
                "checkpoint": {"envelope": checkpoint},
            },
            "canonicalizedBody": b64(self.leaves[index]),
        }
