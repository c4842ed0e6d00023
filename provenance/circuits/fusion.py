"""Planning a simulation: from gates to the fewest passes over a state.

A CX costs nothing, as it only changes where each amplitude is looked for. A run of phases is one diagonal, however
long it is. Other gates are fused into blocks of a few qubits. And a circuit that starts from zeros is simulated as
two halves, each about the square root of its size, for as long as few gates join them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from provenance.circuits.gates import Complexes, Gate

BLOCK = 4
"""The qubits of a block. A wider one costs more in arithmetic than it saves in passes."""
DEEP = 14
"""From this width, a pass costs more than searching for a block that spans several layers, and multiplying it out."""
HALVED = 11
"""From this width, a circuit starts as two halves."""
MAX_CUTS = 6
TILE = 14
"""A block is applied to 2**TILE amplitudes at a time, which stay in the cache."""

IDENTITY = np.eye(2, dtype=complex)[None]
BOTH = np.array([[[1, 0], [1, 0]]], complex)
"""Takes |0> to |0> + |1>."""
LOCAL, WIDE, RUN = range(3)
"""The parts of a layer: one-qubit matrices, wider ones, then phases and CX gates."""


class Block(NamedTuple):
    """Reorders the amplitudes, then applies gates to the `size` bits from `lowest`, which the gates number from 0."""

    sources: tuple[int, ...]
    """For each bit of the new index, the bits of the old index that it flips."""
    gates: Sequence[Gate] = ()
    lowest: int = 0
    size: int = 0


Phases = dict[int, Complexes]
"""For each mask, the factor where the index has even parity. In a sum of angles, a huge one would swallow the rest."""


class Halves(NamedTuple):
    """A state that is a sum of 2**cuts products. The top `cuts` bits of each half number the terms."""

    low: "Plan"
    high: "Plan"
    cuts: int


@dataclass(frozen=True)
class Plan:
    width: int
    rows: int
    """One, if no gate varies."""
    start: Halves | list[Complexes] | None
    """Two halves, a matrix for each qubit's |0>, or None if the state will be given."""
    steps: list[Block | Phases]

    @property
    def gates(self) -> int:
        """The factors that are multiplied out for each batch of states."""
        own = sum(len(step.gates if isinstance(step, Block) else step) for step in self.steps)
        return own + (self.start.low.gates + self.start.high.gates if isinstance(self.start, Halves) else 0)

    @property
    def passes(self) -> float:
        """Its cost, in passes over a state."""
        if not isinstance(self.start, Halves):
            return 1 + len(self.steps)
        halves = sum(half.passes * 2.0 ** (half.width - self.width) for half in (self.start.low, self.start.high))
        return 1 + len(self.steps) + halves + 2.0 ** (self.start.cuts - BLOCK)


def fuse(gates: Iterable[Gate], qubits: Sequence[int], *, from_zero: bool, ordered: bool = True) -> Plan:
    """Bit k of a state's index is `qubits[k]`. If not `ordered`, states end in some order that all of them share."""
    width, bit = len(qubits), {qubit: k for k, qubit in enumerate(qubits)}
    levels = _levels(_merged(gates, bit), width)
    rows = max((len(gate.value) for _, gate in levels), default=1)
    if from_zero and width >= HALVED:
        halves, order, rest = _halved(levels, width)
        return Plan(width, rows, halves, _steps(_levels(rest, width), order, ordered))
    if from_zero:
        return _from_product(levels, width, rows, ordered)
    return Plan(width, rows, None, _steps(levels, range(width), ordered))


Levels = list[tuple[int, Gate]]


def _from_product(levels: Levels, width: int, rows: int, ordered: bool) -> Plan:
    first = {gate.qubits[0]: gate.value for level, gate in levels if not level}
    start = [first.get(wire, IDENTITY) for wire in range(width)]
    return Plan(width, rows, start, _steps(levels[len(first) :], range(width), ordered))


