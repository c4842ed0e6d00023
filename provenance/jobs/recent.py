"""A loop runs one circuit thousands of times. Comparing it with the last takes far less than writing it again."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, Measure, ParameterExpression, Reset

from provenance.format.records import sha256
from provenance.qasm import canonical_qasm

MAX_OPERATIONS, REMEMBERED = 5000, 16

_PARTS = attrgetter("name", "qubits", "clbits", "params")
_PLAIN = {Measure, Reset, Barrier, type(Measure()), type(Reset())}
"""With the classes of Qiskit's shared instances."""


class Written(NamedTuple):
    digest: str
    text: bytes
    parameters: list[str]


class _State(NamedTuple):
    """All that the text depends on."""

    operations: list[tuple[str, object, object, list[object]]]
    kinds: list[type]
    """Of the operations that are no standard gates."""
    phase: object
    wires: object


class _Known(NamedTuple):
    state: _State
    formulas: dict[int, str]
    """The angles of each operation that has a formula, as text: Qiskit compares tiny factors as equal."""
    written: Written


_recent: dict[int, _Known] = {}
"""By the identity of the circuit, which is only where to look: it may have changed since, or be another."""


def written(circuit: QuantumCircuit) -> Written:
    """The circuit's canonical text."""
    state, known = _state(circuit), _recent.get(id(circuit))
    if state and known and known.state == state and known.formulas == _formulas(state, known.formulas):
        return known.written
    text = canonical_qasm(circuit).encode()
    found = Written(sha256(text), text, [each.name for each in circuit.parameters])
    if len(_recent) >= REMEMBERED:
        _recent.clear()
    if state:
        places = (at for at, parts in enumerate(state.operations) if ParameterExpression in map(type, parts[3]))
        _recent[id(circuit)] = _Known(state, _formulas(state, places), found)
    return found


def _formulas(state: _State, places: Iterable[int]) -> dict[int, str]:
    return {at: " ".join(map(str, state.operations[at][3])) for at in places}


def _state(circuit: QuantumCircuit) -> _State | None:
    """None if an operation has more to it than a name and angles."""
    if len(circuit.data) > MAX_OPERATIONS or circuit.num_identifiers:
        return None
    items = circuit.data[:]
    kinds = [type(item.operation) for item in items if not item.is_standard_gate()]
    if not _PLAIN.issuperset(kinds):
        return None
    registers = [(register.name, register[:]) for register in circuit.cregs]
    wires = list(circuit.qubits), list(circuit.clbits), registers
    return _State(list(map(_PARTS, items)), kinds, str(circuit.global_phase), wires)
