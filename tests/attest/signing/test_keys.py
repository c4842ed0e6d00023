"""Keys in files and in a token, as users make, save and name them; and their revocation."""

import subprocess

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec
from msgspec.structs import replace
from securesystemslib.signer import SSlibKey

from attest import labels
from attest.signing import load_signer, new_key
from policies.principals import load_principal
from policies.signers import Identity
from provenance.errors import InputError, LimitError, ServiceError
from provenance.format.records import decode, encode
from tests.support.runs import (
    TRUE,
    assert_verdict,
    evaluated_run,
    program,
    qattest,
    signed_policy,
    small_run,
)
from verifier import verify


@pytest.mark.parametrize("kind", ["ed25519", "P256"])
def test_a_key_signs_and_has_in_totos_id(tmp_path, kind):
    assert qattest("key", "new", tmp_path / "k", "--type", kind).exit_code == 0
    private, public = tmp_path / "k.key", tmp_path / "k.pub"
    assert private.stat().st_mode & 0o777 == 0o600
    assert load_principal(public).keyid == SSlibKey.from_crypto(pem.load_pem_public_key(public.read_bytes())).keyid
    assert qattest("key", "public", private).output == public.read_text()
    assert_verdict(verify(small_run(tmp_path / "run", private), signer=public), "allow")
    before = private.read_bytes()
    assert qattest("key", "new", tmp_path / "k").exit_code == 2 and private.read_bytes() == before


def test_a_key_cannot_go_under_another_id(keys):
    key = load_principal(keys / "owner.pub")
    with pytest.raises(InputError, match="does not follow from its value"):
        decode(encode(key).replace(key.keyid.encode(), b"0" * 64), type(key), "The policy")


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"Our key:\n\n" + data + b"\n\n",
        bytes.strip,
    ],
)
def test_keys_as_editors_save_them(keys, tmp_path, save):
    for name in ("owner.key", "owner.pub"):
        (tmp_path / name).write_bytes(save((keys / name).read_bytes()))
    assert load_signer("owner.key", tmp_path).principal == load_principal("owner.pub", tmp_path)


def test_a_passphrase_from_the_environment(tmp_path, monkeypatch):
    assert "QATTEST_PASSPHRASE" in qattest("key", "new", tmp_path / "k", "--passphrase").output
    monkeypatch.setenv("QATTEST_PASSPHRASE", "größe correct horse")
    assert qattest("key", "new", tmp_path / "k", "--passphrase").exit_code == 0
    assert b"ENCRYPTED PRIVATE KEY" in (tmp_path / "k.key").read_bytes()
    assert_verdict(verify(small_run(tmp_path / "run", tmp_path / "k.key"), signer=tmp_path / "k.pub"), "allow")
    monkeypatch.setenv("QATTEST_PASSPHRASE", "wrong")
    with pytest.raises(InputError, match="does not open"):
        load_signer(tmp_path / "k.key")
    monkeypatch.delenv("QATTEST_PASSPHRASE")
    with pytest.raises(InputError, match="Set QATTEST_PASSPHRASE"):
        load_signer(tmp_path / "k.key")


def test_a_typed_passphrase_is_confirmed_and_asked_for_once(tmp_path, monkeypatch):
    typed = ["one", "two", "same", "same", "same"]
    monkeypatch.setattr("attest.signing.keys.at_terminal", lambda: True)
    monkeypatch.setattr("getpass.getpass", lambda prompt: typed.pop(0))
    assert "differ" in qattest("key", "new", tmp_path / "k", "--passphrase").output
    assert qattest("key", "new", tmp_path / "k", "--passphrase").exit_code == 0
    assert load_signer(tmp_path / "k.key").key == load_signer(tmp_path / "k.key").key
    assert not typed


