"""The counts of all pubs of one circuit, against its noiseless outcomes.

Each statistic is tested for each row, and pooled over equal values, over each pub and over all of them.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import compress, islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.format.arrays import Floats
from verifier.core.evidence import Evidence
from verifier.core.verdict import BlindRegion, Finding, Outcome, PubEvidence
from verifier.recomputation import PubRef, recomputer, stated
from verifier.recomputation.recomputer import Route
from verifier.statistics.known_outcomes import (
    SCORES,
    Means,
    of_distribution,
    outcome_surprise,
    shares,
    stacked,
    subsets,
)

CHEAP_BITS, MAX_BITS = 20, 24
MAX_ERROR = 0.01
"""Probabilities that are known less well do not count as known."""
CHUNK_OUTCOMES = 2**21
MAX_PAIRS_A_BIT = 4
ROUNDED = 1e-5
"""How far the probabilities of a simulator that rounds may be off."""
PARTS = 5
"""The level is shared by the four ways to pool rows and the test of single outcomes."""


class Tested(NamedTuple):
    means: Means
    """The last statistics are the parities of `sets`, and any before them are the `SCORES`."""
    sets: Sequence[tuple[int, ...]]
    known: set[int]
    """The bits whose whole distribution is known. Of the others, only some parities are."""
    outcomes: Floats | None = None


def check_counts(run: Evidence, route: Route, pubs: list[PubRef], level: float) -> Iterator[Outcome]:
    circuit = run.circuit(pubs[0].record.circuit)
    bits = [bit for bit in route.model.bits if circuit.find_bit(circuit.clbits[bit]).registers]
    pubs = [pub for pub in pubs if all(field.bits is not None for field in pub.job.record.results[pub.index].fields)]
    if not bits or not pubs:
        return
    rows, owners = np.concatenate([pub.rows for pub in pubs]), [at for at, pub in enumerate(pubs) for _ in pub.rows]
    for pub in pubs if len(bits) < circuit.num_clbits else ():
        if np.delete(pub.columns(run), bits, axis=1).any():
            yield _hold(pub, "a bit that nothing measures reads 1")
            return
    said = [stated(run, pub) for pub in pubs]
    slack = ROUNDED * any(each.rounded for each in said)
    tested = _whole(run, pubs, rows, bits, slack) or _parities(run, route, pubs, rows, bits, slack)
    if tested is None:
        return
    if tested.outcomes is not None and tested.outcomes.max() > math.log(2 * PARTS * (len(rows) << len(bits)) / level):
        yield _hold(pubs[owners[int(tested.outcomes.argmax())]], "one outcome is far too common or too rare")
        return
    limits, seeded = _limits(tested, level), any(each.seeded for each in said)
    alike = np.unique(rows, axis=0, return_inverse=True)[1].ravel() if rows.size else np.zeros(len(rows), np.intp)
    poolings = np.arange(len(rows)), np.array(owners), alike, np.zeros(len(rows), np.intp)
    for labels in {labels.tobytes(): labels for labels in poolings}.values():
        misfit = _misfit(tested.means.pooled(labels, tied=False), limits)
        if misfit and seeded and not (misfit := _misfit(tested.means.pooled(labels, tied=True), limits)):
            yield BlindRegion(
                "A seeded simulator repeated its random numbers, so the mean of many rows is only as sure as one row."
            )
        if misfit:
            label, column, seen, ideal = misfit
            names = [*SCORES, *(_name([bits[at] for at in subset]) for subset in tested.sets)][-len(limits) :]
            members = np.flatnonzero(labels == label)
            over = f", over {len(members):,} rows" if len(members) > 1 else ""
            yield _hold(pubs[owners[members[0]]], f"{names[column]} is {seen:.3g}{over}, and should be {ideal:.3g}")
            return
    for pub, strong in zip(pubs, _power(tested, np.array(owners), limits, len(bits), seeded), strict=True):
        if strong:
            yield PubEvidence(*pub.key, "recomputed")
    yield BlindRegion("Counts that were changed within their shot noise cannot be told from honest ones.")
    if tested.outcomes is None:
        yield BlindRegion("Of wide circuits, only single bits, some pairs and the certain parities were tested.")


def _whole(run: Evidence, pubs: list[PubRef], rows: Floats, bits: list[int], slack: float) -> Tested | None:
    pub, shots = pubs[0], (row for each in pubs for row in each.bits(run)[..., bits])
    if (width := len(bits)) > MAX_BITS:
        return None
    if width > CHEAP_BITS and all(recomputer(run).parities(pub, row) is not None for row in rows):
        return None  # Clifford, so its parities say everything
    sets, step, parts, worst = subsets(width, len(rows)), max(1, CHUNK_OUTCOMES >> width), [], []
    weights = 1 << np.arange(width, dtype=np.int32)
    for first in range(0, len(rows), step):
        ideal = recomputer(run).distribution(pub, rows[first : first + step], bits=bits)
        if ideal is None or ideal.error > MAX_ERROR:
            return None
        numbers = (np.einsum("sb,b->s", row, weights) for row in islice(shots, step))
        counts = np.array([np.bincount(row, minlength=1 << width) for row in numbers], float)
        parts.append(of_distribution(counts, ideal.probabilities, ideal.error + slack, sets))
        worst.append(outcome_surprise(counts, ideal.probabilities, ideal.error + slack))
    return Tested(stacked(parts), sets, set(range(width)), np.concatenate(worst))


def _parities(
    run: Evidence, route: Route, pubs: list[PubRef], rows: Floats, bits: list[int], slack: float
) -> Tested | None:
    """Each bit, each pair of neighbours and, where the circuit is Clifford, each parity that is certain."""
    pub = pubs[0]
    place, (joined, alone) = {bit: at for at, bit in enumerate(bits)}, route.model.neighbours()
    wanted: list[tuple[int, ...]] = [*((bit,) for bit in bits), *pairwise(bits), *joined[: MAX_PAIRS_A_BIT * len(bits)]]
    for row in {row.tobytes(): row for row in rows}.values():
        if (certain := recomputer(run).parities(pub, row)) is None:
            break
        wanted += certain
    else:
        alone = set(bits) if len(bits) == len(route.model.bits) else alone
    sets = list(dict.fromkeys(tuple(sorted(place[b] for b in on)) for on in wanted if place.keys() >= set(on)))
    if len(bits) <= 64 and len(alone) == len(bits):
        sets = list(dict.fromkeys([*sets, *subsets(len(bits), 2**22)]))
    ideal = recomputer(run).values(pub, [[("Z" * len(on), [bits[at] for at in on], 1.0)] for on in sets], rows)
    if ideal is None:
        return None
    packed = (row[bits] for each in pubs for row in each.columns(run))
    odd = [[np.bitwise_count(np.bitwise_xor.reduce(row[list(on)])).sum() for on in sets] for row in packed]
    sizes = np.array([[each.job.shots(each.index)] for each in pubs for _ in each.rows], float)
    means = shares(np.array(odd) / sizes, (1 - ideal.value) / 2, ideal.error / 2 + slack, sizes)
    return Tested(
        means, sets, {place[bit] for bit in alone & place.keys() if ideal.error[:, place[bit]].max() < MAX_ERROR}
    )


def _limits(tested: Tested, level: float) -> Floats:
    """The surprise that each statistic may have. The scores, the small sets and the large sets get a third each."""
    scores = tested.means.seen.shape[1] - len(tested.sets)
    family = np.array([0] * scores + [1 if len(subset) <= 2 else 2 for subset in tested.sets])
    limits: Floats = np.log(2 * PARTS * 3 * np.bincount(family)[family] / level)
    return limits


def _misfit(means: Means, limits: Floats) -> tuple[int, int, float, float] | None:
    excess = means.surprise() - limits - math.log(len(means.shots))
    if (excess <= 0).all():
        return None
    row, column = divmod(int(excess.argmax()), len(limits))
    return row, column, means.seen[row, column], means.ideal[row, column]


def _power(tested: Tested, owners: NDArray[np.intp], limits: Floats, width: int, seeded: bool) -> list[bool]:
    """For each pub, whether junk would have failed: a bit that is stuck and, for a bit known in part, a random one."""
    means, limits = tested.means.pooled(owners, tied=seeded), limits[-len(tested.sets) :] + math.log(owners[-1] + 1)
    strong = means.shots[:, 0] * math.log(2) > limits[0]
    if len(tested.known) < width:
        fails = means._replace(seen=np.full_like(means.seen, 0.5)).surprise() > limits
        each = tested.means._replace(seen=np.full_like(tested.means.seen, 0.5)).surprise()
        np.logical_or.at(fails, owners, each > limits + math.log(len(owners) / len(fails)))
        for pub, row in enumerate(fails):
            strong[pub] &= len(tested.known.union(*compress(tested.sets, row))) == width
    return [bool(each) for each in strong]


def _name(bits: Sequence[int]) -> str:
    if len(bits) == 1:
        return f"the share of shots in which bit {bits[0]} is 1"
    if len(bits) == 2:
        return f"the share of shots in which bits {bits[0]} and {bits[1]} differ"
    return f"the share of shots with an odd parity of {len(bits)} bits"


def _hold(pub: PubRef, why: str) -> Finding:
    return Finding("execution", "simulation", "hold", f"The counts of {pub} do not fit its circuit and values: {why}.")
