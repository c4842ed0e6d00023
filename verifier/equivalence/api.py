"""Try each method in turn, until one bounds the difference by the tolerance or shows one above it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.primitives.containers import ObservablesArrayLike

from policies.policy import CIRCUIT_TOLERANCE
from provenance.errors import InputError, UndecidedError
from provenance.format.qubit_layout import Layout
from verifier.equivalence.budget import Budget
from verifier.equivalence.posing import Posed, pose
from verifier.equivalence.question import Question
from verifier.equivalence.result import Equivalence, Gap, Witness
from verifier.equivalence.rewriting import rewrite

RELATIONS = ("unitary", "outcomes", "kernel")
TOLERANCE = CIRCUIT_TOLERANCE
"""Just above what Qiskit may change a single gate by."""
ROUNDINGS = 100
"""Many roundings that add up to less than this many tolerances are too much to allow, but no sign of tampering."""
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
        budget: units of work, each about a microsecond. When they run out, the answer is "undecided".
    """
    if relation not in RELATIONS:
        raise InputError(f"The relation must be unitary, outcomes or kernel; found {relation!r}.")
    if not isinstance(reference, QuantumCircuit) or not isinstance(candidate, QuantumCircuit):
        raise InputError("Two QuantumCircuit objects are compared; provenance.load_qasm makes one from text.")
    if not (0 < tolerance < 1 and budget >= 0):
        raise InputError(f"The tolerance must be between 0 and 1 and the budget positive; found {tolerance}, {budget}.")
    if (observables is not None and relation != "outcomes") or (
        observables is None and candidate_observables is not None
    ):
        raise InputError('Observables go with the relation "outcomes", and those of the reference must be given.')
    work = Budget(budget)
    try:
        posed = pose((reference, candidate), relation, layout, values, (observables, candidate_observables), work)
        return _answer(posed, tolerance, work)
    except UndecidedError as reason:
        return Equivalence("undecided", f"Equivalence is undecided: {reason}.")
    except RecursionError:
        return Equivalence("undecided", "Equivalence is undecided: a gate or an expression is nested too deeply.")


def _answer(posed: Posed, tolerance: float, budget: Budget) -> Equivalence:
    question = posed.question
    subject, ours = SUBJECTS[question.view], len(question.columns[0])
    parameters = tuple(index if index < ours else None for index in question.columns[1])
    reasons: list[str] = []
    best = rounded = math.inf
    for gap in _gaps(posed, tolerance, budget, reasons):
        if gap.upper <= tolerance:
            how = f"proof: {gap.method}" if gap.proof else "checked on probes, not proved"
            message = f"The circuits have the same {subject} to within {gap.upper:.1e} ({how})."
            radius = posed.radius if gap.proof and not question.variables.partial else None
            return Equivalence("equivalent", message, gap.method, gap.proof, gap.upper, None, parameters, radius)
        if gap.rounded:
            rounded = min(rounded, gap.upper)
        if gap.lower > tolerance:
            if rounded <= ROUNDINGS * tolerance:
                break
            if posed.doubt:
                raise UndecidedError(posed.doubt)
            message = f"The circuits differ in their {subject}: {gap.witness}."
            return Equivalence("different", message, gap.method, True, gap.lower, gap.witness, parameters)
        best = min(best, gap.upper)
    if best <= ROUNDINGS * tolerance:
        raise UndecidedError(f"the circuits agree to within {best:.1e}, but the tolerance is {tolerance:g}")
    raise UndecidedError(posed.doubt or "; ".join(dict.fromkeys(["no proof and no difference was found", *reasons])))


def _gaps(posed: Posed, tolerance: float, budget: Budget, reasons: list[str]) -> Iterator[Gap]:
    question = posed.question

    def attempt(method: Callable[[Budget], Iterator[Gap]], share: float) -> Iterator[Gap]:
        try:
            yield from method(budget.share(share))
        except (UndecidedError, np.linalg.LinAlgError) as reason:
            reasons.append(str(reason))

    if question.view == "unitary" and (witness := _misread(question)):
        yield Gap("measurements", math.inf, True, 1.0, witness)
    suspects = []
    for gap in attempt(lambda share: rewrite(question, tolerance, share), 0.5):
        suspects += [gap.suspects] if gap.suspects else []
        yield gap

    # Most checks have ended by now, without loading the simulators.
    from verifier.equivalence.dense import MAX_WIRES, sides, simulate
    from verifier.equivalence.mps_comparison import follow
    from verifier.equivalence.probes import blur, probes

    points = probes(question, posed.values, posed.radius, min(suspects, key=len, default=frozenset()), budget)
    width = max(len(side.wires) for side in sides(question))
    methods = [(follow, 0.5 if width > MAX_WIRES else 0.05)] if width > QUICK_WIRES else []
    for method, share in [*methods, (simulate, 1)]:
        for gap in attempt(partial(method, question, points), share):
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
