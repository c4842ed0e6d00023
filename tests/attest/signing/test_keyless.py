"""Keyless signing with the real sigstore client, in every role."""

import base64
import datetime
import json
import shutil
import threading
import urllib.request

import pytest
from sigstore.models import ClientTrustConfig

import attest
from attest import labels
from attest.drill.forgery import Forgery
from attest.signing import KeySigner, Signer, keyless, load_signer
from provenance.errors import InputError, ServiceError
from tests.support.runs import (
    TRUE,
    assert_verdict,
    edit_json,
    evaluated_run,
    flip,
    one,
    qattest,
    signed_policy,
    small_run,
)
from tests.support.standins import ISSUER
from verifier import verify

GRANT_BUNDLE = "signers/operator.*.sigstore.json"


def three_roles(folder, services, owner="owner", custodian="custodian", operator="operator", top=""):
    layout = signed_policy(
        folder, services.key(owner), services.identity(operator), services.identity(custodian), top=top
    )
    trust = {"policy": layout, "trust": services.identity(owner)}
    committed = labels.commit(TRUE, services.key(custodian), folder / "labels")
    run = evaluated_run(folder / "run", services.key(operator), committed.commitment, **trust)
    labels.reference(run, committed.commitment, committed.opening, services.key(custodian), **trust)
    return run, trust


def test_every_role_is_keyless(services, tmp_path):
    run, trust = three_roles(tmp_path, services)
    verdict = verify(run, **trust)
    assert_verdict(verdict, "allow")
    assert verdict.claims["item"] == "certified" and not verdict.self_attested
    assert len(services.received("certificates")) == 3
    assert qattest("verify", run, "--policy", trust["policy"], "--trust", trust["trust"]).exit_code == 0
    assert_verdict(verify(run, trust["policy"], services.identity("operator")), "block", "owner@example.org")
    # With no policy, the custodian's files are left unread.
    assert_verdict(verify(run, signer=services.identity("operator")), "hold", "Verify with the policy")


@pytest.mark.parametrize("role", ["owner", "custodian"])
def test_one_identity_in_two_roles_is_self_attested(instance, tmp_path, role):
    run, trust = three_roles(tmp_path / "silent", instance, **{role: "operator"})
    assert_verdict(verify(run, **trust), "hold", "also signed")
    run, trust = three_roles(tmp_path / "declared", instance, **{role: "operator"}, top="self_attested = true")
    verdict = verify(run, **trust)
    assert verdict.decision == "allow" and verdict.self_attested


def test_one_address_at_two_issuers_is_one_party(instance, tmp_path):
    elsewhere = "https://other.example.org"
    instance.token_file("twin").write_text(instance.token("Operator@example.org", elsewhere))
    layout = signed_policy(tmp_path, instance.key("twin"), instance.identity("operator"))
    run = small_run(tmp_path / "run", instance.key("operator"))
    assert_verdict(verify(run, layout, instance.identity("Operator", elsewhere)), "hold", "also signed")


def test_the_operator_does_not_commit_the_labels_from_another_issuer(instance, keys, tmp_path):
    elsewhere = "https://other.example.org"
    instance.token_file("twin").write_text(instance.token("operator@example.org", elsewhere))
    custodians = [keys / "custodian.pub", instance.identity("operator", elsewhere)]
    layout = signed_policy(tmp_path, keys / "owner.key", instance.identity("operator"), custodians)
    trust = {"policy": layout, "trust": keys / "owner.pub"}
    committed = labels.commit(TRUE, instance.key("twin"), tmp_path / "labels")
    run = evaluated_run(tmp_path / "run", instance.key("operator"), committed.commitment)
    labels.reference(run, committed.commitment, committed.opening, keys / "custodian.key", **trust)
    assert_verdict(verify(run, **trust), "hold", "The commitment to the labels is signed by")


def test_a_wrong_identity_issuer_or_root_blocks(services, other_instance, keys, tmp_path):
    run = small_run(tmp_path / "run", services.key("author"))
    assert_verdict(verify(run, signer=services.identity("author")), "allow")
    assert_verdict(verify(run, signer=[other_instance.identity("author"), services.identity("author")]), "allow")
    assert_verdict(verify(run, signer=services.identity("outsider")), "block", "signed by identity=author@example.org")
    assert_verdict(verify(run, signer=services.identity("author", "https://other.example.org")), "block", ISSUER)
    assert_verdict(verify(run, signer=other_instance.identity("author")), "block", "given Sigstore root")
    assert_verdict(verify(run, signer=f"identity=author@example.org,issuer={ISSUER}"), "block", "public Sigstore root")
    assert_verdict(verify(run, signer=keys / "operator.pub"), "block", "a Sigstore identity")


