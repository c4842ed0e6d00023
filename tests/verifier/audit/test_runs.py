"""The audit in `verify`: an operator with a valid key, a batch that no policy pins, and no custodian."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

from attest.calibration import sign_calibration
from attest.drill.forgery import Forgery
from attest.pipeline import calibrate_pipeline, run_pipeline
from attest.policy import read_policy, sign_policy
from attest.signing import load_signer
from policies.layout import to_layout
from policies.policy import Audit, Evaluation
from policies.principals import load_principal
from policies.regimes import I_XFM
from provenance.errors import InputError
from provenance.format.records import encode
from provenance.metrics import METRICS, Confusion, confusion
from tests.support.audit import qattest, rows
from verifier import verify
from verifier.audit import load_calibration, view
from verifier.audit.runs import with_stand_in_labels

SETTINGS = """
[data]
train = "train.csv"
evaluation = "batch.csv"
[preprocessing]
dimensions = 3
train_rows = 24
[kernel]
feature_map = "z"
[evaluation]
labels = "batch.csv"
"""
POLICY = """
expires = 2099-01-01
pipeline = "run.toml"
pin_batch = false
[roles]
operator = "operator.pub"
[evaluation]
[audit]
calibration = "calibration.json"
"""


def table(name, count, seed):
    batch = rows(count, seed, columns=3)
    ids = [f"{name}{row}" for row in range(count)]
    return pd.DataFrame({"id": ids, **dict(zip("abc", batch.features.T, strict=True)), "label": batch.labels})


@pytest.fixture(scope="module")
def project(tmp_path_factory, keys):
    folder = tmp_path_factory.mktemp("project")
    for name, count, seed in (("train", 200, 0), ("batch", 48, 3), ("pool", 200, 2)):
        table(name, count, seed).to_csv(folder / f"{name}.csv", index=False)
    (folder / "run.toml").write_text(SETTINGS)
    (folder / "policy.toml").write_text(POLICY)
    shutil.copy(keys / "operator.pub", folder)
    given = "--pipeline", folder / "run.toml", "--key", keys / "owner.key", "--out", folder / "calibration.json"
    assert qattest("calibrate", "batches", folder / "pool.csv", *given).exit_code == 0
    run_pipeline(folder / "run.toml", folder / "run", keys / "operator.key")
    return folder


@pytest.fixture(scope="module")
def policy(project):
    return read_policy(project / "policy.toml")


@pytest.fixture
def check(project, policy, keys, tmp_path):
    """Verifies a run under the policy with some changes. It is signed as it is, usable or not."""

    def run(run=project / "run", data=None, **changes):
        audit = {name: changes.pop(name) for name in Audit.__struct_fields__ if name in changes}
        changed = structs.replace(policy, **{"audit": structs.replace(policy.audit, **audit), **changes})
        (tmp_path / "layout").write_bytes(load_signer(keys / "owner.key").envelope(encode(to_layout(changed))))
        return verify(run, tmp_path / "layout", keys / "owner.pub", data=data)

    return run


@pytest.fixture
def rerun(project, keys, tmp_path):
    def run(batch, settings=SETTINGS):
        shutil.copy(project / "train.csv", tmp_path)
        batch.to_csv(tmp_path / "batch.csv", index=False)
        (tmp_path / "run.toml").write_text(settings)
        return run_pipeline(tmp_path / "run.toml", tmp_path / "run", keys / "operator.key").path

    return run


def reasons(verdict):
    return {(finding.decision, finding.contract, finding.check) for finding in verdict.findings}


HELD = {("hold", "audit", "sensors")}
UNCOVERED = {("hold", "audit", "coverage")}
REFUSED = {("hold", "audit", "calibration")}


def test_an_honest_run_is_allowed_and_nothing_is_certified(project, keys, tmp_path):
    sign_policy(project / "policy.toml", keys / "owner.key", tmp_path / "layout")
    verdict = verify(project / "run", tmp_path / "layout", keys / "owner.pub")
    assert verdict.decision == "allow" and set(verdict.claims.values()) == {"unverified"}
    assert any("keeps it is invisible" in text for text in verdict.blind_regions)
    assert any("were not drawn alike" in text for text in verdict.blind_regions)


def test_another_clean_batch_is_allowed(check, rerun):
    assert check(rerun(table("new", 48, 7))).decision == "allow"


def test_shifted_features_are_held(check, rerun):
    batch = table("new", 48, 7)
    run = rerun(batch.assign(b=batch.b + 0.8))
    assert reasons(verdict := check(run)) == HELD and "novelty" in verdict.findings[0].message
    assert reasons(check(run, response="P1")) == HELD
    assert check(run, response="P0").decision == "allow"


def test_a_flattering_matrix_is_held(project, check, keys, tmp_path):
    forgery = Forgery(project / "run")
    said = Counter(forgery["predictions"].record["labels"])
    assert forgery["evaluation"].record["result"] < 0.9
    perfect = Confusion.of_counts({(name, name): count for name, count in said.items()})
    forgery["evaluation"].record.update(
        json.loads(encode({"matrix": perfect})), result=METRICS["accuracy"].from_matrix(perfect)
    )
    run = forgery.sign(tmp_path / "forged", keys / "operator.key")
    assert reasons(verdict := check(run)) == HELD and "confusion_residual" in verdict.findings[0].message
    assert check(run, regime="I_XF", response="P2").decision == "allow"
    assert reasons(check(run, regime="I_XF")) == UNCOVERED


@pytest.mark.parametrize("response", ["P0", "P1", "P2", "P3"])
def test_no_response_lifts_a_block(project, check, keys, tmp_path, response):
    forgery = Forgery(project / "run")
    forgery["evaluation"].record["result"] = 1.0
    assert check(forgery.sign(tmp_path / "forged", keys / "operator.key"), response=response).decision == "block"


def test_dropping_a_stage_silences_nothing(project, check, keys, tmp_path):
    run = Forgery(project / "run").stop_after("predictions").sign(tmp_path / "forged", keys / "operator.key")
    assert reasons(check(run, evaluation=None)) == UNCOVERED and check(run).decision == "hold"


def test_sensors_read_nothing_that_is_not_the_runs_batch(project, check, keys, tmp_path):
    reordered, miscounted = Forgery(project / "run"), Forgery(project / "run")
    reordered["predictions"].record["ids"].reverse()
    miscounted["evaluation"].record["matrix"] = {"cells": [["0", "0", 48]]}
    cut = Forgery(project / "run").stop_after("model")
    for number, (forgery, decision) in enumerate([(reordered, "block"), (miscounted, "block"), (cut, "hold")]):
        verdict = check(forgery.sign(tmp_path / str(number), keys / "operator.key"))
        assert [finding.decision for finding in verdict.findings if finding.contract == "audit"] == [decision]


def test_an_audit_that_its_policy_cannot_support_holds(policy, check):
    assert reasons(check(circuits=policy.circuits * 2)) == REFUSED
    verdict = check(regime="I_XFY*", evaluation=None)
    assert any("trusted regime needs an [evaluation]" in finding.message for finding in verdict.findings)


def test_a_custodians_reference_is_not_waived(check, keys):
    verdict = check(custodian=[load_principal(keys / "custodian.pub")])
    assert reasons(verdict) == {("hold", "evaluation", "reference")}


def test_a_result_that_does_not_follow_from_m_is_not_covered(check, rerun):
    run = rerun(table("new", 48, 7), SETTINGS + 'metric = "roc_auc"')
    assert reasons(check(run, evaluation=Evaluation(metric="roc_auc"))) == UNCOVERED


def test_an_unpinned_batch_needs_an_audit_or_the_raw_data(project, check):
    assert reasons(check(audit=None)) >= UNCOVERED
    assert not UNCOVERED & reasons(check(audit=None, data=(project / "train.csv", project / "batch.csv")))


def test_another_batch_size_is_refused(check, rerun):
    assert reasons(check(rerun(table("new", 47, 7)))) == REFUSED


def test_calibrations_that_do_not_count(project, policy, check, keys, tmp_path):
    calibration = load_calibration(project / "calibration.json", keys / "owner.pub")

    def signed(role, **changes):
        changed = structs.replace(calibration, binding=structs.replace(calibration.binding, **changes))
        sign_calibration(changed, keys / f"{role}.key", tmp_path / "other.json", force=True)
        return (tmp_path / "other.json").read_text()

    assert reasons(check(calibration=None)) == REFUSED
    for changes in ({"model": "0" * 64}, {"preprocessing": "0" * 64}, {"model": None}):
        assert reasons(check(calibration=signed("owner", **changes))) == REFUSED
    assert check(calibration=signed("operator")).decision == "block"
    assert ("hold", "policy", "independence") in reasons(
        check(calibration=signed("operator"), custodian=policy.operator)
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("run.toml", '"z"', '"zz"', "is for the model"),
        ("run.toml", "24", "25", "is for the model"),
        ("policy.toml", "[evaluation]", '[evaluation]\nclaim = "item"', "nothing is certified"),
        ("policy.toml", "[audit]", '[audit]\nregime = "trusted"', "needs roles.custodian"),
        ("policy.toml", "[audit]", '[audit]\nresponse = "P9"', "no response"),
        ("policy.toml", 'calibration = "calibration.json"', "", "names no calibration"),
    ],
)
def test_an_unusable_policy_is_not_signed(project, keys, tmp_path, file, old, new, message):
    folder = shutil.copytree(project, tmp_path / "copy", ignore=shutil.ignore_patterns("run"))
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        sign_policy(folder / "policy.toml", keys / "owner.key", folder / "layout")


@pytest.mark.parametrize("renamed", [False, True])
def test_evaluation_labels_cannot_enter_a_calibration(project, renamed):
    leaked = table("other", 48, 3) if renamed else table("batch", 48, 3)[:1]
    with pytest.raises(InputError, match="rows of the evaluation table"):
        calibrate_pipeline(project / "run.toml", pd.concat([table("pool", 200, 2), leaked]))


def test_stand_in_labels_show_the_same_view(pooled):
    batch = rows(32, 5)
    batch = replace(batch, predictions=batch.predictions.astype(str), labels=["cat", *batch.labels[1:].astype(str)])
    matrix = confusion(batch.labels.tolist(), batch.predictions.tolist())
    made = [with_stand_in_labels(each, matrix, pooled.calibration) for each in (batch, batch[::-1])]
    assert view(made[0], I_XFM, "01") == view(batch, I_XFM, "01")
    assert np.array_equal(made[0].labels, made[1].labels)


def test_a_policy_cannot_read_a_pipelines_predictions_in_another_view(project):
    """The model's 0 and 1 would change places, and one minus the result would be certified."""
    (project / "negative.toml").write_text(POLICY.replace("[evaluation]", "[evaluation]\nnegative = 1"))
    with pytest.raises(InputError, match="not the pipeline's"):
        read_policy(project / "negative.toml")


def test_a_run_with_no_custodian_does_not_send_for_one(project, keys, tmp_path):
    result = qattest("run", project / "run.toml", "--key", keys / "operator.key", "--out", tmp_path / "run")
    assert result.exit_code == 0 and "Next" not in result.stdout
