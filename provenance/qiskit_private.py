"""Every use of a private part of Qiskit, and so the place where its versions differ.

Each is tried on a known answer before its first use. One that is gone, or means something else, raises a
`DependencyError`: a verdict then holds, where a misread circuit could block an honest run or allow a forged one.
"""

import contextlib
import copy
import functools
import re
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import qiskit
from qiskit import circuit as qc
from qiskit.circuit.classical import expr, types
from qiskit.circuit.library import Initialize, RXGate, StatePreparation

from provenance.errors import DependencyError, InputError

A = TypeVar("A")
T = TypeVar("T")
Program: TypeAlias = list[str | qc.Parameter | complex]

RELEASE = tuple(map(int, re.findall(r"\d+", qiskit.__version__)[:2]))
COUNTERS_LEAK = RELEASE < (2, 4)
"""These count a loop's counter among the parameters of its circuit."""
SHAKY_QUOTIENTS = (2, 2) <= RELEASE <= (2, 4)
"""These simplify some sums with a quotient wrongly: `a - 2 / a` may become `-a`."""


def _changed(part: str) -> DependencyError:
    return DependencyError(
        f"Qiskit {qiskit.__version__} has changed {part}, which qattest relies on. "
        "Upgrade qattest, or install a version of Qiskit that it supports."
    )


def too_old(what: str) -> DependencyError:
    return DependencyError(f"Qiskit {qiskit.__version__} cannot hold {what}. Upgrade Qiskit.")


def _tried(part: str, trial: Callable[[Callable[[A], T]], bool]) -> Callable[[Callable[[A], T]], Callable[[A], T]]:
    @functools.cache
    def working(function: Callable[[A], T]) -> Callable[[A], T]:
        with contextlib.suppress(Exception):
            if trial(function):
                return function
        raise _changed(part)

    return lambda function: functools.wraps(function)(lambda argument: working(function)(argument))


def _reads_angles(read: Callable[[qc.ParameterExpression], Program]) -> bool:
    a, b = qc.Parameter("a"), qc.Parameter("b")
    return read(b / (a**3).sin()) in ([b, a, 3, "POW", "SIN", "DIV"], [a, 3, "POW", "SIN", b, "RDIV"])


@_tried("ParameterExpression._qpy_replay", _reads_angles)
def postfix(angle: qc.ParameterExpression) -> Program:
    """A program for a stack machine: operands to push, and the names of operations."""
    return _replayed(angle)


def _replayed(angle: qc.ParameterExpression | complex) -> Program:
    if isinstance(angle, qc.Parameter) or not isinstance(angle, qc.ParameterExpression):
        return [angle]
    if not angle.parameters:
        return [angle.numeric() if RELEASE < (2, 2) else angle.numeric(strict=False)]
    program: Program = []
    for step in angle._qpy_replay:
        name = _name(step)
        # Qiskit 2.1 replays how the angle was made. Its printed form is no help, as it is sometimes wrong.
        if name == "GRAD" or (not program and getattr(step, "lhs", None) is None) or _starts_midway(program, step):
            raise InputError(f"Qiskit {qiskit.__version__} does not say what the angle {angle} is. Upgrade Qiskit")
        if name == "SUBSTITUTE":
            program = [part for old in program for part in _replayed(step.binds.get(old, old))]
            continue
        program += [part for side in (step.lhs, step.rhs) if side is not None for part in _replayed(side)]
        program.append(f"R{name}" if _swapped(step) else name)
    return program or [_lone(angle)]


def _name(step: Any) -> str:
    return getattr(step.op, "name", None) or str(step.op).rpartition(".")[2]


def _starts_midway(program: Program, step: Any) -> bool:
    return not program and step.rhs is None and _name(step) in ("ADD", "MUL")


def _swapped(step: Any) -> bool:
    """Qiskit 2.2.0 to 2.3.0 give the left operand of `a / (b + 1)` last, and do not mark it."""
    return _name(step) in ("SUB", "DIV", "POW") and step.rhs is None and step.lhs is not None


def _lone(angle: qc.ParameterExpression) -> qc.Parameter | complex:
    """Some versions replay nothing for an angle, such as `a + 0 * b`, that has become one symbol or number."""
    symbols = list(angle.parameters)
    at_zero, at_place = (complex(angle.bind({s: k * i for i, s in enumerate(symbols, 1)})) for k in (0, 1))
    return at_zero if at_zero == at_place else symbols[int(at_place.real) - 1]


def garbled_by_qpy(circuit: qc.QuantumCircuit) -> bool:
    """Whether this Qiskit would write an angle of the circuit into QPY with its operands exchanged."""
    return (2, 2) <= RELEASE <= (2, 3) and any(
        garbled_by_qpy(each) if isinstance(each, qc.QuantumCircuit) else any(map(_swapped, each._qpy_replay))
        for item in circuit.data
        for each in item.params
        if isinstance(each, qc.QuantumCircuit | qc.ParameterExpression)
    )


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
