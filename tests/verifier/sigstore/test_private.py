"""A sigstore release that changes a private part holds an honest run, and never blocks or allows it."""

import re
from importlib.metadata import version

import pytest
from sigstore.models import TransparencyLogEntry

from attest.signing.instance import Instance
from provenance.errors import ServiceError
from tests.support import ROOT
from tests.support.runs import assert_verdict, small_run
from tests.support.standins import ISSUER
from verifier import verify
from verifier.sigstore.roots import trusted_root

NAMED = f"sigstore {version('sigstore')} has changed"
CHANGES = {
    "method renamed": lambda patch: patch.delattr(TransparencyLogEntry, "_verify"),
    "argument added": lambda patch: patch.setattr(TransparencyLogEntry, "_verify", lambda self, keyring, when: None),
    "class moved": lambda patch: patch.delattr("sigstore._internal.trust.Keyring"),
    "function moved": lambda patch: patch.delattr("sigstore._utils.read_embedded"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_anchored_run_holds(tmp_path, keys, instance, monkeypatch, change):
    run = small_run(tmp_path / "run", keys / "operator.key", anchor=instance.config)
    trust = {"signer": keys / "operator.pub", "trust_root": instance.root}
    assert_verdict(verify(run, **trust), "allow")
    trusted_root.cache_clear()
    CHANGES[change](monkeypatch)
    assert_verdict(verify(run, **trust), "hold", NAMED)


def test_a_keyless_run_holds(tmp_path, instance, monkeypatch):
    run = small_run(tmp_path / "run", instance.key("author"))
    signer = f"identity=author@example.org,issuer={ISSUER},root={instance.root}"
    assert_verdict(verify(run, signer=signer), "allow")
    CHANGES["method renamed"](monkeypatch)
    assert_verdict(verify(run, signer=signer), "hold", NAMED)


def test_a_signer_is_told_the_version(instance, monkeypatch):
    monkeypatch.delattr("sigstore.models.SigningConfig._get_valid_services")
    with pytest.raises(ServiceError, match=NAMED):
        Instance(instance.config).prove(b"subject")


def test_one_module_has_all_the_private_parts():
    sources = [
        *ROOT.glob("verifier/sigstore/*.py"),
        *(ROOT / f"attest/signing/{name}.py" for name in ("instance", "keyless")),
    ]
    private = re.compile(r"(?<!self)\._[a-z]")
    assert [path.name for path in sources if private.search(path.read_text())] == ["private.py"]
