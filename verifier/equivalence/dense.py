"""Comparing two programs by simulating the wires that they use."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.circuits.gates import Complexes
from provenance.errors import UndecidedError
from provenance.format.arrays import Floats
from verifier.equivalence.branches import MAX_AMPLITUDES, Branch, Simulation
from verifier.equivalence.budget import Budget
from verifier.equivalence.observables import Sum, weight
from verifier.equivalence.probes import MARGIN, Probes
from verifier.equivalence.program import Program
from verifier.equivalence.question import Question
from verifier.equivalence.result import Gap, Witness

MAX_WIRES = 22
MAX_CHOI_WIRES = 18
BATCH = 2**16
"""Amplitudes that are evolved together."""
BATCH_ANGLES = 2**21


class Side(NamedTuple):
    program: Program
    wires: list[int]
    """Begins with the wires that carry the reference's qubits at the end, where the relation has any."""
    inputs: list[int]
    """The wires that those qubits start on."""


class Found(NamedTuple):
    """A difference for each row, and a witness of the largest."""

    gaps: Floats
    witness: Witness


def sides(question: Question) -> tuple[Side, Side]:
    reference, candidate, carried = question.reference, question.candidate, question.carried()
    ends, starts = question.ends, question.starts
    outputs = [] if question.view in ("bits", "kernel") else [ends[wire] for wire in carried]
    inputs = [starts[wire] for wire in carried] if question.view == "unitary" else []
    read = [wire for _, total in question.observables for word in total for wire, _ in word]
    wires = list(dict.fromkeys([*outputs, *sorted(candidate.active.union(inputs, read))]))
    return Side(reference, carried, carried if question.view == "unitary" else []), Side(candidate, wires, inputs)


