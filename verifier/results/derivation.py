"""Working a declared value out again from the signed results. The operator's side finds a derivation with this too."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from provenance.errors import EvidenceError
from provenance.format.arrays import Floats, load_array
from provenance.format.records import decode
from provenance.jobs.records import Observables
from provenance.results import figures
from provenance.results.operators import BASIS, ROUNDING, Bits, Operator
from provenance.results.records import Derivation, Extrapolation, Measured, Molecule, Reading, Subspace, Sum
from verifier.core.evidence import Evidence
from verifier.recomputation import PubRef, finished_pubs


class Part(NamedTuple):
    """What one reading adds to a result."""

    reading: Reading
    pub: PubRef
    row: int
    operator: Operator
    """On the estimator's qubits or the sampler's bits, with its weight in the result and no constant."""
    values: Floats
    """Of that operator: the one estimate, or each shot's."""

    @property
    def sampled(self) -> bool:
        return self.pub.record.observables is None

    @property
    def parameters(self) -> Floats:
        return self.pub.rows[self.row : self.row + 1]


class Derived(NamedTuple):
    value: float
    rounding: float
    operator: Operator | None = None
    parts: tuple[Part, ...] = ()
    witness: str | None = None

    def gives(self, value: float) -> bool:
        return math.isfinite(self.value) and abs(value - self.value) <= self.rounding


