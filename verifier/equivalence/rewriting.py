"""Proofs at any width: cancel the candidate against the inverse of the reference, and see what is left.

The two can meet at their inputs, which leaves what differs at the output, where a measurement may not see it and
a kernel ignores a fixed unitary. Or they can meet at their outputs, which leaves it at the input, where it may do
nothing to qubits that start in zero. What is left and could matter is added to the bound.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from verifier.equivalence.budget import Budget
from verifier.equivalence.clifford_frame import Frame, Pauli, Rotation, Word, commute, product
from verifier.equivalence.deferral import Deferral
from verifier.equivalence.merging import Merger
from verifier.equivalence.polynomials import Variables
from verifier.equivalence.program import Control, Op, Program, inverse, walk
from verifier.equivalence.question import Question, Wiring
from verifier.equivalence.result import Gap

TIGHT = 1e-9
LOOSE = 1e-4
"""Qiskit rounds a two-qubit gate to a simpler one at an infidelity of 1e-9, which is an angle of up to 7e-5."""
SNAPS = TIGHT, LOOSE / 2, LOOSE
"""The finest that closes gives the best bound: a coarser one also drops rotations that both circuits have."""


class Miter(NamedTuple):
    ops: list[Op]
    pairs: list[tuple[Word, Word]] | None
    """Words after the operations, each with the word before them that it must equal.

    With none, any unitary may be left that does not depend on the parameters.
    """
    zero: set[int]
    """Wires that start in zero."""
    error: float


def rewrite(question: Question, tolerance: float, budget: Budget) -> Iterator[Gap]:
    if _identical(question):
        yield Gap("identical", question.gain * question.error, proof=True)
    for ops, pairs, zero, error in _miters(question, budget):
        compared = {wire for pair in pairs or () for word in pair for wire, _ in word}
        for merge in (False, True):
            for snap in dict.fromkeys(min(each, tolerance) for each in SNAPS):
                program = _merged(ops, snap, budget) if merge else Program(ops, {}, 0.0)
                wires = program.active.union(program.moved, zero, compared)
                frame = Frame(wires, question.variables, 2 * snap, budget)  # a rotation's angle is twice a pair's
                left, large = _left(frame.apply(program.ops), program, pairs, zero, question.variables, budget)
                bound = question.gain * (error + program.error + frame.error + left)
                terms = {product: 1.0 for rotation in frame.rotations for product in rotation.terms}
                suspects = frozenset(question.variables.parameters_in(terms))
                yield Gap("rewriting", bound, proof=True, rounded=large < TIGHT, suspects=suspects)
                if frame.nearest > 2 * LOOSE:
                    break


def _miters(question: Question, budget: Budget) -> Iterator[Miter]:
    if not (question.reference.dynamic or question.candidate.dynamic):
        for meet in (_at_inputs, _at_outputs) if question.same_observables() else ():
            yield from filter(None, (meet(question, wiring) for wiring in question.wirings()))
    elif question.view == "bits":
        for wiring in question.wirings():
            yield _deferred(question, wiring, budget)


def _deferred(question: Question, wiring: Wiring, budget: Budget) -> Miter:
    register: dict[Hashable, int] = defaultdict(count(-len(wiring) - 1, -1).__next__)
    bodies: dict[int, list[Sequence[Op]]] = defaultdict(list)

    def spell(flag: int, body: Sequence[Op]) -> tuple[Sequence[Op], float]:
        """Two spellings of one operation do not cancel under a control, so the first that was met stands for both."""
        if any(len(op.wires) > 1 for op in body):
            for other in bodies[flag]:
                if (distance := _distance(body, other, question.variables, budget)) <= TIGHT:
                    return other, distance
            bodies[flag].append(body)
        return body, 0.0

    reference = Deferral(register.__getitem__, wiring.__getitem__, budget, spell).unitary(question.reference)
    candidate = Deferral(register.__getitem__, int, budget, spell).unitary(question.candidate)
    unitary = replace(question, reference=reference, candidate=candidate)
    return _at_inputs(unitary, {wire: wire for wire in reference.active})


def _distance(first: Sequence[Op], second: Sequence[Op], variables: Variables, budget: Budget) -> float:
    """A bound on the operator norm of the difference, up to a phase."""
    program = _merged([*inverse(first, int), *second], TIGHT, budget)
    wires = {wire for op in (*first, *second) for wire in op.wires}
    frame = Frame(wires, variables, TIGHT, budget).apply(program.ops)
    pairs: list[tuple[Word, Word]] = [(((wire, letter),),) * 2 for wire in wires for letter in "XZ"]
    return program.error + frame.error + _left(frame, program, pairs, set(), variables, budget)[0]


def _at_inputs(question: Question, wiring: Wiring) -> Miter:
    reference, candidate = question.reference, question.candidate
    ops = inverse(reference.ops, wiring.__getitem__) + list(candidate.ops)
    ends = question.ends
    pairs: list[tuple[Word, Word]] | None = None
    if question.view == "bits":
        pairs = [
            (
                ((candidate.reads[bit], "Z"),) if bit in candidate.reads else (),
                ((wiring[reference.reads[bit]], "Z"),) if bit in reference.reads else (),
            )
            for bit in sorted({*reference.reads, *candidate.reads})
        ]
    elif question.view != "kernel":
        words: list[Word] = [word for total, _ in question.observables for word in total]
        if question.view != "observables":
            words = [((wire, letter),) for wire in wiring for letter in "XZ"]
        pairs = [
            (tuple((ends[w], letter) for w, letter in word), tuple((wiring[w], letter) for w, letter in word))
            for word in dict.fromkeys(words)
        ]
        if question.view != "observables":
            pairs += _in_zero(candidate.active - set(ends.values()))
    others = candidate.active.union(wire for after, _ in pairs or () for wire, _ in after)
    return Miter(ops, pairs, others - set(wiring.values()), question.error)


def _at_outputs(question: Question, wiring: Wiring) -> Miter | None:
    reference, candidate = question.reference, question.candidate
    if question.view == "bits":
        if {bit: wiring[wire] for bit, wire in reference.reads.items()} != candidate.reads:
            return None
    elif question.view != "kernel":
        ends = question.ends
        if question.view != "unitary" and any(ends[wire] != end for wire, end in wiring.items()):
            return None
        wiring = {wire: ends[wire] for wire in wiring}
    ops = list(candidate.ops) + inverse(reference.ops, wiring.__getitem__)
    wires = candidate.active.union(wiring.values())
    if question.view != "unitary":
        return Miter(ops, _in_zero(wires), wires, question.error)
    starts = question.starts
    if not (zero := wires - {starts[wire] for wire in wiring}):
        return None
    pairs: list[tuple[Word, Word]] = [(((end, p),), ((starts[w], p),)) for w, end in wiring.items() for p in "XZ"]
    return Miter(ops, pairs + _in_zero(wires - set(wiring.values())), zero, question.error)


def _in_zero(wires: set[int]) -> list[tuple[Word, Word]]:
    """The pairs which say that wires end in zero."""
    return [(((wire, "Z"),), ()) for wire in sorted(wires)]


def _merged(ops: Sequence[Op], snap: float, budget: Budget) -> Program:
    """Cancel whole two-qubit blocks, whose decompositions need not be unique."""
    merger = Merger(budget, snap=snap)
    for op in ops:
        merger.add(op, op.wires)
    return merger.finish()


def _left(
    frame: Frame,
    program: Program,
    pairs: list[tuple[Word, Word]] | None,
    zero: set[int],
    variables: Variables,
    budget: Budget,
) -> tuple[float, float]:
    """How far the frame is from one that takes each word to its partner, or to that times Zs that read zero.

    With it, the part of that distance which is not made of slight rotations.
    """
    if pairs is None:
        left = sum(variables.reach(rotation.terms) for rotation in frame.rotations) / 2
        return left, left
    free = sum(1 << frame.bit[wire] for wire in zero)
    origins = []
    for after, before in pairs:
        origins.append(frame.origin(tuple((program.wire_at(wire), letter) for wire, letter in after)))
        x, z, phase = product(origins[-1], frame.plain(before))
        if x or z & ~free or phase:
            return math.inf, math.inf
    left = large = 0.0
    for rotation in frame.rotations:
        budget.spend(len(origins) / 5)
        if not all(commute(rotation, origin) for origin in origins):
            size = (abs(math.remainder(rotation.angle, math.tau)) + variables.reach(rotation.terms)) / 2
            left, large = left + size, large + (0.0 if frame.is_slight(rotation) else size)
            if left > 1:
                return math.inf, math.inf
    return left, large


def _identical(question: Question) -> bool:
    """The one proof that needs no unitary operations. A loop would repeat the error without a bound."""
    reference, candidate, starts = question.reference, question.candidate, question.starts
    return (
        reference.ops == candidate.ops
        and reference.reads == candidate.reads
        and (question.view in ("bits", "kernel") or starts == question.ends == {wire: wire for wire in starts})
        and question.same_observables()
        and not any(isinstance(op, Control) and op.loop for op in walk(reference.ops))
    )


def effective_parameters(program: Program, variables: Variables, budget: Budget) -> list[int]:
    """The parameters of a unitary program, less those that cancel or that its measurements cannot see."""
    frame = Frame(program.active, variables, TIGHT, budget).apply(program.ops)
    seen: list[Pauli | Rotation] = [frame.origin(((wire, "Z"),)) for wire in program.reads.values()]
    found: set[int] = set()
    for rotation in reversed(frame.rotations):
        budget.spend(1 + len(seen) / 10)
        if not program.reads or not all(commute(rotation, other) for other in reversed(seen)):
            seen.append(rotation)
            found |= variables.parameters_in(rotation.terms)
    return sorted(found)
