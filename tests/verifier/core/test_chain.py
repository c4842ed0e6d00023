"""Files, links, keys and policies that are not what they claim to be."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from in_toto.models.layout import Inspection, Layout
from in_toto.models.metadata import Envelope

from attest import Run, run_pipeline, sign_policy
from attest.drill.forgery import Draft, Forgery
from attest.kernels import attest_kernel
from attest.labels import commit, record_evaluation, reference
from attest.signing import load_signer
from provenance import feature_map
from provenance.format.grants import grant_path, grant_text
from tests.support.projects import edit, failed, resign_link
from verifier import verify


def decision(demo):
    return verify(demo.run, **demo.trust).decision


def test_any_file_changed_or_deleted(copy):
    for path in sorted(filter(os.path.isfile, copy.run.rglob("*"))):
        data = path.read_bytes()
        middle = len(data) // 2
        for changed in (data + b" ", data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]):
            path.write_bytes(changed)
            assert decision(copy) == "block", path
        path.unlink()
        assert (decision(copy) == "allow") == (path.name == ".gitattributes"), path
        path.write_bytes(data)
    assert decision(copy) == "allow"


@pytest.mark.parametrize(
    "name",
    ["notes.txt", ".hidden", "links/x.txt", "links/x.0000.link", "artifacts/model/x", "artifacts/reference/x", "a/b"],
)
def test_a_file_added(copy, name):
    (copy.run / name).parent.mkdir(exist_ok=True)
    (copy.run / name).write_text("{}")
    assert decision(copy) == "block"


@pytest.mark.parametrize("stage", ["start", "model", "seal", "reference"])
def test_a_stage_from_another_run(copy, tmp_path, stage):
    run_pipeline(copy.folder / "run.toml", other := tmp_path / "other", copy.key("operator"))
    copy.add_reference(other)
    for path in other.glob(f"*/{stage}.*"):
        shutil.copy(path, copy.run / path.relative_to(other))
    assert decision(copy) == "block"
    assert verify(other, **copy.trust).decision == "allow"


@pytest.mark.parametrize("role", ["custodian", "owner"])
def test_a_stage_signed_by_the_wrong_role(demo, tmp_path, role):
    forged = Forgery(demo.run).sign(tmp_path / "run", demo.key("operator"), model=demo.key(role))
    assert failed(verify(forged, **demo.trust)) == {("signatures", "block")}


def test_a_stage_with_a_key_of_its_own(cli, copy, keys, tmp_path):
    edit(copy.folder / "policy.toml", '# model = "keys/trainer.pub"', f'model = "{keys}/stranger.pub"')
    sign_policy(copy.folder / "policy.toml", copy.key("owner"), copy.trust["policy"], force=True)
    assert decision(copy) == "block"
    own = "--stage-key", "model", keys / "stranger.key"
    cli("run", copy.folder / "run.toml", "--key", copy.key("operator"), *own, "--out", tmp_path / "run")
    copy.add_reference(tmp_path / "run")
    assert verify(tmp_path / "run", **copy.trust).decision == "allow"


def test_a_policy_from_an_untrusted_key(copy):
    sign_policy(copy.folder / "policy.toml", copy.key("operator"), copy.trust["policy"], force=True)
    assert failed(verify(copy.run, **copy.trust)) == {("signatures", "block")}
    # An operator who is trusted as the owner is still not independent of the run.
    verdict = verify(copy.run, copy.trust["policy"], copy.folder / "keys/operator.pub")
    assert failed(verdict) == {("independence", "hold")}


def test_labels_and_reference_both_replaced_by_the_operator(demo, tmp_path):
    forgery, key = Forgery(demo.run), demo.key("operator")
    said = forgery["predictions"].record
    store = {"id": said["ids"], "label": ["benign" if label == "0" else "malignant" for label in said["labels"]]}
    own = commit(store, key, tmp_path / "own")
    forged = forgery.stop_after("predictions").sign(tmp_path / "run", key, seal=False)
    with Run.resume(forged, key) as run:
        assert record_evaluation(run, store, own.commitment, negative="benign").result == 1
    public = demo.folder / "keys/operator.pub"
    reference(forged, own.commitment, own.opening, key, signer=public, negative="benign")
    assert verify(forged, **demo.trust).decision == "block"
    alone = verify(forged, signer=public)
    assert (alone.decision, alone.self_attested, set(alone.claims.values())) == ("hold", True, {"unverified"})


def test_a_sublayout_in_place_of_a_link(copy, tmp_path):
    layout = Layout(inspect=[Inspection(name="touch", run=["touch", str(tmp_path / "ran")])])
    layout.set_relative_expiration(days=1)
    payload = Envelope.from_signable(layout).payload
    next(copy.run.glob("links/model.*")).write_bytes(load_signer(copy.key("operator")).envelope(payload))
    assert decision(copy) == "block"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["artifacts/model.json", "artifacts/execution", "links"])
def test_a_symbolic_link_to_the_same_bytes(copy, tmp_path, name):
    (copy.run / name).symlink_to(shutil.move(copy.run / name, tmp_path / "outside"))
    [finding] = verify(copy.run, **copy.trust).findings
    assert (finding.decision, "symbolic link" in finding.message) == ("block", True)


ZEROS = {"sha256": "0" * 64}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda link: link["products"].update({"../policy.toml": ZEROS}), "not one of its own"),
        (lambda link: link["products"].update({"artifacts/seal/../../../x": ZEROS}), "not one of its own"),
        (lambda link: link["materials"].update({"../policy.toml": ZEROS}), "no earlier stage"),
        (lambda link: link["materials"].update({"artifacts/model.json": ZEROS}), "no earlier stage"),
        (lambda link: link["environment"].update(run="0" * 64), "different runs"),
        (lambda link: link["environment"].update(previous="0" * 64), "chain breaks"),
        (lambda link: link["environment"].update(kind="step"), "cannot be named"),
        (lambda link: link["products"].clear(), "no record"),
    ],
)
def test_a_link_changed_and_signed_again(copy, change, words):
    resign_link(copy, "seal", lambda link: None)
    assert decision(copy) == "allow"
    for path in copy.run.glob("links/reference.*"):
        path.unlink()  # or the reference's own place in the chain would catch the change
    resign_link(copy, "seal", change)
    [finding] = verify(copy.run, **copy.trust).findings
    assert (finding.decision, words in finding.message) == ("block", True), finding


def test_a_statement_that_says_other_than_its_link(copy):
    path = next(copy.run.glob("links/seal.*"))
    honest = path.read_bytes()
    resign_link(copy, "seal", lambda link: link["environment"].update(time="earlier"))
    path.write_bytes(honest)
    assert "say different things" in verify(copy.run, **copy.trust).findings[0].message


def test_a_seal_that_lists_other_stages(demo, tmp_path):
    forgery = Forgery(demo.run)
    forgery.stages["seal"] = Draft("seal", {"kind": "seal", "stages": []}, {}, [], [])
    forged = forgery.sign(tmp_path / "run", demo.key("operator"), seal=False)
    assert "seal lists other stages" in verify(forged, **demo.trust).findings[0].message


def test_in_totos_artifact_rules(demo, tmp_path):
    forgery = Forgery(demo.run)
    forgery["model"].uses.remove("execution")
    demo.add_reference(forged := forgery.sign(tmp_path / "run", demo.key("operator")))
    assert failed(verify(forged, **demo.trust)) == {("layout", "block")}


@pytest.mark.parametrize(("name", "kind", "expected"), [("novel", "novel", "hold"), ("job-000001", "step", "block")])
def test_a_stage_that_no_check_reads(demo, tmp_path, name, kind, expected):
    forgery = Forgery(demo.run)
    forgery.stages[name] = Draft(kind, {"kind": kind, "inputs": {}, "files": [], "metrics": {}}, {}, [], [])
    demo.add_reference(forged := forgery.sign(tmp_path / "run", demo.key("operator")))
    assert failed(verify(forged, **demo.trust)) == {("kinds", expected)}


def test_a_step_that_the_policy_requires(keys, make_policy, tmp_path):
    trust = make_policy(stages={"cleaning": [load_signer(keys / "operator.key").principal]})
    with Run(tmp_path / "run", keys / "operator.key") as run:
        run.attest("cleaning", files={"rows.txt": b"12"}, metrics={"kept": 0.5})
    assert verify(run.path, **trust).decision == "allow"
    forgery = Forgery(run.path)
    forgery["cleaning"].files.clear()
    assert verify(forgery.sign(tmp_path / "bare", keys / "operator.key"), **trust).decision == "block"
    del forgery.stages["cleaning"]
    assert ("required_stages", "hold") in failed(verify(forgery.sign(tmp_path / "no", keys / "operator.key"), **trust))


def test_required_stages_may_be_numbered(keys, make_policy, tmp_path):
    operator = [load_signer(keys / "operator.key").principal]
    trust = make_policy(stages={"circuit": operator, "execution": operator})
    with Run(tmp_path / "run", keys / "operator.key") as run:
        attest_kernel(run, feature_map("z", 2), [([[0.1, 0.2], [0.3, 0.5]], None)])
    assert "execution-000001" in run.stages and verify(run.path, **trust).findings == []


def test_a_grant_added_by_someone_with_no_key(copy):
    key = load_signer(copy.key("operator")).key
    (copy.run / "signers").mkdir()
    text = grant_text(Forgery(copy.run).run_id, "operator", key.pem())
    (copy.run / grant_path("operator", key.keyid)).write_bytes(text)
    assert decision(copy) == "block"


def test_an_expired_policy_holds_until_it_is_signed_again(copy):
    file = copy.folder / "policy.toml"
    line = next(line for line in file.read_text().splitlines() if line.startswith("expires"))
    for old, new, expected in ((line, "expires = 2020-02-29", "hold"), ("2020-02-29", '"2999-01-01"', "allow")):
        edit(file, old, new)
        sign_policy(file, copy.key("owner"), copy.trust["policy"], force=True)
        verdict = verify(copy.run, **copy.trust)
        assert verdict.decision == expected
        assert all("2020-02-29" in finding.message for finding in verdict.findings)


KILLED = """
import os, signal, sys
from attest import run_pipeline
replace = os.replace
def die(source, target):
    if "model" in os.path.basename(target):
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target)
os.replace = die
run_pipeline(*sys.argv[1:])
"""


def test_a_run_killed_half_way_is_incomplete_until_resumed(cli, demo, tmp_path):
    settings, run, key = demo.folder / "run.toml", tmp_path / "run", demo.key("operator")
    assert subprocess.run([sys.executable, "-c", KILLED, settings, run, key]).returncode == -signal.SIGKILL
    verdict = verify(run, **demo.trust)
    assert (verdict.decision, "incomplete" in verdict.findings[0].message) == ("hold", True)
    assert cli("run", settings, "--key", key, "--out", run, "--resume").exit_code == 0
    assert failed(verify(run, **demo.trust)) == {("reference", "hold")}
    demo.add_reference(run)
    assert verify(run, **demo.trust).decision == "allow"


def test_an_error_in_a_check_holds(demo, monkeypatch):
    monkeypatch.setattr("provenance.pipeline.svm.predict", lambda *_: 1 / 0)
    assert failed(verify(demo.run, **demo.trust)) == {("predictions", "hold")}


def test_verifying_has_no_default_trust(cli, demo, tmp_path):
    assert cli("verify", demo.run).exit_code == 2
    assert cli("verify", demo.run, "--policy", demo.trust["policy"]).exit_code == 2
    assert cli("verify", tmp_path, "--signer", demo.trust["trust"]).exit_code == 2
