"""Proving that a circuit, as some jobs used it, is its declared source and an approved one.

The operator's side runs the same `Prover` before it submits a job.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Literal

import numpy as np

from policies.policy import Policy, circuit_tolerance
from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.format.qubit_layout import Layout
from provenance.format.records import decode, sha256
from provenance.jobs import Request, Transpile
from provenance.jobs.records import Observables
from verifier.core.verdict import BlindRegion, Finding, Outcome

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from verifier.equivalence import Equivalence
    from verifier.equivalence.forms import Guess, Seen
    from verifier.equivalence.outline import Outline

RANKS = ("equivalent", "undecided", "different")
TEMPLATES = 8
"""How many compiled circuits a bound one is lined up with, the latest first."""


@dataclass(frozen=True)
class Use:
    """One circuit, with every set of values at which it ran."""

    where: str
    circuit: str
    values: Floats | None = None
    observables: frozenset[str] = frozenset()
    """The files of an estimator's observables."""
    layout: Layout | None = None
    """What the first pub says a compiler left on the circuit."""


@dataclass(frozen=True)
class Origin:
    """How a circuit that ran was proved to follow from a source."""

    source: str
    form: Literal["same", "shifted", "overlap"]
    """Only `same` prepares the source's own state. `shifted` is for a gradient, and `overlap` is compute-uncompute."""
    qubits: tuple[int | None, ...]
    """Where each qubit of the source ends, as far as the proof shows it."""
    reads: Mapping[int, tuple[int, str]]
    """For each classical bit, the qubit of the source that it measures, and in which basis: X, Y or Z."""
    values: tuple[float, ...] | None = None
    """The source's parameters, if they were all bound into the circuit."""
    reordered: bool = False
    """Whether a row of the circuit's values means something else than that row does to the source."""


def uses_of(jobs: Iterable[tuple[str, Request, Sequence[Floats]]]) -> list[Use]:
    """The distinct circuits of some jobs, so that each is proved once however many jobs ran it."""
    first: dict[tuple[str, bool], tuple[str, Layout | None]] = {}
    rows: defaultdict[tuple[str, bool], list[Floats]] = defaultdict(list)
    observed: defaultdict[tuple[str, bool], set[str]] = defaultdict(set)
    for name, request, arrays in jobs:
        for pub, values in zip(request.pubs, arrays, strict=True):
            first.setdefault(key := (pub.circuit, request.primitive == "estimator"), (name, pub.layout))
            if pub.observables:
                observed[key].add(pub.observables)
            if pub.parameters:
                rows[key].append(values.reshape(-1, pub.parameters))
    if any(len({array.shape[1] for array in arrays}) > 1 for arrays in rows.values()):
        raise InputError("One circuit is given different numbers of parameters.")
    return [
        Use(name, key[0], np.concatenate(rows[key]) if key in rows else None, frozenset(observed[key]), layout)
        for key, (name, layout) in first.items()
    ]


def approved_texts(policy: Policy | None) -> dict[str, bytes]:
    return {sha256(data): data for data in map(str.encode, policy.circuits if policy else ())}


