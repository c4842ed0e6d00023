"""Steps and rows of parameter values, as a list of a few kinds of gate with one angle for each row."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import Parameter

from provenance.circuits.flatten import Flattener, Step
from provenance.errors import InputError, LimitError
from provenance.format.arrays import Floats
from provenance.qasm.symbolic import FUNCTIONS, QiskitAngle, fold

Complexes = NDArray[np.complex128]

MAX_GATES = 500_000
MAX_NUMBERS = 2**24
"""In all gates together, on all rows."""


class Gate(NamedTuple):
    """Global phases are dropped. `value` has a leading axis of one, or of one for each row.

    A `phase` is exp(-i value Z...Z / 2), a `matrix` is dense with its first qubit lowest, and `cx` has no value.
    """

    kind: Literal["phase", "matrix", "cx"]
    qubits: tuple[int, ...]
    value: NDArray[Any]
    varies: bool = False
    """Whether it depends on the parameters."""


def gates(steps: Iterable[Step], parameters: Iterable[Parameter], rows: Floats) -> list[Gate]:
    """Steps that are all gates, whose parameters take the columns of `rows`."""
    found, numbers = [], 0
    for gate in _expand(steps, dict(zip(parameters, rows.T, strict=True))):
        found.append(gate)
        if len(found) > MAX_GATES:
            raise LimitError(f"The circuit has more than the limit of {MAX_GATES:,} gates for simulation.")
        if (numbers := numbers + gate.value.size) > MAX_NUMBERS:
            raise LimitError(f"The map's gates on {len(rows):,} rows are past the limit. Use fewer rows or gates.")
    return found


def angles(expression: QiskitAngle, columns: Mapping[Parameter, Floats]) -> Floats:
    """The value of a gate's parameter on every row."""

    def leaf(value: Parameter | complex) -> Floats | complex:
        if isinstance(value, Parameter) and value not in columns:
            raise InputError(f"A gate depends on {value.name}, which is no parameter of its circuit.")
        return columns[value] if isinstance(value, Parameter) else value + 0.0

    with np.errstate(all="ignore"):
        values = np.atleast_1d(fold(expression, leaf, lambda name, *operands: FUNCTIONS[name](*operands)))
    if not np.isfinite(values).all() or np.imag(values).any():
        raise InputError(f"The angle {expression} is not a finite real number on every row.")
    return np.real(values).astype(float)


def _expand(steps: Iterable[Step], columns: Mapping[Parameter, Floats]) -> Iterator[Gate]:
    for step in steps:
        name, item, qubits, varies = step.standard, step.item, step.qubits, step.item.is_parameterized()
        if not name:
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
            yield from _expand(Flattener().steps(item.operation.definition, qubits), columns)


def _u(theta: Floats, phi: Floats, lam: Floats) -> Complexes:
    cos, sin, first, last = np.cos(theta / 2), np.sin(theta / 2), np.exp(1j * lam), np.exp(1j * phi)
    entries = np.broadcast_arrays(cos, -first * sin, last * sin, first * last * cos)
    return np.stack(entries, axis=-1).reshape(-1, 2, 2)
