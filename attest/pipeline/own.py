"""Signing a user's fitted model into a run, with the predictions that follow from it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from attest.pipeline.estimators import machines_of, parts, transform_of
from provenance.errors import EvidenceError, InputError
from provenance.format.arrays import Floats, kernel_digest
from provenance.format.records import decode, encode
from provenance.format.stages import base_name
from provenance.kernels.records import Execution
from provenance.labels.predictions import Predictions
from provenance.pipeline import svm, transforms
from provenance.pipeline.records import Machines, Model, Network, Own, Transform
from provenance.tables.cells import canonical_label, cell_text
from verifier.toolkit import Executed, Trained, check_machines, forward, read_execution, same_rows

if TYPE_CHECKING:
    from attest.run import Run


def record_model(
    run: "Run", model: Any, train: ArrayLike, labels: ArrayLike, rows: ArrayLike, ids: Iterable[object] | None = None
) -> Predictions:
    """Sign a fitted `model` as plain data, with its predictions for `rows`, so that a verifier can recompute them.

    The model is an SVC, SVR, QSVC or QSVR on an `AttestedKernel`, or a VQC, VQR or other network on a wrapped
    primitive, alone or at the end of a `Pipeline` of scalers and PCA. It was fitted on `train` and `labels`, in this
    run. Both tables and the training labels are stored in the run. `ids` name the rows as the label store does, and
    default to 0, 1, 2 and so on.
    """
    if "model" in run.stages or "predictions" in run.stages:
        raise InputError("A run has one model and one set of predictions. Record another model in a new run.")
    *before, last = parts(model)
    steps, table, batch = [transform_of(step) for step in before], _table(train, "train"), _table(rows, "rows")
    names = [cell_text(item) for item in (range(len(batch)) if ids is None else ids)]
    targets = [canonical_label(label) for label in np.ravel(np.asarray(labels, object)).tolist()]
    try:
        own = Own(table.tolist(), targets, names, batch.tolist(), steps, Machines("", ""))
    except ValueError as error:
        raise InputError(f"The model cannot be recorded: {error}.") from None
    try:
        if step := transforms.unfitted(steps, table):
            raise EvidenceError(f"Its {step.kind} step does not follow from these training rows.{_hint(step)}")
        record, said, uses = (_network if hasattr(last, "neural_network") else _machines)(run, last, own)
    except EvidenceError as error:
        raise InputError(
            f"The model cannot be recorded. {error} Pass the rows and labels that it was fitted on."
        ) from None
    if run.policy and run.policy.data not in (None, transforms.tables_of(table, targets, names, batch)):
        raise InputError("The policy would block this run: the rows, labels or ids are not those of its [data].")
    run.add(decode(encode(record), Model, "The model"), name="model", uses=uses)
    run.add(said, name="predictions", uses=["model", uses[-1]])
    return said


def _machines(run: "Run", solver: Any, own: Own) -> tuple[Model, Predictions, list[str]]:
    from msgspec.structs import replace
    from sklearn.svm import SVC, SVR

    if not isinstance(solver, SVC | SVR) or not hasattr(solver, "support_"):
        kinds = "a fitted SVC, SVR, QSVC, QSVR or quantum neural network"
        raise InputError(f"A recorded model ends in {kinds}; found {type(solver).__name__}.")
    if solver.tol > 1e-3 or getattr(solver, "break_ties", False):
        raise InputError("A recorded model needs tol of at most 0.001, and no break_ties.")
    train, batch = (transforms.apply(own.steps, rows) for rows in (own.train, own.batch))
    if same_rows(train, batch):
        raise InputError("The rows to predict are the training rows. Pass the rows that the model is evaluated on.")
    machines, squares = machines_of(solver, len(train)), _executions(run, train, None)
    if not squares:
        raise EvidenceError("This run has no attest.AttestedKernel evaluated on its training rows.")
    if not _executions(run, batch, train):  # shots that were paid for already are not taken again
        solver.predict(batch)
    if not (crosses := _executions(run, batch, train)):
        raise EvidenceError("Its kernel does not sign into this run.")
    weights = {}
    if isinstance(solver, SVC) and solver.class_weight is not None:
        weights = dict(zip(map(canonical_label, solver.classes_.tolist()), solver.class_weight_.tolist(), strict=True))
    epsilon, error = float(solver.epsilon) if isinstance(solver, SVR) else None, EvidenceError("")
    for square in reversed(squares):  # a search over settings leaves several
        for cross in (each for each in reversed(crosses) if each.record.circuit == square.record.circuit):
            setup = replace(own, learner=Machines(square.name, cross.name, epsilon, weights))
            model = Model(float(solver.C), kernel_digest(square.blocks[0].kobs), machines, setup)
            try:
                check_machines(Trained(model, own.labels, own.ids, (square, cross)))
            except EvidenceError as found:
                error = found
                continue
            return model, svm.predict(model, cross.blocks[-1].kobs, own.ids), [square.name, cross.name]
    raise error


def _executions(run: "Run", x: Floats, y: Floats | None) -> list[Executed]:
    evidence = run.evidence()
    found = ((each, each.blocks[0]) for each in (read_execution(evidence, s) for s in evidence.of_kind(Execution)))
    return [
        e for e, block in found if same_rows(block.x, x) and (block.y is None if y is None else same_rows(block.y, y))
    ]


def _network(run: "Run", estimator: Any, own: Own) -> tuple[Model, Predictions, list[str]]:
    from msgspec.structs import replace

    network, earlier = estimator.neural_network, set(run.stages)
    answers = np.ravel(estimator.predict(transforms.apply(own.steps, own.batch))).tolist()
    jobs = [name for name in run.stages if name not in earlier and base_name(name) == "job"]
    if len(jobs) != 1:
        raise InputError("The network's primitive does not sign into this run. Give it one from run.wrap.")
    inputs = list(range(network.num_inputs))  # the library renames the parameters so that these come first
    encoder = getattr(estimator, "_target_encoder", None)
    if encoder is None:
        setup = Network(jobs[0], inputs, "value", [])
    elif hasattr(network, "sampler"):
        known = getattr(encoder, "categories_", [getattr(encoder, "classes_", None)])[0]
        classes = sorted(set(own.labels), key=float) if known is None else list(map(canonical_label, known.tolist()))
        modulus = len({network.interpret(outcome) for outcome in range(len(classes))})
        setup = Network(jobs[0], inputs, "remainder", classes, max(2, modulus))
    else:
        setup = Network(jobs[0], inputs, "sign", ["-1", "1"])
    said = forward(run.evidence(), own := replace(own, learner=setup), setup)
    if not _agree(said, answers):
        raise InputError(
            "The network reads its results in a way that cannot be recorded. It may take the outcome's remainder by "
            "the number of classes, as VQC does by default, or one expectation value or its sign."
        )
    return Model(1.0, None, [], own), said, jobs


def _agree(said: Predictions, answers: Sequence[Any]) -> bool:
    if any(said.labels):
        tied = [score == 0 for score in said.scores or [1] * len(said.ids)]  # the library's rounding decides those
        pairs = zip(said.labels, map(canonical_label, answers), tied, strict=False)
        return len(answers) == len(tied) and all(ours == theirs or tie for ours, theirs, tie in pairs)
    return len(answers) == len(said.ids) and np.allclose(said.scores or (), answers)


def _hint(step: Transform) -> str:
    return ' PCA must be exact, as with svd_solver="full".' if step.kind == "pca" else ""


def _table(rows: ArrayLike, name: str) -> Floats:
    try:
        table = np.asarray(rows, float)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be a table of numbers.") from None
    if table.ndim != 2 or not np.isfinite(table).all():
        raise InputError(f"`{name}` must be a table of finite numbers, with a row for each item.")
    return table
