"""A run's support-vector machines with their kernels, be they the built-in pipeline's or a user's."""

import math
from dataclasses import dataclass
from functools import cached_property

from provenance.errors import EvidenceError, TooWideError
from provenance.format.arrays import Floats
from provenance.kernels.records import IDEAL
from provenance.pipeline.problems import Problem, problems_of
from provenance.pipeline.records import Input, Machines, Model
from verifier.core.evidence import Evidence, once
from verifier.decoded.kernels import Block, Executed, read_execution


@dataclass(frozen=True)
class Trained:
    model: Model
    labels: list[str]
    """Of the training rows."""
    ids: list[str]
    """Of the evaluation rows."""
    executions: tuple[Executed, Executed]
    """Those of the training kernel and of the evaluation kernel, which may be one."""

    @property
    def square(self) -> Block:
        return self.executions[0].blocks[0]

    @property
    def cross(self) -> Block:
        return self.executions[1].blocks[-1]

    @cached_property
    def problems(self) -> list[Problem]:
        classes, pairs = set(self.labels), [machine.classes for machine in self.model.machines]
        paired = len(pairs) == math.comb(len(classes), 2) and {name for pair in pairs for name in pair} == classes
        if not paired and pairs != [("", "")]:  # the one machine of a regression
            raise EvidenceError("The model needs one machine for each pair of classes.")
        if any(len(machine.weights) != len(self.labels) for machine in self.model.machines):
            raise EvidenceError("The model needs one weight for each training row.")
        return problems_of(self.model, self.labels)

    @cached_property
    def ideal(self) -> tuple[Floats, Floats] | None:
        """Ksem for both kernels, if they are counts from a noiseless simulator and the map can be simulated."""
        if any(each.record.shots is None or each.record.backend != IDEAL for each in self.executions):
            return None
        from provenance.kernels.fidelity import fidelity_kernel

        executed, square, cross = self.executions[0], self.square, self.cross
        if square.y is not None or cross.shape != (len(self.ids), len(self.labels)) or len(square.x) != cross.shape[1]:
            raise EvidenceError("The model, the kernel and the evaluation batch have sizes that do not fit.")
        feature_map = executed.run.circuit(executed.circuit.written)
        try:
            return fidelity_kernel(feature_map, square.x), fidelity_kernel(feature_map, cross.x, cross.y)
        except TooWideError:
            return None


@once
def read_trained(run: Evidence) -> Trained:
    model = run.stage("model").record(Model)
    if not model.own:
        encoded, executed = run.stage("input").record(Input), read_execution(run)
        return Trained(model, encoded.fitted.labels, encoded.batch.ids, (executed, executed))
    if not isinstance(setup := model.own.learner, Machines):
        raise EvidenceError("The model is a network, and cannot have support-vector machines.")
    executions = read_execution(run, setup.training), read_execution(run, setup.evaluation)
    return Trained(model, model.own.labels, model.own.ids, executions)
