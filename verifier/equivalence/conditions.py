"""Classical conditions, as plain data that can be compared and evaluated on a record of bits."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from qiskit.circuit import ClassicalRegister, Clbit
from qiskit.circuit.classical import expr, types

from provenance.errors import UndecidedError

Condition: TypeAlias = tuple[Any, ...]
"""("VALUE", number), ("BITS", index...), or an operation, the width of its result and its operands."""

ALWAYS: Condition = ("VALUE", 1)
OPERATIONS: dict[str, Callable[..., int]] = {
    "BIT_AND": operator.and_,
    "BIT_OR": operator.or_,
    "BIT_XOR": operator.xor,
    "BIT_NOT": operator.invert,
    "LOGIC_AND": operator.and_,
    "LOGIC_OR": operator.or_,
    "LOGIC_NOT": operator.not_,
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
    "BOOL": bool,
    "UINT": int,
    "SHIFT_RIGHT": operator.rshift,
    "INDEX": operator.rshift,
    "SHIFT_LEFT": lambda value, places: value << min(places, MAX_WIDTH),
}
MAX_WIDTH = 4096


def condition(source: expr.Expr | tuple[Clbit | ClassicalRegister, int], bits: Mapping[Clbit, int]) -> Condition:
    """From a bit, a register, a (target, value) pair or one of Qiskit's expressions."""
    if isinstance(source, tuple):
        return ("EQUAL", 1, condition(source[0], bits), ("VALUE", int(source[1])))
    if isinstance(source, Clbit):
        return ("BITS", bits[source])
    if isinstance(source, ClassicalRegister):
        return ("BITS", *(bits[bit] for bit in source))
    if isinstance(source, expr.Var) and not source.standalone:
        return condition(source.var, bits)
    width = 1 if source.type == types.Bool() else source.type.width if source.type.kind is types.Uint else None
    if width is not None and width <= MAX_WIDTH:
        if isinstance(source, expr.Value):
            return ("VALUE", int(source.value))
        if isinstance(source, expr.Cast):
            return ("BOOL" if source.type == types.Bool() else "UINT", width, condition(source.operand, bits))
        if isinstance(source, expr.Index):
            return ("INDEX", 1, condition(source.target, bits), condition(source.index, bits))
        if isinstance(source, expr.Unary | expr.Binary) and source.op.name in OPERATIONS:
            operands = [source.operand] if isinstance(source, expr.Unary) else [source.left, source.right]
            return (source.op.name, width, *(condition(operand, bits) for operand in operands))
    raise UndecidedError("a condition uses classical variables or arithmetic, which are not supported")


def value_of(test: Condition, record: int) -> int:
    """Bit k of `record` is classical bit k."""
    if test[0] == "VALUE":
        return int(test[1])
    if test[0] == "BITS":
        return sum((record >> bit & 1) << place for place, bit in enumerate(test[1:]))
    mask: int = (1 << test[1]) - 1
    return OPERATIONS[test[0]](*(value_of(operand, record) for operand in test[2:])) & mask


def parity(test: Condition) -> set[int] | None:
    """The bits whose parity a condition is, or is the negation of. None if it is no such condition."""
    if test[0] == "VALUE":
        return set() if test[1] in (0, 1) else None
    if test[0] == "BITS":
        return {test[1]} if len(test) == 2 else None
    if test[0] not in ("BIT_XOR", "EQUAL", "NOT_EQUAL", "LOGIC_NOT", "BOOL", "UINT"):
        return None
    bits: set[int] = set()
    for operand in test[2:]:
        if (inner := parity(operand)) is None:
            return None
        bits ^= inner
    return bits


def leaves(test: Condition) -> list[int | None]:
    """Each classical bit that a condition reads, and None for each constant."""
    if test[0] in ("VALUE", "BITS"):
        return [None] if test[0] == "VALUE" else list(test[1:])
    return [leaf for operand in test[2:] for leaf in leaves(operand)]
