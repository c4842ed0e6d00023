"""Verifying a VQE of 1,000 steps beside running it on Aer, and one observable of a wide kicked Ising circuit."""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import Row, best_time, speedup

STEPS = 1000


def vqe(folder, width):
    import numpy as np
    from qiskit.circuit.library import efficient_su2
    from qiskit.quantum_info import SparsePauliOp
    from qiskit_aer.primitives import EstimatorV2

    import attest
    import verifier

    ansatz = efficient_su2(width, reps=2)
    terms = [(pair, [at, at + 1], 1.0) for at in range(width - 1) for pair in ("XX", "YY", "ZZ")]
    hamiltonian = SparsePauliOp.from_sparse_list(terms, width)
    rows = np.random.default_rng(0).uniform(0, 6, (STEPS, ansatz.num_parameters))

    def lowest(estimator):
        return min(float(estimator.run([(ansatz, hamiltonian, row)]).result()[0].data.evs) for row in rows)

    start = time.perf_counter()
    lowest(EstimatorV2())
    plain = time.perf_counter() - start
    with attest.Run(folder / f"vqe-{width}", folder / "operator.key") as run:
        run.conclude("energy", lowest(run.wrap(EstimatorV2())), observable=hamiltonian)

    def verify():
        verdict = verifier.verify(folder / f"vqe-{width}", signer=folder / "operator.pub")
        assert verdict and verdict.coverage.checked == STEPS

    return speedup(f"Verify a VQE of {STEPS:,} steps on {width} qubits", best_time(verify, 2), "Aer", plain, 1)


def kicked_ising():
    import numpy as np
    from qiskit import QuantumCircuit
    from qiskit.transpiler import CouplingMap

    from verifier.equivalence.budget import Budget
    from verifier.recomputation.model import Model

    lattice, once = CouplingMap.from_heavy_hex(7, bidirectional=False), np.zeros((1, 0))
    circuit = QuantumCircuit(lattice.size())
    for _ in range(5):
        circuit.rx(np.pi / 4, circuit.qubits)
        circuit.rzz(-np.pi / 2, *zip(*lattice, strict=True))
    start = time.perf_counter()
    found = Model(circuit, once, Budget(1e8), sampled=False).values([((24, "Z"),)], once, 1e-4, Budget(1e8))
    seconds, error = time.perf_counter() - start, found.error[0, 0]
    job = f"Recompute one Z after 5 kicked Ising steps on {lattice.size()} qubits"
    return Row(job, f"{seconds:.2g} s, within {error:.1g}", "within 1e-4", bool(error <= 1e-4))


def run():
    from attest.signing import new_key

    with tempfile.TemporaryDirectory() as name:
        new_key(Path(name) / "operator")
        return [vqe(Path(name), 4), vqe(Path(name), 10), kicked_ising()]
