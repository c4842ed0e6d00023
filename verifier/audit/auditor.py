"""An auditor with a calibration: batches go in, readings and outcomes come out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import RandomState

from policies.regimes import I_M, I_XFY, REGIMES, Regime, regime_name
from policies.responses import RESPONSES, response_name
from provenance.errors import InputError
from provenance.files import StrPath, read_file
from provenance.metrics import Confusion
from verifier.audit import findings, forest
from verifier.audit.batch import Batch
from verifier.audit.calibration import baseline_of, draw
from verifier.audit.exact import compare
from verifier.audit.records import Binding, Calibration, open_calibration
from verifier.audit.rules import Readings
from verifier.audit.sensors import Sensor, read, resolve
from verifier.audit.views import in_order, numbered, row_keys, tally
from verifier.trust import Trusted, principals
from verifier.verdict import BlindRegion, Outcome, Verdict, decide


class MisfitError(InputError):
    """A calibration says nothing about this batch."""


class Auditor:
    """Audits batches that come from the model and preprocessing in `binding`, with the calibration's sensors.

    `sensors` are your own, where the calibration was made with some.
    """

    def __init__(self, calibration: Calibration, binding: Binding | None = None, sensors: Iterable[Sensor] = ()):
        require_binding(calibration.binding, binding or Binding())
        self.calibration = calibration
        self.sensors = resolve(calibration.sensors, sensors)
        self._reference = calibration.reference.batch()
        self._baseline = baseline_of(self._reference, calibration.known, calibration.trees, len(calibration.classes))
        self._pool = calibration.pool.batch() if calibration.pool and calibration.design == "pooled" else None

    @classmethod
    def load(
        cls, path: StrPath, trust: Trusted, binding: Binding | None = None, sensors: Iterable[Sensor] = ()
    ) -> "Auditor":
        """From a calibration that one of the public keys in `trust` has signed."""
        return cls(
            open_calibration(read_file(path), principals(trust), f"The calibration {path}").content, binding, sensors
        )

    def audit(
        self, batch: Batch, regime: str = "joint", response: str = "P3", *, trusted: Batch | None = None
    ) -> Verdict:
        """Allow or hold the batch. Only the trusted regime, given a `trusted` copy of it, can certify or block."""
        seen, answer = REGIMES[regime_name(regime)], RESPONSES[response_name(response)]
        if ("references" in seen) != (trusted is not None):
            raise InputError("The trusted regime, and no other, takes a trusted copy of the batch.")
        outcomes = [] if trusted is None else list(compare(batch, trusted))
        if not decide(outcomes).decision == "block":
            readings = self.read([batch], seen)
            coverage = (readings.watched if trusted is None else readings.watched | seen).coverage
            outcomes += [*findings.judge(readings, answer, coverage), *self.premises(batch)]
            outcomes += findings.blind_regions(readings.watched, coverage)
            return decide(outcomes, p_value=float(readings.p_values()[0]), sensors=readings.summary())
        return decide(outcomes)

    def read(self, batches: Sequence[Batch], regime: Regime = I_XFY) -> Readings:
        """What the sensors that `regime` admits read of each batch."""
        calibration, classes = self.calibration, len(self.calibration.classes)
        admitted = [each.regime <= regime for each in self.sensors]
        sensors = [each for each in self.sensors if each.regime <= regime]
        rows = [self._numbered(batch, regime) for batch in batches]
        own = np.arange(len(rows) * calibration.size).reshape(len(rows), -1)
        if self._pool is None or not sensors:
            values = read(sensors, self._baseline, Batch.join(rows), own, classes)
            clean = np.array(calibration.clean or np.empty((1, len(admitted))))[None, :, admitted]
            return Readings(sensors, values, clean, calibration.level)
        # If the audited rows are like the pool's, they are just one more random subset of the union.
        drawn = draw(calibration.size + len(self._pool), calibration.size, calibration.draws, calibration.seed)
        members = np.concatenate([own[:1], drawn])
        unions = (Batch.join([in_order(each, regime), self._pool]) for each in rows)
        table = np.array([read(sensors, self._baseline, union, members, classes) for union in unions])
        return Readings(sensors, table[:, 0], table[:, 1:], calibration.level)

    def with_labels(self, batch: Batch, matrix: Confusion) -> Batch:
        """The batch with stand-in labels that give `matrix`, placed by chance where the forest expects them.

        They are for views that show M alone. Only a pooled design, which splits the batch, depends on the placing.
        """
        classes = self.calibration.classes
        width, names = len(classes) + 1, np.array([*classes, "\0other"])
        rows = in_order(self._numbered(batch, REGIMES["I_XF"]), REGIMES["I_XF"])
        true, said, counts = zip(*matrix.cells, strict=True)
        cells = numbered(Batch(np.zeros((len(true), 1)), np.array(said), np.array(true)), classes)
        assert rows.predictions is not None and cells.predictions is not None and cells.labels is not None
        if (
            sum(counts) != len(rows)
            or (tally(np.repeat(cells.predictions, counts)[None], width) != tally(rows.predictions[None], width)).any()
        ):
            raise InputError("The confusion matrix does not count the predictions of this batch.")
        keys = RandomState(self.calibration.seed).gumbel(size=(len(rows), width))
        if trees := self.calibration.trees:
            keys += np.log(forest.chances(trees, forest.inputs_of(rows.features, rows.predictions, rows.scores), width))
        labels = np.full(len(rows), -1)
        for label, prediction, count in zip(cells.labels, cells.predictions, counts, strict=True):
            free = np.flatnonzero((labels < 0) & (rows.predictions == prediction))
            lead = keys[free, label] - np.delete(keys[free], label, axis=1).max(axis=1)
            labels[free[np.argsort(-lead, kind="stable")[:count]]] = label
        return replace(rows, predictions=names[rows.predictions], labels=names[labels])

    def premises(self, batch: Batch, *, stand_in_labels: bool = False) -> Iterator[Outcome]:
        """Where the batch and the clean draws are not exchangeable, the level is not promised."""
        design = self.calibration.design
        reasons = {
            "the clean draws overlap, and come from a small pool": design == "resampled",
            "the pool is small, so draws mix in this batch, whose labels are known only as M; "
            f"a pool with {self.calibration.draws * len(batch):,} rows to draw from would do without": (
                design == "pooled" and stand_in_labels
            ),
            "most of this batch's rows are the calibration's own": self._repeats(batch),
        }
        for reason in filter(reasons.get, reasons):
            yield findings.not_exchangeable(reason)
        if self.calibration.binding.model is None:
            yield BlindRegion("The calibration is bound to no model: nothing shows that it is for this one.")

    def _repeats(self, batch: Batch) -> bool:
        """Most rows are stored ones, in data whose rows seldom repeat."""
        learnt = self._baseline.known if len(self._baseline.known) else self._reference.features
        stored = np.concatenate([learnt, *([self._pool.features] if self._pool else [])])
        with np.errstate(over="ignore"):
            keys, own = (row_keys(rows.astype(np.float32)).tolist() for rows in (stored, batch.features))
        distinct = set(keys)
        return len(distinct) > 0.75 * len(keys) and sum(key in distinct for key in own) > 0.5 * len(own)

    def _numbered(self, batch: Batch, regime: Regime) -> Batch:
        """With exactly the columns of the calibration that the regime shows."""
        expected = self._reference
        if batch.features.shape != expected.features.shape:
            raise MisfitError(
                "The calibration is for batches of {} rows and {} features; this one has {} and {}. ".format(
                    *expected.features.shape, *batch.features.shape
                )
                + "Calibrate again for this size."
            )
        shown = {
            "predictions": "predictions" in regime or I_M <= regime,
            "scores": "predictions" in regime,
            "labels": "counts" in regime,
        }
        columns = {name: getattr(batch, name) for name in shown if shown[name] and getattr(expected, name) is not None}
        if missing := [name for name, values in columns.items() if values is None]:
            raise MisfitError(
                f"The calibration has {' and '.join(missing)}, which this batch lacks. Add them, or name a coarser regime."
            )
        return numbered(Batch(batch.features, **columns), self.calibration.classes)


def require_binding(bound: Binding, found: Binding) -> None:
    for what in ("model", "preprocessing"):
        expected, given = getattr(bound, what), getattr(found, what)
        if expected and not given:
            raise MisfitError(f"The calibration is bound to the {what} {expected[:12]}. Name the batch's {what}.")
        if expected != given:
            made_for = f"the {what} {expected[:12]}" if expected else f"no {what} in particular"
            raise MisfitError(f"The calibration is for {made_for}; this batch's is {given[:12]}. Calibrate again.")
