"""`qattest submit`, `resume` and `verify --refetch`, as a user types them."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import verifier
from attest.cli import main
from attest.providers.ibm import limits
from provenance.jobs.inputs import input_names
from tests.support.ibm_stand_in import API_KEY, execute
from tests.support.jobs import found

BELL = """OPENQASM 3.0;
include "stdgates.inc";
qubit[2] q;
bit[2] c;
h q[0];
cx q[0], q[1];
c = measure q;
"""
TURN = """OPENQASM 3.0;
include "stdgates.inc";
input float[64] theta;
input float[64] phase;
qubit[1] q;
bit[1] c;
ry(theta) q[0];
rz(phase) q[0];
c = measure q;
"""
SETTINGS = """
[data]
train = "train.csv"
evaluation = "evaluation.csv"
[preprocessing]
dimensions = 2
train_rows = 6
[kernel]
backend = "ibm_fez"
shots = 32
"""
POLICY = """
expires = 2099-01-01
pipeline = "run.toml"
refetch = true
uncalibrated = "ibm_fez"
[roles]
operator = "{public}"
"""


@pytest.fixture
def qattest(bench, ibm, monkeypatch):
    monkeypatch.chdir(bench.folder)
    Path("bell.qasm").write_text(BELL)
    Path("turn.qasm").write_text(TURN)

    def call(line, status=0):
        signs = line.startswith(("submit", "resume"))
        result = CliRunner().invoke(main, ["--debug", *line.split(), *(["--key", str(bench.key)] if signs else [])])
        assert result.exit_code == status, (result.output, result.exception)
        assert API_KEY not in result.output
        return result.output

    return call


def test_submit_exit_resume_and_verify(qattest, bench, ibm):
    Path("values.csv").write_bytes(b"\xef\xbb\xbfPhase;Theta\r\n1;0\r\n2;3.141592653589793\r\n")
    ibm.paused = True
    line = "submit bell.qasm turn.qasm --values values.csv --backend ibm_fez --shots 50 --out run"
    assert "qattest resume run" in qattest(line)
    assert "already exists" in qattest(line, 2)
    qattest(f"verify run --signer {bench.public}", 3)
    assert ibm.job["id"] in qattest("resume run --no-wait", 3)
    ibm.paused = False
    assert "pub 0, c: " in qattest("resume run")
    bell, turn = bench.jobs()[0].result()
    assert set(bell.data.c.get_counts()) == {"00", "11"}
    assert [turn.data.c[row].get_counts() for row in range(2)] == [{"0": 50}, {"1": 50}]
    assert json.loads(qattest(f"verify run --signer {bench.public} --refetch --json"))["decision"] == "allow"
    ibm.job["backend"] = "ibm_torino"
    qattest(f"verify run --signer {bench.public} --refetch", 1)


def test_a_killed_process_is_resumed_by_another(qattest, bench, ibm):
    ibm.fail("POST /jobs", lambda serve: serve() and child.kill())
    arguments = f"submit bell.qasm --backend ibm_fez --shots 10 --out run --key {bench.key}".split()
    child = subprocess.Popen([sys.executable, "-m", "attest", *arguments])
    assert child.wait() == -signal.SIGKILL
    qattest("resume run")
    assert ibm.executed == [ibm.job["id"]] == [bench.jobs()[0].record.id]


def test_mistakes_are_named_and_send_nothing(qattest, ibm):
    Path("gap.csv").write_text("theta,phase\n1,2\n3,\n")
    for line, text in [
        ("submit --out run", "Give OpenQASM files"),
        ("submit bell.qasm --out run", "--backend"),
        ("submit run.toml --shots 5 --out run", "for OpenQASM files only"),
        ("submit missing.qasm --backend ibm_fez --out run", "Cannot read missing.qasm"),
        ("submit turn.qasm --backend ibm_fez --out run", "--values"),
        ("submit turn.qasm --values gap.csv --backend ibm_fez --out run", "no finite value for phase"),
        ("submit bell.qasm --backend ibm_nowhere --out run", "no backend ibm_nowhere"),
        ("submit bell.qasm --backend ibm_fez --compiled --out run", "not supported by the target"),
        ("submit --import nothing --out run", "has no job nothing"),
        ("resume run", "is not a run"),
    ]:
        assert text in qattest(line, 2)
    assert not ibm.jobs
    assert "sealed" in qattest("submit bell.qasm --backend aer --out run")


def test_a_failed_job_fails_the_command(qattest, bench, ibm):
    ibm.paused = True
    qattest("submit bell.qasm --backend ibm_fez --out run")
    ibm.job["state"] = {"status": "Failed", "reason": "Too warm.\x1b[2J"}
    assert "failed. Too warm.\\x1b[2J" in qattest("resume run", 2)


def test_the_kernel_pipeline_on_ibm(qattest, bench, ibm, service, keys, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(11, 3))
    lines = [f"i{n},{n % 2},{a + 3 * (n % 2)},{b},{c}\n" for n, (a, b, c) in enumerate(rows)]
    Path("train.csv").write_text("id,label,a,b,c\n" + "".join(lines[:8]))
    Path("evaluation.csv").write_text("id,label,a,b,c\n" + "".join(lines[8:]))
    Path("run.toml").write_text(SETTINGS)
    Path("policy.toml").write_text(POLICY.format(public=bench.public))
    qattest(f"policy sign policy.toml --key {keys / 'owner.key'} --out policy.layout")
    trust = {"policy": "policy.layout", "trust": keys / "owner.pub"}
    flags = f"--policy policy.layout --trust {trust['trust']}"

    monkeypatch.setattr(limits, "MAX_EXECUTIONS", 20 * 32)
    ibm.paused = True
    qattest(f"submit run.toml --out run {flags}")
    assert len(ibm.jobs) == 2 and not ibm.executed
    qattest("resume run --no-wait", 3)
    ibm.paused = False
    qattest(f"resume run {flags}")
    assert len(ibm.jobs) == len(ibm.executed) == 2

    found(verifier.verify("run", **trust), "hold", "--refetch")
    qattest(f"verify run {flags} --refetch")
    last = ibm.jobs[ibm.executed[-1]]
    ibm.results[last["id"]] = execute("executor", last["params"]).encode()
    found(verifier.verify("run", **trust, service=service), "block", "another result at IBM")


def test_inputs_are_named_as_the_user_wrote_them(tmp_path):
    path = tmp_path / "inputs.qasm"
    path.write_text("OPENQASM 3;\ninput angle b; // input float c;\ninput array[float[64], 2] a;\ninput float _x_10_;")
    assert input_names(path) == ["b", "a[0]", "a[1]", "x[10]"]
