import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.jobs import blind

SCRIPTS = Path(__file__).parent / "scripts"
COIN = """
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
coin = QuantumCircuit(1)
coin.h(0)
coin.measure_all()
def toss(_=None):
    return StatevectorSampler().run([coin]).result()[0].data.meas.num_shots
"""
TOKEN = "made-up-token-0123456789abcdefghijklmnopqrstu"


def python(bench, *arguments, **variables):
    environment = os.environ | {"HOME": str(bench.folder), "OMP_NUM_THREADS": "1"} | variables
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=bench.folder, env=environment, capture_output=True, text=True)


def execute(bench, script, *args, options=(), **variables):
    if isinstance(script, str):
        (bench.folder / "job.py").write_text(script)
        script = "job.py"
    return python(
        bench, "-m", "attest", "exec", "--key", bench.key, "--out", "run", *options, script, *args, **variables
    )


def stored(bench):
    return b"".join(path.read_bytes() for path in bench.path.rglob("*") if path.is_file())


def origin(bench):
    (path,) = (
        path for path in (bench.path / "artifacts").rglob("*.json") if "_script" in str(path.relative_to(bench.path))
    )
    return json.loads(path.read_bytes())


@pytest.mark.parametrize("name", ["bell", "vqe", "grover", "qaoa", "classifier"])
def test_an_unchanged_script_prints_the_same_and_every_pub_is_checked(bench, name):
    plain, attested = python(bench, SCRIPTS / f"{name}.py"), execute(bench, SCRIPTS / f"{name}.py")
    assert plain.stdout and (attested.returncode, attested.stdout) == (0, plain.stdout), attested.stderr
    verdict = bench.verify()
    assert verdict.decision == "allow", verdict.findings
    assert verdict.coverage.checked == verdict.coverage.pubs > 0 and not blind(verdict, "bypassed")
    assert name in ("classifier", "qaoa") or any(finding.check == "compilation" for finding in verdict.passed)


