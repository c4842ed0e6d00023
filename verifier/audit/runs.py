"""A pipeline's run as the audit sees it: which model it stands for, and its batch with M in place of labels."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import RandomState

from policies.policy import Policy
from policies.regimes import I_X, I_XF
from policies.signers import Principal
from provenance.errors import InputError, MisfitError
from provenance.format.records import encode, sha256
from provenance.labels.predictions import Predictions
from provenance.metrics import Confusion
from provenance.pipeline.records import Declaration, Fitted, Input
from verifier.audit import forest
from verifier.audit.auditor import Auditor
from verifier.audit.batch import Batch
from verifier.audit.records import Binding, Calibration, open_calibration
from verifier.audit.rules import Readings
from verifier.audit.views import in_order, numbered
from verifier.core.evidence import Evidence
from verifier.core.verdict import Workings


def pipeline_binding(declaration: Declaration, fitted: Fitted, feature_map: str) -> Binding:
    """Of what determines the model, which the contracts tie each run to. Fitted numbers vary with the machine."""
    preprocessing = sha256(encode([declaration.preprocessing, fitted.train.data]))
    return Binding(sha256(encode([declaration, preprocessing, feature_map])), preprocessing)


@dataclass(frozen=True, eq=False)
class Audited(Workings):
    """What the sensors read on a run's batch, and under whose calibration."""

    calibration: Calibration
    signer: Principal
    readings: Readings


def policy_auditor(policy: Policy, owners: Iterable[Principal]) -> tuple[Auditor, Principal]:
    """The auditor for the policy's calibration, and who signed that."""
    if not (policy.audit and policy.audit.calibration):
        raise MisfitError("The policy's audit names no calibration. Make one with `qattest calibrate batches`.")
    if policy.pipeline is None:
        raise MisfitError("An audit of runs needs a pipeline in the policy. For a plain table, use `qattest audit`.")
    if len(policy.circuits) != 1:
        raise MisfitError("A calibration is for one model, so the pipeline's feature map must be the only circuit.")
    trusted = [*owners, *policy.custodian]
    signed = open_calibration(policy.audit.calibration.encode(), trusted, "The policy's calibration")
    binding = pipeline_binding(policy.pipeline.declaration, policy.pipeline.fitted, policy.circuits[0])
    return Auditor(signed.content, binding), signed.signer


def require_usable(policy: Policy, owner: Principal) -> None:
    """Before a policy is signed: refuse a calibration that would hold every run."""
    audit, pinned = policy.audit, policy.pipeline.batch if policy.pipeline else None
    if audit is None or (not audit.calibration and (audit.response == "P0" or audit.regime == "I_XFY*")):
        return
    auditor, _ = policy_auditor(policy, [owner])
    if pinned:
        auditor.require_fit(Batch(np.array(pinned.features)), I_X)


def run_batch(run: Evidence) -> Batch:
    encoded, said = run.stage("input").record(Input).batch, run.stage("predictions").record(Predictions)
    if said.ids != encoded.ids:
        raise InputError("The predictions are not for the items of the evaluation batch, in their order.")
    scores = None if said.scores is None else np.array(said.scores)
    return Batch(np.array(encoded.features), np.array(said.labels, object), scores=scores)


def with_stand_in_labels(batch: Batch, matrix: Confusion, calibration: Calibration) -> Batch:
    """The batch with labels that give `matrix`, placed by chance where the forest expects them.

    They serve views that show M alone. Only a pooled design, which splits the batch, depends on the placing.
    """
    classes = calibration.classes
    names = np.array([*classes, "(some in M)"], object)
    rows = in_order(numbered(batch, classes), I_XF)
    place = {name: number for number, name in enumerate(classes)}
    cells = [(place.get(true, len(place)), place.get(said, len(place)), count) for true, said, count in matrix.cells]
    if rows.predictions is None or batch.predictions is None or matrix.predicted != Counter(batch.predictions.tolist()):
        raise InputError("The confusion matrix does not count the predictions of the batch.")
    keys = RandomState(calibration.seed).gumbel(size=(len(rows), len(names)))
    if calibration.trees:
        inputs = forest.inputs_of(rows.features, rows.predictions, rows.scores)
        keys += np.log(forest.chances(calibration.trees, inputs, len(names)))
    labels = np.full(len(rows), -1)
    for label, prediction, count in cells:
        free = np.flatnonzero((labels < 0) & (rows.predictions == prediction))
        lead = keys[free, label] - np.delete(keys[free], label, axis=1).max(axis=1)
        labels[free[np.argsort(-lead, kind="stable")[:count]]] = label
    return replace(rows, predictions=names[rows.predictions], labels=names[labels])
