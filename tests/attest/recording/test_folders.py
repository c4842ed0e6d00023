"""What making, resuming and packing a run may delete, overwrite or give away."""

import os

import pytest

from attest import Run, pack
from attest.project import create_project
from attest.signing import load_signer
from provenance.errors import InputError
from verifier import verify
from verifier.reading.runs import read_run


@pytest.fixture
def run(keys, tmp_path):
    """An open run with one step."""
    run = Run(tmp_path / "run", keys / "operator.key")
    run.attest("train", files={"weights.txt": b"0.5"})
    return run


def test_resuming_clears_a_half_written_stage_and_nothing_else(run, keys):
    run.attest("test", files={"rows.txt": b"1"})
    link = next(run.path.glob("links/test.*"))
    link.rename(f"{link}.draft")  # as a kill before the last move leaves it
    for name in ("artifacts/plot.png", "artifacts/train/notes.txt"):
        (run.path / name).write_text("a day's work")
    resumed = Run.resume(run.path, keys / "operator.key")
    assert resumed.evidence().unsigned == ("artifacts/plot.png", "artifacts/train/notes.txt")


def test_a_stage_whose_link_was_lost_is_neither_deleted_nor_overwritten(run, keys):
    next(run.path.glob("links/train.*")).unlink()
    before = read_run(run.path)
    with pytest.raises(InputError, match=r"train\.json is already there"):
        Run.resume(run.path, keys / "operator.key").attest("train", files={"weights.txt": b"0.7"})
    assert read_run(run.path) == before


def test_resuming_keeps_a_reference_that_it_cannot_read(copy, make_policy):
    before = read_run(copy.run)
    trust = make_policy(operator=[load_signer(copy.key("operator")).principal], custodian=[])
    Run.resume(copy.run, copy.key("operator"), **trust)
    assert read_run(copy.run) == before


def test_ctrl_c_just_after_a_link_lands(run, keys, monkeypatch):
    replace = os.replace

    def interrupted(source, target):
        replace(source, target)
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), run:
        run.attest("test")
    with Run.resume(run.path, keys / "operator.key") as resumed:
        resumed.attest("test")
    assert verify(run.path, signer=keys / "operator.pub").decision == "allow"


def test_a_key_that_the_policy_refuses_spoils_no_folder(keys, make_policy, tmp_path):
    trust = make_policy(stages={"seal": [load_signer(keys / "stranger.key").principal]})
    with pytest.raises(InputError, match="sign stage start"):
        Run(tmp_path / "run", keys / "stranger.key", **trust)
    with pytest.raises(InputError, match="sign stage seal"):
        Run(tmp_path / "run", keys / "operator.key", **trust).seal()
    Run.resume(tmp_path / "run", keys / "operator.key", stage_keys={"seal": keys / "stranger.key"}, **trust).seal()
    assert [finding.check for finding in verify(tmp_path / "run", **trust).findings] == ["some_work"]


def test_a_step_takes_no_numbered_built_in_name(run):
    with pytest.raises(InputError, match="built-in"):
        run.attest("job-000001")


def test_a_step_takes_no_secret_under_any_name(run, demo):
    key = demo.key("operator").read_bytes()
    settings = b"# settings\n" * 20 + b'key = "%b"' % key.replace(b"\n", b"\\n")
    for secret in (key, settings, demo.folder / "labels.opening"):
        with pytest.raises(InputError, match="private key or an opening"):
            run.attest("setup", files={"plain.txt": secret})
    run.attest("setup", files={"code.py": b'assert "-----BEGIN PRIVATE KEY-----" not in text'})


@pytest.mark.parametrize("name", ["labels.csv", "artifacts/labels.csv", "artifacts/train/labels.csv", "signers/my.key"])
def test_packing_takes_no_stray_file(run, name):
    run.seal()
    (run.path / name).parent.mkdir(exist_ok=True)
    (run.path / name).write_text("secret")
    with pytest.raises(InputError, match=f"{name} is not part of the run"):
        pack(run.path)


def test_a_project_keeps_its_secrets_out_of_git(keys, tmp_path):
    (tmp_path / ".gitignore").write_text("*.pyc")
    (pair := tmp_path / "pair.pem").write_text("".join((keys / f"operator.{e}").read_text() for e in ("pub", "key")))
    create_project(tmp_path, operator=str(pair))
    assert {"*.pyc", "*.key", "*.opening", "private/"} <= set((tmp_path / ".gitignore").read_text().splitlines())
    assert (tmp_path / "keys/operator.pub").read_bytes() == (keys / "operator.pub").read_bytes()
