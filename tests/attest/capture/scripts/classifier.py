import numpy as np
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.optimizers import COBYLA

rows, labels = np.array([[0.1, 0.2], [0.2, 0.1], [1.5, 1.4], [1.4, 1.6]]), np.array([0, 0, 1, 1])
model = VQC(
    feature_map=zz_feature_map(2),
    ansatz=real_amplitudes(2, reps=1),
    optimizer=COBYLA(maxiter=6),
    initial_point=np.full(4, 0.5),
)
print(model.fit(rows, labels).score(rows, labels), model.weights.round(5))
