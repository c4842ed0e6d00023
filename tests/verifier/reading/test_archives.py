import io
import os
import random
import shutil
import stat
import warnings
import zipfile

import pytest

from attest import pack
from tests.support.archives import to_archive
from verifier import verify
from verifier.reading.runs import read_run


@pytest.fixture(scope="module")
def packed(demo, tmp_path_factory):
    return pack(demo.run, tmp_path_factory.mktemp("packed") / "run.zip")


def test_an_archive_gets_the_folders_verdict(demo, packed):
    assert verify(packed, **demo.trust) == verify(demo.run, **demo.trust)
    assert verify(packed, **demo.trust).decision == "allow"


def test_packing_is_deterministic(cli, demo, packed, tmp_path):
    for path in shutil.copytree(demo.run, tmp_path / "moved").rglob("*.json"):
        os.utime(path, (0, 0))
        path.chmod(0o400)
    assert cli("pack", f"{tmp_path}/moved/").exit_code == 0
    assert (tmp_path / "moved.zip").read_bytes() == packed.read_bytes()
    assert cli("pack", tmp_path / "moved").exit_code == 2
    assert cli("pack", tmp_path / "moved", "--out", tmp_path / "moved/in.zip").exit_code == 2


def test_a_stray_secret_is_not_packed(cli, demo, tmp_path):
    shutil.copy(demo.key("operator"), shutil.copytree(demo.run, tmp_path / "run"))
    assert "operator.key" in cli("pack", tmp_path / "run").stderr
    assert not (tmp_path / "run.zip").exists()


def test_a_folder_that_was_zipped_whole(demo, tmp_path):
    zipped = shutil.make_archive(tmp_path / "run", "zip", demo.folder, "run")
    assert read_run(zipped) == read_run(demo.run)


def with_entry(packed, tmp_path, name, data=b"", mode=0, compression=zipfile.ZIP_STORED):
    entry = zipfile.ZipInfo(name)
    entry.external_attr, entry.compress_type = mode << 16, compression
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(shutil.copy(packed, tmp_path), "a") as archive:
        archive.writestr(entry, data)
    return tmp_path / packed.name


@pytest.mark.parametrize(
    ("name", "mode", "words"),
    [
        *((name, 0, "leave its folder") for name in ("../x", "/x", "a/../../x", "..\\x", "C:x", "../")),
        ("artifacts/link", stat.S_IFLNK, "symbolic link"),
        ("artifacts/model.json", 0, "two entries"),
        ("artifacts/more.json", 0, "was added"),
    ],
)
def test_a_hostile_entry(demo, packed, tmp_path, name, mode, words):
    [finding] = verify(with_entry(packed, tmp_path, name, mode=mode), **demo.trust).findings
    assert (finding.decision, words in finding.message) == ("block", True), finding
    assert [path.name for path in tmp_path.iterdir()] == ["run.zip"]


def test_archives_past_the_limits(demo, packed, tmp_path, monkeypatch):
    monkeypatch.setattr("verifier.reading.archives.SLACK", 0)
    assert verify(packed, **demo.trust).decision == "allow"
    bomb = with_entry(packed, tmp_path, "artifacts/zeros", bytes(50_000_000), compression=zipfile.ZIP_DEFLATED)
    assert "unpacks to more" in verify(bomb, **demo.trust).findings[0].message
    other = with_entry(packed, tmp_path, "artifacts/zeros", compression=zipfile.ZIP_BZIP2)
    assert "deflate" in verify(other, **demo.trust).findings[0].message
    monkeypatch.setattr("verifier.reading.runs.MAX_FILES", 20)
    for run in (packed, demo.run):
        [finding] = verify(run, **demo.trust).findings
        assert (finding.decision, "limit of 20 files" in finding.message) == ("hold", True)


def test_a_damaged_archive_is_allowed_only_with_its_files_intact(demo, packed, tmp_path):
    data, rng, files = packed.read_bytes(), random.Random(0), read_run(packed)
    directory = zipfile.ZipFile(io.BytesIO(data)).start_dir
    decisions = set()
    for _ in range(200):
        changed = bytearray(data)
        changed[rng.choice([rng.randrange(4, 60), rng.randrange(directory, len(data))])] ^= 1 << rng.randrange(8)
        (path := tmp_path / "damaged.zip").write_bytes(
            changed[: rng.choice([None] * 9 + [rng.randrange(4, len(data))])]
        )
        decisions.add(decision := verify(path, **demo.trust).decision)
        assert decision != "allow" or read_run(path) == files
    assert "block" in decisions


@pytest.mark.parametrize("stray", ["run/notes.txt", "__MACOSX/run/links", "artifacts/model.json"])
def test_a_stray_file_in_a_folder_zipped_whole_is_named(demo, tmp_path, stray):
    files = {f"run/{path}": data for path, data in read_run(demo.run).items()}
    (tmp_path / "run.zip").write_bytes(to_archive(files | {stray: b"{}"}))
    [finding] = verify(tmp_path / "run.zip", **demo.trust).findings
    assert finding.decision == "block" and f"{stray.removeprefix('run/')} was added" in finding.message


def test_an_encrypted_archive_holds(demo, packed, tmp_path):
    data = bytearray(packed.read_bytes())
    data[data.rindex(b"PK\x01\x02") + 8] |= 1
    (tmp_path / "run.zip").write_bytes(data)
    [finding] = verify(tmp_path / "run.zip", **demo.trust).findings
    assert finding.decision == "hold" and "encrypted" in finding.message
