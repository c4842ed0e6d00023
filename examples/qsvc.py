"""A QSVC script of qiskit-machine-learning. The three marked lines are all that attestation changes.

    qattest key new operator
    python examples/qsvc.py runs/qsvc operator.key
    qattest verify runs/qsvc --signer operator.pub

This signs the jobs. To sign the kernel that follows from them too, use attest.AttestedKernel.
"""

import sys

from qiskit.circuit.library import zz_feature_map
from qiskit_aer.primitives import SamplerV2
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

import attest  # 1


def main(folder, key):
    features, species = load_iris(return_X_y=True)
    petals, setosa = minmax_scale(features[:, 2:], (0, 0.5)), species == 0
    train, test, labels, truth = train_test_split(petals, setosa, train_size=12, test_size=8, random_state=0)

    with attest.Run(folder, key=key) as run:  # 2
        sampler = run.wrap(SamplerV2(default_shots=256, seed=1))  # 3
        kernel = FidelityQuantumKernel(feature_map=zz_feature_map(2), fidelity=ComputeUncompute(sampler))
        accuracy = QSVC(quantum_kernel=kernel).fit(train, labels).score(test, truth)
    print(f"accuracy {accuracy:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
