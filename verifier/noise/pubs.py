"""Testing the results of pubs against their bands."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from provenance.format.arrays import Floats
from provenance.format.records import decode
from provenance.jobs.records import Observables
from verifier.core.case import Case
from verifier.noise import counts
from verifier.noise.bands import SLIGHT, excludes, shows, strays
from verifier.noise.expected import Noise, noises
from verifier.noise.values import sum_edges
from verifier.recomputation import PubRef, recomputer, stated
from verifier.statistics.known_outcomes import allowed_deviations

MOST_BITS = 20
"""Of a whole distribution. Wider results are tested bit by bit and pair by pair."""
CHUNK = 2**22
COARSEST = 0.2
"""Whatever precision is stated, shot noise excuses at most this share of an observable's weight."""
OUT_OF_REACH = "the circuit is too costly to recompute"


class Point(NamedTuple):
    """A value and its band. Where `limit` is given, it is a share of shots and the band lacks its shot noise."""

    name: str
    seen: float
    ideal: float
    low: float
    high: float
    limit: float | None = None


@dataclass(eq=False)
class Tested:
    pub: PubRef
    unknown: str = ""
    """Why there was no test."""
    source: str = ""
    """Of the calibration."""
    pool: Hashable = None
    """Equal for pubs that differ only in their angles, which have power together or not at all."""
    fits: bool = True
    misfit: bool = False
    power: bool = False
    empty: Point | None = None
    """A row that should have shown evidence of its circuit and shows none. No other row makes up for that."""
    borrows: bool = False
    """Whether a row has no power of its own."""
    weak: list[tuple[float, float]] = field(default_factory=list)
    """The rows that need not show their circuit alone, as `vanished` takes them."""
    stray: Point | None = None
    """A value past the ideal or past junk. No band makes that plausible, since the operator can widen one."""
    points: list[Point] = field(default_factory=list)
    """The most telling of each row, or every value of an estimator."""
    worst: Point | None = None
    likeliest: list[Point] = field(default_factory=list)
    """For each row of shots, to pool over a job."""

    def add(self, point: Point, fits: bool, misfit: bool, power: bool) -> None:
        if (misfit and not self.misfit) or (self.fits and not fits) or (self.fits and power and not self.power):
            self.worst = point
        self.worst = self.worst or point
        self.points.append(point)
        self.fits, self.misfit, self.power = self.fits and fits, self.misfit or misfit, self.power or power
        self.borrows |= not power


def _start(case: Case, pub: PubRef, *settings: Hashable) -> tuple[Tested, Noise | None]:
    noise = noises(case).of(pub.job, pub.index)
    if isinstance(noise, str):
        return Tested(pub, noise), None
    device = noise.needed.device
    # One pub's poor calibration or padding must not hide behind another's power.
    pool = (
        device,
        noise.circuit.skeleton,
        round(math.log2(noise.stated.of() + 1e-9) - math.log2(noise.needed.of() + 1e-9)),
    )
    return Tested(pub, source=device.source, pool=(pool, *settings)), noise


def try_counts(case: Case, pubs: Sequence[PubRef], level: float) -> list[Tested]:
    level /= max(1, sum(len(pub.rows) for pub in pubs))
    return [_counts(case, pub, level) for pub in pubs]


def _counts(case: Case, pub: PubRef, level: float) -> Tested:
    fields = pub.job.record.results[pub.index].fields
    if not fields or any(each.bits is None for each in fields):
        return Tested(pub, "the results are not bits")
    shots = pub.job.shots(pub.index)
    tested, noise = _start(case, pub, shots)
    if noise is None:
        return tested
    table = pub.bits(case.run)
    repeats = stated(case.run, pub).seeded and not pub.job.record.request.backend.remote
    poolable = not (repeats or noise.doubtful)
    for row, (events, bits) in enumerate(zip(events_of(case, pub, noise), table, strict=False)):
        seen = events.tally(bits)
        judged = counts.judge(events, seen, shots, level)
        where = f"{pub}, row {row}" if len(table) > 1 else str(pub)
        points = [
            Point(
                f"{events.name(at)} in {where}",
                seen[at] / shots,
                events.ideal[at],
                judged.low[at],
                judged.high[at],
                judged.limit[at],
            )
            for at in ((judged.event, counts.LIKELIEST) if events.sets else (judged.event,))
        ]
        tested.add(points[0], judged.fits, judged.misfit and not noise.unforeseen, judged.power)
        tested.empty = tested.empty or (None if judged.power or judged.blank else points[0])
        tested.weak += [judged.weak] * judged.blank
        tested.stray = tested.stray or (points[0] if judged.strays else None)
        tested.likeliest += points[1:] if poolable else []
    if len(tested.points) < len(table) or not len(table):
        tested.unknown = OUT_OF_REACH
    unread = [bit for bit in range(table.shape[2]) if bit not in noise.circuit.measured]
    if not noise.circuit.branches and (stray := table[..., unread].any(axis=2)).any():
        name = f"the share of shots with a 1 in a bit that {pub} does not measure"
        tested.add(Point(name, float(stray.mean()), 0, 0, 0), fits=False, misfit=True, power=True)
    return tested


