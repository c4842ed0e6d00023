"""A verdict, and each file that carries it, says no more than was checked."""

import shutil

import pytest

import attest
from attest import labels
from attest.drill.forgery import Forgery
from provenance.errors import UsageError
from tests.support.runs import SAID, TRUE, qattest, signed_policy, small_run
from verifier import verify
from verifier.core.verdict import Claim, Finding, decide
from verifier.reading.commitments import read_latest
from verifier.reading.trust import principals


@pytest.mark.parametrize(
    ("metric", "decision", "status"), [(None, "allow", "certified"), ("accuracy", "block", "unverified")]
)
def test_no_claim_is_certified_for_another_metric(keys, tmp_path, metric, decision, status):
    layout = signed_policy(tmp_path, keys / "owner.key", keys / "operator.pub", keys / "custodian.pub")
    made = labels.commit(TRUE, keys / "custodian.key", tmp_path / "labels")
    with attest.Run(tmp_path / "run", keys / "operator.key") as run:
        labels.record_predictions(run, SAID)
        labels.record_evaluation(run, TRUE, made.commitment, metric=metric)
    opened = made.commitment, made.opening, keys / "custodian.key"
    labels.reference(run.path, *opened, signer=keys / "operator.pub", metric=metric)
    verdict = verify(run.path, layout, keys / "owner.pub")
    assert (verdict.decision, set(verdict.claims.values())) == (decision, {status})


def test_a_claim_falls_with_one_that_it_includes():
    claims = [Claim("conclusion", "violated"), Claim("aggregate", "certified"), Claim("item", "certified")]
    verdict = decide([*claims, Finding("evaluation", "conclusion", "block", "")])
    assert list(verdict.claims.values()) == ["violated", "unverified", "unverified"]


def test_latest_reads_a_whole_folder(keys, tmp_path, caplog):
    key, trusted = keys / "custodian.key", principals(keys / "custodian.pub")
    first = labels.commit(TRUE, key, tmp_path / "pub/first")
    changed = TRUE | {"label": TRUE["label"][::-1]}
    second = labels.amend(changed, first.commitment, first.opening, key, tmp_path / "second", reason="swapped")
    (tmp_path / "pub/may").mkdir()
    (tmp_path / "pub/may/loop").symlink_to(tmp_path / "pub")
    (tmp_path / "pub/._first.commitment.json").write_bytes(b"\0")
    copy = shutil.copy(second.commitment, tmp_path / "pub/may/download (1)")
    assert [each.content.version for each in read_latest(tmp_path / "pub", trusted)] == [1, 2]
    assert "first.opening" in caplog.text
    for damaged in (copy.read_bytes()[:300], copy.read_text().encode("utf-16")):
        copy.write_bytes(damaged)
        with pytest.raises(UsageError, match="download"):
            read_latest(tmp_path / "pub", trusted)


@pytest.mark.parametrize("fault", [("--latest", "missing.json"), ("--signer", "missing.pub"), ("--key", "missing.key")])
def test_force_leaves_no_earlier_verdict(keys, tmp_path, fault):
    run, out = small_run(tmp_path / "run", keys / "operator.key"), tmp_path / "out"
    common = run, "--signer", keys / "operator.pub", "--force"
    files = (each for form in ("summary", "junit", "markdown") for each in (f"--{form}", out / form))
    commands = [("verify", *common, "--key", keys / "stranger.key", *files), ("report", *common, "--out", out / "page")]
    for command in commands[: 1 if "--key" in fault else 2]:
        assert qattest(*command).exit_code == 0 and any(out.iterdir())
        assert qattest(*command, *fault).exit_code == 2 and not any(out.iterdir())


def test_a_malformed_input_blocks_with_data(demo, tmp_path):
    (forgery := Forgery(demo.run))["input"].record["preprocessing"]["seed"] = "one"
    forged = forgery.sign(tmp_path / "forged", demo.key("operator"))
    given = "--signer", demo.folder / "keys/operator.pub", "--data", *sorted(demo.folder.glob("data/*.csv"))[::-1]
    result = qattest("verify", forged, *given)
    assert result.exit_code == 1 and "input.json is malformed" in result.stdout