def _merged(gates: Iterable[Gate], bit: dict[int, int]) -> Iterator[Gate]:
    """On bits, with each stretch of one-qubit gates as one matrix, unless all are phases."""
    waiting: dict[int, list[Gate]] = {}

    def release(wire: int) -> list[Gate]:
        stretch = waiting.pop(wire)
        if all(gate.kind == "phase" for gate in stretch):
            return [Gate("phase", (wire,), gate.value) for gate in stretch]
        matrix = matrix_of(stretch[0])
        for gate in stretch[1:]:
            later = matrix_of(gate)
            matrix = later[:, :, :1] * matrix[:, :1] + later[:, :, 1:] * matrix[:, 1:]
        return [Gate("matrix", (wire,), matrix)]

    for gate in gates:
        if len(gate.qubits) == 1:
            waiting.setdefault(bit[gate.qubits[0]], []).append(gate)
            continue
        wires = tuple([bit[qubit] for qubit in gate.qubits])
        for wire in wires:
            if wire in waiting:
                yield from release(wire)
        yield Gate(gate.kind, wires, gate.value)
    for wire in list(waiting):
        yield from release(wire)


_EXPONENTS = {1: np.array([[-0.5j], [0.5j]]), 2: np.array([[-0.5j], [0.5j], [0.5j], [-0.5j]])}
_UNITS = {1: IDENTITY, 2: np.eye(4)}
_CX = np.eye(4, dtype=complex)[None, [0, 3, 2, 1]]


def matrix_of(gate: Gate) -> Complexes:
    if gate.kind == "phase":
        size = len(gate.qubits)
        diagonal: Complexes = np.exp(gate.value[:, None, None] * _EXPONENTS[size]) * _UNITS[size]
        return diagonal
    return _CX if gate.kind == "cx" else gate.value


def _levels(gates: Iterable[Gate], width: int) -> Levels:
    """Each gate in the earliest layer that can take it, in order of 3 x layer + part."""
    reached, found = [0] * width, []
    for gate in gates:
        part = RUN if gate.kind != "matrix" else LOCAL if len(gate.qubits) == 1 else WIDE
        level = max([reached[wire] for wire in gate.qubits])
        level += (part - level) % 3
        for wire in gate.qubits:
            reached[wire] = level
        found.append((level, gate))
    return sorted(found, key=lambda entry: entry[0])


def _needed(gates: Sequence[Gate]) -> list[bool]:
    """Which gates are matrices or come before one. The others may as well join the next run."""
    live: set[int] = set()
    needed = []
    for gate in reversed(gates):
        needed.append(gate.kind == "matrix" or not live.isdisjoint(gate.qubits))
        if needed[-1]:
            live.update(gate.qubits)
    return needed[::-1]


def _sides(levels: Levels, width: int) -> tuple[list[int], list[int]]:
    """Two sets of wires, such that the earliest gates stay within one."""
    groups = [frozenset([wire]) for wire in range(width)]
    for wires in dict.fromkeys(gate.qubits for level, gate in levels if level % 3 != LOCAL):
        if len(union := frozenset().union(*(groups[wire] for wire in wires))) <= (width + 1) // 2:
            for wire in union:
                groups[wire] = union
    sides: tuple[list[int], list[int]] = [], []
    for group in sorted(dict.fromkeys(groups), key=len, reverse=True):
        min(sides, key=len).extend(group)
    low, high = sorted(map(sorted, sides))
    return low, high


