"""What an owner requires, with every file it names read in. This is what the layout binds."""

import datetime
from collections.abc import Container
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta
from msgspec.structs import force_setattr

from policies.regimes import RegimeName
from policies.responses import ResponseName
from policies.results import Bounds, Required
from policies.signers import Principal, party
from provenance.errors import InputError
from provenance.format.kinds import kind_named, listed_name
from provenance.format.records import Digest, Record, Versioned
from provenance.labels.records import View, make_view
from provenance.metrics import DEFAULT_METRIC
from provenance.pipeline.records import Declaration, EncodedBatch, Fitted, Input, Tables

ClaimName: TypeAlias = Literal["conclusion", "aggregate", "item"]

CLAIMS: tuple[ClaimName, ...] = ("conclusion", "aggregate", "item")

Tolerance = Annotated[float, Meta(ge=0, le=1)]


MAX_ROUNDING = 1e-2
"""The most by which a compiler's roundings are admitted to change a circuit, in a job too noisy to show it."""
CIRCUIT_TOLERANCE = 1e-4
SEPARATE = "Give the roles separate keys, or set self_attested = true in the policy."


class Tolerances(Record, frozen=True):
    circuit: Annotated[float, Meta(gt=0, le=0.1)] = CIRCUIT_TOLERANCE
    kernel: Tolerance = 1e-10
    metric: Tolerance = 1e-12
    encoding: Tolerance = 1e-8
    level: Annotated[float, Meta(gt=0, lt=1)] = 0.001
    """The chance that the statistical checks of shot counts hold an honest run."""


class Evaluation(Record, frozen=True):
    """What must be certified of a reported evaluation."""

    claim: ClaimName = "item"
    metric: str = DEFAULT_METRIC
    materiality: Tolerance = 0.0
    commitment: Digest | None = None
    """The one commitment that counts, where the owner pins it."""
    latest: bool = False
    """The auditor must bring the latest commitment, and the reference must use it."""
    negative: str | None = None
    """The label that counts as 0, with every other as 1. With a pipeline, it is the pipeline's."""
    subset: bool = False
    """Whether a run may evaluate only some of the committed items."""
    blind: bool = False
    """Whether a run may end with its predictions, for the custodian alone to score."""
    positive: str | None = None
    """The label that counts as 1, with every other as 0."""


class Pipeline(Record, frozen=True):
    """An approved kernel pipeline, with the owner's own encoding of the approved data."""

    declaration: Declaration
    fitted: Fitted
    batch: EncodedBatch | None
    """None where the evaluation batch differs from run to run."""

    def input(self, batch: EncodedBatch) -> Input:
        """The approved input of a run that brings `batch`."""
        return Input(self.declaration.preprocessing, self.fitted, self.batch or batch)


class Audit(Record, frozen=True):
    """A statistical audit of each run's evaluation batch."""

    regime: RegimeName = "I_XFY"
    response: ResponseName = "P3"
    calibration: str | None = None
    """The bundle that `qattest calibrate batches` wrote, signed by the owner or a custodian."""


class Time(Record, frozen=True):
    """What outside times must show."""

    labels_first: bool = False
    """The run starts from the anchored commitment by which it is judged."""
    anchored: bool = False
    """The sealed run has an outside time."""
    root: str | None = None
    """The trusted root, as JSON, whose logs and timestamp authorities are believed."""


class Retired(Record, frozen=True):
    """A signer whose stages count only if they were anchored by the end of the day `after`, in UTC."""

    signer: Principal
    after: datetime.date


