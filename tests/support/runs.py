"""Small runs, policies and commands that several tests need."""

import base64
import json
import shutil

import pytest
from click.testing import CliRunner

import attest
from attest import labels
from attest.cli import main
from provenance.format.records import encode

TRUE = {"id": ["patient-a", "patient-b", "patient-c", "patient-d"], "label": ["malign", "benign", "malign", "benign"]}
SAID = {"id": TRUE["id"], "prediction": ["malign", "benign", "benign", "benign"]}


def qattest(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def small_run(path, key, steps=1, **options):
    with attest.Run(path, key, **options) as run:
        for _ in range(steps):
            run.attest("train", files={"weights.txt": b"0.5"}, metrics={"loss": 0.25})
    return path


def evaluated_run(path, key, commitment, store=TRUE, **options):
    with attest.Run(path, key, **options) as run:
        labels.record_predictions(run, SAID)
        labels.record_evaluation(run, store, commitment)
    return path


def signed_policy(folder, owner, operator, custodian=None, *, top="", sections=""):
    """Writes and signs a policy file as an owner would, and returns the layout's path."""
    folder.mkdir(exist_ok=True)
    number = len(list(folder.glob("policy*.toml")))
    roles = f"operator = {json.dumps(operator, default=str)}\n"
    if custodian:
        roles += f"custodian = {json.dumps(custodian, default=str)}\n[evaluation]\n"
    source, layout = folder / f"policy{number}.toml", folder / f"policy{number}.layout"
    source.write_text(f"expires = 2099-01-01\n{top}\n[roles]\n{roles}{sections}\n")
    attest.sign_policy(source, owner, layout)
    return layout


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_bytes(encode(content))


def flip(text):
    """Base64 with the last bit changed."""
    data = base64.b64decode(text)
    return base64.b64encode(data[:-1] + bytes([data[-1] ^ 1])).decode()


def one(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def assert_verdict(verdict, decision, words=""):
    messages = " ".join(finding.message for finding in verdict.findings)
    assert verdict.decision == decision and words in messages, messages


BEACON = (
    "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon"
    "/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main"
)


GITHUB = "https://token.actions.githubusercontent.com"
