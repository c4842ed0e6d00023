"""Finding the form of a source that a circuit is, and proving it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from policies.policy import CIRCUIT_TOLERANCE
from provenance.errors import InputError
from provenance.format.qubit_layout import Layout
from verifier.contracts.jobs.catalogue import Catalogue
from verifier.contracts.jobs.uses import Origin, Use

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from verifier.equivalence import Equivalence
    from verifier.equivalence.forms import Guess, Seen
    from verifier.equivalence.outline import Outline

RANKS = ("equivalent", "undecided", "different")


class Tracer:
    def __init__(self, circuits: Catalogue, tolerance: float) -> None:
        self._circuits, self._tolerance = circuits, tolerance
        self._results: dict[tuple[object, ...], tuple[Use, Equivalence]] = {}
        self._states: dict[tuple[Outline, Seen, float], Equivalence] = {}
        self._traced: dict[tuple[object, ...], tuple[Use, Equivalence, Origin | None]] = {}

    def compare(self, reference: str, layout: Layout | None, use: Use) -> "Equivalence":
        from verifier.equivalence import Equivalence, check_equivalence

        candidate = self._circuits.load(use.circuit)
        if moved := _moved(self._circuits.load(reference), candidate):
            return Equivalence("different", f"The register {moved[0]} holds other bits.", "registers")
        relation: Literal["unitary", "outcomes"] = "unitary" if self._circuits.needs_phases(use) else "outcomes"
        key = reference, use.circuit, layout, relation, use.rounding
        seen, result = self._results.get(key, (None, None))
        rows = () if use.values is None else use.values
        if result is None or not (seen is use or (result.status == "equivalent" and result.covers(rows))):
            result = check_equivalence(
                self._circuits.load(reference),
                candidate,
                relation,
                layout=layout,
                values=use.values,
                tolerance=self._tolerance,
                rounding=self._rounding(use),
                hints=self._circuits.blocks(use),
            )
            self._results[key] = use, result
        return result

    def trace(self, use: Use, sources: Sequence[str]) -> "tuple[Equivalence, Origin | None]":
        key = use.circuit, use.observables, tuple(sources), use.rounding
        seen, result, _ = self._traced.get(key, (None, None, None))
        if result is None or not (seen is use or result.covers(() if use.values is None else use.values)):
            declared = {source for source, _ in self._circuits.claims.get(use.circuit, ())}
            found = []
            for source in sorted(sources, key=lambda each: (each != use.circuit, each not in declared)):
                found.append(self._against(source, use))
                if found[-1][1]:
                    break
            # A source that could not even be lined up with the circuit must not hide a difference from one that could.
            like = [pair for pair in found if pair[0].method != "unlike"] or found
            self._traced[key] = use, *min(like, key=lambda pair: RANKS.index(pair[0].status))
        return self._traced[key][1:]

    def _rounding(self, use: Use) -> float:
        """An owner who asks for less than the default tolerance admits no rounding."""
        return use.rounding if self._tolerance >= CIRCUIT_TOLERANCE else 0.0

    def _against(self, source: str, use: Use) -> "tuple[Equivalence, Origin | None]":
        """What ran is compared with a form of the source directly, so no errors add up along a chain."""
        from verifier.equivalence import Equivalence

        if source == use.circuit:
            return Equivalence("equivalent", "", "identical", True), self._as_it_is(source, None, use)
        # Showing that two wide circuits differ takes long, so a change of basis is tried before the plain source.
        rotated = self._is_rotated(source, use)
        direct, origin = (None, None) if rotated else self._directly(source, use)
        if direct is not None and (origin or direct.method == "registers"):
            return direct, origin
        altered = None
        for doubled, outline, guess in self._guesses(source, use):
            result = self._prove(outline, guess, use)
            if result.status == "equivalent":
                return result, replace(self._as_guessed(source, doubled, guess, use), error=result.bound or 0.0)
            if guess.near and result.status == "different" and (altered is None or guess.misfit):
                altered = result
        direct, origin = self._directly(source, use) if rotated else (direct, origin)
        if direct is not None and (direct.status != "undecided" or altered is None):
            return direct, origin
        message = (
            "No binding, layout or basis was found that makes it one. If it was compiled after its values were bound, "
            "or with a change of basis, compile it with run.transpile or name its source with run.declare."
        )
        return Equivalence("undecided", message, "unlike") if altered is None else altered, None

    def _directly(self, source: str, use: Use) -> "tuple[Equivalence | None, Origin | None]":
        """The source as it stands, if the two are enough alike to be compared."""
        ours, theirs = self._circuits.load(source), self._circuits.load(use.circuit)
        declared = list(self._circuits.claims.get(use.circuit, ()))
        own = [layout for each, layout in declared if each == source]
        # A compiler may drop parameters that have no effect.
        comparable = (
            own or ours.num_parameters == theirs.num_parameters or 0 < theirs.num_parameters < ours.num_parameters
        )
        if not comparable or self._circuits.measures(source) != self._circuits.measures(use.circuit):
            return None, None
        hints = [use.layout] if use.layout and use.layout.fits(ours.num_qubits) else []
        results = []
        for layout in dict.fromkeys([*own, *(layout for _, layout in declared)] or [*hints, None]):
            results.append(self.compare(source, layout, use))
            if results[-1].status == "equivalent":
                return results[-1], replace(self._as_it_is(source, layout, use), error=results[-1].bound or 0.0)
        return min(results, key=lambda result: RANKS.index(result.status)) if declared else results[0], None

    def _is_rotated(self, source: str, use: Use) -> bool:
        declared = [each for each, _ in self._circuits.claims.get(use.circuit, ())]
        if source in declared or use.observables or not self._circuits.measures(source):
            return False
        with suppress(InputError):
            ours, theirs = (
                self._circuits.outline(source),
                self._circuits.outline(declared[0] if declared else use.circuit),
            )
            return ours.resembles(theirs) and bool(ours.bases_in(theirs))
        return False

    def _guesses(self, source: str, use: Use) -> "Iterator[tuple[bool, Outline, Guess]]":
        """Each with whether it is of the source's overlap circuit."""
        from verifier.equivalence.forms import Seen, Sought, guesses

        try:
            ours, ran = self._circuits.outline(source), Seen(self._circuits.outline(use.circuit), use.layout)
            declared = [
                Seen(self._circuits.outline(each), layout)
                for each, layout in self._circuits.claims.get(use.circuit, ())
            ]
        except InputError:  # the direct comparison says what is not supported
            return
        if _moved(ours.circuit, ran.outline.circuit):
            return
        sought = Sought(ran, declared, use.values, "estimator" if use.observables else "sampler", self._tolerance)
        overlap = None if use.observables else self._circuits.overlap(source)
        # The overlap circuit begins with the source, so that it is known by its length.
        for doubled in sorted((False, True), reverse=len(ran.outline.parameters) == 2 * len(ours.parameters)):
            if outline := overlap if doubled else ours:
                found = guesses(outline, sought, self._circuits.compilations(outline, use), bases=not doubled)
                yield from ((doubled, outline, guess) for guess in found)

    def _prove(self, source: "Outline", guess: "Guess", use: Use) -> "Equivalence":
        from verifier.equivalence import Equivalence, check_equivalence

        if guess.misfit:
            return Equivalence("different", guess.misfit)
        ran, tolerance = (
            self._circuits.outline(use.circuit),
            self._tolerance / (2 if guess.shifted or guess.through else 1),
        )
        rounding = self._rounding(use) / (2 if guess.through else 1)
        check = partial(check_equivalence, relation="outcomes", rounding=rounding, hints=self._circuits.blocks(use))
        if via := guess.through:
            rows = np.abs(use.values).max(keepdims=True).repeat(len(source.parameters), 1)  # type: ignore[arg-type]
            key = source, via, rounding
            if key not in self._states or not self._states[key].covers(rows):
                self._states[key] = check(
                    source.body, via.outline.body, layout=via.layout, values=rows, tolerance=tolerance / 2
                )
            if not (state := self._states[key]).proof or state.status != "equivalent":
                return Equivalence("undecided", state.message)
        if use.observables and not ran.static and ran.circuit.num_clbits:
            return Equivalence("undecided", "An estimator's circuit measures on the way.")
        candidate = ran.body if use.observables and ran.reads else ran.circuit
        result = check(guess.circuit, candidate, layout=guess.layout, values=use.values, tolerance=tolerance)
        if result.status == "equivalent":
            steps = (state.bound or 0.0) if via else 0.0
            fitted = 0.0 if guess.misfit is None else self._tolerance / 10
            result = replace(result, bound=(result.bound or 0.0) + steps + fitted)
            result = replace(result, rounded=result.rounded or bool(via and state.rounded))
        return replace(result, radius=None) if guess.misfit is not None else result

    def _as_it_is(self, source: str, layout: Layout | None, use: Use) -> Origin:
        width = self._circuits.load(source).num_qubits
        if source == use.circuit or not self._circuits.measures(source) or self._circuits.needs_phases(use):
            qubits: tuple[int | None, ...] = layout.final if layout else tuple(range(width))
        else:
            qubits = self._read_from(self._circuits.outline(source).reads, width, use)
        reads = self._circuits.outline(source).reads if self._circuits.measures(source) else {}
        dropped = self._circuits.load(source).num_parameters != self._circuits.load(use.circuit).num_parameters
        return Origin(source, "same", qubits, {bit: (qubit, "Z") for bit, qubit in reads.items()}, reordered=dropped)

    def _as_guessed(self, source: str, doubled: bool, guess: "Guess", use: Use) -> Origin:
        width = self._circuits.load(source).num_qubits
        if doubled:
            return Origin(source, "overlap", (None,) * width, {}, guess.values)
        if use.observables:
            inner = guess.through.layout.final if guess.through and guess.through.layout else range(width)
            qubits: tuple[int | None, ...] = tuple(guess.layout.final[at] if guess.layout else at for at in inner)
        else:
            qubits = self._read_from({bit: qubit for bit, (qubit, _) in guess.reads.items()}, width, use)
        return Origin(
            source, "shifted" if guess.shifted else "same", qubits, guess.reads, guess.values, guess.reordered
        )

    def _read_from(self, reads: Mapping[int, int], width: int, use: Use) -> tuple[int | None, ...]:
        """A proof about bits says nothing of a layout, only of the qubits that those bits are read from."""
        theirs = self._circuits.outline(use.circuit).reads
        ends = {qubit: theirs.get(bit) for bit, qubit in reads.items()}
        return tuple(map(ends.get, range(width)))


def _moved(reference: "QuantumCircuit", candidate: "QuantumCircuit") -> list[str]:
    """Equivalence goes by the position of a bit, and whoever reads a result by the name of its register."""
    ours, theirs = _registers(reference), _registers(candidate)
    return [name for name, bits in ours.items() if theirs.get(name, bits) != bits]


def _registers(circuit: "QuantumCircuit") -> dict[str, list[int]]:
    return {register.name: [circuit.find_bit(bit).index for bit in register] for register in circuit.cregs}
