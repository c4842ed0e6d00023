"""Library blocks: each synthesis against dense matrices, wide compilations, and false hints."""

from operator import attrgetter

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import library
from qiskit.quantum_info import Operator, Statevector

from provenance import canonical_qasm, load_qasm
from provenance.circuits.blocks import gate_of
from provenance.format.qubit_layout import Block
from provenance.qasm.standard_gates import STANDARD
from tests.support.equivalence_cases import scrambled
from verifier.equivalence import blocks_in, check_equivalence
from verifier.equivalence.budget import Budget
from verifier.equivalence.syntheses import synthesised

SMALL = [
    *(library.MCXGate(size) for size in (3, 4, 5)),
    library.MCXGate(4, ctrl_state=6),
    *(kind(size) for kind in (library.HalfAdderGate, library.FullAdderGate) for size in (1, 2)),
    library.HalfAdderGate(4),
    *(library.ModularAdderGate(size) for size in (2, 3, 5)),
    library.MultiplierGate(1),
    library.MultiplierGate(2),
    library.MultiplierGate(2, 3),
    *(library.IntegerComparatorGate(3, value, geq) for value in (0, 3, 4, 8) for geq in (True, False)),
    *(library.MCMTGate(base, 3, 2, ctrl_state=5) for base in (library.XGate(), library.HGate(), library.RZGate(0.4))),
    library.MCMTGate(library.ZGate(), 1, 3),
    library.OrGate(4, [1, -1, 0, 1]),
]


def stored(circuit):
    return load_qasm(canonical_qasm(circuit))


def compiled(circuit):
    return transpile(circuit, basis_gates=["rz", "sx", "x", "cz"], optimization_level=2, seed_transpiler=1)


def holding(gate, width, spare=0):
    zeros = gate.num_result_qubits if isinstance(gate, library.MultiplierGate) else 0
    circuit = scrambled(width - zeros, zeros + spare)
    circuit.append(gate, [*range(gate.num_qubits - zeros), *range(width - zeros, width)])
    return circuit


@pytest.mark.parametrize("gate", SMALL, ids=lambda gate: f"{gate.name}{gate.num_qubits}")
@pytest.mark.parametrize(("dirty", "clean"), [(0, 0), (1, 0), (2, 1), (0, 2)])
def test_a_synthesis_prepares_the_state_that_the_definition_does(gate, dirty, clean):
    circuit = holding(gate, gate.num_qubits + dirty, clean)
    circuit.append(gate, range(circuit.num_qubits - gate.num_qubits, circuit.num_qubits))  # on what was lent
    source = stored(circuit)
    built = synthesised(source, blocks_in(circuit), Budget(1e8), zero=True)
    assert abs(Statevector(built).inner(Statevector(source))) == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize("gate", [gate for gate in SMALL if gate.num_qubits <= 5], ids=lambda gate: gate.name)
def test_no_qubit_is_taken_for_clean_in_a_unitary(gate):
    circuit = QuantumCircuit(gate.num_qubits + 2)
    circuit.append(gate, range(gate.num_qubits))
    built = synthesised(circuit, (), Budget(1e8), zero=False)
    assert (built is None) == (gate.name == "Multiplier")
    assert Operator(built or circuit).equiv(Operator(stored(circuit)))


@pytest.mark.parametrize(
    "gate",
    [
        library.MCXGate(3),
        library.MCXGate(20),
        library.AndGate(9),
        library.MCMTGate(library.HGate(), 6, 2),
        library.HalfAdderGate(8),
        library.ModularAdderGate(12),
        library.MultiplierGate(2),
        library.IntegerComparatorGate(5, 11),
    ],
    ids=lambda gate: gate.name,
)
@pytest.mark.parametrize("spare", [0, 5])
def test_a_block_in_a_wide_circuit_is_proved(gate, spare):
    circuit = holding(gate, 26, spare).measure_all(inplace=False)
    result = check_equivalence(stored(circuit), compiled(circuit), "outcomes", hints=blocks_in(circuit))
    assert result and result.method == "rewriting"


def test_an_adder_needs_no_hint():
    circuit = holding(library.FullAdderGate(6), 26)
    assert check_equivalence(stored(circuit), compiled(circuit), "outcomes").method == "rewriting"


