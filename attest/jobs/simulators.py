"""Making a local backend run the circuit that is recorded, where left to itself it would run another."""

from collections.abc import Iterator
from typing import Any

from qiskit.circuit import CircuitInstruction, ControlledGate, Gate, QuantumCircuit
from qiskit.circuit.library import XGate, get_standard_gate_name_mapping

from provenance.errors import InputError
from provenance.qiskit_private import replaced

STANDARD = get_standard_gate_name_mapping()


def as_recorded(primitive: Any, pubs: list[Any], backend: object) -> list[Any]:
    """The pubs to give a local primitive. Those of the caller are not changed."""
    if backend is None:
        return pubs
    aer = any(kind.__module__.startswith("qiskit_aer.") for kind in type(primitive).__mro__)
    ready: dict[int, QuantumCircuit] = {}
    for pub in pubs:
        if id(pub.circuit) not in ready:
            special = list(_special(pub.circuit))
            for item in special:
                _refuse_misnamed(item)
            ready[id(pub.circuit)] = _bindable(pub.circuit) if aer and any(map(_left_unbound, special)) else pub.circuit
    circuits = (ready[id(pub.circuit)] for pub in pubs)
    return [
        pub if new is pub.circuit else replaced(pub, "circuit", new) for pub, new in zip(pubs, circuits, strict=True)
    ]


def _special(circuit: QuantumCircuit) -> Iterator[CircuitInstruction]:
    """All but the standard gates that every simulator binds."""
    for item in circuit.data:
        if item.is_standard_gate():
            if item.is_controlled_gate() and _left_unbound(item):
                yield item
        elif item.is_control_flow():
            for block in item.operation.blocks:
                yield from _special(block)
        else:
            yield item


def _refuse_misnamed(item: CircuitInstruction) -> None:
    """A backend goes by a gate's name, and the record by its definition."""
    standard = STANDARD.get(item.name)
    if standard is None or item.is_standard_gate() or getattr(item.operation, "definition", None) is None:
        return
    from verifier.equivalence import check_equivalence

    if (len(item.qubits), len(item.params)) == (standard.num_qubits, len(standard.params)):
        named, defined = QuantumCircuit(standard.num_qubits), QuantumCircuit(standard.num_qubits)
        named.append(standard.base_class(*item.params), named.qubits)
        defined.append(item.operation, defined.qubits)
        if check_equivalence(named, defined).status == "equivalent":
            return
    raise InputError(
        f"A circuit has its own definition of {item.name}, but the backend would run its gate of that name. "
        "Rename the gate, and compile the circuit. Nothing was run."
    )


def _left_unbound(item: CircuitInstruction) -> bool:
    """Aer does not see the free parameters of a ControlledGate, and runs it with zero for each."""
    return bool(item.is_parameterized() and item.is_controlled_gate())


def _bindable(circuit: QuantumCircuit) -> QuantumCircuit:
    """Each such gate becomes a plain one of the same name and label, so that a noise model treats it as before."""
    plain = circuit.copy_empty_like()
    for item in circuit.data:
        if item.is_control_flow():
            blocks = [_bindable(block) for block in item.operation.blocks]
            plain.append(item.replace(operation=item.operation.replace_blocks(blocks)), copy=False)
        elif _left_unbound(item):
            gate: ControlledGate = item.operation
            opened = [q for at, q in enumerate(item.qubits[: gate.num_ctrl_qubits]) if not gate.ctrl_state >> at & 1]
            flips = [CircuitInstruction(XGate(), [qubit]) for qubit in opened]
            name = gate.name.removesuffix(f"_o{gate.ctrl_state}")
            closed = CircuitInstruction(Gate(name, gate.num_qubits, gate.params, gate.label), item.qubits)
            for each in (*flips, closed, *flips):
                plain.append(each, copy=False)
        else:
            plain.append(item, copy=False)
    return plain