class Prover:
    def __init__(
        self, load: Callable[[str], "QuantumCircuit"], read: Callable[[str], bytes], policy: Policy | None
    ) -> None:
        self._load, self._read = load, read
        self._tolerance = circuit_tolerance(policy)
        self.claims: defaultdict[str, dict[tuple[str, Layout | None], None]] = defaultdict(dict)
        """For each compiled circuit, its declared sources and layouts."""
        self._results: dict[tuple[object, ...], tuple[Use, Equivalence]] = {}
        self._layouts: dict[str, Layout | None] = {}
        """Circuits of the run that others may have been made from, by binding values."""
        self._outlines: dict[str, Outline] = {}
        self._overlaps: dict[str, Outline | None] = {}
        self._states: dict[tuple[Outline, Seen], Equivalence] = {}
        self._traced: dict[tuple[object, ...], tuple[Use, Equivalence, Origin | None]] = {}

    def knows(self, claim: Transpile) -> bool:
        return (claim.source, claim.layout) in self.claims.get(claim.compiled, ())

    def declare(self, claim: Transpile) -> None:
        self.claims[claim.compiled][claim.source, claim.layout] = None
        self._layouts.setdefault(claim.compiled, claim.layout)

    def notice(self, use: Use) -> None:
        """Keep a compiled circuit in mind: others may be the same with values bound."""
        if use.layout and use.values is not None:
            self._layouts.setdefault(use.circuit, use.layout)

    def sources(self, use: Use) -> Iterator[Outcome]:
        for source, layout in list(self.claims.get(use.circuit, ())):
            result = self._compare(source, layout, use)
            yield from _outcomes(result, "compilation", use, f"its declared source {source[:12]}")

    def approval(self, use: Use, approved: Sequence[str]) -> Iterator[Outcome]:
        if approved and use.circuit not in approved:
            result, _ = self._trace(use, approved)
            yield from _outcomes(result, "approval", use, "any circuit that the policy approves")

    def placement(self, use: Use, approved: Sequence[str]) -> Iterator[Outcome]:
        """An observable that was padded, not moved by the layout, reads qubits that hold none of the source."""
        if not use.observables or not (approved or use.circuit in self.claims):
            return
        origin = self.origin(use, approved)
        if origin is None or None in origin.qubits:
            return
        if stray := sorted({qubit for _, qubits, _ in self._terms(use) for qubit in qubits} - set(origin.qubits)):
            message = (
                f"An observable of {use.where} acts on qubit {stray[0]}, which holds no qubit of the circuit's source: "
                f"those end on {list(origin.qubits)}. Move it with observable.apply_layout(circuit.layout)."
            )
            yield Finding("circuit", "layout", "hold", message)

    def origin(self, use: Use, sources: Sequence[str] = ()) -> Origin | None:
        """Which of `sources` the circuit is proved to be a form of. By default, they are the run's declared ones."""
        declared = self.claims.get(use.circuit) or [pair for pairs in self.claims.values() for pair in pairs]
        sources = sources or list(dict.fromkeys(source for source, _ in declared))[:TEMPLATES]
        return self._trace(use, sources)[1] if sources else None

    def _trace(self, use: Use, sources: Sequence[str]) -> "tuple[Equivalence, Origin | None]":
        key = use.circuit, use.observables, tuple(sources)
        seen, result, _ = self._traced.get(key, (None, None, None))
        if result is None or not (seen is use or result.covers(() if use.values is None else use.values)):
            declared = {source for source, _ in self.claims.get(use.circuit, ())}
            found = []
            for source in sorted(sources, key=lambda each: (each != use.circuit, each not in declared)):
                found.append(self._against(source, use))
                if found[-1][1]:
                    break
            # A source that could not even be lined up with the circuit must not hide a difference from one that could.
            like = [pair for pair in found if pair[0].method != "unlike"] or found
            self._traced[key] = use, *min(like, key=lambda pair: RANKS.index(pair[0].status))
        return self._traced[key][1:]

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
                return result, self._as_guessed(source, doubled, guess, use)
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
        ours, theirs = self._load(source), self._load(use.circuit)
        declared = list(self.claims.get(use.circuit, ()))
        own = [layout for each, layout in declared if each == source]
        # A compiler may drop parameters that have no effect.
        comparable = (
            own or ours.num_parameters == theirs.num_parameters or 0 < theirs.num_parameters < ours.num_parameters
        )
        if not comparable or self._measures(source) != self._measures(use.circuit):
            return None, None
        hints = [use.layout] if use.layout and use.layout.fits(ours.num_qubits) else []
        results = []
        for layout in dict.fromkeys([*own, *(layout for _, layout in declared)] or [*hints, None]):
            results.append(self._compare(source, layout, use))
            if results[-1].status == "equivalent":
                return results[-1], self._as_it_is(source, layout, use)
        return min(results, key=lambda result: RANKS.index(result.status)) if declared else results[0], None

    def _is_rotated(self, source: str, use: Use) -> bool:
        declared = [each for each, _ in self.claims.get(use.circuit, ())]
        if source in declared or use.observables or not self._measures(source):
            return False
        with suppress(InputError):
            ours, theirs = self._outline(source), self._outline(declared[0] if declared else use.circuit)
            return ours.resembles(theirs) and bool(ours.bases_in(theirs))
        return False

    def _guesses(self, source: str, use: Use) -> "Iterator[tuple[bool, Outline, Guess]]":
        """Each with whether it is of the source's overlap circuit."""
        from verifier.equivalence.forms import Seen, Sought, guesses

        try:
            ours, ran = self._outline(source), Seen(self._outline(use.circuit), use.layout)
            declared = [Seen(self._outline(each), layout) for each, layout in self.claims.get(use.circuit, ())]
        except InputError:  # the direct comparison says what is not supported
            return
        if _moved(ours.circuit, ran.outline.circuit):
            return
        sought = Sought(ran, declared, use.values, "estimator" if use.observables else "sampler", self._tolerance)
        overlap = None if use.observables else self._overlap(source)
        # The overlap circuit begins with the source, so that it is known by its length.
        for doubled in sorted((False, True), reverse=len(ran.outline.parameters) == 2 * len(ours.parameters)):
            if outline := overlap if doubled else ours:
                found = guesses(outline, sought, self._compilations(outline, use), bases=not doubled)
                yield from ((doubled, outline, guess) for guess in found)

    def _compilations(self, source: "Outline", use: Use) -> "list[Seen]":
        from verifier.equivalence.forms import Seen

        count, width = len(source.parameters), source.circuit.num_qubits
        fitting = (
            (digest, layout)
            for digest, layout in reversed(self._layouts.items())
            if digest != use.circuit
            and (layout is None or layout.fits(width))
            and self._load(digest).num_parameters == count
            and self._load(digest).num_qubits == self._load(use.circuit).num_qubits
        )
        return [Seen(self._outline(digest), layout) for digest, layout in islice(fitting, TEMPLATES)]

    def _prove(self, source: "Outline", guess: "Guess", use: Use) -> "Equivalence":
        from verifier.equivalence import Equivalence, check_equivalence

        if guess.misfit:
            return Equivalence("different", guess.misfit)
        ran, tolerance = self._outline(use.circuit), self._tolerance / (2 if guess.shifted or guess.through else 1)
        if via := guess.through:
            rows = np.abs(use.values).max(keepdims=True).repeat(len(source.parameters), 1)  # type: ignore[arg-type]
            if (source, via) not in self._states or not self._states[source, via].covers(rows):
                self._states[source, via] = check_equivalence(
                    source.body, via.outline.body, "outcomes", layout=via.layout, values=rows, tolerance=tolerance / 2
                )
            if not (state := self._states[source, via]).proof or state.status != "equivalent":
                return Equivalence("undecided", state.message)
        if use.observables and not ran.static and ran.circuit.num_clbits:
            return Equivalence("undecided", "An estimator's circuit measures on the way.")
        candidate = ran.body if use.observables and ran.reads else ran.circuit
        result = check_equivalence(
            guess.circuit, candidate, "outcomes", layout=guess.layout, values=use.values, tolerance=tolerance
        )
        return replace(result, radius=None) if guess.misfit is not None else result

    def _as_it_is(self, source: str, layout: Layout | None, use: Use) -> Origin:
        width = self._load(source).num_qubits
        if source == use.circuit or not self._measures(source) or self._needs_phases(use):
            qubits: tuple[int | None, ...] = layout.final if layout else tuple(range(width))
        else:
            qubits = self._read_from(self._outline(source).reads, width, use)
        reads = self._outline(source).reads if self._measures(source) else {}
        return Origin(source, "same", qubits, {bit: (qubit, "Z") for bit, qubit in reads.items()})

    def _as_guessed(self, source: str, doubled: bool, guess: "Guess", use: Use) -> Origin:
        width = self._load(source).num_qubits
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
        theirs = self._outline(use.circuit).reads
        ends = {qubit: theirs.get(bit) for bit, qubit in reads.items()}
        return tuple(map(ends.get, range(width)))

    def _outline(self, digest: str) -> "Outline":
        from verifier.equivalence.outline import Outline

        if digest not in self._outlines:
            self._outlines[digest] = Outline(self._load(digest))
        return self._outlines[digest]

    def _overlap(self, source: str) -> "Outline | None":
        from provenance.kernels.overlap import overlap_circuit
        from verifier.equivalence.outline import Outline

        if source not in self._overlaps:
            self._overlaps[source] = None
            with suppress(InputError):  # it is no feature map
                if self._outline(source).static:
                    self._overlaps[source] = Outline(overlap_circuit(self._outline(source).body))
        return self._overlaps[source]

    def _terms(self, use: Use) -> Iterator[tuple[str, list[int], float]]:
        files = (decode(self._read(digest), Observables, "A file of observables") for digest in use.observables)
        return (term for file in files for observable in file.terms for term in observable)

    def _measures(self, digest: str) -> bool:
        return "measure" in self._load(digest).count_ops()

    def _needs_phases(self, use: Use) -> bool:
        """An estimator drops final measurements, so equal outcomes do only for observables that those bits give."""
        if not use.observables or not self._measures(use.circuit):
            return False
        read = _read_at_end(self._load(use.circuit))
        return not all(set(letters) <= set("Z01") and set(on) <= read for letters, on, _ in self._terms(use))

    def _compare(self, reference: str, layout: Layout | None, use: Use) -> "Equivalence":
        from verifier.equivalence import Equivalence, check_equivalence

        candidate = self._load(use.circuit)
        if moved := _moved(self._load(reference), candidate):
            return Equivalence("different", f"The register {moved[0]} holds other bits.", "registers")
        relation: Literal["unitary", "outcomes"] = "unitary" if self._needs_phases(use) else "outcomes"
        key = reference, use.circuit, layout, relation
        seen, result = self._results.get(key, (None, None))
        rows = () if use.values is None else use.values
        if result is None or not (seen is use or (result.status == "equivalent" and result.covers(rows))):
            result = check_equivalence(
                self._load(reference), candidate, relation, layout=layout, values=use.values, tolerance=self._tolerance
            )
            self._results[key] = use, result
        return result


