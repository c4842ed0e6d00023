"""Whether finite-shot counts fit a kernel: Proposition 7(iii), under the conformal family rule.

No one statistic sees every fault, so there are four, each large when alarmed. An ideal backend's null is
simulated; a noisy one's comes from repeated honest estimates.

- The weighted sum of K-hat - K sees a kernel scaled as a whole.
- A high deviance sees a change that moves many entries, and a low one counts that were not sampled.
- The largest deviance of one entry sees a few edited entries.

In a symmetric matrix of counts, each pair of rows counts once. The simulation is seeded from the counts, so a
verdict repeats. It stops once the counts are plainly usual, so large p-values are coarse. Several noiseless
estimates are tested one by one, and all together.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenance.errors import InputError
from provenance.format.arrays import Floats, array_digest
from verifier.statistics.conformal import conformal_p

Counts = NDArray[np.int64]

SENSORS = {
    "scale": "the kernel is scaled as a whole",
    "spread": "the counts stray further than shot noise explains",
    "calm": "the counts lie closer than shot noise allows",
    "entry": "one entry is far off",
}
MIN_REPEATS = 19
MAX_SHOTS = 2**31 - 1

FIRST_DRAWS = 49
MIN_DRAWS = 999
MAX_DRAWS = 400_000
MAX_BINOMIALS = 4 * 10**8
ENOUGH = 3 * len(SENSORS)
"""With this many draws as extreme as the counts, more draws would not make them rare."""
NEGLIGIBLE = 1e-12
ROUNDING = 1e-12


@dataclass(frozen=True)
class ShotCheck:
    p_value: float
    level: float
    """The level asked for, or a larger one where the null has too few draws to fire at that."""
    sensor: str
    """The most extreme of `SENSORS`."""
    draws: int

    @property
    def fits(self) -> bool:
        return self.p_value > self.level


def check_shots(zero_counts: ArrayLike, shots: ArrayLike, expected: ArrayLike, *, level: float = 0.001) -> ShotCheck:
    """Test counts of the all-zero outcome against independent binomials with the probabilities `expected`.

    `shots` is one number or one for each count. Where all three are symmetric matrices, each pair of rows was
    measured once, and counts once. The null is seeded from the arguments. It grows until the counts are plainly
    usual or `level` is resolved, so p-values well above `level` are coarse.
    """
    counts, trials = _counts(zero_counts, shots, level)
    chances = np.asarray(expected, float)
    if chances.shape != np.shape(zero_counts) or not (np.abs(chances - 0.5) <= 0.5 + 1e-9).all():
        raise InputError(f"Expected probabilities from 0 to 1, in the counts' shape {np.shape(zero_counts)}.")
    if _mirrored(counts, trials, chances):
        upper = np.triu(np.ones(chances.shape, bool)).ravel()
        counts, trials, chances = counts[upper], trials[upper], chances.ravel()[upper]
    # Another BLAS moves the last bits of a kernel, which must not move the seed or the draws.
    chances = np.clip(chances.ravel().round(12), ROUNDING, 1 - ROUNDING)
    sensors = _Sensors(trials, chances)
    audited = sensors(counts[None])[0]
    # Chernoff's bound on the worst entry spares the simulation where it would only confirm the obvious.
    if (bound := 2 * counts.size * math.exp(-audited[-1])) < min(NEGLIGIBLE, level):
        return ShotCheck(bound, level, "entry", 0)

    most = max(MIN_DRAWS, min(math.ceil(2 * len(SENSORS) / level), MAX_DRAWS, MAX_BINOMIALS // counts.size))
    random = np.random.default_rng(int(array_digest([counts, trials]), 16))
    null, wanted = np.empty((0, len(SENSORS))), FIRST_DRAWS
    while True:
        null = np.concatenate([null, sensors.simulate(random, wanted - len(null))])
        result = _judge(null, audited, level)
        # Stopping early only ever accepts, so the level of the last round holds.
        if wanted == most or result.p_value > max(ENOUGH / (wanted + 1), 4 * level):
            return ShotCheck(result.p_value, max(level, len(SENSORS) / (most + 1)), result.sensor, wanted)
        wanted = min(most, 2 * wanted + 1)


def check_repeats(zero_counts: ArrayLike, shots: ArrayLike, repeats: ArrayLike, *, level: float = 0.001) -> ShotCheck:
    """Test counts against honest `repeats` of the same estimate, of shape (n, *counts.shape), on a noisy device.

    Each estimate is scored against the mean of all, the audited one included, which keeps them exchangeable.
    """
    counts, trials = _counts(zero_counts, shots, level)
    honest = np.asarray(repeats)
    if honest.shape[1:] != np.shape(zero_counts) or len(honest) < MIN_REPEATS:
        raise InputError(f"Expected at least {MIN_REPEATS} repeats of the counts; found the shape {honest.shape}.")
    estimates = np.stack([*(_counts(repeat, shots, level)[0] for repeat in honest), counts])
    sensors = _Sensors(trials, np.clip(estimates.mean(axis=0) / trials, ROUNDING, 1 - ROUNDING))
    values = np.concatenate([sensors(estimate[None]) for estimate in estimates])
    return _judge(values[:-1], values[-1], level)


def _counts(zero_counts: ArrayLike, shots: ArrayLike, level: float) -> tuple[Counts, Counts]:
    if not 0 < level < 1:
        raise InputError(f"The level is a chance between 0 and 1; found {level}.")
    counts, trials = np.asarray(zero_counts, float), np.asarray(shots, float)
    if not counts.size or trials.shape not in ((), counts.shape):
        raise InputError(f"Expected counts, and shots of their shape; found {counts.shape} and {trials.shape}.")
    whole = (counts == counts.round()) & (trials == trials.round())
    if not (whole & (counts >= 0) & (counts <= trials) & (trials >= 1) & (trials <= MAX_SHOTS)).all():
        raise InputError("Each count must be a whole number from 0 to its shots, and the shots at least 1.")
    return counts.astype(np.int64).ravel(), np.broadcast_to(trials, counts.shape).astype(np.int64).ravel()


def _mirrored(counts: Counts, trials: Counts, chances: Floats) -> bool:
    """Taken as independent, the two halves of a symmetric kernel would hold honest counts too often."""
    shape = chances.shape
    return (
        len(shape) == 2
        and shape[0] == shape[1]
        and all(np.abs(part.reshape(shape) - part.reshape(shape).T).max() <= 1e-9 for part in (counts, trials, chances))
    )


def _judge(null: Floats, audited: Floats, level: float) -> ShotCheck:
    # The top draw of each sensor ties with the audited one, so no smaller p-value can be counted on.
    finest = len(SENSORS) / (len(null) + 1)
    sensor = list(SENSORS)[int((null < audited).sum(axis=0).argmax())]
    return ShotCheck(conformal_p(null, audited), max(level, finest), sensor, len(null))


class _Sensors:
    """The values of `SENSORS`, in their order, for rows of counts."""

    def __init__(self, trials: Counts, chances: Floats) -> None:
        self._trials, self._chances = trials, chances
        self._weights = 1 / (1 - chances + 1 / trials)  # the score for K times a constant
        self._odds = np.log(chances) - np.log1p(-chances)
        self._base = _x_log_x(trials) + trials * np.log1p(-chances)
        self._table = None
        if trials.min() == trials.max() < 2**16:
            hits = np.arange(trials[0] + 1)
            self._table = _x_log_x(hits) + _x_log_x(hits[::-1])

    def __call__(self, counts: Counts) -> Floats:
        entropy = _x_log_x(counts) + _x_log_x(self._trials - counts) if self._table is None else self._table[counts]
        surprise = entropy - counts * self._odds - self._base  # shots x KL(estimate, expected)
        scale = np.abs(((counts - self._trials * self._chances) * self._weights).sum(axis=1))
        total = surprise.sum(axis=1)
        return np.stack([scale, total, -total, surprise.max(axis=1)], axis=1)

    def simulate(self, random: np.random.Generator, draws: int) -> Floats:
        step = max(1, 2**18 // len(self._trials), min(25, 2**22 // len(self._trials)))
        values = []
        for start in range(0, draws, step):
            # Drawing each entry's binomials in a row lets NumPy set its sampler up once for them.
            shape = len(self._trials), min(step, draws - start)
            values.append(self(random.binomial(self._trials[:, None], self._chances[:, None], shape).T.copy()))
        return np.concatenate(values)


def _x_log_x(values: Counts) -> Floats:
    product: Floats = np.log(np.maximum(values, 1), dtype=float) * values
    return product
