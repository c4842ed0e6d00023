import numpy as np
from qiskit.circuit.library import qaoa_ansatz
from qiskit.primitives import BackendSamplerV2
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import EstimatorV2

cost = SparsePauliOp.from_sparse_list([("ZZ", edge, 1) for edge in ([0, 1], [1, 2], [2, 3], [0, 2])], 4)
backend = AerSimulator()
circuit = generate_preset_pass_manager(2, backend).run(qaoa_ansatz(cost, reps=1))
grid = np.array([[beta, gamma] for beta in (0.4, 1.2) for gamma in (0.3, 0.9)])
energies = EstimatorV2().run([(circuit, cost, grid)]).result()[0].data.evs
best = circuit.assign_parameters(grid[energies.argmin()])
best.measure_all()
sampler = BackendSamplerV2(backend=backend, options={"seed_simulator": 5})
print(energies.round(5), sorted(sampler.run([best], shots=600).result()[0].data.meas.get_counts().items()))
