"""One circuit, made ready for simulation, and the choice of method for each question about it.

The circuit is lowered as for an equivalence proof, which opens boxes and loops, cancels padding and undoes routing.
Measurements, resets and feed-forward are then deferred to new wires, so that light cones and Pauli propagation
apply. Where that fails or is wider, each branch is followed instead.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Operation
from qiskit.circuit.library import PauliEvolutionGate, get_standard_gate_name_mapping

from provenance.circuits.answers import Bounded, Distribution, Word
from provenance.circuits.flatten import Flattener, is_matrix
from provenance.circuits.paulis import LETTERS
from provenance.errors import UndecidedError
from provenance.format.arrays import Floats
from verifier.equivalence.budget import Budget
from verifier.equivalence.deferral import Deferral
from verifier.equivalence.lowering import lower
from verifier.equivalence.mps import Chain
from verifier.equivalence.polynomials import Variables
from verifier.equivalence.program import Measure, Program, walk
from verifier.recomputation import dense
from verifier.recomputation.cones import NEGLIGIBLE, Cones
from verifier.recomputation.propagation import Propagation

NARROW, WIDE, WIDEST = 14, 20, 24
"""A state vector is the first choice up to NARROW wires, serves many terms at once up to WIDE, and ends at WIDEST."""
KEPT_TERMS = (2**10, 2**13, 2**16, 2**19)
CHAIN_SHARE = 0.05
"""Of the budget, for a matrix product state: it is exact if there is little entanglement, and else no use."""
HOPELESS = 30.0
"""Truncation that drops this much weight is not tried again with more terms."""
MAX_NUMBERS = 2**25
SYNTHESIS = 1e-6
"""How far the definition of a matrix on three or more qubits may be from it."""
PLAIN = {*get_standard_gate_name_mapping(), "barrier"}


class Model:
    """A site is a classical bit of a sampler's circuit, or a qubit of an estimator's."""

    def __init__(self, circuit: QuantumCircuit, rows: Floats, budget: Budget, *, sampled: bool) -> None:
        variables = Variables(rows[:1], float(np.abs(rows[:1]).max(initial=1)), budget)
        whole = lower(circuit, range(circuit.num_parameters), variables, budget).from_zero()
        program = whole.with_reads(prune=sampled)
        if not sampled:  # an estimator ignores final measurements
            program = replace(program, reads={qubit: whole.wire_at(qubit) for qubit in range(circuit.num_qubits)})
        written = {op.bit for op in walk(program.ops) if type(op) is Measure and op.bit is not None}
        self.bits = tuple(sorted({*written, *program.reads})) if sampled else ()
        self.width = len({wire for op in program.ops for wire in op.wires})
        self.collapses = whole.dynamic
        """Whether simulators sample measurements or resets, so that even an "exact" estimator is not."""
        kept = list(_special(circuit, budget))
        self.ambiguous = any(map(is_approximated, kept))
        """Whether simulators differ on what the circuit means."""
        self._branching, self._static = program, None if program.dynamic else program
        if program.dynamic:
            fresh = count(circuit.num_qubits)
            register: defaultdict[Hashable, int] = defaultdict(lambda: next(fresh))
            with suppress(UndecidedError):
                self._static = Deferral(register.__getitem__, int, budget, lambda _, ops: (ops, 0.0)).unitary(program)
        self.error = (self._static or program).error + NEGLIGIBLE * len(program.ops)
        self.error += SYNTHESIS * sum(is_matrix(gate) and gate.num_qubits > 2 for gate in kept)
        """How far, in norm, a state may be from the circuit's."""
        self._propagated: tuple[bytes, Propagation] | None = None

    def values(self, words: Sequence[Word], rows: Floats, within: float, budget: Budget) -> Bounded:
        """Of words on sites. An error of 1 or more marks one that is out of reach. Truncation aims at `within`."""
        if len(rows) * len(words) > MAX_NUMBERS:
            raise UndecidedError("too many values are asked for")
        found = Bounded(np.zeros((len(rows), len(words))), np.ones((len(rows), len(words))))
        with suppress(UndecidedError):
            if self._static is None or self._few_branches():
                self._by_branches(words, rows, found, budget)
            else:
                self._by_cones(self._static, words, rows, within, found, budget)
        lost = ~(np.isfinite(found.value) & (found.error < 1))
        return Bounded(np.where(lost, 0, found.value), np.where(lost, 1, found.error + 2 * self.error))

    def distribution(self, bits: Sequence[int], rows: Floats, budget: Budget) -> Distribution:
        if len(rows) << len(bits) > MAX_NUMBERS:
            raise UndecidedError("too many outcomes are asked for")
        program = self._branching
        if self._static is not None and not self._few_branches():
            reads = {bit: self._static.reads[bit] for bit in bits if bit in self._static.reads}
            budget.spend(len(self._static.ops))
            cone = Cones(self._static.ops, [tuple((wire, "Z") for wire in reads.values())])
            if len(cone.wires(1)) <= WIDEST:
                program = Program(cone.ops(1), {}, 0.0, reads)
        read = list(dict.fromkeys(program.reads[bit] for bit in bits if bit in program.reads))
        if len(wires := list(dict.fromkeys([*read, *sorted(program.active)]))) > WIDEST:
            raise UndecidedError("the circuit is too wide")
        places = {bit: read.index(program.reads[bit]) for bit in bits if bit in program.reads}
        budget.spend((len(rows) << len(bits)) / dense.PER_MICROSECOND)
        table, worst = np.zeros((len(rows), 1 << len(bits))), 0.0
        for chunk, branches, error in dense.branches(program, wires or [0], rows, budget):
            worst = max(worst, error)
            for branch in branches:
                dense.add_outcomes(table[chunk], branch, bits, places)
        if not np.isfinite(table).all():
            raise UndecidedError("an angle is not a finite number")
        return Distribution(table, tuple(bits), 2 * (self.error + worst))

    def parities(self, row: Floats, budget: Budget) -> list[tuple[int, ...]] | None:
        return None if self._static is None else self._propagation(row, budget).parities(self._static.reads)

    def neighbours(self) -> tuple[list[tuple[int, int]], set[int]]:
        """The pairs of bits whose wires share a gate, and the bits whose wires share none."""
        if self._static is None:
            return [], set()
        bit = {wire: bit for bit, wire in self._static.reads.items()}
        joined = dict.fromkeys(op.wires for op in self._static.ops if len(op.wires) == 2)
        alone = bit.keys() - {wire for wires in joined for wire in wires}
        return [(bit[a], bit[b]) for a, b in joined if a in bit and b in bit], {bit[wire] for wire in alone}

    def _few_branches(self) -> bool:
        """Whether the circuit is narrow, and deferring its measurements would make it wide."""
        deferred = len(self._static.active) if self._static else 0
        return len(self._branching.active) <= NARROW and WIDE < deferred < 2 * WIDE

    def _by_branches(self, words: Sequence[Word], rows: Floats, found: Bounded, budget: Budget) -> None:
        program = self._branching
        placed = [_placed(word, program.reads) for word in words]
        wires = sorted({wire for word in placed for wire, _ in word}.union(*(op.wires for op in program.ops)))
        if len(wires) > WIDEST:
            raise UndecidedError("the circuit is too wide")
        for chunk, branches, error in dense.branches(program, wires or [0], rows, budget):
            found.value[chunk] = sum(
                dense.expectations(states, wires, placed, budget) * _classical(words, program.reads, record)
                for record, states in branches
            )
            found.error[chunk] = 2 * error

    def _by_cones(
        self, program: Program, words: Sequence[Word], rows: Floats, within: float, found: Bounded, budget: Budget
    ) -> None:
        placed, factors = [_placed(word, program.reads) for word in words], _classical(words, program.reads, 0)
        budget.spend(len(program.ops) * (2 + len(words) / 1000) + len(words) * (2 + len(words) / 5000))
        cones = Cones(program.ops, placed)

        def together(columns: Sequence[int], widest: int) -> bool:
            if len(wires := cones.wires(mask := sum(1 << column for column in columns))) > widest:
                return False
            budget.spend(len(program.ops) / 10)
            part, own = Program(cones.ops(mask), {}, 0.0), [placed[column] for column in columns]
            for chunk, [(_, states)], _ in dense.branches(part, wires or [0], rows, budget):
                found.value[chunk, columns] = dense.expectations(states, wires, own, budget) * factors[columns]
                found.error[chunk, columns] = 0
            return True

        def chained(columns: Sequence[int]) -> None:
            mask = sum(1 << column for column in columns)
            for index, row in enumerate(rows):
                chain = Chain(sorted(cones.wires(mask)), {}, budget.share(CHAIN_SHARE)).run(cones.ops(mask), row)
                for column in columns:
                    value = chain.overlap(chain, {wire: LETTERS[letter] for wire, letter in placed[column]}).real
                    found.value[index, column], found.error[index, column] = value * factors[column], 2 * chain.error

        def unknown() -> list[int]:
            columns: list[int] = np.flatnonzero((found.error > within).any(axis=0)).tolist()
            return columns

        if together(range(len(words)), NARROW):
            return
        budget.spend(len(words) * len(program.active) / 10)
        alike: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
        for column in range(len(words)):
            alike[cones.wires(1 << column)].append(column)
        # One state for all may cost less than one for each cone.
        if together(range(len(words)), min(WIDE, sum(2 ** len(wires) + 2**10 for wires in alike).bit_length() - 1)):
            return
        if len(alike) < 64 or self._propagation(rows[0], budget).parities({}) is None:  # or else Clifford, and quicker
            for columns in alike.values():
                together(columns, NARROW)
        if not unknown() or together(unknown(), WIDE):
            return
        for most in KEPT_TERMS:
            for index, row in enumerate(rows):
                errors = found.error[index]
                for column in np.flatnonzero((errors > within) & (errors < HOPELESS)).tolist():
                    with suppress(UndecidedError):
                        value, errors[column] = self._propagation(row, budget).value(placed[column], most, budget)
                        found.value[index, column] = value * factors[column]
            if most == KEPT_TERMS[0] and (left := unknown()):
                with suppress(UndecidedError):
                    chained(left)
            if most == KEPT_TERMS[1] and unknown() and not together(left := unknown(), WIDEST):
                for columns in alike.values():
                    if not set(left).isdisjoint(columns):
                        together(columns, WIDE)

    def _propagation(self, row: Floats, budget: Budget) -> Propagation:
        assert self._static is not None
        if self._propagated is None or self._propagated[0] != row.tobytes():
            self._propagated = row.tobytes(), Propagation(self._static.ops, self._static.active, row, budget)
        return self._propagated[1]