@pytest.mark.parametrize(
    "script",
    ["import sys; print(sys.argv, __name__, __file__, sys.path[0]); sys.exit(7)", "1 / 0", "raise SystemExit('no')"],
)
def test_output_and_status_are_the_scripts_own(bench, script):
    attested, plain = execute(bench, script, "--key", "x", "-h"), python(bench, "job.py", "--key", "x", "-h")
    assert (attested.returncode, attested.stdout, attested.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    assert bench.verify().decision == "hold"


def test_the_script_its_commit_and_packages_are_recorded_and_its_text_is_not(bench):
    (bench.folder / "job.py").write_text(script := "import attest; attest.current_run().attest('fit')  # hush-text")
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for command in (["init"], ["add", "job.py"], ["commit", "-m", "t"], ["rev-parse", "HEAD"]):
        commit = subprocess.run([*git, *command], cwd=bench.folder, check=True, capture_output=True, text=True).stdout
    assert execute(bench, script, "hush-argument", HUSH="hush-variable").returncode == 0
    said = origin(bench)
    assert (said["digest"], said["commit"]) == (hashlib.sha256(script.encode()).hexdigest(), commit.strip())
    assert said["dirty"] is False and "qiskit" in said["packages"] and b"hush" not in stored(bench)
    assert blind(bench.verify(), "step fit")
    bench.path.rename(bench.folder / "first")
    execute(bench, script + "\n")
    assert origin(bench)["dirty"] is True


@pytest.mark.parametrize("source", ["variable", "saved", "account"])
def test_the_token_enters_by_no_way(bench, source):
    script = COIN + f"coin.metadata = {{'login': ['Bearer {TOKEN}']}}\n"
    if source == "saved":
        (bench.folder / ".qiskit").mkdir()
        (bench.folder / ".qiskit/qiskit-ibm.json").write_text(json.dumps({"default": {"token": TOKEN}}))
    if source == "account":
        script += f"from qiskit_ibm_runtime.accounts import Account\nAccount({TOKEN!r})\n"
    variables = {"QISKIT_IBM_TOKEN": TOKEN} if source == "variable" else {}
    options = ["--keep-text", "--keep-args", "--keep-env", "MINE"]
    done = execute(bench, script + "toss()", TOKEN, options=options, MINE=TOKEN, **variables)
    assert done.returncode == 0, done.stderr
    assert TOKEN.encode() not in stored(bench) and stored(bench).count(b"[redacted]") == 4 + (source == "account")
    assert bench.verify().decision == "allow"


def test_late_unread_and_unrecordable_jobs(bench):
    script = """
from qiskit.primitives import BackendSamplerV2
from qiskit_aer import AerSimulator
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import RemoveFinalMeasurements
state = PassManager([RemoveFinalMeasurements()]).run(coin)
state.save_statevector()
print(AerSimulator().run(state).result().get_statevector().dim)
BackendSamplerV2(backend=AerSimulator()).run([coin])
"""
    assert execute(bench, COIN + script).stdout == "2\n"
    assert [job.record.status for job in bench.jobs()] == ["done"]
    assert blind(bench.verify(), "1 job of AerSimulator bypassed")


@pytest.mark.parametrize(
    "line",
    [
        "multiprocessing.get_context('fork').Pool(1).map(toss, [0])",
        "multiprocessing.get_context('spawn').Pool(1).map(toss, [0])",
        "joblib.Parallel(2)([joblib.delayed(toss)()])",
    ],
)
def test_a_worker_is_refused_before_its_job_runs(bench, line):
    done = execute(bench, f"{COIN}\nimport joblib, multiprocessing\nif __name__ == '__main__':\n    print({line})")
    assert done.returncode == 1 and not done.stdout and "this worker cannot sign into it" in done.stderr


@pytest.mark.parametrize("name", ["policies", "verifier", "provenance"])
def test_a_module_of_the_users_that_hides_ours_is_named(bench, name):
    (project := bench.folder / "project").mkdir()
    (project / f"{name}.py").write_text("EPSILON = 0.1")
    (project / "job.py").write_text("import attest")
    for done in (python(bench, project / "job.py"), execute(bench, project / "job.py")):
        assert done.returncode and f"{project / name}.py hides qattest's package" in done.stderr
    assert not bench.path.exists()


def test_a_notebook_in_a_real_kernel(bench):
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip=str(bench.folder.parent / "k"), shutdown_wait_time=60)
    environment = os.environ | {"JPY_SESSION_NAME": "study/coins.ipynb", "IPYTHONDIR": str(bench.folder / "ipython")}
    manager.start_kernel(cwd=bench.folder, env=environment)
    client = manager.client()
    start = f"import attest; run = attest.start(key={str(bench.key)!r})"
    cells = [start, COIN, "toss()", "1 / 0", "toss()", start, "toss(); run.seal(); toss()", start]
    try:
        client.start_channels()
        client.wait_for_ready(120)
        for cell in [*cells, "job = StatevectorSampler().run([coin] * 40, shots=4000)"]:
            reply = client.execute_interactive(cell, output_hook=lambda _: None, stop_on_error=False, timeout=120)
            assert (reply["content"]["status"] == "error") == (cell == "1 / 0"), reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
    runs = sorted((bench.folder / "runs").iterdir())
    assert all(run.name.startswith("coins-") for run in runs)
    assert [(v.decision, v.coverage.checked) for v in map(bench.verify, runs)] == [("allow", n) for n in (2, 1, 40)]


def test_a_script_submits_to_ibm(bench, ibm):
    script = f"""{COIN}
from qiskit import transpile
from qiskit_ibm_runtime import QiskitRuntimeService, SamplerV2
service = QiskitRuntimeService()
backend = service.backend("ibm_fez")
coin.metadata = service.active_account()
print(SamplerV2(backend).run([transpile(coin, backend)], shots=30).result()[0].data.meas.num_shots)
"""
    done = execute(bench, script)
    assert done.stdout == "30\n", done.stderr
    assert b"[redacted]" in stored(bench) and os.environ["QISKIT_IBM_TOKEN"].encode() not in stored(bench)
    assert bench.jobs()[0].record.intent and bench.verify().decision == "allow"


def test_a_script_concludes_a_result_through_the_layout_that_was_seen(bench):
    last = "import attest\nattest.current_run().conclude('energy', best.fun, observable=hamiltonian)"
    done = execute(bench, (SCRIPTS / "vqe.py").read_text() + last)
    assert done.returncode == 0, done.stderr
    verdict = bench.verify()
    assert verdict.decision == "allow" and "recomputed" in verdict.results[0].evidence


def test_a_long_loop_is_batched_with_its_unread_jobs(bench):
    done = execute(bench, COIN + "for _ in range(60):\n    toss()\nStatevectorSampler().run([coin])")
    verdict = bench.verify()
    assert (done.returncode, verdict.decision, verdict.coverage.checked) == (0, "allow", 61), done.stderr
    assert list(bench.path.glob("links/_jobs*")) and not list(bench.path.glob("journal.*"))
