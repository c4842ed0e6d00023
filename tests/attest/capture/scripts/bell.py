from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import EstimatorV2, SamplerV2

backend = AerSimulator(seed_simulator=7)
qc = QuantumCircuit(2)
qc.h(0)
qc.cx(0, 1)
pm = generate_preset_pass_manager(optimization_level=1, basis_gates=["rz", "sx", "x", "cz"], seed_transpiler=1)
isa = pm.run(qc)
observables = [SparsePauliOp(label).apply_layout(isa.layout) for label in ("ZZ", "XX", "IZ")]
estimator = EstimatorV2(mode=backend, options={"resilience_level": 0, "simulator": {"seed_simulator": 7}})
print(estimator.run([(isa, observables)]).result()[0].data.evs.round(3))
qc.measure_all()
sampler = SamplerV2(mode=backend, options={"simulator": {"seed_simulator": 7}})
print(sorted(sampler.run([pm.run(qc)], shots=500).result()[0].data.meas.get_counts().items()))
