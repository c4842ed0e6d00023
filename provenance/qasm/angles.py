"""Angles in a normal form: a constant plus a sorted sum of sorted products.

Qiskit orders an expression by the names of its parameters, and its simplifier takes exponential time on some
short ones. So both the writer and the loader do their algebra here, and Qiskit gets only a finished, bounded sum.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from qiskit.circuit import Parameter, ParameterExpression

from provenance.errors import InputError
from provenance.qasm import limits
from provenance.qasm.symbolic import QiskitAngle, fold
from provenance.qiskit_private import SHAKY_QUOTIENTS, too_old

FUNCTIONS: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "arccos": math.acos,
    "arcsin": math.asin,
    "arctan": math.atan,
    "cos": math.cos,
    "exp": math.exp,
    "log": math.log,
    "sign": lambda x: float((x > 0) - (x < 0)),
    "sin": math.sin,
    "tan": math.tan,
}
SYNONYMS = {"acos": "arccos", "asin": "arcsin", "atan": "arctan", "ln": "log"}


class Factor(str):
    """The text of a symbol, a bracketed sum, a power or a function call, with its parts."""

    op: str
    parts: "tuple[Value, ...]"
    depth: int

    def __new__(cls, text: str, op: str, *parts: "Value") -> "Factor":
        self = super().__new__(cls, text)
        self.op, self.parts = op, parts
        self.depth = max((1 + inner.depth for part in parts for inner in _factors(part)), default=0)
        limits.check(self.depth, limits.NESTING // 2, "levels in a symbolic angle")
        limits.check(len(text), limits.TEXT // 32, "characters in a symbolic angle")
        return self


Product: TypeAlias = tuple[tuple[Factor, ...], tuple[Factor, ...]]  # above and below the line


class Angle:
    """A sum with at least one symbolic term. Equal if their texts are."""

    def __init__(self, terms: dict[Product, float], constant: float = 0.0) -> None:
        self.terms, self.constant = terms, constant

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Angle) and self.text == other.text

    @functools.cached_property
    def text(self) -> str:
        pieces = []
        for (above, below), weight in sorted(self.terms.items()):
            factors = above if above and abs(weight) == 1 else (number(abs(weight)), *above)
            pieces += [" - " if weight < 0 else " + ", "/".join(("*".join(factors), *below))]
        if self.constant:
            pieces += [" - " if self.constant < 0 else " + ", number(abs(self.constant))]
        pieces[0] = pieces[0].strip(" +")
        return "".join(pieces)


Value: TypeAlias = float | Angle


def number(value: float) -> str:
    """The shortest text that reads back as the same 64-bit float."""
    if not math.isfinite(value):
        raise InputError(f"An angle or duration must be finite; found {value}.")
    return repr(value + 0.0)


def text(value: Value) -> str:
    return value.text if isinstance(value, Angle) else number(value)


def symbol(name: str) -> Angle:
    return _alone(Factor(name, "symbol"))


def _alone(factor: Factor) -> Angle:
    return Angle({((factor,), ()): 1.0})


def _factors(value: Value) -> list[Factor]:
    return [factor for above, below in value.terms for factor in above + below] if isinstance(value, Angle) else []


def negated(value: Value) -> Value:
    if isinstance(value, Angle):
        return Angle({term: -weight for term, weight in value.terms.items()}, -value.constant)
    return -value


def total(values: Iterable[Value]) -> Value:
    """A sum. A scaled sum within it is multiplied out, unless it is short and the scale could round it."""
    terms: dict[Product, float] = {}
    constants = []
    pending = [(1.0, value) for value in values]
    for scale, value in pending:
        if not isinstance(value, Angle):
            constants.append(value)
            continue
        constants.append(scale * value.constant)
        for term, weight in value.terms.items():
            above, below = term
            inner = above[0].parts[0] if len(above) == 1 and not below and above[0].op == "sum" else None
            if isinstance(inner, Angle) and (abs(scale * weight) == 1 or len(inner.terms) > 1):
                pending.append((scale * weight, inner))
            else:
                terms[term] = terms.get(term, 0.0) + scale * weight
        limits.check(len(terms), limits.TERMS, "terms in a symbolic angle")
    # Qiskit takes a smaller weight for zero.
    terms = {term: weight for term, weight in terms.items() if not abs(weight) < math.ulp(1.0)}
    return Angle(terms, math.fsum(constants)) if terms else math.fsum(constants)


def product(over: Sequence[Value], under: Sequence[Value] = ()) -> Value:
    scale = 1.0
    sides: tuple[list[Factor], list[Factor]] = ([], [])
    for side, values in enumerate((over, under)):
        for value in values:
            weight, (above, below) = _as_term(value)
            scale = scale / weight if side else scale * weight
            sides[side].extend(above)
            sides[1 - side].extend(below)
            limits.check(len(sides[0]) + len(sides[1]), limits.FACTORS, "factors in a product")
    if not scale or not any(sides):
        return scale
    return Angle({(tuple(sorted(sides[0])), tuple(sorted(sides[1]))): scale})


def _as_term(value: Value) -> tuple[float, Product]:
    if not isinstance(value, Angle):
        return value, ((), ())
    first = min(value.terms)
    if len(value.terms) == 1 and not value.constant:
        return value.terms[first], first
    sign = math.copysign(1.0, value.terms[first])
    inner = value if sign > 0 else negated(value)
    return sign, ((Factor(f"({text(inner)})", "sum", inner),), ())


def power(base: Value, exponent: Value) -> Value:
    parts = total([base]), total([exponent])
    if not (isinstance(parts[0], Angle) or isinstance(parts[1], Angle)):
        return math.pow(parts[0], parts[1])
    sides = (side if side.replace(".", "").isalnum() else f"({side})" for side in map(text, parts))
    return _alone(Factor(f"({'**'.join(sides)})", "**", *parts))


def call(function: str, argument: Value) -> Value:
    function, argument = SYNONYMS.get(function, function), total([argument])
    if function not in FUNCTIONS:
        raise InputError(f"The function {function} is not supported in an angle.")
    if isinstance(argument, Angle):
        return _alone(Factor(f"{function}({argument.text})", function, argument))
    return FUNCTIONS[function](argument)


def from_qiskit(value: QiskitAngle, symbols: Mapping[Parameter, Angle]) -> Value:
    """A gate's parameter in normal form. Each part is kept as a list of summands, so that long sums stay linear."""

    def leaf(part: Parameter | complex) -> list[Value]:
        if isinstance(part, Parameter):
            if part not in symbols:
                raise InputError(f"it depends on {part.name}, which is no parameter of the circuit")
            return [symbols[part]]
        if not isinstance(part, int | float | complex) or part.imag:
            raise InputError(f"it has a parameter of type {type(part).__name__}, which is no real number")
        return [float(part.real)]

    summands = fold(value, leaf, _apply)
    return summands[0] if isinstance(value, Parameter) else total(summands)


