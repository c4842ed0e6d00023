"""Runs that end at their predictions, for the custodian alone to score."""

import math
import shutil

import pytest
from msgspec.structs import replace

import verifier
from attest import Run, labels
from attest.demo import Demo
from attest.drill import run_drill
from attest.drill.forgery import Forgery
from attest.pipeline.parties import share
from attest.pipeline.split import split_table
from attest.recording.packing import pack
from policies.policy import Evaluation
from provenance.errors import InputError
from provenance.labels.predictions import Predictions
from provenance.labels.records import COMMITMENT_FILE, View
from provenance.metrics import METRICS
from tests.support import SECRET
from tests.support.labels import checks, desk, reasons, table

__all__ = ["desk"]


@pytest.fixture
def done(desk):
    return desk.commit(table("1000"))


@pytest.fixture
def rules(make_policy):
    return make_policy(evaluation=Evaluation(blind=True))


@pytest.fixture
def predict(desk, keys):
    def run(said="1100"):
        with Run(desk.path(), keys / "operator.key") as run:
            labels.record_predictions(run, table(said, "prediction"))
        return run.path

    return run


@pytest.fixture(scope="module")
def blind(tmp_path_factory, small_table):
    return Demo.create(tmp_path_factory.mktemp("blind"), split_table(small_table, "label", secret=SECRET), blind=True)


@pytest.mark.parametrize("packed", [False, True])
def test_the_custodians_score_is_the_result(desk, done, rules, predict, packed):
    run = pack(predict()) if packed else predict()
    before = verifier.verify(run, **rules)
    assert (before.decision, checks(before), before.results) == ("hold", {"reference"}, [])
    command = "reference", run, "--commitment", done.commitment, "--opening", done.opening, "--key", desk.key
    assert "0.8333 on" in desk.cli(*command, *(f"--{name}={path}" for name, path in rules.items()))
    verdict = verifier.verify(run, **rules)
    assert verdict and set(verdict.claims.values()) == {"certified"}
    [result] = verdict.results
    assert (result.value, result.evidence) == (0.8333, ("certified",))
    assert result.interval[0] < 5 / 6 < result.interval[1]
    assert "rounded to 4 decimals" in desk.cli("show", run)


def test_a_policy_must_allow_it(desk, done, make_policy, predict):
    strict, run = make_policy(evaluation=Evaluation()), predict()
    with pytest.raises(InputError, match="blind = true"):
        desk.refer(run, done, **strict)
    verdict = verifier.verify(desk.refer(run, done), **strict)
    assert (verdict.decision, verdict.results) == ("hold", [])


@pytest.mark.parametrize(
    ("change", "signer", "cause"),
    [
        ({}, "operator", "reference"),
        ({"run": "0" * 64}, "custodian", "another run"),
        ({"predictions": "0" * 64}, "custodian", "other predictions"),
        ({"view": View("accuracy")}, "custodian", "policy requires"),
        ({"level": "conclusion"}, "custodian", "item claim is required"),
    ],
)
def test_a_reference_that_does_not_fit(desk, keys, done, rules, predict, change, signer, cause):
    record = labels.reference(run := predict(), done.commitment, done.opening, desk.key, **rules)
    forged = Forgery(run).sign(desk.path(), keys / "operator.key")
    Run.resume(forged, keys / f"{signer}.key", signer=keys / "operator.pub").add(
        replace(record, **change),
        name="reference",
        files={COMMITMENT_FILE: done.commitment.read_bytes()},
        uses=["predictions"],
    )
    verdict = verifier.verify(forged, **rules)
    assert not verdict and not verdict.results and cause in reasons(verdict)


def test_the_rounded_score_cannot_pass_for_an_exact_one(desk, keys, make_policy):
    done, rules = desk.commit(table("1000")), make_policy(evaluation=Evaluation("conclusion", "roc_auc"))
    said = table("1100", "prediction", score=[3, 4, 2, 1])
    for result, decision in ((2 / 3, "allow"), (0.6667, "block")):
        forgery = Forgery(desk.run(said, table("1000"), done, score="score", metric="roc_auc"))
        forgery["evaluation"].record["result"] = result
        run = desk.refer(forgery.sign(desk.path(), keys / "operator.key"), done, **rules)
        assert verifier.verify(run, **rules).decision == decision


def test_no_party_needs_more_than_its_folder(blind, cli, tmp_path, monkeypatch):
    parties = shutil.copytree(blind.folder / "parties", tmp_path / "parties")
    secrets = {
        path.relative_to(parties).as_posix()
        for name in ("*.key", "*.opening", "private")
        for path in parties.rglob(name)
    }
    assert secrets == {
        "operator/operator.key",
        *(f"custodian/{n}" for n in ("custodian.key", "labels.opening", "private")),
    }
    trust, run = ("--policy", "policy.layout", "--trust", "owner.pub"), tmp_path / "run"
    store = "--commitment", "labels.commitment.json", "--opening", "labels.opening"
    for party, *command in (
        ("operator", "run", "--key", "operator.key", "--out", run),
        ("custodian", "labels", "reference", run, *store, "--key", "custodian.key"),
        ("auditor", "report", run, "--out", tmp_path / "report.html"),
        ("auditor", "verify", run),
    ):
        monkeypatch.chdir(parties / party)
        result = cli(*command, *trust)
        assert result.exit_code == 0, result.output
    assert "conclusion certified" in result.stdout
    assert "The run is blind" in (tmp_path / "report.html").read_text()


