"""The one walker of Qiskit's symbolic angles, for the canonical text, simulation and equivalence."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from provenance.qiskit_private import postfix

T = TypeVar("T")
QiskitAngle: TypeAlias = ParameterExpression | float

BINARY = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide, "POW": np.power}
UNARY = {name.upper(): getattr(np, name) for name in ("sin", "cos", "tan", "exp", "log", "sign", "conj", "abs")}
FUNCTIONS: dict[str, np.ufunc] = BINARY | UNARY | {"ASIN": np.arcsin, "ACOS": np.arccos, "ATAN": np.arctan}


def fold(angle: QiskitAngle, leaf: Callable[[Parameter | complex], T], apply: Callable[..., T]) -> T:
    """Build a value from an angle: `leaf` takes a number or a Parameter, and `apply` a name in FUNCTIONS and values."""
    # Not is_symbol(), which also holds of a + 0 * b.
    if isinstance(angle, Parameter) or not isinstance(angle, ParameterExpression):
        return leaf(angle)
    stack: list[T] = []
    for step in postfix(angle):
        if not isinstance(step, str):
            stack.append(leaf(step))
            continue
        last = stack.pop()
        if step in BINARY:
            stack.append(apply(step, stack.pop(), last))
        elif step in ("RSUB", "RDIV", "RPOW"):
            stack.append(apply(step[1:], last, stack.pop()))
        else:
            stack.append(apply(step, last))
    return stack.pop()
