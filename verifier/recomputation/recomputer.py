"""The one way to ask what a circuit of a run should give."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from policies.policy import CIRCUIT_TOLERANCE
from provenance.circuits.answers import Bounded, Distribution, Terms, Word, merged
from provenance.errors import LimitError, UndecidedError
from provenance.format.arrays import Floats
from provenance.jobs import Transpile
from verifier.core.evidence import Evidence, once
from verifier.recomputation.pubs import PubRef
from verifier.recomputation.stated import evolves_exactly, stated

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from verifier.equivalence.budget import Budget
    from verifier.recomputation.model import Model

BUDGET = 200e6
"""In about microseconds of work, which is counted and never timed. Half is kept for declared results."""
MAX_CACHED = 2**23
"""The numbers that are kept for a second asking."""
COLLAPSED = 1 / 32
"""The precision of an "exact" estimator that samples a reset or a measurement: Aer takes 1,024 shots."""
AIMS = {"sampler": 5e-3, "estimator": 1e-4}
"""The error in one term at which truncation is content."""


class Route(NamedTuple):
    model: "Model"
    qubits: dict[int, int] | None = None
    """Where a source stands in for an estimator's circuit: the source's qubit for each that ran."""
    error: float = 0.0
    """How far the circuit that ran may be from the model's, in norm."""
    evolved: bool = False
    """Whether evolutions are applied exactly, where their product formula would give another state."""