class Policy(Versioned, frozen=True, kw_only=True):
    format: Literal[1, 2] = 2
    """From 2, a run must keep the `order`."""
    expires: datetime.date
    operator: list[Principal]
    custodian: list[Principal] = []
    witness: list[Principal] = []
    """Who may fetch a run's jobs from the provider and sign the answers, for auditors with no account."""
    stages: dict[str, list[Principal]] = {}
    """Stages that the run must have, each with those who alone may sign it."""
    order: list[str] = []
    """The names in `stages`, as the owner listed them. Signing sets it."""
    self_attested: bool = False
    circuits: list[str] = []
    """The approved circuits, as canonical QASM3. With none, any circuit may run. A pipeline's map is the last."""
    refetch: bool = False
    """Every job must have run on IBM, and the auditor must fetch it from there again."""
    uncalibrated: list[str] = []
    """Devices whose kernel counts are accepted with no statistical test, as a blind region."""
    accept_unchecked: bool = False
    """Results that nothing could check are accepted on the operator's word. Otherwise they hold."""
    results: dict[str, Required] = {}
    """The results that a run must declare."""
    bounds: Bounds = Bounds()
    pipeline: Pipeline | None = None
    data: Tables | None = None
    """The rows that a model of the operator's own must be trained and evaluated on."""
    evaluation: Evaluation | None = None
    audit: Audit | None = None
    tolerances: Tolerances = Tolerances()
    time: Time = Time()
    retired: list[Retired] = []
    revoked: list[Principal] = []
    """Nothing that these signed counts, whenever they signed it."""

    def __post_init__(self) -> None:
        # Struck from every role here, so that no reader of a role can overlook a revocation.
        force_setattr(self, "operator", self._unrevoked("the operator", self.operator))
        force_setattr(self, "custodian", self._unrevoked("the custodian", self.custodian))
        force_setattr(self, "stages", {name: self._unrevoked(name, role) for name, role in self.stages.items()})
        force_setattr(self, "witness", [signer for signer in self.witness if signer not in self.revoked])
        known = {*self.operator, *self.custodian, *self.witness, *self.revoked}.union(*self.stages.values())
        for retired in self.retired:
            if retired.signer not in known:
                raise InputError(f"The retired {retired.signer} has no role. Keep it in its role, for its old runs.")
        # A pipeline's model predicts in the pipeline's view. Read in another, its 0 and 1 could change places.
        if self.pipeline and self._negative != self.pipeline.declaration.preprocessing.negative:
            raise InputError("evaluation.negative is not the pipeline's. Set data.negative in the pipeline alone.")

        self._check_evaluation()

    def _check_evaluation(self) -> None:
        if (required := self.evaluation) is None:
            return
        if required.blind and not self.custodian:
            raise InputError("evaluation.blind needs a roles.custodian, who scores the predictions.")
        if required.positive is not None and self._negative is not None:
            raise InputError("Set evaluation.positive or a negative class, not both.")

    def _unrevoked(self, name: str, role: list[Principal]) -> list[Principal]:
        left = [signer for signer in role if signer not in self.revoked]
        if role and not left:  # an empty role would mean that nobody need sign
            raise InputError(f"Every signer for {name} is revoked. Name a new one.")
        return left

    @property
    def waives_reference(self) -> bool:
        """With an audit and no custodian, an evaluation is judged statistically and no claim is certified."""
        return self.audit is not None and self.audit.regime != "I_XFY*" and not self.custodian

    @property
    def feature_maps(self) -> list[str]:
        """The circuits from which a kernel may come. A pipeline leaves no choice."""
        return self.circuits[-1:] if self.pipeline else self.circuits

    @property
    def view(self) -> View:
        """The metric and the negative class that an evaluation must use."""
        required = self.evaluation or Evaluation()
        return make_view(required.metric, self._negative, positive=required.positive)

    @property
    def _negative(self) -> str | None:
        negative = self.evaluation.negative if self.evaluation else None
        if negative is None and self.pipeline:
            negative = self.pipeline.declaration.preprocessing.negative
        return make_view(negative=negative).negative

    def objection(self, what: str, signer: Principal, operators: Container[str]) -> str | None:
        """Proposition 6: a reference from the party that it checks is no reference, unless the owner works alone.

        This says why `what` does not count beside a run that these parties signed, or None if it does.
        """
        if self.self_attested or party(signer) not in operators:
            return None
        return f"the {what} is signed by {signer}, which also signed the run that it checks"

    @property
    def operators(self) -> set[str]:
        """The parties that may run the work."""
        return {party(signer) for signer in self.operator}

    def signers(self, stage: str) -> list[Principal]:
        if kind_named(stage).role == "witness":
            return self.witness
        if kind_named(stage).role == "custodian":
            return self.custodian
        return self.stages.get(listed_name(stage), self.operator)


def circuit_tolerance(policy: Policy | None) -> float:
    return policy.tolerances.circuit if policy else CIRCUIT_TOLERANCE
