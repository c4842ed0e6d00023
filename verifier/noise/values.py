"""The bands of an estimator's observables. Each term is damped by the faults that reach its own qubits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from provenance.circuits.answers import Bounded
from provenance.format.arrays import Floats
from provenance.jobs.records import Observables
from verifier.noise.bands import ROUNDING, SLIGHT, VALUE_BIAS, can_show, lost
from verifier.noise.expected import Noise


class Sums(NamedTuple):
    """By row and observable. The edges have a first axis for the budgets: as needed, as run and as stated."""

    ideal: Floats
    low: Floats
    high: Floats
    deviation: Floats
    """The most that one shot's standard deviation can be, which is half of the observable's range at most."""
    error: Floats
    """Of the ideal value."""
    junk: Floats
    """By observable, like the next."""
    luck: Floats
    """How far the ideal values' errors can move junk. It is infinite where the device could show no signal."""


def sum_edges(
    observables: Observables, terms: Sequence[tuple[str, tuple[int, ...]]], ideal: Bounded, noise: Noise
) -> Sums:
    """`ideal` has the value of each of `terms`, which are the distinct ones of all the observables."""
    from scipy.sparse import csr_array

    place = {term: at for at, term in enumerate(terms)}
    entries = [(w, place[a, tuple(on)], k) for k, each in enumerate(observables.terms) for a, on, w in each]
    weight, term, column = zip(*entries, strict=True)
    weights = csr_array((weight, (term, column)), shape=(len(terms), len(observables.terms)))
    # On the maximally mixed state, a Pauli has mean 0 and square 1, and a projector has 1/2 for both.
    squares = np.array([0.5 ** sum(letter not in "XYZ" for letter in letters) for letters, _ in terms])
    junk = squares * [not set(letters) & set("XYZ") for letters, _ in terms]
    spread, moving = np.sqrt(squares - junk**2), np.array([float(bool(on)) for _, on in terms])
    centre, error = ideal.value @ weights, (ideal.error + ROUNDING) @ abs(weights)
    deviation = np.broadcast_to(moving @ abs(weights), centre.shape)
    low, high = [], []
    for budget in (noise.needed, noise.ran, noise.stated):
        share = lost([budget.of(on) for _, on in terms])
        # Terms of opposite sign decay at different rates, so the mean need not move straight towards junk.
        decay, each = (share * (junk - ideal.value)) @ weights, VALUE_BIAS * share * spread
        bias = np.maximum(np.sqrt(each**2 @ weights**2), each @ abs(weights) / 2)
        shift = np.maximum(0, bias - np.abs(decay)) + error
        # The terms that pull the other way may be the ones that decay.
        opposed = (np.abs(share * (junk - ideal.value)) @ abs(weights) - np.abs(decay)) / 2
        lean = np.minimum(opposed, 2 * SLIGHT * deviation) + error
        low.append(centre + np.minimum(np.minimum(0, decay) - shift, -lean))
        high.append(centre + np.maximum(np.maximum(0, decay) + shift, lean))
    faults = {on: (noise.needed.of(on), noise.stated.of(on)) for _, on in terms}
    deep = np.array([float(not can_show(*faults[on])) for _, on in terms]) @ abs(weights)
    luck = np.where(deep > moving @ abs(weights) / 2, np.inf, error.max(axis=0))
    return Sums(centre, np.array(low), np.array(high), deviation, error, junk @ weights, luck)