@pytest.mark.parametrize(
    ("approved", "ran"),
    [
        (library.IntegerComparatorGate(3, 3), library.IntegerComparatorGate(3, 5)),
        (library.ModularAdderGate(3), library.FullAdderGate(2)),
        (library.MCMTGate(library.RYGate(0.4), 3, 2), library.MCMTGate(library.RYGate(0.5), 3, 2)),
        (library.MCMTGate(library.XGate(), 3, 2), library.MCMTGate(library.XGate(), 2, 3)),
    ],
)
def test_a_hint_that_names_what_ran_and_not_what_was_approved_proves_nothing(approved, ran):
    other = holding(ran, 6, 2)
    result = check_equivalence(stored(holding(approved, 6, 2)), compiled(other), "outcomes", hints=blocks_in(other))
    assert result.status == "different"


def test_hints_that_name_nothing_are_passed_over():
    circuit = holding(library.HalfAdderGate(2), 6)
    hints = [Block(kind, 5, numbers) for kind in ("mcmt", "half_adder", "?") for numbers in ((), (10**9, 1, 1), (-1,))]
    hints.insert(0, Block("mcmt", 5, (3, 2), "cu", (1.0, 2.0, 3.0, 0.5)))
    assert check_equivalence(stored(circuit), compiled(circuit), "outcomes", hints=hints)


def test_a_qubit_that_was_touched_is_not_lent_as_clean():
    idle, touched = QuantumCircuit(7), QuantumCircuit(7)
    touched.x([5, 6])
    for circuit in (idle, touched):
        circuit.h(range(4))
        circuit.mcx([0, 1, 2, 3], 4)
    forged = QuantumCircuit(7)
    forged.x([5, 6])
    forged.compose(compiled(idle), inplace=True)
    assert check_equivalence(touched, forged, "outcomes").status == "different"


@pytest.mark.parametrize("seed", range(12))
def test_two_qubit_gates_under_a_condition_against_dense_matrices(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0.3, 1.2, 3)

    def branch(circuit, angles):
        circuit.cx(1, 2)
        circuit.rxx(angles[0], 1, 2)
        circuit.ryy(angles[1], 2, 3)
        circuit.cry(angles[2], 3, 1)

    def build(angles, level=2):
        circuit = QuantumCircuit(4, 4).compose(scrambled(4, seed=seed))
        circuit.measure(0, 0)
        with circuit.if_test((0, seed % 2)):
            branch(circuit, angles)
        circuit.h([1, 2, 3])
        circuit.measure([1, 2, 3], [1, 2, 3])
        return transpile(circuit, basis_gates=["rz", "sx", "x", "cz", "if_else"], optimization_level=level)

    def law(angles):
        halves, body = Statevector(scrambled(4, seed=seed)).data.reshape(8, 2).T.copy(), QuantumCircuit(4)
        branch(body, angles)
        halves[seed % 2] = Operator(body).data[::2, ::2] @ halves[seed % 2]
        return np.abs(halves @ Operator.from_label("HHH").data) ** 2

    source = build(angles, 0)
    assert check_equivalence(source, build(angles), "outcomes").method == "rewriting"
    changed = angles + 0.2 * np.eye(3)[seed % 3]
    truth, result = np.abs(law(angles) - law(changed)).sum() / 2, check_equivalence(source, build(changed), "outcomes")
    assert result.status == "different" and result.bound <= truth + 1e-9


ONE_QUBIT = [gate for gate in STANDARD.values() if gate.num_qubits == 1]


@pytest.mark.parametrize(
    "block",
    [
        *(
            Block("mcmt", 4, (2, 2), gate.name, (0.4, 0.9, 1.7)[: len(gate.params)])
            for gate in sorted(ONE_QUBIT, key=attrgetter("name"))
        ),
        *(Block("comparator", 4, (3, value, geq)) for value in (-9, -1, 1, 2, 5, 6, 7, 9, 100) for geq in (0, 1)),
        *(Block("comparator", 3, (2, 1, geq)) for geq in (0, 1)),
    ],
    ids=lambda block: f"{block.kind}{block.numbers}{block.base}",
)
def test_whatever_a_hint_can_name_is_built_as_it_is_defined(block):
    source = stored(holding(gate_of(block), 4, 2))
    built = synthesised(source, [block], Budget(1e8), zero=True)
    assert abs(Statevector(built).inner(Statevector(source))) == pytest.approx(1, abs=1e-10)
