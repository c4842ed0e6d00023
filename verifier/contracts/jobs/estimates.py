"""Expectation values, against their noiseless values and against what their observables can be at all."""

import math
from collections.abc import Iterator
from functools import cache, reduce

import numpy as np

from provenance.circuits.answers import Terms, merged
from provenance.circuits.paulis import LETTERS
from provenance.format.records import decode
from provenance.jobs.records import Observables
from verifier.core.case import Case
from verifier.core.evidence import Evidence
from verifier.core.verdict import BlindRegion, Finding, Outcome, PubEvidence
from verifier.recomputation import PubRef, finished_pubs, recomputer, stated
from verifier.recomputation.recomputer import Route
from verifier.recomputation.stated import DEFAULT_PRECISION
from verifier.statistics.known_outcomes import allowed_deviations

EXACT, ROUNDED = 1e-7, 1e-4
"""How far an exact value may be off for each unit of the observable's weight, and one from a simulator that rounds."""
COLLAPSED = 1 / 32
"""The precision of an "exact" estimator that samples a reset or a measurement: Aer takes 1,024 shots."""
COARSEST = 0.2
"""A value counts as checked only within this share of the observable's weight, whatever precision is stated."""
OVERSHOOT, MITIGATED_OVERSHOOT = 0.5, 3.0
"""The most, in units of the weight, by which shot noise or an extrapolation may take a value out of its range."""
DIAGONALISED = 2**16
"""The lowest and highest eigenvalue are found if the terms have at most this many matrix entries."""


def check_estimates(run: Evidence, route: Route, pubs: list[PubRef], level: float) -> Iterator[Outcome]:
    """All of `pubs` have one circuit and one file of observables."""
    observables = _observables(run, pubs[0].record.observables)
    ideal = recomputer(run).values(pubs[0], observables.terms, np.concatenate([pub.rows for pub in pubs]))
    if ideal is None:
        return
    columns = np.arange(len(observables.terms)).reshape(observables.shape)
    constants, weights = np.array([_weights(terms) for terms in observables.terms]).reshape(-1, 2).T
    deviations = allowed_deviations(sum(pub.job.results[pub.index]["evs"].size for pub in pubs), level / 2)
    first, loosest, (drift, draws) = 0, 0.0, np.zeros((2, len(weights)))
    for pub in pubs:
        said, last = stated(run, pub), first + len(pub.rows)
        at = tuple(np.broadcast_arrays(np.arange(first, last).reshape(pub.record.shape), columns))
        first, weight, error = last, weights[at[1]], ideal.error[at]
        precision, scale = max(said.precision, COLLAPSED * route.model.collapses), np.maximum(1, weight)
        off = pub.job.results[pub.index]["evs"] - ideal.value[at]
        rounding = scale * (ROUNDED if said.rounded else EXACT) + 1e-12 * np.abs(constants[at[1]])
        excess = np.maximum(np.abs(off) - error - rounding, 0)
        if not (excess <= scale * deviations * precision).all():
            worst = np.abs(off).max(where=~(excess <= scale * deviations * precision), initial=0)
            message = f"An expectation value of {pub} is off by {worst:.3g}, at a precision of {precision:g}."
            yield Finding("execution", "simulation", "hold" if precision or route.error else "block", message)
            return
        if precision and not said.seeded:
            np.add.at(drift, at[1], np.sign(off) * excess / scale / precision)
            np.add.at(draws, at[1], 1)
        if off.size and (np.abs(off) + error <= COARSEST * np.where(weight, weight, 1) + rounding).all():
            loosest = max(loosest, min(COARSEST, float(np.max((scale * deviations * precision + error) / scale))))
            yield PubEvidence(*pub.key, "recomputed")
    if (np.abs(drift) > allowed_deviations(len(weights), level / 2) * np.sqrt(draws)).any():
        message = f"The expectation values of {pubs[0]} and of the pubs like it lean one way, beyond their precision."
        yield Finding("execution", "simulation", "hold", message)
    if loosest > ROUNDED:
        coarsest = max(stated(run, pub).precision for pub in pubs)
        yield BlindRegion(
            f"Estimates may have been changed by {loosest:.1g} times their observable's weight, "
            f"within the error of recomputation and, as the operator states, a precision of {coarsest:g}."
        )


def bounds(case: Case) -> Iterator[Outcome]:
    """Whatever the backend, no value lies outside what its observable can be, but for shot noise."""

    @cache
    def ranges(digest: str) -> tuple[np.ndarray, ...]:
        observables = _observables(case.run, digest)
        table = np.array([_range(terms) for terms in observables.terms]).reshape(*observables.shape, 3)
        return tuple(np.moveaxis(table, -1, 0))

    pubs = [pub for pub in finished_pubs(case.run) if pub.record.observables]
    deviations = allowed_deviations(sum(pub.job.results[pub.index]["evs"].size for pub in pubs), case.tolerances.level)
    for pub in pubs:
        values, low, high, weight = np.broadcast_arrays(
            pub.job.results[pub.index]["evs"], *ranges(pub.record.observables)
        )
        noise = min(OVERSHOOT, deviations * max(stated(case.run, pub).precision, DEFAULT_PRECISION))
        slack = np.maximum(1, weight) * (MITIGATED_OVERSHOOT if pub.job.record.request.rewritten else noise)
        for at in np.flatnonzero((values < low - slack) | (values > high + slack))[:1]:
            message = (
                f"An expectation value of {pub} is {values.flat[at]:.6g}, but its observable "
                f"takes values from {low.flat[at]:.6g} to {high.flat[at]:.6g} only."
            )
            yield Finding("execution", "bounds", "hold", message)
            return


def _observables(run: Evidence, digest: str | None) -> Observables:
    return decode(run.shared(digest or ""), Observables, "A file of observables")


def _weights(terms: Terms) -> tuple[float, float]:
    """The constant term, and the sum of the sizes of the others."""
    weights = merged(terms)
    return weights.pop((), 0.0), math.fsum(map(abs, weights.values()))


def _range(terms: Terms) -> tuple[float, float, float]:
    """Bounds on the lowest and the highest eigenvalue, and the weight."""
    words, (constant, weight) = merged(terms), _weights(terms)
    qubits = {qubit for word in words for qubit, _ in word}
    if len(words) < 3 or len(words) << 2 * len(qubits) > DIAGONALISED or not math.isfinite(weight):
        return constant - weight, constant + weight, weight
    matrix = sum(
        factor * reduce(np.kron, [LETTERS.get(dict(word).get(qubit, "I"), np.eye(2)) for qubit in qubits])
        for word, factor in words.items()
    )
    spectrum = np.linalg.eigvalsh(matrix)
    return spectrum[0], spectrum[-1], weight
