"""A custodian at work in a temporary folder, and a real PostgreSQL server on loopback."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from attest import Run, labels
from attest.cli import main
from provenance.labels.items import read_items
from verifier.labels import verify_store

PASSWORD = "s3cret-Pw"


def table(values, column="label", **more):
    """Items 0, 1, ... with these values."""
    return {"id": list(range(len(values))), column: list(values), **more}


def reasons(verdict):
    return " ".join(finding.message for finding in verdict.findings)


def checks(verdict):
    return {finding.check for finding in verdict.findings}


class Desk:
    """The calls of each role, with the keys and output names filled in."""

    def __init__(self, keys, folder):
        self.keys, self.folder, self._count = keys, folder, 0
        self.key, self.trust = keys / "custodian.key", keys / "custodian.pub"

    def path(self, suffix=""):
        self._count += 1
        return self.folder / f"out{self._count}{suffix}"

    def file(self, content, suffix=".csv"):
        path = self.path(suffix)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def commit(self, store, **options):
        return labels.commit(store, self.key, self.path(), **options)

    def amend(self, last, store, **options):
        options.setdefault("reason", "corrections")
        return labels.amend(store, last.commitment, last.opening, self.key, self.path(), **options)

    def verify(self, store, done, **options):
        return verify_store(store, done.commitment, done.opening, self.trust, **options)

    def run(self, predictions, used, done, *, score=None, **options):
        with Run(self.path(), self.keys / "operator.key") as run:
            labels.record_predictions(run, predictions, score=score)
            labels.record_evaluation(run, used, done and done.commitment, **options)
        return run.path

    def refer(self, run, done, **options):
        if "policy" not in options:
            options["signer"] = self.keys / "operator.pub"
        labels.reference(run, done.commitment, done.opening, self.key, **options)
        return run

    def cli(self, *arguments, status=0):
        result = CliRunner().invoke(main, ["labels", *map(str, arguments)])
        assert result.exit_code == status, result.output
        assert "Unexpected" not in result.output
        return json.loads(result.stdout) if "--json" in arguments and status != 2 else result.output


@pytest.fixture
def desk(keys, tmp_path):
    return Desk(keys, tmp_path)


def server_programs():
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("PostgreSQL is not installed")
    return found[-1].parent


@pytest.fixture(scope="session")
def postgres():
    """The URL of a new server, which asks for a password."""
    programs = server_programs()
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # pytest's own temporary folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="qattest-pg-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")):
            shutil.chown(path, user or getpass.getuser())

        def call(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL, timeout=120)

        call("initdb", "-U", "custodian", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        settings = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        call("pg_ctl", "-w", "-l", "log", "-o", settings, "start")
        try:
            yield f"postgresql://custodian:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop")


def pairs(source, **options):
    items = read_items(source, **options)
    return dict(items.sql(f"FROM {items.table}"))
