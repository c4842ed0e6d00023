"""Identities and anchors through the commands that know nothing of them."""

import pytest
from qiskit import QuantumCircuit, transpile

import attest
from attest.pipeline.split import split_table
from tests.support import SECRET
from tests.support.ibm_stand_in import StandIn
from tests.support.runs import assert_verdict, qattest, small_run
from verifier import verify, verify_many


def succeed(*arguments):
    result = qattest(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_pipeline_keyless_with_labels_first(instance, small_table, tmp_path, monkeypatch):
    from attest.demo import Demo

    demo = Demo.create(tmp_path / "demo", split_table(small_table, "label", secret=SECRET))
    monkeypatch.chdir(demo.folder)
    policy = demo.folder / "policy.toml"
    text = policy.read_text().replace("# labels_first", "labels_first").replace("# anchored", "anchored")
    policy.write_text(text.replace('"keys/operator.pub"', f'"{instance.identity("author")}"'))
    succeed("policy", "sign", "policy.toml", "--key", instance.key("owner"), "--force")
    trust = ("--policy", "policy.layout", "--trust", instance.identity("owner"))

    start = ("run", "--key", instance.key("author"), "--out", "keyless", *trust)
    assert "requires labels first" in qattest(*start).output
    succeed("anchor", "labels.commitment.json", "--config", instance.config)
    succeed(*start)
    opened = ("labels.commitment.json", "labels.opening", "keys/custodian.key")
    attest.labels.reference("keyless", *opened, policy="policy.layout", trust=instance.identity("owner"))
    assert "before the predictions were signed" in succeed("verify", "keyless", *trust, "--verbose")
    succeed("pack", "keyless")
    succeed("verify", "keyless.zip", *trust)
    succeed("report", "keyless.zip", *trust, "--out", "report.html")
    assert "author@example.org" in (demo.folder / "report.html").read_text()


def test_workers_verify_identities(instance, tmp_path):
    runs = [small_run(tmp_path / who, instance.key(who)) for who in ("author", "outsider")]
    verdicts = verify_many(runs, signer=instance.identity("author"), workers=2)
    assert [verdict.decision for verdict in verdicts] == ["allow", "block"]


@pytest.mark.filterwarnings("ignore:The .* class is deprecated")
def test_an_intent_is_anchored_before_its_job_is_sent(instance, keys, tmp_path, monkeypatch):
    from qiskit_ibm_runtime import QiskitRuntimeService, SamplerV2

    logged_before = []

    class Watched(StandIn):
        def answer(self, method, path, *request):
            if method == "POST" and path.endswith("/jobs"):
                logged_before.append(len(instance.received("log")))
            return super().answer(method, path, *request)

    monkeypatch.setenv("USAGE_DATA_OPT_OUT", "True")
    circuit = QuantumCircuit(1)
    circuit.measure_all()
    with Watched():
        backend = QiskitRuntimeService().backend("ibm_fez")
        circuit = transpile(circuit, backend, optimization_level=0)
        with attest.Run(tmp_path / "run", keys / "operator.key", anchor=instance.config) as run:
            for down in ((), ("log",), ()):
                instance.down = set(down)
                run.wrap(SamplerV2(backend)).run([circuit], shots=8).result()
    assert logged_before[0] == 1 and logged_before[1] == logged_before[2]  # a log that failed is left alone
    assert [name for name in run.stages if name.startswith("anchor")] == ["anchor-000001", "anchor-000002"]
    verdict = verify(run.path, signer=keys / "operator.pub", trust_root=instance.root)
    assert_verdict(verdict, "allow")
    said = " ".join(finding.message for finding in verdict.passed)
    assert "intent existed by" in said and "sealed run existed by" in said
