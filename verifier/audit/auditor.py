"""An auditor with a calibration: batches go in, readings and outcomes come out."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from policies.regimes import I_XFY, REGIMES, Regime, regime_name
from policies.responses import RESPONSES, response_name
from provenance.errors import InputError, MisfitError
from verifier.audit import findings
from verifier.audit.batch import Batch
from verifier.audit.batch_calibration import baseline_of, draw
from verifier.audit.exact import compare
from verifier.audit.records import Binding, Calibration
from verifier.audit.rules import Readings
from verifier.audit.sensors import Sensor, read, resolve
from verifier.audit.views import class_names, in_order, numbered, repeats
from verifier.core.verdict import BlindRegion, Outcome, Verdict, decide


class Auditor:
    """Judges batches against a calibration.

    The batches must come from the model and preprocessing in `binding`.
    `sensors` are your own, where the calibration was made with some.
    """

    def __init__(self, calibration: Calibration, binding: Binding | None = None, sensors: Iterable[Sensor] = ()):
        _require_binding(calibration.binding, binding or Binding())
        self.calibration = calibration
        try:
            self.sensors = resolve(calibration.sensors, sensors)
        except InputError as error:
            raise MisfitError(str(error)) from None
        self._reference = calibration.reference.batch()
        self._baseline = baseline_of(self._reference, calibration.known, calibration.trees, len(calibration.classes))
        self._pool = calibration.pool.batch() if calibration.pool and calibration.design == "pooled" else None

    def audit(
        self, batch: Batch, regime: str = "joint", response: str = "P3", *, trusted: Batch | None = None
    ) -> Verdict:
        """Allow or hold the batch. Only the trusted regime, given a `trusted` copy of it, can certify or block."""
        seen, answer = REGIMES[regime_name(regime)], RESPONSES[response_name(response)]
        if ("references" in seen) != (trusted is not None):
            raise InputError("The trusted regime, and no other, takes a trusted copy of the batch.")
        outcomes = [] if trusted is None else list(compare(batch, trusted))
        if outcomes and not (verdict := decide(outcomes)):
            return verdict
        readings = self.read([batch], seen)
        coverage = (readings.watched if trusted is None else seen).coverage
        outcomes += [*findings.judge(readings, answer, coverage), *findings.blind_regions(readings.watched, coverage)]
        outcomes += self.premises(batch)
        return decide(outcomes, p_value=float(readings.p_values()[0]), sensors=readings.summary())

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

    def premises(self, batch: Batch, *, stand_in_labels: bool = False) -> Iterator[Outcome]:
        """Where the batch and the clean draws are not exchangeable, the level is not promised."""
        design = self.calibration.design
        learnt = self._baseline.known if len(self._baseline.known) else self._reference.features
        stored = np.concatenate([learnt, *([self._pool.features] if self._pool else [])])
        reasons = {
            "the clean draws overlap, and come from a small pool": design == "resampled",
            "the pool is small, so draws mix in this batch, whose labels are known only as M; "
            f"a pool with {self.calibration.draws * len(batch):,} rows to draw from would do without": (
                design == "pooled" and stand_in_labels
            ),
            "most of this batch's rows are the calibration's own": repeats(batch.features, stored),
        }
        for reason in filter(reasons.get, reasons):
            yield findings.not_exchangeable(reason)
        if unseen := [name for name in class_names(batch) if name not in self.calibration.classes]:
            names = ", ".join(repr(name[:40]) for name in unseen[:5])
            yield BlindRegion(f"The calibration has not seen these classes, and counts them as one: {names}.")
        if self.calibration.binding.model is None:
            yield BlindRegion("The calibration is bound to no model: nothing shows that it is for this one.")

    def require_fit(self, batch: Batch, regime: Regime) -> None:
        """A missing column is refused, or dropping it would silence its sensors."""
        if batch.features.shape != (shape := self._reference.features.shape):
            raise MisfitError(
                f"The calibration is for batches of {shape[0]} rows and {shape[1]} features; "
                f"this one has {len(batch)} and {batch.features.shape[1]}. Calibrate again for this size."
            )
        if missing := [name for name in self._needed(regime) if getattr(batch, name) is None]:
            raise MisfitError(
                f"The calibration has {' and '.join(missing)}, which this batch lacks. "
                "Add them, name their columns as you did to calibrate, or name a coarser regime."
            )

    def _numbered(self, batch: Batch, regime: Regime) -> Batch:
        """With exactly the columns of the calibration that the regime shows."""
        self.require_fit(batch, regime)
        return numbered(
            Batch(batch.features, **{name: getattr(batch, name) for name in self._needed(regime)}),
            self.calibration.classes,
        )

    def _needed(self, regime: Regime) -> list[str]:
        shown = {
            "predictions": "predictions" in regime or "confusion" in regime,
            "scores": "predictions" in regime,
            "labels": "counts" in regime,
        }
        return [name for name in shown if shown[name] and getattr(self._reference, name) is not None]


def _require_binding(bound: Binding, found: Binding) -> None:
    for what in ("model", "preprocessing"):
        expected, given = getattr(bound, what), getattr(found, what)
        if expected and not given:
            raise MisfitError(f"The calibration is bound to the {what} {expected[:12]}. Name the batch's {what}.")
        if expected != given:
            made_for = f"the {what} {expected[:12]}" if expected else f"no {what} in particular"
            raise MisfitError(f"The calibration is for {made_for}; this batch's is {given[:12]}. Calibrate again.")
