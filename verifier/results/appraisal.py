"""How well one declared value is known: its interval, its evidence, and what speaks against it."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from policies.decision import Decision
from provenance.results.figures import extrapolate_range
from provenance.results.operators import Operator
from provenance.results.records import Derivation, Extrapolation, Measured, Subspace, Sum
from verifier.core.case import Case
from verifier.core.verdict import Basis
from verifier.noise import Band, band
from verifier.recomputation import PubRef
from verifier.recomputation.stated import Floor
from verifier.results.derivation import Derived, Deriver
from verifier.results.ideals import Ideal, Ideals
from verifier.results.wiring import skeleton

Range = tuple[float, float]
BASES: tuple[Basis, ...] = ("recomputed", "fetched", "plausible")


class State(NamedTuple):
    source: str | None
    """The approved circuit, if there are any."""
    values: tuple[float, ...]
    order: str | None = None
    """The circuit in whose order the values are, if that is not the source's."""


@dataclass(frozen=True)
class Known:
    value: float
    interval: Range | None
    bases: frozenset[Basis]
    """Empty for the operator's word."""
    rests_on: str
    operator: Operator | None = None
    ideal: float | None = None
    best_of: int = 1
    witness: str | None = None
    objection: tuple[Decision, str] | None = None
    band: Band | None = None
    expectation: bool = False
    """Whether it is the plain mean of `operator`, as measured."""
    states: frozenset[State] = frozenset()
    """Those in which it, or the results that it follows from, were measured."""
    gates: frozenset[Hashable] = frozenset()
    """Where no circuit is approved: what prepared those states."""

    def refused(self, decision: Decision, why: str) -> "Known":
        return replace(self, interval=None, bases=frozenset(), objection=(decision, why))


