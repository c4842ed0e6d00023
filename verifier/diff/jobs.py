"""The jobs of two runs: what they were asked, the device's calibration, and what came back."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import zip_longest

import numpy as np

from provenance.format.arrays import Array
from provenance.format.records import decode, encode, sha256
from provenance.jobs import StoredJob
from provenance.text import some
from verifier.core.evidence import Evidence
from verifier.decoded.devices import calibrated, read_snapshot, snapshot_of
from verifier.decoded.jobs import jobs_of
from verifier.diff.changes import Change, Comparison, difference, gap, setting
from verifier.diff.kernels import executions, same_rows
from verifier.diff.pubs import Ran, pairing
from verifier.statistics.two_samples import NoiseTest

VALUES = 1e-12
"""Parameter values that differ by less are the same."""
PER_RUN = ("seed", "job_tags")
"""Options with these words in their names are expected to vary between repeats."""
WAITING_BYTES = 2**25
"""Shots are tested once there are so many, and then let go."""

Groups = defaultdict[tuple[tuple[int, ...], int, int, bool], list[tuple[str, Array, Array]]]


def requests(runs: Comparison) -> Iterator[Change]:
    found = pairing(runs)

    @cache
    def options(ours: str, theirs: str) -> list[str]:
        first, second = _options(runs.first, ours), _options(runs.second, theirs)
        return [name for name in first | second if first.get(name) != second.get(name)]

    partners = {one.job.name: (one.job, other.job) for one, other in found.pairs}
    partners |= {a.jobs[0].name: (a.jobs[0], b.jobs[0]) for a, b in executions(runs) if a.jobs and b.jobs}
    for stage, jobs in partners.items():
        ours, theirs = (job.record.request for job in jobs)
        if names := options(ours.options, theirs.options):
            expected = all(any(word in name for word in PER_RUN) for name in names)
            yield Change("settings", stage, "noted" if expected else "different", f"other options: {some(names)}")
        if ours.primitive == "sampler" and (ours.rewritten or theirs.rewritten):
            runs.blind_regions.append("Twirled shots are not independent, so the level may not hold for them.")
    for one, other in found.pairs:
        stage, backends = one.job.name, [ran.job.record.request.backend.name for ran in (one, other)]
        yield from setting("settings", stage, "backend", *backends)
        yield from setting("settings", stage, "shots", one.pub.shots, other.pub.shots)
        yield from setting("settings", stage, "precision", one.pub.precision, other.pub.precision)
        if not _same_values(one, other):
            yield Change("data", stage, "different", "a pub has other parameter values")
    for which, alone in (("first", found.only_first), ("second", found.only_second)):
        if alone:
            yield Change("counts", alone[0].job.name, "different", f"only the {which} run has this pub", len(alone))
    yield from _imported(runs)


def _imported(runs: Comparison) -> Iterator[Change]:
    """Jobs that record no pubs can be known only as the same job of the provider, with the same results."""
    first, second = ([j for j in jobs_of(run) if j.results and not j.values] for run in (runs.first, runs.second))
    for one, other in zip_longest(first, second):
        if (
            one
            and other
            and (one.record.id, len(one.results)) == (other.record.id, len(other.results))
            and all(map(_same_result, one.results, other.results))
        ):
            yield Change("counts", one.name, "same", "the very same results")
        else:
            message = "an imported job records no pubs to pair its results by"
            yield Change("counts", (one or other).name, "undecided", message)


def _same_result(ours: dict[str, Array], theirs: dict[str, Array]) -> bool:
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[key], theirs[key], equal_nan=True) for key in ours)


def _options(run: Evidence, digest: str) -> dict[str, object]:
    def flat(value: object, name: str) -> Iterator[tuple[str, object]]:
        if isinstance(value, dict):
            yield from (pair for key, inner in value.items() for pair in flat(inner, f"{name}.{key}"))
        else:
            yield name[1:], value

    return dict(flat(decode(run.shared(digest), dict[str, object], "A file of options"), ""))


def _same_values(one: Ran, other: Ran) -> bool:
    ours, theirs = one.values, other.values
    return ours.shape == theirs.shape and (ours.tobytes() == theirs.tobytes() or gap(ours, theirs) <= VALUES)


def calibration(runs: Comparison) -> Iterator[Change]:
    first, second = calibrated(jobs_of(runs.first)), calibrated(jobs_of(runs.second))
    if not (first and second):
        if first or second:
            message = f"only the {'first' if first else 'second'} run records a device's calibration"
            yield Change("calibration", (first or second)[0].name, "different", message)
        return
    ours, theirs = _snapshots(runs.first, first), _snapshots(runs.second, second)
    if ours.keys() == theirs.keys():
        yield Change("calibration", first[0].name, "same", "the same figures for the device")
        return
    one = next((job for figures, job in ours.items() if figures not in theirs), None)
    other = next((job for figures, job in theirs.items() if figures not in ours), None)
    before, after = read_snapshot(runs.first, one or first[-1]), read_snapshot(runs.second, other or second[-1])
    then, now = before.medians(), after.medians()
    dates = [(snapshot.last_update_date or "no date")[:40] for snapshot in (before, after)]
    parts = [f"of {dates[0]}, then of {dates[1]}"]
    parts += [
        f"median {name} {then[name]:.3g}, then {now[name]:.3g}"
        for name in then
        if now.get(name, then[name]) != then[name]
    ]
    yield Change("calibration", (one or other or first[0]).name, "different", f"another snapshot: {'; '.join(parts)}")


def _snapshots(run: Evidence, jobs: list[StoredJob]) -> dict[str, StoredJob]:
    """The first job with each set of figures. Dates are left out, as Aer stamps a model with the present time."""
    found: dict[str, StoredJob] = {}
    stored = {snapshot_of(job.record): job for job in reversed(jobs)}
    for job in sorted(stored.values(), key=lambda job: run.stage(job.name).index):
        snapshot = read_snapshot(run, job)
        found.setdefault(sha256(encode([snapshot.qubits, sorted(map(encode, snapshot.gates))])), job)
    return found


def results(runs: Comparison) -> Iterator[Change]:
    """One test of all that both runs measured, so that the level holds for the whole comparison."""
    test = NoiseTest()
    for ours, theirs in executions(runs):
        if ours.record.jobs and theirs.record.jobs and same_rows(runs, ours, theirs):
            zeros = [np.stack([hits, shots - hits], axis=1) for hits, shots in (ours.counts, theirs.counts)]
            test.counts([job.name for job in ours.jobs for _ in job.values[0]], *zeros, independent=True)
        elif ours.record.jobs or theirs.record.jobs:
            runs.blind_regions.append("The counts of a kernel are not compared: the runs did not sample the same rows.")
    yield from _own_results(runs, test)
    if not test.stages:
        return
    runs.p_value = test.p_value
    figures = f"p = {max(test.p_value, 1e-300):.2g}, level {runs.level:g}"
    for stage, reason in test.alarms(runs.level):
        yield Change("counts", stage, "different", f"{reason} ({figures})")
    if test.identical:
        yield Change("counts", test.stages[0], "same", "the very same results")
    elif test.p_value > runs.level:
        yield Change("counts", test.stages[0], "noise", f"within shot noise ({figures})")


def _own_results(runs: Comparison, test: NoiseTest) -> Iterator[Change]:
    # Pubs of one form are tested as one array, so that thousands of small jobs cost little.
    groups: Groups = defaultdict(list)
    estimates, waiting = [], 0
    for one, other in pairing(runs).pairs:
        stage, widths = one.job.name, _widths(one)
        ours, theirs = one.job.results[one.index], other.job.results[other.index]
        if not _same_values(one, other):
            runs.blind_regions.append("The results of pubs with other parameter values are not compared.")
        elif one.primitive == "estimator" and ours["evs"].shape == theirs["evs"].shape:
            estimates.append((stage, difference(ours["evs"], theirs["evs"]), np.hypot(_error(one), _error(other))))
        elif one.primitive == "estimator" or widths != _widths(other):
            yield Change("counts", stage, "different", "a result has another shape")
        elif not widths or None in widths:
            if _same_result(ours, theirs):
                yield Change("counts", stage, "same", "the very same results")
            else:
                yield Change("counts", stage, "undecided", "a result holds readout signals, which are not compared")
        else:
            first, second = _shots(ours), _shots(theirs)
            form = (
                tuple(width or 0 for width in widths),
                first.shape[1],
                second.shape[1],
                _independent(one) and _independent(other),
            )
            groups[form].append((stage, first, second))
            if (waiting := waiting + first.nbytes + second.nbytes) > WAITING_BYTES:
                _test_shots(groups, test)
                waiting = 0
    _test_shots(groups, test)
    if estimates:
        stages = [stage for stage, differences, _ in estimates for _ in range(differences.size)]
        test.estimates(stages, *(np.concatenate([np.ravel(each[side]) for each in estimates]) for side in (1, 2)))


def _test_shots(groups: Groups, test: NoiseTest) -> None:
    for (widths, *_, independent), members in groups.items():
        stages = [stage for stage, first, _ in members for _ in first]
        first, second = np.concatenate([each[1] for each in members]), np.concatenate([each[2] for each in members])
        test.shots(stages, first, second, widths, independent=independent)
    groups.clear()


def _widths(ran: Ran) -> tuple[int | None, ...]:
    return tuple(field.bits for field in ran.job.record.results[ran.index].fields)


def _shots(registers: dict[str, Array]) -> Array:
    """(bindings, shots, bytes), with the registers side by side."""
    packed = np.concatenate(list(registers.values()), axis=-1)
    return packed.reshape(int(np.prod(packed.shape[:-2])), *packed.shape[-2:])


def _independent(ran: Ran) -> bool:
    """A user's own seeded simulator may draw the same random numbers for every binding and every job."""
    request = ran.job.record.request
    return request.backend.remote or request.label is not None


def _error(ran: Ran) -> Array:
    """Qiskit's reference estimator adds noise of the precision asked for, and reports a deviation of zero."""
    arrays = ran.job.results[ran.index]
    asked = ran.pub.precision or ran.job.record.results[ran.index].metadata.get("target_precision") or 0.0
    stated = arrays.get("stds", 0.0)
    return np.broadcast_to(np.where(stated > 0, stated, float(asked)), arrays["evs"].shape)