def _moved(reference: "QuantumCircuit", candidate: "QuantumCircuit") -> list[str]:
    """Equivalence goes by the position of a bit, and whoever reads a result by the name of its register."""
    ours, theirs = _registers(reference), _registers(candidate)
    return [name for name, bits in ours.items() if theirs.get(name, bits) != bits]


def _registers(circuit: "QuantumCircuit") -> dict[str, list[int]]:
    return {register.name: [circuit.find_bit(bit).index for bit in register] for register in circuit.cregs}


def _read_at_end(circuit: "QuantumCircuit") -> set[int]:
    """The qubits whose last operation is a measurement, into a bit that nothing touches afterwards."""
    read, later = set(), set[object]()
    for item in (item for item in reversed(circuit.data) if not item.is_directive()):
        if item.name == "measure" and later.isdisjoint((*item.qubits, *item.clbits)):
            read.add(circuit.find_bit(item.qubits[0]).index)
        later.update(item.qubits, item.clbits)
    return read


def _outcomes(result: "Equivalence", check: str, use: Use, other: str) -> Iterator[Outcome]:
    subject = f"The circuit {use.circuit[:12]} of {use.where}"
    if result.status == "different":
        yield Finding("circuit", check, "block", f"{subject} is not equivalent to {other}. {result.message}")
    elif result.status != "equivalent":
        yield Finding("circuit", check, "hold", f"{subject} could not be shown equivalent to {other}. {result.message}")
    elif not result.proof:
        yield BlindRegion("The equivalence of some circuits was checked on samples, not proved.")