def _apply(name: str, first: list[Value], second: list[Value] | None = None) -> list[Value]:
    if second is None:  # a real number is its own conjugate
        return first if name == "CONJ" else [call(name.lower(), _summed(first))]
    if name in ("ADD", "SUB"):
        first += second if name == "ADD" else map(negated, second)
        return first
    left, right = _summed(first), _summed(second)
    if name == "POW":
        return [power(left, right)]
    return [product([left, right]) if name == "MUL" else product([left], [right])]


def _summed(values: list[Value]) -> Value:
    return values[0] if len(values) == 1 else total(values)


def to_qiskit(value: Value, parameter: Callable[[str], Parameter]) -> QiskitAngle:
    """A float or a ParameterExpression, given a sum as `total` leaves it."""
    if not isinstance(value, Angle):
        return value
    pieces = []
    terms = sorted((_spread(term), term, weight) for term, weight in value.terms.items())
    for spread, (above, below), weight in terms:
        if len(terms) > 1 or below:
            limits.check(spread, limits.SPREAD, "terms from multiplying out one part of a sum or quotient")
        piece = _product_to_qiskit(above, parameter) if above else weight
        piece = piece / _product_to_qiskit(below, parameter) if below else piece
        pieces.append(piece if weight == 1 or not above else weight * piece)
    # Qiskit multiplies out the first two terms of a sum to compare them, unless a number comes first.
    start = value.constant or (1.0 if len(terms) > 1 and terms[1][0] > 4 else 0.0)
    result = functools.reduce(operator.add, [start, *pieces] if start else pieces)
    result = result if start == value.constant else result - start
    if SHAKY_QUOTIENTS and len(terms) > 1 and any(below for _, (_, below), _ in terms):
        symbols = {parameter(name): symbol(name) for name in _symbols(value)}
        if text(from_qiskit(result, symbols)) != value.text:
            raise too_old(f"the angle {value.text[:80]} without changing it")
    return result


def _symbols(value: Value) -> set[str]:
    inner = (_symbols(part) for factor in _factors(value) for part in factor.parts)
    return {str(factor) for factor in _factors(value) if factor.op == "symbol"}.union(*inner)


def _product_to_qiskit(factors: tuple[Factor, ...], parameter: Callable[[str], Parameter]) -> ParameterExpression:
    return functools.reduce(operator.mul, (_factor_to_qiskit(factor, parameter) for factor in factors))


def _factor_to_qiskit(factor: Factor, parameter: Callable[[str], Parameter]) -> ParameterExpression:
    if factor.op == "symbol":
        return parameter(str(factor))
    first, *rest = (to_qiskit(part, parameter) for part in factor.parts)
    if factor.op == "**":
        whole = isinstance(rest[0], float) and rest[0].is_integer() and abs(rest[0]) < 2**16
        return first ** (int(rest[0]) if whole else rest[0])  # else a negative base gives a complex number
    return first if factor.op == "sum" else getattr(first, factor.op)()


def _spread(term: Product) -> float:
    """How many terms a product has when multiplied out; infinite if it holds a long sum."""
    spread = 1.0
    for factor in term[0] + term[1]:
        for part in factor.parts:
            if isinstance(part, Angle):
                size = sum(map(_spread, part.terms)) + bool(part.constant)
                spread *= size if size <= limits.INNER_TERMS else math.inf
    return spread


def steps(angle: Angle) -> int:
    """Roughly the microseconds that `to_qiskit` takes. To divide, Qiskit multiplies out both sides."""
    quotients = sum(8 * int(min(_spread(term), limits.SPREAD)) ** 3 for term in angle.terms if term[1])
    inner = (part for factor in _factors(angle) for part in factor.parts if isinstance(part, Angle))
    return len(angle.text) + len(angle.terms) ** 2 // 128 + quotients + sum(map(steps, inner))


@functools.lru_cache(maxsize=2**14)
def settled(angle: Angle) -> str:
    """The text of an angle that survives loading, where Qiskit simplifies it once more."""
    symbols: dict[Parameter, Angle] = {}

    @functools.cache
    def parameter(name: str) -> Parameter:
        symbols[fresh := Parameter(name)] = symbol(name)
        return fresh

    value: Value = angle
    seen: list[str] = []
    while text(value) not in seen:
        seen.append(text(value))
        limits.check(len(seen), limits.NESTING, "rounds of simplifying an angle")
        value = from_qiskit(to_qiskit(value, parameter), symbols)
    return min(seen[seen.index(text(value)) :])
