"""Expectation values, against their noiseless values and against what their observables can be at all."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from provenance.format.records import decode
from provenance.jobs.records import Observables
from provenance.results.operators import Operator
from verifier.core.case import Case
from verifier.core.evidence import Evidence
from verifier.core.verdict import BlindRegion, Finding, Outcome, PubEvidence
from verifier.recomputation import PubRef, finished_pubs, recomputer, stated
from verifier.recomputation.recomputer import Route
from verifier.recomputation.stated import COARSEST, DEFAULT_PRECISION, EXACT, ROUNDED, Floor
from verifier.statistics.known_outcomes import allowed_deviations

OVERSHOOT, MITIGATED_OVERSHOOT = 0.5, 3.0
"""The most, in units of the weight, by which shot noise or an extrapolation may take a value out of its range."""


def check_estimates(floor: Floor, run: Evidence, route: Route, pubs: list[PubRef], level: float) -> Iterator[Outcome]:
    """All of `pubs` have one circuit and one file of observables."""
    observables = _observables(run, pubs[0].record.observables)
    ideal = recomputer(run).values(pubs[0], observables.terms, np.concatenate([pub.rows for pub in pubs]))
    if ideal is None:
        return
    columns = np.arange(len(observables.terms)).reshape(observables.shape)
    operators = map(Operator.of, observables.terms)
    constants, weights = np.array([(each.constant, each.norm) for each in operators]).reshape(-1, 2).T
    deviations = allowed_deviations(sum(pub.job.results[pub.index]["evs"].size for pub in pubs), level / 2)
    first, loosest, (drift, draws) = 0, 0.0, np.zeros((2, len(weights)))
    for pub in pubs:
        said, last = stated(run, pub), first + len(pub.rows)
        at = tuple(np.broadcast_arrays(np.arange(first, last).reshape(pub.record.shape), columns))
        first, weight, error = last, weights[at[1]], ideal.error[at]
        precision, scale = recomputer(run).precision(pub), np.maximum(1, weight)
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
        # No stated precision, and no truncation, widens what counts as checked.
        passing = deviations * np.minimum(scale * precision, floor.precision * np.maximum(floor.least_weight, weight))
        if off.size and ((excess <= np.where(weight, passing, np.inf)) & (error <= COARSEST * weight + rounding)).all():
            loosest = max(loosest, float(np.max((passing + error) / np.where(weight, weight, 1))))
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
        operators = map(Operator.of, observables.terms)
        table = np.array([(*each.bounds, each.norm) for each in operators]).reshape(*observables.shape, 3)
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
