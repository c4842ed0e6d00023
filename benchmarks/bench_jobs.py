"""What attestation adds to a loop of small Aer jobs, beside devqubit; and a run of 10,000 jobs.

devqubit needs an older IBM client than qattest, so it has its own environment. Name that environment's Python in
DEVQUBIT_PYTHON, or one is built in the temporary folder.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DEVQUBIT = (
    *("devqubit[qiskit-runtime]==0.1.12", "qiskit-aer"),
    *("qiskit-ibm-runtime==0.44.1", "ibm-platform-services==0.77.2"),
)
LOOP = 60
LARGE = 10_000


def workload():
    import numpy as np
    from qiskit.circuit.library import efficient_su2

    circuit = efficient_su2(4, reps=2)
    circuit.measure_all()
    random = np.random.default_rng(0)
    return lambda: [(circuit, random.uniform(0, 6, circuit.num_parameters))]


def added(plain, wrapped, pubs, close):
    """Seconds that the wrapper adds to a job, closing the run included. The two take turns, to meet the same load."""
    spent = [0.0, 0.0]
    for step in range(LOOP + 3):
        for side, sampler in enumerate((plain, wrapped)):
            start = time.perf_counter()
            sampler.run(pubs(), shots=256).result()
            spent[side] += (time.perf_counter() - start) * (step >= 3)
    start = time.perf_counter()
    close()
    return (spent[1] + time.perf_counter() - start - spent[0]) / LOOP


def qattest_loop(folder):
    from qiskit_aer.primitives import SamplerV2

    import attest

    run = attest.Run(Path(folder, "loop"), Path(folder, "operator.key"))
    return added(SamplerV2(), run.wrap(SamplerV2()), workload(), run.seal)


def devqubit_loop(folder):
    """It wraps the IBM client's primitives only, and by default logs only the first job of a loop."""
    from contextlib import ExitStack

    os.environ["DEVQUBIT_HOME"] = str(Path(folder, "devqubit"))
    from devqubit import track
    from qiskit_aer import AerSimulator
    from qiskit_ibm_runtime import SamplerV2

    stack = ExitStack()
    run = stack.enter_context(track(project="loop"))
    wrapped = run.wrap(SamplerV2(AerSimulator()), log_every_n=-1)
    return added(SamplerV2(AerSimulator()), wrapped, workload(), stack.close)


def record(folder, count):
    from qiskit_aer.primitives import SamplerV2

    import attest

    pubs = workload()
    with attest.Run(Path(folder, count), Path(folder, "operator.key")) as run:
        sampler = run.wrap(SamplerV2(options={"backend_options": {"max_parallel_threads": 1}}))
        for _ in range(int(count)):
            sampler.run(pubs(), shots=64).result()


def devqubit_python(name, packages):
    python = Path(tempfile.gettempdir(), name, "bin", "python")
    if not list(python.parents[1].glob("lib/*/site-packages/devqubit")):
        subprocess.run([sys.executable, "-m", "venv", "--clear", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def run():
    from attest.signing import new_key
    from benchmarks.harness import Row, process

    peer_python = os.environ.get("DEVQUBIT_PYTHON") or devqubit_python("qattest-devqubit", DEVQUBIT)
    with tempfile.TemporaryDirectory() as folder:
        public = new_key(Path(folder, "operator"))[1]
        ours, peer = (
            json.loads(subprocess.check_output([python, "-W", "ignore", "-P", __file__, loop, folder], cwd=folder))
            for python, loop in ((sys.executable, "qattest_loop"), (peer_python, "devqubit_loop"))
        )
        measured = f"{ours * 1e3:.2f} ms, signed; devqubit {peer * 1e3:.1f} ms, unsigned; {peer / ours:.0f}x"
        yield Row("Added to each small Aer job", measured, "10x", ours * 10 <= peer)

        figures = {"Record": [], "Verify": []}
        for count in (LARGE // 5, LARGE):
            figures["Record"].append(process([sys.executable, "-P", __file__, "record", folder, count]))
            verify = ["verify", Path(folder, str(count)), "--signer", public]
            figures["Verify"].append(process([sys.executable, "-m", "attest", *verify]))
        for what, ((small, _), (large, memory)) in figures.items():
            measured = f"{large:.1f} s, {large / small:.1f}x that of {LARGE // 5:,} jobs; {memory:.2f} GB"
            yield Row(
                f"{what} {LARGE:,} jobs", measured, "linear (6x at most), 1 GB", large <= 6 * small and memory < 1
            )


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
