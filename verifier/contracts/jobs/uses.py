"""A circuit as some jobs used it, and what is proved of it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.format.qubit_layout import Layout
from provenance.jobs import Request

if TYPE_CHECKING:
    pass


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


def uses_of(jobs: Iterable[tuple[str, Request, Sequence[Floats]]]) -> list[Use]:
    """The distinct circuits of some jobs, so that each is proved once however many jobs ran it."""
    first: dict[tuple[str, bool], tuple[str, Layout | None]] = {}
    rows: defaultdict[tuple[str, bool], list[Floats]] = defaultdict(list)
    observed: defaultdict[tuple[str, bool], set[str]] = defaultdict(set)
    for name, request, arrays in jobs:
        for pub, values in zip(request.pubs, arrays, strict=True):
            first.setdefault(key := (pub.circuit, request.primitive == "estimator"), (name, pub.layout))
            if pub.observables:
                observed[key].add(pub.observables)
            if pub.parameters:
                rows[key].append(values.reshape(-1, pub.parameters))
    if any(len({array.shape[1] for array in arrays}) > 1 for arrays in rows.values()):
        raise InputError("One circuit is given different numbers of parameters.")
    return [
        Use(name, key[0], np.concatenate(rows[key]) if key in rows else None, frozenset(observed[key]), layout)
        for key, (name, layout) in first.items()
    ]
