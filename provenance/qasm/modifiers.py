"""Controlled, inverted and raised gates, as a base gate and a list of modifiers, innermost first."""

from typing import Any, TypeAlias

import numpy as np
from qiskit import circuit as qc
from qiskit.circuit import library
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator, Statevector

from provenance.errors import InputError
from provenance.qasm.standard_gates import STANDARD
from provenance.qiskit_private import has_stored_definition

# ("ctrl", states), with a "0" or "1" for each control in the order of the operands; ("inv", None); ("pow", exponent)
Modifier: TypeAlias = tuple[str, Any]

_NAMES = ("cx", "ccx", "cy", "cz", "ccz", "ch", "cp", "crx", "cry", "crz", "cswap", "cs", "csdg", "csx", "c3sx")
_CONTROLLED = {
    (gate.base_gate.name, gate.num_ctrl_qubits): gate.base_class
    for gate in (*(STANDARD[name] for name in (*_NAMES, "cu1", "cu3")), library.C3XGate())
}
_MULTI_CONTROLLED = {"x": library.MCXGate, "p": library.MCPhaseGate, "u1": library.MCU1Gate}
_TRUSTED = {*_CONTROLLED.values(), *_MULTI_CONTROLLED.values(), library.C4XGate}


class ModifiedGate(qc.Gate):  # type: ignore[misc]
    """A gate under modifiers. Unlike Qiskit's controlled gates, it is synthesised only when someone asks."""

    def __init__(self, base: qc.Gate, modifiers: list[Modifier]) -> None:
        self._base = _wrapped(base)
        self.modifiers = modifiers
        controls = sum(len(states) for word, states in modifiers if word == "ctrl")
        super().__init__("qasm_modified", base.num_qubits + controls, list(self._base.parameters))

    @property
    def base(self) -> qc.Gate:
        return (self._base.assign_parameters(self.params) if self.params else self._base).data[0].operation

    def _define(self) -> None:
        gate = self.base
        for word, value in self.modifiers:
            if word == "ctrl":
                gate = _as_gate(gate).control(len(value), ctrl_state=value[::-1], annotated=False)
            elif word == "inv":
                gate = gate.inverse()
            elif value.is_integer():
                gate = _wrapped(gate.inverse() if value < 0 else gate, int(abs(value))).to_gate()
            else:
                gate = library.UnitaryGate(Operator(gate).power(value, assume_unitary=True))
        self.definition = _wrapped(gate)


def _wrapped(gate: qc.Gate, times: int = 1) -> qc.QuantumCircuit:
    circuit = qc.QuantumCircuit(gate.num_qubits, name="qasm_repeated")
    for _ in range(times):
        circuit.append(gate, circuit.qubits)
    return circuit


def _as_gate(gate: qc.Gate) -> qc.Gate:
    """Hides the gates whose own `control` is inexact, or loses the fourth angle of `cu`."""
    return _wrapped(gate).to_gate() if isinstance(gate, qc.ControlledGate | library.UnitaryGate) else gate


def modified(base: qc.Gate, modifiers: list[Modifier]) -> qc.Gate:
    """The one gate that stands for these modifiers on this base."""
    base, inner = split(base)
    return simplified(base, inner + modifiers) or ModifiedGate(base, merged(inner + modifiers))


def merged(modifiers: list[Modifier]) -> list[Modifier]:
    """The same, with neighbouring controls as one."""
    result: list[Modifier] = []
    for word, value in modifiers:
        if word == "ctrl" and result and result[-1][0] == "ctrl":
            result[-1] = (word, value + result[-1][1])
        elif value != "":
            result.append((word, value))
    return result


def simplified(base: qc.Gate, modifiers: list[Modifier]) -> qc.Gate | None:
    """Qiskit's own gate for a controlled standard gate, if it has one."""
    match merged(modifiers):
        case [("ctrl", states)] if (item := qc.CircuitInstruction(base)).is_standard_gate():
            if (item.name, len(states)) in _CONTROLLED:
                return _CONTROLLED[item.name, len(states)](*base.params, ctrl_state=states[::-1])
            if item.name in _MULTI_CONTROLLED:
                return _MULTI_CONTROLLED[item.name](*base.params, len(states), ctrl_state=states[::-1])
    return None


def split(operation: qc.Operation) -> tuple[qc.Operation, list[Modifier]]:
    """An operation's innermost base and its modifiers, of which there may be none."""
    if isinstance(operation, ModifiedGate):
        return operation.base, operation.modifiers
    if isinstance(operation, qc.AnnotatedOperation):
        base, outer = operation.base_op, [_modifier(modifier) for modifier in operation.modifiers]
    elif isinstance(operation, qc.ControlledGate) and _is_its_base_controlled(operation):
        base, outer = operation.base_gate, [_modifier(operation)]
    else:
        return operation, []
    base, inner = split(base)
    return base, inner + outer


def _modifier(source: qc.InverseModifier | qc.PowerModifier | qc.ControlModifier | qc.ControlledGate) -> Modifier:
    if isinstance(source, qc.InverseModifier):
        return "inv", None
    if isinstance(source, qc.PowerModifier):
        return "pow", float(source.power)
    return "ctrl", f"{source.ctrl_state:0{source.num_ctrl_qubits}b}"[::-1][: source.num_ctrl_qubits]


def _is_its_base_controlled(gate: qc.ControlledGate) -> bool:
    """A ControlledGate runs its definition, which can disagree with the base gate that it names."""
    if gate.base_class in _TRUSTED:
        return True
    base, width = gate.base_gate, gate.num_qubits
    if gate.base_class is not qc.ControlledGate or base is None or base.num_qubits + gate.num_ctrl_qubits != width:
        return False
    if not has_stored_definition(gate):
        return True
    if width > 14 or base.num_qubits > 8:
        return False
    random = np.random.default_rng(0)
    whole, part = gate.definition, _wrapped(base)
    values = {parameter: random.uniform(0.1, 0.9) for parameter in whole.parameters}
    state = random.normal(size=2**width) + 1j * random.normal(size=2**width)
    expected = state.reshape(2**base.num_qubits, -1).copy()
    try:
        matrix = Operator(part.assign_parameters(values, strict=False)).data
        found = Statevector(state).evolve(whole.assign_parameters(values)).data
    except (QiskitError, TypeError, ArithmeticError):  # binding a circuit can leave the base gate unbound
        return False
    expected[:, gate.ctrl_state] = matrix @ expected[:, gate.ctrl_state]
    return bool(np.allclose(found, expected.ravel(), rtol=0, atol=1e-10))


def expanded_size(size: float, base: qc.Gate, modifiers: list[Modifier]) -> float:
    """Roughly how many standard gates a base of this size becomes."""
    width = base.num_qubits
    for word, value in modifiers:
        if word == "ctrl":
            size, width = size * 8 * len(value) * min(len(value), 32), width + len(value)
        elif word == "pow" and value.is_integer():
            size *= max(abs(value), 1)
        elif word == "pow":
            if qc.CircuitInstruction(base).is_parameterized():  # a ControlledGate itself would say no
                raise InputError("A fractional power of a gate with free parameters is not supported.")
            size = (size + 4) * 4 ** min(width, 16)
    return size
