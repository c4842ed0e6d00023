"""Angles that depend on parameters, as polynomials that can cancel, with a bound on their rounding."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import Parameter

from provenance.errors import UndecidedError
from provenance.format.arrays import Floats
from provenance.qasm.symbolic import FUNCTIONS, QiskitAngle, fold
from verifier.equivalence.budget import Budget

Tree: TypeAlias = float | str | tuple[Any, ...]
"""A constant, a parameter's index as text (the number would equal a constant), or an operation and its operands."""

Terms: TypeAlias = dict[tuple[int, ...], float]
"""The coefficient of each product of variables. The empty product is the constant."""

EPSILON = 2.0**-52
MAX_TERMS = 256
MAX_NODES = 10_000
RANGES = {"SIN": 1.0, "COS": 1.0, "SIGN": 1.0, "ATAN": 2.0, "ASIN": 2.0, "ACOS": 4.0}
POLES: dict[str, Callable[..., Floats]] = {
    "DIV": lambda _, divisor: divisor,
    "POW": lambda base, exponent: np.where(exponent < 0, base, np.inf),
    "LOG": lambda value: value,
    "TAN": np.cos,
}
"""Zero where a function has a pole."""


class Angle(NamedTuple):
    tree: Tree
    terms: Terms
    size: float
    """No intermediate value is larger, so rounding is a multiple of this.

    A small factor counts as one, since Qiskit binds by multiplying in any order, and takes a tiny product for zero.
    """
    rounding: float
    weight: int = 1
    """The number of nodes in the tree."""


def evaluate(tree: Tree, rows: Floats) -> Floats:
    """The value on each row, which is NaN or infinite outside the expression's domain."""
    if isinstance(tree, float):
        return np.full(len(rows), tree)
    if isinstance(tree, str):
        return rows[:, int(tree)]
    with np.errstate(all="ignore"):
        values: Floats = FUNCTIONS[tree[0]](*(evaluate(operand, rows) for operand in tree[1:]))
    return values


