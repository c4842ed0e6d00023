"""A user's model: its steps follow from the training rows, and its kernel or its job took the rows that they give."""

from collections.abc import Iterator

import numpy as np

from provenance.errors import EvidenceError
from provenance.format.arrays import Floats, kernel_digest
from provenance.jobs import read_job
from provenance.kernels.records import IDEAL, device_name
from provenance.labels.predictions import Predictions
from provenance.metrics import class_order
from provenance.pipeline import svm, transforms
from provenance.pipeline.problems import USUAL_TOLERANCE
from provenance.pipeline.records import Model, Network, Own
from verifier.contracts.inputs import is_pinned
from verifier.core.case import Case
from verifier.core.evidence import Evidence
from verifier.core.verdict import BlindRegion, Finding, Outcome, Result
from verifier.decoded.models import Trained, read_trained

ROWS = 1e-8
"""How far a row that ran may be from the one that the steps give, relative to its size where that is above 1."""


def check(case: Case) -> Iterator[Outcome]:
    run, model = case.run, case.run.stage("model").record(Model)
    own = model.own
    assert own
    if step := transforms.unfitted(own.steps, own.train):
        raise EvidenceError(f"The {step.kind} step of the model is not the one that its training rows give.")
    if isinstance(own.learner, Network):
        classes, simulated = own.learner.classes, _check_network(case, model, own.learner)
        yield BlindRegion("A network's training is not checked: its weights may have been fitted to the true labels.")
        source = "the results of its job"
    else:
        trained = read_trained(run)
        check_machines(trained)
        classes, source = svm.model_classes(model), "the kernel of its feature map"
        simulated = all(executed.record.backend == IDEAL for executed in trained.executions)
    _check_view(case, classes)
    yield Finding("execution", "own_model", "allow", "the model's steps and settings fit its rows")
    yield BlindRegion("The model's steps and settings are the operator's choice, and may be the best of many tried.")
    if "predictions" in run.stages:
        rows = "the rows that the owner approved" if is_pinned(case) else "rows that are the operator's word"
        count, said = len(own.ids), f"This many predictions follow from the stored model and {source}, on {rows}."
        yield Result("predictions", count, (count, count), ("recomputed" if simulated else "signed",), said)


def check_machines(trained: Trained) -> None:
    model, square, cross = trained.model, trained.square, trained.cross
    assert model.own
    train, batch = (transforms.apply(model.own.steps, rows) for rows in (model.own.train, model.own.batch))
    if square.y is not None or not all(map(same_rows, (square.x, cross.x, cross.y), (train, batch, train))):
        raise EvidenceError("The kernel was computed on other rows than the model's steps give.")
    if len({(each.circuit.written, each.record.shots, each.record.backend) for each in trained.executions}) > 1:
        raise EvidenceError("The model was trained on one feature map, device or number of shots, and used on another.")
    if model.kernel != kernel_digest(square.kobs):
        raise EvidenceError(f"The model was not trained on the kernel of {trained.executions[0].name}.")
    classes, labels = svm.model_classes(model), sorted(set(trained.labels))
    if classes != [""] and classes != class_order(labels) and (classes != labels or len(labels) < 3):
        raise EvidenceError("The model's classes are not those of its training labels, in their order.")
    kernel = svm.solver_kernel(square.kobs)
    if [(machine.classes, len(machine.weights)) for machine in model.machines] != [
        (problem.classes, len(train)) for problem in trained.problems
    ] or not model.machines:
        raise EvidenceError("The model needs one machine on the training rows for each pair of classes.")
    for machine, problem in zip(model.machines, trained.problems, strict=True):
        if not problem.violation(kernel, machine) <= 1.1 * USUAL_TOLERANCE:
            raise EvidenceError("The model is not the one that training on the anchored kernel and labels gives.")


def _check_network(case: Case, model: Model, network: Network) -> bool:
    """Whether the job ran on a noiseless simulator."""
    from verifier.contracts.jobs.circuits import origin_of

    if model.machines or model.kernel:
        raise EvidenceError("The model is a network, and cannot have support-vector machines.")
    request = read_job(case.run.stage(network.job)).record.request
    origin = origin_of(case, request.pubs[0]) if request.pubs else None
    if origin and origin.form != "same":
        raise EvidenceError(f"The network's {network.job} did not run the approved circuit itself.")
    return device_name(request.backend) == IDEAL


def forward(run: Evidence, own: Own, network: Network) -> Predictions:
    """What a network's job predicts."""
    from verifier.recomputation.pubs import PubRef

    job = read_job(run.stage(network.job))
    pubs = [PubRef(job, index) for index in range(len(job.record.request.pubs))]
    if job.record.status != "done" or len({(pub.record.circuit, pub.record.observables) for pub in pubs}) != 1:
        raise EvidenceError(f"A network's forward pass is one circuit and observable, and {job.name} is not.")
    values, inputs = np.concatenate([pub.rows for pub in pubs]), network.inputs
    distinct = len(set(inputs)) == len(inputs) and max(inputs, default=0) < values.shape[1]
    if not distinct or not same_rows(values[:, inputs], transforms.apply(own.steps, own.batch)):
        raise EvidenceError(f"{job.name} ran on other rows than the model's steps give.")
    if np.ptp(np.delete(values, inputs, axis=1), axis=0).any():
        raise EvidenceError(f"{job.name} gives the network other weights for some of the items.")
    classes, sampled = network.classes, job.record.request.primitive == "sampler"
    expected = [] if network.readout == "value" else sorted(set(own.labels))
    fits = (network.readout == "remainder") == sampled and (network.readout != "sign" or len(classes) == 2)
    if not fits or sorted(classes) != expected or (sampled and network.modulus > len(classes)):
        raise EvidenceError(f"The network's classes and readout do not fit its training labels and {job.name}.")
    if sampled:
        shots = [rows for pub in pubs for rows in pub.bits(run)]
        powers = [pow(2, bit, network.modulus) for bit in range(shots[0].shape[-1])]
        shares = np.array([np.bincount(s @ powers % network.modulus, None, len(classes)) / len(s) for s in shots])
        labels, scores = [classes[winner] for winner in shares.argmax(axis=1)], shares[:, -1] - shares[:, 0]
    else:
        scores = np.concatenate([np.ravel(arrays["evs"]) for arrays in job.results])
        labels = [classes[int(score > 0)] if classes else "" for score in scores]
    if len(labels) != len(own.ids):
        raise EvidenceError(f"{job.name} does not have one result for each item.")
    scores = scores if classes == class_order(classes) else -scores
    return Predictions(own.ids, labels, scores.tolist() if len(classes) <= 2 else None)


def same_rows(found: Floats | None, expected: Floats) -> bool:
    if found is None or found.shape != expected.shape:
        return False
    return bool((np.abs(found - expected) <= ROWS * np.maximum(1, np.abs(expected))).all())


def _check_view(case: Case, classes: list[str]) -> None:
    """Beside a negative class, 0 and 1 are read as negative and positive, and scores as rising with the positive."""
    if not case.policy or (negative := case.policy.view.negative) is None or not any(classes):
        return
    inverted = case.policy.view.scoring.reads_scores and negative != class_order(classes)[0]
    if inverted or (set(classes) <= {"0", "1"} and negative != "0"):
        raise EvidenceError(f"The policy's negative class {negative!r} must be the first of the model's classes.")
