"""Two lowered circuits, what is to be compared, and which wire of one stands for which of the other."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, TypeAlias

from qiskit import QuantumCircuit

from provenance.format.arrays import Floats
from provenance.format.qubit_layout import Layout
from verifier.equivalence.observables import Sum, renamed, weight
from verifier.equivalence.polynomials import Variables
from verifier.equivalence.program import Program, Spin
from verifier.equivalence.result import Row

View: TypeAlias = Literal["unitary", "bits", "state", "observables", "kernel"]
"""The relation "outcomes" is about bits if the circuits measure, else about observables or the whole state."""

Wiring: TypeAlias = dict[int, int]
"""For wires of the reference, distinct wires of the candidate."""


@dataclass(frozen=True)
class Question:
    view: View
    circuits: tuple[QuantumCircuit, QuantumCircuit]
    reference: Program
    candidate: Program
    layout: Layout
    variables: Variables
    columns: tuple[Sequence[int], Sequence[int]]
    """The variable that each parameter is, for the reference and for the candidate."""
    observables: Sequence[tuple[Sum, Sum]] = field(default_factory=list)
    """On the wires of the reference, and on those of the candidate."""

    @property
    def error(self) -> float:
        return self.reference.error + self.candidate.error

    @property
    def gain(self) -> float:
        """The most that the compared quantity changes for each unit of distance between two states."""
        if self.view == "observables":
            return 2 * max(1.0, *(weight(theirs) / weight(ours) for ours, theirs in self.observables))
        return 2.0 if self.view == "kernel" else 1.0

    @property
    def starts(self) -> Wiring:
        return dict(enumerate(self.layout.initial))

    @property
    def ends(self) -> Wiring:
        ours, theirs = self.reference.wire_at, self.candidate.wire_at
        return {ours(qubit): theirs(end) for qubit, end in enumerate(self.layout.final)}

    def carried(self) -> list[int]:
        """The wires of the reference, less those that both circuits leave alone."""
        ours, theirs, starts = self.reference.active, self.candidate.active, self.starts
        for first, second in self.observables:
            ours.update(wire for word in first for wire, _ in word)
            theirs.update(wire for word in second for wire, _ in word)
        if self.view in ("bits", "kernel"):
            return sorted(ours)
        return sorted(w for w, end in self.ends.items() if w in ours or end in theirs or end != starts[w])

    def wirings(self) -> list[Wiring]:
        """Guesses at which wires match, the likeliest first. A wrong guess only loses a proof."""
        guesses = [self.starts]
        if self.view == "bits":
            reads = self.candidate.reads
            by_bits = {wire: reads[bit] for bit, wire in self.reference.reads.items() if bit in reads}
            guesses.insert(0, self._joined(by_bits, self.starts))
            guesses.append(self._joined(by_bits, self._by_parameters(), self._by_neighbours(by_bits)))
        elif self.view == "kernel":
            guesses.append(self._joined(self._by_parameters(), self.starts))
        elif self.view != "unitary":
            guesses.insert(0, self.ends)
        wirings = [self._joined(guess) for guess in guesses]
        return [wiring for index, wiring in enumerate(wirings) if wiring not in wirings[:index]]

    def same_observables(self) -> bool:
        ends = self.ends
        return all(renamed(ours, ends.__getitem__) == theirs for ours, theirs in self.observables)

    def values(self, rows: Floats) -> dict[str, tuple[Row, ...]]:
        """Rows of variables, as a witness gives them."""
        ours, theirs = (tuple(map(tuple, rows[:, list(c)].tolist())) if c else () for c in self.columns)
        return {"values": ours, "candidate_values": theirs}

    def _joined(self, *guesses: Mapping[int, int]) -> Wiring:
        """Earlier guesses win. A wire that is left over is paired with one that the candidate does not use."""
        wires = set(self.carried())
        wiring: Wiring = {}
        taken: set[int] = set()
        for ours, theirs in (pair for guess in guesses for pair in guess.items()):
            if ours in wires and ours not in wiring and theirs not in taken:
                wiring[ours] = theirs
                taken.add(theirs)
        return wiring | dict(zip(sorted(wires - set(wiring)), count(-1, -1)))

    def _by_parameters(self) -> Wiring:
        """A wire is known by the parameters of its first rotation."""

        def owners(program: Program) -> dict[frozenset[int], int]:
            first = {op.wires[0]: op.angle.terms for op in reversed(program.ops) if isinstance(op, Spin)}
            return {frozenset(self.variables.parameters_in(terms)): wire for wire, terms in first.items()}

        theirs = owners(self.candidate)
        return {wire: theirs[key] for key, wire in owners(self.reference).items() if key in theirs}

    def _by_neighbours(self, known: Wiring) -> Wiring:
        """Wires that no bit reads, in the order in which they first meet the wires that are known."""

        def unknown(program: Program, wires: Iterable[int]) -> list[int]:
            met: dict[int, list[int]] = {wire: [] for wire in wires}
            for op in program.ops:
                for wire, other in (op.wires, op.wires[::-1]) if len(op.wires) == 2 else ():
                    if wire in met and other not in met:
                        met[wire].append(other)
            return list(dict.fromkeys(other for others in met.values() for other in others))

        return dict(zip(unknown(self.reference, known), unknown(self.candidate, known.values()), strict=False))
