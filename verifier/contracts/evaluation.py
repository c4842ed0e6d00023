"""The evaluation contract: the reported result against its own matrix, and against the custodian's reference."""

from collections.abc import Iterator

from msgspec.structs import replace

from policies.policy import CLAIMS, ClaimName, Evaluation
from provenance.errors import EvidenceError
from provenance.labels.precision import half_unit, shown
from provenance.labels.predictions import Predictions
from provenance.labels.records import COMMITMENT_FILE, Evaluated, Reference, View
from provenance.pipeline.records import Model
from verifier.contracts.roles import independent
from verifier.core.case import Case, Check
from verifier.core.commitments import SignedCommitment, open_commitment
from verifier.core.verdict import BlindRegion, Claim, Contract, Finding, Outcome, Result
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
    if predictions and predictions.by_class is not None and "model" in run.stages:
        raise EvidenceError("The predictions have a score for each class, which the run's model does not give.")
    if "evaluation" not in run.stages:
        required = case.policy.evaluation if case.policy else None
        if "reference" in run.stages and predictions is None:
            raise EvidenceError("The run has a reference, but no predictions.")
        if required and not (required.blind and predictions):
            missing = "predictions" if required.blind else "an evaluation"
            yield Finding("evaluation", "consistency", "hold", f"The policy requires {missing}; the run has none.")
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
    if not metric.of_classes:
        raise EvidenceError(f"The run reports {metric.name}, which only a custodian computes.")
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
    reported = run.stage("evaluation").record(Evaluated) if "evaluation" in run.stages else None
    blind = bool(policy and policy.evaluation and policy.evaluation.blind)
    if not reported and not ("predictions" in run.stages and (blind or "reference" in run.stages)):
        return
    if policy is None or "reference" not in run.stages:
        yield from _unreferenced(case, reported)
        return
    required = policy.evaluation or Evaluation(claim="conclusion")
    stage = run.stage("reference")
    true = stage.record(Reference).beside(reported) if reported else stage.record(Reference)
    commitment = open_commitment(stage.read(COMMITMENT_FILE), policy.custodian, "The reference's commitment")
    predictions = run.stage("predictions").record(Predictions)
    claims.check_binding(true, commitment, predictions, run.run_id, case.tolerances.metric)
    premises = [
        *_version(case, commitment, required),
        *claims.coverage(true.items, commitment.content.items, required.subset),
    ]
    _check_chosen(case, true.view)
    if reported:
        if true.view != reported.view:
            raise EvidenceError(f"The run reports {reported.view}, but the reference is for {true.view}.")
        _check_ranking(case, reported, true.format)
        compared = _compare(reported, true, commitment, required, case)
    else:
        if policy.evaluation and true.view != policy.view:
            raise EvidenceError(f"The reference is for {true.view}; the policy requires {policy.view}.")
        if true.format == 1 or (true.same_matrix, true.same_ranking, true.same_items) != (None, None, None):
            raise EvidenceError("The run has a reference to an evaluation, but no evaluation.")
        if policy.evaluation and not blind:  # which `consistency` holds
            return
        compared, required = _scored(true, commitment), replace(required, materiality=0.0)
        yield BlindRegion("Whether the operator had the labels from elsewhere, or earlier scores, cannot be seen.")
    yield from claims.standing_on(premises, claims.settle(compared, required, REMEDY))
    yield _result(true, commitment)


def _scored(true: Reference, commitment: SignedCommitment) -> dict[ClaimName, Compared]:
    """In a blind run no labels are used but the custodian's own, so no second set can differ from them."""
    said: dict[ClaimName, str] = {
        "conclusion": f"{true.name} is {shown(true.result, true.decimals)}, as the custodian scored the predictions",
        "aggregate": "the only aggregate is the custodian's",
        "item": f"the only labels used are those of {commitment}",
    }
    return {name: Compared(True, said[name]) for name in CLAIMS[: CLAIMS.index(true.level) + 1]}


def _result(true: Reference, commitment: SignedCommitment) -> Result:
    half = half_unit(true.decimals)
    rests_on = f"The custodian scored the signed predictions against the labels of {commitment}."
    return Result(true.name, true.result, (true.result - half, true.result + half), ("certified",), rests_on)


def _check_chosen(case: Case, view: View) -> None:
    if view.chosen is not None and view.scoring.reads_scores and "model" in case.run.stages:
        for machine in case.run.stage("model").record(Model).machines:
            if (rising := machine.classes[1]) != view.chosen:
                raise EvidenceError(f"The result is {view}, but the model's scores rise with {rising[:40]!r}.")


def _check_ranking(case: Case, reported: Evaluated, version: int) -> None:
    if reported.view.scoring.reads_scores and reported.view.chosen is None:
        machines = case.run.stage("model").record(Model).machines if "model" in case.run.stages else []
        classes = machines[0].classes if machines else reported.matrix.actual
        claims.check_ranking(reported.view.scoring, classes, version, machines[0].classes[1] if machines else None)


def _unreferenced(case: Case, reported: Evaluated | None) -> Iterator[Outcome]:
    if reported:
        _check_ranking(case, reported, version=2)
    if case.policy and case.policy.waives_reference:
        yield BlindRegion("No custodian vouches for the labels: the reported result rests on the operator's own.")
        return
    advice = "The custodian adds one with `qattest labels reference`." if case.policy else "Verify with the policy."
    subject = "The result has" if reported else "The predictions have"
    yield Finding("evaluation", "reference", "hold", f"{subject} no reference from a trusted custodian. {advice}")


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
            true.name, reported.result, true.result, materiality, case.tolerances.metric, half_unit(true.decimals)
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
