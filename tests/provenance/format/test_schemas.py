"""The published schemas are current, and real files fit them."""

import json
import tomllib

import pytest
from jsonschema import Draft202012Validator, ValidationError

import attest
from attest import labels
from provenance.format.envelope import unwrap
from provenance.format.kinds import KINDS
from schemas.generate import FOLDER, schemas
from tests.support.runs import SAID, TRUE, evaluated_run, signed_policy


def validate(name, content):
    Draft202012Validator(json.loads((FOLDER / f"{name}.json").read_bytes())).validate(content)


def payload(path):
    return json.loads(unwrap(path.read_bytes(), path.name).payload)


def validate_run(run):
    for path in run.glob("links/*.link"):
        link = payload(path)
        validate("link", link)
        validate("statement-link", payload(run / f"attestations/{link['name']}.sigstore.json"))
        validate(
            f"stage-{link['environment']['kind']}", json.loads((run / f"artifacts/{link['name']}.json").read_bytes())
        )


def validate_layout(path):
    validate("layout", payload(path))
    validate("policy", json.loads(payload(path)["readme"]))


def test_the_schemas_are_current():
    stored = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.json")}
    made = schemas()
    stale = sorted(name for name in stored | made if stored.get(name) != made.get(name))
    assert not stale, "Run: python schemas/generate.py"
    assert {f"stage-{kind}.json" for kind in KINDS} <= made.keys()
    for text in made.values():
        Draft202012Validator.check_schema(json.loads(text))


def test_a_pipelines_files_fit(shot_demo):
    validate_run(shot_demo.run)
    validate_layout(shot_demo.trust["policy"])
    for name in ("policy", "run"):
        settings = tomllib.loads((shot_demo.folder / f"{name}.toml").read_text())
        validate(f"{name}-toml", json.loads(json.dumps(settings, default=str)))


def test_the_files_of_a_keyless_study_fit(instance, tmp_path):
    key, identity = instance.key("author"), instance.identity("author")
    validate_layout(signed_policy(tmp_path, key, identity, identity))
    committed = labels.commit(TRUE, key, tmp_path / "labels")
    attest.anchor_file(committed.commitment, instance.config)
    validate("anchor-proof", json.loads((tmp_path / "labels.commitment.json.anchor.json").read_bytes()))
    run = evaluated_run(tmp_path / "run", key, committed.commitment, after=committed.commitment)
    validate_run(run)
    labels.reference_predictions(SAID, committed.commitment, committed.opening, key, tmp_path / "reference")
    attest.summarize(run, key, tmp_path / "summary", signer=identity)
    for name, path in (("commitment", committed.commitment), ("reference", None), ("summary", None)):
        validate(f"statement-{name}", payload(path or tmp_path / name))

    commitment = payload(committed.commitment)
    for change in ({"predicateType": "urn:other"}, {"predicate": {**commitment["predicate"], "root": "short"}}):
        with pytest.raises(ValidationError):
            validate("statement-commitment", commitment | change)