def events_of(case: Case, pub: PubRef, noise: Noise) -> Iterator[counts.Events]:
    """For each row, for as long as the recomputation lasts."""
    bits, ideal, done = sorted(noise.circuit.measured), recomputer(case.run), 0
    while 0 < len(bits) <= MOST_BITS and len(rows := pub.rows[done : done + (CHUNK >> len(bits))]):
        found = ideal.distribution(pub, rows)
        if found is None or found.error > 0.01 or not set(found.bits) <= set(bits):
            break
        yield from (counts.from_distribution(row, found.bits, found.error, noise) for row in found.probabilities)
        done += len(rows)
    if not bits or not len(rows := pub.rows[done:]):
        return
    place = {noise.circuit.measured[bit]: at for at, bit in enumerate(bits)}
    coupled = {(place[op.qubits[0]], place[op.qubits[-1]]) for op in noise.circuit.ran if place.keys() >= {*op.qubits}}
    pairs = sorted(coupled | {(at, at) for at in range(len(bits))})
    wires = [sorted({bits[first], bits[second]}) for first, second in pairs]
    if (values := ideal.values(pub, [[("Z" * len(on), on, 1.0)] for on in wires], rows)) and values.error.min() < 1:
        for value, error in zip(values.value, values.error, strict=True):
            yield counts.from_parities(value, error, bits, np.array(pairs).T, noise)


def try_estimates(case: Case, results: Sequence[tuple[PubRef, Floats]], level: float) -> list[Tested]:
    """Pubs of one circuit and the same observables are recomputed together."""
    deviations = allowed_deviations(sum(values.size for _, values in results), level)
    groups: defaultdict[Hashable, list[tuple[Tested, Noise, Floats, float]]] = defaultdict(list)
    found = []
    for pub, values in results:
        precision = stated(case.run, pub).precision
        tested, noise = _start(case, pub, pub.record.observables, precision)
        found.append(tested)
        if noise:
            groups[pub.record.circuit, pub.record.observables, noise].append((tested, noise, values, precision))
    for group in groups.values():
        _estimates(case, group, deviations)
    return found


def _estimates(case: Case, group: Sequence[tuple[Tested, Noise, Floats, float]], deviations: float) -> None:
    pubs, noise = [tested.pub for tested, *_ in group], group[0][1]
    observables = decode(case.run.shared(pubs[0].record.observables or ""), Observables, "A file of observables")
    terms = list(dict.fromkeys((letters, tuple(on)) for each in observables.terms for letters, on, _ in each))
    rows = np.concatenate([pub.rows for pub in pubs])
    ideal = (
        recomputer(case.run).values(pubs[0], [[(*term, 1.0)] for term in terms], rows) if terms and len(rows) else None
    )
    if ideal is None:
        for tested, *_ in group:
            tested.unknown = OUT_OF_REACH
        return
    bands = sum_edges(observables, terms, ideal, noise)
    columns, first = np.arange(len(observables.terms)).reshape(observables.shape), 0
    for tested, _, values, precision in group:
        pub = tested.pub
        at = np.broadcast_arrays(np.arange(first, first + len(pub.rows)).reshape(pub.record.shape), columns)
        row, column = (index.ravel() for index in at)
        first += len(pub.rows)
        # Aer adds noise of the stated size, whatever the observable. Shots give less for a light one.
        least = float(pub.job.record.request.implementation.startswith("qiskit_aer."))
        error = precision * np.maximum(bands.deviation[row, column], least)
        low, high = bands.low[:, row, column] - deviations * error, bands.high[:, row, column] + deviations * error
        seen, junk, centre = values.reshape(len(row)), bands.junk[column], bands.ideal[row, column]
        inside = (low <= seen) & (seen <= high)
        power = excludes(low.min(axis=0), high.max(axis=0), centre, junk, 2 * error)
        power |= shows(seen, centre, junk, bands.luck[column] + deviations * error)
        weight = bands.deviation[row, column]
        slight = 2 * SLIGHT * weight + bands.error[row, column]
        chance = np.minimum(deviations * error, COARSEST * np.where(weight, weight, 1))
        past, signal = strays(seen, centre, junk, slight + chance), np.abs(centre - junk)
        blank = signal <= slight + 2.5 * chance
        empty = ~(power | blank | shows(seen, centre, junk, bands.error[row, column] + deviations * error))
        weak, unit = blank & (signal > slight), np.maximum(error, slight / 4)
        tested.weak = list(zip((seen - junk)[weak] / unit[weak], (centre - junk)[weak] / unit[weak], strict=True))
        for k, number in enumerate(seen.tolist()):
            name = f"expectation value {k} of {pub}" if len(seen) > 1 else f"the expectation value of {pub}"
            point = Point(name, number, centre[k], low[0, k], high[0, k])
            tested.stray = tested.stray or (point if past[k] else None)
            tested.empty = tested.empty or (point if empty[k] else None)
            tested.add(point, bool(inside[0, k]), not (inside[:2, k].any() or noise.unforeseen), bool(power[k]))


def settled(points: Sequence[Point]) -> list[Point]:
    """With shot noise in every band."""
    shares = [point for point in points if point.limit is not None]
    low, high, limit = np.array([point[3:] for point in shares], float).reshape(-1, 3).T
    wide = zip(*counts.with_shot_noise(low, high, limit), strict=True)
    return [
        Point(point.name, *map(float, (*point[1:3], *(point[3:5] if point.limit is None else next(wide)))))
        for point in points
    ]


def pooled(job: Sequence[Tested], level: float) -> Point | None:
    """The mean share of the likeliest outcomes over a job, if it is outside its band.

    A small shift in every row hides in each row's shot noise. Chernoff's bound holds for a mean of unequal chances too.
    """
    rows = [(*point[1:5], each.pub.job.shots(each.pub.index)) for each in job for point in each.likeliest]
    if len(rows) < 2:
        return None
    table = np.array(rows)
    seen, ideal, low, high = np.average(table[:, :4], axis=0, weights=table[:, 4])
    limit = math.log(2 / level) / table[:, 4].sum()
    name = f"{counts.WHOLE[counts.LIKELIEST]} over all of {job[0].pub.job.name}"
    return Point(name, seen, ideal, low, high, limit) if counts.surprise(seen, low, high) > limit else None
