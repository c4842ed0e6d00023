"""The signed verdict."""

import json

import pytest

from attest import labels
from policies.principals import load_principal
from provenance.format.records import sha256
from provenance.summary import SUMMARY_PREDICATE, Summary
from tests.support.runs import TRUE, evaluated_run, qattest, signed_policy, small_run
from verifier.core.signatures import open_statement


@pytest.fixture
def judge(keys, tmp_path):
    def judge(run, *trust, out=tmp_path / "verdict.json"):
        result = qattest("verify", run, *trust, "--json", "--summary", out, "--key", keys / "stranger.key")
        if not out.exists():
            return result, None
        auditor = [load_principal(keys / "stranger.pub")]
        return result, open_statement(out.read_bytes(), auditor, SUMMARY_PREDICATE, Summary, "it").content

    return judge


@pytest.mark.parametrize(
    ("used", "referenced", "status", "decision"),
    [(TRUE, True, 0, "allow"), (TRUE, False, 3, "hold"), ({**TRUE, "label": TRUE["label"][::-1]}, True, 1, "block")],
)
def test_a_summary_binds_run_policy_and_claims(keys, tmp_path, judge, used, referenced, status, decision):
    layout = signed_policy(tmp_path, keys / "owner.key", keys / "operator.pub", keys / "custodian.pub")
    committed = labels.commit(TRUE, keys / "custodian.key", tmp_path / "labels")
    run = evaluated_run(tmp_path / "run", keys / "operator.key", committed.commitment, used)
    if referenced:
        labels.reference(
            run, committed.commitment, committed.opening, keys / "custodian.key", signer=keys / "operator.pub"
        )
    result, said = judge(run, "--policy", layout, "--trust", keys / "owner.pub")
    printed, summary = json.loads(result.stdout), said.predicate
    assert (result.exit_code, summary.verdict.decision, summary.verdict.claims) == (status, decision, printed["claims"])
    assert summary.resource_uri == f"urn:qattest:run:{printed['run_id']}"
    assert summary.policy.digest.sha256 == sha256(layout.read_bytes())
    artifacts = {str(p.relative_to(run)): sha256(p.read_bytes()) for p in run.glob("artifacts/**/*") if p.is_file()}
    assert {subject.name: subject.digest.sha256 for subject in said.subject} == artifacts
    if decision == "allow":
        assert summary.verification_result == "PASSED"
        assert {"QATTEST_INDEPENDENT", "QATTEST_ITEM_CERTIFIED"} < set(summary.verified_levels)
    else:
        assert (summary.verification_result, summary.verified_levels) == ("FAILED", ["FAILED"])


def test_a_run_with_no_policy_earns_no_level(keys, tmp_path, judge):
    _, said = judge(small_run(tmp_path / "run", keys / "operator.key"), "--signer", keys / "operator.pub")
    assert said.predicate.verified_levels == ["SLSA_BUILD_LEVEL_UNEVALUATED"]
    (trusted,), policy = said.predicate.verdict.trusted, said.predicate.policy
    assert policy.uri == f"urn:qattest:signers:{policy.digest.sha256}"
    assert policy.digest.sha256 == sha256(f"{trusted}\n".encode())


def test_no_summary_of_what_is_not_authentic_nor_inside_a_run(keys, tmp_path, judge):
    run = small_run(tmp_path / "run", keys / "operator.key")
    result, said = judge(run, "--signer", keys / "owner.pub")
    assert (result.exit_code, said) == (1, None)
    result, said = judge(run, "--signer", keys / "operator.pub", out=run / "verdict.json")
    assert (result.exit_code, said) == (2, None)
    assert [judge(run, "--signer", keys / "operator.pub")[0].exit_code for _ in range(2)] == [0, 2]
    assert qattest("verify", run, "--signer", keys / "operator.pub", "--summary", tmp_path / "other").exit_code == 2
