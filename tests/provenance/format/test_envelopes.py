"""Envelopes and bundles against their specifications, and a bundle from production Sigstore."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from securesystemslib.dsse import Envelope

from attest.signing import load_signer
from policies.principals import load_principal
from provenance.errors import InputError
from provenance.format.envelope import PAYLOAD_TYPE, signed_bytes, statement, unwrap
from provenance.format.records import encode, sha256
from provenance.format.stages import LINK_PREDICATE
from tests.support.runs import BEACON, GITHUB, assert_verdict, edit_json, one, small_run
from verifier import verify
from verifier.core.signatures import open_envelope, open_statement

PROVENANCE = "https://slsa.dev/provenance/v1"


@pytest.fixture
def production(shared_data):
    return (shared_data / "sigstore/a.txt.sigstore.json").read_bytes()


def open_production(data, name=BEACON, issuer=GITHUB, predicate=PROVENANCE):
    return open_statement(data, [load_principal(f"identity={name},issuer={issuer}")], predicate, dict, "a.txt")


def test_a_production_bundle_verifies_offline(production, shared_data):
    signed = open_production(production)
    (subject,) = signed.content.subject
    assert subject.digest.sha256 == sha256((shared_data / "sigstore/a.txt").read_bytes())
    assert signed.signer.name == BEACON


@pytest.mark.parametrize(
    "change", [{"name": BEACON[:-1]}, {"issuer": "https://accounts.google.com"}, {"predicate": LINK_PREDICATE}]
)
def test_a_production_bundle_is_of_one_signer_and_type(production, change):
    with pytest.raises(InputError, match=r"may be signed by|expected"):
        open_production(production, **change)


def test_a_production_bundle_has_one_subject(production):
    bundle = json.loads(production)
    said = json.loads(base64.b64decode(bundle["dsseEnvelope"]["payload"]))
    said["subject"][0]["digest"]["sha256"] = "0" * 64
    forged = {**bundle["dsseEnvelope"], "payload": base64.b64encode(encode(said)).decode()}
    for data in (
        encode({**bundle, "dsseEnvelope": forged}),
        # Parsers differ in which of two spellings, or two copies, of a field they take.
        encode({**bundle, "dsseEnvelope": forged, "dsse_envelope": bundle["dsseEnvelope"]}),
        encode(bundle)[:-1] + b',"dsseEnvelope":' + encode(forged) + b"}",
    ):
        with pytest.raises(InputError):
            open_production(data)


@given(st.binary())
def test_the_signed_bytes_are_those_of_the_reference_implementation(payload):
    assert signed_bytes(payload) == Envelope(payload, PAYLOAD_TYPE, {}).pae()


def test_envelopes_as_dsse_lets_others_write_them(keys):
    owner, stranger = (load_signer(keys / f"{role}.key") for role in ("owner", "stranger"))
    payload = b'"???>>>~~~ "'
    plain = json.loads(owner.envelope(payload))
    (signature,), (other,) = plain["signatures"], json.loads(stranger.envelope(payload))["signatures"]
    url_safe = base64.urlsafe_b64encode(payload).decode().rstrip("=")
    assert url_safe != plain["payload"]
    for change in (
        {"payload": url_safe},
        {"signatures": [other, signature]},
        {"signatures": [{"sig": signature["sig"]}]},
        {"signatures": [{"sig": signature["sig"], "keyid": ""}]},
        {"later": "a field"},
    ):
        data = encode(plain | change)
        assert open_envelope(data, [owner.key], str, "it").content == "???>>>~~~ "
        with pytest.raises(InputError):
            open_envelope(data, [owner.key], str, "it", exact=True)
    for change in (
        {"signatures": []},
        {"signatures": [other]},
        {"signatures": [{"sig": other["sig"]}]},
        {"signatures": [{**other, "keyid": signature["keyid"]}]},
        {"payloadType": "application/json"},
        {"payload": "é"},
    ):
        with pytest.raises(InputError):
            open_envelope(encode(plain | change), [owner.key], str, "it")


def test_a_stages_two_forms_must_agree(keys, tmp_path):
    run, operator = small_run(tmp_path / "run", keys / "operator.key"), load_signer(keys / "operator.key")
    twin = run / "attestations/train.sigstore.json"
    said = json.loads(unwrap(twin.read_bytes(), "").payload)
    assert said["predicate"].keys() == {"name", "command", "materials", "byproducts", "environment"}
    subjects = {subject["name"]: subject["digest"]["sha256"] for subject in said["subject"]}
    for claimed, predicate_type, decision, words in (
        (subjects, LINK_PREDICATE, "allow", ""),
        (subjects | {"artifacts/train/weights.txt": "0" * 64}, LINK_PREDICATE, "block", "say different things"),
        (subjects, PROVENANCE, "block", "is a statement of type"),
    ):
        twin.write_bytes(operator.bundle(statement(claimed, predicate_type, said["predicate"])))
        assert_verdict(verify(run, signer=keys / "operator.pub"), decision, words)


def test_a_bundles_unsigned_parts_are_pinned_in_a_run(keys, tmp_path):
    run = small_run(tmp_path / "run", keys / "operator.key")
    edit_json(one(run, "links/train.*"), lambda link: link["signatures"][0].pop("keyid"))
    assert_verdict(verify(run, signer=keys / "operator.pub"), "block", "was edited")