def test_what_is_no_key_gets_its_cause(keys, tmp_path):
    p384 = ec.generate_private_key(ec.SECP384R1())
    (tmp_path / "p384").write_bytes(p384.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
    (tmp_path / "large").write_bytes(bytes(2**20 + 1))
    (tmp_path / "partial").write_text('{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}')
    for load, source, words in (
        (load_principal, "identity=a@example.org,issuer=https://example.org,root=partial", "tlogs: Field required"),
        (load_signer, keys / "owner.pub", "not a PEM private key"),
        (load_signer, "p384", "found secp384r1"),
        (load_signer, "missing.key", "Cannot read"),
        (load_signer, "keyless:conf=x", "is written keyless"),
        (load_signer, "keyless:config=p384", "not a Sigstore client trust configuration"),
        (load_signer, "vault:key", "none of the signer schemes"),
        (load_signer, "file2:p384", "public=FILE.pub"),
        (load_principal, keys / "owner.key", "not a PEM public key"),
        (load_principal, "author@example.org", "identity=NAME,issuer=URL"),
        (load_principal, "identity=author@example.org", "expected identity=NAME"),
        (load_principal, "identity=author@example.org,issuer=", "expected identity=NAME"),
        (load_principal, "identity=a@example.org,issuer=https://example.org,root=p384", "not a Sigstore trusted root"),
    ):
        with pytest.raises(InputError, match=words):
            load(source, tmp_path)
    with pytest.raises(LimitError):
        load_principal(tmp_path / "large")


def test_an_identity_is_its_name_and_issuer(instance):
    author = Identity("author@example.org", "https://example.org")
    assert load_principal(str(author)) == load_principal("identity=author@example.org, issuer=https://example.org")
    rooted = load_principal(f"{author},root=root.json", instance.folder)
    assert rooted.root == load_principal(f"{author},root={instance.config}").root
    assert {rooted, author} == {author} and author != replace(author, issuer="https://example.org/")


def test_a_signer_uri_must_hold_the_key_that_it_claims(keys, tmp_path):
    uri = f"file2:{keys / 'operator.key'},public="
    run = small_run(tmp_path / "run", f"{uri}{keys / 'operator.pub'}")
    assert_verdict(verify(run, signer=keys / "operator.pub"), "allow")
    with pytest.raises(ServiceError, match="Cannot sign with file2"):
        load_signer(f"{uri}{keys / 'owner.pub'}")


def test_a_key_in_a_pkcs11_token(tmp_path, monkeypatch):
    utility = program("softhsm2-util")
    (tmp_path / "tokens").mkdir()
    (tmp_path / "softhsm.conf").write_text(f"directories.tokendir = {tmp_path / 'tokens'}\n")
    monkeypatch.setenv("SOFTHSM2_CONF", str(tmp_path / "softhsm.conf"))
    monkeypatch.setenv("PYKCS11LIB", utility.replace("bin/softhsm2-util", "lib/softhsm/libsofthsm2.so"))
    private, public = new_key(tmp_path / "k", "p256")
    for arguments in (
        ("--init-token", "--free", "--label", "lab", "--so-pin", "654321"),
        ("--import", private, "--token", "lab", "--label", "signing", "--id", "02"),
    ):
        subprocess.run([utility, *arguments, "--pin", "123456"], check=True, capture_output=True)
    private.unlink()
    monkeypatch.setenv("QATTEST_PIN", "123456")
    assert qattest("key", "public", "hsm:2?label=lab").output == public.read_text()
    assert_verdict(verify(small_run(tmp_path / "run", "hsm:2?label=lab"), signer=public), "allow")
    monkeypatch.setenv("QATTEST_PIN", "000000")
    with pytest.raises(ServiceError, match="PinIncorrect"):
        load_signer("hsm:2?label=lab")


def test_any_key_of_a_role_signs_until_it_is_revoked(keys, instance, tmp_path):
    signers = {keys / "operator.key": keys / "operator.pub", instance.key("author"): instance.identity("author")}
    role = [*signers.values(), keys / "stranger.pub"]
    for number, (key, public) in enumerate(signers.items()):
        run = small_run(tmp_path / f"run{number}", key)
        for revoked, decision in ((keys / "stranger.pub", "allow"), (public, "block")):
            layout = signed_policy(tmp_path, keys / "owner.key", role, sections=f'[keys]\nrevoked = "{revoked}"')
            assert_verdict(verify(run, layout, keys / "owner.pub"), decision, "" if decision == "allow" else "revokes")


@pytest.mark.parametrize(("commits", "references"), [("stranger", "custodian"), ("custodian", "stranger")])
def test_a_revoked_custodian_blocks(keys, tmp_path, commits, references):
    roles = (keys / "owner.key", keys / "operator.pub", [keys / "custodian.pub", keys / "stranger.pub"])
    before = {"policy": signed_policy(tmp_path, *roles), "trust": keys / "owner.pub"}
    committed = labels.commit(TRUE, keys / f"{commits}.key", tmp_path / "labels")
    run = evaluated_run(tmp_path / "run", keys / "operator.key", committed.commitment)
    labels.reference(run, committed.commitment, committed.opening, keys / f"{references}.key", **before)
    assert_verdict(verify(run, **before), "allow")
    after = signed_policy(tmp_path, *roles, sections=f'[keys]\nrevoked = "{keys / "stranger.pub"}"')
    assert_verdict(verify(run, after, keys / "owner.pub"), "block", str(load_principal(keys / "stranger.pub")))


def test_revoking_a_roles_last_key_does_not_waive_the_role(keys, tmp_path):
    revoked = f'[keys]\nrevoked = "{keys / "custodian.pub"}"'
    with pytest.raises(InputError, match="Every signer for the custodian is revoked"):
        signed_policy(tmp_path, keys / "owner.key", keys / "operator.pub", keys / "custodian.pub", sections=revoked)
