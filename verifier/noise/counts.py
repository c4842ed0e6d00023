"""Whether one row of shots fits its circuit on a noisy device.

Each test is of how often an event happened, so Chernoff's bound keeps the level for any number of shots. The events
are: all bits 0, the likely outcomes, the likeliest, each bit being 1, and two bits differing.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.format.arrays import Floats
from verifier.noise.bands import LEAST_SHOWN, SHALLOW, SLACK, SLIGHT, Slack, edges, lost
from verifier.noise.expected import Noise

Bits = NDArray[np.uint8]
WHOLE = ("the share of all-zero shots", "the share of likely outcomes", "the share of the likeliest outcomes")
LIKELIEST = 2
CLEANER = 10
"""A device may make this many times fewer faults than its best parts promise."""
EVIDENCE = math.log(2 / 0.001)
"""Evidence of a circuit is what junk shows less than once in a thousand times."""
FLOOR = 1e-12


class Events(NamedTuple):
    """What to expect of one row. Each array has one entry for each event."""

    bits: tuple[int, ...]
    """The classical bits, in the order of an outcome's."""
    pairs: NDArray[np.intp]
    """Positions in `bits`. A position paired with itself stands for that bit alone."""
    sets: Sequence[NDArray[np.bool_]]
    """By outcome, whether it belongs to each event in WHOLE. There are none if the distribution is out of reach."""
    ideal: Floats
    error: Floats
    junk: Floats
    budgets: Floats
    """As needed, as run and as stated: three rows."""
    ceilings: Floats
    """For each budget, the most that each event in WHOLE can be expected."""

    def tally(self, shots: Bits) -> Floats:
        """How many of the shots, by shot and classical bit, had each event."""
        ones = shots[:, self.bits].astype(np.float32 if len(shots) < 2**24 else float)
        both, (first, second) = (ones.T @ ones).astype(float), self.pairs
        differing: Floats = np.where(
            first == second, both[first, first], both[first, first] + both[second, second] - 2 * both[first, second]
        )
        if not self.sets:
            return differing
        outcomes = (ones @ 2.0 ** np.arange(len(self.bits))).astype(np.intp)
        return np.concatenate([[np.count_nonzero(members[outcomes]) for members in self.sets], differing])

    def name(self, event: int) -> str:
        if event < len(self.sets):
            return WHOLE[event]
        first, second = (self.bits[at] for at in self.pairs[:, event - len(self.sets)])
        return f"how often bit {first} is 1" if first == second else f"how often bits {first} and {second} differ"

    def bands(self, slack: Slack = SLACK) -> tuple[Floats, Floats]:
        """By budget and event, before shot noise."""
        share, whole = lost(self.budgets, slack.faults), len(self.sets)
        spread = np.sqrt(self.junk * (1 - self.junk))
        # Coherent errors can take one bit or pair anywhere, so only their number is bounded.
        share[:, whole:] = -np.expm1(-slack.faults * self.budgets[:, whole:])
        worst, bias = self.ideal + share * (self.junk - self.ideal), share * slack.bias * spread
        low, high = np.minimum(self.ideal, worst - bias), np.maximum(self.ideal, worst + bias)
        if whole:
            least, most = edges(self.ideal[:whole], self.junk[:whole], spread[:whole], share[:, :whole])
            high[:, :whole] = self.ceilings + (most - self.ideal[:whole]) * (np.arange(whole) > 0)
            shallow = self.budgets[:, :whole] <= SHALLOW
            low[:, :whole] = np.minimum(np.where(shallow, least, low[:, :whole]), high[:, :whole])
        return np.clip(low - self.error, 0, 1), np.clip(high + self.error, 0, 1)


def from_distribution(probabilities: Floats, bits: Sequence[int], error: float, noise: Noise) -> Events:
    width, qubits = len(bits), [noise.circuit.measured[bit] for bit in bits]
    uniform = (1 + 1e-6) / len(probabilities)
    # Half of the ideal shots are about as likely as the second threshold, or more so.
    sets = [probabilities > uniform, probabilities > max(uniform, 0.5 * float(probabilities @ probabilities))]
    ideal, junk = [float(probabilities @ each) for each in sets], [np.count_nonzero(each) / len(each) for each in sets]
    zeros = np.zeros(len(probabilities), bool)
    zeros[0] = True
    pairs = _all_pairs(width)
    parity = _parities(probabilities, width)[pairs[0], pairs[1]]
    budgets = (noise.needed, noise.ran, noise.stated)
    near = {id(each): each for each in budgets}
    near_zeros = {key: _near_zeros(probabilities, *each.parts(qubits)) for key, each in near.items()}
    cleanest = [1.0, _cleanest(probabilities, sets[1], ideal[1], junk[1], qubits, noise)]
    whole = np.array([[each.of(qubits, flips=1)] * len(WHOLE) for each in budgets])
    return Events(
        tuple(bits),
        pairs,
        [zeros, *sets],
        np.concatenate([[probabilities[0]], ideal, (1 - parity) / 2]),
        np.array(error),
        np.concatenate([[1 / len(probabilities)], junk, np.full(len(parity), 0.5)]),
        np.hstack([whole, _pair_budgets(pairs, qubits, noise)]),
        np.array([[near_zeros[id(each)], *cleanest] for each in budgets]),
    )


