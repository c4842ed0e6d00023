"""Sensors: functions from a view to one reading a batch, which is large when the batch is unusual.

- `feature_jsd` (I_X; both profiles): Jensen-Shannon divergence (JSD) of each column's histogram, averaged.
- `mmd` (I_X; both profiles): maximum mean discrepancy under an RBF kernel.
- `ks_rate` (I_X; both profiles): share of columns that the Kolmogorov-Smirnov test rejects.
- `score_jsd` (I_XF; both profiles): JSD of the scores, if there are any.
- `prediction_shift`, `label_shift` (I_XF, I_Ym; both profiles): total variation of the class shares.
- `confusion_l1` (M; both profiles): L1 distance between normalised confusion matrices.
- `prediction_jsd`, `label_jsd`, `confusion_jsd` (the same views; paper profile): JSD of the same shares.
- `novelty` (I_X; default profile): each row's distance to the nearest clean row, against the spacing of clean rows
  there.
- `confusion_residual` (I_XFM; default profile): distance of M from what a forest, fitted to clean rows, expects of
  these rows.
- `label_surprise` (I_XFY; default profile): likelihood ratio, under that forest, that some labels were changed.

The paper's ten compare the batch with one clean reference batch. `novelty` is aimed at the attacker who keeps each
column's clusters; like `ks_rate`, it can hold harmless changes such as rounding.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from policies.regimes import I_M, I_X, I_XF, I_XFM, I_XFY, I_YM, REGIMES, Regime, regime_name
from provenance.errors import InputError, LimitError
from provenance.format.arrays import Floats
from verifier.audit import distances, forest
from verifier.audit.batch import Batch
from verifier.audit.views import Integers, View, look, tally


@dataclass(frozen=True)
class Baseline:
    """What sensors compare with. It is fixed before any batch is seen, from rows that no draw contains."""

    reference: View
    """One clean batch: the paper's E."""
    known: Floats
    """The features of clean rows."""
    trees: list[forest.Tree]


Measure: TypeAlias = Callable[[Baseline, View], Floats]


@dataclass(frozen=True)
class Sensor:
    """A named measure of how unusual a batch is."""

    name: str
    regime: Regime
    """All that it is shown."""
    measure: Measure


def sensor(name: str, regime: str) -> Callable[[Callable[[View, View], float]], Sensor]:
    """Decorate a function to make it a sensor.

    It gets the reference batch and one other, as `regime` shows them, and returns a number.
    """

    def make(function: Callable[[View, View], float]) -> Sensor:
        def measure(baseline: Baseline, batches: View) -> Floats:
            return np.array([function(baseline.reference, batches[index]) for index in range(len(batches))], float)

        return Sensor(name, REGIMES[regime_name(regime)] & I_XFY, measure)

    return make


SENSORS: dict[str, Sensor] = {}


def _built_in(regime: Regime) -> Callable[[Measure], Sensor]:
    return lambda measure: SENSORS.setdefault(measure.__name__, Sensor(measure.__name__, regime, measure))


@_built_in(I_X)
def feature_jsd(baseline: Baseline, batches: View) -> Floats:
    columns = zip(baseline.reference.features.T, batches.features.T, strict=True)
    return _mean(distances.histogram_jsd(clean, values[batches.members]) for clean, values in columns)


@_built_in(I_X)
def mmd(baseline: Baseline, batches: View) -> Floats:
    return distances.mmd(baseline.reference.features, batches.features, batches.members)


@_built_in(I_X)
def ks_rate(baseline: Baseline, batches: View) -> Floats:
    columns = zip(baseline.reference.features.T, batches.features.T, strict=True)
    return _mean(distances.ks_rejects(clean, values, batches.members).astype(float) for clean, values in columns)


@_built_in(I_XF)
def score_jsd(baseline: Baseline, batches: View) -> Floats:
    return distances.histogram_jsd(baseline.reference.scores, batches.scores[batches.members])


@_built_in(I_XF)
def prediction_shift(baseline: Baseline, batches: View) -> Floats:
    return _moved(*_predicted(baseline.reference, batches)) / 2


@_built_in(I_XF)
def prediction_jsd(baseline: Baseline, batches: View) -> Floats:
    return distances.jsd(*_predicted(baseline.reference, batches))


@_built_in(I_YM)
def label_shift(baseline: Baseline, batches: View) -> Floats:
    return _moved(baseline.reference.counts, batches.counts) / 2


@_built_in(I_YM)
def label_jsd(baseline: Baseline, batches: View) -> Floats:
    return distances.jsd(baseline.reference.counts, batches.counts)


