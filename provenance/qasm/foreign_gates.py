"""Gates that other tools call without defining them: Braket's, and those of the longer versions of qelib1.inc.

They are read and never written. A text's own definition of such a name comes first.
"""

from collections.abc import Callable, Sequence
from math import pi
from typing import NamedTuple

from qiskit.circuit import Gate, QuantumCircuit
from qiskit.circuit import library as lib

from provenance.qasm.symbolic import QiskitAngle

Steps = list[tuple[Gate, *tuple[int, ...]]]


class Foreign(NamedTuple):
    angles: int
    make: Callable[..., Gate | Steps]
    """One of Qiskit's gates, or several, each followed by its qubits."""


def _between(outer: Steps, inner: Gate) -> Steps:
    """A two-qubit gate, seen from the frame that `outer` leads to."""
    return [*outer, (inner, 0, 1), *((gate.inverse(), *qubits) for gate, *qubits in reversed(outer))]


_X0, _X1 = (lib.XGate(), 0), (lib.XGate(), 1)

FOREIGN = {
    "c3x": Foreign(0, lambda: lib.XGate().control(3, annotated=False)),
    "c4x": Foreign(0, lambda: lib.XGate().control(4, annotated=False)),
    "ccnot": Foreign(0, lib.CCXGate),
    "cnot": Foreign(0, lib.CXGate),
    "cphaseshift": Foreign(1, lib.CPhaseGate),
    "cphaseshift00": Foreign(1, lambda a: _between([_X0, _X1], lib.CPhaseGate(a))),
    "cphaseshift01": Foreign(1, lambda a: _between([_X0], lib.CPhaseGate(a))),
    "cphaseshift10": Foreign(1, lambda a: _between([_X1], lib.CPhaseGate(a))),
    "cv": Foreign(0, lib.CSXGate),
    "gpi": Foreign(1, lambda a: [(lib.PhaseGate(-a), 0), _X0, (lib.PhaseGate(a), 0)]),
    "gpi2": Foreign(1, lambda a: lib.RGate(pi / 2, a)),
    "i": Foreign(0, lib.IGate),
    "ms": Foreign(3, lambda a, b, c: _between([(lib.PhaseGate(-a), 0), (lib.PhaseGate(-b), 1)], lib.RXXGate(c))),
    "phaseshift": Foreign(1, lib.PhaseGate),
    "prx": Foreign(2, lib.RGate),
    "pswap": Foreign(
        1, lambda a: [(lib.CXGate(), 1, 0), (lib.PhaseGate(a), 0), (lib.CXGate(), 0, 1), (lib.CXGate(), 1, 0)]
    ),
    "si": Foreign(0, lib.SdgGate),
    "ti": Foreign(0, lib.TdgGate),
    "u0": Foreign(1, lambda _: lib.IGate()),
    "v": Foreign(0, lib.SXGate),
    "vi": Foreign(0, lib.SXdgGate),
    "xx": Foreign(1, lib.RXXGate),
    "xy": Foreign(1, lambda a: lib.XXPlusYYGate(-a, 0.0)),
    "yy": Foreign(1, lib.RYYGate),
    "zz": Foreign(1, lib.RZZGate),
}
LARGEST = 70
"""The most standard gates that one of them expands to."""


def foreign_gate(name: str, values: Sequence[QiskitAngle]) -> Gate:
    made = FOREIGN[name].make(*values)
    if not isinstance(made, list):
        return made
    body = QuantumCircuit(1 + max(qubit for _, *qubits in made for qubit in qubits))
    for step, *qubits in made:
        body.append(step, qubits)
    gate = Gate(f"qasm_{name}", body.num_qubits, list(values))
    gate.definition = body
    return gate
