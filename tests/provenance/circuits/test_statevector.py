import numpy as np
import pytest
from qiskit.circuit.library import CXGate, RZGate, RZZGate
from qiskit.quantum_info import Operator, Statevector, random_statevector
from scipy.stats import unitary_group

from provenance.circuits import fusion, statevector
from provenance.circuits.fusion import Halves, fuse
from provenance.circuits.gates import Gate
from provenance.circuits.statevector import batches, evolve

ROWS = 3


def random_gates(random, width, count):
    """Each circuit has its own mix of kinds, and is on a line or on any pairs."""
    weights, line, order = random.dirichlet([0.7] * 5), random.random() < 0.5, random.permutation(width)
    for choice in random.choice(5, count, p=weights):
        kind, size = [("matrix", 1), ("phase", 1), ("phase", 2), ("cx", 2), ("matrix", random.choice([2, 2, 3, 5]))][
            choice
        ]
        if size > width:
            continue
        near = order[random.integers(width - size + 1) :][:size] if line else order
        wires, rows = tuple(random.permutation(near)[:size].tolist()), random.choice([1, ROWS])
        if kind == "matrix":
            yield Gate(kind, wires, np.array([unitary_group.rvs(2**size, random_state=random) for _ in range(rows)]))
        else:
            yield Gate(kind, wires, random.uniform(-7, 7, rows) if kind == "phase" else np.zeros(1))


def by_qiskit(gates, state, row):
    for kind, wires, values, _ in gates:
        value = values[row % len(values)]
        gate = value if kind == "matrix" else CXGate() if kind == "cx" else (RZGate, RZZGate)[len(wires) - 1](value)
        state = state.evolve(Operator(gate), list(wires))
    return state.data


@pytest.mark.parametrize("seed", range(64))
def test_every_way_through_the_engine_agrees_with_qiskit(seed, monkeypatch):
    random = np.random.default_rng(seed)
    if seed % 8:  # so that narrow circuits are planned as wide ones are
        for name, value in {"DEEP": random.choice([3, 14]), "HALVED": 4, "TILE": random.integers(3, 8)}.items():
            monkeypatch.setattr(fusion, name, int(value))
        monkeypatch.setattr(statevector, "CACHED_AMPLITUDES", 2**10)
    width = int(random.integers(1, 12) if seed % 8 else random.integers(11, 17))
    gates = list(random_gates(random, width, random.integers(0, 70)))
    zero, given = Statevector.from_int(0, 2**width), random_statevector(2**width, seed)
    expected = np.array([by_qiskit(gates, zero, row) for row in range(ROWS)])

    assert np.abs(evolve(fuse(gates, range(width), from_zero=True)) - expected).max() < 1e-13
    shuffled = fuse(gates, range(width), from_zero=True, ordered=False)
    found = np.concatenate([states.copy() for _, states in batches(shuffled, range(1, ROWS))])
    assert np.abs(found @ found.conj().T - expected[1:] @ expected[1:].conj().T).max() < 1e-12
    start = given.data[None].copy()
    found = evolve(fuse(gates, range(width), from_zero=False), start)
    assert np.abs(found[-1] - by_qiskit(gates, given, ROWS - 1)).max() < 1e-13
    assert (start == given.data).all()


def test_a_shallow_chain_in_any_order_is_simulated_as_two_halves():
    line, turn = np.random.default_rng(0).permutation(20).tolist(), unitary_group.rvs(2, random_state=0)[None]
    turns = [Gate("matrix", (wire,), turn) for wire in line]
    chain = [Gate("cx", (line[at], line[at + 1]), np.zeros(1)) for at in range(19)]
    plan = fuse((turns + chain) * 3 + turns, range(20), from_zero=True, ordered=False)
    assert isinstance(plan.start, Halves)
    assert (plan.start.cuts, plan.steps) == (3, [])


def test_a_phase_on_the_parity_of_many_wires_keeps_its_precision():
    plus = [Gate("matrix", (wire,), np.array([[[1, 1], [1, -1]]]) / 2**0.5 + 0j) for wire in range(18)]
    chain = [Gate("cx", (wire, wire + 1), np.zeros(1)) for wire in range(17)]
    gates = [*chain, Gate("phase", (17,), np.array([0.3])), *chain[::-1]]
    found = evolve(fuse(gates, range(18), from_zero=False), evolve(fuse(plus, range(18), from_zero=True)))
    signs = 1.0 - 2.0 * (np.bitwise_count(np.arange(2**18)) & 1)
    assert np.abs(found * 2**9 - np.exp(-0.15j * signs)).max() < 1e-14
