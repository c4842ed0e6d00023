"""An archive that is read at all holds, for every tool, the files that were read."""

import io
import shutil
import struct
import subprocess
import zipfile
import zlib

import pytest

from provenance.errors import EvidenceError, LimitError
from tests.support.archives import to_archive
from verifier.reading.runs import read_run

TARGET = "artifacts/score.json"
FILES = {TARGET: b'{"score":0.5}', "links/start.0123abcd.link": b"{}" * 50, "artifacts/empty": b""}


class Pipe(io.BytesIO):
    def seek(self, *_):
        raise OSError


def zipped(change=lambda entry: None, more=(), stream=io.BytesIO, method=zipfile.ZIP_STORED, wide=False, top=""):
    with zipfile.ZipFile(out := stream(), "w") as archive:
        for name, data in (*FILES.items(), *more):
            entry = zipfile.ZipInfo(top + name)
            entry.compress_type = method
            change(entry)
            with archive.open(entry, "w", force_zip64=wide) as file:
                file.write(data)
    return out.getvalue()


def alias(entry, name):
    field = struct.pack("<BL", 1, zlib.crc32(entry.filename.encode())) + name.encode()
    entry.extra = struct.pack("<2H", 0x7075, len(field)) + field


def patched(data, at, form, *values):
    struct.pack_into(form, changed := bytearray(data), at, *values)
    return bytes(changed)


def renamed(keep):
    data = zipped(lambda entry: entry.filename == TARGET and alias(entry, "artifacts/other.json"))
    at = (data.rindex if keep == "header" else data.index)(b"up\x19\x00")
    return patched(data, at, "<H", 0xCAFE)


def unlisted():
    with zipfile.ZipFile(out := io.BytesIO(to_archive(FILES)), "a") as archive:
        archive.writestr("artifacts/hidden.json", b"0.99")
        archive.filelist.pop()
    return out.getvalue()


def longer_than_declared():
    """Python's own reader stops at the declared size, and unzip goes on."""
    data = zipped(more=[("x", b"0.5e9")], method=zipfile.ZIP_DEFLATED)
    for at in (data.rindex(b"PK\x03\x04") + 14, data.rindex(b"PK\x01\x02") + 16):
        data = patched(patched(data, at, "<L", zlib.crc32(b"0.5")), at + 8, "<L", 3)
    return data


AMBIGUOUS = {
    "renamed in the directory": lambda: renamed("directory"),
    "renamed in the header": lambda: renamed("header"),
    "a folder with content": lambda: zipped(more=[("artifacts/", b"0.99")]),
    "a folder in a file's place": lambda: zipped(more=[("Artifacts/SCORE.json/x/", b"")]),
    "a file marked as a folder": lambda: zipped(lambda entry: setattr(entry, "external_attr", 0x10)),
    "a shorter size in the header": lambda: patched(zipped(), 18, "<2L", 11, 11),
    "another method in the header": lambda: patched(zipped(), 8, "<H", 8),
    "an unlisted entry": unlisted,
    "two archives": lambda: to_archive({TARGET: b"0.99"}) + zipped(),
    "too few entries counted": lambda: patched(zipped(), -14, "<2H", 1, 1),
    "more data than declared": longer_than_declared,
}


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "run.zip").write_bytes(data)
        return read_run(tmp_path / "run.zip")

    return read


@pytest.mark.parametrize("how", AMBIGUOUS)
def test_an_archive_with_two_readings_is_refused(read, how):
    with pytest.raises(EvidenceError, match="reads differently"):
        read(AMBIGUOUS[how]())


def test_what_cannot_be_told_is_a_limit(read):
    with pytest.raises(LimitError, match="0x6c78"):
        read(zipped(lambda entry: setattr(entry, "extra", b"xl\x00\x00")))
    with pytest.raises(LimitError, match="where 'x' ends"):
        read(zipped(more=[("x", b"aPK\x07\x08b")], stream=Pipe))


@pytest.mark.parametrize("stream", [io.BytesIO, Pipe])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("wide", [False, True])
def test_honest_forms(read, monkeypatch, stream, method, wide):
    if wide:
        monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    assert read(zipped(more=[("links/", b"")], stream=stream, method=method, wide=wide)) == FILES


def test_the_folder_around_a_run_may_have_two_spellings(read):
    assert read(zipped(lambda entry: alias(entry, entry.filename.replace("é", "щ")), top="ré/")) == FILES


@pytest.mark.parametrize("command", ["zip -qr - ré", "zip -qr o.zip ré", "zip -qr -fz o.zip ré", "zip -qr0 o.zip ré"])
def test_archives_of_info_zip(read, tmp_path, command):
    if not shutil.which("zip"):
        pytest.skip("zip is not installed")
    zipfile.ZipFile(io.BytesIO(to_archive(FILES))).extractall(tmp_path / "ré")
    piped = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, check=True).stdout
    assert read(piped or (tmp_path / "o.zip").read_bytes()) == FILES
