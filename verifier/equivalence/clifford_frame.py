"""A unitary as rotations about Pauli operators, followed by a Clifford frame.

The frame is kept as the operator that each X and Z comes from. A rotation by a multiple of a quarter turn goes into
the frame. Any other joins the list, where it merges with an earlier one about the same operator if it commutes
with all between. A circuit followed by the inverse of an equal one leaves nothing.
"""

import cmath
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from provenance.errors import UndecidedError
from verifier.equivalence.budget import Budget
from verifier.equivalence.polynomials import EPSILON, Terms, Variables, added
from verifier.equivalence.program import Op, Pair, Spin, Turn

Pauli: TypeAlias = tuple[int, int, int]
"""(x, z, k) is i**k times X on the bits of x times Z on the bits of z."""

Word: TypeAlias = tuple[tuple[int, str], ...]
"""A product of Pauli operators, as a wire and a letter for each."""

QUARTER = math.pi / 2
NEGLIGIBLE = 1e-9
"""So slight a rotation is dropped at once."""
MAX_PIECES = 100
MAX_ROTATIONS = 500_000


class Rotation(NamedTuple):
    x: int
    z: int
    angle: float
    terms: Terms
    """The part of the angle that depends on parameters."""
    size: float
    pieces: int
    """How many rotations were merged into it. A compiler may have rounded each."""


def product(first: Pauli, second: Pauli) -> Pauli:
    phase = first[2] + second[2] + 2 * (first[1] & second[0]).bit_count()
    return first[0] ^ second[0], first[1] ^ second[1], phase & 3


def commute(first: Pauli | Rotation, second: Pauli | Rotation) -> bool:
    return not ((first[0] & second[1]) ^ (first[1] & second[0])).bit_count() & 1


