"""The ground-state energy of H2 by VQE, with every job of the loop signed.

qattest key new operator
python examples/vqe.py runs/vqe operator.key
qattest verify runs/vqe --signer operator.pub
"""

import sys

import numpy as np
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2
from scipy.optimize import minimize

import attest

# The electronic Hamiltonian at 0.735 angstrom in the STO-3G basis, reduced to two qubits, in hartree.
HAMILTONIAN = SparsePauliOp(["II", "IZ", "ZI", "ZZ", "XX"], [-1.052373, 0.397937, -0.397937, -0.011280, 0.180931])


def main(folder, key):
    ansatz = real_amplitudes(2, reps=1)
    with attest.Run(folder, key=key) as run:
        estimator = run.wrap(EstimatorV2())

        def energy(values):
            return float(estimator.run([(ansatz, HAMILTONIAN, values)]).result()[0].data.evs)

        best = minimize(energy, np.full(ansatz.num_parameters, 0.5), method="BFGS", options={"gtol": 1e-4})
        run.attest("optimum", metrics={"energy": best.fun})
    exact = np.linalg.eigvalsh(HAMILTONIAN.to_matrix())[0]
    print(f"{best.nfev} jobs; energy {best.fun:.5f}, exact {exact:.5f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