def simulate(question: Question, probes: Probes, budget: Budget) -> Iterator[Gap]:
    """Yields a witness as soon as a batch has one, and a bound once all rows are done."""
    pair = sides(question)
    if (width := max(len(side.wires) for side in pair)) > MAX_WIRES:
        raise UndecidedError(f"{width} qubits are too many to simulate")
    dynamic = any(side.program.dynamic for side in pair)
    length = max(1, *(len(side.program.ops) for side in pair))
    size = 1 if dynamic else max(1, min(BATCH >> width, BATCH_ANGLES // length))
    if question.view == "kernel":
        yield from _kernels(question, pair, probes, size, budget)
        return
    worst, sampled = 0.0, bool(question.variables.count)
    for first in range(0, len(probes.rows), size):
        rows = probes.rows[first : first + size]
        inputs = probes.inputs[np.arange(first, first + len(rows)) % probes.points]
        starts = [_product(side, inputs[:, pair[0].inputs]) for side in pair]
        (ours, theirs), error = _run(question, pair, rows, starts, budget)
        if question.view == "bits":
            gaps, witness = _distributions(pair, ours, theirs, budget)
        elif question.view == "observables":
            gaps, witness = _expectations(question, pair, ours, theirs, budget)
        else:
            gaps, witness = _states(ours, theirs, budget)
        if not np.isfinite(gaps).all():
            raise UndecidedError("an angle is not a finite number on some row")
        row = int(gaps.argmax())
        prepare = tuple(map(tuple, inputs[row].tolist())) if question.view == "unitary" else ()
        witness = replace(witness, prepare=prepare, **question.values(rows[row : row + 1]))  # type: ignore[arg-type]
        yield Gap("simulation", math.inf, True, float(gaps[row]) - error, witness)
        worst = max(worst, float(gaps[row]) * (MARGIN if sampled else 1) + error)
    if question.view != "unitary":
        yield Gap("probes" if sampled else "simulation", worst, not sampled)
    elif sampled or width + len(pair[0].wires) > MAX_CHOI_WIRES:
        # What differs on one basis state alone shows in a probe at that state's amplitude.
        seen = (worst - error) * (1 if sampled else MARGIN)
        yield Gap("probes", seen * 2 ** (len(pair[0].wires) / 2) + error)
    else:
        yield _choi(question, pair, probes.rows[:1], budget)


def _run(
    question: Question, pair: Sequence[Side], rows: Floats, starts: Sequence[Complexes], budget: Budget
) -> tuple[list[list[Branch]], float]:
    simulations = [Simulation(side.program, side.wires, rows, budget) for side in pair]
    with np.errstate(all="ignore"):
        results = [simulation.run(start) for simulation, start in zip(simulations, starts, strict=True)]
    return results, question.gain * (question.error + sum(simulation.error for simulation in simulations))


def _product(side: Side, inputs: Floats) -> Complexes:
    states = np.ones((len(inputs), 1), complex)
    for wire in side.wires:
        theta, phi = inputs[:, side.inputs.index(wire)].T if wire in side.inputs else np.zeros((2, len(inputs)))
        factors = np.cos(theta / 2), np.exp(1j * phi) * np.sin(theta / 2)
        states = np.concatenate([states * factor[:, None] for factor in factors], axis=1)
    return states


def _spread(weights: Sequence[int], dtype: Any = np.int64) -> NDArray[Any]:
    """For each index, the sum of the weights of its set bits."""
    sums = np.zeros(1, dtype)
    for value in weights:
        sums = np.concatenate([sums, sums + value])
    return sums


def _distributions(pair: Sequence[Side], ours: list[Branch], theirs: list[Branch], budget: Budget) -> Found:
    """Total variation distance. An outcome is packed into one integer, over the bits that anything writes."""
    written = 0
    for side, branches in zip(pair, (ours, theirs), strict=True):
        for mask in [*(1 << bit for bit in side.program.reads), *(branch.record for branch in branches)]:
            written |= mask
    bits = [bit for bit, digit in enumerate(f"{written:b}"[::-1]) if digit == "1"]
    dtype = np.int64 if len(bits) < 63 else object
    keys, chances = [], []
    for side, branches in zip(pair, (ours, theirs), strict=True):
        budget.spend(
            len(branches) * (20 + len(bits) + branches[0].states.size * (0.2 if len(bits) < 63 else len(bits) / 8))
        )
        reads, weights = side.program.reads, dict.fromkeys(side.wires, 0)
        for place, bit in enumerate(bits):
            if bit in reads:
                weights[reads[bit]] += 1 << place
        final = _spread(list(weights.values()), dtype)
        for record, states in branches:
            keys.append(final + sum(1 << p for p, bit in enumerate(bits) if record >> bit & 1 and bit not in reads))
            chances.append(states.real**2 + states.imag**2)
    outcomes, slots = np.unique(np.concatenate(keys), return_inverse=True)
    table, split = np.concatenate(chances, axis=1), len(ours) * ours[0].states.shape[1]
    first, second = (
        np.stack([np.bincount(slots[part], row[part], len(outcomes)) for row in table])
        for part in (slice(split), slice(split, None))
    )
    gaps = np.abs(first - second).sum(axis=1) / 2
    row = gaps.argmax()
    slot = np.abs(first[row] - second[row]).argmax()
    outcome = sum(1 << bit for place, bit in enumerate(bits) if int(outcomes[slot]) >> place & 1)
    text = f"{outcome:0{written.bit_length()}b}"
    return Found(gaps, Witness("probability", float(first[row, slot]), float(second[row, slot]), bits=text))


def _expectations(
    question: Question, pair: Sequence[Side], ours: list[Branch], theirs: list[Branch], budget: Budget
) -> Found:
    def value(total: Sum, side: Side, branches: list[Branch]) -> Floats:
        budget.spend(len(total) * len(branches) * (30 + branches[0].states.size / 30))
        index, result = np.arange(1 << len(side.wires)), np.zeros(len(branches[0].states))
        for word, coefficient in total.items():
            x, z = (sum(1 << side.wires.index(w) for w, letter in word if letter != other) for other in "ZX")
            signs = np.where(np.bitwise_count(index & z) & 1, -1, 1) * 1j ** ((x & z).bit_count() % 4)
            result += coefficient * sum(np.vecdot(s[:, index ^ x], s * signs).real for _, s in branches)
        return result

    first = np.stack([value(total, pair[0], ours) for total, _ in question.observables], axis=1)
    second = np.stack([value(total, pair[1], theirs) for _, total in question.observables], axis=1)
    gaps = np.abs(first - second) / [weight(total) for total, _ in question.observables]
    place = np.unravel_index(gaps.argmax(), gaps.shape)
    witness = Witness("expectation", float(first[place]), float(second[place]), index=int(place[1]))
    return Found(gaps.max(axis=1), witness)


def _states(ours: list[Branch], theirs: list[Branch], budget: Budget) -> Found:
    """The Bures distance, which for pure states is |a - b| up to phase. Wires that the reference lacks are zero."""
    count, size = theirs[0].states.shape
    if len(ours) * count * size > MAX_AMPLITUDES:
        raise UndecidedError("the final states are too mixed to compare")
    groups: dict[int, tuple[list[Complexes], list[Complexes]]] = defaultdict(lambda: ([], []))
    for place, branches in enumerate((ours, theirs)):
        for record, states in branches:
            groups[record][place].append(np.pad(states, [(0, 0), (0, size - states.shape[1])])[:, None])
    squares, nothing = np.zeros(count), np.zeros((count, 1, size), complex)
    for group in groups.values():
        few, many = sorted((np.concatenate(parts or [nothing], axis=1) for parts in group), key=np.size)
        budget.spend(100 + many.size * few.shape[1] / 50)
        if few.shape[1] * many.shape[1] * count > MAX_AMPLITUDES:
            raise UndecidedError("the final states are too mixed to compare")
        if not np.isfinite(overlaps := many @ few.conj().transpose(0, 2, 1)).all():
            raise UndecidedError("an angle is not a finite number on some row")
        left, _, right = np.linalg.svd(overlaps, full_matrices=False)
        squares += np.square(np.abs(many - left @ right @ few)).sum(axis=(1, 2))
    return Found(np.sqrt(squares), Witness("fidelity", 1.0, float(1 - squares.max() / 2) ** 2))


def _choi(question: Question, pair: Sequence[Side], rows: Floats, budget: Budget) -> Gap:
    """Every input at once: each qubit starts entangled with a partner that nothing touches."""
    count = len(pair[0].wires)
    partners = list(range(-count, 0))
    pair = [side._replace(wires=partners + side.wires) for side in pair]
    starts = []
    for side in pair:
        start = np.zeros((1, 1 << len(side.wires)), complex)
        start[0, _spread([1 << k | 1 << side.wires.index(wire) for k, wire in enumerate(side.inputs)])] = 1
        starts.append(start)
    (ours, theirs), error = _run(question, pair, rows, starts, budget)
    # The start is not normalised, which makes this a Frobenius norm: at least the operator norm.
    return Gap("simulation", float(_states(ours, theirs, budget).gaps[0]) + error, proof=True)


def _kernels(question: Question, pair: Sequence[Side], probes: Probes, size: int, budget: Budget) -> Iterator[Gap]:
    """The points among themselves first, since they are few. Then every pair of rows."""
    worst = 0.0
    for rows in (probes.rows[: probes.points], probes.rows)[: 1 + (len(probes.rows) > probes.points)]:
        amplitudes = len(rows) * sum(1 << len(side.wires) for side in pair)
        if amplitudes > 4 * MAX_AMPLITUDES:
            raise UndecidedError(f"the states of {len(rows):,} rows are too large to hold")
        budget.spend(len(rows) * (amplitudes / 4000 + len(rows) / 40))
        held = [np.empty((len(rows), 1 << len(side.wires)), complex) for side in pair]
        for first in range(0, len(rows), size):
            batch = rows[first : first + size]
            starts = [_product(side, np.zeros((len(batch), 0, 2))) for side in pair]
            results, error = _run(question, pair, batch, starts, budget)
            for states, ((_, evolved),) in zip(held, results, strict=True):
                states[first : first + size] = evolved
        for first in range(0, len(rows), 64):
            ours, theirs = (np.square(np.abs(s[first : first + 64].conj() @ s[first:].T)) for s in held)
            if not np.isfinite(gaps := np.abs(ours - theirs)).all():
                raise UndecidedError("an angle is not a finite number on some row")
            i, j = np.unravel_index(gaps.argmax(), gaps.shape)
            values = question.values(rows[[first + i, first + j]])
            witness = Witness("kernel", float(ours[i, j]), float(theirs[i, j]), **values)  # type: ignore[arg-type]
            yield Gap("simulation", math.inf, True, float(gaps[i, j]) - error, witness)
            worst = max(worst, MARGIN * float(gaps[i, j]) + error)
    yield Gap("probes", worst)
