"""Try each method in turn, until one bounds the difference by the tolerance or shows one above it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.primitives.containers import ObservablesArrayLike

from policies.policy import CIRCUIT_TOLERANCE, MAX_ROUNDING
from provenance.errors import InputError, UndecidedError
from provenance.format.qubit_layout import Block, Layout
from verifier.equivalence.budget import Budget
from verifier.equivalence.fermions import compare_orbitals
from verifier.equivalence.posing import Posed, pose
from verifier.equivalence.question import Question
from verifier.equivalence.result import Equivalence, Gap, Witness
from verifier.equivalence.rewriting import rewrite

RELATIONS = ("unitary", "outcomes", "kernel")
TOLERANCE = CIRCUIT_TOLERANCE
"""Just above what Qiskit may change a single gate by."""
ROUNDED = 0.1
"""Roundings that add up to less than this, the highest tolerance of a policy, are no sign of tampering."""
BUDGET = 30_000_000
QUICK_WIRES = 14
"""Up to here a full simulation is cheap. Above, matrix product states are tried first."""

SUBJECTS = {
    "unitary": "unitary",
    "bits": "distribution of outcomes",
    "state": "final state",
    "observables": "values of the observables",
    "kernel": "kernel",
}


def check_equivalence(
    reference: QuantumCircuit,
    candidate: QuantumCircuit,
    relation: str = "unitary",
    *,
    layout: Layout | None = None,
    values: ArrayLike | None = None,
    observables: ObservablesArrayLike | None = None,
    candidate_observables: ObservablesArrayLike | None = None,
    tolerance: float = TOLERANCE,
    rounding: float = 0.0,
    hints: Sequence[Block] = (),
    budget: float = BUDGET,
) -> Equivalence:
    """Decide whether the circuit `candidate` does what `reference` does.

    Args:
        relation: "unitary" (up to global phase and the layout), "outcomes" (from the all-zero state: the same
            distribution of classical bits, the same values of `observables`, or with neither the same final
            state) or "kernel" (the same fidelity kernel).
        layout: where the reference's qubits are in the candidate; by default, the candidate's own `.layout`.
        values: rows of parameter values that the answer must cover, in either circuit's binding order.
        observables: an estimator's, on the qubits of the reference.
        candidate_observables: their partners on the candidate; by default, the same ones moved by the layout.
        tolerance: the largest difference that counts as none, summed over the whole circuit.
        rounding: a larger difference, up to 0.01, that is admitted if it is proved to be a compiler's roundings.
        hints: library blocks that the reference's gates may be, from `blocks_in`. They are checked, not believed.
        budget: units of work, each about a microsecond. When they run out, the answer is "undecided".
    """
    if relation not in RELATIONS:
        raise InputError(f"The relation must be unitary, outcomes or kernel; found {relation!r}.")
    if not isinstance(reference, QuantumCircuit) or not isinstance(candidate, QuantumCircuit):
        raise InputError("Two QuantumCircuit objects are compared; provenance.load_qasm makes one from text.")
    if not (0 < tolerance < 1 and budget >= 0):
        raise InputError(f"The tolerance must be between 0 and 1 and the budget positive; found {tolerance}, {budget}.")
    if not 0 <= rounding <= MAX_ROUNDING:
        raise InputError(f"The rounding to admit must be between 0 and {MAX_ROUNDING}; found {rounding}.")
    if (observables is not None and relation != "outcomes") or (
        observables is None and candidate_observables is not None
    ):
        raise InputError('Observables go with the relation "outcomes", and those of the reference must be given.')
    work = Budget(budget)

    def ask(source: QuantumCircuit, budget: Budget) -> Posed:
        return pose((source, candidate), relation, layout, values, (observables, candidate_observables), budget)

    def spellings() -> Iterator[Posed]:
        """The reference as a compiler may have built it. The cheaper and likelier ways come first."""
        from verifier.equivalence.syntheses import synthesised

        built = None
        for known in (hints, None):
            share, earlier = work.share(0.25), built
            with suppress(UndecidedError):
                built = synthesised(reference, known, share, zero=relation != "unitary")
                if built is not None and (earlier is None or len(built.data) != len(earlier.data)):
                    yield ask(built, share)
            if known is not None:
                yield plain()

    plain = cache(lambda: ask(reference, work))
    try:
        return _answer(spellings(), plain, tolerance, rounding, work)
    except UndecidedError as reason:
        return Equivalence("undecided", f"Equivalence is undecided: {reason}.")
    except RecursionError:
        return Equivalence("undecided", "Equivalence is undecided: a gate or an expression is nested too deeply.")


def _answer(
    spellings: Iterator[Posed], plain: Callable[[], Posed], tolerance: float, rounding: float, budget: Budget
) -> Equivalence:
    reasons: list[str] = []
    suspects: list[frozenset[int]] = []
    best = rounded = math.inf
    for posed in spellings:
        question, least = posed.question, None
        if question.view == "unitary" and (witness := _misread(question)):
            return _different(posed, Gap("measurements", math.inf, True, 1.0, witness))
        for gap in _attempt(partial(rewrite, question, tolerance), budget.share(0.5), reasons):
            if gap.upper <= tolerance:
                return _equivalent(posed, gap, tolerance)
            suspects += [gap.suspects] if gap.suspects else []
            best = min(best, gap.upper)
            if gap.rounded and gap.upper < rounded:
                rounded, least = gap.upper, gap
        if least and rounded <= rounding:
            return _equivalent(posed, least, tolerance)
    posed = plain()
    for gap in _attempt(partial(compare_orbitals, posed.question), budget.share(0.5), reasons):
        if gap.upper <= tolerance or (gap.rounded and gap.upper <= rounding):
            return _equivalent(posed, gap, tolerance)
        best, rounded = min(best, gap.upper), min(rounded, gap.upper if gap.rounded else math.inf)
    for gap in _simulated(posed, min(suspects, key=len, default=frozenset()), tolerance, budget, reasons):
        honest = rounded <= ROUNDED
        if gap.upper <= tolerance or (honest and gap.proof and gap.upper <= rounding):
            return _equivalent(posed, gap, tolerance)
        if gap.lower > tolerance and not honest:
            return _different(posed, gap)
        if gap.lower > max(tolerance, rounding):
            break
        best = min(best, gap.upper)
    if rounded <= ROUNDED:
        admitted = f"the tolerance is {tolerance:g}" if rounding <= tolerance else f"{rounding:.2g} is admitted"
        message = (
            f"Equivalence is undecided: the circuits agree to within {best:.1e}, but {admitted}. The compiler rounded "
            "away many small angles. Compile at optimization_level=1, which keeps them, or raise the tolerance "
            f"(tolerances.circuit in a policy) to {min(ROUNDED, 1.06 * best):.1e}."
        )
        return Equivalence("undecided", message, bound=best, rounded=True)
    if best <= MAX_ROUNDING:
        raise UndecidedError(f"the circuits agree to within {best:.1e}, but the tolerance is {tolerance:g}")
    raise UndecidedError(posed.doubt or "; ".join(dict.fromkeys(["no proof and no difference was found", *reasons])))


def _parameters(question: Question) -> tuple[int | None, ...]:
    return tuple(index if index < len(question.columns[0]) else None for index in question.columns[1])


def _equivalent(posed: Posed, gap: Gap, tolerance: float) -> Equivalence:
    question, rounded = posed.question, gap.upper > tolerance
    how = f"proof: {gap.method}" if gap.proof else "checked on probes, not proved"
    how += "; the compiler rounded away small angles" if rounded else ""
    message = f"The circuits have the same {SUBJECTS[question.view]} to within {gap.upper:.1e} ({how})."
    radius = posed.radius if gap.proof and not question.variables.partial else None
    parameters = _parameters(question)
    return Equivalence("equivalent", message, gap.method, gap.proof, gap.upper, None, parameters, radius, rounded)


def _different(posed: Posed, gap: Gap) -> Equivalence:
    if posed.doubt:
        raise UndecidedError(posed.doubt)
    message = f"The circuits differ in their {SUBJECTS[posed.question.view]}: {gap.witness}."
    return Equivalence("different", message, gap.method, True, gap.lower, gap.witness, _parameters(posed.question))


def _attempt(method: Callable[[Budget], Iterator[Gap]], budget: Budget, reasons: list[str]) -> Iterator[Gap]:
    try:
        yield from method(budget)
    except (UndecidedError, np.linalg.LinAlgError) as reason:
        reasons.append(str(reason))


def _simulated(
    posed: Posed, suspects: frozenset[int], tolerance: float, budget: Budget, reasons: list[str]
) -> Iterator[Gap]:
    question = posed.question
    # Most checks have ended by now, without loading the simulators.
    from verifier.equivalence.dense import MAX_WIRES, sides, simulate
    from verifier.equivalence.mps_comparison import follow
    from verifier.equivalence.probes import blur, probes

    points = probes(question, posed.values, posed.radius, suspects, budget)
    width = max(len(side.wires) for side in sides(question))
    methods = [(follow, 0.5 if width > MAX_WIRES else 0.05)] if width > QUICK_WIRES else []
    for method, share in [*methods, (simulate, 1)]:
        for gap in _attempt(partial(method, question, points), budget.share(share), reasons):
            if gap.upper > tolerance:
                yield gap
            elif (upper := gap.upper + blur(question, points.rows, budget)) <= tolerance:
                yield replace(gap, upper=upper)
            else:
                raise UndecidedError("an angle's value depends too much on how its expression is rounded")


def _misread(question: Question) -> Witness | None:
    """Final measurements are no part of a unitary, but each bit must read the same qubit in both circuits."""
    qubits = {question.reference.wire_at(qubit): qubit for qubit in range(len(question.layout.final))}
    partners = {end: qubits[wire] for wire, end in question.ends.items()}
    ours = {bit: qubits[wire] for bit, wire in question.reference.reads.items()}
    theirs = {bit: partners.get(wire, -2) for bit, wire in question.candidate.reads.items()}
    for bit in sorted({*ours, *theirs}):
        if ours.get(bit) != theirs.get(bit):
            return Witness("measurement", ours.get(bit, -1), max(-1, theirs.get(bit, -1)), index=bit)
    return None
