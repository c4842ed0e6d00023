"""Results as libraries return them."""

import numpy as np
import pytest
from qiskit import generate_preset_pass_manager
from qiskit.circuit.library import qaoa_ansatz
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_algorithms import QAOA, VQE
from qiskit_algorithms.optimizers import COBYLA

from provenance import canonical_qasm
from tests.support.jobs import found
from tests.support.results import ANSATZ, COST, H2, THETA, approve, energy_policy, from_trial, recomputed


def test_vqe_that_compiles_for_itself(bench, cli):
    manager = generate_preset_pass_manager(1, GenericBackendV2(5, seed=1), initial_layout=[3, 1], seed_transpiler=1)
    with bench.run() as run:
        vqe = VQE(run.wrap(StatevectorEstimator()), ANSATZ, COBYLA(12), initial_point=THETA, transpiler=manager)
        run.conclude("energy", vqe.compute_minimum_eigenvalue(H2).eigenvalue, observable=H2)
    recomputed(bench.verify(**energy_policy(bench)))
    assert "--circuit" in cli("init", bench.folder / "p", "--trial", bench.path, "--operator", bench.public).stderr
    (bench.folder / "ansatz.qasm").write_text(canonical_qasm(ANSATZ))
    recomputed(bench.verify(**from_trial(bench, cli, "--circuit", bench.folder / "ansatz.qasm")))


@pytest.mark.parametrize("cvar", [None, 0.5])
def test_qaoa(bench, cli, cvar):
    with bench.run() as run:
        qaoa = QAOA(run.wrap(StatevectorSampler(seed=1)), COBYLA(8), initial_point=[-0.4, 0.3], aggregation=cvar)
        result = qaoa.compute_minimum_eigenvalue(COST)
        run.conclude("mean", result.eigenvalue, objective=COST, cvar=cvar)
        run.conclude("cost", result.best_measurement["value"], objective=COST, best="min")
    policy = approve(bench, [qaoa_ansatz(COST)], '[results.cost]\nobjective = "cost.json"', cost=COST)
    verdict = bench.verify(**policy)
    assert (recomputed(verdict).value, verdict.results[0].best_of) == (-4, len(bench.jobs()))
    recomputed(bench.verify(**from_trial(bench, cli)))


def test_a_subspace_of_qubits(bench):
    from qiskit_addon_sqd.qubit import solve_qubit

    rng = np.random.default_rng(1)
    operator = SparsePauliOp(["XYZIIZ", "IZIXXI", "ZZIIYI"], [0.7, -0.4, 1.1])
    rows = (np.sort(rng.choice(64, 40, replace=False))[:, None] >> np.arange(6)[::-1] & 1).astype(bool)
    (energy,), vector = solve_qubit(rows, operator, k=1, which="SA")
    with bench.run() as run:
        run.conclude("energy", energy, observable=operator, configurations=rows, vector=vector)
    text = '[results.energy]\nobservable = "h.json"\n'
    result = recomputed(bench.verify(**approve(bench, [], text + 'method = "subspace"', h=operator)))
    assert result.interval[1] > np.linalg.eigvalsh(operator.to_matrix())[0]
    found(bench.verify(**approve(bench, [], text, h=operator)), "block", "its method is subspace")


@pytest.mark.parametrize("electrons", [(3, 2), (1, 1), (4, 4)])
def test_a_molecule_agrees_with_pyscf(bench, electrons):
    from pyscf import fci

    rng, n = np.random.default_rng(2), 6
    h, g = rng.normal(size=(n, n)), rng.normal(size=(n,) * 4)
    for axes in ((1, 0, 2, 3), (0, 1, 3, 2), (2, 3, 0, 1)):
        g = g + g.transpose(axes)
    strings = [fci.cistring.make_strings(range(n), count) for count in electrons]
    kept = [rng.permutation(len(each))[: 2 * len(each) // 3] for each in strings]
    vector, whole = rng.normal(size=tuple(map(len, kept))), np.zeros(tuple(map(len, strings)))
    whole[np.ix_(*kept)] = vector / np.linalg.norm(vector)
    energy, lists = (
        fci.direct_spin1.energy(h + h.T, g, whole, n, electrons),
        [s[k] for s, k in zip(strings, kept, strict=True)],
    )
    with bench.run() as run:
        run.conclude("energy", energy + 2, integrals=(h + h.T, g), offset=2, configurations=lists, vector=vector)
    recomputed(bench.verify(), energy + 2)