def _halved(levels: Levels, width: int) -> tuple[Halves, list[int], list[Gate]]:
    """The start of a circuit as two halves, the wire on each bit of their product, and the gates that are left.

    A CX or a phase across the halves is a sum over the value of its first wire. So one half copies that value to
    a new wire, and the other applies the gate from a new wire that takes both values.
    """
    sides = _sides(levels, width)
    place = {wire: (side, at) for side, wires in enumerate(sides) for at, wire in enumerate(wires)}
    across = {gate.qubits for _, gate in levels if len({place[wire][0] for wire in gate.qubits}) > 1}
    crossings = Counter(level for level, gate in levels if gate.qubits in across)
    room, stopped = min(MAX_CUTS, min(map(len, sides)) - 3), set[int]()
    early: list[Gate] = []
    rest: list[Gate] = []
    for level, entries in groupby(levels, lambda entry: entry[0]):
        room -= crossings[level]  # cutting only a part of a run would save no pass
        for _, gate in entries:
            if stopped.isdisjoint(gate.qubits) and (gate.qubits not in across or (level % 3 == RUN and room >= 0)):
                early.append(gate)
            else:
                stopped.update(gate.qubits)
                rest.append(gate)
    if rest:
        needed = _needed(early)
        rest = [gate for gate, kept in zip(early, needed, strict=True) if not kept] + rest
        early = [gate for gate, kept in zip(early, needed, strict=True) if kept]
    parts: tuple[list[Gate], list[Gate]] = [], []
    cuts = 0
    for gate in early:
        side, wires = place[gate.qubits[0]][0], tuple([place[wire][1] for wire in gate.qubits])
        if gate.qubits in across:
            copy, both = len(sides[side]) + cuts, len(sides[1 - side]) + cuts
            parts[side].append(Gate("cx", (wires[0], copy), np.zeros(1)))
            parts[1 - side].extend([Gate("matrix", (both,), BOTH), Gate(gate.kind, (both, wires[1]), gate.value)])
            cuts += 1
        else:
            parts[side].append(Gate(gate.kind, wires, gate.value))
    rows = max((len(gate.value) for gate in early), default=1)
    low, high = (
        _from_product(_levels(part, len(wires) + cuts), len(wires) + cuts, rows, ordered=True)
        for part, wires in zip(parts, sides, strict=True)
    )
    return Halves(low, high, cuts), sides[0] + sides[1], rest


class _Frame:
    """Where the amplitudes lie: a linear map between the values of the wires and the bits of an index."""

    def __init__(self, order: Sequence[int]) -> None:
        self.parities = [0] * len(order)
        """For each wire, the bits of the index whose parity it holds."""
        for at, wire in enumerate(order):
            self.parities[wire] = 1 << at
        self.sources = self.parities.copy()
        """The inverse: for each wire, the bits of the index that it flips."""

    def run(self, gates: Iterable[Gate]) -> Phases:
        phases: Phases = {}
        for gate in gates:
            first, last = gate.qubits[0], gate.qubits[-1]
            if gate.kind == "cx":
                self.parities[last] ^= self.parities[first]
                self.sources[first] ^= self.sources[last]
            else:
                mask = self.parities[first] if first == last else self.parities[first] ^ self.parities[last]
                factor = np.exp(-0.5j * gate.value)
                phases[mask] = phases[mask] * factor if mask in phases else factor
        return phases


def _steps(levels: Levels, order: Sequence[int], ordered: bool) -> list[Block | Phases]:
    width, frame = len(order), _Frame(order)
    steps: list[Block | Phases] = []
    groups = list(_layer_groups(levels))
    if width >= DEEP and any(not is_run for is_run, _ in groups):
        groups = min(groups, list(_deep_groups(levels, width)), key=_cost)
    for is_run, gates in groups:
        if is_run:
            steps += filter(None, [frame.run(gates)])
            continue
        wires = {wire: at for at, wire in enumerate(dict.fromkeys(wire for gate in gates for wire in gate.qubits))}
        others = sorted((wire for wire in range(width) if wire not in wires), key=frame.sources.__getitem__)
        lowest = min(len(others), max(0, TILE - len(wires)))
        order = [*others[:lowest], *wires, *others[lowest:]]
        inside = [Gate(gate.kind, tuple([wires[wire] for wire in gate.qubits]), gate.value) for gate in gates]
        steps.append(Block(tuple([frame.sources[wire] for wire in order]), inside, lowest, len(wires)))
        frame = _Frame(order)
    if ordered and frame.sources != [1 << wire for wire in range(width)]:
        steps.append(Block(tuple(frame.sources), lowest=min(width, TILE)))
    return steps


def _cost(groups: list[tuple[bool, list[Gate]]]) -> int:
    """A block takes about twice as long as a diagonal."""
    return sum(any(gate.kind == "phase" for gate in gates) if is_run else 2 for is_run, gates in groups)