@_built_in(I_M)
def confusion_l1(baseline: Baseline, batches: View) -> Floats:
    return _moved(*(each.confusion.reshape(len(each), -1) for each in (baseline.reference, batches)))


@_built_in(I_M)
def confusion_jsd(baseline: Baseline, batches: View) -> Floats:
    return distances.jsd(*(each.confusion.reshape(len(each), -1) for each in (baseline.reference, batches)))


PAPER = tuple(SENSORS)


@_built_in(I_X)
def novelty(baseline: Baseline, batches: View) -> Floats:
    """How far rows lie from known ones, against how far those lie from each other.

    An attacker who keeps each column's clusters still tears a row's entries apart, and this looks at whole rows.
    """
    spread = baseline.known.std(axis=0)
    unit = np.where(spread > 1e-12 * np.abs(baseline.known).max(axis=0), spread, 1.0)
    known = baseline.known / unit
    distance, closest = distances.nearest(batches.features / unit, known)
    strangeness = np.log1p(distance / (distances.spacing(known, 3)[closest] + 1e-3))
    return _over_rows(strangeness, batches)


@_built_in(I_XFM)
def confusion_residual(baseline: Baseline, batches: View) -> Floats:
    """How far M lies from the M that these very rows should give. It needs no item's label."""
    width = batches.counts.shape[1]
    chances = _chances(baseline, batches)
    readings = np.empty(len(batches))
    for index, own in enumerate(batches.members):
        predicted, chance = np.eye(width)[batches.predictions[own]], chances[own]
        residual = batches.confusion[index] - chance.T @ predicted
        variance = (chance * (1 - chance)).T @ predicted
        # With many classes, the cells alone would drown a change of accuracy.
        accuracy = residual.trace() ** 2 / (variance.trace() + 0.25)
        readings[index] = (residual**2 / (variance + 0.25)).sum() / (width - 1) + accuracy / 2
    return readings


@_built_in(I_XFY)
def label_surprise(baseline: Baseline, batches: View) -> Floats:
    """The log-likelihood ratio, under the forest, that one label in twenty was changed at random rather than none."""
    chances = _chances(baseline, batches)
    own = chances[np.arange(len(chances)), batches.labels]
    return _over_rows(np.log(0.95 + 0.05 * (1 - own) / (own * max(1, chances.shape[1] - 2))), batches)


FORESTED = (confusion_residual, label_surprise)

PROFILES = {
    # Three of the ten nearly repeat a neighbour, and every sensor takes a share of the level.
    "default": tuple(name for name in SENSORS if name not in ("prediction_jsd", "label_jsd", "confusion_jsd")),
    "paper": PAPER,
}


def read(sensors: Sequence[Sensor], baseline: Baseline, rows: Batch, members: Integers, classes: int) -> Floats:
    """(batches, sensors): each sensor's readings of the batches that `members` picks from numbered rows."""
    views = {regime: look(rows, members, regime, classes) for regime in {each.regime for each in sensors}}
    readings = np.empty((len(members), len(sensors)))
    for column, each in zip(readings.T, sensors, strict=True):
        with np.errstate(all="ignore"):
            column[:] = each.measure(baseline, views[each.regime])
        if not np.isfinite(column).all():
            raise LimitError(f"The sensor {each.name} has no finite reading of these rows. Are some values huge?")
    return readings


def resolve(names: Iterable[str], own: Iterable[Sensor] = ()) -> list[Sensor]:
    available = {each.name: each for each in own}
    for name, each in available.items():
        if SENSORS.get(name, each) is not each:
            raise InputError(f"{name} is the name of a built-in sensor. Give yours another.")
    try:
        return [(SENSORS | available)[name] for name in names]
    except KeyError as error:
        raise InputError(f"The sensor {error} is not built in. Pass it to `Auditor` as one of `sensors`.") from None


def _mean(columns: Iterable[Floats]) -> Floats:
    mean: Floats = np.column_stack(list(columns)).mean(axis=1)
    return mean


def _over_rows(values: Floats, batches: View) -> Floats:
    mean: Floats = values[batches.members].mean(axis=1)
    return mean


def _moved(clean: Integers, counts: Integers) -> Floats:
    """The L1 distance between shares."""
    distance: Floats = np.abs(counts - clean).sum(axis=1) / clean.sum()
    return distance


def _predicted(*views: View) -> list[Integers]:
    width = 1 + max(int(each.predictions.max()) for each in views)
    return [tally(each.predictions[each.members], width) for each in views]


def _chances(baseline: Baseline, batches: View) -> Floats:
    inputs = forest.inputs_of(batches.features, batches.predictions, batches.scores)
    return forest.chances(baseline.trees, inputs, batches.counts.shape[1])