def _placed(word: Word, reads: Mapping[int, int]) -> Word:
    """On wires. Bits that read one wire multiply: into a Z, a projector, or, as `_classical` finds, into zero."""
    letters: defaultdict[int, list[str]] = defaultdict(list)
    for site, letter in word:
        if site in reads:
            letters[reads[site]].append(letter)
    kept = {wire: next((a for a in each if a != "Z"), "Z" * (len(each) % 2)) for wire, each in letters.items()}
    return tuple((wire, letter) for wire, letter in kept.items() if letter)


def _classical(words: Sequence[Word], reads: Mapping[int, int], record: int) -> Floats:
    """The factor of each word that `_placed` leaves out: from the bits of `record`, and from bits that share a wire."""
    factors = np.ones(len(words))
    for column, word in enumerate(words):
        fixed = {reads[site]: letter for site, letter in reversed(word) if site in reads and letter in "01"}
        for site, letter in word:
            if site not in reads or reads[site] in fixed:
                value = int(fixed[reads[site]]) if site in reads else record >> site & 1
                factors[column] *= LETTERS[letter][value, value].real
    return factors


def _special(circuit: QuantumCircuit, budget: Budget) -> Iterator[Operation]:
    """The matrices and evolutions, wherever they are nested."""
    if not PLAIN.issuperset(circuit.count_ops()):
        for step in Flattener(budget.spend, lambda gate: is_matrix(gate) or is_approximated(gate)).steps(circuit):
            if not step.standard:
                yield step.item.operation
                for body in getattr(step.item.operation, "blocks", ()):
                    yield from _special(body, budget)


def is_approximated(gate: Operation) -> bool:
    """Some simulators apply an evolution exactly, and others its product formula: these agree if its terms commute."""
    if not isinstance(gate, PauliEvolutionGate):
        return False
    paulis = getattr(gate.operator, "paulis", None)
    return paulis is None or len(paulis.commutes_with_all(paulis)) < len(paulis)
