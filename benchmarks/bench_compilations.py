"""Default compilations, as a verifier meets them in a job for a device, and mutants that come with false hints.

`COMPILATIONS` names the folder of pairs. If `peer_qcec` has left answers there, they are set beside ours.
"""

import json
import os
import pickle
import tempfile
import time
from collections import Counter
from itertools import permutations
from pathlib import Path

from qiskit import transpile
from qiskit.circuit import library
from qiskit.quantum_info import Statevector

from benchmarks.bench_equivalence import tally
from benchmarks.compilations import pairs
from benchmarks.harness import Row, speedup
from policies.policy import MAX_ROUNDING
from provenance import canonical_qasm, load_qasm
from provenance.errors import InputError
from tests.support.equivalence_cases import scrambled
from verifier.equivalence import blocks_in, check_equivalence


def check(source, compiled, hints):
    """The source goes through its stored text. Only the check is timed."""
    try:
        stored = load_qasm(canonical_qasm(source))
    except InputError:
        return "not recordable", None, 0.0
    start = time.process_time()
    result = check_equivalence(stored, compiled, "outcomes", hints=hints, rounding=MAX_ROUNDING)
    return result.status, result, time.process_time() - start


def false_hints():
    """Each block of six qubits in place of each other, with the hints of the one that ran."""
    gates = [library.MCXGate(5), library.ModularAdderGate(3), library.FullAdderGate(2), library.AndGate(5)]
    gates += [library.IntegerComparatorGate(5, value) for value in (11, 12)]
    gates += [library.MCMTGate(library.RYGate(angle), 3, 3) for angle in (0.4, 0.41)]
    circuits = [scrambled(6, 2).compose(gate, range(6)) for gate in gates]
    built = [transpile(each, basis_gates=["rz", "sx", "x", "cz"], seed_transpiler=1) for each in circuits]
    states, statuses, wrong = [Statevector(each) for each in circuits], Counter(), 0
    for ours, theirs in permutations(range(len(gates)), 2):
        status, result, _ = check(circuits[ours], built[theirs], blocks_in(circuits[theirs]))
        statuses[status] += 1
        wrong += bool(result) and 2 - 2 * abs(states[ours].inner(states[theirs])) > result.bound**2 + 1e-12
    measured = f"{tally(statuses)}; {wrong} contradicted by simulation"
    return Row(f"compilations: {statuses.total()} mutants with false hints", measured, "none contradicted", not wrong)


def rows(folder):
    ours, peer, wide = {}, {}, 0
    for name, path in pairs(folder):
        source, compiled = pickle.loads(path.read_bytes())
        ours[name], wide = check(source, compiled, blocks_in(source)), wide + (source.num_qubits >= 30)
    for path in folder.glob("*.json"):
        peer[path.stem] = json.loads(path.read_text())
    count, statuses = len(ours), Counter(status for status, _, _ in ours.values())
    rounded = [result.bound for _, result, _ in ours.values() if result and result.rounded]
    measured = f"{tally(statuses)}; {len(rounded)} with rounding, of at most {max(rounded, default=0):.1e}"
    met = count >= 150 and not statuses["different"] and statuses["equivalent"] >= 0.98 * count
    yield Row(f"compilations: {count}, {wide} of 30 qubits or more", measured, "150; 98%; none different", met)
    quick = sum(bool(result) and seconds <= 1 for _, result, seconds in ours.values())
    times = sorted(seconds for _, _, seconds in ours.values())
    measured = f"{quick} of {count}; median {times[count // 2]:.2f} s, slowest {times[-1]:.1f} s"
    yield Row("compilations: shown within 1 s", measured, "90%", quick >= 0.9 * count)
    if peer:
        job, answers = f"compilations: {len(peer)} pairs", Counter(answer for answer, _ in peer.values())
        shown = sum(bool(ours[name][1]) for name in peer)
        theirs = sum(number for answer, number in answers.items() if answer.startswith("equivalent"))
        yield Row(f"{job}, shown equivalent", f"{shown}; MQT QCEC {tally(answers)}", "more", shown > theirs)
        seconds = sum(ours[name][2] for name in peer), sum(seconds for _, seconds in peer.values())
        yield speedup(f"{job}, total time", seconds[0], "MQT QCEC", seconds[1], 2)


def run():
    with tempfile.TemporaryDirectory() as scratch:
        yield from rows(Path(os.environ.get("COMPILATIONS", scratch)))
    yield false_hints()
