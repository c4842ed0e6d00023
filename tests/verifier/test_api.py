"""The arguments of verification, and what a verdict says beside its decision."""

import inspect

import pytest

import attest
import verifier
from attest.drill.forgery import Forgery
from attest.summary import summarize
from verifier.core.verdict import Coverage, Finding, PubEvidence, Result, covering, decide
from verifier.reading.auditor_inputs import AuditorInputs

ENTRIES = (verifier.verify, verifier.verify_many, verifier.make_report, summarize)


@pytest.mark.parametrize("entry", ENTRIES)
def test_every_way_to_verify_takes_the_same_named_inputs(entry, tmp_path):
    parameters = inspect.signature(entry).parameters
    assert {name: parameters[name].default for name in AuditorInputs._fields} == AuditorInputs._field_defaults
    with pytest.raises(TypeError, match="refech"):
        entry(tmp_path, refech=True)


@pytest.mark.parametrize(("decision", "checked"), [("allow", 1), ("hold", 0), ("block", 0)])
def test_only_a_check_that_held_covers_a_pub(decision, checked):
    signed = [PubEvidence("job", pub, "signed") for pub in range(3)]
    check = [Finding("execution", "test", decision, "")]
    twice = [outcome for basis in ("recomputed", "fetched") for outcome in covering(check, [("job", 1)], basis)]
    assert decide([*signed, *twice]).coverage == Coverage(3, checked)


def test_a_contract_whose_finding_another_gave_does_not_pass():
    same = [Finding(contract, "reads", "block", "Malformed.") for contract in ("circuit", "execution")]
    verdict = decide([*same, Finding("execution", "algebra", "allow", "fine")])
    assert (verdict.findings, verdict.passed) == (same[:1], [])


def test_a_result_is_printed_with_how_it_is_known():
    (printed,) = decide([Result("energy", -1.1, (-1.2, -1.0), ("recomputed",), "Nothing.")]).to_dict()["results"]
    assert (printed["name"], printed["value"], list(printed["evidence"])) == ("energy", -1.1, ["recomputed"])


def test_the_pubs_of_a_kernel_are_covered(shot_demo):
    folder = shot_demo.folder
    coverage = verifier.verify(folder / "run", folder / "policy.layout", folder / "keys/owner.pub").coverage
    assert coverage.checked == coverage.pubs > 0


def test_a_simulated_pub_is_covered(keys, tmp_path):
    from qiskit import QuantumCircuit
    from qiskit.primitives import StatevectorSampler

    circuit = QuantumCircuit(1)
    circuit.x(0)
    circuit.measure_all()
    with attest.Run(tmp_path / "run", keys / "operator.key") as run:
        run.wrap(StatevectorSampler()).run([circuit, circuit]).result()
    verdict = verifier.verify(tmp_path / "run", signer=keys / "operator.pub")
    assert verdict.to_dict()["coverage"] == {"pubs": 2, "checked": 2}


@pytest.mark.parametrize("stage", ["input", "circuit", "job", "execution", "model", "predictions", "evaluation"])
def test_one_malformed_record_is_one_finding(shot_demo, tmp_path, stage):
    forgery = Forgery(shot_demo.run)
    name, draft = next(each for each in forgery.stages.items() if each[1].kind == stage)
    draft.record.update({field: [[None]] for field in draft.record if field not in ("kind", "version")})
    verdict = verifier.verify(forgery.sign(tmp_path / "run", shot_demo.key("operator")), **shot_demo.trust)
    blocks = [finding.message for finding in verdict.findings if finding.decision == "block"]
    assert len(blocks) == 1 and f"artifacts/{name}.json" in blocks[0], blocks