class Deriver:
    def __init__(self, run: Evidence) -> None:
        self.run = run
        self.pubs = {pub.key: pub for pub in finished_pubs(run)}
        self.operator = cache(lambda digest: Operator.load(run.shared(digest)))
        self.observables = cache(self._observables)
        self._bits = lru_cache(16)(lambda pub: pub.bits(run))

    def derive(self, derivation: Derivation, earlier: Mapping[str, float]) -> Derived:
        match derivation:
            case Measured():
                return self.measured(derivation, self.operator(derivation.observable))
            case Subspace():
                return self.subspace(derivation, self.run.shared)
        return combine(derivation, earlier)

    def entries(self, pub: PubRef) -> tuple[list[int], list[int]]:
        """For each of an estimator's values, its row of parameters and the index of its observable."""
        rows = np.arange(len(pub.rows)).reshape(pub.record.shape)
        shape, operators = self.observables(pub.record.observables)
        both = np.broadcast_arrays(rows, np.arange(len(operators)).reshape(shape))
        return both[0].ravel().tolist(), both[1].ravel().tolist()

    def measured(self, derivation: Measured, operator: Operator) -> Derived:
        pubs = [self._pub(reading) for reading in derivation.readings]
        if len({(r.job, r.pub, r.index) for r in derivation.readings}) < len(pubs):
            raise EvidenceError("It counts one measurement twice.")
        kinds = {pub.record.observables is None for pub in pubs}
        plain = derivation.statistic == "mean" and derivation.cvar is None
        if len(kinds) > 1 or not (plain or (kinds == {True} and len(pubs) == 1 and operator.diagonal)):
            raise EvidenceError("Its statistic cannot follow from the jobs that it names.")
        parts = (self._sampled if kinds == {True} else self._estimated)(derivation.readings, pubs, operator)
        sign, witness = -1 if derivation.statistic == "max" else 1, None
        if plain:
            value = sum(float(part.values.mean()) for part in parts)
        elif derivation.cvar:
            value = sign * figures.cvar(sign * parts[0].values, derivation.cvar)
        else:
            value = sign * float((sign * parts[0].values).min())
            shot = self.shots(pubs[0], parts[0].row)[np.argmax(abs(parts[0].values - value) <= operator.rounding)]
            witness = "".join("0" if wire is None else str(shot[wire]) for wire in reversed(parts[0].reading.wires))
        return Derived(operator.constant + value, operator.rounding, operator, tuple(parts), witness)

    def shots(self, pub: PubRef, row: int) -> Bits:
        if row >= len(pub.rows):
            raise EvidenceError(f"There is no row {row} in {pub}.")
        bits: Bits = self._bits(pub)[row]
        return bits

    def _pub(self, reading: Reading) -> PubRef:
        if (reading.job, reading.pub) not in self.pubs:
            raise EvidenceError(f"The run has no result for pub {reading.pub} of {reading.job[:60]}.")
        return self.pubs[reading.job, reading.pub]

    def _observables(self, digest: str) -> tuple[tuple[int, ...], list[Operator]]:
        stored = decode(self.run.shared(digest), Observables, "A file of observables")
        return stored.shape, [Operator.of(terms) for terms in stored.terms]

    def _estimated(self, readings: list[Reading], pubs: list[PubRef], operator: Operator) -> list[Part]:
        parts, terms, entries = [], [], cache(self.entries)
        for reading, pub in zip(readings, pubs, strict=True):
            rows, columns = entries(pub)
            if reading.index >= len(rows):
                raise EvidenceError(f"There is no value {reading.index} in {pub}.")
            own = self.observables(pub.record.observables)[1][columns[reading.index]]
            weighted = Operator.of((a, on, reading.weight * w) for a, on, w in own.terms if on)
            back = {wire: qubit for qubit, wire in enumerate(reading.wires) if wire is not None}
            if not back.keys() >= set(own.support):
                raise EvidenceError(f"The observable of {pub} acts on a qubit that holds none of the source's.")
            terms += weighted.on(back).terms
            value = reading.weight * (pub.job.results[pub.index]["evs"].flat[reading.index] - own.constant)
            parts.append(Part(reading, pub, rows[reading.index], weighted, np.array([float(np.real(value))])))
        if not Operator.of([*terms, ("", [], operator.constant)]).same(operator):
            raise EvidenceError(f"Its observable is not what {pubs[0]} measured.")
        if sum(part.operator.norm for part in parts) > 4 * operator.norm:
            raise EvidenceError("It is a small difference of large estimates. Declare those, and then their sum.")
        return parts

    def _sampled(self, readings: list[Reading], pubs: list[PubRef], operator: Operator) -> list[Part]:
        terms = [term for term in operator.terms if term[1]]
        listed = [range(len(terms)) if reading.terms is None else sorted({*reading.terms}) for reading in readings]
        shares = Counter(index for each in listed for index in each)
        if shares.keys() != set(range(len(terms))):
            raise EvidenceError("Its shots do not estimate each term of its observable.")
        parts = []
        for reading, pub, indices in zip(readings, pubs, listed, strict=True):
            own = Operator.of((*terms[index][:2], terms[index][2] / shares[index]) for index in indices)
            bases, shots = dict(enumerate(reading.bases)), self.shots(pub, reading.index)
            if any(BASIS[letter] != bases.get(qubit, "Z") for word in own.weights for qubit, letter in word):
                raise EvidenceError(f"A term of its observable is not in the basis in which {pub} was measured.")
            if any(wire is not None and wire >= shots.shape[1] for wire in reading.wires):
                raise EvidenceError(f"It reads a bit that {pub} lacks.")
            read = own.on(reading.wires, read=True)
            circuit = self.run.circuit(pub.record.circuit)
            if not all(circuit.find_bit(circuit.clbits[bit]).registers for bit in read.support):
                raise EvidenceError(f"It reads a bit of {pub} that is in no register, and so in no result.")
            parts.append(Part(reading, pub, reading.index, read, read.at(shots)))
        return parts

    def subspace(self, derivation: Subspace, read: Callable[[str], bytes]) -> Derived:
        from provenance.results.subspace import energy

        digests = (*derivation.configurations, derivation.vector)
        *configurations, vector = (load_array(read(digest), "An array of a subspace") for digest in digests)
        if len(configurations) == 1:
            operator = Operator.load(read(derivation.hamiltonian))
            return Derived(energy(operator, configurations, vector), operator.rounding, operator)
        molecule = decode(read(derivation.hamiltonian), Molecule, "The file of a molecule")
        value = energy(molecule, configurations, vector)
        return Derived(value, 100 * ROUNDING * max(1, abs(value - molecule.constant)))


def combine(derivation: Sum | Extrapolation, earlier: Mapping[str, float]) -> Derived:
    if missing := [name for name in derivation.of if name not in earlier]:
        raise EvidenceError(f"It needs the result {missing[0][:80]}, and none of that name comes before it.")
    values, numbers = [earlier[name] for name in derivation.of], list(derivation.of.values())
    if isinstance(derivation, Sum):
        terms = [derivation.offset, *(weight * value for weight, value in zip(numbers, values, strict=True))]
        return Derived(sum(terms), ROUNDING * sum(map(abs, terms)))
    return Derived(figures.extrapolate(derivation.fit, numbers, values), 100 * ROUNDING * max(map(abs, values)))
