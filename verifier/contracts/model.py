"""The pipeline after its kernel: the right rows went in, the model is the optimum, and its predictions recompute."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from provenance.errors import EvidenceError
from provenance.labels.predictions import Predictions
from provenance.metrics import class_order
from provenance.pipeline.records import Declaration, Input, Model
from verifier.core.case import Case, Check
from verifier.core.evidence import Evidence
from verifier.core.verdict import BlindRegion, Contract, Finding, Outcome

if TYPE_CHECKING:
    from verifier.decoded.kernels import Executed

MARGIN = 1e-6
"""A decision value this near zero could fall either way within the solver's tolerance."""


def approved_settings(case: Case) -> Iterator[Outcome]:
    if not (case.policy and case.policy.pipeline and "model" in case.run.stages):
        return
    run, kernel = case.run, _execution(case.run).record
    preprocessing, c = run.stage("input").record(Input).preprocessing, run.stage("model").record(Model).c
    used = Declaration(preprocessing, kernel.backend, kernel.shots, kernel.repair, c)
    if difference := next(case.policy.pipeline.declaration.departures(used), None):
        raise EvidenceError(f"The run departs from the policy: {difference}.")
    if others := [name for name, stage in run.stages.items() if stage.kind == "execution" and name != "execution"]:
        raise EvidenceError(f"The approved pipeline estimates its kernel once; the run also has {others[0]}.")
    yield Finding("execution", "approved_settings", "allow", "backend, shots and model settings are as approved")


def kernel_rows(case: Case) -> Iterator[Outcome]:
    if "model" not in case.run.stages:
        return
    encoded, blocks = case.run.stage("input").record(Input), _execution(case.run).blocks
    train = encoded.fitted.train.features
    rows = [(block.x.tolist(), None if block.y is None else block.y.tolist()) for block in blocks]
    if rows != [(train, None), (encoded.batch.features, train)]:
        raise EvidenceError("The kernel was computed on other rows than the encoded features of the input stage.")
    yield Finding("circuit", "kernel_rows", "allow", "the kernel's rows are the attested inputs")


def model(case: Case) -> Iterator[Outcome]:
    """Optimality is checked, not retraining: it is quick, and needs no particular scikit-learn."""
    if "model" not in case.run.stages:
        return
    import numpy as np

    from provenance.format.arrays import kernel_digest
    from provenance.pipeline import svm

    signed, labels = case.run.stage("model").record(Model), case.run.stage("input").record(Input).fitted.labels
    kobs = _execution(case.run).blocks[0].kobs
    if signed.kernel != (anchor := kernel_digest(kobs)):
        raise EvidenceError(f"The model was trained on the kernel {signed.kernel[:12]}; the run's is {anchor[:12]}.")
    classes = len(set(labels))
    if len(signed.machines) != classes * (classes - 1) // 2 or classes < 2 or kobs.shape != (len(labels),) * 2:
        raise EvidenceError("The model needs one machine for each pair of classes, and a kernel of the training rows.")
    kernel, order = svm.solver_kernel(kobs), class_order(labels)
    if svm.model_classes(signed) == sorted(order) != order:  # as release 0.1.0 trained it
        order = sorted(order)
        yield BlindRegion("The model orders its classes as text, not by value: that choice decides tied votes.")
    for machine, (pair, signs) in zip(signed.machines, svm.class_pairs(labels, order), strict=True):
        if machine.classes != pair or len(machine.weights) != len(labels):
            raise EvidenceError(f"The model has no machine on the training rows for the classes {pair}.")
        distance = svm.distance_from_optimum(kernel, signs, machine, signed.c)
        if not distance <= svm.OPTIMALITY or machine.intercept != svm.intercept(
            kernel, signs, np.array(machine.weights)
        ):
            raise EvidenceError("The model is not the one that training on the anchored kernel and labels gives.")
    yield Finding("execution", "model", "allow", "the model is the optimum for the anchored kernel")


def predictions(case: Case) -> Iterator[Outcome]:
    if "model" not in case.run.stages or "predictions" not in case.run.stages:
        return
    from provenance.pipeline import svm

    signed, found = case.run.stage("model").record(Model), case.run.stage("predictions").record(Predictions)
    ids, kobs = case.run.stage("input").record(Input).batch.ids, _execution(case.run).blocks[-1].kobs
    if found.ids != ids:
        raise EvidenceError("The predictions are for other items than the evaluation batch.")
    if not signed.machines or any(kobs.shape != (len(ids), len(machine.weights)) for machine in signed.machines):
        raise EvidenceError("The model, the kernel and the evaluation batch have sizes that do not fit.")
    expected = svm.predict(signed, kobs, ids)
    if wrong := [item for item, one, other in zip(ids, found.labels, expected.labels, strict=True) if one != other]:
        raise EvidenceError(f"The model predicts otherwise for {len(wrong):,} of the items, first for {wrong[0]}.")
    if found.scores != expected.scores:
        raise EvidenceError("The scores are not the model's decision values.")
    if close := int((abs(svm.decision_values(signed, kobs)) < MARGIN).any(axis=1).sum()):
        yield BlindRegion(f"{close} of the predictions lie so near the boundary that rounding could decide them.")
    yield Finding("execution", "predictions", "allow", f"all {len(ids)} predictions recompute")


def _execution(run: Evidence) -> "Executed":
    from verifier.decoded.kernels import read_execution

    return read_execution(run, "execution")


CHECKS: tuple[tuple[Contract, Check], ...] = (
    ("circuit", kernel_rows),
    ("execution", approved_settings),
    ("execution", model),
    ("execution", predictions),
)
