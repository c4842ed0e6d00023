"""Every use of a private part of Qiskit, and so the place where its versions differ.

Each is tried on a known answer before its first use. One that is gone, or means something else, raises a
`DependencyError`: a verdict then holds, where a misread circuit could block an honest run or allow a forged one.
"""

import contextlib
import copy
import functools
from collections.abc import Callable
from typing import TypeVar

import qiskit
from qiskit import circuit as qc
from qiskit.circuit.classical import expr, types
from qiskit.circuit.library import Initialize, RXGate, StatePreparation

from provenance.errors import DependencyError

A = TypeVar("A")
T = TypeVar("T")


def _changed(part: str) -> DependencyError:
    return DependencyError(
        f"Qiskit {qiskit.__version__} has changed {part}, which qattest relies on. "
        "Upgrade qattest, or install a version of Qiskit that it supports."
    )


def _tried(part: str, trial: Callable[[Callable[[A], T]], bool]) -> Callable[[Callable[[A], T]], Callable[[A], T]]:
    @functools.cache
    def working(function: Callable[[A], T]) -> Callable[[A], T]:
        with contextlib.suppress(Exception):
            if trial(function):
                return function
        raise _changed(part)

    return lambda function: functools.wraps(function)(lambda argument: working(function)(argument))


@_tried(
    "ParameterExpression._qpy_replay",
    lambda read: read(((a := qc.Parameter("a")) ** 3).sin()) == [("POW", [a, 3]), ("SIN", [])],
)
def postfix(angle: qc.ParameterExpression) -> list[tuple[str, list[qc.Parameter | complex]]]:
    """A program for a stack machine: each operation's name, and the operands to push before it."""
    return [
        (str(step.op).rpartition(".")[2], [side for side in (step.lhs, step.rhs) if side is not None])
        for step in angle._qpy_replay
    ]


def _makes_gates(read: Callable[[qc.Gate], tuple[int, int, Callable[..., qc.CircuitInstruction]]]) -> bool:
    (qubits, angles, make), on = read(RXGate(0)), (qc.Qubit(),)
    return (qubits, angles, make(on, (0.5,))) == (1, 1, qc.CircuitInstruction(RXGate(0.5), on))


@_tried("Gate._standard_gate", _makes_gates)
def standard_maker(specimen: qc.Gate) -> tuple[int, int, Callable[..., qc.CircuitInstruction]]:
    """A standard gate's numbers of qubits and angles, and what makes an instruction of those with no Python gate."""
    kind = specimen._standard_gate
    return kind.num_qubits, kind.num_params, functools.partial(qc.CircuitInstruction.from_standard, kind)


def _appends(read: Callable[[qc.QuantumCircuit], Callable[[qc.CircuitInstruction], object]]) -> bool:
    circuit = qc.QuantumCircuit(1)
    read(circuit)(item := qc.CircuitInstruction(RXGate(qc.Parameter("a")), circuit.qubits))
    return list(circuit.data) == [item] and circuit.num_parameters == 1


@_tried("QuantumCircuit._data", _appends)
def appender(circuit: qc.QuantumCircuit) -> Callable[[qc.CircuitInstruction], object]:
    """Appends to a circuit's outermost block with no checks, several times faster than `append`."""
    return circuit._data.append  # type: ignore[no-any-return]


def _opens_blocks(read: Callable[[qc.QuantumCircuit], "qc.controlflow.builder.CircuitScopeInterface"]) -> bool:
    with (circuit := qc.QuantumCircuit(2)).box():
        (scope := read(circuit)).append(qc.CircuitInstruction(RXGate(0.5), circuit.qubits[:1]))
        scope.add_uninitialized_var(expr.Var.new("a", types.Bool()))
        sizes = len(scope.qubits()), len(scope.clbits())
    return (*sizes, len(body := circuit.data[0].operation.body), body.num_declared_vars) == (1, 0, 1, 1)


@_tried("QuantumCircuit._current_scope", _opens_blocks)
def open_block(circuit: qc.QuantumCircuit) -> "qc.controlflow.builder.CircuitScopeInterface":
    """The innermost block that is being built, with `append`, `add_uninitialized_var`, `qubits` and `clbits`."""
    return circuit._current_scope()


@_tried("Gate._definition", lambda read: not read(gate := RXGate(0.5)) and bool(gate.definition) and read(gate))
def has_stored_definition(gate: qc.Gate) -> bool:
    """Asking for `definition` would synthesise one."""
    return gate._definition is not None


@_tried(
    "the fields of StatePreparation",
    lambda read: (
        [read(Initialize("+")), read(StatePreparation(1, 2, inverse=True)), read(StatePreparation([0, 1]))]
        == [("+", False), (1, True), (None, False)]
    ),
)
def prepared_state(operation: Initialize | StatePreparation) -> tuple[str | int | None, bool]:
    """The label or number of the state, unless it is given by amplitudes, and whether the gate is inverted."""
    gate = operation._stateprep if isinstance(operation, Initialize) else operation
    return gate._params_arg if gate._from_label or gate._from_int else None, gate._inverse


def replaced(original: T, name: str, value: object) -> T:
    """A shallow copy of a pub or a primitive, with another value for a property that is read-only."""
    setattr(changed := copy.copy(original), f"_{name}", value)
    if getattr(changed, name) is not value:
        raise _changed(f"{type(original).__name__}._{name}")
    return changed
