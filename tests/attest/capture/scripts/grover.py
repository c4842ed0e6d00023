from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import grover_operator
from qiskit_aer import AerSimulator

oracle = QuantumCircuit(3)
oracle.x(0)
oracle.ccz(0, 1, 2)
oracle.x(0)
qc = QuantumCircuit(3)
qc.h(range(3))
qc.compose(grover_operator(oracle).power(2), inplace=True)
qc.measure_all()
backend = AerSimulator()
counts = backend.run(transpile(qc, backend), shots=800, seed_simulator=3).result().get_counts()
print(sorted(counts.items()))