class Appraiser:
    def __init__(self, case: Case, deriver: Deriver, results: int, known: Callable[[PubRef], set[Basis]]) -> None:
        """`known` says how the other checks know a pub. The policy's level is shared among the run's `results`."""
        self.ideals = Ideals(case.run, Floor.of(case.policy))
        self._case, self._deriver, self._known = case, deriver, known
        self._level = case.tolerances.level / results
        self._gates = cache(lambda digest: skeleton(case.run.circuit(digest)))

    def appraise(self, derivation: Derivation, derived: Derived, earlier: Mapping[str, Known]) -> Known:
        match derivation:
            case Measured():
                known = (self._best if derived.witness is not None else self._measured)(derivation, derived)
            case Subspace():
                ends = derived.value - derived.rounding, derived.value + derived.rounding
                says = (
                    "The stored vector has this energy, so the ground energy is no higher, wherever the vector is from."
                )
                return Known(derived.value, ends, frozenset({"recomputed"}), says, derived.operator)
            case Sum():
                return _sum(derivation, derived.value, [earlier[name] for name in derivation.of])
            case Extrapolation():
                known = _extrapolated(derivation, derived.value, [earlier[name] for name in derivation.of])
        return known

    @cached_property
    def _evaluations(self) -> Counter[Hashable]:
        """The rows of each kind of pub, from which the operator could choose."""
        counts = Counter[Hashable]()
        for pub in self._deriver.pubs.values():
            if pub.job.record.request.pubs:
                counts[self._kind(pub)] += len(pub.rows)
        return counts

    @cached_property
    def _chance(self) -> float:
        """For each value that the run holds, so that the level holds for the best of them."""
        shapes = (pub.job.record.results[pub.index].shape for pub in self._deriver.pubs.values())
        return self._level / max(1, sum(map(math.prod, shapes)))

    def _kind(self, pub: PubRef) -> Hashable:
        return pub.record.observables, self._gates(pub.record.circuit)

    def _start(self, derived: Derived) -> Known:
        pubs = [part.pub for part in derived.parts]
        bases = frozenset[Basis]({"fetched", "plausible"}).intersection(*map(self._known, pubs))
        best_of = self._evaluations[self._kind(pubs[0])]
        return Known(derived.value, None, bases, "", derived.operator, None, best_of, derived.witness)

    def _best(self, measured: Measured, derived: Derived) -> Known:
        end = "minimum is no higher" if measured.statistic == "min" else "maximum is no lower"
        says = f"The witness has this value, so the objective's {end}. It is among the signed shots."
        known = self._start(derived)
        known = replace(known, interval=(known.value, known.value), bases=known.bases | {"recomputed"}, rests_on=says)
        chance = self.ideals.chance_of_best(measured, derived) if _noiseless(derived) else None
        if chance is not None and chance < self._chance:
            return known.refused("hold", f"its circuit gives so good a shot with a chance of only {chance:.1g}")
        return known

    def _measured(self, measured: Measured, derived: Derived) -> Known:
        assert derived.operator
        value, ideal = derived.value, self.ideals.of(measured, derived, math.log(2 / self._chance))
        known = replace(self._start(derived), ideal=ideal.value, expectation=not measured.cvar)
        low, high = derived.operator.bounds
        if not low - ideal.honest <= value <= high + ideal.honest:
            why = f"no state gives its observable a value outside {low:.6g} to {high:.6g}"
            return known.refused("block" if ideal.exact and _noiseless(derived) else "hold", why)
        off = math.inf if ideal.value is None else abs(value - ideal.value)
        pubs = [part.pub for part in derived.parts]
        if math.inf > off > ideal.honest and any(map(self.ideals.ambiguous, pubs)) and _noiseless(derived):
            says = "Simulators differ on an evolution whose terms do not commute. Compile the circuit first."
            return replace(known, bases=frozenset(), rests_on=says)
        if math.inf > off > ideal.honest and _noiseless(derived):
            why = f"its circuit gives {ideal.value:.8g}, and an honest run stays within {ideal.honest:.2g} of that"
            return known.refused("block" if ideal.exact else "hold", why)
        noisy = self._band(measured, derived, ideal)
        # An interval that spans the spectrum has checked nothing.
        margin = max(ideal.passing, off + ideal.error)
        if off <= ideal.passing and (2 * margin < high - low or low == high):
            tail = "highest" if measured.statistic == "max" else "lowest"
            what = (
                f"The mean of the {tail} {measured.cvar:g} of the shots" if measured.cvar else "The expectation value"
            )
            says = f"{what} was worked out again by simulation, and lies in the interval."
            if any(map(self.ideals.evolved, pubs)):
                says += " Its evolutions were applied exactly, not by their product formula."
            bases = frozenset[Basis]({*known.bases, "recomputed"})
            return replace(known, interval=_around(value, margin, low, high), bases=bases, rests_on=says, band=noisy)
        if noisy:
            if noisy.fits(value) and noisy.has_power(value):
                says = "The interval spans the ideal value and what the device's noise may make of it."
                interval = min(value, max(low, noisy.low)), max(value, min(high, noisy.high))
                return replace(known, interval=interval, bases=known.bases | {"plausible"}, rests_on=says, band=noisy)
            # Few shots widen nothing that passes, but they are no evidence against the run.
            chance = ideal.anywhere if ideal.passing < ideal.honest < ideal.anywhere < math.inf else ideal.honest
            honest = noisy.widened(chance - ideal.passing)
            if honest.binding and not honest.fits(value):
                expected = f"{honest.low:.4g} to {honest.high:.4g}"
                why = f"its circuit gives {honest.ideal:.6g}, and this device should give {expected}"
                return replace(known, band=honest).refused("hold", why)
            known = replace(known, band=noisy if noisy.fits(value) or not honest.fits(value) else None)
        # A pub's fit has no power for a mean that failed its own. A tail has no band, so it spans the ideal value.
        least, most = _around(value, ideal.anywhere if "fetched" in known.bases else ideal.passing, low, high)
        if measured.cvar and "plausible" in known.bases and ideal.value is not None:
            ends = min(least, max(low, ideal.value - ideal.error)), max(most, min(high, ideal.value + ideal.error))
            better = (value - ideal.value) * (1 if measured.statistic == "max" else -1) > ideal.passing
            if ends != (low, high) and not better:
                says = "The interval spans the ideal value and the device's, whose counts fit its noise."
                return replace(known, interval=ends, rests_on=says)
        if "fetched" in known.bases and 2 * ideal.anywhere < high - low:
            says = "The interval is that of the shot noise around the device's value, which its own noise has shifted."
            return replace(known, interval=(least, most), bases=frozenset({"fetched"}), rests_on=says)
        known = replace(known, bases=frozenset())
        return replace(known, rests_on=f"It follows from the operator's own results: {_why_unchecked(ideal, off)}.")

    def _band(self, measured: Measured, derived: Derived, ideal: Ideal) -> Band | None:
        """Where a noisy device should put a mean."""
        if measured.cvar or ideal.value is None or _noiseless(derived):
            return None
        assert derived.operator
        bands = []
        for part, own in zip(derived.parts, ideal.parts, strict=True):
            wires = [on for _, on, _ in part.operator.terms]
            bands.append(band(self._case, part.pub.job, part.pub.index, own, *part.operator.on_junk, wires))
        found = [each for each in bands if each]
        if len(found) < len(bands):
            return None
        return (sum(found[1:], found[0]) + derived.operator.constant).widened(ideal.passing)


