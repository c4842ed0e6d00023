"""Store this release's samples: `python -m tests.releases.make`. Those of an earlier release are never made again."""

import importlib.metadata
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
from qiskit.circuit.library import real_amplitudes
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import SparsePauliOp

import attest
from attest.demo import Demo
from attest.labels import amend, prove
from attest.pipeline.split import split_table
from attest.signing import new_key
from tests.support.release_runs import runs


def pipeline(out, scratch):
    values = np.random.default_rng(1).normal(size=(3, 20))
    table = {"a": values[0], "b": values[1], "c": values[2], "label": ["yes", "no"] * 10}
    demo = Demo.create(scratch / "demo", split_table(table, "label"), shots=64)
    policy = demo.folder / "policy.toml"
    policy.write_text(re.sub(r"expires = .*", "expires = 2999-12-31", policy.read_text()))
    attest.sign_policy(policy, demo.key("owner"), out / "policy.layout")
    attest.pack(demo.run, out / "pipeline.zip")
    for name in (
        "keys/owner.pub",
        "keys/custodian.pub",
        "private/labels.csv",
        "labels.commitment.json",
        "labels.opening",
    ):
        shutil.copy(demo.folder / name, out)
    for name in ("train.csv", "evaluation.csv"):
        shutil.copy(demo.folder / "data" / name, out)

    store, opened = (out / "labels.csv").read_text(), (out / "labels.commitment.json", out / "labels.opening")
    (out / "amended.csv").write_text(store.replace(",yes,", ",no,", 1))
    amend(out / "amended.csv", *opened, demo.key("custodian"), out / "amended", reason="A correction")
    prove([store.splitlines()[1].split(",")[0]], *opened, out / "proof.json")


def jobs(out, scratch):
    """Its key is kept, as a sample of a key file. It protects nothing."""
    key, _ = new_key(out / "sample")
    ansatz = real_amplitudes(2, reps=1)
    with attest.Run(scratch / "jobs", key) as run:
        compiled = run.transpile(ansatz.measure_all(inplace=False), basis_gates=["rz", "sx", "cz"])
        run.wrap(StatevectorSampler(seed=1)).run([(compiled, [0.1, 0.2, 0.3, 0.4])], shots=32).result()
        run.wrap(StatevectorEstimator()).run([(ansatz, SparsePauliOp("ZX"), [0.1, 0.2, 0.3, 0.4])]).result()
        run.attest("analysis", files={"note.txt": b"kept"}, metrics={"loss": 0.25})
    attest.pack(run.path, out / "jobs.zip")


if __name__ == "__main__":
    folder = Path(__file__).with_name(importlib.metadata.version("qattest"))
    folder.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        pipeline(folder, Path(temporary))
        jobs(folder, Path(temporary))
    with tempfile.TemporaryDirectory() as temporary:
        runs(folder.resolve() / "runs", Path(temporary))
