"""The policy file that an owner writes. Its paths are relative to the file; `attest.policy` reads them in."""

import datetime
from typing import TypeAlias

from policies.policy import CLAIMS, ClaimName, Time, Tolerance, Tolerances
from policies.regimes import regime_name
from policies.results import Bounds, ResultSection
from provenance.errors import InputError
from provenance.format.kinds import NEWER, kind_named
from provenance.format.records import Record
from provenance.format.stages import STAGE_NAME
from provenance.metrics import DEFAULT_METRIC

Names: TypeAlias = str | list[str]


def each(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else names


class Roles(Record, frozen=True):
    operator: Names
    custodian: Names = []
    witness: Names = []


class EvaluationSection(Record, frozen=True):
    claim: str | None = None
    metric: str = DEFAULT_METRIC
    materiality: Tolerance = 0.0
    commitment: str | None = None
    latest: bool = False
    negative: str | int | None = None
    subset: bool = False
    blind: bool = False
    positive: str | int | None = None

    @property
    def required(self) -> ClaimName:
        typed = "item" if self.claim is None else self.claim.strip().lower()
        for name in CLAIMS:
            if name == typed:
                return name
        raise InputError(f"evaluation.claim is {self.claim!r}. Choose from {', '.join(CLAIMS)}.")


class DataSection(Record, frozen=True):
    train: str
    evaluation: str
    id: str = "id"
    label: str = "label"
    drop: Names = []


class AuditSection(Record, frozen=True):
    regime: str = "joint"
    response: str = "P3"
    calibration: str | None = None


class KeysSection(Record, frozen=True):
    revoked: Names = []
    retired: dict[str, datetime.date] = {}


class PolicyFile(Record, frozen=True, kw_only=True):
    expires: datetime.date
    self_attested: bool = False
    pipeline: str | None = None
    pin_batch: bool = True
    circuits: Names = []
    uncalibrated: Names = []
    refetch: bool = False
    accept_unchecked: bool = False
    roles: Roles
    stages: dict[str, Names] = {}
    results: dict[str, ResultSection] = {}
    bounds: Bounds = Bounds()
    data: DataSection | None = None
    evaluation: EvaluationSection | None = None
    audit: AuditSection | None = None
    tolerances: Tolerances = Tolerances()
    keys: KeysSection = KeysSection()
    time: Time = Time()
    """Here `root` is a path."""

    def __post_init__(self) -> None:
        for name, signers in {"roles.operator": self.roles.operator, **self.stages}.items():
            if not signers:
                raise ValueError(f"{name} names nobody")
        for name in self.stages:
            if not STAGE_NAME.fullmatch(name) or "-" in name or kind_named(name) is NEWER:
                raise ValueError(
                    f"stages.{name}: a stage's name has lower-case letters, digits and _ only, and no _ first"
                )
            if older := kind_named(name).listed_as:
                raise ValueError(f"stages.{name}: list these stages as {older}")
        if self.time.labels_first and not (self.evaluation and self.roles.custodian):
            raise ValueError("time.labels_first needs [evaluation] and roles.custodian, who commits to the labels")
        if "reference" in self.stages:
            raise ValueError("the reference is signed by roles.custodian, and has no line under [stages]")
        if "_witness" in self.stages:
            raise ValueError("a witness is named by roles.witness, and has no line under [stages]")
        if self.data and (self.pipeline or not self.circuits):
            raise ValueError("[data] is for a model of your own: list its circuit in `circuits`, with no pipeline")
        if self.audit and not self.pipeline:
            raise ValueError("[audit] needs a pipeline; for a plain table, use `qattest audit`")
        if self.evaluation and not self.roles.custodian:
            if not self.audit or regime_name(self.audit.regime) == "I_XFY*":
                raise ValueError(
                    "[evaluation] needs roles.custodian, who signs the reference, or a statistical [audit]"
                )
            if self.evaluation.claim or self.evaluation.commitment or self.evaluation.latest:
                raise ValueError("with no roles.custodian nothing is certified: remove evaluation.claim and commitment")
