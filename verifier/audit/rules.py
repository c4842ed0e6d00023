"""From readings to an alarm: the conformal family rule of Proposition 5(b), and the union rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from policies.regimes import NOTHING, Regime
from policies.responses import Rule
from provenance.format.arrays import Floats
from verifier.audit.sensors import Sensor
from verifier.statistics.conformal import conformal_p, conformal_p_batch


@dataclass(frozen=True, eq=False)
class Readings:
    """What the sensors read of some batches, beside what they read of clean draws."""

    sensors: Sequence[Sensor]
    values: Floats
    """(batches, sensors)"""
    clean: Floats
    """(batches, draws, sensors), or (1, draws, sensors) where all batches face the same draws."""
    level: float

    def within(self, regime: Regime) -> "Readings":
        """Those of the sensors that a coarser regime admits."""
        kept = [place for place, each in enumerate(self.sensors) if each.regime <= regime]
        return Readings([self.sensors[at] for at in kept], self.values[:, kept], self.clean[..., kept], self.level)

    @property
    def watched(self) -> Regime:
        """The join of what the sensors see."""
        return Regime(NOTHING.parts.union(*(each.regime.parts for each in self.sensors)))

    def p_values(self) -> Floats:
        """The family's p-value of each batch."""
        values, clean = self._rounded()
        if not self.sensors:
            return np.ones(len(values))
        if len(clean) == 1:
            return conformal_p_batch(clean[0], values)
        return np.array([conformal_p(*pair) for pair in zip(clean, values, strict=True)])

    def single_p_values(self) -> Floats:
        """(batches, sensors): each sensor's p-value, taken alone."""
        values, clean = self._rounded()
        p_values: Floats = (1 + (clean >= values[:, None]).sum(axis=1)) / (clean.shape[1] + 1)
        return p_values

    def fired(self, rule: Rule | None) -> NDArray[np.bool_]:
        if rule == "union":
            return np.asarray((self.single_p_values() <= self.level).any(axis=1))
        return (self.p_values() <= self.level) & (rule == "conformal")

    def summary(self, batch: int = 0) -> Mapping[str, Mapping[str, float]]:
        """Each sensor's reading of one batch, the most alarmed first."""
        singles, clean = self.single_p_values()[batch], self.clean[batch % len(self.clean)]
        return {
            self.sensors[at].name: {
                "reading": float(self.values[batch, at]),
                "clean_median": float(np.median(clean[:, at])),
                "clean_maximum": float(clean[:, at].max()),
                "p_value": float(singles[at]),
            }
            for at in np.argsort(singles, kind="stable")
        }

    def _rounded(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Ranks are taken in single precision, so that a tie stays one on a machine that rounds otherwise."""
        top = np.finfo(np.float32).max
        return self.values.clip(-top, top).astype(np.float32), self.clean.clip(-top, top).astype(np.float32)
