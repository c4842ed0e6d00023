"""Honest compilations and seeded mutants, with ground truth from Qiskit's own simulator. The tests take a slice."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import RZGate, UGate, efficient_su2, zz_feature_map
from qiskit.quantum_info import Statevector

from provenance.format.qubit_layout import Layout, layout_of

DEVICES = ("FakeFez", "FakeSherbrooke")  # CZ and ECR

MQT_SIZES = {
    "ae": (6, 12, 30),
    "bmw_quark_cardinality": (8, 30),
    "bmw_quark_copula": (8, 20),
    "bv": (10, 60),
    "cdkm_ripple_carry_adder": (8, 40),
    "dj": (10, 60),
    "draper_qft_adder": (8, 24),
    "dynamic_qft": (6, 12),
    "full_adder": (8, 30),
    "ghz": (10, 120),
    "ghz_dynamic": (7, 30),
    "graphstate": (12, 80),
    "grover": (5, 7),
    "half_adder": (7, 31),
    "hhl": (6, 16),
    "hrs_cumulative_multiplier": (9, 13),
    "iqpe": (5,),
    "modular_adder": (8, 24),
    "multiplier": (8, 16),
    "qaoa": (8, 26),
    "qft": (8, 18, 32),
    "qftentangled": (8, 18, 28),
    "qnn": (8, 40),
    "qpeexact": (8, 26),
    "qpeinexact": (8, 26),
    "qwalk": (5, 7),
    "randomcircuit": (6, 12, 26),
    "rg_qft_multiplier": (8, 16),
    "seven_qubit_steane_code": (13,),
    "shors_nine_qubit_code": (17,),
    "vbe_ripple_carry_adder": (7, 31),
    "vqe_real_amp": (8, 50),
    "vqe_su2": (8, 50),
    "vqe_two_local": (8, 24),
    "wstate": (10, 80),
}
MUTATIONS = ("angle", "wire", "drop", "measurement", "layout", "vanishing")
FIXED_PROBES = np.array([0.0, 0.5, 1.0, 1.5, 2.0])
MAX_TRUTH_QUBITS = 12


class Case(NamedTuple):
    name: str
    reference: QuantumCircuit
    candidate: QuantumCircuit
    relation: str
    layout: Layout | None = None
    values: np.ndarray | None = None


@functools.cache
def target(device):
    from qiskit_ibm_runtime import fake_provider

    return getattr(fake_provider, device)().target


def compiled(circuit, device="FakeFez", level=2, seed=1, **options):
    return transpile(circuit, target=target(device), optimization_level=level, seed_transpiler=seed, **options)


def bound(circuit, seed=0):
    return circuit.assign_parameters(np.random.default_rng(seed).uniform(0, 2 * np.pi, circuit.num_parameters))


def scrambled(width, spare=0, seed=0, layers=4):
    """An entangled state on `width` qubits, beside `spare` idle ones."""
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(width + spare)
    for _ in range(layers):
        for qubit in range(width):
            circuit.ry(rng.uniform(0, 3), qubit)
        for pair in rng.permutation(width)[: width // 2 * 2].reshape(-1, 2).tolist():
            circuit.cz(*pair)
    return circuit


def map_cases(widths=(8, 30, 120), levels=range(4), devices=DEVICES):
    """ZZ is fully entangled, then a ring, then a line: Qiskit takes minutes to compile a wide full one."""
    for width, family, fixed in itertools.product(widths, ("zz", "su2"), (False, True)):
        entanglement = "full" if width <= 16 else "circular" if width <= 60 else "linear"
        circuit = zz_feature_map(width, entanglement=entanglement) if family == "zz" else efficient_su2(width)
        circuit = bound(circuit, width) if fixed else circuit
        for level, device in itertools.product(levels, devices):
            name = f"{family} {width} {'bound' if fixed else 'free'} level {level} {device}"
            yield Case(name, circuit, compiled(circuit, device, level), "unitary")


def mqt_cases(sizes=MQT_SIZES):
    """Each circuit once, with the level and the device in rotation."""
    from mqt.bench import get_benchmark_alg

    pairs = ((name, size) for name, some in sizes.items() for size in some)
    for index, (name, size) in enumerate(pairs):
        level, device = (2, 3, 1, 2, 0)[index % 5], DEVICES[index // 2 % 2]
        circuit = get_benchmark_alg(name, size)
        candidate = compiled(circuit, device, level, index)
        yield Case(f"{name} {size} level {level} {device}", circuit, candidate, "outcomes")


def mutants(count, wide=True):
    """Every kind of mutation in turn, on compilations under each relation."""
    from qiskit.circuit.random import random_circuit

    sources = [zz_feature_map(4), efficient_su2(5, reps=2), zz_feature_map(6, entanglement="circular")]
    sources += [random_circuit(5, 5, max_operands=3, seed=seed) for seed in range(2)]
    sources += [zz_feature_map(40, entanglement="linear")] if wide else []
    honest = []
    for index, source in enumerate(sources):
        variants = [(bound(source), "unitary"), (bound(source).measure_all(inplace=False), "outcomes")]
        variants.append((bound(source, 1), "outcomes"))
        if source.parameters:
            variants += [(source, "unitary"), (source, "kernel"), (source.measure_all(inplace=False), "outcomes")]
        for level, (circuit, relation) in enumerate(variants, index):
            candidate = compiled(circuit, DEVICES[index % 2], level % 4)
            honest.append(Case(f"source {index}", circuit, candidate, relation, layout_of(candidate)))
    made = 0
    for seed in itertools.count():
        random = np.random.default_rng(seed)
        kind = MUTATIONS[made % len(MUTATIONS)]
        if case := mutate(honest[random.integers(len(honest))], kind, random):
            yield case._replace(name=f"{kind} {seed} of {case.name}")
            if (made := made + 1) == count:
                return


def mutate(case, kind, random):
    """None if the case has nothing for that kind to change."""
    circuit, data = case.candidate.copy_empty_like(), list(case.candidate.data)
    gates = [index for index, item in enumerate(data) if item.is_standard_gate()]
    measures = [index for index, item in enumerate(data) if item.name == "measure"]
    used = list(dict.fromkeys(qubit for index in gates for qubit in data[index].qubits))
    if kind == "angle":
        index = random.choice([index for index in gates if data[index].name == "rz"])
        data[index] = data[index].replace(operation=RZGate(data[index].params[0] + 10 ** random.uniform(-3, 0.4)))
    elif kind == "wire":
        item = data[index := random.choice(gates)]
        others = [qubit for qubit in used if qubit not in item.qubits]
        data[index] = item.replace(qubits=(others[random.integers(len(others))], *item.qubits[1:]))
    elif kind == "drop":
        del data[random.choice(gates)]
    elif kind == "measurement" and measures:
        i, j = random.choice(measures, 2, replace=False)
        data[i], data[j] = data[i].replace(clbits=data[j].clbits), data[j].replace(clbits=data[i].clbits)
    elif kind == "layout":
        sides = [list(case.layout.initial), list(case.layout.final)]
        i, j = random.choice(len(sides[0]), 2, replace=False)
        for side in (sides[:1], sides[1:], sides)[random.integers(3)]:
            side[i], side[j] = side[j], side[i]
        case = case._replace(layout=Layout(*map(tuple, sides)))
    elif kind == "vanishing" and (parameters := case.candidate.parameters):
        angle = (2 * np.pi * parameters[random.integers(len(parameters))]).sin()
        item = data[index := random.choice(gates)]
        data.insert(index, item.replace(operation=RZGate(angle), qubits=item.qubits[:1]))
        case = case._replace(values=random.choice(FIXED_PROBES, (4, len(parameters))))
    else:
        return None
    for item in data:
        circuit._append(item)
    return case._replace(candidate=circuit)


def final_state(circuit, row=(), starts=(), ends=(), prepare=()):
    """On the qubits in use, with `ends` lowest. Also gives the position that each classical bit reads.

    `row` maps parameters to values, since a mutant may have lost one.
    """
    circuit = circuit.assign_parameters(row, strict=False) if row else circuit
    items = [(item, [circuit.find_bit(q).index for q in item.qubits]) for item in circuit.data]
    items = [(item, qubits) for item, qubits in items if item.name not in ("barrier", "delay")]
    used = dict.fromkeys([*ends, *starts, *(qubit for _, qubits in items for qubit in qubits)])
    if len(used) > MAX_TRUTH_QUBITS:
        raise OverflowError
    place = {qubit: index for index, qubit in enumerate(used)}
    small, reads = QuantumCircuit(len(place)), {}
    for qubit, (theta, phi) in zip(starts, prepare, strict=False):
        small.append(UGate(theta, phi, 0), [place[qubit]])
    for item, qubits in items:
        if item.name == "measure":
            reads[circuit.find_bit(item.clbits[0]).index] = place[qubits[0]]
        else:
            small._append(item.replace(qubits=[small.qubits[place[qubit]] for qubit in qubits]))
    return Statevector(small), [reads[bit] for bit in sorted(reads)]


def fidelity(case, row=(), prepare=()):
    own, layout = range(case.reference.num_qubits), case.layout or layout_of(case.candidate)
    ours, _ = final_state(case.reference, row, own, own, prepare)
    theirs, _ = final_state(case.candidate, row, *((layout.initial, layout.final) if layout else (own, own)), prepare)
    return abs(np.vdot(ours.data, theirs.data[: ours.dim])) ** 2


def distribution(circuit, row=()):
    state, reads = final_state(circuit, row)
    return state.probabilities(reads)


def kernel(circuit, x, y):
    return abs(final_state(circuit, x)[0].inner(final_state(circuit, y)[0])) ** 2


def true_difference(case):
    """The largest on a few samples, so a lower bound. None where the circuits are too wide."""
    random = np.random.default_rng(2024)
    circuits, gaps = (case.reference, case.candidate), []
    try:
        for _ in range(2 if circuits[0].parameters else 1):
            row = {parameter: random.uniform(-3, 3) for parameter in circuits[0].parameters}
            if case.relation == "kernel":
                near = {parameter: value + random.normal(0, 0.05) for parameter, value in row.items()}
                gaps.append(abs(kernel(circuits[0], row, near) - kernel(circuits[1], row, near)))
            elif case.reference.num_clbits:
                gaps.append(np.abs(distribution(circuits[0], row) - distribution(circuits[1], row)).sum() / 2)
            else:
                prepare = random.uniform(0.5, 2.5, (circuits[0].num_qubits, 2)) if case.relation == "unitary" else ()
                gaps.append(max(0, 1 - fidelity(case, row, prepare)) ** 0.5)
    except OverflowError:
        return None
    return max(gaps)


def replay(case, witness):
    """A witness's two numbers, from the original circuits."""
    circuits = case.reference, case.candidate
    rows = [dict(zip(case.reference.parameters, row, strict=True)) for row in witness.values] or [{}]
    for row, theirs in zip(rows, witness.candidate_values, strict=False):
        row.update(zip(case.candidate.parameters, theirs, strict=True))
    if witness.quantity == "kernel":
        return tuple(kernel(circuit, *rows) for circuit in circuits)
    if witness.quantity == "probability":
        return tuple(distribution(circuit, rows[0])[int(witness.bits, 2)] for circuit in circuits)
    return 1.0, fidelity(case, rows[0], witness.prepare)
