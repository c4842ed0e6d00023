"""Each provider fills both protocols, the verifier only reads, and a changed client holds."""

import importlib.metadata
import re

import pytest
import qiskit_ibm_runtime
from qiskit import QuantumCircuit, transpile

from attest.jobs.submitter import Submitter, submitter
from provenance.errors import ProviderError
from provenance.format.providers import PROVIDERS
from tests.support import ROOT
from verifier.providers.fetcher import Fetcher, fetcher
from verifier.providers.ibm import client

VERSION = f"qiskit-ibm-runtime {importlib.metadata.version('qiskit-ibm-runtime')}"


def sources(*packages):
    return {
        path.relative_to(ROOT).as_posix(): path.read_text() for each in packages for path in (ROOT / each).rglob("*.py")
    }


@pytest.mark.parametrize("kind", PROVIDERS)
def test_a_provider_has_all_that_the_protocols_ask(kind):
    for protocol, package in ((Submitter, submitter(kind)), (Fetcher, fetcher(kind))):
        assert [name for name in vars(protocol) if name[0] != "_" and not callable(getattr(package, name, 0))] == []


@pytest.mark.parametrize("kind", PROVIDERS)
def test_only_its_own_rooms_and_the_table_single_out_a_provider(kind):
    spelt = re.compile(rf"""["']{kind}_?["']|import {kind}\b|\.{kind}\b|(from|import) {PROVIDERS[kind].client}""")
    files = sources("attest", "verifier", "policies", "provenance")
    found = [
        name
        for name, text in files.items()
        if f"/{kind}" not in name and "/adapters/" not in name and spelt.search(text)
    ]
    assert found == ["provenance/format/providers.py"]


def test_the_verifier_makes_no_request_but_get():
    calls = {
        call for text in sources("verifier/providers").values() for call in re.findall(r"requests\.([a-z]+)", text)
    }
    assert calls == {"get"}


@pytest.mark.parametrize("part", client.PARTS)
def test_the_installed_client_has_each_private_part(part):
    assert getattr(client, part)


def send(bench, backend, name="run"):
    circuit = QuantumCircuit(1)
    circuit.measure_all()
    with bench.run(name) as run:
        run.wrap(qiskit_ibm_runtime.SamplerV2(backend)).run([transpile(circuit, backend)], shots=8)


CHANGES = {
    "clients": lambda patch, service: patch.delattr(service, "_api_clients"),
    "session": lambda patch, service: patch.delattr(next(iter(service._api_clients.values())), "_session"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_client_holds_and_names_its_version(bench, ibm, backend, service, monkeypatch, change):
    send(bench, backend)
    assert bench.verify(service=service).decision == "allow"
    with monkeypatch.context() as patch:
        CHANGES[change](patch, service)
        verdict = bench.verify(service=service)
    assert verdict.decision == "hold"
    assert any(VERSION in finding.message for finding in verdict.findings)


def test_a_client_that_cannot_be_stopped_is_not_let_run():
    with client.stopping("tag"), pytest.raises(ProviderError, match=VERSION):
        client.Client.program_run(object.__new__(client.Client), "executor", "device", {})


@pytest.mark.parametrize(("release", "says"), [((0, 53), "0.45 to 0.52"), ((0, 49), "0.50 or later")])
def test_a_client_that_cannot_submit_says_so_first_and_still_verifies(
    bench, ibm, backend, service, monkeypatch, release, says
):
    send(bench, backend)
    monkeypatch.setattr(client, "RELEASE", release)
    assert bench.verify(service=service).decision == "allow"
    with pytest.raises(ProviderError, match=says) as caught:
        send(bench, backend, "later")
    assert "Nothing was sent" in str(caught.value) and ibm.requests.count("POST /jobs") == 1
