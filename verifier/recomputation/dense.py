"""Expectation values and outcomes from state vectors, with a branch for each way that measurements can fall."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from provenance.circuits.answers import Word
from provenance.circuits.gates import Complexes
from provenance.circuits.paulis import LETTERS
from provenance.format.arrays import Floats
from verifier.equivalence.branches import Branch, Simulation
from verifier.equivalence.budget import Budget
from verifier.equivalence.program import Program

CHUNK_AMPLITUDES = 2**17
PER_MICROSECOND = 200
"""The amplitudes that one pass touches for a unit of the budget."""


def branches(
    program: Program, wires: Sequence[int], rows: Floats, budget: Budget
) -> Iterator[tuple[slice, list[Branch], float]]:
    """For a few rows at a time, the final states and the norm that they may be off by."""
    step = 1 if program.dynamic else max(1, CHUNK_AMPLITUDES >> len(wires))
    for first in range(0, len(rows), step):
        chunk = rows[first : first + step]
        budget.spend((len(chunk) << len(wires)) / PER_MICROSECOND)
        simulation = Simulation(program, wires, chunk, budget)
        with np.errstate(invalid="ignore"):  # an angle with no value gives a state with none
            final = simulation.run()
        yield slice(first, first + len(chunk)), final, simulation.error


def expectations(states: Complexes, wires: Sequence[int], words: Sequence[Word], budget: Budget) -> Floats:
    """By row and word. Pauli terms that flip the same wires share one product of amplitudes."""
    budget.spend(len(words) * (10 + states.size / PER_MICROSECOND))
    place, index = {wire: at for at, wire in enumerate(wires)}, np.arange(states.shape[1], dtype=np.uint32)
    table = np.empty((len(states), len(words)))
    flipping: defaultdict[int, list[int]] = defaultdict(list)
    for column, word in enumerate(words):
        if all(letter in "XYZ" for _, letter in word):
            flipping[sum(1 << place[wire] for wire, letter in word if letter != "Z")].append(column)
            continue
        budget.spend(len(word) * (10 + 4 * states.size / PER_MICROSECOND))
        moved = states
        for wire, letter in word:
            moved = (LETTERS[letter] @ moved.reshape(-1, 2, 1 << place[wire])).reshape(states.shape)
        table[:, column] = np.vecdot(states, moved).real
    for flips, columns in flipping.items():
        products = (states.take(index ^ flips, axis=1) if flips else states).conj() * states
        for column in columns:
            signed = sum(1 << place[wire] for wire, letter in words[column] if letter != "X")
            signs = 1.0 - 2.0 * (np.bitwise_count(index & signed) & 1)
            table[:, column] = (products @ signs * 1j ** ((flips & signed).bit_count() % 4)).real
    return table


def add_outcomes(table: Floats, branch: Branch, bits: Sequence[int], places: Mapping[int, int]) -> None:
    """A bit reads its place among the lowest wires of the state if it has one, and otherwise the branch's record."""
    low = max(places.values(), default=-1) + 1
    chances = np.abs(branch.states)
    chances *= chances
    if chances.shape[1] > 1 << low:
        chances = chances.reshape(len(table), -1, 1 << low).sum(axis=1)
    if [places.get(bit) for bit in bits] == list(range(low)):
        table += chances
        return
    outcomes = np.array([sum((branch.record >> bit & 1) << at for at, bit in enumerate(bits) if bit not in places)])
    for place in range(low):
        ones = sum(1 << at for at, bit in enumerate(bits) if places.get(bit) == place)
        outcomes = np.concatenate([outcomes, outcomes | ones])
    table[:, outcomes] += chances