def test_labels_are_never_shared_with_a_blind_operator(blind, tmp_path):
    project = shutil.copytree(blind.folder, tmp_path / "project")
    shutil.copy(project / "private/pool.csv", project / "data/evaluation.csv")
    with pytest.raises(InputError, match="may see no label"):
        share(project, force=True)


def test_scores_that_no_model_gave(blind, tmp_path):
    forgery = Forgery(blind.run)
    said = forgery["predictions"].record
    said["by_class"] = {name: [0.5] * len(said["ids"]) for name in ("no", "yes")}
    blind.add_reference(run := forgery.sign(tmp_path / "run", blind.key("operator")))
    assert "model does not give" in reasons(verifier.verify(run, **blind.trust))


def test_a_drill_of_a_blind_run(blind):
    only = ["prediction-edit", "label-flip"]
    rows = run_drill(blind.run, **blind.trust, only=only, trials=1, workers=1).rows
    assert all(row.trials and (row.allowed if row.honest else row.blocked) == row.trials for row in rows)


def test_a_models_zero_keeps_its_meaning(demo, tmp_path):
    run = Forgery(demo.run).stop_after("predictions").sign(tmp_path / "run", demo.key("operator"))
    store = [shutil.copy(demo.folder / name, tmp_path) for name in ("labels.commitment.json", "labels.opening")]
    given, signer = (run, *store, demo.key("custodian")), demo.folder / "keys/operator.pub"
    for negative in (None, "malignant"):
        with pytest.raises(InputError, match="predicts 0 for 'benign'"):
            labels.reference(*given, signer=signer, negative=negative)
    [evaluated] = verifier.verify(demo.run, **demo.trust).results
    assert labels.reference(*given, signer=signer, negative="benign").result == round(evaluated.value, 4)


def test_probabilities_alone(desk, keys, done, make_policy):
    rules = make_policy(evaluation=Evaluation(blind=True, metric="log_loss"))
    with Run(desk.path(), keys / "operator.key", **rules) as run:
        labels.record_predictions(run, {"id": [3, 2, 1, 0], "0": [0.5, 0.5, 0.75, 0.25], "1": [0.5, 0.5, 0.25, 0.75]})
    [result] = verifier.verify(desk.refer(run.path, done, **rules), **rules).results
    assert (result.name, result.value) == ("log_loss", round(-math.log(0.5 * 0.75) / 2, 4))


@pytest.mark.parametrize("metric", [name for name, each in METRICS.items() if not each.of_classes])
def test_a_drill_skips_only_the_rows_that_a_metric_cannot_take(desk, keys, make_policy, metric):
    scores = [0.9, 0.2, 0.6, 0.1]
    said = Predictions(list("abcd"), list("1010"), scores)
    if metric.startswith("top_"):
        said = replace(said, scores=None, by_class={str(k): [(s + k / 7) % 1 for s in scores] for k in range(7)})
    with Run(desk.path(), keys / "operator.key") as run:
        run.add(said, name="predictions")
    trust = make_policy(evaluation=Evaluation("conclusion", metric, blind=True))
    drill = run_drill(run.path, **trust, only=["label-flip", "envelope-edit"], trials=1, workers=1)
    assert [row.outcome for row in drill.rows] == ["passed", "skipped", "caught"]
    assert f"which {metric} does not count: label-flip" in drill.remarks[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[evaluation]", '[evaluation]\nlabels = "private/labels.csv"', "asks for a blind run"),
        ("data/train.csv", "private/pool.csv", "which is private"),
        ("data/train.csv", "data/link.csv", "which is private"),
        ("data/train.csv", "data/book.xlsx", "other tables"),
        ("labels.commitment.json", "labels.opening", "which is private"),
        ("labels.commitment.json", "keys/owner.key", "which is private"),
    ],
)
def test_a_slip_in_the_settings_shares_nothing_private(blind, tmp_path, old, new, message):
    project = shutil.copytree(blind.folder, tmp_path / "project")
    (project / "data/link.csv").symlink_to(project / "private/labels.csv")
    (project / "data/book.xlsx").write_bytes(b"PK\3\4")
    (project / "run.toml").write_text((project / "run.toml").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        share(project, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_labels_shared_before_a_project_became_blind_are_noticed(blind, tmp_path):
    shutil.copytree(blind.folder / "private", tmp_path / "operator/private")
    with pytest.raises(InputError, match="left from an earlier setting"):
        share(blind.folder, tmp_path)
