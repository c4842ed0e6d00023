"""Comparing two programs as matrix product states, for those too wide to simulate in full."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from provenance.circuits.paulis import PAULIS
from provenance.errors import UndecidedError
from provenance.format.arrays import Floats
from verifier.equivalence.budget import Budget
from verifier.equivalence.dense import sides
from verifier.equivalence.mps import Chain
from verifier.equivalence.observables import Sum, weight
from verifier.equivalence.probes import MARGIN, Probes
from verifier.equivalence.question import Question
from verifier.equivalence.result import Gap, Witness

METHOD = "matrix product states"
WINDOW = 3

Found = tuple[float, float, Witness | None]
"""The most and the least that two states differ by, in the relation's terms, and what shows the least."""


def follow(question: Question, probes: Probes, budget: Budget) -> Iterator[Gap]:
    """A unitary or a kernel can only be shown to differ: a few states say too little about all the others."""
    if question.reference.dynamic or question.candidate.dynamic:
        return
    if question.view == "kernel":
        yield from _kernels(question, probes, budget)
        return
    worst, sampled = 0.0, bool(question.variables.count)
    for index, row in enumerate(probes.rows[: 2 if question.view == "unitary" else None]):
        inputs = probes.inputs[index % probes.points] if question.view == "unitary" else np.zeros((0, 2))
        ours, theirs = _chains(question, row, inputs, budget)
        if question.view == "observables":
            upper, lower, witness = _expectations(question, ours, theirs)
        else:
            upper, lower, witness = _states(question, ours, theirs)
        error = question.gain * (question.error + 2 * (ours.error + theirs.error))
        if witness:
            values = question.values(row[None])
            witness = replace(witness, prepare=tuple(map(tuple, inputs.tolist())), **values)  # type: ignore[arg-type]
            yield Gap(METHOD, math.inf, True, lower - error, witness)
        worst = max(worst, upper * (MARGIN if sampled else 1) + error)
        if worst > 1e-2 and index:
            return
    if question.view != "unitary":
        yield Gap("probes" if sampled else METHOD, worst, not sampled)


def _chains(question: Question, row: Floats, inputs: Floats, budget: Budget) -> tuple[Chain, Chain]:
    """Of equal length. Wires that the reference lacks come last."""
    first, second = sides(question)
    wiring = question.wirings()[0]
    order = list(dict.fromkeys([*(wiring[wire] for wire in first.wires), *second.wires]))
    spare = range(len(first.wires) - len(order), 0)
    prepared = inputs[first.inputs]
    ours = Chain([*first.wires, *spare], dict(zip(first.inputs, prepared, strict=True)), budget)
    theirs = Chain(order, dict(zip(second.inputs, prepared, strict=True)), budget)
    return ours.run(first.program.ops, row), theirs.run(second.program.ops, row)


def _states(question: Question, ours: Chain, theirs: Chain) -> Found:
    reads = question.reference.reads
    wiring = question.wirings()[0] if question.view == "bits" else question.ends
    if question.view == "bits" and {bit: wiring[wire] for bit, wire in reads.items()} != question.candidate.reads:
        raise UndecidedError("the circuits do not write the same classical bits")
    order = [wire for wire in ours.order if wire >= 0]
    ours.arrange(order)
    theirs.arrange([wiring[wire] for wire in order])
    if question.view == "bits":
        theirs.align_phases(ours)
    overlap = abs(ours.overlap(theirs)) / math.sqrt(abs(ours.overlap(ours) * theirs.overlap(theirs)))
    rounding = 2e-15 * len(ours.order)
    upper = math.sqrt(max(0, 2 - 2 * overlap) + rounding)
    if question.view == "bits":
        bits = {wire: bit for bit, wire in reads.items()}
        return min(upper, _off_peak(bits, ours, theirs) + rounding), *_windows(bits, ours, theirs)
    return upper, math.sqrt(max(0, 2 - 2 * overlap - rounding)), Witness("fidelity", 1.0, overlap**2)


def _off_peak(bits: dict[int, int], ours: Chain, theirs: Chain) -> float:
    """At least the chance that either circuit misses the reference's likeliest value of some bit."""
    misses = np.zeros(2)
    for site in reversed(range(len(ours.order))):
        if ours.order[site] in bits:
            chances = np.array([chain.marginal(site, 1) for chain in (ours, theirs)])
            misses += chances[:, chances[0].argmin()]
    return float(misses.max())


def _windows(bits: dict[int, int], ours: Chain, theirs: Chain) -> tuple[float, Witness | None]:
    """The largest difference in the probabilities of a few neighbouring bits."""
    best: tuple[float, Witness | None] = 0.0, None
    for site in range(len(ours.order)):
        wires = ours.order[site : site + WINDOW]
        unread = tuple(axis for axis, wire in enumerate(wires) if wire not in bits)
        first, second = (chain.marginal(site, WINDOW).sum(axis=unread) for chain in (ours, theirs))
        place = np.unravel_index(np.abs(first - second).argmax(), first.shape)
        if (gap := float(abs(first[place] - second[place]))) > best[0]:
            shown = dict(zip((bits[wire] for wire in wires if wire in bits), place, strict=True))
            text = "".join(str(shown.get(bit, "-")) for bit in range(max(bits.values()), -1, -1))
            best = gap, Witness("probability", float(first[place]), float(second[place]), bits=text)
    return best


def _expectations(question: Question, ours: Chain, theirs: Chain) -> Found:
    def value(total: Sum, chain: Chain) -> float:
        return sum(
            c * chain.overlap(chain, {w: PAULIS[letter] for w, letter in word}).real for word, c in total.items()
        )

    gaps = []
    for index, (first, second) in enumerate(question.observables):
        witness = Witness("expectation", value(first, ours), value(second, theirs), index=index)
        gaps.append((abs(witness.reference - witness.candidate) / weight(first), witness))
    gap, witness = max(gaps, key=lambda found: found[0])
    return gap, gap, witness


def _kernels(question: Question, probes: Probes, budget: Budget) -> Iterator[Gap]:
    for first in range(0, min(8, probes.points), 2):
        rows = probes.rows[first : first + 2]
        chains = [_chains(question, row, np.zeros((0, 2)), budget) for row in rows]
        ours, theirs = (abs(one.overlap(other)) ** 2 for one, other in zip(*chains, strict=True))
        error = question.gain * (question.error + sum(chain.error for pair in chains for chain in pair))
        witness = Witness("kernel", ours, theirs, **question.values(rows))  # type: ignore[arg-type]
        yield Gap(METHOD, math.inf, True, abs(ours - theirs) - error, witness)
