"""The OpenQASM loader and writer beside Qiskit's, their growth with size, and how fast a bomb is refused."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qasm3, transpile
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeSherbrooke

from benchmarks.harness import Row, best_time, process, speedup
from provenance.errors import LimitError
from provenance.qasm import canonical_qasm, load_qasm
from tests.support.qasm_bombs import NAMES, bomb


def compiled(circuit: QuantumCircuit, backend: object, bind: bool = True, **options: object) -> QuantumCircuit:
    if bind:
        circuit = circuit.assign_parameters(np.random.default_rng(0).uniform(0, 3, circuit.num_parameters))
    circuit.measure_all()
    return transpile(circuit, backend, optimization_level=2, seed_transpiler=0, **options)


def refuse(text: str) -> None:
    try:
        load_qasm(text)
    except LimitError:
        return
    raise AssertionError("A bomb was loaded.")


def speed() -> Iterator[Row]:
    fez = FakeFez()
    circuits = {
        "ZZ map, 12 qubits": compiled(zz_feature_map(12), fez),
        "SU2, 156 qubits": compiled(efficient_su2(156), fez),
        "SU2, 50 qubits, unbound": compiled(efficient_su2(50), fez, bind=False),
        "ZZ map, 8 qubits, ECR, scheduled": compiled(zz_feature_map(8), FakeSherbrooke(), scheduling_method="alap"),
    }
    for name, circuit in circuits.items():
        job, exported, canonical = (
            f"{name}, {len(circuit.data):,} operations",
            qasm3.dumps(circuit),
            canonical_qasm(circuit),
        )
        peer = best_time(partial(qasm3.loads, exported), 1)
        for kind, text in (("exported", exported), ("canonical", canonical)):
            yield speedup(f"load_qasm, {kind}: {job}", best_time(partial(load_qasm, text), 7), "qasm3.loads", peer, 50)
        ours, peer = best_time(partial(canonical_qasm, circuit), 7), best_time(partial(qasm3.dumps, circuit))
        yield speedup(f"canonical_qasm: {job}", ours, "qasm3.dumps", peer, 2)
    small = circuits["SU2, 156 qubits"]
    large = small.copy()
    for _ in range(9):
        large.compose(small, inplace=True)
    times = [best_time(lambda c=circuit: load_qasm(canonical_qasm(c))) for circuit in (small, large)]
    yield Row(
        "Write and load ten times the operations",
        f"{times[1] / times[0]:.1f}x the time",
        "12x",
        times[1] < 12 * times[0],
    )


def bombs() -> Iterator[Row]:
    times = {name: best_time(partial(refuse, bomb(name)), 1) for name in NAMES}
    worst = max(times, key=times.__getitem__)
    yield Row(f"Slowest refusal of {len(NAMES)} bombs", f"{times[worst]:.2f} s ({worst})", "2 s", times[worst] < 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bomb.qasm")
        path.write_text(bomb(worst))
        seconds, memory = process([sys.executable, "-m", "attest", "circuit", "hash", path], status=2)
    yield Row("The same through the command", f"{seconds:.2f} s, {memory:.2f} GB", "1 GB", memory < 1)


def run() -> Iterator[Row]:
    yield from speed()
    yield from bombs()
