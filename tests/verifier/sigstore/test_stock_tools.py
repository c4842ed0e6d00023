"""What auditors can check without qattest. Every tool is given local files, and a proxy that notes any call."""

import base64
import json
import os
import subprocess

import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorEstimator

import attest
from attest import labels
from attest.recording.journal import ALONE
from attest.signing import new_key
from provenance.format.stages import LINK_PREDICATE
from tests.support.runs import TRUE, evaluated_run, one, program, signed_policy, small_run
from tests.support.standins import ISSUER, Services


@pytest.fixture
def accepts(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Services(home, 1) as proxy:
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "TUF_MIRROR": proxy.url}
        environment |= {"HTTP_PROXY": proxy.url, "HTTPS_PROXY": proxy.url}

        def run(name, *arguments, cwd=home):
            command = [program(name), *map(str, arguments)]
            done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
            print(done.stderr)
            return done.returncode == 0

        yield run
        assert not proxy.requests


def cosign_with_key(accepts, folder, key, bundle, file, predicate=LINK_PREDICATE):
    empty = folder / "no-root.json"
    empty.write_text('{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}')
    options = ("--key", key, "--insecure-ignore-tlog", "--trusted-root", empty, "--type", predicate)
    return accepts("cosign", "verify-blob-attestation", *options, "--bundle", bundle, file)


@pytest.mark.parametrize("kind", ["ed25519", "p256"])
def test_in_toto_and_cosign_accept_a_key_signed_run(tmp_path, instance, accepts, kind):
    (owner, owner_pub), (operator, operator_pub), (custodian, custodian_pub) = (
        new_key(tmp_path / role, kind) for role in ("owner", "operator", "custodian")
    )
    layout = signed_policy(tmp_path, owner, operator_pub, custodian_pub)
    committed = labels.commit(TRUE, custodian, tmp_path / "labels")
    attest.anchor_file(committed.commitment, instance.config)
    options = {"after": committed.commitment, "anchor": instance.config}
    run = evaluated_run(tmp_path / "run", operator, committed.commitment, **options)
    labels.reference(run, committed.commitment, committed.opening, custodian, policy=layout, trust=owner_pub)

    in_toto = ("in-toto-verify", "--layout", layout, "--verification-keys", owner_pub, "--link-dir", run / "links")
    assert accepts(*in_toto)
    for stage, key in (("seal", operator_pub), ("evaluation", operator_pub), ("reference", custodian_pub)):
        bundle, record = run / f"attestations/{stage}.sigstore.json", run / f"artifacts/{stage}.json"
        assert cosign_with_key(accepts, tmp_path, key, bundle, record)
    assert not cosign_with_key(accepts, tmp_path, operator_pub, bundle, record)
    assert not cosign_with_key(accepts, tmp_path, custodian_pub, bundle, run / "artifacts/seal.json")
    one(run, "links/evaluation.*").unlink()
    assert not accepts(*in_toto)


@pytest.mark.parametrize("kind", ["ed25519", "p256"])
def test_cosign_accepts_a_batch_of_jobs(tmp_path, accepts, kind):
    key, public = new_key(tmp_path / "operator", kind)
    with attest.Run(tmp_path / "run", key) as run:
        for _ in range(ALONE + 3):
            run.wrap(StatevectorEstimator()).run([(QuantumCircuit(1), "Z")]).result()
    bundle, packed = run.path / "attestations/_jobs-000001.sigstore.json", run.path / "artifacts/_jobs-000001/jobs.bin"
    assert cosign_with_key(accepts, tmp_path, public, bundle, packed)
    packed.write_bytes(packed.read_bytes()[:-1])
    assert not cosign_with_key(accepts, tmp_path, public, bundle, packed)


def test_cosign_and_sigstore_accept_a_keyless_run(tmp_path, services, accepts):
    run = small_run(tmp_path / "run", services.key("author"))
    listing, grant = run / "artifacts/anchor-000001/files.sha256", one(run, "signers/*.pub")

    def cosign(file, name="author@example.org"):
        trust = ("--trusted-root", services.root, "--certificate-identity", name, "--certificate-oidc-issuer", ISSUER)
        return accepts(
            "cosign", "verify-blob", *trust, "--use-signed-timestamps", "--bundle", f"{file}.sigstore.json", file
        )

    def sigstore(*files):
        trust = ("--cert-identity", "author@example.org", "--cert-oidc-issuer", ISSUER)
        return accepts("sigstore", "--trust-config", services.config, "verify", "identity", "--offline", *trust, *files)

    assert cosign(listing) and cosign(grant) and not cosign(listing, "outsider@example.org")
    assert sigstore(listing, grant)
    assert accepts("sha256sum", "--check", listing, cwd=run)
    assert cosign_with_key(
        accepts, tmp_path, grant, run / "attestations/seal.sigstore.json", run / "artifacts/seal.json"
    )
    (run / "artifacts/train/weights.txt").write_text("0.6")
    assert not accepts("sha256sum", "--check", listing, cwd=run)


def test_stock_tools_accept_a_signed_verdict(tmp_path, keys, services, accepts):
    run = small_run(tmp_path / "run", keys / "operator.key")
    weights, predicate = run / "artifacts/train/weights.txt", "https://slsa.dev/verification_summary/v1"
    for name, key in (("keyed", keys / "stranger.key"), ("keyless", services.key("auditor"))):
        attest.summarize(run, key, tmp_path / name, signer=keys / "operator.pub")
    assert cosign_with_key(accepts, tmp_path, keys / "stranger.pub", tmp_path / "keyed", weights, predicate)
    name, bundle = "auditor@example.org", ("--bundle", tmp_path / "keyless", weights)
    trust = ("--trusted-root", services.root, "--certificate-identity", name, "--certificate-oidc-issuer", ISSUER)
    assert accepts("cosign", "verify-blob-attestation", *trust, "--use-signed-timestamps", "--type", predicate, *bundle)
    if services.version == 2:  # from Rekor v1, this command takes an envelope only if the log was sent all of it
        trust = ("--cert-identity", name, "--cert-oidc-issuer", ISSUER)
        assert accepts(
            "sigstore", "--trust-config", services.config, "verify", "identity", "--offline", *trust, *bundle
        )


def test_openssl_accepts_an_anchor(tmp_path, keys, instance, accepts):
    from cryptography.hazmat.primitives.serialization import Encoding

    layout = signed_policy(tmp_path, keys / "owner.key", keys / "operator.pub")
    attest.anchor_file(layout, instance.config)
    (reply,) = json.loads(one(tmp_path, "*.anchor.json").read_bytes())["timestamps"]
    (tmp_path / "reply.tsr").write_bytes(base64.b64decode(reply))
    (tmp_path / "root.pem").write_bytes(instance.timestamps.root.public_bytes(Encoding.PEM))
    command = ("openssl", "ts", "-verify", "-in", tmp_path / "reply.tsr", "-CAfile", tmp_path / "root.pem", "-data")
    assert accepts(*command, layout) and not accepts(*command, tmp_path / "root.pem")
