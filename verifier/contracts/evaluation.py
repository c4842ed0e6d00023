"""The evaluation contract: the reported result against its own matrix, and against the custodian's reference."""

from collections.abc import Iterator

from policies.policy import ClaimName, Evaluation
from provenance.errors import EvidenceError
from provenance.labels.predictions import Predictions
from provenance.labels.records import COMMITMENT_FILE, Evaluated, Reference
from provenance.pipeline.records import Model
from verifier.contracts.roles import independent
from verifier.core.case import Case, Check
from verifier.core.commitments import SignedCommitment, open_commitment
from verifier.core.verdict import BlindRegion, Claim, Contract, Finding, Outcome
from verifier.labels import claims
from verifier.labels.claims import Compared
from verifier.labels.versions import currency

REMEDY = (
    "The custodian must sign a stronger reference; for the item claim, the operator must evaluate with the commitment."
)


def consistency(case: Case) -> Iterator[Outcome]:
    """What needs no labels: M counts the signed predictions, and R follows from M."""
    run = case.run
    predictions = run.stage("predictions").record(Predictions) if "predictions" in run.stages else None
    if "evaluation" not in run.stages:
        if "reference" in run.stages:
            raise EvidenceError("The run has a reference, but no evaluation.")
        if case.policy and case.policy.evaluation:
            yield Finding("evaluation", "consistency", "hold", "The policy requires an evaluation; the run has none.")
        if predictions and "model" not in run.stages:
            yield BlindRegion("The predictions are signed, not recomputed: the run has no model.")
        return
    stage = run.stage("evaluation")
    if predictions is None or not stage.uses(run.stage("predictions")):
        raise EvidenceError("The evaluation does not use the run's predictions.")
    if "model" not in run.stages:
        yield BlindRegion("The predictions are signed, not recomputed: they may have been made from the labels.")
    reported = stage.record(Evaluated)
    if case.policy and case.policy.evaluation and reported.view != case.policy.view:
        raise EvidenceError(f"The run reports {reported.view}; the policy requires {case.policy.view}.")
    claims.check_predicted(reported.matrix, predictions, reported.view, "The reported")
    metric = reported.view.scoring
    if metric.follows_from_matrix:
        own = metric.from_matrix(reported.matrix)
        if not abs(reported.result - own) <= case.tolerances.metric:
            yield Claim("conclusion", "violated")
            raise EvidenceError(
                f"The run reports {reported.name} {reported.result:.10g}, but its own matrix gives {own:.10g}."
            )
    elif metric.reads_scores and predictions.scores is None:
        raise EvidenceError(f"{metric.name} needs signed scores, and the predictions have none.")
    elif not metric.bounds[0] <= reported.result <= metric.bounds[1]:
        raise EvidenceError(f"{metric.name} lies between {metric.bounds[0]:g} and {metric.bounds[1]:g}.")
    yield Finding("evaluation", "consistency", "allow", "the reported result fits the signed predictions")


def reference(case: Case) -> Iterator[Outcome]:
    run, policy = case.run, case.policy
    if "evaluation" not in run.stages:
        return
    if policy is None or "reference" not in run.stages:
        yield from _unreferenced(case)
        return
    required = policy.evaluation or Evaluation(claim="conclusion")
    stage, reported = run.stage("reference"), run.stage("evaluation").record(Evaluated)
    true = stage.record(Reference).beside(reported)
    commitment = open_commitment(stage.read(COMMITMENT_FILE), policy.custodian, "The reference's commitment")
    predictions = run.stage("predictions").record(Predictions)
    claims.check_binding(true, commitment, predictions, run.run_id, case.tolerances.metric)
    if true.view != reported.view:
        raise EvidenceError(f"The run reports {reported.view}, but the reference is for {true.view}.")
    _check_ranking(case, reported, true.format)

    premises = [
        *_version(case, commitment, required),
        *claims.coverage(true.items, commitment.content.items, required.subset),
    ]
    compared = _compare(reported, true, commitment, required, case)
    yield from claims.standing_on(premises, claims.settle(compared, required, REMEDY))


def _check_ranking(case: Case, reported: Evaluated, version: int) -> None:
    if reported.view.scoring.reads_scores:
        machines = case.run.stage("model").record(Model).machines if "model" in case.run.stages else []
        classes = machines[0].classes if machines else reported.matrix.actual
        claims.check_ranking(reported.view.scoring, classes, version, machines[0].classes[1] if machines else None)


def _unreferenced(case: Case) -> Iterator[Outcome]:
    _check_ranking(case, case.run.stage("evaluation").record(Evaluated), version=2)
    if case.policy and case.policy.waives_reference:
        yield BlindRegion("No custodian vouches for the labels: the reported result rests on the operator's own.")
        return
    advice = "The custodian adds one with `qattest labels reference`." if case.policy else "Verify with the policy."
    yield Finding("evaluation", "reference", "hold", f"The result has no reference from a trusted custodian. {advice}")


def _version(case: Case, commitment: SignedCommitment, required: Evaluation) -> Iterator[Outcome]:
    yield Finding("evaluation", "commitment", "allow", f"the labels are those of {commitment}")
    yield from independent(case, "commitment to the labels", commitment.signer)
    if required.commitment not in (None, commitment.digest):
        message = f"The reference uses {commitment}; the policy pins the commitment {str(required.commitment)[:12]}."
        yield Finding("evaluation", "commitment", "block", message)
    if required.latest and not case.latest:
        message = f"The policy requires the latest labels, and the reference uses {commitment}. Give --latest."
        yield Finding("evaluation", "version", "hold", message)
    if required.commitment is None and not case.latest:
        yield BlindRegion("The policy pins no commitment: any store that the custodian signed is accepted.")
    yield from currency(commitment, case.latest)


def _compare(
    reported: Evaluated, true: Reference, commitment: SignedCommitment, required: Evaluation, case: Case
) -> dict[ClaimName, Compared]:
    # From the true scores and labels, only the true result follows.
    materiality = 0.0 if true.same_ranking else required.materiality
    compared: dict[ClaimName, Compared] = {
        "conclusion": claims.compare_results(
            true.name, reported.result, true.result, materiality, case.tolerances.metric
        )
    }
    if true.matrix is None and true.same_matrix is None:
        return compared
    aggregate = claims.compare_matrices(reported.matrix, true.matrix or False, true.same_ranking is not False)
    if true.view.scoring.follows_from_matrix or true.same_ranking is not None or not aggregate.holds:
        compared["aggregate"] = aggregate
    if true.same_items is not None:
        same = true.same_items and aggregate.holds  # the true root beside a false matrix is not the root of labels used
        message = f"The labels used differ from those of {commitment}. `qattest labels verify` names the items."
        compared["item"] = Compared(same, "every label used is the committed one" if same else message)
    return compared


CHECKS: tuple[tuple[Contract, Check], ...] = (("evaluation", consistency), ("evaluation", reference))
