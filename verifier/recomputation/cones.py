"""Light cones: the operations of a unitary program that can affect a term."""

from collections import defaultdict
from collections.abc import Sequence

from provenance.circuits.answers import Word
from verifier.equivalence.program import Op, Pair, Turn

NEGLIGIBLE = 1e-13
"""An entry of a matrix this small counts as zero. A model's error allows that much for each operation."""


class Cones:
    """The cones of many words, in one pass. A set of words is a mask with bit k for word k.

    A diagonal gate joins a cone only where the term has stopped commuting with Z, so a layer of ZZ rotations widens
    the cone by one step, in whatever order it is written.
    """

    def __init__(self, ops: Sequence[Op], words: Sequence[Word]) -> None:
        inside: defaultdict[int, int] = defaultdict(int)
        tilted: defaultdict[int, int] = defaultdict(int)
        for index, word in enumerate(words):
            for wire, letter in word:
                inside[wire] |= 1 << index
                tilted[wire] |= (letter not in "Z01") << index
        self._ops: list[tuple[Op, int]] = []
        for op in reversed(ops):
            first, last = op.wires[0], op.wires[-1]
            if type(op) is Turn:
                mixes, diagonal = min(map(abs, op.unitary)) > NEGLIGIBLE, abs(op.unitary[1]) <= NEGLIGIBLE
            else:
                mixes = type(op) is Pair and bool(op.xx or op.yy)
                diagonal = not mixes
            if affected := (tilted[first] | tilted[last] if diagonal else inside[first] | inside[last]):
                self._ops.append((op, affected))
                for wire in op.wires:
                    inside[wire] |= affected
                    tilted[wire] |= affected if mixes else 0
        self._ops.reverse()
        self._inside = dict(inside)

    def wires(self, words: int) -> tuple[int, ...]:
        return tuple(wire for wire, mask in self._inside.items() if mask & words)

    def ops(self, words: int) -> list[Op]:
        return [op for op, mask in self._ops if mask & words]
