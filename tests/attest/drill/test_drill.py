import datetime
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster
from msgspec.structs import replace

from attest import Run, pack, run_pipeline
from attest.cli.drill import _bar
from attest.demo import Demo
from attest.drill import run_drill
from attest.drill.forgery import Forgery
from attest.drill.tampering import Tampering
from attest.interventions import INTERVENTIONS, parameter_mutation
from attest.kernels.shot_null import calibrate_shots
from attest.labels import commit, record_evaluation, record_predictions
from attest.pipeline.split import split_table
from attest.policy import read_policy, sign_policy
from attest.signing import load_signer
from policies.policy import Evaluation, Retired, Time, Tolerances
from policies.signers import Identity
from provenance.kernels.blocks import assemble
from tests.support import SECRET
from tests.support.browser import chromium
from tests.support.ibm_stand_in import StandIn
from verifier import check_shots, contracts, verify
from verifier.reading.runs import read_run

FIELDS = {"intervention", "honest", "trials", "allowed", "held", "blocked", "material", "material_allowed"}
FEW = ("--only", "label-flip", "--trials", 1, "--workers", 1)


def test_with_trusted_references_nothing_is_served_and_no_clean_run_is_stopped(cli, public):
    before = read_tree(public)
    result = cli("drill", public, "--json", "--trials", 2, "--workers", 1)
    rows = {row["intervention"]: row for row in json.loads(result.stdout)["rows"]}
    assert result.exit_code == 0
    assert list(rows) == ["clean", *INTERVENTIONS]
    assert [name for name, row in rows.items() if row["honest"]] == ["clean", "benign-transpilation", "common-unitary"]
    for name, row in rows.items():
        assert row.keys() >= FIELDS
        assert row["allowed" if row["honest"] else "blocked"] == row["trials"] > 0, name
        assert row["material_allowed"] == 0
    assert rows["label-flip"]["material"] > 0 == rows["confusion-preserving-swap"]["material"]
    assert read_tree(public) == before
    assert "secret" not in result.output
    # Every later stage was done again, so only the check that is meant for each fraud stops it.
    stopped = {
        "confusion-preserving-swap": "evaluation.item",
        "sign-flip": "input.approved_input",
        "parameter-mutation": "circuit.approval",
        "psd-preserving-substitution": "execution.anchor",
        "shot-emulation": "execution.fit",
        "envelope-edit": "chain.signatures",
    }
    for name, check in stopped.items():
        assert rows[name]["checks"].keys() - {"execution.algebra"} == {check}


def read_tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_broken_verifier_is_exposed(cli, public, monkeypatch):
    monkeypatch.setattr(contracts.inputs, "CHECKS", ())
    result = cli("drill", public, "--only", "Scaling_Drift", "--workers", 1)
    assert result.exit_code == 1
    assert "False allow: scaling-drift" in result.stdout


def test_a_change_within_the_policys_tolerance_is_no_false_allow(policies, signed):
    lax = replace(policies["item"], tolerances=Tolerances(encoding=0.01))
    drill = run_drill(*signed(lax), only=["near-null-scaling", "scaling-drift"], workers=1)
    assert (drill["near-null-scaling"].outcome, drill["scaling-drift"].outcome) == ("blind", "caught")


def test_seeded_and_the_same_wherever_it_runs(policies, signed):
    def drill(**options):
        return run_drill(*arguments, only=["label-flip"], trials=4, **options)

    arguments = signed(policies["conclusion"])
    here = drill(workers=1)
    assert drill(workers=1, seed=1).rows != here.rows
    assert drill(workers=2) == here
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        assert drill(scheduler=cluster.scheduler_address) == here


def test_the_true_labels_on_request_and_none_in_the_output(cli, project, tmp_path):
    store = project.folder / "private" / "labels.csv"
    result = cli("drill", project.folder, "--labels", store, *FEW, "--json", "--html", tmp_path / "drill.html")
    text = result.output + (tmp_path / "drill.html").read_text("utf-8")
    assert json.loads(result.stdout)["notes"] == []
    assert not any(word in text for word in ("secret", *Forgery(project.run)["predictions"].record["ids"]))
    (tmp_path / "other.csv").write_text(store.read_text().replace("secret-yes", "secret-no", 1))
    refused = cli("drill", project.folder, "--labels", tmp_path / "other.csv")
    assert (refused.exit_code, "does not give the run's confusion matrix" in refused.stderr) == (2, True)


