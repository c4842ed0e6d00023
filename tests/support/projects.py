import json
import shutil

import pytest

from attest.demo import Demo
from attest.signing import load_signer
from provenance.format.records import decode, encode
from provenance.format.stages import Link, link_statement
from verifier.core.signatures import open_envelope


@pytest.fixture
def copy(demo, tmp_path):
    """A copy of the demo to change."""
    return Demo(shutil.copytree(demo.folder, tmp_path / "demo"))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def failed(verdict):
    return {(finding.check, finding.decision) for finding in verdict.findings}


def resign_link(demo, stage, change):
    signer, path = load_signer(demo.key("operator")), next(demo.run.glob(f"links/{stage}.*"))
    link = json.loads(encode(open_envelope(path.read_bytes(), [signer.principal], Link, stage).content))
    change(link)
    path.write_bytes(signer.envelope(encode(link)))
    known = link | {"environment": link["environment"] | {"format": 1}}
    changed = decode(encode(known), Link, stage)
    (demo.run / f"attestations/{stage}.sigstore.json").write_bytes(signer.bundle(link_statement(changed)))
