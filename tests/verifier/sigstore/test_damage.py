"""Seeded damage to what Sigstore signed never yields another signer, another time or a traceback."""

import base64
import json
import random

from attest.signing import load_signer
from provenance.errors import InputError
from provenance.format.anchors import Proof
from provenance.format.records import decode, encode
from verifier.core.signatures import certified_signer
from verifier.sigstore.times import existed_by

ROUNDS = 300


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damaged(data, rng):
    content = json.loads(data)
    parent, key = rng.choice(list(places(content)))
    if isinstance(parent[key], str) and rng.random() < 0.8:
        try:
            raw, wrap = bytearray(base64.b64decode(parent[key], validate=True)), base64.b64encode
        except ValueError:
            raw, wrap = bytearray(parent[key].encode()), bytes
        raw[rng.randrange(len(raw))] ^= 1 << rng.randrange(8)
        parent[key] = wrap(raw).decode(errors="replace")
    elif rng.random() < 0.3:
        del parent[key]
    else:
        parent[key] = rng.choice([None, "", "0", "1", "9" * 19, 7, [], {}, [parent[key]] * 2])
    return encode(content)


def test_a_damaged_bundle_signs_nothing_else(services):
    signer, rng = load_signer(services.key("author")), random.Random(1)
    bundle, refused = signer.sign_file(b"grant"), 0
    for _ in range(ROUNDS):
        data = damaged(bundle, rng)
        try:
            assert certified_signer(data, b"grant", [signer.principal], "it") == signer.principal
            certified_signer(data, b"other", [signer.principal], "it")
        except InputError:
            refused += 1
    assert refused == ROUNDS


def test_a_damaged_proof_gives_no_earlier_time(services):
    instance, rng = load_signer(services.key("author")).instance, random.Random(2)
    proof, time = instance.prove(b"commitment")
    refused = 0
    for _ in range(ROUNDS):
        try:
            found = existed_by(b"commitment", decode(damaged(encode(proof), rng), Proof, "it"), [instance.root], "it")
            assert found is None or found >= time
        except InputError:
            refused += 1
    assert refused > ROUNDS / 2