def blurred(tree: Tree, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """On each row: the value, how far from it another evaluator may land, and the size, as an `Angle` has it."""
    if not isinstance(tree, tuple):
        return (values := evaluate(tree, rows)), np.zeros(len(rows)), np.maximum(1, np.abs(values))
    name = tree[0]
    operands, blurs, sizes = zip(*(blurred(operand, rows) for operand in tree[1:]), strict=True)
    with np.errstate(all="ignore"):
        values = FUNCTIONS[name](*operands)
        size = np.maximum(1, np.abs(values))
        if name in ("ADD", "SUB", "MUL"):
            size = sizes[0] * sizes[1] if name == "MUL" else sizes[0] + sizes[1]
        elif name == "DIV":
            size = sizes[0] * sizes[1] / np.abs(operands[1])
        # The two ends of a wide range may fall on the same point of a period.
        blur = blurs[0] if name in ("SIN", "COS", "TAN") else np.zeros(len(rows))
        for corner in itertools.product(*((v - b, v + b) for v, b in zip(operands, blurs, strict=True))):
            blur = np.fmax(blur, np.abs(FUNCTIONS[name](*corner) - values))
        if name in POLES:  # the ends of a range say nothing of a pole between them
            distance, reach = POLES[name](*operands), blurs[name == "DIV"]
            blur = np.where(2 * reach > np.abs(distance), np.inf, blur)
        return values, blur + EPSILON * size, size


def added(first: Terms, second: Terms, factor: float = 1.0) -> Terms:
    total = first.copy()
    for product, coefficient in second.items():
        total[product] = total.get(product, 0.0) + factor * coefficient
    return {product: coefficient for product, coefficient in total.items() if coefficient}


class Variables:
    """The parameters, and each expression in them that is no polynomial, which is one more variable.

    Only the very same expression is the same variable, since only that is sure to round in the same way.
    """

    def __init__(self, rows: Floats, radius: float, budget: Budget) -> None:
        self.count = rows.shape[1]
        self.functions: dict[Tree, int] = {}
        self.partial = False
        """Whether some function may have a pole or a limited domain, and so is known on `rows` alone."""
        self._rows = rows
        self._sizes = [radius] * self.count
        self._budget, self._nodes = budget, 0

    def angle(self, expression: QiskitAngle, indices: Mapping[Parameter, int]) -> Angle:
        def leaf(source: Parameter | complex) -> Angle:
            if isinstance(source, Parameter):
                if (index := indices.get(source)) is None:
                    raise UndecidedError(f"a gate depends on {source.name}, which is no parameter of its circuit")
                return Angle(str(index), {(index,): 1.0}, self._sizes[index], 0.0)
            value = complex(source)
            if value.imag or not math.isfinite(value.real):
                raise UndecidedError(f"an angle holds {source}, which is not a finite real number")
            return Angle(value.real, {(): value.real} if value else {}, max(1.0, abs(value)), 0.0)

        def apply(name: str, *operands: Angle) -> Angle:
            self._budget.spend(15)
            angle = self._binary(name, *operands) if len(operands) == 2 else self._function(name, *operands)
            if not (angle.size < 1e100 and angle.weight < MAX_NODES):
                raise UndecidedError("an angle's expression is too long, or its value too large")
            return angle

        return fold(expression, leaf, apply)

    def reach(self, terms: Terms) -> float:
        """The most that a polynomial differs from its constant."""
        if self.partial and any(variable >= self.count for product in terms for variable in product):
            return math.inf
        return sum(abs(c) * math.prod(self._sizes[v] for v in product) for product, c in terms.items() if product)

    def defined(self, rows: Floats) -> NDArray[np.bool_]:
        """On which rows every function has a finite value."""
        finite = np.ones(len(rows), bool)
        if self.partial:
            self._budget.spend(self._nodes * (3 + len(rows) / 50))
            for tree in self.functions:
                finite &= np.isfinite(evaluate(tree, rows))
        return finite

    def parameters_in(self, terms: Terms) -> set[int]:
        used = {variable for product in terms for variable in product}
        trees: list[Tree] = [str(variable) for variable in used if variable < self.count]
        if len(trees) < len(used):
            self._budget.spend(self._nodes / 5)
            trees += [tree for tree, variable in self.functions.items() if variable in used]
        for tree in trees:
            trees += tree[1:] if isinstance(tree, tuple) else ()
        return {int(tree) for tree in trees if isinstance(tree, str)}

    def _binary(self, name: str, left: Angle, right: Angle) -> Angle:
        tree, weight = (name, left.tree, right.tree), 1 + left.weight + right.weight
        self._budget.spend(len(left.terms) + len(right.terms))
        if name in ("ADD", "SUB"):
            terms, size = added(left.terms, right.terms, 1 if name == "ADD" else -1), left.size + right.size
            return Angle(tree, terms, size, left.rounding + right.rounding + EPSILON * size, weight)
        if name == "DIV" and isinstance(right.tree, float) and right.tree:
            size = max(1.0, abs(factor := 1 / right.tree))
            name, right = "MUL", Angle(factor, {(): factor}, size, EPSILON * size)
        elif name == "POW" and isinstance(right.tree, float) and right.tree == 2:
            name, right = "MUL", left
        if name != "MUL":
            return self._function(name, left, right)
        size = left.size * right.size
        if len(left.terms) * len(right.terms) > MAX_TERMS or max(map(len, [(), *left.terms, *right.terms])) > 16:
            return self._variable(tree, size, weight)
        self._budget.spend(len(left.terms) * len(right.terms))
        terms = {}
        for first, a in left.terms.items():
            for second, b in right.terms.items():
                product = tuple(sorted(first + second))
                terms[product] = terms.get(product, 0.0) + a * b
        carried = left.rounding * right.size + right.rounding * left.size
        return Angle(tree, terms, size, carried + EPSILON * size * min(len(left.terms), len(right.terms)), weight)

    def _function(self, name: str, *operands: Angle) -> Angle:
        tree = (name, *(operand.tree for operand in operands))
        weight = 1 + sum(operand.weight for operand in operands)
        if name in ("SIN", "COS", "SIGN", "ATAN", "ABS", "CONJ"):
            return self._variable(tree, RANGES.get(name, operands[0].size), weight)
        self._budget.spend(weight * (30 + len(self._rows) / 25))
        values, blur, _ = blurred(tree, self._rows)
        self.partial = True
        size = (np.abs(values) + blur).max(where=np.isfinite(values), initial=RANGES.get(name, 1.0))
        return self._variable(tree, size, weight)

    def _variable(self, tree: Tree, size: float, weight: int) -> Angle:
        self._budget.spend(weight)
        if tree not in self.functions:
            self.functions[tree] = len(self._sizes)
            self._nodes += weight
            self._sizes.append(float(size))
        return Angle(tree, {(self.functions[tree],): 1.0}, float(size), 0.0, weight)
