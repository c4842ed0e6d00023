"""Statevector simulation of a program, with one branch for each way its measurements can fall."""

from collections.abc import Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np

from provenance.circuits.fusion import Plan, fuse
from provenance.circuits.gates import Complexes, Gate
from provenance.circuits.statevector import evolve
from provenance.errors import UndecidedError
from provenance.format.arrays import Floats
from verifier.equivalence.budget import Budget
from verifier.equivalence.conditions import leaves, value_of
from verifier.equivalence.polynomials import evaluate
from verifier.equivalence.program import Control, Measure, Op, Pair, Program, Spin, Turn, pair_matrix, turn_matrix

MAX_AMPLITUDES = 2**23
"""Of all branches together: 128 MB."""
MAX_TURNS = 2000
UNLIKELY = 1e-20


class Branch(NamedTuple):
    record: int
    """Bit k is classical bit k."""
    states: Complexes
    """One for each row. Its squared norm is the probability of the branch."""


class Simulation:
    def __init__(self, program: Program, wires: Sequence[int], rows: Floats, budget: Budget) -> None:
        """Bit k of a state's index is `wires[k]`."""
        self.error = 0.0
        self._program, self._wires, self._rows, self._budget = program, wires, rows, budget
        self._size = len(rows) << len(wires)
        self._alive, self._top_bit = 1, 0
        self._plans: dict[int, Plan] = {}

    def run(self, start: Complexes | None = None) -> list[Branch]:
        """By default from zeros, which is quicker."""
        ops = self._program.ops
        if start is None:
            first = list(takewhile(lambda op: not isinstance(op, Measure | Control), ops))
            plan, ops = self._fuse(first, from_zero=True), ops[len(first) :]
            self._pay(plan, len(first), 1)
            start = np.broadcast_to(evolve(plan), (len(self._rows), 1 << len(self._wires)))
        return self._run(ops, [Branch(0, start)])

    def _run(self, ops: Sequence[Op], branches: list[Branch]) -> list[Branch]:
        self._budget.spend(1 + len(ops) / 4)
        for kind, group in groupby(ops if branches else (), lambda op: isinstance(op, Measure | Control)):
            if not kind:
                self._evolve(list(group), branches)
                continue
            for op in group:
                if isinstance(op, Measure):
                    branches = self._measure(op, branches)
                elif isinstance(op, Control):
                    branches = self._control(op, branches)
        return branches

    def _evolve(self, ops: list[Op], branches: list[Branch]) -> None:
        if (plan := self._plans.get(id(ops[0]))) is None:
            plan = self._plans[id(ops[0])] = self._fuse(ops, from_zero=False)
        self._pay(plan, len(ops), len(branches))
        for index, (record, states) in enumerate(branches):
            branches[index] = Branch(record, evolve(plan, states))

    def _fuse(self, ops: list[Op], *, from_zero: bool) -> Plan:
        nodes = sum(op.angle.weight for op in ops if isinstance(op, Spin))
        self._budget.spend(15 * len(ops) + nodes * (2 + len(self._rows) / 20))
        return fuse(map(self._gate, ops), self._wires, from_zero=from_zero)

    def _pay(self, plan: Plan, ops: int, branches: int) -> None:
        passes = 3 + 1.5 * plan.passes
        self._budget.spend(branches * (passes * (20 + self._size / 200 + len(self._rows)) + 15 * ops))

    def _gate(self, op: Op) -> Gate:
        if isinstance(op, Spin):
            return Gate("phase", op.wires, op.sign * evaluate(op.angle.tree, self._rows))
        if isinstance(op, Pair):
            if op.xx or op.yy:
                return Gate("matrix", op.wires, pair_matrix(op.xx, op.yy, op.zz)[None])
            return Gate("phase", op.wires, np.array([-2 * op.zz]))
        assert isinstance(op, Turn)
        if abs(op.unitary[1]) < 1e-15:
            return Gate("phase", op.wires, np.array([-2 * np.angle(op.unitary[0])]))
        return Gate("matrix", op.wires, turn_matrix(op.unitary)[None])

    def _measure(self, op: Measure, branches: list[Branch]) -> list[Branch]:
        self._budget.spend(len(branches) * (40 + self._size / 50))
        self._top_bit = max(self._top_bit, op.bit or 0)
        split = []
        while branches:
            record, states = branches.pop()
            self._alive -= 1
            halves = states.reshape(len(states), -1, 2, 1 << self._wires.index(op.wires[0]))
            for value in (0, 1):
                chance = float(np.square(np.abs(halves[:, :, value])).sum(axis=(1, 2)).max())
                if chance < UNLIKELY:
                    self.error += chance**0.5
                    continue
                self._alive += 1
                if self._alive * (self._size + 64 + self._top_bit // 64) > MAX_AMPLITUDES:
                    raise UndecidedError("the measurements have too many outcomes to follow")
                kept = np.zeros_like(halves)
                kept[:, :, 0 if op.bit is None else value] = halves[:, :, value]
                written = record if op.bit is None else record & ~(1 << op.bit) | value << op.bit
                split.append(Branch(written, kept.reshape(states.shape)))
        return split

    def _control(self, op: Control, waiting: list[Branch]) -> list[Branch]:
        done: list[Branch] = []
        for _ in range(MAX_TURNS):
            ran = []
            for test, body in op.cases:
                self._budget.spend(len(waiting) * 2 * (1 + len(leaves(test))))
                taken: list[Branch] = []
                passed: list[Branch] = []
                while waiting:
                    (taken if value_of(test, waiting[-1].record) else passed).append(waiting.pop())
                waiting = passed
                ran += self._run(body, taken)
            done += waiting
            if not (op.loop and ran):
                return done + ran
            self.error += self._program.error
            waiting = ran
        raise UndecidedError(f"a loop may still be running after {MAX_TURNS:,} turns")
