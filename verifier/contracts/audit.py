"""The statistical audit of a run's evaluation batch. It allows or holds, and lifts no other check's decision."""

from collections.abc import Iterator

from policies.coverage import run_coverage
from policies.policy import Policy
from policies.regimes import I_XF, I_XFM, NOTHING, REGIMES, Regime
from policies.responses import RESPONSES, Response
from provenance.labels.records import Evaluated
from verifier.contracts.roles import independent
from verifier.core.case import Case, Check
from verifier.core.verdict import Contract, Finding, Outcome


def statistics(case: Case) -> Iterator[Outcome]:
    policy = case.policy
    if policy is None:
        return
    exact = run_coverage(policy, NOTHING, raw_data=case.encoding is not None)
    if policy.audit is None:
        if policy.pipeline and exact["feature"] == "none":
            message = (
                "Nothing covers the features: the policy does not pin the evaluation batch. "
                "Give the raw tables with --data, or add an [audit] to the policy."
            )
            yield Finding("audit", "coverage", "hold", message)
        return
    from provenance.errors import MisfitError
    from verifier.audit import findings

    response, regime = RESPONSES[policy.audit.response], REGIMES[policy.audit.regime]
    if "references" in regime and exact["label"] != "exact":
        yield Finding("audit", "coverage", "hold", "The trusted regime needs an [evaluation] in the policy.")
    elif "references" in regime and set(exact.values()) == {"exact"}:
        yield Finding("audit", "coverage", "allow", "features, predictions and labels are all checked exactly")
    elif response.rule is None:
        yield from findings.judge(None, response, exact)
        yield from findings.blind_regions(NOTHING, exact)
    else:
        try:
            yield from _sensors(case, policy, regime, response)
        except MisfitError as error:
            yield Finding("audit", "calibration", "hold", str(error))


def _sensors(case: Case, policy: Policy, regime: Regime, response: Response) -> Iterator[Outcome]:
    from verifier.audit import findings, runs

    run = case.run
    auditor, signer = runs.policy_auditor(policy, [case.owner] if case.owner else [])
    yield from independent(case, "calibration", signer)
    if not {"input", "predictions"} <= run.stages.keys():
        yield Finding("audit", "sensors", "hold", "The run has no batch with predictions to audit.")
        return
    batch = runs.run_batch(run)
    auditor.require_fit(batch, I_XF)
    evaluated = run.stage("evaluation").record(Evaluated) if "evaluation" in run.stages else None
    seen = regime & (I_XFM if evaluated and evaluated.view.scoring.follows_from_matrix else I_XF)
    if evaluated and "counts" in seen:
        batch = runs.with_stand_in_labels(batch, evaluated.matrix, auditor.calibration)
    readings = auditor.read([batch], seen)
    yield runs.Audited(auditor.calibration, signer, readings)
    coverage = run_coverage(policy, readings.watched, raw_data=case.encoding is not None)
    yield from findings.judge(readings, response, coverage)
    yield from findings.blind_regions(readings.watched, coverage)
    yield from auditor.premises(batch, stand_in_labels="confusion" in seen)
    if policy.pipeline and policy.pipeline.declaration.shots and "predictions" in seen:
        yield findings.not_exchangeable("each run trains its own model on a kernel with shot noise")


CHECKS: tuple[tuple[Contract, Check], ...] = (("audit", statistics),)