def test_the_root_of_one_stage_does_not_serve_another(instance, other_instance, keys, tmp_path):
    run = small_run(tmp_path / "run", instance.key("author"))
    for root, decision in ((instance, "allow"), (other_instance, "block")):
        stages = f'[stages]\ntrain = "{root.identity("author")}"'
        layout = signed_policy(tmp_path, keys / "owner.key", instance.identity("author"), sections=stages)
        assert_verdict(verify(run, layout, keys / "owner.pub"), decision)


def bad_path(entry):
    entry["inclusionProof"]["hashes"][0] = flip(entry["inclusionProof"]["hashes"][0])


def bad_checkpoint(entry):
    checkpoint = entry["inclusionProof"]["checkpoint"]
    checkpoint["envelope"] = "x" + checkpoint["envelope"]


@pytest.mark.parametrize("damage", [bad_path, bad_checkpoint, lambda entry: entry.pop("inclusionProof")])
def test_a_bad_inclusion_proof_blocks(services, tmp_path, damage):
    run = small_run(tmp_path / "run", services.key("author"))
    edit_json(one(run, GRANT_BUNDLE), lambda bundle: damage(bundle["verificationMaterial"]["tlogEntries"][0]))
    assert_verdict(verify(run, signer=services.identity("author")), "block", "signers/operator")


@pytest.mark.parametrize("minutes", [11, -1])
def test_a_signature_outside_the_certificates_life_blocks(services, tmp_path, monkeypatch, minutes):
    signer = load_signer(services.key("author"))
    forgery = Forgery(small_run(tmp_path / "honest", signer))
    services.skew = datetime.timedelta(minutes=minutes)
    with pytest.raises(ServiceError, match="bundle that fails"):
        signer.sign_file(b"An honest signer notices.")
    monkeypatch.setattr(keyless, "signer_of", lambda *arguments: None)
    run = forgery.sign(tmp_path / "run", signer)
    assert_verdict(verify(run, signer=services.identity("author")), "block", "not valid at validation time")


class Stolen(Signer):
    """Somebody who took a run's key out of memory, with its papers under the names they like."""

    def __init__(self, key, role):
        self.principal, self._key = key.principal, KeySigner(key.key, key.sign)
        self._key.papers = {path.replace("operator", role): data for path, data in key.papers.items()}

    envelope = bundle = None

    def for_run(self, run_id, role):
        return self._key


def test_a_grant_serves_no_other_run(instance, tmp_path):
    author = load_signer(instance.key("author"))
    forgery = Forgery(small_run(tmp_path / "honest", author))
    thief = Stolen(author.for_run(forgery.run_id, "operator"), "operator")
    assert_verdict(verify(forgery.sign(tmp_path / "same", thief), signer=author.principal), "allow")
    forgery.run_id = "0" * 64
    assert_verdict(verify(forgery.sign(tmp_path / "other", thief), signer=author.principal), "block", "another run")


def test_a_grant_serves_no_other_role(instance, keys, tmp_path):
    author = load_signer(instance.key("author"))
    layout = signed_policy(tmp_path, keys / "owner.key", keys / "operator.pub", instance.identity("author"))
    trust = {"policy": layout, "trust": keys / "owner.pub"}
    committed = labels.commit(TRUE, author, tmp_path / "labels")
    run = evaluated_run(tmp_path / "run", keys / "operator.key", committed.commitment)
    honest = shutil.copytree(run, tmp_path / "honest")
    labels.reference(honest, committed.commitment, committed.opening, author, **trust)
    assert_verdict(verify(honest, **trust), "allow")
    thief = Stolen(author.for_run(Forgery(run).run_id, "operator"), "custodian")
    labels.reference(run, committed.commitment, committed.opening, thief, **trust)
    assert_verdict(verify(run, **trust), "block", "another run or role")


def test_a_grant_serves_no_other_key(instance, tmp_path):
    run = small_run(tmp_path / "run", instance.key("author"))
    forged = Forgery(run).sign(tmp_path / "forged", instance.key("mallory"))
    shutil.copy(one(run, GRANT_BUNDLE), one(forged, GRANT_BUNDLE))
    assert_verdict(verify(forged, signer=instance.identity("author")), "block", "digest mismatch")


