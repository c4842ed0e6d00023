"""Conditions, stored values and durations: Qiskit's classical expressions to text, and back."""

from collections.abc import Callable
from typing import Any

from qiskit.circuit import ClassicalRegister, Clbit, Duration
from qiskit.circuit.classical import expr, types

from provenance.errors import InputError
from provenance.qasm import angles, limits
from provenance.qasm.scope import Scope
from provenance.qasm.tokens import Expression

_UNARY = {"~": "bit_not", "!": "logic_not", "-": "negate"}
_BINARY = {
    "&": "bit_and",
    "|": "bit_or",
    "^": "bit_xor",
    "&&": "logic_and",
    "||": "logic_or",
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
    "<<": "shift_left",
    ">>": "shift_right",
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
}
_SIGNS = {name.upper(): sign for table in (_UNARY, _BINARY) for sign, name in table.items()}
_TYPES = {"bool": types.Bool(), "float": types.Float(), "duration": types.Duration()}


def type_text(kind: types.Type) -> str:
    if kind.kind is types.Uint:
        return f"uint[{kind.width}]"
    return {types.Bool: "bool", types.Float: "float[64]", types.Duration: "duration"}[kind.kind]


def time_text(value: float, unit: str) -> str:
    return f"{int(value)}dt" if unit == "dt" else f"{angles.number(value)}{unit}"


def write(node: expr.Expr, name: Callable[..., str]) -> str:
    """The text of a condition or expression. `name` gives that of a bit, register or variable."""

    def inner(part: expr.Expr, beside: expr.Expr | None = None) -> str:
        if isinstance(part, expr.Value) and part.type.kind is types.Uint:
            # A bare integer takes its width from the other operand.
            if beside is not None and beside.type == part.type and not isinstance(beside, expr.Value):
                return str(part.value)
        elif isinstance(part, expr.Binary | expr.Unary):
            return f"({write(part, name)})"
        return write(part, name)

    match node:
        case (Clbit() as bit, value):
            return name(bit) if value else f"!{name(bit)}"
        case (register, value):
            return f"{name(register)} == {int(value)}"
        case expr.Var():
            return name(node if node.standalone else node.var)
        case expr.Value(value=Duration() as time):
            if time.unit() == "ps":
                raise InputError("OpenQASM 3 has no picoseconds in expressions")
            return time_text(time.value(), time.unit())
        case expr.Value():
            if node.type.kind is types.Uint:
                return f"{type_text(node.type)}({node.value})"
            return str(bool(node.value)).lower() if node.type.kind is types.Bool else angles.number(node.value)
        case expr.Cast():
            return f"{type_text(node.type)}({write(node.operand, name)})"
        case expr.Unary():
            return _SIGNS[node.op.name] + inner(node.operand)
        case expr.Index():
            if not isinstance(node.target, expr.Var):
                raise InputError("it indexes a computed value")
            index = node.index.value if isinstance(node.index, expr.Value) else write(node.index, name)
            return f"{write(node.target, name)}[{index}]"
        case expr.Binary():
            op, operands = node.op.name, []
            while isinstance(node.left, expr.Binary) and node.left.op.name == op:  # a long parity stays flat
                operands.append(inner(node.right, node.left))
                node = node.left
            operands += [inner(node.right, node.left), inner(node.left, node.right)]
            return f" {_SIGNS[op]} ".join(reversed(operands))
    return name(node)


def read_type(scope: Scope, kind: str, width: Expression) -> types.Type:
    if kind in ("uint", "bit") and width is not None:
        return types.Uint(scope.size(width, limits.CLBITS, "bits"))
    if kind not in _TYPES or width not in (None, 64):
        raise InputError(f"This {kind} is not supported: use bit, bool, uint[n], float[64] or duration.")
    return _TYPES[kind]


def read_condition(scope: Scope, node: Expression) -> Any:
    """A (target, value) pair where one will do, as every backend takes those."""
    match node:
        case ("chain", ("name" | "index", *_) as left, ("==", int() | ("bits", _) as right)) if type(right) is not bool:
            target, value = read(scope, left), int(right[1], 2) if isinstance(right, tuple) else right
            if isinstance(target, ClassicalRegister) or (isinstance(target, Clbit) and value < 2):
                return target, value
        case ("unary", "!", ("name" | "index", *_) as operand) if isinstance(target := read(scope, operand), Clbit):
            return target, False
    target = read(scope, node)
    if isinstance(target, Clbit):
        return target, True
    target = expr.lift(target)
    return target if target.type.kind is types.Bool else expr.cast(target, types.Bool())


def _as_truth(value: expr.Expr, beside: expr.Expr) -> expr.Expr:
    """Beside one bit, 0 and 1 stand for false and true."""
    one_bit = isinstance(beside, Clbit) or (isinstance(beside, expr.Expr) and beside.type.kind is types.Bool)
    return bool(value) if one_bit and type(value) is int and value in (0, 1) else value


def read(scope: Scope, root: Expression) -> expr.Expr:
    """An expression, or a bit, register or literal that Qiskit will lift to one."""
    nodes = 0

    def visit(node: Expression) -> expr.Expr:
        nonlocal nodes
        nodes += 1
        limits.check(nodes, limits.CLASSICAL_NODES, "parts in a classical expression")
        scope.budget.spend(8 + nodes // 8)
        match node:
            case float() | ("unary", "-", float()):
                return scope.angle(node)
            case int():
                return node
            case ("bits", digits):
                return int(digits, 2)
            case ("time", value, unit) | ("unary", "-", ("time", value, unit)):
                angles.number(value)
                return getattr(Duration, unit)(value if node[0] == "time" else -value)
            case ("name", name):
                if type(found := scope.find(name)) is tuple:  # a duration that was set once
                    return visit(found)
                if not isinstance(found, Clbit | ClassicalRegister | expr.Expr | int | float):
                    raise InputError(f"{name} is not a classical bit, register or variable.")
                scope.budget.spend(len(found) if isinstance(found, ClassicalRegister) else 0)
                return int(found) if isinstance(found, int) else found
            case ("index", name, index):
                found, position = scope.find(name), visit(index)
                if isinstance(found, ClassicalRegister) and isinstance(position, int):
                    return scope.item(name, found, position)
                return expr.index(visit(("name", name)), position)
            case ("cast", kind, width, operand):
                wanted, value = read_type(scope, kind, width), visit(operand)
                literal = type(value) is int and wanted.kind is types.Uint
                return expr.lift(value, wanted) if literal else expr.cast(value, wanted)
            case ("unary", sign, operand):
                value = visit(operand)
                return -value if sign == "-" and type(value) is int else getattr(expr, _UNARY[sign])(value)
            case ("chain", first, *steps) if all(sign in _BINARY for sign, _ in steps):
                value = visit(first)
                for sign, operand in steps:
                    other = visit(operand)
                    if type(value) is type(other) is int and sign in "+-*":
                        value = scope.integer(("chain", value, (sign, other)))
                    else:
                        if sign in ("==", "!="):
                            value, other = _as_truth(value, other), _as_truth(other, value)
                        value = getattr(expr, _BINARY[sign])(value, other)
                return value
        raise InputError("Functions, powers and % are not supported in a classical expression.")

    return visit(root)
