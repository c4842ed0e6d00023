import numpy as np
from qiskit import transpile
from qiskit.circuit.library import real_amplitudes
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp
from scipy.optimize import minimize

hamiltonian = SparsePauliOp.from_list([("ZI", 0.39), ("IZ", -0.39), ("ZZ", -0.01), ("XX", 0.18)])
ansatz = transpile(real_amplitudes(2, reps=1), basis_gates=["rz", "sx", "cx"], coupling_map=[[1, 2], [2, 0]])
observable = hamiltonian.apply_layout(ansatz.layout)
estimator = StatevectorEstimator()


def cost(values):
    return estimator.run([(ansatz, observable, values)]).result()[0].data.evs


best = minimize(cost, np.full(4, 0.3), method="cobyla", options={"maxiter": 15})
print(f"{best.fun:.6f} after {best.nfev} jobs")
