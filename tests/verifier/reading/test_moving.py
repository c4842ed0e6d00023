"""A run goes through git, file managers and notebooks, and nothing else gets in with their litter."""

import os
import shutil
import subprocess
import zipfile

import pytest

from attest import Run, pack
from attest.drill.forgery import Forgery
from attest.labels import prove
from provenance.errors import InputError
from provenance.files import DRAFT_PREFIX
from tests.support import ROOT
from verifier import verify, verify_many
from verifier.fleet.listing import list_runs
from verifier.reading import runs as runfiles
from verifier.reading.runs import read_run

LITTER = [
    ".DS_Store",
    "._artifacts",
    "__MACOSX/links/._start.00000000.link",
    "artifacts/._model.json",
    "artifacts/.ipynb_checkpoints/model-checkpoint.json",
    "artifacts/shared/Thumbs.db",
    "links/.DS_Store",
    "links/desktop.ini",
]


def put(folder, *names, data=b"litter"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def through_git(folder, clone, committing="true", cloning="true"):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    clean = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    clean |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

    def git(autocrlf, *words):
        settings = "-c", f"core.autocrlf={autocrlf}", "-c", "user.name=test", "-c", "user.email=test@example.org"
        subprocess.run(["git", *settings, *words], cwd=folder, env=clean, check=True, capture_output=True)

    for words in (("init",), ("add", "--force", "."), ("commit", "-m", "A run")):
        git(committing, *words)
    git(cloning, "clone", ".", clone)
    return clone


@pytest.fixture
def notes(keys, tmp_path):
    """A run with text of both kinds of line end, and signed files that are named like litter."""
    with Run(tmp_path / "project/run", keys / "operator.key") as run:
        run.attest("notes", files={"a.txt": b"1\n2\n", "b.txt": b"1\r\n2\r\n", "Thumbs.db": b"signed"})
    return run.path


def test_a_whole_project_survives_git_on_windows(cli, copy, tmp_path):
    clone = type(copy)(through_git(copy.folder, tmp_path / "clone"))
    assert b"\r\n" in (clone.folder / "keys/owner.pub").read_bytes()
    assert verify(clone.run, **clone.trust).decision == "allow"
    # The converted keys, settings and tables, with the commitment and its opening, still do their work.
    again = clone.folder / "again"
    assert cli("run", clone.folder / "run.toml", "--key", clone.key("operator"), "--out", again).exit_code == 0
    clone.add_reference(again)
    assert verify(again, **clone.trust).decision == "allow"
    item = (clone.folder / "private/labels.csv").read_text().splitlines()[1].partition(",")[0]
    prove([item], clone.folder / "labels.commitment.json", clone.folder / "labels.opening", tmp_path / "proof.json")


@pytest.mark.parametrize("above", [b"", b"* text=auto\n", b"* text eol=crlf\n"])
@pytest.mark.parametrize("cloning", ["true", "false"])
def test_an_unpacked_run_survives_whatever_the_repository_converts(notes, tmp_path, above, cloning):
    shutil.unpack_archive(pack(notes), tmp_path / "repository/run")
    put(tmp_path / "repository", ".gitattributes", data=above)
    assert read_run(through_git(tmp_path / "repository", tmp_path / "clone", "true", cloning) / "run") == read_run(
        notes
    )


@pytest.mark.parametrize(("committing", "cloning", "file"), [("false", "true", "a.txt"), ("true", "false", "b.txt")])
def test_a_run_without_the_attributes_is_told_the_cause(notes, keys, tmp_path, committing, cloning, file):
    (notes / ".gitattributes").unlink()
    assert verify(notes, signer=keys / "operator.pub").decision == "allow"
    clone = through_git(notes.parent, tmp_path / "clone", committing, cloning)
    [finding] = verify(clone / "run", signer=keys / "operator.pub").findings
    assert finding.decision == "block" and file in finding.message and "Only its line ends" in finding.message
    put(clone / "run", f"artifacts/notes/{file}", data=b"1\r\n3\r\n")
    assert "line ends" not in verify(clone / "run", signer=keys / "operator.pub").findings[0].message


def test_a_run_of_the_first_release_is_told_the_cause_and_the_advice_works(tmp_path):
    old = ROOT / "tests/releases/0.1.0"
    for name in ("bare", "advised"):
        shutil.unpack_archive(old / "jobs.zip", tmp_path / "project" / name)
    put(tmp_path / "project/advised", ".gitattributes", data=b"* -text\r\n")
    clone = through_git(tmp_path / "project", tmp_path / "clone")
    assert "core.autocrlf" in verify(clone / "bare", signer=old / "sample.pub").findings[0].message
    assert verify(clone / "advised", signer=old / "sample.pub").decision == "allow"


@pytest.mark.parametrize("name", LITTER)
def test_litter_is_named_and_never_opened(copy, name, monkeypatch):
    before, read = read_run(copy.run), runfiles._read
    put(copy.run, name)
    monkeypatch.setattr(
        runfiles, "_read", lambda root, path, size: pytest.fail(path) if path.endswith(name) else read(root, path, size)
    )
    verdict = verify(copy.run, **copy.trust)
    assert verdict.decision == "allow" and repr(name) in verdict.blind_regions[-1]
    assert read_run(copy.run) == before and verdict.to_dict()["litter"] == [name]


def test_litter_stays_out_of_archives_and_survives_resuming(copy, tmp_path):
    clean = pack(copy.run, tmp_path / "clean.zip").read_bytes()
    put(copy.run, *LITTER)
    assert pack(copy.run).read_bytes() == clean
    Run.resume(copy.run, copy.key("operator"), **copy.trust)
    assert list(read_run(copy.run).litter) == sorted(LITTER)


@pytest.mark.parametrize("top", ["", "my run/"])
def test_an_archive_as_finder_or_explorer_makes_it(demo, tmp_path, top):
    files = read_run(demo.run)
    with zipfile.ZipFile(tmp_path / "run.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("__MACOSX")
        archive.writestr("__MACOSX/._my run", b"\0\5\26\7")
        for path, data in {**files, ".DS_Store": b"\0", "artifacts/Thumbs.db": b"\0"}.items():
            archive.writestr(top + path, data)
            folder, slash, name = path.rpartition("/")
            archive.writestr(f"__MACOSX/{top}{folder}{slash}._{name}", b"\0\5\26\7")
    verdict = verify(tmp_path / "run.zip", **demo.trust)
    assert verdict.decision == "allow" and "Not read" in verdict.blind_regions[-1]
    assert read_run(tmp_path / "run.zip") == files
    shutil.unpack_archive(tmp_path / "run.zip", tmp_path / "unpacked")
    (listed,) = list_runs(tmp_path / "unpacked", lambda runs: verify_many(runs, workers=1, **demo.trust))
    assert listed.decision == "allow"


@pytest.mark.parametrize(
    "name",
    [
        "__MACOSX/artifacts/evaluation.json",
        "__MACOSX/links/start.00000000.link",
        ".ipynb_checkpoints/artifacts/evaluation.json",
        ".DS_Store/result.json",
        "._result.json",
        "Thumbs.db.json",
        "myThumbs.db",
        "artifacts/.gitattributes",
        ".gitattributes",
        ".gitignore",
    ],
)
def test_any_other_added_file_blocks(copy, name, tmp_path):
    put(copy.run, name, data=b"* -text\n*.json filter=other\n")
    for run in (copy.run, shutil.make_archive(tmp_path / "whole", "zip", copy.folder, "run")):
        [finding] = verify(run, **copy.trust).findings
        assert (finding.decision, finding.message) == ("block", f"{name} was added to the run: no link covers it.")
    with pytest.raises(InputError, match="not part of the run"):
        pack(copy.run)


def test_a_link_with_the_name_of_litter_blocks(copy):
    (copy.run / ".DS_Store").symlink_to(copy.key("operator"))
    assert verify(copy.run, **copy.trust).decision == "block"


def test_a_signed_file_is_evidence_whatever_its_name(notes, keys):
    assert verify(notes, signer=keys / "operator.pub").decision == "allow"
    assert read_run(pack(notes))["artifacts/notes/Thumbs.db"] == b"signed"
    put(notes, "artifacts/notes/Thumbs.db")
    assert "Thumbs.db was changed" in verify(notes, signer=keys / "operator.pub").findings[0].message


def test_an_operator_cannot_sign_litter_to_keep_it_from_being_checked(notes, keys, tmp_path, monkeypatch):
    forgery = Forgery(notes)
    forgery["notes"].files[".DS_Store"] = b"the real result"
    with monkeypatch.context() as patch:
        patch.setattr("provenance.format.stages.may_produce", lambda *_: True)
        forged = forgery.sign(tmp_path / "forged", keys / "operator.key")
    assert verify(forged, signer=keys / "operator.pub").decision == "block"


def test_resuming_clears_the_draft_of_a_signers_paper(notes, keys):
    put(notes, f"signers/{DRAFT_PREFIX}0123abcd")
    Run.resume(notes, keys / "operator.key")
    assert verify(notes, signer=keys / "operator.pub").decision == "allow"


def test_a_start_that_was_killed_leaves_no_half_of_the_attributes(keys, tmp_path):
    Run(tmp_path / "begun", keys / "operator.key")
    run = shutil.copytree(tmp_path / "begun", tmp_path / "run")
    link = next(run.glob("links/*"))
    link.rename(f"{link}.draft")
    put(run, ".gitattributes", data=b"")
    Run.resume(run, keys / "operator.key").seal()
    assert verify(run, signer=keys / "operator.pub").decision == "allow"
    assert (run / ".gitattributes").read_bytes() == b"* -text\n"
