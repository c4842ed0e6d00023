"""Default compilations of public circuits and of Qiskit's library blocks: `python -m benchmarks.compilations FOLDER`.

Each pair is pickled into the folder (QPY loses library gates), for `bench_compilations` and `peer_qcec`. QASMBench is
no part of this project: its circuits are used if `QASMBENCH` names a folder that holds those in `QASMBENCH_NAMES`.
"""

import os
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import library
from qiskit.quantum_info import SparsePauliOp

from tests.support.equivalence_cases import DEVICES, MQT_SIZES, compiled, scrambled

QASMBENCH_NAMES = """adder_n28 adder_n64 bv_n70 cat_n65 cc_n32 cc_n64 dnn_n33 ghz_n127 ising_n42 ising_n98 knn_n31
multiplier_n45 qft_n29 qugan_n39 swap_test_n41 wstate_n76 bigadder_n18 dnn_n16 multiplier_n15 qf21_n15 qram_n20 sat_n11
seca_n11 square_root_n18 hhl_n7 qpe_n9 qec_sm_n5
ising_n34 wstate_n36 bv_n30 knn_n41 dnn_n51 adder_n118 qft_n18 multiply_n13 qugan_n71"""


def _grover(width):
    oracle = QuantumCircuit(width)
    oracle.x(range(0, width, 3))
    oracle.mcp(np.pi, list(range(width - 1)), width - 1)
    oracle.x(range(0, width, 3))
    return library.grover_operator(oracle)


def _trotter(width):
    terms = [(pair, [at, at + 1], 1.0) for at in range(width - 1) for pair in ("XX", "YY", "ZZ")]
    step = QuantumCircuit(width)
    for _ in range(4):
        step.append(library.PauliEvolutionGate(SparsePauliOp.from_sparse_list(terms, width), 0.05), range(width))
    return step


BLOCKS = {
    "mcx": (library.MCXGate, (3, 4, 5, 8, 16, 31)),
    "mcx_open": (lambda size: library.MCXGate(size, ctrl_state=5), (4, 12)),
    "mcphase": (partial(library.MCPhaseGate, 0.7), (4, 10)),
    "mcry": (lambda size: library.RYGate(0.9).control(size, annotated=True), (4, 10)),
    "grover": (_grover, (6, 12, 20)),
    "mcmt_x": (lambda size: library.MCMTGate(library.XGate(), size, 3), (4, 12)),
    "mcmt_h": (lambda size: library.MCMTGate(library.HGate(), size, 2), (3, 8)),
    "mcmt_z": (lambda size: library.MCMTGate(library.ZGate(), size, 2), (5,)),
    "and": (library.AndGate, (5, 16)),
    "or": (library.OrGate, (5, 16)),
    "xor": (partial(library.BitwiseXorGate, amount=77), (30,)),
    "inner_product": (library.InnerProductGate, (15,)),
    "half_adder": (library.HalfAdderGate, (4, 15)),
    "full_adder": (library.FullAdderGate, (4, 15)),
    "modular_adder": (library.ModularAdderGate, (4, 15)),
    "multiplier": (library.MultiplierGate, (2, 3)),
    "comparator": (partial(library.IntegerComparatorGate, value=11), (5, 8)),
    "weighted_sum": (library.WeightedSumGate, (5,)),
    "phase_oracle": (lambda _: library.PhaseOracleGate("(a | b | ~c) & (d ^ e) & (f | ~a)"), (6,)),
    "qft": (library.QFTGate, (12, 30, 53)),
    "permutation": (lambda size: library.PermutationGate(np.random.default_rng(1).permutation(size)), (30,)),
    "qpe": (lambda size: library.phase_estimation(size - 1, library.PhaseGate(0.77)), (12, 20)),
    "trotter": (_trotter, (30, 60)),
    "quantum_volume": (partial(library.quantum_volume, depth=6, seed=1), (30,)),
}


def _block(make, size, spare):
    """In an entangled circuit of at least 30 qubits, so that no simulation can stand in for a proof."""
    block = make(size)
    zeros = getattr(block, "num_result_qubits", 0)  # a multiplier's result must start at zero
    width = max(30, block.num_qubits - zeros)
    circuit = scrambled(width, zeros + spare, size)
    circuit.compose(block, [*range(block.num_qubits - zeros), *range(width, width + zeros)], inplace=True)
    return circuit.measure_all(inplace=False)


def sources():
    """Names, each with a function that makes the circuit."""
    from mqt.bench import get_benchmark_alg

    for name, (make, sizes) in BLOCKS.items():
        yield from ((f"library-{name}_{size}", partial(_block, make, size, size % 2 * 3)) for size in sizes)
    for name, sizes in MQT_SIZES.items():
        yield from ((f"mqt-{name}_{size}", partial(get_benchmark_alg, name, size)) for size in sizes)
    for name in QASMBENCH_NAMES.split() if "QASMBENCH" in os.environ else ():
        path = next(Path(os.environ["QASMBENCH"]).rglob(f"{name}.qasm"))
        yield f"qasmbench-{name}", partial(QuantumCircuit.from_qasm_file, str(path))


def pairs(folder):
    """Each name with its file, which is made if it is not there. Levels and devices are taken in rotation."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, (name, make) in enumerate(sources()):
        if not (path := folder / f"{name}.pickle").exists():
            source = make()
            pair = [source, compiled(source, DEVICES[index // 2 % 2], 2 + index % 2, index)]
            with path.with_suffix(".part").open("wb") as file:
                pickle.dump(pair, file)
            path.with_suffix(".part").rename(path)
        yield name, path


if __name__ == "__main__":
    print(len(list(pairs(Path(sys.argv[1])))), "pairs")