class Frame:
    def __init__(self, wires: Iterable[int], variables: Variables, snap: float, budget: Budget) -> None:
        """What is within `snap` of a quarter turn is that turn and a slight rotation.

        A slight rotation cancels like any other, but is dropped where it keeps others from merging. What is dropped
        is added to `error`.
        """
        self.error = 0.0
        self.nearest = math.inf
        """The least that `snap` would have to be to change anything."""
        self.bit = {wire: index for index, wire in enumerate(sorted(wires))}
        budget.spend(len(self.bit) ** 2 / 100)
        self._cost = 1 + len(self.bit) / 1000
        self._x: dict[int, Pauli] = {wire: (1 << bit, 0, 0) for wire, bit in self.bit.items()}
        self._z: dict[int, Pauli] = {wire: (0, 1 << bit, 0) for wire, bit in self.bit.items()}
        self._start = self._x.copy(), self._z.copy()
        self._variables, self._snap, self._budget = variables, snap, budget
        self._list: dict[int, Rotation] = {}
        self._about: dict[tuple[int, int], list[int]] = {}
        self._count = 0

    @property
    def rotations(self) -> list[Rotation]:
        return list(self._list.values())

    def origin(self, word: Word) -> Pauli:
        """The operator that the frame turns into `word`."""
        return _spell(word, self._x, self._z)

    def plain(self, word: Word) -> Pauli:
        return _spell(word, *self._start)

    def apply(self, ops: Sequence[Op]) -> "Frame":
        self._budget.spend(8 * len(ops) * self._cost)
        rotate = self._rotate
        for op in ops:
            wire = op.wires[0]
            if type(op) is Turn:
                a, b = op.unitary
                mean, half = -cmath.phase(a), cmath.phase(1j * b)
                rotate(((wire, "Z"),), mean - half)
                rotate(((wire, "X"),), 2 * math.atan2(abs(b), abs(a)))
                rotate(((wire, "Z"),), mean + half)
            elif type(op) is Pair:
                for letter, angle in (("X", op.xx), ("Y", op.yy), ("Z", op.zz)):
                    if angle:
                        rotate(((wire, letter), (op.wires[1], letter)), -2 * angle)
            else:
                assert type(op) is Spin
                terms = added({}, op.angle.terms, op.sign)
                self.error += op.angle.rounding + EPSILON * op.angle.size
                rotate(((wire, "Z"),), terms.pop((), 0.0), terms, op.angle.size)
        return self

    def _rotate(self, word: Word, angle: float, terms: Terms = {}, size: float = 0.0) -> None:  # noqa: B006
        """Apply exp(-i angle word / 2). `terms` is never changed."""
        if not terms and abs(angle) < 1e-15:
            return
        x, z, phase = axis = _spell(word, self._x, self._z)
        sign = 1 if (phase - (x & z).bit_count()) & 3 == 0 else -1
        slight = not terms and self._is_clifford(angle)
        exact = slight and abs(math.remainder(angle, QUARTER)) <= NEGLIGIBLE
        pieces = 1
        if not exact and (earlier := self._take(x, z, slight=slight)):
            angle, pieces = angle + sign * earlier.angle, min(earlier.pieces + 1, MAX_PIECES)
            if earlier.terms:
                terms, size = added(terms, earlier.terms, sign), size + earlier.size
                self.error += EPSILON * size
        if terms and (reach := self._variables.reach(terms)) <= self._snap:
            self.error += reach / 2
            terms = {}
        if terms or not self._is_clifford(angle, pieces):
            self._put(Rotation(x, z, sign * angle, terms and added({}, terms, sign), size, pieces))
            return
        quarters = round(angle / QUARTER)
        self.error += EPSILON * abs(angle)
        if abs(rest := angle - quarters * QUARTER) > NEGLIGIBLE:
            self._put(Rotation(x, z, sign * rest, {}, 0.0, pieces))
        else:
            self.error += abs(rest) / 2
        if quarters := quarters & 3:
            factor = (0, 0, 2) if quarters == 2 else (x, z, axis[2] + quarters)
            for wire, letter in word:
                if letter != "X":
                    self._x[wire] = product(factor, self._x[wire])
                if letter != "Z":
                    self._z[wire] = product(factor, self._z[wire])

    def _put(self, rotation: Rotation) -> None:
        if len(self._list) * self._cost > MAX_ROTATIONS:
            raise UndecidedError("too many rotations are left to hold")
        self._count += 1
        self._list[self._count] = rotation
        self._about.setdefault((rotation.x, rotation.z), []).append(self._count)

    def _remove(self, place: int) -> Rotation:
        rotation = self._list.pop(place)
        places = self._about[rotation.x, rotation.z]
        places.pop() if places[-1] == place else places.remove(place)
        if not places:
            del self._about[rotation.x, rotation.z]
        return rotation

    def is_slight(self, rotation: Rotation) -> bool:
        return not rotation.terms and abs(rotation.angle) <= self._snap * rotation.pieces

    def _is_clifford(self, angle: float, pieces: int = 1) -> bool:
        distance = abs(math.remainder(angle, QUARTER)) / pieces
        if distance <= self._snap:
            return True
        if distance < self.nearest:
            self.nearest = distance
        return False

    def _take(self, x: int, z: int, *, slight: bool) -> Rotation | None:
        """Remove the last rotation about an operator, if it commutes with all that follow it or those are slight."""
        if not (places := self._about.get((x, z))):
            return None
        place, steps, blocked = places[-1], 0, False
        in_the_way = []
        for index, other in reversed(self._list.items()):
            if index == place:
                break
            if ((x & other[1]) ^ (z & other[0])).bit_count() & 1:
                if blocked := slight or not self.is_slight(other):
                    break
                in_the_way.append(index)
            steps += 1
        if steps > 8:
            self._budget.spend(steps / 5 * self._cost)
        if blocked:
            return None
        for index in in_the_way:
            self.error += abs(self._remove(index).angle) / 2
        return self._remove(place)


def _spell(word: Word, xs: dict[int, Pauli], zs: dict[int, Pauli]) -> Pauli:
    total = None
    for wire, letter in word:
        if letter == "Y":
            x, z, phase = product(xs[wire], zs[wire])
            factor = x, z, (phase + 1) & 3
        else:
            factor = zs[wire] if letter == "Z" else xs[wire]
        total = factor if total is None else product(total, factor)
    return total or (0, 0, 0)
