"""OpenQASM's `angle` type: a fraction of a turn in a fixed number of bits, whose arithmetic wraps round.

`angle[n]` is a fraction of a turn in n bits, 128 by default and at most. Constants support `+`, `-`, `*` and `/` by
an unsigned integer, `/` by an angle, `sin`, `cos` and `tan`. An `input angle` takes a value in [0, 2 pi), which is
bound as given: use it as it is, in those three functions, or divided by a positive integer if it has 64 bits or
more. Other arithmetic is refused; declare a `float`, or write `float(a)`. The parameters of a gate definition are
floats, as in Qiskit.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from provenance.errors import InputError
from provenance.qasm import angles
from provenance.qasm.angles import Angle, Value

WIDTH = 128
"""Of an `angle` that states none, and the most that one may state. A float passes through it unchanged."""
PERIODIC = ("sin", "cos", "tan")
_TURN = Fraction(math.tau)


@dataclass(frozen=True)
class Wrapping:
    bits: int | Angle
    """The bit pattern, or the radians of an input."""
    width: int

    @property
    def radians(self) -> Value:
        return self.bits if isinstance(self.bits, Angle) else float(_TURN * self.bits / 2**self.width)


def radians(value: Value | Wrapping) -> Value:
    return value.radians if isinstance(value, Wrapping) else value


def nearest(value: Value | Wrapping, width: int) -> Wrapping:
    """The angle of this width that is nearest to a constant, with ties to even."""
    if isinstance(value, Wrapping) and isinstance(value.bits, int):
        turns = Fraction(value.bits, 2**value.width)
    elif isinstance(value, int | float):
        turns = Fraction(value) / _TURN
    else:
        raise refusal("Arithmetic with an input")
    return Wrapping(round(turns * 2**width) % 2**width, width)


def arithmetic(left: Value | Wrapping, sign: str, right: Value | Wrapping) -> int | Wrapping:
    """One operation with an angle on either side, done on its bits as on an unsigned integer."""
    width, *others = (side.width for side in (left, right) if isinstance(side, Wrapping))
    if others not in ([], [width]):
        raise InputError("Arithmetic on two angles needs them to have the same width.")
    if sign in ("+", "-"):
        left, right = nearest(left, width), nearest(right, width)
    elif sign == "*" and isinstance(right, Wrapping):
        left, right = right, left
    match left, sign, right:
        case Wrapping(int(first)), "+" | "-", Wrapping(int(second)):
            return Wrapping((first + second if sign == "+" else first - second) % 2**width, width)
        case Wrapping(int(first)), "/", Wrapping(int(second)):
            return first // second
        case Wrapping(int(bits)), "*" | "/", _ if isinstance(right, int) and 0 <= right < 2**width:
            return Wrapping(bits * right % 2**width if sign == "*" else bits // right, width)
        case Wrapping(Angle() as symbol), "/", _ if isinstance(right, int) and right > 0 and width >= 64:
            return Wrapping(angles.product([symbol], [right]), width)  # a quotient cannot wrap
    raise refusal(f"This use of {sign}")


def refusal(what: str) -> InputError:
    return InputError(
        f"{what} is not supported on the type angle, which wraps round at 2 pi. "
        "For ordinary arithmetic, declare the value as a float, or write float(...) around it."
    )
