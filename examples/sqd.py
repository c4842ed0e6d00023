"""An energy of a Hubbard ring by qiskit-addon-sqd. The run stores the vector, which proves a variational bound.

qattest key new operator
python examples/sqd.py runs/sqd operator.key
qattest verify runs/sqd --signer operator.pub
"""

import sys

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import XXPlusYYGate
from qiskit_addon_sqd.fermion import diagonalize_fermionic_hamiltonian
from qiskit_aer.primitives import SamplerV2

import attest

SITES, ELECTRONS = 6, (3, 3)
ONE_BODY = -np.roll(np.eye(SITES), 1, 0) - np.roll(np.eye(SITES), -1, 0)
TWO_BODY = 4 * np.einsum("pq,qr,rs->pqrs", *[np.eye(SITES)] * 3)


def main(folder, key):
    circuit = QuantumCircuit(2 * SITES)
    circuit.x(range(0, 2 * SITES, 2))
    for site in (0, 2, 4, 1, 3) * 2:
        for first in (0, SITES):
            circuit.append(XXPlusYYGate(1.2), [first + site, first + site + 1])
    circuit.measure_all()
    with attest.Run(folder, key=key) as run:
        isa = run.transpile(circuit, basis_gates=["rz", "sx", "x", "cx"])
        bits = run.wrap(SamplerV2(seed=1)).run([isa], shots=4000).result()[0].data.meas
        result = diagonalize_fermionic_hamiltonian(
            ONE_BODY, TWO_BODY, bits, 100, SITES, ELECTRONS, max_iterations=2, seed=1
        )
        run.conclude("energy", result.energy, integrals=(ONE_BODY, TWO_BODY), vector=result.sci_state)
    print(f"The ground energy is at most {result.energy:.5f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
