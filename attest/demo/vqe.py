"""The demo's first part: a VQE whose energy is certified, and forgeries of it that are stopped."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from attest.drill.forgery import Forgery
from attest.drill.jobs import FRAUDS, JobFrauds, derive_again
from attest.policy import sign_policy
from attest.project import create_project
from attest.results.trial import read_trial
from attest.run import Run
from attest.signing import new_key
from verifier import Verdict, verify
from verifier.toolkit import load_trust

H2 = [("II", -1.052373), ("IZ", 0.397937), ("ZI", -0.397937), ("ZZ", -0.011280), ("XX", 0.180931)]
"""The electronic Hamiltonian at 0.735 angstrom in the STO-3G basis, reduced to two qubits, in hartree."""
STORIES = {
    "forged-result": "A lower energy reported than any job measured",
    "shifted-hamiltonian": "Honest jobs, and a constant slipped into the Hamiltonian",
    "forged-estimates": "The estimator's raw result forged, and the energy derived from that",
}


def run_vqe(folder: Path) -> dict[str, Any]:
    """Leave a project in `folder`, with its run in run/. Returns the arguments that verify it."""
    from qiskit.circuit.library import real_amplitudes
    from qiskit.primitives import StatevectorEstimator
    from qiskit.quantum_info import SparsePauliOp
    from scipy.optimize import minimize

    key, public = new_key(folder / "keys" / "operator")
    ansatz, hamiltonian = real_amplitudes(2, reps=1), SparsePauliOp.from_list(H2)
    with Run(folder / "run", key) as run:
        estimator = run.wrap(StatevectorEstimator())

        def energy(angles: object) -> float:
            return float(estimator.run([(ansatz, hamiltonian, angles)]).result()[0].data.evs)

        run.conclude("energy", minimize(energy, [0.5] * 4, method="SLSQP").fun, observable=hamiltonian)
    create_project(folder, operator=str(public), trial=read_trial(folder / "run", str(public)))
    sign_policy(folder / "policy.toml", folder / "keys" / "owner.key", folder / "policy.layout")
    return {"policy": folder / "policy.layout", "trust": folder / "keys" / "owner.pub"}


def vqe_frauds(folder: Path, trust: dict[str, Any]) -> Iterator[tuple[str, Verdict]]:
    """What the operator did, and the verdict. Every signature on these copies is valid."""
    key, trusted = folder / "keys" / "operator.key", load_trust(**trust)
    for name, story in STORIES.items():
        forgery, fraud = Forgery(folder / "run"), FRAUDS[name]
        fraud.apply(JobFrauds(forgery, np.random.default_rng(0)))
        with tempfile.TemporaryDirectory() as scratch:
            if fraud.consistent:
                derive_again(forgery, forgery.sign(Path(scratch, "draft"), key), trusted)
            yield story, verify(forgery.sign(Path(scratch, "run"), key), **trust)
