"""A circuit as a flat list of gates, for lining it up with one that it may have been made from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ControlFlowOp, Measure, ParameterExpression, Reset

from provenance.circuits.flatten import Flattener, Step
from provenance.format.qubit_layout import Layout
from provenance.qasm.symbolic import QiskitAngle
from verifier.equivalence.binding import Binder

Place = tuple[int, int]
"""The number of a step, and of one of its angles."""

PAULIS = {"Z": np.diag([1, -1]), "X": np.array([[0, 1], [1, 0]]), "Y": np.array([[0, -1j], [1j, 0]])}


class Outline:
    def __init__(self, circuit: QuantumCircuit) -> None:
        self.circuit, self.parameters = circuit, list(circuit.parameters)
        self.reads: dict[int, int] = {}
        """The qubit that each classical bit reads at the very end. `steps` is all that comes before."""
        self.steps: list[Step] = []
        busy, written, open_end = set[int](), set[int](), True
        for step in reversed(list(Flattener().steps(circuit))):
            operation = None if step.standard else step.item.operation
            open_end = open_end and not isinstance(operation, ControlFlowOp)
            if isinstance(operation, Measure):
                final = open_end and step.qubits[0] not in busy and step.clbits[0] not in written
                written.add(step.clbits[0])
                if final:
                    self.reads[step.clbits[0]] = step.qubits[0]
                    continue
            if step.qubits:
                busy.update(step.qubits)
                self.steps.append(step)
        self.steps.reverse()
        self.static = all(step.is_gate or isinstance(step.item.operation, Reset) for step in self.steps)
        """Whether no classical bit is used before the end."""

    @cached_property
    def places(self) -> list[Place]:
        """Where the angles that depend on parameters are."""
        return [
            (at, index)
            for at, step in enumerate(self.steps)
            if step.standard
            for index, angle in enumerate(step.item.params)
            if isinstance(angle, ParameterExpression) and angle.parameters
        ]

    @cached_property
    def binder(self) -> Binder:
        return Binder([self.steps[at].item.params[index] for at, index in self.places], self.parameters)

    @cached_property
    def _alike(self) -> dict[tuple[str, tuple[int, ...]], list[int]]:
        alike = defaultdict(list)
        for at, step in enumerate(self.steps):
            alike[step.standard, step.qubits].append(at)
        return dict(alike)

    @cached_property
    def _free(self) -> dict[tuple[str, tuple[int, ...]], list[int]]:
        free = {at for at, _ in self.places}
        return {key: [at for at in alike if at in free] for key, alike in self._alike.items()}

    @cached_property
    def _tails(self) -> dict[int, list[Step]]:
        """The one-qubit gates that each qubit ends with."""
        tails: defaultdict[int, list[Step]] = defaultdict(list)
        for step in self.steps:
            for qubit in step.qubits:
                if len(step.qubits) == 1 and step.is_gate:
                    tails[qubit].append(step)
                else:
                    tails[qubit] = []
        return dict(tails)

    def angles_in(self, other: "Outline") -> list[QiskitAngle] | None:
        """What another circuit has at each of `places`. The nth gate of a kind on some qubits goes with the nth."""
        # Where the other has as many free angles, a compiler may have changed the fixed gates between them.
        first, second = (each._free if len(self.places) == len(other.places) else each._alike for each in (self, other))
        partner = {at: to for key, ours in first.items() for at, to in zip(ours, second.get(key, ()), strict=False)}
        if any(at not in partner for at, _ in self.places):
            return None
        return [other.steps[partner[at]].item.params[index] for at, index in self.places]

    def freed_in(self, other: "Outline") -> dict[Place, QiskitAngle]:
        """The angles that are fixed here and depend on parameters in another circuit, as it has them."""
        ours, theirs = set(self.places), set(other.places)
        return {
            (at, index): other.steps[to].item.params[index]
            for key, alike in self._alike.items()
            for at, to in zip(alike, other._alike.get(key, ()), strict=False)
            for index in range(len(self.steps[at].item.params))
            if (to, index) in theirs and (at, index) not in ours
        }

    @cached_property
    def opened(self) -> "Outline":
        """With every standard gate taken apart into `u` and `cx`, where all that `decompose` leaves must end."""

        def parts(step: Step) -> Iterator[Step]:
            definition = step.item.operation.definition if step.standard not in ("", "u", "cx") else None
            if definition is None:
                yield step
            for inner in Flattener().steps(definition, step.qubits) if definition is not None else ():
                yield from parts(inner) if inner.qubits else ()

        opened = object.__new__(Outline)
        opened.circuit, opened.parameters, opened.static = self.circuit, self.parameters, self.static
        opened.steps, opened.reads = [part for step in self.steps for part in parts(step)], self.reads
        return opened

    def moved_back(self, layout: Layout) -> "Outline | None":
        """On the qubits that a compiler took it from, if that moved them but once. Only its gates are to be read."""
        home = {place: qubit for qubit, place in enumerate(layout.initial)}
        used = {qubit for step in self.steps for qubit in step.qubits}
        if layout.initial != layout.final or not used <= home.keys() or all(home[at] == at for at in used):
            return None
        moved = object.__new__(Outline)
        moved.circuit, moved.parameters, moved.static = self.circuit, self.parameters, self.static
        moved.steps = [replace(step, qubits=tuple(home[qubit] for qubit in step.qubits)) for step in self.steps]
        moved.reads = {bit: home[qubit] for bit, qubit in self.reads.items() if qubit in home}
        return moved

    def bases_in(self, other: "Outline") -> dict[int, str]:
        """The qubits to which another circuit adds a last rotation from the X or Y axis to Z."""
        bases = {}
        for qubit, tail in other._tails.items():
            matrices = [step.item.matrix for step in tail[len(self._tails.get(qubit, ())) :]]
            if matrices and all(matrix is not None for matrix in matrices):
                turn = reduce(np.matmul, matrices[::-1])
                axis = turn.conj().T @ PAULIS["Z"] @ turn
                for name in "XY":
                    if np.abs(axis - PAULIS[name]).max() < 1e-6:
                        bases[qubit] = name
        return bases

    def resembles(self, other: "Outline") -> bool:
        """Whether another circuit has these gates on these qubits, but for a few and for a change of basis."""
        ours, theirs = (Counter({key: len(at) for key, at in each._alike.items()}) for each in (self, other))
        added = sum(max(0, len(tail) - len(self._tails.get(qubit, ()))) for qubit, tail in other._tails.items())
        few = max(1, len(self.steps) // 10)
        return (ours - theirs).total() <= few and (theirs - ours).total() <= 2 * few + added

    @cached_property
    def body(self) -> QuantumCircuit:
        """A static circuit without its final measurements."""
        return self.rebuilt({}, self.parameters)

    def rebuilt(self, angles: Mapping[Place, QiskitAngle], parameters: Sequence[ParameterExpression]) -> QuantumCircuit:
        """`body` with other angles. It has all of `parameters`, so that values go by position as they did."""
        built = QuantumCircuit(self.circuit.num_qubits)
        changed = {at for at, _ in angles}
        for at, step in enumerate(self.steps):
            item = step.item.replace(qubits=[built.qubits[qubit] for qubit in step.qubits])
            if at in changed:
                values = [angles.get((at, index), angle) for index, angle in enumerate(item.params)]
                item = item.replace(operation=item.operation.base_class(*values), params=values)
            built._append(item)
        built.global_phase = sum(set(parameters).difference(built.parameters))
        return built
