"""The operator's stages: the predictions, and the evaluation of them."""

import os

from attest.run import Run
from provenance.errors import InputError
from provenance.files import StrPath
from provenance.labels.items import read_items
from provenance.labels.measure import Joined, read_predictions
from provenance.labels.predictions import Predictions
from provenance.labels.records import Commitment, Evaluated, Ids, Used, make_view, peek_commitment
from provenance.labels.salts import SECRET_BYTES, agree, public_key
from provenance.tables import Source
from verifier.toolkit import Trusted, open_commitment, principals, read_given


def record_predictions(
    run: Run,
    predictions: Source,
    *,
    id: Ids = "id",
    prediction: str = "prediction",
    score: str | None = None,
    metric: str | None = None,
) -> None:
    """Sign the predictions of a model of your own, as the stage `predictions`.

    Given a `metric`, or a blind policy with one, the columns are those that it reads, and answers may be blank.
    """
    required = run.policy.evaluation if run.policy else None
    metric = metric or (required.metric if required and required.blind else None)
    scoring = make_view(metric).scoring if metric else None
    run.add(read_predictions(predictions, id, prediction, score, scoring), name="predictions")


def record_evaluation(
    run: Run,
    store: Source,
    commitment: StrPath | None = None,
    *,
    id: Ids = "id",
    label: str = "label",
    metric: str | None = None,
    negative: object = None,
    positive: object = None,
    trust: Trusted = (),
    table: str | None = None,
    query: str | None = None,
) -> Evaluated:
    """Score the run's predictions against `store`, and sign the result and a digest of the labels.

    Without the public `commitment` there is no root, and the item claim cannot be certified. It is
    authenticated if the run has a policy, or `trust` names the custodian. The metric and its
    classes default to those of the run's policy.
    """
    if "predictions" not in run.stages:
        raise InputError("The run has no predictions to evaluate. Call record_predictions first.")
    view = make_view(metric, negative, run.policy.view if run.policy else None, positive)
    if not view.scoring.of_classes:
        raise InputError(
            f"The operator cannot report {view.metric}, as the run would then hold the labels. "
            "Record the predictions alone, under a policy with blind = true, and let the custodian score them."
        )
    predictions = run.evidence().stage("predictions").record(Predictions)
    committed = None if commitment is None else _commitment(run, commitment, trust)
    items = read_items(committed.spelt(store) if committed else store, id, label, table=table, query=query)
    joined = Joined.of(predictions, items, view, in_view="model" in run.stages)
    record = evaluate(joined, committed, run.id)
    run.add(record, name="evaluation", uses=["predictions"])
    return record


def evaluate(joined: Joined, commitment: Commitment | None, run: str) -> Evaluated:
    used = None
    if commitment is not None:
        ephemeral = os.urandom(SECRET_BYTES)
        secret = agree(ephemeral, commitment.store, run)
        used = Used(commitment.store, public_key(ephemeral), joined.root(secret), joined.ranking_tag(secret))
    return Evaluated(joined.view, joined.matrix, joined.result, used)


def _commitment(run: Run, path: StrPath, trust: Trusted) -> Commitment:
    if custodians := [*principals(trust), *(run.policy.custodian if run.policy else ())]:
        return open_commitment(read_given(path), custodians, path).content
    return peek_commitment(read_given(path), os.fspath(path))[0]
