"""Writes the JSON Schemas in this folder from the records that qattest decodes with: `python schemas/generate.py`."""

import json
from pathlib import Path
from typing import Any

import msgspec

from attest.pipeline.settings import Settings
from policies.file import PolicyFile
from policies.layout import Layout
from policies.policy import Policy
from provenance.format.anchors import Proof
from provenance.format.envelope import STATEMENT_TYPE, Statement
from provenance.format.kinds import KINDS
from provenance.format.stages import LINK_PREDICATE, Link, LinkPredicate
from provenance.kernels.records import SHOT_NULL, ShotNull
from provenance.labels.records import COMMITMENT_PREDICATE, REFERENCE_PREDICATE, Commitment, Disclosure, Reference
from provenance.labels.results import RESULTS_PREDICATE, Results
from provenance.summary import SUMMARY_PREDICATE, Summary
from verifier.audit import records as audit

FOLDER = Path(__file__).parent

FILES = {
    "link": Link,
    "layout": Layout,
    "policy": Policy,
    "policy-toml": PolicyFile,
    "run-toml": Settings,
    "disclosure": Disclosure,
    "anchor-proof": Proof,
}
STATEMENTS = {
    "link": (LINK_PREDICATE, LinkPredicate),
    "commitment": (COMMITMENT_PREDICATE, Commitment),
    "reference": (REFERENCE_PREDICATE, Reference),
    "results": (RESULTS_PREDICATE, Results),
    "shot-null": (SHOT_NULL, ShotNull),
    "batch-calibration": (audit.PREDICATE, audit.Calibration),
    "summary": (SUMMARY_PREDICATE, Summary),
}


def _anything(_: type) -> dict[str, object]:
    return {"description": "Any JSON value."}


def schemas() -> dict[str, str]:
    """The text of each schema, by file name."""
    records: dict[str, Any] = {**FILES, **{f"stage-{name}": kind.record_type for name, kind in KINDS.items()}}
    made = {name: msgspec.json.schema(record, schema_hook=_anything) for name, record in records.items()}
    for name, (predicate_type, predicate) in STATEMENTS.items():
        types = {"_type": {"const": STATEMENT_TYPE}, "predicateType": {"const": predicate_type}}
        made[f"statement-{name}"] = {**msgspec.json.schema(Statement[predicate]), "properties": types}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.json": json.dumps({**dialect, "$id": f"urn:qattest:schema:{name}:v1", **schema}, indent=2) + "\n"
        for name, schema in made.items()
    }


if __name__ == "__main__":
    for old in FOLDER.glob("*.json"):
        old.unlink()
    for file, text in schemas().items():
        (FOLDER / file).write_text(text, encoding="utf-8")
