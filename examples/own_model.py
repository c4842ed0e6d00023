"""A QSVC in a scikit-learn Pipeline, whose predictions a verifier recomputes. The marked lines attest it.

qattest key new operator
python examples/own_model.py runs/own operator.key
qattest verify runs/own --signer operator.pub
"""

import sys

from qiskit.circuit.library import z_feature_map
from qiskit_machine_learning.algorithms import QSVC
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import attest  # 1


def main(folder, key):
    train, test, labels, truth = train_test_split(*load_wine(return_X_y=True), random_state=0)

    with attest.Run(folder, key=key) as run:  # 2
        kernel = attest.AttestedKernel(run, z_feature_map(3))  # 3
        model = make_pipeline(StandardScaler(), PCA(3), MinMaxScaler(), QSVC(quantum_kernel=kernel))
        accuracy = model.fit(train, labels).score(test, truth)
        attest.record_model(run, model, train, labels, test)  # 4
    print(f"accuracy {accuracy:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
