"""The magnetisation of one of 100 qubits after five kicks, which the verifier works out again from its light cone.

qattest key new operator
python examples/kicked_ising.py runs/ising operator.key
qattest verify runs/ising --signer operator.pub
"""

import sys
from math import pi

from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2

import attest

QUBITS, STEPS, KICK = 100, 5, 0.6


def main(folder, key):
    circuit = QuantumCircuit(QUBITS)
    for _ in range(STEPS):
        circuit.rx(KICK, range(QUBITS))
        for qubit in (*range(0, QUBITS - 1, 2), *range(1, QUBITS - 1, 2)):
            circuit.rzz(-pi / 2, qubit, qubit + 1)
    middle = SparsePauliOp.from_sparse_list([("Z", [QUBITS // 2], 1)], QUBITS)
    with attest.Run(folder, key=key) as run:
        estimator = run.wrap(EstimatorV2(options={"backend_options": {"method": "matrix_product_state"}}))
        value = estimator.run([(circuit, middle)]).result()[0].data.evs
        run.conclude("magnetisation", value, observable=middle)
    print(f"<Z> = {value:.6f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
