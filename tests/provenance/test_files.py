import subprocess
import sys

from provenance.files import write_file

KILLED = "import os, sys, provenance.files as f; os.fsync = lambda _: os._exit(9); f.write_file(sys.argv[1], b'half')"


def test_a_second_attempt_clears_what_a_kill_left_of_that_file(tmp_path):
    for name in ("a[1].zip", "b.zip"):
        subprocess.run([sys.executable, "-c", KILLED, tmp_path / name])
    assert [path.name[0] for path in tmp_path.iterdir()] == [".", "."]
    write_file(tmp_path / "a[1].zip", b"whole")
    assert sorted(path.name[0] for path in tmp_path.iterdir()) == [".", "a"]
