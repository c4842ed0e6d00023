"""Exact and finite-shot kernels beside qiskit-machine-learning's, the shot test's level and power, and the gate."""

import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
from qiskit import transpile
from qiskit.circuit.library import efficient_su2, pauli_feature_map
from qiskit_aer.primitives import SamplerV2
from qiskit_machine_learning.kernels import FidelityQuantumKernel, FidelityStatevectorKernel
from qiskit_machine_learning.state_fidelities import ComputeUncompute

import attest
from attest.jobs import resolve_backend
from attest.signing import new_key
from benchmarks.harness import Row, best_time, process, speedup
from provenance import feature_map, fidelity_kernel
from provenance.kernels.blocks import Rows, pair_values
from provenance.kernels.overlap import overlap_circuit
from verifier.statistics.kernel_counts import check_repeats, check_shots

ROOT = Path(__file__).parents[1]
FLOWS = ROOT.parent / "shared" / "data" / "cicids2017" / "cicids_sample.csv"
LEVEL = 0.05
WIDE = """
import numpy, provenance
provenance.fidelity_kernel(provenance.feature_map("zz", 20), numpy.random.default_rng(0).uniform(0, 6, (256, 20)))
"""
GATE = {
    "clean and approved rewrites allowed": (("clean", "compiled", "common unitary"), "allow", ""),
    "circuit changes blocked": (("RZ(0.02 x0)", "RZ(0.10 x0)", "two repetitions"), "block", "approval"),
    "asymmetric and eroded kernels caught by algebra": (("asymmetric", "eroded diagonal"), "block", "algebra + anchor"),
    "PSD-preserving substitution blocked by the anchor alone": (("PSD-preserving",), "block", "anchor"),
    "honest shots on Aer allowed, at 24 + 24 rows": (("256 shots", "1024 shots"), "allow", ""),
}


def rows(count, circuit, seed=0):
    return np.random.default_rng(seed).uniform(0, 2 * np.pi, (count, circuit.num_parameters))


def exact(name, circuit, count, target):
    x, found = rows(count, circuit), {}
    peer = best_time(lambda: found.update(peer=FidelityStatevectorKernel(feature_map=circuit).evaluate(x)), 1)
    ours = best_time(lambda: found.update(ours=fidelity_kernel(circuit, x)))
    row = speedup(f"Exact kernel, {name}, {circuit.num_qubits} qubits x {count} rows", ours, "QML", peer, target)
    gap = float(np.abs(found["ours"] - found["peer"]).max())
    return Row(row.job, f"{row.measured}; equal to {gap:.0e}", f"{row.target}, 1e-10", row.met and gap <= 1e-10)


def sampled(qubits, count, shots):
    circuit = feature_map("zz", qubits)
    x, arguments = rows(count, circuit), {"feature_map": circuit}
    arguments["fidelity"] = ComputeUncompute(SamplerV2(default_shots=shots))

    def attested():
        with tempfile.TemporaryDirectory() as folder, attest.Run(f"{folder}/run", new_key(f"{folder}/k")[0]) as run:
            attest.AttestedKernel(run, **arguments).evaluate(x)

    peer = best_time(lambda: FidelityQuantumKernel(**arguments).evaluate(x), 1)
    job = f"Signed shot kernel, {qubits} qubits x {count} rows, {shots} shots"
    return speedup(job, best_time(attested, 2), "FidelityQuantumKernel", peer, 3)


def level_row(job, held, trials, exact):
    error = 3 * (LEVEL * (1 - LEVEL) / trials) ** 0.5
    met = held / trials <= LEVEL + error and (not exact or held / trials >= LEVEL - error)
    return Row(job, f"{held}/{trials} = {held / trials:.3f}", f"{LEVEL} within {error:.3f}", met)


def level_and_power():
    circuit, random = feature_map("zz", 6), np.random.default_rng(1)
    rotated = circuit.copy()
    rotated.rz(0.10 * rotated.parameters[0], 0)

    def held(trials, actual, scale):
        total = 0
        for seed in range(trials):
            block = Rows(rows(64, circuit, seed), None)
            expected, chances = (block.measured(fidelity_kernel(each, block.x)) for each in (circuit, actual))
            total += not check_shots(random.binomial(256, scale * chances), 256, expected, level=LEVEL).fits
        return total

    yield level_row("check_shots, false holds", held(500, circuit, 1), 500, exact=True)
    for name, actual, scale, target in (("0.95 K", circuit, 0.95, 0.9), ("RZ(0.10 x0)", rotated, 1, 0.8)):
        power = held(100, actual, scale) / 100
        yield Row(f"check_shots, power on {name}", f"{power:.2f} of 100", f"{target}", power >= target)


def calibrated_level(estimates=160, repeats=79):
    """Each honest estimate on a device's noise model, against a null drawn from the others."""
    circuit, device, random = feature_map("zz", 2), resolve_backend("fake_manila"), np.random.default_rng(2)
    values = pair_values([Rows(rows(6, circuit), None)])
    pub = transpile(overlap_circuit(circuit), device, seed_transpiler=0), np.tile(values, (estimates, 1, 1)), 256
    sampler = SamplerV2.from_backend(device, seed=1, options={"run_options": {"max_parallel_experiments": 0}})
    zeros = (sampler.run([pub]).result()[0].data.c.array[..., 0] == 0).sum(axis=-1)
    nulls = (random.permutation(np.delete(zeros, index, axis=0))[:repeats] for index in range(estimates))
    held = sum(not check_repeats(own, 256, null, level=LEVEL).fits for own, null in zip(zeros, nulls, strict=True))
    return level_row("Calibrated null on fake_manila, false holds", held, estimates, exact=False)


def gate():
    found = runpy.run_path(str(ROOT / "examples" / "quantum_gate.py"))["gate"](FLOWS, shot_rows=24)
    for job, (conditions, decision, caught_by) in GATE.items():
        met = sum(
            count
            for name in conditions
            for cell, count in found[name].items()
            if (cell.decision, cell.caught_by, cell.ksem_changed) == (decision, caught_by, caught_by == "approval")
            and cell.hash_changed == (caught_by == "approval" or name in ("compiled", "common unitary"))
        )
        cells = 15 * len(conditions)
        yield Row(f"Quantum gate: {job}", f"{met}/{cells}", f"{cells}/{cells}", met == cells)


def run():
    yield exact("ZZ", feature_map("zz", 12), 256, 25)
    yield exact("ZZ", feature_map("zz", 8), 1024, 25)
    yield exact("Z", feature_map("z", 8), 256, 10)
    yield exact("PauliXYZ", feature_map("paulixyz", 10), 256, 10)
    yield exact("Pauli Y, XZ", pauli_feature_map(10, paulis=["Y", "XZ"], entanglement="linear"), 256, 10)
    yield exact("SU2", efficient_su2(12), 256, 10)
    yield exact("ZZ in CZ gates", transpile(feature_map("zz", 8), basis_gates=["rz", "sx", "cz"]), 128, 10)
    seconds, memory = process([sys.executable, "-c", WIDE])
    yield Row("Exact kernel, ZZ, 20 qubits x 256 rows", f"{memory:.2f} GB, {seconds:.0f} s", "2 GB", memory < 2)
    yield sampled(4, 48, 256)
    yield sampled(6, 32, 1024)
    yield from level_and_power()
    yield calibrated_level()
    yield from gate()
