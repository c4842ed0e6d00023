"""What leaves the machine: digests when signing is asked to send them, and nothing when verifying."""

import base64
import json
import os
import re
import subprocess
import sys

from cryptography import x509

import attest
from attest import labels
from tests.support.runs import TRUE, qattest, signed_policy, small_run

WATCHED = """
import os, sys

def watch(event, arguments):
    if event.startswith("socket.") or event in ("os.mkdir", "subprocess.Popen"):
        print(event)
    elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != os.devnull:
        print("write", arguments[0])

sys.addaudithook(watch)
from policies.principals import load_principal
from verifier import verify
from verifier.core.signatures import open_envelope

run, layout, owner, bundle, identity = sys.argv[1:]
print(verify(run, layout, owner).decision)
print(open_envelope(open(bundle, "rb").read(), [load_principal(identity)], dict, bundle).content["subject"][0]["name"])
"""


def python(tmp_path, code, *arguments):
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": os.getcwd()}
    command = [sys.executable, "-B", "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout.split()


def test_verification_opens_no_socket_and_writes_nothing(instance, tmp_path, shared_data):
    from tests.support.runs import BEACON, GITHUB

    layout = signed_policy(
        tmp_path, instance.key("owner"), instance.identity("author"), sections="[time]\nanchored = true"
    )
    run = small_run(tmp_path / "run", instance.key("author"))
    production = (shared_data / "sigstore/a.txt.sigstore.json", f"identity={BEACON},issuer={GITHUB}")
    assert python(tmp_path, WATCHED, run, layout, instance.identity("owner"), *production) == ["allow", "a.txt"]


def test_plain_keys_import_no_sigstore(keys, tmp_path):
    code = """
import sys, attest, verifier
with attest.Run(sys.argv[1], sys.argv[2]) as run:
    run.attest("train")
print(verifier.verify(sys.argv[1], signer=sys.argv[3]).decision, *{"sigstore", "urllib3", "pydantic"} & {*sys.modules})
"""
    assert python(tmp_path, code, tmp_path / "run", keys / "operator.key", keys / "operator.pub") == ["allow"]


def unfolded(data):
    """`data`, and all that its base64 hides, however deep."""
    yield data
    for text in re.findall(rb"[A-Za-z0-9+/_-]{16,}", data.replace(b"\n", b"")):
        yield from unfolded(base64.b64decode(text[: len(text) // 4 * 4], altchars=b"-_"))


def leaves(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, key)
    else:
        yield path, value


def test_only_digests_reach_the_log_and_the_timestamp_authority(services, tmp_path):
    from qiskit import QuantumCircuit
    from qiskit.primitives import StatevectorSampler

    time = "[time]\nlabels_first = true\nanchored = true"
    roles = (services.key("owner"), services.identity("author"), services.identity("keeper"))
    trust = {"policy": signed_policy(tmp_path, *roles, sections=time), "trust": services.identity("owner")}
    committed = labels.commit(TRUE, services.key("keeper"), tmp_path / "secret-study")
    attest.anchor_file(committed.commitment, services.config)
    circuit = QuantumCircuit(2)
    circuit.measure_all()
    with attest.Run(tmp_path / "run", services.key("author"), after=committed.commitment, anchor=True, **trust) as run:
        run.wrap(StatevectorSampler()).run([circuit]).result()
        run.attest("tuning", files={"secret-weights.txt": b"1"}, metrics={"secret_loss": 0.123456})
        labels.record_predictions(run, {"id": TRUE["id"], "prediction": TRUE["label"]})
        labels.record_evaluation(run, TRUE, committed.commitment)
    labels.reference(run.path, committed.commitment, committed.opening, services.key("keeper"), **trust)
    summary = ("--summary", tmp_path / "verdict.json", "--key", services.key("auditor"))
    assert qattest("verify", run.path, "--policy", trust["policy"], "--trust", trust["trust"], *summary).exit_code == 0

    secrets = (*TRUE["id"], *TRUE["label"], "secret", "0.123456", "accuracy", "OPENQASM", "artifacts", "PASSED", run.id)
    hidden = b"".join(unfolded((tmp_path / "verdict.json").read_bytes()))
    assert b"secret-weights" in hidden and b"PASSED" in hidden  # the search can see into an envelope
    sent = b"".join(part for _, body in services.requests for part in unfolded(body))
    assert [secret for secret in secrets if secret.encode() in sent] == []

    assert len(services.received("log")) == 7
    for request in services.received("log"):
        for name, value in leaves(json.loads(request)):
            if name in ("apiVersion", "kind", "algorithm", "keyDetails"):
                assert value in ("0.0.1", "hashedrekord", "sha256", "PKIX_ECDSA_P256_SHA_256")
            elif len(value) > 100:
                load = x509.load_der_x509_certificate if name == "rawBytes" else x509.load_pem_x509_certificate
                load(base64.b64decode(value))
            else:
                assert name in ("value", "digest", "content")
    assert all(len(request) < 80 for request in services.received("timestamps"))
