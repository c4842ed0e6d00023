"""Proofs at any width: cancel the candidate against the inverse of the reference, and see what is left.

The two can meet at their inputs, which leaves what differs at the output, where a measurement may not see it and
a kernel ignores a fixed unitary. Or they can meet at their outputs, which leaves it at the input, where it may do
nothing to qubits that start in zero. What is left and could matter is added to the bound.
"""

import math
from collections.abc import Iterator, Sequence

from verifier.equivalence.angles import Variables
from verifier.equivalence.blocks import Merger
from verifier.equivalence.budget import Budget
from verifier.equivalence.pauli import Frame, Pauli, Rotation, Word, commute, product
from verifier.equivalence.program import Control, Op, Pair, Program, Spin, Turn, inverse, pair_matrix, walk
from verifier.equivalence.question import Question, Wiring
from verifier.equivalence.result import Gap

TIGHT = 1e-9
LOOSE = 2e-4
"""Above anything that Qiskit rounds to a special angle."""


def rewrite(question: Question, tolerance: float, budget: Budget) -> Iterator[Gap]:
    reference, candidate = question.reference, question.candidate
    if _identical(question):
        yield Gap("identical", question.gain * question.error, proof=True)
    if reference.dynamic or candidate.dynamic or not question.same_observables():
        return
    for attempt in (_at_inputs, _at_outputs):
        for wiring in question.wirings():
            if (miter := attempt(question, wiring)) is None:
                continue
            ops, pairs, zero = miter
            for merge in (False, True):
                for snap in (min(TIGHT, tolerance), min(LOOSE, 2 * tolerance)):
                    program = _merged(ops, snap, budget) if merge else Program(ops, {}, 0.0)
                    wires = {
                        *program.active,
                        *program.moved,
                        *zero,
                        *(w for pair in pairs or () for w, _ in sum(pair, ())),
                    }
                    frame = Frame(wires, question.variables, snap, budget).apply(program.ops)
                    left = _left(frame, program, pairs, zero, question.variables, budget)
                    yield Gap("rewriting", question.gain * (question.error + program.error + frame.error + left), True)
                    if frame.nearest > 2 * tolerance:
                        break


Miter = tuple[list[Op], list[tuple[Word, Word]] | None, set[int]]
"""Operations; words after them, each with the word before them that it must equal; and wires that start in zero.

With no words to compare, any unitary may be left that does not depend on the parameters.
"""


def _at_inputs(question: Question, wiring: Wiring) -> Miter | None:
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
    others = candidate.active.union(wire for after, _ in pairs or () for wire, _ in after)
    return ops, pairs, others - set(wiring.values())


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
        return ops, [(((wire, "Z"),), ()) for wire in sorted(wires)], wires
    starts = question.starts
    if not (zero := wires - {starts[wire] for wire in wiring}):
        return None
    return ops, [(((end, letter),), ((starts[w], letter),)) for w, end in wiring.items() for letter in "XZ"], zero


def _merged(ops: Sequence[Op], snap: float, budget: Budget) -> Program:
    """Cancel whole two-qubit blocks, whose decompositions need not be unique."""
    merger = Merger(budget, snap=snap)
    for op in ops:
        if isinstance(op, Turn):
            merger.turn(op.wires[0], op.unitary)
        elif isinstance(op, Pair):
            merger.pair(*op.wires, pair_matrix(op.xx, op.yy, op.zz))
        else:
            assert isinstance(op, Spin)
            merger.place(op._replace(wires=(merger.fence(*op.wires)[0],)))
    return merger.finish()


def _left(
    frame: Frame,
    program: Program,
    pairs: list[tuple[Word, Word]] | None,
    zero: set[int],
    variables: Variables,
    budget: Budget,
) -> float:
    """How far the frame is from one that takes each word to its partner, or to that times Zs that read zero."""
    if pairs is None:
        return sum(variables.reach(rotation.terms) for rotation in frame.rotations) / 2
    free = sum(1 << frame.bit[wire] for wire in zero)
    origins = []
    for after, before in pairs:
        origins.append(frame.origin(tuple((program.wire_at(wire), letter) for wire, letter in after)))
        x, z, phase = product(origins[-1], frame.plain(before))
        if x or z & ~free or phase:
            return math.inf
    left = 0.0
    for rotation in frame.rotations:
        budget.spend(len(origins) / 5)
        if not all(commute(rotation, origin) for origin in origins):
            left += (abs(math.remainder(rotation.angle, math.tau)) + variables.reach(rotation.terms)) / 2
            if left > 1:
                return math.inf
    return left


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
