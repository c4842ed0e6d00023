"""The pipeline after its kernel: the right rows went in, the model is the optimum, and its predictions recompute."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from provenance.errors import EvidenceError
from provenance.labels.predictions import Predictions
from provenance.metrics import class_order
from provenance.pipeline.records import Declaration, Input, Model, Network
from verifier.core.case import Case, Check
from verifier.core.evidence import Evidence
from verifier.core.verdict import BlindRegion, Contract, Finding, Outcome

if TYPE_CHECKING:
    from verifier.decoded.kernels import Executed

MARGIN = 1e-6
"""A decision value this near zero could fall either way within the solver's tolerance."""
OWN_MARGIN = 1e-2
"""The same for a user's model, which scikit-learn trains less closely."""
COUNTS_SHARE, DECISIONS_SHARE, SCORE_SHARE = 0.25, 0.25, 0.5
"""How a run with a model shares the policy's level between its three tests of shot noise."""


def approved_settings(case: Case) -> Iterator[Outcome]:
    if not (case.policy and case.policy.pipeline and "model" in case.run.stages):
        return
    if not _built_in(case.run):
        raise EvidenceError("The policy approves a pipeline, and the run has a model of the operator's own.")
    run, kernel = case.run, _execution(case.run).record
    preprocessing, c = run.stage("input").record(Input).preprocessing, run.stage("model").record(Model).c
    used = Declaration(preprocessing, kernel.backend, kernel.shots, kernel.repair, c)
    if difference := next(case.policy.pipeline.declaration.departures(used), None):
        raise EvidenceError(f"The run departs from the policy: {difference}.")
    if others := [name for name, stage in run.stages.items() if stage.kind == "execution" and name != "execution"]:
        raise EvidenceError(f"The approved pipeline estimates its kernel once; the run also has {others[0]}.")
    yield Finding("execution", "approved_settings", "allow", "backend, shots and model settings are as approved")


def kernel_rows(case: Case) -> Iterator[Outcome]:
    if not _built_in(case.run):
        return
    encoded, blocks = case.run.stage("input").record(Input), _execution(case.run).blocks
    train = encoded.fitted.train.features
    rows = [(block.x.tolist(), None if block.y is None else block.y.tolist()) for block in blocks]
    if rows != [(train, None), (encoded.batch.features, train)]:
        raise EvidenceError("The kernel was computed on other rows than the encoded features of the input stage.")
    yield Finding("circuit", "kernel_rows", "allow", "the kernel's rows are the attested inputs")


def model(case: Case) -> Iterator[Outcome]:
    """Optimality is checked, not retraining: it is quick, and needs no particular scikit-learn."""
    if not _built_in(case.run):
        return
    import numpy as np

    from provenance.format.arrays import kernel_digest
    from provenance.pipeline import svm

    signed, labels = case.run.stage("model").record(Model), case.run.stage("input").record(Input).fitted.labels
    kobs = _execution(case.run).blocks[0].kobs
    if signed.kernel != (anchor := kernel_digest(kobs)):
        raise EvidenceError(f"The model was trained on the kernel {signed.kernel!s:.12}; the run's is {anchor[:12]}.")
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
    from verifier.decoded.models import read_trained

    signed, found = case.run.stage("model").record(Model), case.run.stage("predictions").record(Predictions)
    if signed.own and isinstance(signed.own.learner, Network):
        from verifier.contracts.own_model import forward

        expected = forward(case.run, signed.own, signed.own.learner)
    else:
        trained = read_trained(case.run)
        kobs = trained.cross.kobs
        if not signed.machines or any(kobs.shape != (len(trained.ids), len(m.weights)) for m in signed.machines):
            raise EvidenceError("The model, the kernel and the evaluation batch have sizes that do not fit.")
        expected, margin = svm.predict(signed, kobs, trained.ids), OWN_MARGIN if signed.own else MARGIN
        close = int((abs(svm.decision_values(signed, kobs)) < margin).any(axis=1).sum())
        if close and any(expected.labels):
            yield BlindRegion(f"{close} of the predictions lie so near the boundary that rounding could decide them.")
    if found.ids != (ids := expected.ids):
        raise EvidenceError("The predictions are for other items than the evaluation batch.")
    if wrong := [item for item, one, other in zip(ids, found.labels, expected.labels, strict=True) if one != other]:
        raise EvidenceError(f"The model predicts otherwise for {len(wrong):,} of the items, first for {wrong[0]}.")
    if found.scores != expected.scores:
        raise EvidenceError("The scores are not the model's decision values.")
    yield Finding("execution", "predictions", "allow", f"all {len(ids)} predictions recompute")


def own_model(case: Case) -> Iterator[Outcome]:
    if "model" in case.run.stages and not _built_in(case.run):
        from verifier.contracts.own_model import check

        yield from check(case)


def decision_values(case: Case) -> Iterator[Outcome]:
    """Counts that fit Ksem entry by entry may still all lean the way that moves one prediction."""
    if "model" not in case.run.stages or not case.run.stage("model").record(Model).machines:
        return
    from verifier.contracts.decisions import least_likely
    from verifier.decoded.models import read_trained

    trained = read_trained(case.run)
    if (ideal := trained.ideal) is None:
        return
    level = case.tolerances.level * DECISIONS_SHARE
    found = least_likely(trained, *ideal)
    if found.p_value > level:
        yield Finding(
            "execution", "decision_values", "allow", "each decision value fits the ideal kernel within shot noise"
        )
    else:
        message = (
            f"The counts of the {found.block} kernel move the decision value of item {trained.ids[found.item]} by "
            f"{found.z:+.1f} standard errors, which shot noise does not explain (p = {found.p_value:.2g}, level "
            f"{level:.2g}). Estimate the kernel again in a new run."
        )
        yield Finding("execution", "decision_values", "hold", message)


def luck(case: Case) -> Iterator[Outcome]:
    """Noise that favours the true labels looks like any other noise to all but the custodian, who has the labels."""
    run = case.run
    if not (case.policy and {"model", "reference"} <= run.stages.keys() and run.stage("model").record(Model).machines):
        return
    from provenance.labels.records import Reference
    from verifier.decoded.models import read_trained

    if not any(executed.record.shots for executed in read_trained(run).executions):
        return
    lucky = run.stage("reference").record(Reference).too_lucky
    if lucky is None:
        yield BlindRegion("The reference does not test the score against honest repeats: shot noise may be steered.")
    elif lucky:
        message = (
            "The score is better than shot noise explains: none of the honest repeats that the custodian simulated "
            "did as well. Estimate the kernel again in a new run."
        )
        yield Finding("execution", "luck", "hold", message)
    else:
        yield Finding("execution", "luck", "allow", "the score is within the range of simulated honest repeats")


def _built_in(run: Evidence) -> bool:
    return "model" in run.stages and not run.stage("model").record(Model).own


def _execution(run: Evidence) -> "Executed":
    from verifier.decoded.kernels import read_execution

    return read_execution(run, "execution")


CHECKS: tuple[tuple[Contract, Check], ...] = (
    ("circuit", kernel_rows),
    ("execution", approved_settings),
    ("execution", model),
    ("execution", own_model),
    ("execution", predictions),
    ("execution", decision_values),
    ("execution", luck),
)