class Recomputer:
    """Each method takes a pub for its circuit, and by default for its `rows` of values too.

    To do many pubs of one circuit at once, pass any of them with the rows of all. None means out of reach.
    """

    def __init__(self, run: Evidence) -> None:
        from verifier.equivalence.budget import Budget

        self._run, self._whole = run, Budget(BUDGET)
        self._rest = self._whole.share(0.5)
        self._routes: dict[tuple[str, bool, bool], Route | None] = {}
        self._terms: dict[tuple[int, bytes], dict[Word, tuple[Floats, Floats]]] = {}
        self._tables: dict[tuple[int, bytes, tuple[int, ...]], Distribution] = {}
        self._room = MAX_CACHED
        self._claims = {(claim := stage.record(Transpile)).compiled: claim for stage in run.of_kind(Transpile)}

    def values(
        self, pub: PubRef, observables: Sequence[Terms], rows: Floats | None = None, *, declared: bool = False
    ) -> Bounded | None:
        """Observables are on an estimator's qubits, or of the letters Z, 0 and 1 on a sampler's classical bits.

        A term that is out of reach counts as 0, with its whole weight as error.
        """
        rows = pub.rows if rows is None else rows
        if (route := self.route(pub, rows, declared=declared)) is None:
            return None
        sums = [merged(terms) for terms in observables]
        words = list(dict.fromkeys(word for weights in sums for word in weights if word))
        try:
            self._budget(declared).spend(sum(map(len, sums)) * (5 + len(rows) / 100))
            known = self._words(route, words, rows, AIMS[pub.job.record.request.primitive], declared)
        except UndecidedError:
            return None
        if words and all(known[word][1].min() >= 1 for word in words):
            return None
        value, error = np.zeros((2, len(sums), len(rows)))
        for column, weights in enumerate(sums):
            for word, weight in weights.items():
                value[column] += weight * known[word][0] if word else weight
                error[column] += abs(weight) * known[word][1] if word else 0
        return Bounded(value.T, error.T)

    def distribution(
        self, pub: PubRef, rows: Floats | None = None, *, bits: Sequence[int] | None = None, declared: bool = False
    ) -> Distribution | None:
        """Of a sampler's classical `bits`, by default all that are measured, in their order."""
        rows = pub.rows if rows is None else rows
        if (route := self.route(pub, rows, declared=declared)) is None:
            return None
        key = id(route.model), rows.tobytes() or bytes(len(rows)), route.model.bits if bits is None else tuple(bits)
        if (found := self._tables.get(key)) is None:
            try:
                found = route.model.distribution(key[2], rows, self._budget(declared))
            except UndecidedError:
                return None
            if self._keeps(found.probabilities.size):
                self._tables[key] = found
        return found._replace(error=found.error + 2 * route.error)

    def parities(self, pub: PubRef, row: Floats) -> list[tuple[int, ...]] | None:
        """If a sampler's circuit is Clifford on this row, a basis of the sets of bits whose parity is certain."""
        with suppress(UndecidedError):
            if route := self.route(pub, row[None]):
                return route.model.parities(row, self._rest)
        return None

    def precision(self, pub: PubRef) -> float:
        """Of an estimator's values: as stated, unless its circuit leaves a simulator no exact value to give."""
        route = self.route(pub, pub.rows)
        return max(stated(self._run, pub).precision, COLLAPSED if route and route.model.collapses else 0.0)

    def evolves_as(self, pub: PubRef, row: Floats, source: "QuantumCircuit", values: Floats) -> bool:
        """Whether a pub's circuit and `source` prepare one state, if the evolutions of both are applied exactly."""
        from verifier.recomputation.evolution import ERROR, Evolved

        pairs = (self._run.circuit(pub.record.circuit), row), (source, values)
        if any(circuit.num_parameters != len(at) or circuit.num_qubits != source.num_qubits for circuit, at in pairs):
            return False
        with suppress(UndecidedError, LimitError):
            ours, theirs = (Evolved(c, at[None], self._whole, sampled=False).state(at, self._whole) for c, at in pairs)
            return bool(np.linalg.norm(ours * np.exp(1j * np.angle(np.vdot(ours, theirs))) - theirs) <= ERROR)
        return False

    def route(self, pub: PubRef, rows: Floats, *, declared: bool = False) -> Route | None:
        """The model of the pub's circuit or, if that is wide and its declared source is narrower, of the source."""
        key = digest, sampled, exactly = pub.record.circuit, pub.record.observables is None, evolves_exactly(pub)
        if not len(rows) or rows.shape[1] != self._run.circuit(digest).num_parameters:
            return None
        if key not in self._routes or (declared and self._routes[key] is None):
            model = self._model(digest, rows, sampled, declared)
            if model and model.ambiguous and exactly:
                model = self._model(digest, rows, sampled, declared, evolved=True)
                self._routes[key] = Route(model, evolved=True) if model else None
            else:
                self._routes[key] = self._source(pub, rows, model, declared) or (Route(model) if model else None)
        return self._routes[key]

    def _source(self, pub: PubRef, rows: Floats, ran: "Model | None", declared: bool) -> Route | None:
        """The `compilation` check proves the claim that this relies on, so a false one ends in no allow."""
        from verifier.recomputation.model import WIDE

        claim, sampled = self._claims.get(pub.record.circuit), pub.record.observables is None
        if claim is None or (ran and ran.width <= WIDE):
            return None
        source = self._run.circuit(claim.source)
        if source.num_parameters != rows.shape[1] or (not sampled and "measure" in source.count_ops()):
            return None
        model = self._model(claim.source, rows, sampled, declared)
        if model is None or model.ambiguous or (ran and ran.width <= model.width):
            return None
        final = claim.layout.final if claim.layout else range(source.num_qubits)
        return Route(model, None if sampled else {qubit: at for at, qubit in enumerate(final)}, CIRCUIT_TOLERANCE)

    def _model(self, digest: str, rows: Floats, sampled: bool, declared: bool, evolved: bool = False) -> "Model | None":
        from verifier.recomputation.evolution import Evolved
        from verifier.recomputation.model import Model

        try:
            return (Evolved if evolved else Model)(
                self._run.circuit(digest), rows, self._budget(declared).share(0.5), sampled=sampled
            )
        except (UndecidedError, LimitError):
            return None

    def _words(
        self, route: Route, words: list[Word], rows: Floats, aim: float, declared: bool
    ) -> dict[Word, tuple[Floats, Floats]]:
        key = id(route.model), rows.tobytes() or bytes(len(rows))
        known = dict(self._terms.get(key, ()))
        # What the rest of the run could not afford, a declared result may.
        wanted = [word for word in words if word not in known or (declared and known[word][1].max() > aim)]
        if (moved := route.qubits) is not None:
            asked = {w: tuple((moved[q], a) for q, a in w) for w in wanted if all(q in moved for q, _ in w)}
            known |= {word: (np.zeros(len(rows)), np.ones(len(rows))) for word in wanted}
        else:
            asked = {word: word for word in wanted}
        if asked:
            found = route.model.values(list(asked.values()), rows, aim, self._budget(declared).share(0.5))
            known |= zip(asked, zip(found.value.T, found.error.T + 2 * route.error, strict=True), strict=True)
            if self._keeps(len(asked) * (2 * len(rows) + 50)):
                self._terms[key] = known
        return known

    def _budget(self, declared: bool) -> "Budget":
        return self._whole if declared else self._rest

    def _keeps(self, numbers: int) -> bool:
        if fits := numbers <= self._room:
            self._room -= numbers
        return fits


@once
def recomputer(run: Evidence) -> Recomputer:
    return Recomputer(run)