def from_parities(values: Floats, error: Floats, bits: Sequence[int], pairs: NDArray[np.intp], noise: Noise) -> Events:
    """For a circuit too wide for its distribution. `values` are of Z on each of `pairs`."""
    budgets = _pair_budgets(pairs, [noise.circuit.measured[bit] for bit in bits], noise)
    return Events(
        tuple(bits), pairs, [], (1 - values) / 2, error / 2, np.full(len(values), 0.5), budgets, np.empty((3, 0))
    )


class Judged(NamedTuple):
    fits: bool
    """Within the band of the gates that the circuit needs."""
    misfit: bool
    """Outside even the band of all that ran."""
    power: bool
    """Whether junk would have failed: it lies outside the band, or the shots show what junk would not."""
    blank: bool
    """Whether it is the ideal counts, and not the noise, that leave little to tell from junk."""
    strays: bool
    """Whether a share of whole outcomes is past the ideal or past junk, by more than a slight bias."""
    weak: tuple[float, float]
    """Of the event with the most signal, as `vanished` takes it."""
    event: int
    """The one that fits worst or else, of the first two kinds if it can, the one that junk would fail worst."""
    low: Floats
    high: Floats
    limit: Floats
    """The most `surprise` that shot noise explains."""


def judge(events: Events, seen: Floats, shots: int, level: float, slack: Slack = SLACK) -> Judged:
    low, high = events.bands(slack)
    # The few events of whole outcomes tell the most, so they get half of the level.
    limit = np.full(len(seen), math.log(4 * len(seen) / level) / shots)
    limit[: len(events.sets)] = math.log(4 * len(WHOLE) / level) / shots
    off = surprise(seen / shots, low[:2], high[:2]) / limit
    # Junk is given two standard errors of luck, so that it would fail nearly always.
    luck = 2 * np.sqrt(events.junk * (1 - events.junk) / shots)
    lucky = events.junk + np.clip(np.clip(events.junk, low[2], high[2]) - events.junk, -luck, luck)
    strength = surprise(lucky, low.min(axis=0), high.max(axis=0)) / limit
    shown, blank = _evidence(events, seen / shots, shots)
    fits, power = bool(off[0].max() <= 1), shown or bool(strength.max() > 1)
    telling = next(
        (at for at in range(len(events.sets)) if strength[at] > 1), LIKELIEST if shown else strength.argmax()
    )
    event = off[0].argmax() if not fits else telling if power else np.abs(events.ideal - events.junk).argmax()
    whole, slight = slice(len(events.sets)), SLIGHT + events.error.max()
    least, most = np.sort([events.ideal[whole], events.junk[whole]], axis=0)
    past = surprise(seen[whole] / shots, least - slight, most + slight) / limit[whole]
    strays, signal = bool((past > 1).any()), events.ideal - events.junk
    event = past.argmax() if fits and strays else event
    at = np.abs(signal).argmax()
    scale = 2 * math.sqrt(shots) * (abs(signal[at]) > slight)
    weak = scale * (seen[at] / shots - events.junk[at]), scale * signal[at]
    misfit = not (fits or off[1].max() <= 1)
    return Judged(fits, misfit, power, blank, strays, weak, int(event), low[0], high[0], limit)


def _evidence(events: Events, shares: Floats, shots: int) -> tuple[bool, bool]:
    """Whether the shots favour the likely outcomes as junk would not, and whether honest ones might fail to.

    This gives power where the band is too wide to exclude junk.
    """
    needed, _, stated = events.budgets[:, LIKELIEST if events.sets else 0]
    if stated > 2 * needed:
        return False, False
    if not events.sets:
        return False, True
    likely = slice(1, len(WHOLE))
    junk, signal = events.junk[likely], events.ideal[likely] - events.junk[likely]
    kept = (shares[likely] - junk >= LEAST_SHOWN * signal).all() and signal.min() > 0
    # Nor are shots evidence of a deep circuit if they are far better than the device could give.
    kept &= needed <= SHALLOW or (shares[likely] - junk <= math.exp(-needed / 5) * signal).all()
    shown = kept and shots * surprise(shares[likely], junk, junk).max() > EVIDENCE
    honest = shots * surprise(junk + math.exp(-needed) * signal, junk, junk).max()
    return bool(shown), bool(needed <= SHALLOW and honest < 4 * EVIDENCE)


