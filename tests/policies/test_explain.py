"""What `explain` says of a policy, against what the real verifier does with forged copies."""

import datetime
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from attest.drill import explain_policy, run_drill
from attest.drill.forgery import Forgery
from policies.explain import TITLES, explain
from policies.policy import CLAIMS, Audit, Evaluation
from policies.regimes import I_X, REGIMES
from policies.responses import RESPONSES
from verifier import verify

LABELS = ("label-flip", "prior-preserving-flip", "confusion-preserving-swap")
SOME = (*LABELS, "scaling-drift", "repetition-change", "diagonal-erosion", "concealed-repetition-change")
CLASSES = ("features", "circuit", "label-result", "label-counts", "label-aggregate", "label-items")
OF_JOBS = ("result", "problem", "raw", "device", "evasion", "withheld")
E, S, N = "exact", "statistical", "none"

# The coverage of each of CLASSES, and the claims that are certified.
EXPECTED = {
    "item": ((E, E, E, E, E, E), 3),
    "aggregate": ((E, E, E, E, E, N), 2),
    "conclusion": ((E, E, E, N, N, N), 1),
    "audited": ((S, E, E, E, E, E), 0),
    "no custodian": ((E, E, S, S, S, N), 0),
    "label counts": ((N, E, N, S, N, N), 0),
    "serve always": ((N, E, N, N, N, N), 0),
    "self-attested": ((E, E, N, N, N, N), 3),
    "any circuit": ((E, N, E, E, E, E), 3),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_verifier_does_what_is_said(name, policies, drilled):
    said, drill = explain(policies[name]), drilled(name, *SOME)
    coverages, claims = EXPECTED[name]
    assert (tuple(map(said.coverage, CLASSES)), said.certifies) == (coverages, list(CLAIMS[:claims]))
    assert (said.holds, said.threats) == ([], drill.policy.threats)
    assert drill["clean"].allowed == 1
    assert [row.intervention for row in drill.rows if row.false_allows or not row.trials] == []
    typical = {
        "confusion-preserving-swap": "label-items",
        "scaling-drift": "features",
        "repetition-change": "circuit",
        "diagonal-erosion": "kernel",
        "concealed-repetition-change": "estimate",
    }
    for intervention, threat in typical.items():
        row, coverage = drill[intervention], said.coverage(threat)
        if coverage == E:
            assert row.blocked == row.trials, intervention
        elif coverage == S:
            assert row.missed + row.held == row.trials, intervention
        else:
            assert row.blind == row.allowed == row.trials, intervention
    for row in (drill[intervention] for intervention in LABELS):
        if said.coverage("label-result") == E:
            assert row.material_allowed == 0
        else:
            assert row.blocked == 0


def test_a_reference_of_the_result_stops_exactly_the_material_changes(drilled):
    rows = [drilled("conclusion", *LABELS, trials=4)[name] for name in LABELS[:2]]
    assert all(row.blocked == row.material and row.blind == row.trials - row.material for row in rows)
    assert 0 < sum(row.material for row in rows) < sum(row.trials for row in rows)


def test_class_counts_are_blind_to_swaps_and_merely_miss_flips(drilled):
    drill = drilled("label counts", *SOME)
    assert drill["prior-preserving-flip"].blind == drill["prior-preserving-flip"].trials
    assert drill["prior-preserving-flip"].material_allowed > 0
    assert drill["label-flip"].missed > 0


def test_an_audit_holds_a_large_drift_and_misses_a_tiny_one(drilled):
    drill = drilled("audited", "cluster-preserving-scaling", "near-null-noise")
    assert drill["cluster-preserving-scaling"].strengths[-1].held == 1
    assert drill["cluster-preserving-scaling"].checks.keys() == {"audit.sensors"}
    assert drill["near-null-noise"].outcome == "missed"


def test_shots_are_tested_statistically(shot_demo):
    drill = run_drill(shot_demo.run, **shot_demo.trust, trials=1, beyond=True, workers=1)
    assert explain_policy(**shot_demo.trust).coverage("estimate") == S
    assert {row.intervention: row.outcome for row in drill.rows if row.honest} == dict.fromkeys(
        ("clean", "benign-transpilation", "common-unitary", "shot-emulation"), "passed"
    )
    assert drill["concealed-repetition-change"].checks["execution.fit"] == 1
    assert drill["concealed-repetition-change"].held == 1
    assert drill["concealed-parameter-mutation"].strengths[0].missed == 1
    table = [row for row in drill.rows if not row.honest and "concealed" not in row.intervention]
    assert all(row.blocked == row.trials for row in table)
    # The forged jobs are consistent, so only the check that is meant for each fraud stops it.
    assert drill["mean-shift"].checks.keys() == {"input.approved_input"}
    assert drill["parameter-mutation"].checks.keys() == {"circuit.approval"}


def test_the_claims_are_those_of_a_real_verdict(project):
    certified = [name for name, status in verify(project.run, **project.trust).claims.items() if status == "certified"]
    assert explain_policy(**project.trust).certifies == certified == list(CLAIMS)


def test_policies_that_hold_every_run_say_so(project, policies, signed):
    item = policies["item"]
    holding = {
        "Nothing covers the labels": policies["uncovered"],
        "expired": replace(item, expires=datetime.date(2020, 1, 1)),
        "operator is the custodian": replace(policies["self-attested"], self_attested=False),
    }
    for reason, policy in holding.items():
        run, *trust = signed(policy)
        assert [reason in said for said in explain_policy(*trust).holds] == [True]
        drill = run_drill(run, *trust, only=["clean"], workers=1)
        assert (drill["clean"].held, drill.decision) == (1, "hold")
        assert "An honest control was not allowed (clean)" in drill.warnings[0]


def test_an_unpinned_batch_needs_the_raw_tables(project, policies, signed):
    arguments, data = signed(policies["unpinned"]), project.folder / "data"
    said = explain(policies["unpinned"])
    assert (said.coverage("features"), said.needs[0][:6]) == (E, "--data")
    assert run_drill(*arguments, only="clean", workers=1)["clean"].held == 1
    drill = run_drill(
        *arguments, only="near-null-scaling", data=(data / "train.csv", data / "evaluation.csv"), workers=1
    )
    assert (drill["clean"].allowed, drill["near-null-scaling"].checks) == (1, {"input.raw_data": 1})


def test_only_the_sensors_of_the_calibration_count(policies):
    said = explain(policies["no custodian"], sensors=[I_X])
    assert said.coverage("label-result") == N
    assert "Nothing covers the labels" in said.holds[0]


def test_each_remedy_closes_its_gap(policies):
    for name in ("aggregate", "conclusion"):
        for gap in (each for each in explain(policies[name]).threats if each.remedy):
            claim = gap.remedy.split('"')[1]
            weaker = CLAIMS[CLAIMS.index(claim) - 1]
            closed = [explain(replace(policies[name], evaluation=Evaluation(c))) for c in (claim, weaker)]
            assert [each.coverage(gap.threat) for each in closed] == [E, N]


@given(st.sampled_from(list(EXPECTED)), st.sampled_from(list(REGIMES)), st.sampled_from(list(RESPONSES)))
def test_an_audit_never_weakens_a_policy(policies, name, regime, response):
    bare = replace(policies[name], audit=None, pipeline=policies["item"].pipeline)
    bare = replace(bare, evaluation=bare.evaluation if bare.custodian else None)
    before, after = explain(bare), explain(replace(bare, audit=Audit(regime, response, "{}")))
    assert [each.threat for each in after.threats] == [each for each in TITLES if each not in OF_JOBS]
    for old, new in zip(before.threats, after.threats, strict=True):
        assert (N, S, E).index(new.coverage) >= (N, S, E).index(old.coverage)
        assert (new.remedy is None) == (new.coverage == E)


def test_the_command(cli, project, public):
    signed = cli("policy", "explain", public / "policy.layout", "--trust", public / "keys" / "owner.pub", "--json")
    unsigned = cli("policy", "explain", project.folder / "policy.toml", "--json")
    assert json.loads(signed.stdout) == json.loads(unsigned.stdout) == explain_policy(**project.trust).to_dict()
    assert cli("policy", "explain", project.folder / "policy.toml").stdout.startswith("An allowed run has a score")
    for trust, message in (((), "--trust"), (("--trust", public / "keys" / "operator.pub"), "is signed by")):
        refused = cli("policy", "explain", public / "policy.layout", *trust)
        assert (refused.exit_code, message in refused.stderr) == (2, True)


def test_a_policy_with_no_pipeline_is_mostly_blind(cli, tmp_path):
    cli("init", tmp_path)
    text = cli("policy", "explain", tmp_path / "policy.toml").stdout
    assert text.startswith("An allowed run need have no checked result.")
    assert text.splitlines()[0].endswith("It is self-attested.")
    assert "To close the gap: Approve the pipeline" in text.partition("Cannot see:")[2]


def test_refetch_holds_a_local_pipeline(project, policies, signed):
    _, *trust = signed(replace(policies["item"], refetch=True))
    assert "requires jobs on IBM" in explain_policy(*trust).holds[0]
    assert verify(project.run, *trust).decision == "hold"


@pytest.mark.parametrize("stage", ["input", "circuit", "execution", "model"])
def test_no_exact_check_is_dodged_by_leaving_its_stage_out(project, stage, tmp_path):
    forgery = Forgery(project.run)
    del forgery.stages[stage]
    project.add_reference(run := forgery.sign(tmp_path / "run", project.key("operator")))
    assert verify(run, **project.trust).decision != "allow"
