"""The numbers that a run declares: each follows from its jobs, fits its circuit, and answers the owner's problem.

`declared_results` runs after the listed checks, as it builds on how the others know each pub.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Literal

from msgspec import structs

from policies.decision import Decision
from policies.results import Required
from provenance.errors import EvidenceError, InputError, LimitError
from provenance.format.stages import Step, base_name
from provenance.results.operators import Operator
from provenance.results.records import Conclusion, Measured, Point
from provenance.text import counted
from verifier.contracts.readings import Readings
from verifier.core.case import Case, Check
from verifier.core.evidence import Evidence, once
from verifier.core.verdict import (
    Basis,
    BlindRegion,
    Comparison,
    Contract,
    Finding,
    Outcome,
    PubEvidence,
    Result,
    Stated,
)
from verifier.decoded.jobs import jobs_of
from verifier.results.appraisal import BASES, Appraiser, Known
from verifier.results.derivation import Deriver
from verifier.results.problem import astray, departure, out_of_bounds


@once
def _conclusions(run: Evidence) -> list[Conclusion]:
    return [stage.record(Conclusion) for stage in run.of_kind(Conclusion)]


def result_names(case: Case) -> Iterator[Outcome]:
    names, required = [each.name for each in _conclusions(case.run)], case.policy.results if case.policy else {}
    if len(set(names)) < len(names):
        raise EvidenceError(f"The run declares two results named {max(names, key=names.count)}.")
    for name in (name for name in required if name not in names):
        yield _finding("hold", f"The policy requires the result {name}, and the run does not declare it with conclude.")


def backends(case: Case) -> Iterator[Outcome]:
    """Another name brings another test, so the bound holds for the jobs that no result reads as well."""
    if not (allowed := case.policy.bounds.backends if case.policy else []):
        return
    derivations = (point.derivation for each in _conclusions(case.run) for point in each.points)
    read = {reading.job for each in derivations if isinstance(each, Measured) for reading in each.readings}
    for job in jobs_of(case.run):
        if job.name not in read and (name := job.record.request.backend.name) not in allowed:
            yield _finding("hold", f"{job.name} ran on {name}, and the policy allows {', '.join(allowed)}.")
            return


CHECKS: tuple[tuple[Contract, Check], ...] = (("execution", result_names), ("execution", backends))


def declared_results(case: Case, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    conclusions = _conclusions(case.run)
    names, required = [each.name for each in conclusions], case.policy.results if case.policy else {}
    yield from _stated(case.run)
    if not conclusions:
        return
    judge = _Judge(case, outcomes, len(conclusions))
    for conclusion in conclusions:
        yield from judge.conclusion(conclusion, required.get(conclusion.name))
    yield _finding("allow", f"{counted(len(conclusions), 'result follows', 'results follow')} from the run's evidence")
    fixed = {*required, *(part.partition("[")[0] for name in required for part in judge.fixed_by(name, required))}
    if free := [name for name in names if name not in fixed]:
        yield BlindRegion(f"No policy says what {', '.join(free)[:200]} must measure: that is the operator's choice.")


def _stated(run: Evidence) -> Iterable[Stated]:
    """Of a step that is repeated, as in a training loop, the last value of each metric."""
    return {
        (base_name(stage.name), name): Stated(stage.name, name, value)
        for stage in run.of_kind(Step)
        for name, value in stage.record(Step).metrics.items()
    }.values()


def _finding(decision: Decision, message: str) -> Finding:
    return Finding("execution", "declared_results", decision, message)


def _at(required: Required, point: int) -> Required:
    """A curve is made of other curves, point by point, and may have a row of values for each."""
    of = {f"{name}[{point}]": number for name, number in required.of.items()}
    return structs.replace(required, of=of, values=required.values[point : point + 1] or required.values)


def _shuffled(conclusion: Conclusion) -> bool:
    """The points of one observable follow the jobs, so that no curve can be drawn by picking from a sweep."""
    measured = [point.derivation for point in conclusion.points if isinstance(point.derivation, Measured)]
    places = [(each.readings[0].job, each.readings[0].pub, each.readings[0].index) for each in measured]
    return len({each.observable for each in measured}) == 1 and places != sorted(set(places))


class _Judge:
    def __init__(self, case: Case, outcomes: Iterable[Outcome], results: int) -> None:
        bases = defaultdict[tuple[str, int], set[Basis]](set)
        for outcome in outcomes:
            if isinstance(outcome, PubEvidence):
                bases[outcome.job, outcome.pub].add(outcome.basis)
        self._case, self._deriver, self._readings = case, Deriver(case.run), Readings(case)
        self._appraiser = Appraiser(case, self._deriver, results, lambda pub: bases[pub.key])
        self._known: dict[str, Known] = {}
        self._values: dict[str, float] = {}

    def fixed_by(self, name: str, required: dict[str, Required]) -> Iterable[str]:
        """An extrapolation's observable is that of its parts."""
        return required[name].of if required[name].observables else ()

    def conclusion(self, conclusion: Conclusion, required: Required | None) -> Iterator[Outcome]:
        observables = required.observables if required else []
        if required and (count := required.points) not in (None, len(conclusion.points)):
            found = counted(len(conclusion.points), "value")
            yield _finding("block", f"The result {conclusion.name} has {found}, and the policy requires {count}.")
            return
        wanted = cache(lambda at: Operator.of(observables[at]))
        if len(observables) < 2 and not (required and required.values) and _shuffled(conclusion):
            yield _finding("block", f"The points of {conclusion.name} are not in the order of their jobs.")
        said = set[Decision]()
        for at, (name, point) in enumerate(conclusion.named().items()):
            own = _at(required, at) if required and conclusion.curve else required
            known = self._point(point, own, wanted(at % len(observables)) if observables else None)
            self._known[name], self._values[name] = known, point.value
            evidence = tuple(basis for basis in BASES if basis in known.bases) or ("signed",)
            rests_on, best_of = known.rests_on, max(1, known.best_of // len(conclusion.points))
            if known.objection:
                decision, why = known.objection
                rests_on = f"It is not to be believed: {why}."
                if decision not in said:  # once for a curve
                    yield _finding(decision, f"The result {name} is given as {point.value:.8g}, but {why}.")
                said.add(decision)
            elif best_of > 1 and known.interval and known.witness is None:
                rests_on += f" It was chosen from {best_of} evaluations, and the interval is widened for that."
            if band := known.band:
                fit: Literal["plausible", "powerless"] = "plausible" if band.has_power(point.value) else "powerless"
                edges = band.low, band.high
                yield Comparison(name, point.value, band.ideal, edges, fit if band.fits(point.value) else "misfit")
            yield Result(name, point.value, known.interval, evidence, rests_on, best_of, known.ideal, known.witness)

    def _point(self, point: Point, required: Required | None, wanted: Operator | None) -> Known:
        derivation, policy, word = point.derivation, self._case.policy, Known(point.value, None, frozenset(), "")
        try:
            derived = self._deriver.derive(derivation, self._values)
        except InputError as error:
            why = str(error).rstrip(".")
            return word.refused("hold" if isinstance(error, LimitError) else "block", why[0].lower() + why[1:])
        if not derived.gives(point.value):
            return word.refused("block", f"the evidence that it names gives {derived.value:.10g}")
        if isinstance(derivation, Measured):
            if derivation.witness != derived.witness:
                return word.refused("block", "its witness is not the best shot")
            if objection := self._readings.objection(derived):
                return word.refused(*objection)
        known = self._appraiser.appraise(derivation, derived, self._known)
        if isinstance(derivation, Measured):
            known = self._readings.placed(known, derivation, derived)
        if required and (why_not := departure(required, wanted, derivation, known.operator)):
            return known.refused("block", why_not)
        if required and (objection := astray(required, known)):
            return known.refused(*objection)
        if known.objection or policy is None:
            return known
        for why in out_of_bounds(policy.bounds, derived.parts, self._appraiser.ideals.precision):
            return known.refused("hold", why)
        width = known.interval[1] - known.interval[0] if known.interval else float("inf")
        if required and required.max_width and width > required.max_width:
            why = f"its interval is {width:.3g} wide, and the policy allows {required.max_width:g}. Take more shots"
            return replace(known, objection=("hold", why))
        if not known.bases and not policy.accept_unchecked:
            why = f"nothing could check it, and the policy does not set accept_unchecked. {known.rests_on[:-1]}"
            return known.refused("hold", why)
        return known
