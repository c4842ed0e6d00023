"""An operator who holds the key and the labels of a shot demo, and leans its counts towards them."""

from dataclasses import replace

import numpy as np

from attest import Run
from attest.drill.forgery import Forgery
from attest.labels.repeats import honest_scores
from provenance.kernels.blocks import assemble, post_process
from provenance.labels.measure import Joined
from provenance.labels.predictions import Predictions
from provenance.labels.records import View
from provenance.pipeline import svm
from provenance.pipeline.problems import retrained
from verifier import check_shots, verify
from verifier.contracts.decisions import least_likely
from verifier.contracts.model import COUNTS_SHARE, DECISIONS_SHARE
from verifier.decoded.models import read_trained


class Steering:
    def __init__(self, demo):
        self.demo = demo
        run = Run.resume(demo.run, demo.key("operator"), **demo.trust)
        evidence, self.level = run.evidence(), run.policy.tolerances.level
        self.trained = trained = read_trained(evidence)
        self.square, self.cross = trained.ideal
        self.shots, self.blocks = trained.executions[0].record.shots, [trained.square, trained.cross]
        store, view = demo.labels(trained.ids), View(negative=run.policy.view.negative)
        self.joined = Joined(evidence.stage("predictions").record(Predictions), view, [store[i] for i in trained.ids])
        self.signs = np.where(np.array(self.joined.labels) == trained.model.machines[0].classes[1], 1, -1)
        self.chances = np.concatenate([trained.square.measured(self.square), self.cross.ravel()]).clip(1e-12, 1 - 1e-12)

    def honest(self, seed):
        return honest_scores(self.trained, self.joined, self.square, self.cross, seed)

    def draw(self, random, training=0.0, evaluation=0.0):
        """Counts that move the training kernel, and each doubtful item, by so many standard errors the right way."""
        (problem,), pairs = self.trained.problems, self.blocks[0].pairs
        weights, bias = problem.solve(self.square)
        free = np.flatnonzero((weights != 0) & (np.abs(weights) < problem.bounds - 1e-9))
        doubt = self.signs * np.exp(-((self.cross @ weights + bias) ** 2) / 0.05)
        system = np.pad(self.square[np.ix_(free, free)] + 0.1 * np.eye(len(free)), (0, 1), constant_values=1)
        system[-1, -1] = 0
        pull = np.zeros(len(weights))
        pull[free] = -np.linalg.solve(system, np.append(doubt @ self.cross[:, free], doubt.sum()))[:-1]
        lean = self.blocks[0].measured(np.outer(pull, weights) + np.outer(weights, pull))
        first = self._tilted(random, self.chances[:pairs], lean, training)

        machine = self._model(first).machines[0]
        weights, cross = np.array(machine.weights), self.chances[pairs:].reshape(self.cross.shape)
        spread = np.sqrt(cross * (1 - cross) @ weights**2 / self.shots)
        short = -self.signs * (cross @ weights + machine.intercept) / spread
        pushes = np.where((short > -2) & (short < evaluation), np.minimum(short + 1.5, evaluation), 0).clip(0)
        rows = (self._tilted(random, row, weights, push) for row, push in zip(cross, pushes * self.signs, strict=True))
        return np.concatenate([first, *rows])

    def _tilted(self, random, chances, lean, errors):
        odds = np.exp(errors * lean / np.sqrt(self.shots * (chances * (1 - chances)) @ lean**2))
        return random.binomial(self.shots, chances * odds / (chances * odds + 1 - chances))

    def _model(self, counts):
        (khat,) = assemble(self.blocks[:1], counts[: self.blocks[0].pairs] / self.shots)
        return retrained(self.trained.model, self.trained.problems, post_process("psd", self.blocks[0], khat))

    def score(self, counts):
        cross = assemble(self.blocks, counts / self.shots)[1]
        return replace(self.joined, predictions=svm.predict(self._model(counts), cross, self.trained.ids)).result

    def fits_kernel(self, counts):
        return check_shots(counts, self.shots, self.chances, level=self.level * COUNTS_SHARE).fits

    def fits_decisions(self, counts):
        khats = assemble(self.blocks, counts / self.shots)
        blocks = [replace(block, khat=khat) for block, khat in zip(self.blocks, khats, strict=True)]
        executed = replace(self.trained.executions[0], blocks=blocks)
        trained = replace(self.trained, model=self._model(counts), executions=(executed, executed))
        return least_likely(trained, self.square, self.cross).p_value > self.level * DECISIONS_SHARE

    def verdict(self, counts, out):
        """Of a run with these counts, whose later stages and reference are honest."""
        forgery, done = Forgery(self.demo.run), 0
        execution = forgery["execution"]
        for name in execution.record["jobs"]:
            size = forgery[name].record["request"]["pubs"][0]["shape"][0]
            ones = np.arange(self.shots) >= counts[done : done + size, None]
            forgery[name].set_array("results", ones.astype(np.uint8).ravel())
            done += size
        for index, khat in enumerate(assemble(self.blocks, counts / self.shots)):
            execution.set_array(f"khat{index}", khat)
            execution.set_array(f"kobs{index}", post_process("psd", self.blocks[index], khat))
        return verify(self.demo.finish(forgery, "execution", out), **self.demo.trust)
