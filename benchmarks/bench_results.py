"""Declared results: how often honest ones are held, and what verifying a long VQE costs."""

import math
import tempfile
import time
from pathlib import Path

import numpy as np
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer.primitives import EstimatorV2

import attest
import verifier
from attest.signing import new_key
from benchmarks.harness import Row
from policies.policy import Tolerances
from provenance import canonical_qasm
from provenance.results.figures import cvar
from provenance.results.records import Conclusion
from tests.support.results import ANGLES, COST, H2, QAOA, estimate, sample
from verifier.recomputation.stated import Floor
from verifier.results.derivation import Deriver
from verifier.results.ideals import Ideals

RUNS, STEPS = 2000, 1000


def honest(folder):
    """The verifier's own margins for a signed run, against fresh honest draws. Each is the best of 100 evaluations."""
    with attest.Run(folder / "one", folder / "operator.key") as run:
        sample(run, shots=1024)
        run.conclude("mean", objective=COST)
        run.conclude("cvar", objective=COST, cvar=0.5)
        run.conclude("energy", estimate(run, default_precision=0.01), observable=H2)
        evidence = run.evidence()
    rng, level = np.random.default_rng(1), Tolerances().level
    chances, values = Statevector(QAOA.assign_parameters(ANGLES)).probabilities(), np.diag(COST.to_matrix()).real
    order = np.argsort(values)
    for stage in evidence.of_kind(Conclusion):
        conclusion = stage.record(Conclusion)
        derivation = conclusion.points[0].derivation
        derived = Deriver(evidence).derive(derivation, {})
        for tries in (1, 100):
            ideal = Ideals(evidence, Floor()).of(derivation, derived, math.log(2 * tries / level))
            counts = rng.multinomial(1024, chances, (RUNS, tries))
            if conclusion.name == "energy":
                seen = rng.normal(ideal.value, 0.01, (RUNS, tries))
            elif conclusion.name == "mean":
                seen = counts @ values / 1024
            else:
                kept = np.diff(np.minimum(np.cumsum(counts[..., order], -1), 512), axis=-1, prepend=0)
                seen = kept @ values[order] / 512
                assert math.isclose(seen[0, 0], cvar(np.repeat(values, counts[0, 0]), 0.5))
            held = int((abs(seen.min(axis=1) - ideal.value) > ideal.passing).sum())
            measured = f"{held} held; the margin is {ideal.passing / seen.std():.1f} standard errors"
            job = f"{RUNS:,} honest results: {conclusion.name}, best of {tries}"
            yield Row(job, measured, f"at most {level * RUNS:g}", held <= level * RUNS)


def long_vqe(folder, qubits):
    ansatz, rng = efficient_su2(qubits, reps=2), np.random.default_rng(1)
    terms = [(pair, [q, q + 1], 1) for q in range(qubits - 1) for pair in ("XX", "YY", "ZZ")]
    hamiltonian, out = SparsePauliOp.from_sparse_list(terms, qubits), folder / f"vqe{qubits}"

    def descend(estimator):
        values, best = np.full(ansatz.num_parameters, 0.5), math.inf
        for _ in range(STEPS):
            trial = values + rng.normal(0, 0.1, len(values))
            if (energy := float(estimator.run([(ansatz, hamiltonian, trial)]).result()[0].data.evs)) < best:
                values, best = trial, energy
        return best

    start = time.process_time()
    descend(EstimatorV2())
    running = time.process_time() - start
    with attest.Run(out, folder / "operator.key") as run:
        run.conclude("energy", descend(run.wrap(EstimatorV2())), observable=hamiltonian)
    (folder / "ansatz.qasm").write_text(canonical_qasm(ansatz))
    (folder / "h.json").write_text(str([[a, float(w.real)] for a, w in hamiltonian.to_list()]).replace("'", '"'))
    text = 'expires = 2099-01-01\ncircuits = "ansatz.qasm"\nroles.operator = "operator.pub"\n'
    (folder / "policy.toml").write_text(text + 'results.energy.observable = "h.json"\n')
    attest.sign_policy(folder / "policy.toml", folder / "owner.key", folder / "policy.layout", force=True)
    start = time.process_time()
    verdict = verifier.verify(out, folder / "policy.layout", folder / "owner.pub")
    verifying = time.process_time() - start
    assert verdict and verdict.results[0].evidence == ("recomputed",), verdict.findings
    measured = f"{verifying:.2f} s; running it on Aer, unsigned, {running:.2f} s"
    return Row(f"Verify a VQE of {STEPS:,} steps on {qubits} qubits, CPU", measured, "less", verifying < running)


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for role in ("owner", "operator"):
            new_key(folder / role)
        yield from honest(folder)
        for qubits in (2, 10):
            yield long_vqe(folder, qubits)
