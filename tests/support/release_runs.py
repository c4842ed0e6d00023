"""Runs of many shapes, each stored with the verdict that its release gave. `tests/releases/make.py` calls this."""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator, primitives
from qiskit_ibm_runtime import EstimatorV2, QiskitRuntimeService, SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import attest
import provenance
import verifier
from attest import labels
from attest.signing import new_key
from tests.support.ibm_stand_in import StandIn

ANSATZ = real_amplitudes(2, reps=1)
MEASURED = ANSATZ.measure_all(inplace=False)
VALUES = [[0.1, 0.2, 0.3, 0.4], [1.5, 0.6, 2.7, 0.8]]
OBSERVABLE = SparsePauliOp(["ZX", "YY"], [0.5, -1.25])
ROWS = np.random.default_rng(1).uniform(0, 6, (4, 2))
SIGNER = {"signer": "operator.pub"}
STORE = "id,label\na,1\nb,0\nc,{}\nd,0\ne,1\nf,0\n"
SAID = {"id": list("abcdef"), "prediction": [1, 0, 1, 1, 1, 0]}


def sample_and_estimate(run, backend, sampler, estimator, **options):
    measured, bare = (run.transpile(each, backend, seed_transpiler=1, **options) for each in (MEASURED, ANSATZ))
    run.wrap(sampler).run([(measured, VALUES)], shots=64).result()
    run.wrap(estimator).run([(bare, OBSERVABLE.apply_layout(bare.layout), VALUES)]).result()


def aer(run):
    sample_and_estimate(run, AerSimulator(), primitives.SamplerV2(seed=1), primitives.EstimatorV2())


def noisy(run):
    device = FakeManilaV2()
    sample_and_estimate(run, device, SamplerV2(device), EstimatorV2(device), initial_layout=[3, 4])


def dynamic(run):
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(1)
    with circuit.for_loop(range(2)):
        circuit.rx(0.3, 1)
    circuit.measure(1, 1)
    run.wrap(primitives.SamplerV2(seed=1)).run([run.transpile(circuit, AerSimulator())], shots=32).result()


def steps(run):
    """Steps with names that a later release might want for itself, or that look like a run's own files."""
    job = run.wrap(primitives.SamplerV2(seed=1)).run([(MEASURED, VALUES[0])], shots=32)
    run.attest("result", metrics={"outcomes": len(job.result()[0].data.meas.get_counts())}, uses=["job-000001"])
    run.attest("script", files={"main.py": b"print(1)\n"}, uses=["result"])
    run.attest("fetched", files={"answer.json": b"{}"}, uses=["script"])
    run.attest("result", metrics={"again": 1.0})


def kernels(run):
    feature_map = provenance.feature_map("zz", 2)
    attest.AttestedKernel(run, feature_map).evaluate(ROWS)
    attest.AttestedKernel(run, feature_map, shots=64, seed=1).evaluate(ROWS[:2], ROWS[2:])


def reviewed(run):
    run.wrap(primitives.SamplerV2(seed=1)).run([(run.transpile(MEASURED, AerSimulator()), VALUES)], shots=32).result()
    run.attest("result", metrics={"loss": 0.5}, uses=["job-000001"])
    run.attest("review", files={"note.txt": b"Seen."}, uses=["result"])


def policy(name, text):
    roles = '[roles]\noperator = "operator.pub"\ncustodian = "custodian.pub"\n'
    Path(f"{name}.toml").write_text(f"expires = 2999-12-31\n{text}\n{roles}")
    attest.sign_policy(f"{name}.toml", "owner.key", f"{name}.layout")
    return {"policy": f"{name}.layout", "trust": "owner.pub"}


def record(work, **options):
    with attest.Run(work.__name__, "operator.key", **options) as run:
        work(run)
    return work.__name__


def local_cases():
    for work in (aer, noisy, dynamic, steps, kernels):
        yield record(work), SIGNER
    Path("ansatz.qasm").write_text(provenance.canonical_qasm(MEASURED))
    rules = policy("stages", 'circuits = ["ansatz.qasm"]\n[stages]\nresult = "operator.pub"\nreview = "reviewer.pub"')
    yield record(reviewed, stage_keys={"review": "reviewer.key"}), rules
    yield "steps", rules
    yield "kernels", rules
    yield "steps", policy("steps", "[stages]\n" + "".join(f'{n} = "operator.pub"\n' for n in ("script", "fetched")))


def label_cases():
    for version in (1, 2):
        Path(f"v{version}.csv").write_text(STORE.format(version - 1))
    first = labels.commit("v1.csv", "custodian.key", "v1")
    second = labels.amend("v2.csv", first.commitment, first.opening, "custodian.key", "v2", reason="A correction")
    rules = policy("labels", '[evaluation]\nclaim = "item"')
    for name, used, done in (("original", "v1", first), ("amended", "v2", second), ("stale", "v1", second)):
        with attest.Run(name, "operator.key") as run:
            labels.record_predictions(run, SAID)
            labels.record_evaluation(run, f"{used}.csv", done.commitment)
        labels.reference(name, done.commitment, done.opening, "custodian.key", **rules)
        yield name, rules
        yield name, rules | {"latest": "v2.commitment.json"}


def ibm_cases(stand_in):
    def ibm(run):
        device = QiskitRuntimeService().backend("ibm_fez")
        sample_and_estimate(run, device, SamplerV2(device), EstimatorV2(device))

    record(ibm)
    Path("bell.qasm").write_text("qubit[2] q; bit[2] c; h q[0]; cx q[0], q[1]; c = measure q;\n")
    stand_in.paused = True
    submit = "submit bell.qasm --backend ibm_fez --shots 32 --key operator.key --out submitted"
    subprocess.run([sys.executable, "-m", "attest", *submit.split()], check=False)
    for name in ("ibm", "submitted"):
        yield name, SIGNER
    yield "ibm", SIGNER | {"service": True}
    yield "ibm", (rules := policy("refetch", "refetch = true"))
    yield "ibm", rules | {"service": True}
    results = {job: result.decode() for job, result in stand_in.results.items()}
    Path("provider.json").write_text(json.dumps({"jobs": stand_in.jobs, "results": results}))


def judge(name, given):
    if not Path(archive := f"{name}.zip").exists():
        attest.pack(name, archive)
    verdict = verifier.verify(archive, **given | ({"service": QiskitRuntimeService()} if "service" in given else {}))
    return {
        "run": archive,
        "given": given,
        "decision": verdict.decision,
        "claims": verdict.claims,
        "findings": sorted({(finding.check, finding.decision) for finding in verdict.findings}),
        "passed": sorted({finding.check for finding in verdict.passed}),
    }


def runs(out, scratch):
    """The operator's key is kept, so that a test can resume a run. It protects nothing."""
    out.mkdir()
    with contextlib.chdir(scratch), StandIn() as stand_in:
        for role in ("owner", "custodian", "operator", "reviewer"):
            new_key(role)
        cases = [judge(*case) for cases in (local_cases(), label_cases(), ibm_cases(stand_in)) for case in cases]
        for pattern in ("*.zip", "*.layout", "*.pub", "operator.key", "v[12].*", "provider.json"):
            for path in Path().glob(pattern):
                shutil.copy(path, out)
    (out / "verdicts.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
