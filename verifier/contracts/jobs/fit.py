"""Results that are said to come from a noiseless simulator, recomputed.

Nothing is sampled: pubs are taken in the run's order, and one that the budget does not reach counts as unchecked.
Results from a local backend of unknown noise are tried too, and count as checked if they fit.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from provenance.format.arrays import Floats
from provenance.text import counted
from verifier.contracts.jobs.circuits import origin_of, prover_of
from verifier.contracts.jobs.counts import check_counts
from verifier.contracts.jobs.estimates import bounds, check_estimates
from verifier.core.case import Case
from verifier.core.verdict import Finding, Outcome, PubEvidence
from verifier.decoded.jobs import kernel_jobs
from verifier.noise.devices import shipped
from verifier.recomputation import PubRef, finished_pubs, recomputer
from verifier.recomputation.stated import Floor, evolves_exactly


def simulation(case: Case) -> Iterator[Outcome]:
    run, kernel = case.run, kernel_jobs(case.run)
    groups: defaultdict[tuple[str, str | None, bool, bool], list[PubRef]] = defaultdict(list)
    for pub in finished_pubs(run):
        request = pub.job.record.request
        ideal = request.backend.kind == "ideal"
        tried = ideal or not (request.backend.remote or request.backend.calibration or shipped(request.backend.name))
        if tried and pub.job.name not in kernel and len(pub.rows):
            # Mitigation magnifies shot noise by an amount that is not known.
            noiseless = ideal and not (request.rewritten and pub.record.observables)
            groups[pub.record.circuit, pub.record.observables, noiseless, evolves_exactly(pub)].append(pub)
    total, checked = sum(map(len, groups.values())), 0
    for (_, observables, noiseless, _), pubs in groups.items():
        if (route := recomputer(run).route(pubs[0], pubs[0].rows)) is None:
            continue
        if route.evolved and not all(evolves_as_approved(case, pub, pub.rows) for pub in pubs):
            continue
        check = partial(check_estimates, Floor.of(case.policy)) if observables else check_counts
        outcomes = list(check(run, route, pubs, case.tolerances.level * len(pubs) / total))
        if not (failures := [outcome for outcome in outcomes if isinstance(outcome, Finding)]):
            checked += sum(isinstance(outcome, PubEvidence) for outcome in outcomes)
            yield from outcomes
        elif noiseless and not route.model.ambiguous:
            yield failures[0]
    yield from bounds(case)
    if checked:
        message = counted(checked, "simulated pub agrees with its", "simulated pubs agree with their")
        yield Finding("execution", "simulation", "allow", f"{message} recomputation")


def evolves_as_approved(case: Case, pub: PubRef, rows: Floats) -> bool:
    """Approval takes an evolution for its product formula, and says nothing of a simulator that does not."""
    known = recomputer(case.run)
    route = known.route(pub, rows, declared=True) if case.policy and case.policy.circuits else None
    if not (route and route.evolved):
        return True
    if (origin := origin_of(case, pub.record)) is None or origin.source == pub.record.circuit:
        return origin is not None
    source, bound = prover_of(case).load(origin.source), origin.values
    return all(known.evolves_as(pub, row, source, row if bound is None else np.array(bound)) for row in rows)
