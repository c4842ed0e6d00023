"""The one way to ask what a circuit of a run should give."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from provenance.circuits.answers import Bounded, Distribution, Noise, Terms
from provenance.format.arrays import Floats
from verifier.core.evidence import Evidence, once
from verifier.recomputation.pubs import PubRef

if TYPE_CHECKING:
    from provenance.circuits.simulation import Simulable

BUDGET = 2**32
"""In amplitudes touched, so that the same pubs are checked on every machine. Half is kept for declared results."""


class Recomputer:
    """Each method takes a pub for its circuit, and by default for its `rows` of values too.

    To do many pubs of one circuit at once, pass any of them with the rows of all. None means out of reach.
    """

    def __init__(self, run: Evidence) -> None:
        from provenance.circuits.simulation import simulable

        self._run, self._model, self._spent = run, cache(lambda digest: simulable(run.circuit(digest))), 0

    def values(
        self,
        pub: PubRef,
        observables: Sequence[Terms],
        rows: Floats | None = None,
        *,
        noise: Noise | None = None,
        declared: bool = False,
    ) -> Bounded | None:
        """Observables are on an estimator's qubits, or of the letters Z, 0 and 1 on a sampler's classical bits."""
        rows = pub.rows if rows is None else rows
        if noise or (model := self._paid(pub, rows, declared)) is None:
            return None
        if not pub.record.observables:
            wires = dict(zip(self._bits(pub, model), model.qubits, strict=False))
            observables = [[(a, [wires.get(b, -1) for b in on], w) for a, on, w in terms] for terms in observables]
        table = np.empty((len(rows), len(observables)))
        for chunk, states in model.states(rows):
            for column, terms in enumerate(observables):
                table[chunk, column] = model.expectation(states, [(a, list(on), w) for a, on, w in terms])
        return Bounded(table, np.zeros_like(table))

    def distribution(
        self, pub: PubRef, rows: Floats | None = None, *, bits: Sequence[int] | None = None, declared: bool = False
    ) -> Distribution | None:
        """Of a sampler's classical `bits`, by default all that are measured."""
        rows = pub.rows if rows is None else rows
        if (model := self._paid(pub, rows, declared)) is None:
            return None
        own = self._bits(pub, model)
        table = np.concatenate([model.probabilities(states) for _, states in model.states(rows)])
        bits = own if bits is None else tuple(bits)
        index = np.arange(table.shape[1])
        outcome = sum(((index >> own.index(b) & 1) << k for k, b in enumerate(bits) if b in own), index * 0)
        return Distribution(np.array([np.bincount(outcome, row, 1 << len(bits)) for row in table]), bits, 0.0)

    def _bits(self, pub: PubRef, model: "Simulable") -> tuple[int, ...]:
        circuit = self._run.circuit(pub.record.circuit)
        registers = {register.name: register for register in circuit.cregs}
        return tuple(circuit.find_bit(registers[name][place]).index for name, place in model.bits)

    def _paid(self, pub: PubRef, rows: Floats, declared: bool) -> "Simulable | None":
        model = self._model(pub.record.circuit)
        if model is None or bool(pub.record.observables) == bool(model.bits) or not len(rows):
            return None
        cost = (1 + model.size) * (len(rows) << len(model.qubits))
        if self._spent + cost > (BUDGET if declared else BUDGET // 2):
            return None
        self._spent += cost
        return model


@once
def recomputer(run: Evidence) -> Recomputer:
    return Recomputer(run)