def test_what_needs_a_service_is_left_out_and_said(project, policies, signed):
    item, operator = policies["item"], load_signer(project.key("operator")).principal
    policy = replace(
        item,
        operator=[operator, Identity("ci@example.org", "https://issuer.example.org")],
        evaluation=replace(item.evaluation, latest=True),
        time=Time(anchored=True),
        retired=[Retired(operator, datetime.date(2020, 1, 1))],
        refetch=True,
    )
    drill = run_drill(*signed(policy), only="clean", workers=1)
    assert drill["clean"].allowed == 1
    assert drill.notes[0].startswith("The run itself is held.")
    assert drill.notes[-1].endswith("refetch, time.anchored, keys.retired.")


def test_a_model_of_ones_own_with_its_own_key_and_a_ranking_metric(project, keys, make_policy, tmp_path):
    trainer = load_signer(keys / "stranger.key")
    trust = make_policy(
        evaluation=Evaluation("aggregate", "roc_auc", negative="secret-no"), stages={"predictions": [trainer.principal]}
    )
    said = Forgery(project.run)["predictions"].record
    store = project.folder / "private" / "labels.csv"
    committed = commit(store, keys / "custodian.key", tmp_path / "labels")
    with Run(tmp_path / "run", keys / "operator.key", stage_keys={"predictions": trainer}, **trust) as run:
        record_predictions(run, {"id": said["ids"], "prediction": said["labels"], "s": said["scores"]}, score="s")
        record_evaluation(run, store, committed.commitment)
    drill = run_drill(run.path, **trust, trials=1, workers=1)
    assert drill.decision == "allow"
    assert drill["confusion-preserving-swap"].checks["evaluation.aggregate"] == 3
    assert (drill["dropout"].trials, drill["dropout"].notes) == (0, ["the run is not a kernel pipeline's"])


def test_a_run_on_ibm_is_drilled_with_the_service_gone(shot_demo, tmp_path):
    folder = shutil.copytree(shot_demo.folder, tmp_path / "project")
    settings = (folder / "run.toml").read_text().replace('backend = "aer"', 'backend = "ibm_fez"')
    (folder / "run.toml").write_text(settings.replace("train_rows = 64", "train_rows = 6"))
    policy = replace(read_policy(folder / "policy.toml"), uncalibrated=["ibm_fez"])
    sign_policy(policy, shot_demo.key("owner"), folder / "ibm.layout")
    with StandIn():
        run_pipeline(folder / "run.toml", folder / "ibm", shot_demo.key("operator"))
    only = ["common-unitary", "near-null-noise", "repetition-change", "concealed-repetition-change", "shot-emulation"]
    drill = run_drill(folder / "ibm", folder / "ibm.layout", shot_demo.trust["trust"], only=only, trials=1, workers=1)
    assert {row.intervention: (row.outcome, *row.checks) for row in drill.rows} == {
        "clean": ("passed",),
        "common-unitary": ("passed",),
        "near-null-noise": ("caught", "input.approved_input"),
        "repetition-change": ("caught", "circuit.approval"),
        "concealed-repetition-change": ("caught", "execution.envelope"),
        "shot-emulation": ("skipped",),
    }


def test_moved_counts_are_binomial_and_unmoved_ones_stay(shot_demo):
    run = Tampering(Forgery(shot_demo.run), np.random.default_rng(0))
    before, other = run.blocks("khat"), parameter_mutation(run.feature_map, 0.5)
    run.set_features(run.rows[1].x)
    assert all(map(np.array_equal, run.blocks("khat"), before))
    run.set_circuit(other, conceal=True)
    khat, new, old = (
        np.concatenate([rows.measured(block) for rows, block in zip(run.rows, blocks, strict=True)])
        for blocks in (run.blocks("khat"), run.ksem(other), run.ksem())
    )
    assert all(map(np.array_equal, assemble(run.rows, khat), run.blocks("khat")))
    assert check_shots(256 * khat, 256, new).fits
    assert not check_shots(256 * khat, 256, old).fits


