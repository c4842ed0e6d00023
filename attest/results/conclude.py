"""From the arguments of `run.conclude` to a signed result."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from attest.jobs.ledger import JobWriter
from attest.results.search import Search
from provenance.errors import InputError
from provenance.format.records import decode, encode, sha256
from provenance.results.operators import Operator, from_pairs
from provenance.results.records import Conclusion, Extrapolation, Measured, Point, Sum, require_name
from provenance.text import counted
from verifier.toolkit import Derived, combine

Shared = list[tuple[str, bytes]]
FORMS = {
    "observable": {"vector", "configurations"},
    "objective": {"best", "cvar"},
    "outcomes": set(),
    "sum_of": {"offset"},
    "extrapolate": {"fit"},
    "integrals": {"vector", "configurations", "offset"},
}
"""The arguments that say what a result is, each with those that may go with it."""


def conclude(run: JobWriter, name: str, value: Any, given: dict[str, Any]) -> Any:
    require_name(name)
    given = {key: each for key, each in given.items() if each is not None}
    forms = [form for form in FORMS if form in given]
    if len(forms) != 1:
        raise InputError(f"Say what the result {name} is with one of: {', '.join(FORMS)}.")
    if stray := sorted(given.keys() - {forms[0]} - FORMS[forms[0]]):
        raise InputError(f"The result {name} is given by {forms[0]}=, and {stray[0]}= does not go with that.")
    values = _numbers(name, value)
    curve = values is not None and values.ndim > 0
    asked: list[float | None] = [None] if values is None else values.ravel().tolist()
    evidence = run.evidence()
    earlier = {stage.name: stage.record(Conclusion) for stage in evidence.of_kind(Conclusion)}
    if any(each.name == name for each in earlier.values()):
        raise InputError(f"The run already has a result named {name}. Give each result its own name.")
    search, shared, uses = Search(evidence), Shared(), list[str]()
    if "sum_of" in given or "extrapolate" in given:
        known = {key: point.value for each in earlier.values() for key, point in each.named().items()}
        points = _combined(name, asked, curve, given, known)
    elif "integrals" in given or "vector" in given or "configurations" in given:
        from attest.results.subspaces import subspace

        operator = as_operator(given["observable"]) if "observable" in given else None
        # For a Hamiltonian that is not real, qiskit-addon-sqd returns the conjugate of the vector.
        for conjugate in (False, True):
            derivation, shared = subspace(given, operator, conjugate)
            derived = search.deriver.subspace(derivation, {sha256(data): data for _, data in shared}.__getitem__)
            if asked[0] is None or derived.gives(asked[0]):
                break
        points = [Point(_agreed(name, each, derived), derivation) for each in asked]
    else:
        operators = _operators(name, given, len(asked), search)
        points = _measured(name, asked, operators, given, search)
        shared = [("json", operator.dump()) for operator in dict.fromkeys(operators)]
        uses = sorted({r.job for p in points if isinstance(p.derivation, Measured) for r in p.derivation.readings})
    run.add(Conclusion(name, points, curve), shared=shared, uses=uses)
    return np.array([point.value for point in points]) if curve else points[0].value


def as_operator(observable: Any) -> Operator:
    """From whatever an estimator takes as one observable, or from pairs of a label and a coefficient."""
    from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp

    if isinstance(observable, Operator):
        return observable
    try:
        if isinstance(observable, SparseObservable):
            labels = ((dict(zip(on, letters, strict=True)), w) for letters, on, w in observable.to_sparse_list())
            places = range(observable.num_qubits - 1, -1, -1)
            return from_pairs(("".join(letters.get(q, "I") for q in places), w) for letters, w in labels)
        if isinstance(observable, Pauli | SparsePauliOp):
            observable = SparsePauliOp(observable).simplify(0, 0).to_list()
        pairs = {observable: 1} if isinstance(observable, str) else observable
        return from_pairs((str(a), complex(w)) for a, w in (pairs.items() if isinstance(pairs, Mapping) else pairs))
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"Expected a SparsePauliOp with numbers as coefficients; found {observable!r:.80}.") from None


def _numbers(name: str, value: Any) -> Any:
    if value is None:
        return None
    array = np.asarray(value)
    if array.dtype.kind not in "iufc" or not array.size or not np.isfinite(array).all() or abs(array.imag).max() > 1e-9:
        raise InputError(f"The result {name} must be a finite real number, or an array of them; found {value!r:.80}.")
    return array.real.astype(float)


def _operators(name: str, given: dict[str, Any], count: int, search: Search) -> list[Operator]:
    """One for each point."""
    if "outcomes" in given:
        return [_projector(given["outcomes"], search)] * count
    one: Any = given.get("observable", given.get("objective"))
    several = isinstance(one, list | tuple) and len(one) and not isinstance(one[0], list | tuple)
    operators = list(map(as_operator, one)) if several else [as_operator(one)] * count
    if len(operators) != count:
        raise InputError(
            f"The result {name} has {count} values and {len(operators)} observables. Give one, or one each."
        )
    if "objective" in given and not all(operator.diagonal for operator in operators):
        raise InputError(f"The objective of {name} has X or Y in it, so a shot has no value. Pass it as observable=.")
    return operators


def _projector(outcomes: str | Iterable[str], search: Search) -> Operator:
    """Outcomes are written as counts have them, and are stored on the qubits that those bits hold."""
    texts = {str(text).replace(" ", "") for text in ([outcomes] if isinstance(outcomes, str) else outcomes)}
    for pub in (pub for pub in reversed(search.pubs) if not pub.record.observables):
        held = sorted((wire, q) for q, wire in enumerate(search.wiring.readout(pub).wires) if wire is not None)
        if texts and all(len(text) == len(held) and set(text) <= {"0", "1"} for text in texts):
            return Operator.of((text[::-1], [qubit for _, qubit in held], 1.0) for text in texts)
    raise InputError(f"The outcomes {sorted(texts)[:3]} are not strings of 0 and 1 as long as any job's measured bits.")


def _measured(
    name: str, values: list[float | None], operators: list[Operator], given: dict[str, Any], search: Search
) -> list[Point]:
    best, cvar = given.get("best"), given.get("cvar")
    if best not in (None, "min", "max") or not (cvar is None or (isinstance(cvar, int | float) and 0 < cvar <= 1)):
        raise InputError(f'For the result {name}, best is "min" or "max", and cvar is above 0 and at most 1.')
    statistic: Any = best or ("min" if cvar else "mean")
    points, left = [], dict[Operator, Iterator[tuple[Measured, Derived]]]()
    for value, operator in zip(values, operators, strict=True):
        asked = Measured(sha256(operator.dump()), [], statistic, cvar and float(cvar))
        if operator not in left:  # a curve is sought from the first job on, and one value from the last back
            left[operator] = search.derived(operator, search.candidates(operator, asked)[:: 1 if values[1:] else -1])
        if value is None and best and not cvar:
            sign = 1 if best == "min" else -1
            found = min(left[operator], key=lambda pair: sign * pair[1].value, default=None)
        else:
            found = next((pair for pair in left[operator] if value is None or pair[1].gives(value)), None)
        if found is None:
            every = [derived.value for _, derived in search.derived(operator, search.candidates(operator, asked))]
            raise InputError(_why_not(name, value, every, len(values) > 1))
        points.append(Point(found[1].value if value is None else value, found[0]))
    return points


def _why_not(name: str, value: float | None, every: list[float], curve: bool) -> str:
    if value is None or not every:
        return (
            f"No job of this run measured the operator of {name}. Give it on the source circuit's qubits, before any "
            "layout. Read each job's result first, and compile circuits in several bases with run.transpile."
        )
    nearest = min(every, key=lambda each: abs(each - value))
    hint = "A curve's points go in the order of their jobs" if curve else "Pass it unrounded"
    return (
        f"The result {name} is given as {value!r}, which follows from no job of this run: "
        f"the nearest of {counted(len(every), 'evaluation')} is {nearest!r}. {hint}."
    )


def _combined(
    name: str, values: list[float | None], curve: bool, given: dict[str, Any], known: dict[str, float]
) -> list[Point]:
    """For a curve, point by point from curves of the same length."""
    parts: Any = given.get("sum_of", given.get("extrapolate"))
    points = []
    for at, value in enumerate(values):
        try:
            of = {f"{key}[{at}]" if curve else key: float(each) for key, each in dict(parts).items()}
            offset, fit = float(given.get("offset", 0)), given.get("fit", "linear")
        except (TypeError, ValueError):
            raise InputError(f"The result {name} needs a dict from names of earlier results to numbers.") from None
        derivation = Sum(of, offset) if "sum_of" in given else Extrapolation(of, fit)
        try:
            derived = combine(decode(encode(derivation), type(derivation), "Its description"), known)
        except InputError as error:
            raise InputError(f"The result {name} cannot be worked out. {error}") from None
        points.append(Point(_agreed(name, value, derived), derivation))
    return points


def _agreed(name: str, value: float | None, derived: Derived) -> float:
    if value is not None and not derived.gives(value):
        raise InputError(
            f"The result {name} is given as {value!r}, but what it is said to follow from gives {derived.value!r}. "
            "Pass it unrounded, or leave the value out to declare that one."
        )
    return derived.value if value is None else value
