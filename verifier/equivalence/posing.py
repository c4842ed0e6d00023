"""From what a caller passes to a `Question`: the layout, the matching of parameters, and what is compared."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.primitives.containers import ObservablesArrayLike

from provenance.errors import InputError, UndecidedError
from provenance.format.arrays import Floats
from provenance.format.qubit_layout import Layout, layout_of
from provenance.text import counted
from verifier.equivalence.budget import Budget
from verifier.equivalence.lowering import lower
from verifier.equivalence.observables import read_observables, renamed
from verifier.equivalence.polynomials import Variables
from verifier.equivalence.program import Program
from verifier.equivalence.question import Question, View
from verifier.equivalence.rewriting import effective_parameters

RADIUS = 16.0
"""Proofs cover parameter values of this magnitude, and the run's own if those are larger."""


class Posed(NamedTuple):
    question: Question
    values: Floats
    radius: float
    doubt: str
    """Set if the circuits were paired up by a guess, so that a difference may be the guess's."""


def pose(
    circuits: tuple[QuantumCircuit, QuantumCircuit],
    relation: str,
    layout: Layout | None,
    values: ArrayLike | None,
    observables: tuple[ObservablesArrayLike | None, ObservablesArrayLike | None],
    budget: Budget,
) -> Posed:
    reference, candidate = circuits
    view: View = "unitary" if relation == "unitary" else "kernel" if relation == "kernel" else "bits"
    view = view if observables[0] is None else "observables"
    indices, doubt = _match(reference, candidate, view, budget)
    columns = range(reference.num_parameters), indices
    rows = _rows(values, columns)
    radius = max(RADIUS, float(np.abs(rows).max(initial=0)))
    variables = _variables(rows, radius, budget)
    ours, theirs = (lower(c, i, variables, budget) for c, i in zip(circuits, columns, strict=True))
    if not variables.defined(rows).all():
        raise UndecidedError("an angle is not a finite number on some row of values")
    if view == "bits" and not ours.measures:
        if theirs.measures:
            raise UndecidedError("the candidate measures and the reference does not, so it has no outcomes to match")
        view = "state"
    if view == "observables" and any(program.with_reads(prune=False).reads for program in (ours, theirs)):
        raise UndecidedError("some estimators drop a final measurement and some make it, so remove those first")
    programs = _viewed(ours, view), _viewed(theirs, view)
    if view == "unitary" and any(program.dynamic for program in programs):
        programs = ours, theirs
    if view == "kernel" and (not reference.num_parameters or any(program.dynamic for program in programs)):
        raise UndecidedError("a kernel needs maps that have parameters, and that do not measure or reset on the way")

    width = reference.num_qubits
    if layout is None and (own := layout_of(candidate)) != layout_of(reference):
        layout = own
    if layout is None and view not in ("bits", "kernel"):
        used = theirs.active.union(theirs.moved)
        if max(used, default=0) >= width and not used.issuperset(ours.active):
            doubt = "the candidate is on other qubits than the reference, and no layout was given"
    if layout is not None and not layout.fits(width):
        if view not in ("bits", "kernel"):
            raise UndecidedError(f"the layout does not give each of the reference's {width} qubits its own place")
        layout = None
    layout = layout or Layout(tuple(range(width)), tuple(range(width)))

    sums = []
    if view == "observables":
        first = read_observables(observables[0], width, budget)
        second = [renamed(total, layout.final.__getitem__) for total in first]
        if observables[1] is not None:
            second = read_observables(observables[1], candidate.num_qubits, budget)
        if len(first) != len(second):
            raise InputError(f"The reference has {counted(len(first), 'observable')}, and the candidate {len(second)}.")
        sums = [(renamed(a, ours.wire_at), renamed(b, theirs.wire_at)) for a, b in zip(first, second, strict=True)]
    return Posed(Question(view, circuits, *programs, layout, variables, columns, sums), rows, radius, doubt)


def _viewed(program: Program, view: View) -> Program:
    if view == "unitary":
        return program.with_reads(prune=False)
    return (
        program.from_zero()
        if view in ("state", "observables")
        else program.from_zero().with_reads(prune=view == "bits")
    )


def _variables(rows: Floats, radius: float, budget: Budget) -> Variables:
    typical = np.linspace(0.1, 0.9, 2 * rows.shape[1]).reshape(2, rows.shape[1])
    return Variables(np.concatenate([rows, typical]), radius, budget)


def _match(reference: QuantumCircuit, candidate: QuantumCircuit, view: View, budget: Budget) -> tuple[list[int], str]:
    """The variable of each parameter of the candidate, and a doubt. Those of the reference come first, in order."""
    ours, theirs = list(reference.parameters), list(candidate.parameters)
    if len(ours) == len(theirs):
        return list(range(len(ours))), ""
    places, fresh = {parameter.name: index for index, parameter in enumerate(ours)}, count(len(ours))
    by_name = [places[p.name] if p.name in places else next(fresh) for p in theirs]
    # Canonical QASM numbers parameters afresh, so names that agree in order say nothing about which was dropped.
    shared = min(len(ours), len(theirs))
    renumbered = by_name[:shared] == list(range(shared)) and ours[:shared] != theirs[:shared]
    if not renumbered and sum(index < len(ours) for index in by_name) == shared and shared:
        return by_name, ""
    effective = []
    for circuit in (reference, candidate):
        variables = _variables(np.zeros((0, circuit.num_parameters)), RADIUS, budget)
        program = lower(circuit, range(circuit.num_parameters), variables, budget)
        program = _viewed(program, view if program.measures else "state")
        if not program.dynamic:
            effective.append(effective_parameters(program, variables, budget))
    if len(effective) == 2 and len(effective[0]) == len(effective[1]):
        known, fresh = dict(zip(effective[1], effective[0], strict=True)), count(len(ours))
        return [known[index] if index in known else next(fresh) for index in range(len(theirs))], ""
    return (
        by_name,
        f"the reference has {counted(len(ours), 'parameter')} and the candidate {len(theirs)}, which do not match up",
    )


def _rows(values: ArrayLike | None, columns: tuple[Sequence[int], Sequence[int]]) -> Floats:
    """With one column for each variable. One that the values do not give is set to a value of no significance."""
    total = max([len(columns[0]), *(index + 1 for index in columns[1])])
    try:
        table = np.atleast_1d(np.asarray([] if values is None else values)).astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"The parameter values must be a table of real numbers: {error}") from None
    if not table.size:
        return np.zeros((0, total))
    if table.ndim == 1 and total == 1:
        table = table[:, None]
    given = next((side for side in columns if len(side) == table.shape[-1]), None)
    if given is None:
        counts = " or ".join(dict.fromkeys(str(len(side)) for side in columns))
        raise InputError(f"Each row of values must hold {counts} numbers, one a parameter; found {table.shape[-1]}.")
    if not np.isfinite(table).all():
        raise UndecidedError("a parameter value is not a finite number")
    rows = np.full((table.size // len(given), total), 0.618)
    rows[:, list(given)] = table.reshape(len(rows), -1)
    return rows