def test_no_file_can_be_added_to_signers_or_taken_away(instance, tmp_path):
    run, author = small_run(tmp_path / "run", instance.key("author")), instance.identity("author")
    added = shutil.copy(instance.root, run / "signers" / "trusted_root.json")
    assert_verdict(verify(run, signer=author), "block", "no link covers it")
    added.unlink()
    one(run, GRANT_BUNDLE).unlink()
    assert_verdict(verify(run, signer=author), "hold", "No identity has signed")
    one(run, "signers/*.pub").unlink()
    assert_verdict(verify(run, signer=author), "block", "signed by key")


def test_one_login_serves_a_thousand_stages(instance, tmp_path):
    run = small_run(tmp_path / "run", instance.key("author"), steps=1000)
    assert (len(instance.received("certificates")), len(instance.received("log"))) == (1, 2)
    assert_verdict(verify(run, signer=instance.identity("author")), "allow")


def test_one_login_serves_a_run_that_outlasts_its_certificate(services, keys, tmp_path, monkeypatch):
    stage_keys = {"train": services.key("outsider")}
    with attest.Run(tmp_path / "run", services.key("author"), stage_keys=stage_keys) as run:
        monkeypatch.setattr(keyless, "MARGIN", datetime.timedelta(days=3))
        services.skew = datetime.timedelta(days=3)
        for who in ("author", "outsider"):
            services.token_file(who).write_text(services.token(f"{who}@example.org", life=-60))
        run.attest("train")
    sections = f'[stages]\ntrain = "{services.identity("outsider")}"\n[time]\nanchored = true'
    layout = signed_policy(tmp_path, keys / "owner.key", services.identity("author"), sections=sections)
    assert_verdict(verify(run.path, layout, keys / "owner.pub"), "allow")
    assert len(services.received("certificates")) == 2


def test_a_certificate_is_renewed_for_the_same_identity_only(instance, monkeypatch):
    author = load_signer(instance.key("author"))
    monkeypatch.setattr(keyless, "MARGIN", datetime.timedelta(days=1))
    author.sign_file(b"later")
    assert len(instance.received("certificates")) == 2
    instance.token_file("author").write_text(instance.token("outsider@example.org"))
    with pytest.raises(ServiceError, match="new login is identity=outsider"):
        author.sign_file(b"later still")


def test_a_resumed_run_gets_a_second_key(instance, tmp_path):
    with pytest.raises(RuntimeError), attest.Run(tmp_path / "run", instance.key("author")):
        raise RuntimeError
    with attest.Run.resume(tmp_path / "run", instance.key("author")) as run:
        run.attest("train")
    assert len(list(run.path.glob(GRANT_BUNDLE))) == 2
    assert_verdict(verify(run.path, signer=instance.identity("author")), "allow")


def test_a_run_is_kept_while_the_log_is_down(services, tmp_path, caplog):
    key, author = services.key("author"), services.identity("author")
    services.down.add("log")
    run = small_run(tmp_path / "run", key)
    assert (run / "artifacts/train/weights.txt").read_bytes() == b"0.5"
    assert_verdict(verify(run, signer=author), "hold", "qattest anchor")
    run_key = caplog.messages[0].split()[-1]
    assert qattest("anchor", run, "--key", key, "--run-key", run_key).exit_code == 2
    # Somebody with access to the folder swaps the run or the text, hoping that its author will vouch for it.
    padded = one(shutil.copytree(run, tmp_path / "padded"), "signers/*.pub")
    padded.write_bytes(b"I owe Mallory a quantum computer.\n" + padded.read_bytes())
    swapped = Forgery(run).sign(tmp_path / "swapped", services.key("mallory"))
    services.down.clear()
    for folder in (swapped, tmp_path / "padded"):
        refused = qattest("anchor", folder, "--key", key, "--run-key", run_key)
        assert refused.exit_code == 2 and "--run-key" in refused.output and not list(folder.glob(GRANT_BUNDLE))
    assert qattest("anchor", run, "--key", key, "--run-key", run_key).exit_code == 0
    assert_verdict(verify(run, signer=author), "allow")


def test_two_identities_each_vouch_for_their_own_key(instance, tmp_path, caplog):
    instance.down.add("log")
    run = small_run(tmp_path / "run", instance.key("author"), stage_keys={"train": instance.key("outsider")})
    instance.down.clear()
    author, outsider = (message.split()[-1] for message in caplog.messages[:2])
    assert attest.anchor_run(run, instance.key("outsider"), run_keys=[outsider]) is None
    assert attest.anchor_run(run, instance.key("author"), run_keys=[author], signer=instance.identity("outsider"))
    assert_verdict(verify(run, signer=[instance.identity("author"), instance.identity("outsider")]), "allow")