def _layer_groups(levels: Levels) -> Iterator[tuple[bool, list[Gate]]]:
    """Runs, wide matrices one by one, and one-qubit matrices in equal blocks."""
    for level, entries in groupby(levels, lambda entry: entry[0]):
        gates = [gate for _, gate in entries]
        count = {LOCAL: -(-len(gates) // BLOCK), WIDE: len(gates), RUN: 1}[level % 3]
        for at in range(count):
            yield level % 3 == RUN, gates[at * len(gates) // count : (at + 1) * len(gates) // count]


def _deep_groups(levels: Levels, width: int) -> Iterator[tuple[bool, list[Gate]]]:
    """Runs that are worth a pass, and blocks that grow from the earliest gate left."""
    pending = _Pending([gate for _, gate in levels], width)
    for level, entries in groupby(range(len(levels)), lambda index: levels[index][0]):
        indices = [index for index in entries if not pending.done[index]]
        phases = sum(levels[index][1].kind == "phase" for index in indices)
        if level % 3 != RUN or 0 < phases < BLOCK:
            for at, index in enumerate(indices):
                if not pending.done[index] and (block := pending.block(index, indices[at + 1 : at + 1 + 2 * width])):
                    yield False, block
                if not pending.done[index]:
                    break
        if run := pending.take([index for index in indices if not pending.done[index]]):
            yield True, run


class _Pending:
    """The gates that are left, as a queue on each wire."""

    def __init__(self, gates: list[Gate], width: int) -> None:
        self.done = [False] * len(gates)
        self._gates, self._heads = gates, [0] * width
        self._queues: list[list[int]] = [[] for _ in range(width)]
        for index, gate in enumerate(gates):
            for wire in gate.qubits:
                self._queues[wire].append(index)

    def take(self, indices: list[int]) -> list[Gate]:
        for index in indices:
            self.done[index] = True
            for wire in self._gates[index].qubits:
                self._heads[wire] += 1
        return [self._gates[index] for index in indices]

    def block(self, seed: int, later: Sequence[int]) -> list[Gate]:
        """Grown from `seed` by wires that let its own go further, and failing that by those of `later` gates."""
        heads, found = self._reach({}, self._gates[seed].qubits)
        spare = (self._gates[index].qubits for index in later if not self.done[index])
        while len(heads) < BLOCK:
            for wire, wires in self._neighbours(heads):
                if len(heads.keys() | wires) <= BLOCK and (grown := self._reach(heads, wires))[0][wire] > heads[wire]:
                    break
            else:
                if not (more := next((w for w in spare if len(heads) < len(heads.keys() | w) <= BLOCK), None)):
                    break
                grown = self._reach(heads, more)
            heads, found = grown[0], found + grown[1]
        needed = _needed([self._gates[index] for index in found])
        return self.take([index for index, kept in zip(found, needed, strict=True) if kept])

    def _neighbours(self, heads: dict[int, int]) -> Iterator[tuple[int, set[int]]]:
        """For each wire, those of its next gate, with any that the gates just before that one may need."""
        for wire, head in heads.items():
            for index in self._queues[wire][head : head + 1]:
                wires = set(self._gates[index].qubits)
                for other in wires - heads.keys():
                    before = self._queues[other][self._heads[other] : self._heads[other] + 3]
                    wires.update(*(self._gates[earlier].qubits for earlier in before if earlier < index))
                yield wire, wires

    def _reach(self, heads: dict[int, int], wires: Iterable[int]) -> tuple[dict[int, int], list[int]]:
        """How far each queue gets with these wires added, and the gates on the way."""
        heads = {wire: self._heads[wire] for wire in wires} | heads
        found, waiting = [], list(heads)
        while waiting:
            wire = waiting.pop()
            if heads[wire] < len(self._queues[wire]):
                on = self._gates[index := self._queues[wire][heads[wire]]].qubits
                if len(on) == 1 or all(other in heads and self._queues[other][heads[other]] == index for other in on):
                    found.append(index)
                    waiting += on
                    for other in on:
                        heads[other] += 1
        return heads, found
