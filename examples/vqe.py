"""The ground-state energy of H2 by the VQE of qiskit-algorithms, as a result that others can check.

qattest key new operator
python examples/vqe.py runs/vqe operator.key
qattest verify runs/vqe --signer operator.pub
"""

import sys

from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2
from qiskit_algorithms import VQE
from qiskit_algorithms.optimizers import SLSQP

import attest

# The electronic Hamiltonian at 0.735 angstrom in the STO-3G basis, reduced to two qubits, in hartree.
HAMILTONIAN = SparsePauliOp(["II", "IZ", "ZI", "ZZ", "XX"], [-1.052373, 0.397937, -0.397937, -0.011280, 0.180931])


def main(folder, key):
    with attest.Run(folder, key=key) as run:
        vqe = VQE(run.wrap(EstimatorV2()), real_amplitudes(2, reps=1), SLSQP(), initial_point=[0.5] * 4)
        result = vqe.compute_minimum_eigenvalue(HAMILTONIAN)
        energy = run.conclude("energy", result.eigenvalue, observable=HAMILTONIAN)
    print(f"{result.cost_function_evals} evaluations; energy {energy:.5f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