def _noiseless(derived: Derived) -> bool:
    return all(part.pub.job.record.request.backend.kind == "ideal" for part in derived.parts)


def _around(value: float, margin: float, low: float, high: float) -> Range:
    return min(value, max(low, value - margin)), max(value, min(high, value + margin))


def _why_unchecked(ideal: Ideal, off: float) -> str:
    if ideal.value is None:
        return "its circuit is too costly to simulate"
    if off <= ideal.honest:
        return "its shots are too few, or its precision too loose, for a test (see [bounds] in the policy)"
    return f"the ideal value is {ideal.value:.6g}, and the device's noise is not known to explain the difference"


def _derived_from(value: float, interval: Range | None, parts: list[Known], says: str) -> Known:
    bases = frozenset(BASES).intersection(*(part.bases for part in parts))
    if not bases and all(part.bases for part in parts):  # a chain is as strong as its weakest link
        bases = frozenset({max((min(part.bases, key=BASES.index) for part in parts), key=BASES.index)})
    if not bases:
        says = "It follows from other results, and one of those is the operator's word."
    elif interval is None or not all(map(math.isfinite, interval)):
        interval, bases, says = None, frozenset(), "The intervals of the results that it follows from do not bound it."
    states = frozenset[State]().union(*(part.states for part in parts))
    gates = frozenset[Hashable]().union(*(part.gates for part in parts))
    return Known(value, interval, bases, says, best_of=max(part.best_of for part in parts), states=states, gates=gates)


def _sum(derivation: Sum, value: float, parts: list[Known]) -> Known:
    ranges = [(weight, part.interval) for weight, part in zip(derivation.of.values(), parts, strict=True)]
    ends = [sorted(weight * end for end in interval) for weight, interval in ranges if interval]
    low, high = (derivation.offset + sum(pair[side] for pair in ends) for side in (0, 1))
    says = f"It is a weighted sum of {', '.join(derivation.of)[:200]}, and rests on what they do."
    if len({state for part in parts for state in part.states}) > 1:
        says += " They were measured in different states."
    elif len({each for part in parts for each in part.gates}) > 1:
        says += " They were measured on different circuits, which may prepare different states."
    return _derived_from(value, (low, high) if len(ends) == len(parts) else None, parts, says)


def _extrapolated(derivation: Extrapolation, value: float, parts: list[Known]) -> Known:
    ranges, operator = [part.interval for part in parts if part.interval], parts[0].operator
    interval = (
        extrapolate_range(derivation.fit, [*derivation.of.values()], ranges) if len(ranges) == len(parts) else None
    )
    says = f"The interval holds only if the noise acts as the {derivation.fit} fit and its stated factors assume."
    known = replace(_derived_from(value, interval, parts, says), operator=operator, ideal=parts[0].ideal)
    known = replace(known, gates=parts[0].gates)  # the others are folded on purpose
    if operator is None or not all(p.expectation and p.operator and p.operator.same(operator) for p in parts):
        return known.refused("hold", "the results that it extrapolates are not expectation values of one observable")
    ideals = [part.ideal for part in parts if part.ideal is not None]
    differ = ideals and max(ideals) - min(ideals) > 1e-3 * operator.norm
    if differ or len(known.states) > 1:
        return known.refused("hold", "the results that it extrapolates are not expectation values in one state")
    low, high = operator.bounds
    least, most = known.interval or (value, value)
    if most < low - operator.rounding or least > high + operator.rounding:
        return known.refused("hold", f"no state gives its observable a value outside {low:.6g} to {high:.6g}")
    if known.interval and least <= low < high <= most:
        return replace(known, interval=None, bases=frozenset(), rests_on="The fit amplifies the noise past all use.")
    if "recomputed" in known.bases and ideals and not least <= ideals[0] <= most:
        return replace(known, interval=(min(least, ideals[0]), max(most, ideals[0])))
    return known