def test_a_log_that_comes_back_completes_the_run(instance, tmp_path):
    instance.down.add("log")
    with attest.Run(tmp_path / "run", instance.key("author")) as run:
        run.attest("train")
        assert list(run.evidence().stages) == ["start", "train"]
        instance.down.clear()
    assert_verdict(verify(run.path, signer=instance.identity("author")), "allow")


def test_a_reference_is_not_written_while_the_log_is_down(instance, keys, tmp_path):
    committed = labels.commit(TRUE, instance.key("keeper"), tmp_path / "labels")
    run = evaluated_run(tmp_path / "run", keys / "operator.key", committed.commitment)
    before = set(run.rglob("*"))
    instance.down.add("log")
    with pytest.raises(ServiceError, match="transparency log"):
        labels.reference(
            run, committed.commitment, committed.opening, instance.key("keeper"), signer=keys / "operator.pub"
        )
    assert set(run.rglob("*")) == before


def test_a_token_in_the_environment_and_the_public_instance(instance, monkeypatch):
    monkeypatch.setenv("SIGSTORE_ID_TOKEN", instance.token("author@example.org"))
    config = ClientTrustConfig.from_json(instance.config.read_text())
    monkeypatch.setattr(ClientTrustConfig, "production", lambda: config)
    assert qattest("key", "public", "keyless").output == f"identity=author@example.org,issuer={ISSUER}\n"


def test_ambient_credentials_of_github_actions(instance, tmp_path, monkeypatch):
    workflow = "https://github.example.org/lab/qsvm/.github/workflows/run.yml@refs/heads/main"
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{instance.url}/actions?workflow={workflow}")
    run = small_run(tmp_path / "run", f"keyless:config={instance.config}")
    assert_verdict(verify(run, signer=f"identity={workflow},issuer={ISSUER},root={instance.config}"), "allow")


def test_a_browser_login(instance, monkeypatch):
    def browse(url):
        threading.Thread(target=lambda: urllib.request.urlopen(url).close()).start()
        return True

    key = f"keyless:config={instance.config}"
    with pytest.raises(ServiceError, match="There is no login"):
        load_signer(key)
    monkeypatch.setattr(keyless, "at_terminal", lambda: True)
    monkeypatch.setattr("webbrowser.open", browse)
    assert load_signer(key).principal.name == load_signer(key).principal.name == "person@example.org"
    assert len(instance.received("/token")) == 1


def test_a_failed_login_makes_no_folder_and_shows_no_token(instance, other_instance, tmp_path):
    tokens = {
        "expired": instance.token("author@example.org", life=-60),
        "identity token": other_instance.token("author@example.org"),
        "not a JWT": "hunter2",
    }
    for words, token in tokens.items():
        instance.token_file("author").write_text(token)
        with pytest.raises(ServiceError, match=words) as failure:
            attest.Run(tmp_path / "run", instance.key("author"))
        assert token not in str(failure.value) and not (tmp_path / "run").exists()
    with pytest.raises(InputError, match="not a file") as failure:
        load_signer(f"keyless:config={instance.config},token={tokens['expired']}")
    assert tokens["expired"] not in str(failure.value)


def test_a_keyless_statement_cannot_be_changed(services, tmp_path):
    layout = signed_policy(tmp_path, services.key("owner"), services.identity("author"))
    run = small_run(tmp_path / "run", services.key("author"))

    def loosen(bundle):
        payload = json.loads(base64.b64decode(bundle["dsseEnvelope"]["payload"]))
        payload["expires"] = "2199-01-01T00:00:00Z"
        bundle["dsseEnvelope"]["payload"] = base64.b64encode(json.dumps(payload).encode()).decode()

    assert_verdict(verify(run, layout, services.identity("owner")), "allow")
    edit_json(layout, loosen)
    assert_verdict(verify(run, layout, services.identity("owner")), "block", "Signature is invalid")


def test_a_grant_needs_a_trusted_identity_and_its_bundle_as_written(instance, keys, tmp_path):
    run, author = small_run(tmp_path / "run", instance.key("author")), instance.identity("author")
    assert_verdict(verify(run, signer=author), "allow")
    bundle = one(run, GRANT_BUNDLE)
    bundle.write_bytes(bundle.read_bytes() + b"\n")
    assert_verdict(verify(run, signer=author), "block", "was edited")
    bundle.unlink()
    assert_verdict(verify(run, signer=keys / "operator.pub"), "block", "no identity is trusted")