def surprise(share: Floats, low: Floats, high: Floats) -> Floats:
    """The divergence of a share from the nearest probability in its band: -log of Chernoff's bound, for each shot."""
    q, p = np.clip(share, FLOOR, 1 - FLOOR), np.clip(np.clip(share, low, high), FLOOR, 1 - FLOOR)
    divergence: Floats = q * np.log(q / p) + (1 - q) * np.log((1 - q) / (1 - p))
    return divergence


def with_shot_noise(low: Floats, high: Floats, limit: Floats) -> tuple[Floats, Floats]:
    """The shares whose `surprise` is at most `limit`, by bisection."""
    inside = np.array([low, high])
    outside = np.array([np.zeros_like(low), np.ones_like(high)])
    for _ in range(30):
        middle = (inside + outside) / 2
        passes = surprise(middle, low, high) <= limit
        inside, outside = np.where(passes, middle, inside), np.where(passes, outside, middle)
    return inside[0].round(8), inside[1].round(8)


@cache
def _all_pairs(width: int) -> NDArray[np.intp]:
    return np.array(np.triu_indices(width))


@cache
def _signs(width: int) -> Floats:
    return 1.0 - 2 * (np.arange(1 << width)[:, None] >> np.arange(width) & 1)


def _parities(probabilities: Floats, width: int) -> Floats:
    """ZZ of each two bits above the diagonal, and Z of each bit on it."""
    half = width // 2
    low, high = _signs(half), _signs(width - half)
    table = probabilities.reshape(len(high), len(low))
    of_low, of_high = table.sum(axis=0), table.sum(axis=1)
    found = np.zeros((width, width))
    found[:half, :half], found[half:, half:] = low.T * of_low @ low, high.T * of_high @ high
    found[:half, half:] = (high.T @ table @ low).T
    np.fill_diagonal(found, np.concatenate([of_low @ low, of_high @ high]))
    return found


def _pair_budgets(pairs: NDArray[np.intp], qubits: Sequence[int], noise: Noise) -> Floats:
    (first, second), rows = pairs, []
    for budget in (noise.needed, noise.ran, noise.stated):
        gates, readout = (part[first] + part[second] * (first != second) for part in budget.parts(qubits))
        rows.append(np.minimum(gates, budget.total) + 2 * readout)
    return np.array(rows)


def _near_zeros(probabilities: Floats, gates: Floats, readout: Floats) -> float:
    """The most that all zeros can be expected: its own chance, and that of each other outcome losing all its ones."""
    faults = gates / 2 + 2 * readout
    # Any one qubit may be as bad as the slack allows, but only a few can be at once.
    one = (probabilities[1 << np.arange(len(faults))] * -np.expm1(-SLACK.faults * faults)).max()
    # One early fault can spread, and turn a dominant outcome into all zeros at a stroke.
    top = 1 + int(probabilities[1:].argmax())
    ones = (top >> np.arange(len(faults)) & 1) > 0
    spread = probabilities[top] ** 2 * -math.expm1(-SLACK.faults * gates[ones].max() / 2) * (ones.sum() > 1)
    for flip in -np.expm1(-max(1, SLACK.faults * min(1, 3 / len(faults))) * faults)[::-1]:
        half = len(probabilities) // 2
        probabilities = probabilities[:half] + flip * probabilities[half:]
    return float(probabilities[0] + one * (len(faults) > 3) + spread)


def _cleanest(
    probabilities: Floats, members: NDArray[np.bool_], ideal: float, junk: float, qubits: Sequence[int], noise: Noise
) -> float:
    """The most that the likeliest outcomes can be expected, since no device is noiseless."""
    inside, device = np.flatnonzero(members), noise.needed.device
    if ideal <= junk or noise.confirmed:
        return 1.0
    neighbours = inside ^ 1 << np.arange(len(qubits))[:, None]
    chances = probabilities[neighbours]
    # Readout turns ones into zeros more often than the reverse, which can bring shots in.
    gain = 2 * (chances * (neighbours > inside) * ~members[neighbours]).sum(axis=1) @ noise.needed.parts(qubits)[1]
    losses = ideal - chances.sum(axis=1)
    typical = noise.circuit.gates * device.gate.typical
    gates = min(float(losses @ noise.needed.parts(qubits)[0]) / 2 / (ideal - junk), typical)
    readout = float(losses @ [device.readout.best(qubit) for qubit in qubits]) / (ideal - junk)
    return float(gain) + junk + (ideal - junk) * math.exp(-(gates + readout) / CLEANER)
