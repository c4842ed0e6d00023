"""Mid-circuit measurement, reset and feed-forward as unitary operations on more wires, so that they can cancel.

A measurement copies its wire to a new one, a reset swaps it for a new one, and a condition is computed into a new
one that controls the gates. Both circuits draw the new wires from one register, by what each is for.
"""

import cmath
import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from provenance.errors import UndecidedError
from verifier.equivalence.budget import Budget
from verifier.equivalence.conditions import ALWAYS, Condition, leaves, parity, value_of
from verifier.equivalence.lowering import AXES
from verifier.equivalence.merging import HADAMARD, Merger
from verifier.equivalence.program import IDENTITY, SU2, Control, Measure, Op, Pair, Program, Turn, pair_matrix, times

CX = np.eye(4, dtype=complex)[[0, 3, 2, 1]]
MAX_CONDITION_BITS = 10

Speller = Callable[[int, Sequence[Op]], tuple[Sequence[Op], float]]
"""For a flag and the gates under it, gates that do the same up to a phase, and how far they may be from that."""


class Deferral:
    def __init__(
        self, register: Callable[[Hashable], int], name: Callable[[int], int], budget: Budget, spell: Speller
    ) -> None:
        """`name` gives a wire of the program a number on which both circuits agree."""
        self._spell = spell
        self._register, self._name, self._budget = register, name, budget
        self._merger = Merger(budget, swaps=False)
        self._uses: Counter[Hashable] = Counter()
        self._records: dict[int, int] = {}
        self._flags: set[int] = set()
        self._now: dict[int, int] = {}

    def unitary(self, program: Program) -> Program:
        """On the named wires."""
        for op in program.ops:
            if isinstance(op, Control):
                self._control(op)
            elif not isinstance(op, Measure):
                self._merger.add(op, [self._wire(wire) for wire in op.wires])
            elif op.bit is None:
                self._now[op.wires[0]] = self._fresh("reset", self._name(op.wires[0]))
            else:
                self._records[op.bit] = self._fresh("bit", op.bit)
                self._merger.pair(self._wire(op.wires[0]), self._records[op.bit], CX)
        merged = self._merger.finish()
        reads = self._records | {bit: self._wire(wire) for bit, wire in program.reads.items()}
        return Program(merged.ops, {}, program.error + merged.error, reads)

    def _wire(self, wire: int) -> int:
        return self._now[wire] if wire in self._now else self._name(wire)

    def _fresh(self, *purpose: Hashable) -> int:
        self._uses[purpose] += 1
        return self._register((*purpose, self._uses[purpose]))

    def _control(self, op: Control) -> None:
        if op.loop or not all(isinstance(inner, Turn | Pair) for _, body in op.cases for inner in body):
            raise UndecidedError("rewriting handles only gates with no free parameters under a condition")
        tests = [test for test, _ in op.cases]
        for index, (_, body) in enumerate(op.cases):
            if not body:
                continue
            flag = self._flag(tests[: index + 1])
            named = [inner._replace(wires=tuple(map(self._wire, inner.wires))) for inner in body]  # type: ignore[arg-type]
            spelt, error = self._spell(flag, named)
            self._merger.error += error
            for inner in spelt:
                if isinstance(inner, Turn):
                    self._controlled(flag, inner.wires[0], inner.unitary)
                else:
                    assert isinstance(inner, Pair)
                    self._controlled_pair(flag, inner)

    def _controlled_pair(self, flag: int, pair: Pair) -> None:
        """Each of its three factors is a Z rotation of the wires' parity, in some basis."""
        first, second = pair.wires
        for angle, (there, back) in ((pair.xx, AXES["rx"]), (pair.yy, AXES["ry"]), (pair.zz, (IDENTITY, IDENTITY))):
            if angle:
                for wire in pair.wires:
                    self._merger.turn(wire, there)
                self._merger.pair(first, second, CX)
                self._controlled(flag, second, (cmath.exp(1j * angle), 0j))
                self._merger.pair(first, second, CX)
                for wire in pair.wires:
                    self._merger.turn(wire, back)

    def _flag(self, tests: Sequence[Condition]) -> int:
        """A wire that is one just where the last test is the first to hold."""
        weights = self._spectrum(tests)
        match weights:
            case ((), 0.5), ((record,), -0.5):
                return record
        if (flag := self._register(weights)) not in self._flags:
            self._flags.add(flag)
            self._merger.turn(flag, HADAMARD)
            for records, weight in weights:  # together, a half turn about X where the condition holds
                for wire in records:
                    self._merger.pair(wire, flag, CX)
                self._merger.turn(flag, (cmath.exp(-0.5j * math.pi * weight), 0j))
                for wire in records:
                    self._merger.pair(wire, flag, CX)
            self._merger.turn(flag, HADAMARD)
        return flag

    def _spectrum(self, tests: Sequence[Condition]) -> tuple[tuple[tuple[int, ...], float], ...]:
        """The flag as a weighted sum of products of the records' signs: its Walsh transform."""

        def holds(record: int) -> bool:
            return bool(value_of(tests[-1], record)) and not any(value_of(test, record) for test in tests[:-1])

        read = [bit for test in tests for bit in leaves(test)]
        self._budget.spend(3 * len(read))
        if list(tests[1:]) in ([], [ALWAYS]) and (odd := parity(tests[0])):
            records = tuple(self._records[bit] for bit in sorted(odd) if bit in self._records)
            return ((), 0.5), (records, holds(0) - 0.5)
        bits = sorted(bit for bit in set(read) if bit is not None and bit in self._records)
        if len(bits) > MAX_CONDITION_BITS:
            raise UndecidedError(f"rewriting handles parities, and other conditions on up to {MAX_CONDITION_BITS} bits")
        self._budget.spend(3 * len(read) << len(bits))
        subsets: list[tuple[int, ...]] = [()]
        for bit in bits:
            subsets += [(*subset, bit) for subset in subsets]
        weights = np.array([holds(sum(1 << bit for bit in subset)) for subset in subsets], float)
        for _ in bits:
            low, high = weights.reshape(-1, 2).T
            weights = np.concatenate([low + high, low - high]) / 2
        terms = zip(subsets, weights.tolist(), strict=True)
        return tuple((tuple(self._records[bit] for bit in subset), weight) for subset, weight in terms if weight)

    def _controlled(self, flag: int, wire: int, unitary: SU2) -> None:
        """Up to a phase on the flag, which is classical. The gate is a Z rotation in the basis of its axis."""
        a, b = unitary
        half = math.atan2(math.hypot(a.imag, abs(b)), a.real)
        tilt = math.atan2(abs(b), -a.imag)
        basis: SU2 = math.cos(tilt / 2), cmath.rect(math.sin(tilt / 2), cmath.phase(1j * b))
        self._merger.turn(wire, (basis[0], -basis[1]))
        self._merger.pair(flag, wire, pair_matrix(0, 0, half / 2))
        self._merger.turn(wire, times(basis, (cmath.exp(-0.5j * half), 0j)))