def test_other_runs_and_unsigned_policies(cli, project, tmp_path):
    folder = shutil.copytree(project.folder, tmp_path / "project")
    (folder / "runs").mkdir()
    (folder / "run").rename(folder / "runs" / "first")
    draft = folder / "draft.toml"
    draft.write_text((folder / "policy.toml").read_text().replace('claim = "item"', 'claim = "aggregate"'))
    shown = cli("drill", folder, "--policy", draft, "--only", "confusion-preserving-swap", *FEW)
    assert (shown.exit_code, "blind 3/3" in shown.stdout, "0.1 #####" in shown.stdout) == (0, True, True)
    pack(folder / "runs" / "first", archive := folder / "runs" / "second.zip")
    assert "has 2 runs" in cli("drill", folder).stderr
    assert cli("drill", folder, "--run", archive, *FEW).exit_code == 0
    assert (
        cli("drill", archive, "--policy", folder / "policy.layout", "--trust", project.trust["trust"], *FEW).exit_code
        == 0
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{}/keys"], "has no run"),
        (["{}/run"], "is a run"),
        (["{}", "--only", "typo"], "There is no intervention 'typo'"),
        (["{}", "--trials", "0"], "from 1 to 10,000"),
        (["{}", "--trust", "{}/keys/operator.pub"], "is signed by"),
        (["{}", "--html", "{}/run/drill.html"], "inside the run"),
        (["{}", "--html", "{}/policy.toml"], "already exists"),
    ],
)
def test_bad_input(cli, public, arguments, message):
    result = cli("drill", *(each.format(public) for each in arguments))
    assert (result.exit_code, result.stdout, message in result.stderr) == (2, "", True)


def test_a_blocked_run_is_not_laundered(cli, public, tmp_path):
    run = shutil.copytree(public / "run", tmp_path / "run")
    (run / "artifacts" / "model.json").write_bytes(read_run(run)["artifacts/model.json"] + b" ")
    assert verify(run, public / "policy.layout", public / "keys" / "owner.pub").decision == "block"
    result = cli("drill", public, "--run", run)
    assert (result.exit_code, "not blocked" in result.stderr) == (2, True)


def test_a_rare_miss_keeps_its_mark():
    assert [mark for mark in _bar({"blind": 0, "missed": 1, "caught": 999}) if mark in "#~."] == list("~....")


def test_the_page_in_a_browser(drilled):
    drill = drilled("label counts", "label-flip", "prior-preserving-flip", "diagonal-erosion")
    drill = type(drill)(**vars(drill) | {"notes": ["<img src=x> stays text"]})
    with chromium() as browser:
        page = browser.open(drill.html())
        cells = page.each(".heat td", "[e.className, e.textContent.split(' ').at(-2)]")
        assert {tuple(cell) for cell in cells} >= {("blind-cell", "blind"), ("hold", "missed"), ("allow", "caught")}
        assert "<img src=x> stays text" in page.value("document.body.innerText")
        assert (page.complaints, len(page.requests)) == ([], 1)


def test_a_noisy_devices_null_is_signed_again(small_table, tmp_path):
    demo = Demo.create(
        tmp_path, split_table({name: list(column[:20]) for name, column in small_table.items()}, "label", secret=SECRET)
    )
    settings = (tmp_path / "run.toml").read_text().replace("# shots = 256", "shots = 32")
    settings = settings.replace('backend = "aer"', 'backend = "fake_manila"').replace(
        "dimensions = 3", "dimensions = 2"
    )
    (tmp_path / "run.toml").write_text(settings.replace("train_rows = 64", "train_rows = 4"))
    sign_policy(tmp_path / "policy.toml", demo.key("owner"), demo.trust["policy"], force=True)
    run = run_pipeline(tmp_path / "run.toml", tmp_path / "noisy", demo.key("operator")).path
    calibrate_shots(run, demo.key("custodian"), tmp_path / "null.json", 19, seed=2, **demo.trust)
    # A null that is brought and does not count holds the run, so the clean copy passes only if it is signed again.
    drill = run_drill(run, **demo.trust, only="common-unitary", calibration=tmp_path / "null.json", workers=1)
    assert [row.outcome for row in drill.rows] == ["passed", "skipped"]


def test_a_project_of_one_person_as_init_leaves_it(cli, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for step in cli("init", "--data", project.folder / "data" / "train.csv").stdout.splitlines()[-5:]:
        assert cli(*shlex.split(step)[1:]).exit_code == 0
    shutil.rmtree("private")
    Path("keys/owner.key").unlink()
    printed = json.loads(cli("drill", *FEW, "--only", "scaling-drift", "--json").stdout)
    assert [row["outcome"] for row in printed["rows"]] == ["passed", "blind", "caught"]
    assert "signs the reference for its own false labels" in printed["notes"][-1]
    assert "can sign another" in printed["policy"]["assumes"][0]
