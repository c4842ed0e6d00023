"""Results that are said to come from a noiseless simulator, recomputed.

Exact expectation values must agree. Counts and estimates are tested by `verifier.statistics.known_outcomes`.
"""

import math
import random
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.format.arrays import Floats
from provenance.format.records import decode
from provenance.jobs import StoredJob
from provenance.jobs.records import Observables
from provenance.text import counted
from verifier.core.case import Case
from verifier.core.verdict import BlindRegion, Finding, Outcome, covering
from verifier.decoded.jobs import jobs_of, kernel_jobs
from verifier.statistics.known_outcomes import allowed_deviations, misfit

if TYPE_CHECKING:
    from provenance.circuits.simulation import Simulable

BUDGET = 2**31
"""In amplitudes touched, so that the same pubs are checked on every machine."""
OVERHEAD = 2**13
"""What one gate or term costs before it touches an amplitude."""
EXACT = 1e-7
"""How far an exact expectation value may be off, for each unit of the observable's coefficients."""


class Item(NamedTuple):
    job: StoredJob
    pub: int

    @property
    def rows(self) -> Floats:
        values = self.job.values[self.pub]
        return values.reshape(math.prod(values.shape[:-1]), values.shape[-1])

    def __str__(self) -> str:
        return f"pub {self.pub} of {self.job.name}"


def simulation(case: Case) -> Iterator[Outcome]:
    run, kernel = case.run, kernel_jobs(case.run)
    done = [job for job in jobs_of(run) if job.record.status == "done" and job.name not in kernel]
    for name in dict.fromkeys(b.name for job in done if (b := job.record.request.backend).kind != "ideal"):
        yield BlindRegion(
            f"The fit of results from {name} to their circuits is not checked, as its noise is not known."
        )
    items = [
        Item(job, pub) for job in done if job.record.request.backend.kind == "ideal" for pub in range(len(job.values))
    ]
    if not items:
        return
    from provenance.circuits.simulation import simulable

    model = cache(lambda digest: simulable(run.circuit(digest)))
    observables = cache(lambda digest: decode(run.shared(digest), Observables, "A file of observables"))
    options = cache(lambda digest: decode(run.shared(digest), dict[str, Any], "A file of options"))
    groups: defaultdict[tuple[str, str | None], list[Item]] = defaultdict(list)
    left = BUDGET
    for item in random.Random(run.stage("seal").digest).sample(items, len(items)):
        pub = item.job.record.request.pubs[item.pub]
        key, circuit = (pub.circuit, pub.observables), model(pub.circuit)
        # An estimator's circuit must measure nothing, and a sampler's something.
        if circuit is None or bool(pub.observables) == bool(circuit.bits) or not len(item.rows):
            continue
        steps = 1 + circuit.size
        steps += sum(len(term[0]) + 1 for each in observables(pub.observables).terms for term in each) if key[1] else 0
        cost = steps * ((len(item.rows) << len(circuit.qubits)) + (0 if key in groups else OVERHEAD))
        if cost <= left:
            left -= cost
            groups[key].append(item)
    checked = sum(map(len, groups.values()))
    for (digest, observed), group in groups.items():
        circuit = model(digest)
        assert circuit is not None
        level = case.tolerances.level * len(group) / checked
        if observed is None:
            tested = _counts(circuit, group, level)
        else:
            defaults = [options(item.job.record.request.options).get("default_precision", 0) for item in group]
            tested = _estimates(circuit, observables(observed), group, defaults, level)
        yield from covering(tested, ((item.job.name, item.pub) for item in group), "recomputed")
    if checked:
        yield Finding("execution", "simulation", "allow", f"{checked} simulated pubs agree with their recomputation")
    if checked < len(items):
        yield BlindRegion(
            f"{len(items) - checked} of {counted(len(items), 'simulated pub is', 'simulated pubs are')} "
            "dynamic or too costly to recompute."
        )
    if any(observed is None for _, observed in groups):
        yield BlindRegion("Counts that were changed within their shot noise cannot be told from honest ones.")


def _counts(circuit: "Simulable", group: list[Item], level: float) -> Iterator[Outcome]:
    width = len(circuit.bits)
    owners = [item for item in group for _ in item.rows]
    outcomes = [row for item in group for row in _outcomes(circuit, item)]
    for rows, states in circuit.states(np.concatenate([item.rows for item in group])):
        # One more column is for shots with a 1 in a bit that nothing measured.
        seen = np.array([np.bincount(row, minlength=2**width + 1) for row in outcomes[rows]])
        expected = np.pad(circuit.probabilities(states), ((0, 0), (0, 1)))
        if (row := misfit(seen, expected, level / len(owners))) is not None:
            where = owners[rows][row]
            yield Finding(
                "execution", "simulation", "hold", f"The counts of {where} do not fit its circuit and values."
            )
            return


def _outcomes(circuit: "Simulable", item: Item) -> NDArray[np.int64]:
    """For each row and shot, the measured qubits as one number."""
    shape, width = (len(item.rows), item.job.shots(item.pub)), len(circuit.bits)
    numbers, stray = np.zeros(shape, np.int64), np.zeros(shape, bool)
    for name, packed in item.job.results[item.pub].items():
        rest = packed.reshape(*shape, packed.shape[-1]).copy()
        for place, (register, bit) in enumerate(circuit.bits):
            if register == name:
                numbers |= (rest[..., -1 - bit // 8] >> bit % 8 & 1).astype(np.int64) << place
                rest[..., -1 - bit // 8] &= 255 - (1 << bit % 8)
        stray |= rest.any(axis=-1)
    return np.where(stray, 1 << width, numbers)


def _estimates(
    circuit: "Simulable", observables: Observables, group: list[Item], defaults: list[float], level: float
) -> Iterator[Outcome]:
    rows = np.concatenate([item.rows for item in group])
    table = np.empty((len(rows), len(observables.terms)))
    for chunk, states in circuit.states(rows):
        for column, terms in enumerate(observables.terms):
            table[chunk, column] = circuit.expectation(states, terms)
    columns = np.arange(len(observables.terms)).reshape(observables.shape)
    norms = np.array([max(1, sum(abs(term[2]) for term in terms)) for terms in observables.terms])[columns]
    count = sum(item.job.results[item.pub]["evs"].size for item in group)
    deviations = allowed_deviations(count, level)
    first, loosest = 0, 0.0
    for item, default in zip(group, defaults, strict=True):
        pub, last = item.job.record.request.pubs[item.pub], first + len(item.rows)
        precision = default if pub.precision is None else pub.precision
        error = np.abs(item.job.results[item.pub]["evs"] - table[np.arange(first, last).reshape(pub.shape), columns])
        first = last
        if not (error <= norms * (EXACT + deviations * precision)).all():
            message = f"An expectation value of {item} is off by {error.max():.3g}, at a precision of {precision:g}."
            yield Finding("execution", "simulation", "hold" if precision else "block", message)
            return
        loosest = max(loosest, precision)
    if loosest:
        yield BlindRegion(
            f"Estimates may have been changed by {deviations * loosest:.2g} times their observable's weight: "
            f"the operator states a precision of {loosest:g}."
        )
