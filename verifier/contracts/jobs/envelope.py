"""Results from noisy devices, against the band that the circuit and the device's calibration give them.

This is statistical evidence, so it holds and never blocks. A pub is plausible only if junk would have failed.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from provenance.format.arrays import Floats
from provenance.format.stages import file_path
from provenance.jobs.records import RESPONSE
from provenance.text import counted
from verifier.core.case import Case
from verifier.core.evidence import once
from verifier.core.verdict import BlindRegion, Comparison, Finding, Outcome, PubEvidence
from verifier.decoded.devices import Plotted
from verifier.noise.bands import vanished
from verifier.noise.pubs import Point, Tested, pooled, settled, try_counts, try_estimates
from verifier.recomputation import PubRef, finished_pubs

Status = Literal["plausible", "misfit", "powerless"]
MOST_SHOWN = 5
PADDED = "they fit only the noise of gates or delays that the circuit does not need, or of mitigation or branches"
STRAYED = "a value lies past the ideal one or past junk's, where a device's bias and a forgery look alike"
POWERLESS = "they hold no evidence of the circuit, and junk would have fitted too"


@dataclass(frozen=True)
class Standing:
    """Of some pubs, once their power is pooled."""

    tested: Sequence[Tested]
    plausible: list[Tested]
    misfits: list[tuple[Tested, Point]]
    """For each job with any, the first."""
    unchecked: list[tuple[Tested, str]]


def envelope(case: Case) -> Iterator[Outcome]:
    yield from _outcomes(sampled(case))
    # The provider's check derives the raw values of a mitigated job, and hands them to `estimates`.
    pubs = [pub for pub in _noisy(case) if pub.record.observables and not _has_raw_bits(case, pub)]
    tested = try_estimates(case, [(pub, pub.job.results[pub.index]["evs"]) for pub in pubs], case.tolerances.level / 4)
    for each in tested:
        each.misfit &= not each.pub.job.record.request.rewritten  # mitigation may overshoot
    yield from _outcomes(_standing(tested, case.tolerances.level))


def estimates(case: Case, unmitigated: Sequence[tuple[PubRef, Floats]]) -> Iterator[Outcome]:
    """The envelope of these expectation values, each array in the shape of its pub's."""
    yield from _outcomes(_standing(try_estimates(case, unmitigated, case.tolerances.level / 4), case.tolerances.level))


@once
def sampled(case: Case) -> Standing:
    """Of every sampler's pub that is not from a noiseless simulator. A kernel's are among them."""
    level = case.tolerances.level / 4
    return _standing(try_counts(case, [pub for pub in _noisy(case) if not pub.record.observables], level), level)


def _noisy(case: Case) -> list[PubRef]:
    return [pub for pub in finished_pubs(case.run) if pub.job.record.request.backend.kind != "ideal"]


def _has_raw_bits(case: Case, pub: PubRef) -> bool:
    return file_path(pub.job.name, RESPONSE) in case.run.stage(pub.job.name).products


def _standing(tested: Sequence[Tested], level: float) -> Standing:
    jobs: defaultdict[str, list[Tested]] = defaultdict(list)
    weak: defaultdict[Hashable, list[tuple[float, float]]] = defaultdict(list)
    for each in tested:
        jobs[each.pub.job.name].append(each)
        weak[each.pool] += each.weak
    hollow = {pool for pool, values in weak.items() if vanished(values)}
    strong = {each.pool for each in tested if each.power and each.fits and not (each.unknown or each.stray)}
    standing = Standing(tested, [], [], [])
    for job in jobs.values():
        if wrong := next(((each, each.worst) for each in job if each.misfit and each.worst), None):
            standing.misfits.append(wrong)
        elif point := pooled(job, level / len(jobs)):
            standing.misfits.append((job[0], point))
        else:
            for each in job:
                power = each.pool in strong and not (each.empty or (each.borrows and each.pool in hollow))
                doubt = PADDED if not each.fits else STRAYED if each.stray else "" if power else POWERLESS
                if reason := each.unknown or doubt:
                    standing.unchecked.append((each, reason))
                else:
                    standing.plausible.append(each)
    return standing


def _device(tested: Tested) -> str:
    return tested.pub.job.record.request.backend.name


def _compared(point: Point, status: Status) -> Comparison:
    (point,) = settled([point])
    return Comparison(point.name, point.seen, point.ideal, (point.low, point.high), status)


def _outcomes(standing: Standing) -> Iterator[Outcome]:
    for tested, misfit in standing.misfits[:MOST_SHOWN]:
        yield (found := _compared(misfit, "misfit"))
        message = (
            f"Results from {_device(tested)} do not fit their circuit: {found.name} is {found.seen:.4g}. "
            f"The ideal value is {found.ideal:.4g}, and by {tested.source} this device should give "
            f"{found.band[0]:.4g} to {found.band[1]:.4g}. "
            "If the device has changed since, verify with --refetch or the day's --calibration."
        )
        yield Finding("execution", "envelope", "hold", message)
    if more := standing.misfits[MOST_SHOWN:]:
        yield Finding(
            "execution", "envelope", "hold", f"{counted(len(more), 'more job')} of noisy results did not fit."
        )
    reasons: defaultdict[tuple[str, str], list[Tested]] = defaultdict(list)
    for tested, reason in standing.unchecked:
        reasons[_device(tested), reason].append(tested)
    for (device, reason), group in reasons.items():
        which = str(group[0].pub) + (f" and {len(group) - 1:,} more" if group[1:] else "")
        yield BlindRegion(f"The results of {which} from {device} are not checked against their circuits: {reason}.")
        first = group[0]
        if point := {PADDED: first.worst, STRAYED: first.stray, POWERLESS: first.empty or first.worst}.get(reason):
            yield _compared(point, "misfit" if reason == PADDED else "powerless")
    sources: defaultdict[tuple[str, str], list[Tested]] = defaultdict(list)
    for tested in standing.plausible:
        sources[_device(tested), tested.source].append(tested)
        yield PubEvidence(*tested.pub.key, "plausible")
    for (device, source), group in sources.items():
        message = f"{counted(len(group), 'pub fits', 'pubs fit')} the noise of {device}, by {source}"
        yield Finding("execution", "envelope", "allow", message)
        if last := next((each.worst for each in reversed(group) if each.power), None):
            yield _compared(last, "plausible")
        yield BlindRegion(
            "Plausible results could have been simulated with the device's noise, or moved within their band. "
            "Only fetching them again from the provider shows where they came from."
        )
    points = [point for _, point in standing.misfits] + [point for each in standing.tested for point in each.points]
    if points:
        yield Plotted([point[:5] for point in settled(list(dict.fromkeys(points)))])
