"""The state-vector engine beside compiled simulators: exact kernels beside Qulacs, and one circuit beside Aer.

All run on one thread, and are timed by CPU. The peers' circuits are built and bound before their clock starts.
"""

import time

import numpy as np
import qulacs
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import efficient_su2, qaoa_ansatz, quantum_volume
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from scipy.linalg.blas import zherk
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, speedup
from provenance import feature_map, fidelity_kernel
from verifier.equivalence.budget import Budget
from verifier.recomputation.model import Model

KERNEL_ROWS = {12: 256, 15: 64, 18: 32}
WIDTHS = (16, 20, 24)
PRECISION = 1e-10


def timed(work):
    """The least CPU time of as many calls as begin within a second, and the result."""
    times = []
    while sum(times) < 1:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def compare(job, ours, peer_name, peer, target):
    (our_time, found), (peer_time, expected) = timed(ours), timed(peer)
    row, gap = speedup(job, our_time, peer_name, peer_time, target), float(np.abs(found - expected).max())
    return Row(job, f"{row.measured}; equal to {gap:.0e}", f"{row.target}, {PRECISION}", row.met and gap <= PRECISION)


def in_qulacs(circuit):
    built = qulacs.QuantumCircuit(circuit.num_qubits)
    adders = {"h": built.add_H_gate, "cx": built.add_CNOT_gate, "p": built.add_U1_gate}
    adders |= {"ry": built.add_RotY_gate, "rz": built.add_RotZ_gate}
    index = {qubit: at for at, qubit in enumerate(circuit.qubits)}
    for item in circuit.data:
        adders[item.name](*(index[qubit] for qubit in item.qubits), *item.params)
    return built


def kernel(name, circuit):
    width = circuit.num_qubits
    x = np.random.default_rng(0).uniform(0, 2 * np.pi, (KERNEL_ROWS[width], circuit.num_parameters))
    bound = [in_qulacs(circuit.assign_parameters(row)) for row in x]

    def loop():
        state, states = qulacs.QuantumState(width), np.empty((len(x), 1 << width), complex)
        for row, each in enumerate(bound):
            state.set_zero_state()
            each.update_quantum_state(state)
            states[row] = state.get_vector()
        upper = np.abs(zherk(1.0, states.T, trans=2)) ** 2
        return upper + np.triu(upper, 1).T

    job = f"Exact kernel, {name}, {width} qubits x {len(x)} rows"
    return compare(job, lambda: fidelity_kernel(circuit, x), "Qulacs", loop, 10)


def circuits(width):
    random = np.random.default_rng(width)
    edges = [(at, (at + 1) % width) for at in range(width)] + random.permutation(width).reshape(-1, 2).tolist()
    cost = SparsePauliOp.from_sparse_list([("ZZ", list(edge), 1.0) for edge in edges], width)
    ising = QuantumCircuit(width)
    for _ in range(5):
        ising.rx(0.7, range(width))
        ising.rzz(0.4, range(width - 1), range(1, width))
    found = {"SU2": efficient_su2(width), "QAOA": qaoa_ansatz(cost, reps=3), "Ising": ising}
    found["Quantum volume"] = quantum_volume(width, 6, seed=0)
    for name, circuit in found.items():
        yield name, circuit.assign_parameters(random.uniform(0, 2 * np.pi, circuit.num_parameters))


def recomputed(name, circuit):
    """From the circuit to the probability of every outcome. Aer fuses gates, as it does by default."""
    width, once = circuit.num_qubits, np.zeros((1, 0))
    aer = AerSimulator(method="statevector", max_parallel_threads=1)
    saved, measured = transpile(circuit, aer, optimization_level=0), circuit.measure_all(inplace=False)
    saved.save_statevector()

    def ours():
        model = Model(measured, once, Budget(1e9), sampled=True)
        return model.distribution(model.bits, once, Budget(1e9)).probabilities[0]

    def peer():
        return np.abs(aer.run(saved, shots=1).result().get_statevector().data) ** 2

    return compare(f"Recompute {name}, {width} qubits", ours, "Aer", peer, 2)


def run():
    with threadpool_limits(1):
        for width in KERNEL_ROWS:
            yield kernel("ZZ", feature_map("zz", width))
            yield kernel("ZZ twice", feature_map("zz", width, reps=2))
            yield kernel("SU2", efficient_su2(width))
        for width in WIDTHS:
            for name, circuit in circuits(width):
                yield recomputed(name, circuit)
