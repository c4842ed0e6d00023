"""Qiskit's library blocks that its compiler builds otherwise than their definitions, each named by a few numbers.

OpenQASM keeps only a block's definition. Its name travels beside the text, as a hint for the equivalence check.
"""

from collections.abc import Callable
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Instruction, library

from provenance.format.qubit_layout import Block
from provenance.qasm.standard_gates import STANDARD

MAX_BLOCKS = 256


def _mcmt(block: Block) -> Gate:
    controls, targets = block.numbers
    base = STANDARD[block.base].base_class(*block.angles)
    if base.num_qubits != 1:  # Qiskit takes some, and fails only when it defines the gate
        raise ValueError(block.base)
    return library.MCMTGate(base, controls, targets)


_BUILDERS: dict[str, Callable[[Block], Gate]] = {
    "half_adder": lambda block: library.HalfAdderGate(block.numbers[0]),
    "full_adder": lambda block: library.FullAdderGate(block.numbers[0]),
    "modular_adder": lambda block: library.ModularAdderGate(block.numbers[0]),
    "multiplier": lambda block: library.MultiplierGate(block.numbers[0], block.numbers[1]),
    "comparator": lambda block: library.IntegerComparatorGate(*block.numbers[:2], bool(block.numbers[2])),
    "mcmt": _mcmt,
}


def gate_of(block: Block) -> Gate | None:
    """None if the hint names no gate of its own width."""
    sizes = block.numbers[: 2 if block.kind in ("mcmt", "multiplier") else 1]
    if block.kind not in _BUILDERS or not all(0 < size <= block.qubits for size in sizes):
        return None
    try:
        gate = _BUILDERS[block.kind](block)
    except Exception:  # Qiskit's constructors refuse wrong numbers with errors of many types
        return None
    return gate if gate.num_qubits == block.qubits else None


def block_of(gate: Any) -> Block | None:
    """With open controls, it is the block inside the gate's definition, whose controls are closed."""
    kind, width = type(gate), gate.num_qubits
    adders = {library.HalfAdderGate: "half", library.FullAdderGate: "full", library.ModularAdderGate: "modular"}
    if kind in adders:
        return Block(f"{adders[kind]}_adder", width, (gate.num_state_qubits,))
    if kind is library.MultiplierGate:
        return Block("multiplier", width, (gate.num_state_qubits, gate.num_result_qubits))
    if kind is library.IntegerComparatorGate and isinstance(gate.value, int) and abs(gate.value) < 2**63:
        return Block("comparator", width, (width - 1, gate.value, int(gate.geq)))
    if kind is library.MCMTGate and not gate.base_gate.is_parameterized():
        numbers = gate.num_ctrl_qubits, gate.num_target_qubits
        if gate.base_gate.name in STANDARD:
            return Block("mcmt", width, numbers, gate.base_gate.name, tuple(map(float, gate.base_gate.params)))
    return None


def usual_blocks(width: int) -> list[Block]:
    """Those that their width alone names."""
    half = width // 2
    if width % 2:
        return [Block("half_adder", width, (half,))]
    multipliers = [] if width % 4 else [Block("multiplier", width, (width // 4, half))]
    return [Block("modular_adder", width, (half,)), Block("full_adder", width, (half - 1,)), *multipliers]


def blocks_in(circuit: QuantumCircuit) -> tuple[Block, ...]:
    """At any depth of the user's own gates and control flow."""
    found: dict[Block, None] = {}
    bodies, seen = [circuit], dict[int, object]()
    while bodies:
        for item in bodies.pop().data:
            if len(item.qubits) < 3 or item.is_standard_gate() or id(operation := item.operation) in seen:
                continue
            seen[id(operation)] = operation
            if block := block_of(operation):
                found[block] = None
            elif type(operation) in (Gate, Instruction) and operation.definition is not None:
                bodies.append(operation.definition)
            else:
                bodies += getattr(operation, "blocks", ())
    return tuple(found)[:MAX_BLOCKS]
