"""A circuit and rows of parameter values, as a list of a few kinds of gate with one angle for each row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, CircuitInstruction, Delay, Parameter, ParameterExpression
from qiskit.circuit.library import UnitaryGate

from provenance.errors import InputError, LimitError
from provenance.format.arrays import Floats
from provenance.qasm.bodies import body_of

Complexes = NDArray[np.complex128]
T = TypeVar("T")

MAX_GATES = 500_000
MAX_NUMBERS = 2**24
"""In all gates together, on all rows."""
BINARY = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide, "POW": np.power}
UNARY = {name.upper(): getattr(np, name) for name in ("sin", "cos", "tan", "exp", "log", "sign", "conj", "abs")}
UNARY |= {"ASIN": np.arcsin, "ACOS": np.arccos, "ATAN": np.arctan}
FUNCTIONS: dict[str, Any] = BINARY | UNARY


class Gate(NamedTuple):
    """Global phases are dropped. `value` has a leading axis of one, or of one for each row.

    A `phase` is exp(-i value Z...Z / 2), a `matrix` is dense with its first qubit lowest, and `cx` has no value.
    """

    kind: Literal["phase", "matrix", "cx"]
    qubits: tuple[int, ...]
    value: NDArray[Any]
    varies: bool = False
    """Whether it depends on the parameters."""


def gates(circuit: QuantumCircuit, rows: Floats) -> list[Gate]:
    """The gates of a unitary circuit, whose parameters in their binding order take the columns of `rows`."""
    columns = dict(zip(circuit.parameters, rows.T, strict=True))
    found, numbers = [], 0
    for gate in _expand(circuit, None, columns):
        found.append(gate)
        if len(found) > MAX_GATES:
            raise LimitError(f"The circuit has more than the limit of {MAX_GATES:,} gates for simulation.")
        if (numbers := numbers + gate.value.size) > MAX_NUMBERS:
            raise LimitError(f"The map's gates on {len(rows):,} rows are past the limit. Use fewer rows or gates.")
    return found


def angles(expression: Any, columns: Mapping[Any, Floats]) -> Floats:
    """The value of a gate's parameter on every row."""
    with np.errstate(all="ignore"):
        values = np.atleast_1d(_evaluate(expression, columns))
    if not np.isfinite(values).all() or np.imag(values).any():
        raise InputError(f"The angle {expression} is not a finite real number on every row.")
    return np.real(values).astype(float)


def _evaluate(expression: Any, columns: Mapping[Any, Floats]) -> Any:
    def leaf(value: Any) -> Any:
        return columns[value] if isinstance(value, Parameter) else value + 0.0

    return fold(expression, leaf, lambda name, *operands: FUNCTIONS[name](*operands))


def fold(expression: Any, leaf: Callable[[Any], T], apply: Callable[..., T]) -> T:
    """Build a value from an angle: `leaf` takes a number or a Parameter, and `apply` a name in FUNCTIONS and values."""
    # Not is_symbol(), which also holds of a + 0 * b.
    if isinstance(expression, Parameter) or not isinstance(expression, ParameterExpression):
        return leaf(expression)
    if not expression.parameters:
        return leaf(expression.numeric(strict=False))
    stack: list[T] = []
    for step in expression._qpy_replay:  # Qiskit's postfix form, which QPY stores
        stack += [fold(side, leaf, apply) for side in (step.lhs, step.rhs) if side is not None]
        name, last = str(step.op).rpartition(".")[2], stack.pop()
        if name in UNARY:
            stack.append(apply(name, last))
        elif name in BINARY:
            stack.append(apply(name, stack.pop(), last))
        else:  # RSUB, RDIV and RPOW
            stack.append(apply(name[1:], last, stack.pop()))
    return stack.pop()


def primitive_gates(
    circuit: QuantumCircuit, wires: Sequence[int] | None = None
) -> Iterator[tuple[CircuitInstruction, tuple[int, ...]]]:
    """A unitary circuit as standard gates and matrices, each with the indices of its qubits."""
    position = dict(zip(circuit.qubits, range(circuit.num_qubits) if wires is None else wires, strict=True))
    for item in circuit.data:
        qubits = tuple(position[qubit] for qubit in item.qubits)
        # A custom gate may bear any name, so only its definition counts. That of a matrix is approximate.
        if item.is_standard_gate() or isinstance(item.operation, UnitaryGate):
            if qubits:
                yield item, qubits
        elif not item.clbits and (definition := body_of(item.operation)) is not None:
            yield from primitive_gates(definition, qubits)
        elif not isinstance(item.operation, Barrier | Delay):
            raise InputError(f"A feature map is made of unitary gates with definitions; this one has {item.name}.")


def _expand(circuit: QuantumCircuit, wires: Sequence[int] | None, columns: Mapping[Any, Floats]) -> Iterator[Gate]:
    for item, qubits in primitive_gates(circuit, wires):
        name, varies = item.name, item.is_parameterized()
        if not item.is_standard_gate():
            yield Gate("matrix", qubits, item.operation.to_matrix()[None])
        elif name in ("rz", "p", "u1", "rzz"):
            yield Gate("phase", qubits, angles(item.params[0], columns), varies)
        elif name in ("rx", "ry", "u", "u3"):
            tail = {"rx": [-np.pi / 2, np.pi / 2], "ry": [0.0, 0.0]}.get(name, [])
            yield Gate("matrix", qubits, _u(*(angles(value, columns) for value in [*item.params, *tail])), varies)
        elif name == "cx":
            yield Gate("cx", qubits, np.zeros(1))
        elif name == "cz":
            for subset, angle in ((qubits[:1], 1), (qubits[1:], 1), (qubits, -1)):
                yield Gate("phase", subset, np.array([angle * np.pi / 2]))
        elif len(qubits) == 1 and not varies:
            yield Gate("matrix", qubits, item.matrix[None])
        else:
            yield from _expand(item.operation.definition, qubits, columns)


def _u(theta: Floats, phi: Floats, lam: Floats) -> Complexes:
    cos, sin, first, last = np.cos(theta / 2), np.sin(theta / 2), np.exp(1j * lam), np.exp(1j * phi)
    entries = np.broadcast_arrays(cos, -first * sin, last * sin, first * last * cos)
    return np.stack(entries, axis=-1).reshape(-1, 2, 2)
