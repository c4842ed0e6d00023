"""What names mean while a text is loaded, and the values of its numeric expressions."""

import math
from collections import ChainMap
from collections.abc import Sequence
from typing import Any

from qiskit.circuit import Clbit, Qubit

from provenance.errors import InputError
from provenance.qasm import angles, limits, wrapping
from provenance.qasm.angles import Angle, Value
from provenance.qasm.syntax import Operand, Span
from provenance.qasm.tokens import Expression
from provenance.qasm.wrapping import Wrapping

_CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e, "ℇ": math.e}
_ROUNDING = {"floor": math.floor, "ceiling": math.ceil}


class _Sized(int):
    """A constant whose type has a width. The specification leaves open what becomes of a result that outgrows it."""

    kind: str
    bits: int

    @classmethod
    def of(cls, whole: int, kind: str, bits: int, hint: str = "") -> "_Sized":
        if (whole if kind == "uint" else whole + (1 << bits - 1)) >> bits:
            raise InputError(f"{whole} does not fit the type {kind}[{bits}].{hint}")
        sized = cls(whole)
        sized.kind, sized.bits = kind, bits
        return sized


class Scope:
    """A name is a number, an Angle, a Wrapping, a bit, a sequence of bits or of inputs, or a classical variable."""

    def __init__(self, budget: limits.Budget, names: ChainMap[str, Any] | None = None) -> None:
        self.budget = budget
        self.names: ChainMap[str, Any] = ChainMap(dict(_CONSTANTS)) if names is None else names

    def declare(self, name: str, meaning: Any) -> None:
        if name in self.names.maps[0]:
            raise InputError(f"{name} is already declared.")
        limits.check(len(self.names.maps[0]), 2 * limits.NAMES, "names")
        self.names[name] = meaning

    def find(self, name: str) -> Any:
        try:
            return self.names[name]
        except KeyError:
            raise InputError(f"{'A physical qubit' if name == '$' else name} is not declared here.") from None

    def bits(self, operand: Operand, kind: type) -> tuple[list[Any], bool]:
        """The qubits or classical bits that an operand names, and whether it is a register."""
        name, selector = operand
        found = self.find(name)
        if isinstance(found, kind) and selector is None:
            return [found], False
        if not (hasattr(found, "__len__") and isinstance(found[0], kind)):
            wanted = {Qubit: "qubits", Clbit: "classical bits"}[kind]
            raise InputError(f"{name} is not a register of {wanted}.")
        if not isinstance(selector, Span | list | None):
            return [self.item(name, found, selector)], False
        indices = range(len(found)) if selector is None else self.integers(selector, len(found))
        self.budget.spend(len(indices))
        if not indices:
            raise InputError(f"The slice of {name} is empty.")
        return [self.item(name, found, index) for index in indices], True

    def item(self, name: str, items: Sequence[Any], selector: Expression) -> Any:
        index = selector if type(selector) is int else self.integer(selector)
        if not -len(items) <= index < len(items):
            raise InputError(f"{name}[{index}] is out of range: {name} has size {len(items)}.")
        return items[index]

    def integers(self, values: Span | list[Expression], length: int = 0) -> Sequence[int]:
        """The members of a set or range. In a slice of `length` items, the ends may be negative or left out."""
        if isinstance(values, list):
            return [self.integer(value) for value in values]
        step = 1 if values.step is None else self.integer(values.step)
        if not step:
            raise InputError("The step of a range cannot be zero.")
        ends = zip(values[::2], (0, -1) if step > 0 else (-1, 0), strict=True)
        first, last = (default if end is None else self.integer(end) for end, default in ends)
        first, last = (end + length if -length <= end < 0 else end for end in (first, last))
        return range(first, last + (1 if step > 0 else -1), step)

    def integer(self, node: Expression) -> int:
        value = self.value(node)
        if not isinstance(value, int) or abs(value) >= 2**62:
            raise InputError("Expected a constant whole number of at most 62 bits.")
        return int(value)

    def size(self, node: Expression, limit: int, what: str) -> int:
        size = self.integer(node)
        limits.check(size, limit, what)
        if size < 1:
            raise InputError(f"The number of {what} must be at least 1; found {size}.")
        return size

    def angle(self, node: Expression) -> Value:
        """A finite float, or a finished symbolic sum."""
        value = self.value(node)
        value = angles.total([value]) if isinstance(value, Angle) else float(value)
        self.budget.spend(len(angles.text(value)) // 4)
        return value

    def constant(self, kind: str, width: Expression, node: Expression) -> float | Wrapping:
        """The value of an expression as a constant of this type."""
        if kind == "angle":
            return wrapping.nearest(self._typed(node), self.angle_width(width))
        if kind == "float":
            if isinstance(value := self.angle(node), Angle):
                raise InputError("A constant cannot depend on an input.")
            return value
        if kind not in ("int", "uint"):
            raise InputError(f"A constant of type {kind} is not supported.")
        whole, bits = self.integer(node), 64 if width is None else self.size(width, limits.CLBITS, "bits")
        return _Sized.of(whole, kind, bits)

    def is_number(self, node: Expression) -> bool:
        """Whether an expression is free of measured bits and of variables that change."""
        self.budget.spend(1)
        match node:
            case ("name", name) | ("index", name, _):
                found = self.find(name)
                return isinstance(found[0] if isinstance(found, list) else found, Angle | Wrapping | int | float)
            case ("bits" | "time", *_):
                return False
        return type(node) is not tuple or all(map(self.is_number, node))

    def angle_width(self, width: Expression) -> int:
        return wrapping.WIDTH if width is None else self.size(width, wrapping.WIDTH, "bits in an angle")

    def value(self, node: Expression) -> Value:
        return wrapping.radians(self._typed(node))

    def _real(self, node: Expression, use: str) -> Value:
        if isinstance(value := self._typed(node), Wrapping):
            raise wrapping.refusal(use)
        return value

    def _typed(self, node: Expression) -> Value | Wrapping:
        if type(node) in (int, float):
            return node  # type: ignore[no-any-return]
        self.budget.spend(4)
        match node:
            case ("name", name):
                return self._number(name, self.find(name))
            case ("index", name, index) if isinstance(items := self.find(name), list):
                return self._number(name, self.item(name, items, index))
            case ("unary", "-", operand):
                inner = self._typed(operand)
                return wrapping.arithmetic(0, "-", inner) if isinstance(inner, Wrapping) else angles.negated(inner)
            case ("chain", first, *steps):
                return self._chain(self._typed(first), [(sign, self._typed(operand)) for sign, operand in steps])
            case ("**", base, exponent) | ("call", "pow", base, exponent):
                return _power(self._real(base, "A power"), self._real(exponent, "A power"))
            case ("call", "sqrt", argument):
                return angles.power(self._real(argument, "sqrt"), 0.5)
            case ("call", "mod", left, right):
                return self._typed(("chain", left, ("%", right)))
            case ("call", name, argument):
                value = self.value(argument) if name in wrapping.PERIODIC else self._real(argument, name)
                if name in _ROUNDING and not isinstance(value, Angle):
                    return float(_ROUNDING[name](value))
                return angles.call(name, value)
            case ("cast", "float", None | 64, operand):
                return self.angle(operand)
        raise InputError("Expected arithmetic on numbers, constants and inputs.")

    def _number(self, name: str, meaning: Any) -> Value | Wrapping:
        if isinstance(meaning, Angle):
            self.budget.spend(len(meaning.text))
        if isinstance(meaning, Angle | Wrapping | int | float):
            return meaning
        raise InputError(f"{name} is not a number, constant or input, nor a variable set only where it is declared.")

    def _chain(self, value: Value | Wrapping, steps: list[tuple[str, Any]]) -> Value | Wrapping:
        self.budget.spend(2 * len(steps))
        signs = {sign for sign, _ in steps}
        if not signs <= {"+", "-", "*", "/", "/.", "%"}:
            hint = " A power is written **." if "^" in signs else ""
            raise InputError(f"The operator {steps[0][0]} is not supported in an angle or index.{hint}")
        for position, (sign, operand) in enumerate(steps):
            if isinstance(value, Wrapping) or isinstance(operand, Wrapping):
                self.budget.spend(20)
                value = wrapping.arithmetic(value, sign, operand)
            elif isinstance(value, Angle) or isinstance(operand, Angle):
                return _symbolic(value, steps[position:])
            else:
                value = _within_type(_arithmetic(value, sign, operand), value, operand)
        return value


def _symbolic(first: Value, steps: list[tuple[str, Value]]) -> Value:
    if any(isinstance(value, Wrapping) for _, value in steps):
        raise wrapping.refusal("Arithmetic with an input")
    if steps[0][0] in "+-":
        return angles.total([first, *(value if sign == "+" else angles.negated(value) for sign, value in steps)])
    if any(sign == "%" for sign, _ in steps):
        raise InputError("The operator % is not supported on inputs.")
    over = [first, *(value for sign, value in steps if sign == "*")]
    return angles.product(over, [value for sign, value in steps if sign != "*"])


def _within_type(result: float, left: float, right: float) -> float:
    """Two sized integers give the wider type. With a literal or a float, the result is a plain number."""
    if not (isinstance(left, _Sized) and isinstance(right, _Sized)):
        return result
    bits, kind = max((side.bits, side.kind) for side in (left, right))
    return _Sized.of(int(result), kind, bits, " Tools differ on whether it wraps round: use a wider or a signed type.")


def _arithmetic(left: float, sign: str, right: float) -> float:
    if sign == "/" and isinstance(left, int) and isinstance(right, int):
        if left % right:
            raise InputError(f"OpenQASM 3 divides {left}/{right} as whole numbers. Write {left}.0/{right}.")
        return left // right
    if sign == "%":
        if left < 0 or right < 0:
            raise InputError("The operator % is not supported on negative numbers.")
        return left % right
    value = left + right if sign == "+" else left - right if sign == "-" else left * right if sign == "*" else None
    return left / right if value is None else value if abs(value) < 2**64 else float(value)


def _power(base: Value, exponent: Value) -> Value:
    if isinstance(base, int) and isinstance(exponent, int) and 0 <= exponent * max(base.bit_length(), 1) < 128:
        return int(base**exponent)
    return angles.power(base, exponent)
