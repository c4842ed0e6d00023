"""One trial: an intervention on a copy of the run, signed again and put through the verifier."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from attest.drill.jobs import DISGUISED, FRAUDS, JobFrauds, derive_again, points
from attest.drill.plan import Trial
from attest.drill.rig import Rig
from attest.drill.tampering import Tampering
from attest.interventions import INTERVENTIONS, Intervention
from policies.explain import Threat
from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.labels.measure import Joined
from verifier import Verdict
from verifier.audit import Batch

REDRAWS = 50
"""How often an intervention that happened to change nothing is drawn again."""


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    material: bool
    threats: list[Threat]
    """The classes that the change lies in. It has none if the policy tolerates its size."""


@dataclass
class _Copy:
    """Each method applies a trial and returns its classes, or None if it can change nothing in this run."""

    rig: Rig
    trial: Trial
    run: Tampering
    used: list[str]

    @property
    def _intervention(self) -> Intervention:
        return INTERVENTIONS[self.trial.exercise.source]

    def _seed(self) -> int:
        return int(self.run.random.integers(2**63))

    def _draw(self, batch: Batch, strength: float | None, usable: Callable[[Batch], bool]) -> Batch | None:
        return next(filter(usable, (self._intervention(batch, strength, self._seed()) for _ in range(REDRAWS))), None)

    def nothing(self) -> list[Threat] | None:
        return []

    def features(self) -> list[Threat] | None:
        old = self.run.rows[1].x
        batch = self._draw(Batch(old), self.trial.strength, lambda new: not np.array_equal(new.features, old))
        if batch is None:
            return None
        self.run.set_features(batch.features)
        bound = self.rig.policy.tolerances.encoding * np.abs(old).max(axis=1, keepdims=True, initial=1)
        return ["features"] if (np.abs(batch.features - old) > bound).any() else []

    def labels(self) -> list[Threat] | None:
        true = self.rig.join(self.run.forgery, self.used)
        said = true.view.predicted(true.predictions.labels)
        old = Batch(np.zeros((len(said), 1)), np.array(said), np.array(self.used))

        def usable(new: Batch) -> bool:  # a class that vanished could leave the metric undefined
            labels = np.asarray(new.labels).tolist()
            return labels != self.used and set(labels) >= set(self.used)

        # A swap takes two items, however small the batch.
        if (batch := self._draw(old, max(self.trial.strength or 0, 2 / len(said)), usable)) is None:
            return None
        self.used = np.asarray(batch.labels).tolist()
        false = self.rig.join(self.run.forgery, self.used)
        moved: dict[Threat, bool] = {
            "label-items": True,
            "label-aggregate": false.matrix != true.matrix or Counter(false.ranking) != Counter(true.ranking),
            "label-counts": false.matrix.actual != true.matrix.actual,
            "label-result": _material(self.rig, true, false),
        }
        return [threat for threat in moved if moved[threat]]

    def circuit(self) -> list[Threat] | None:
        exercise, circuit = (
            self.trial.exercise,
            self._intervention(self.run.feature_map, self.trial.strength, self._seed()),
        )
        gap = _gap(self.run.ksem(), self.run.ksem(circuit))
        if not exercise.honest and gap < 1e-12:
            return None
        self.run.set_circuit(circuit, conceal=exercise.concealed)
        return self._beyond_tolerance("estimate", gap) if exercise.concealed else ["circuit"]

    def estimate(self) -> list[Threat] | None:
        old = self.run.ksem()
        self.run.set_estimate(new := self._intervention(old, self.trial.strength, self._seed()))
        return self._beyond_tolerance("estimate", _gap(old, new))

    def kernel(self) -> list[Threat] | None:
        old = self.run.blocks("kobs")
        self.run.set_kernel(new := self._intervention(old, self.trial.strength, self._seed()))
        return self._beyond_tolerance("kernel", _gap(old, new))

    def predictions(self) -> list[Threat] | None:
        self.run.edit_prediction()
        return ["predictions"]

    def jobs(self) -> list[Threat] | None:
        fraud, forgery = FRAUDS[self.trial.exercise.source], self.run.forgery
        if not fraud.apply(JobFrauds(forgery, self.run.random, self.trial.strength or DISGUISED)):
            return None
        if fraud.consistent and points(forgery):
            with tempfile.TemporaryDirectory() as scratch, suppress(InputError):  # the verifier will object as well
                self.rig.sign(forgery, self.used, draft := Path(scratch, "run"))
                derive_again(forgery, draft, self.rig.trust)
        return [fraud.threat]

    def record(self) -> list[Threat] | None:
        return ["record"]  # once the copy is signed

    def edit_a_file(self, folder: Path) -> None:
        files = sorted(path for path in folder.rglob("*") if path.suffix in (".json", ".link"))
        files = [path for path in files if set(path.read_bytes()) & set(b"123456789")]
        path = files[self.run.random.integers(len(files))]
        path.write_bytes(self._intervention(path.read_bytes(), seed=self._seed()))

    def is_material(self) -> bool:
        before, after = self.rig.run, self.run.forgery
        if self.trial.exercise.target == "jobs":
            return [point["value"] for point in points(before)] != [point["value"] for point in points(after)]
        if self.rig.labels:
            return _material(self.rig, self.rig.join(before, self.rig.labels), self.rig.join(after, self.used))
        said = [run["predictions"].record["labels"] for run in (before, after) if "predictions" in run.stages]
        return bool(said) and said[0] != said[1]

    def _beyond_tolerance(self, threat: Threat, gap: float) -> list[Threat]:
        return [threat] if gap > self.rig.policy.tolerances.kernel else []


def attempt(rig: Rig, trial: Trial) -> Judged | None:
    """None where the intervention can change nothing in this run."""
    changed = _Copy(rig, trial, Tampering(rig.copy(), np.random.default_rng(trial.seed)), rig.labels)
    target = trial.exercise.target
    if (threats := getattr(changed, target)()) is None:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        rig.sign(changed.run.forgery, changed.used, run := Path(scratch, "run"))
        if target == "record":
            changed.edit_a_file(run)
        return Judged(rig.verify(run), not trial.exercise.honest and changed.is_material(), threats)


def _material(rig: Rig, true: Joined, reported: Joined) -> bool:
    materiality = rig.policy.evaluation.materiality if rig.policy.evaluation else 0
    return abs(reported.result - true.result) > materiality + rig.policy.tolerances.metric


def _gap(old: Iterable[Floats], new: Iterable[Floats]) -> float:
    return max(float(np.abs(one - other).max()) for one, other in zip(old, new, strict=True))
