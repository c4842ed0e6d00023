"""A circuit as some jobs used it, and what is proved of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from policies.policy import MAX_ROUNDING
from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.format.qubit_layout import Layout
from provenance.format.records import decode
from provenance.jobs import Request
from provenance.jobs.records import Pub
from verifier.recomputation.stated import default_precision


@dataclass(frozen=True)
class Use:
    """One circuit, with every set of values at which it ran."""

    where: str
    circuit: str
    values: Floats | None = None
    observables: frozenset[str] = frozenset()
    """The files of an estimator's observables."""
    layout: Layout | None = None
    """What the first pub says a compiler left on the circuit."""
    rounding: float = MAX_ROUNDING
    """How much of a compiler's rounding the most precise of those jobs could not show."""


@dataclass(frozen=True)
class Origin:
    """How a circuit that ran was proved to follow from a source."""

    source: str
    form: Literal["same", "shifted", "overlap"]
    """Only `same` prepares the source's own state. `shifted` is for a gradient, and `overlap` is compute-uncompute."""
    qubits: tuple[int | None, ...]
    """Where each qubit of the source ends, as far as the proof shows it."""
    reads: Mapping[int, tuple[int, str]]
    """For each classical bit, the qubit of the source that it measures, and in which basis: X, Y or Z."""
    values: tuple[float, ...] | None = None
    """The source's parameters, if they were all bound into the circuit."""
    reordered: bool = False
    """Whether a row of the circuit's values means something else than that row does to the source."""
    error: float = 0.0
    """How far the circuit may be from that form of the source: in the norm of their states, or in their outcomes."""


def _unseen(request: Request, pub: Pub, default: Callable[[str], float]) -> float:
    """A difference this large moves the mean of a Pauli word by at most its standard error. An exact value admits none.

    It rests on the operator's word, which buys nothing: the proved difference is added to each result's interval.
    """
    if request.backend.kind != "ideal":
        return MAX_ROUNDING
    if request.primitive == "sampler" and pub.shots:
        precision = pub.shots**-0.5
    else:
        precision = default(request.options) if pub.precision is None else pub.precision
    return min(MAX_ROUNDING, precision / 2) if precision > 0 else 0.0


def uses_of(jobs: Iterable[tuple[str, Request, Sequence[Floats]]], read: Callable[[str], bytes]) -> list[Use]:
    """The distinct circuits of some jobs, so that each is proved once however many jobs ran it."""
    first: dict[tuple[str, bool], tuple[str, Layout | None]] = {}
    rows: defaultdict[tuple[str, bool], list[Floats]] = defaultdict(list)
    observed: defaultdict[tuple[str, bool], set[str]] = defaultdict(set)
    rounding: dict[tuple[str, bool], float] = {}
    default = cache(lambda digest: default_precision(decode(read(digest), dict[str, Any], "A file of options")))
    for name, request, arrays in jobs:
        for pub, values in zip(request.pubs, arrays, strict=True):
            first.setdefault(key := (pub.circuit, request.primitive == "estimator"), (name, pub.layout))
            rounding[key] = min(rounding.get(key, MAX_ROUNDING), _unseen(request, pub, default))
            if pub.observables:
                observed[key].add(pub.observables)
            if pub.parameters:
                rows[key].append(values.reshape(-1, pub.parameters))
    if any(len({array.shape[1] for array in arrays}) > 1 for arrays in rows.values()):
        raise InputError("One circuit is given different numbers of parameters.")
    return [
        Use(
            name,
            key[0],
            np.concatenate(rows[key]) if key in rows else None,
            frozenset(observed[key]),
            layout,
            rounding[key],
        )
        for key, (name, layout) in first.items()
    ]
