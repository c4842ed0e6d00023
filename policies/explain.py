"""What a policy certifies and what it would catch, from the policy alone.

A class of intervention has the coverage that holds for every member, against an operator who signs again.
Classes overlap, and a change that lies in several has the best coverage among them. A policy for a pipeline alone
is not told of the classes of jobs, nor one for declared results alone of those of models and labels.

- `result`: exact with `[results]`. `problem`: exact with `circuits` too.
- `raw`, `device`, `evasion`: exact with `refetch`; otherwise statistical, without `accept_unchecked`.
- `withheld`: exact without `accept_unchecked`.
- `record`, `kernel`: exact with any policy.
- `training`: exact with `pipeline` or `data`. `predictions`: exact with `pipeline`.
- `features`: exact with `data`, `pin_batch`, or `--data`; otherwise statistical with an audit that sees the features.
- `circuit`: exact with `pipeline` or `circuits`.
- `estimate`: exact with an exact kernel, or `refetch`; otherwise statistical on a device that is not
  `uncalibrated`.
- `label-result`: exact with any claim; otherwise statistical with an audit in the joint regime.
- `label-counts`: exact with the aggregate claim; otherwise statistical with an audit in the joint or label-counts
  regime.
- `label-aggregate`: exact with the aggregate claim; otherwise statistical with an audit in the joint regime.
- `label-items`: exact with the item claim.

In every other case it is `none`. A claim catches nothing if the operator holds the custodian's key.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, TypeAlias, get_args

from policies.coverage import run_coverage
from policies.policy import CLAIMS, SEPARATE, ClaimName, Policy
from policies.regimes import I_XF, I_XFM, NOTHING, REGIMES, Coverage, Regime
from policies.responses import RESPONSES
from policies.signers import Principal, party
from provenance.clock import today
from provenance.format.providers import ANY_PROVIDER, PROVIDERS, backend_kind
from provenance.format.records import Printable
from provenance.kernels.records import IDEAL

Threat: TypeAlias = Literal[
    "record",
    "result",
    "problem",
    "raw",
    "device",
    "evasion",
    "withheld",
    "training",
    "features",
    "circuit",
    "estimate",
    "kernel",
    "predictions",
    "label-result",
    "label-counts",
    "label-aggregate",
    "label-items",
]

TITLES: dict[Threat, str] = {
    "record": "Edits to a run after it was signed",
    "result": "A reported number that the jobs do not give",
    "problem": "A shifted Hamiltonian, or one on the wrong qubits",
    "raw": "Forged expectation values or steered counts",
    "device": "A forgery hidden by calling the backend noisy or IBM",
    "evasion": "A forgery hidden by a reset, spare qubits, terms of weight zero or a loose precision",
    "withheld": "Jobs marked as failed, and not run again",
    "training": "Other training data or preprocessing",
    "features": "Changes to the evaluation features",
    "circuit": "A circuit that is not equivalent to an approved one",
    "estimate": "A forged estimate of a kernel, or its counts",
    "kernel": "Edits to a kernel after it was measured",
    "predictions": "Edits to the model or its predictions",
    "label-result": "Label changes that move the result",
    "label-counts": "Label changes that move the class counts",
    "label-aggregate": "Label changes that move the confusion matrix",
    "label-items": "Label changes that keep the confusion matrix",
}
LEAST_CLAIM: dict[Threat, ClaimName] = {
    "label-result": "conclusion",
    "label-counts": "aggregate",
    "label-aggregate": "aggregate",
    "label-items": "item",
}
"""Corollary 3: the weakest reference that catches each exactly."""

APPROVE = 'Approve the pipeline: pipeline = "run.toml". For a model of the operator\'s own, give [data].'
REQUIRE = "Require it under [results.NAME]. `qattest init --trial RUN` writes that."
APPROVE_CIRCUIT = 'Approve one: circuits = ["FILE.qasm"].'
REFETCH = f"Run on {ANY_PROVIDER} with refetch = true, so that the auditor fetches the counts."


@dataclass(frozen=True)
class Statement:
    threat: Threat
    title: str
    coverage: Coverage
    reason: str
    remedy: str | None
    """The cheapest evidence that would make it exact."""


@dataclass(frozen=True)
class Explanation(Printable):
    self_attested: bool
    certifies: list[ClaimName]
    """The claims that every allowed run has certified."""
    threats: list[Statement]
    holds: list[str]
    """Why no run can be allowed at all."""
    needs: list[str]
    """What a run is held without, beside the run itself."""
    assumes: list[str]
    results: list[str]
    """The results that every allowed run declares."""
    conclusion: str
    """All of this in a few sentences."""

    def coverage(self, *threats: Threat) -> Coverage:
        """Of a change that lies in all of these classes."""
        order: tuple[Coverage, ...] = get_args(Coverage)
        found = (each.coverage for each in self.threats if each.threat in threats)
        return max(found, key=order.index, default=order[0])


def explain(
    policy: Policy, owner: Principal | None = None, *, sensors: Sequence[Regime] | None = None, raw_data: bool = False
) -> Explanation:
    """`sensors` has the regime of each sensor in the audit's calibration; by default none is missing.

    `raw_data` says that the auditor brings the raw tables.
    """
    watched = _watched(policy, sensors)
    # Where only the raw tables can release a run, every allowed run was checked against them.
    needs_data = bool(policy.pipeline) and run_coverage(policy, watched)["feature"] == "none"
    needs_data &= policy.audit is None or RESPONSES[policy.audit.response].needs_coverage
    raw_data |= needs_data
    claim = policy.evaluation.claim if policy.evaluation and not policy.waives_reference else None
    certifies = list(CLAIMS[: CLAIMS.index(claim) + 1]) if claim else []
    threats = [
        _said("record", "exact", "Every file is under a signature."),
        _circuit(policy),
    ]
    if policy.results or not policy.pipeline:
        threats += _jobs(policy)
    if policy.pipeline or policy.data or policy.evaluation or policy.audit or not policy.results:
        threats += [
            *_pipeline(policy),
            _features(policy, watched, raw_data),
            _estimate(policy),
            _said("kernel", "exact", "The kernel that is used is recomputed from the one that was measured."),
            *(_labels(threat, policy, certifies, watched) for threat in LEAST_CLAIM),
        ]
    # A model's rows that nothing pins certify no claim. Where that holds the run, no allowed run has them.
    pinned = policy.data or (policy.pipeline and (policy.pipeline.batch or raw_data))
    if not pinned and (policy.pipeline or policy.audit or policy.accept_unchecked):
        certifies = []
    holds = list(_holds(policy, owner, watched, raw_data))
    return Explanation(
        policy.self_attested,
        certifies,
        sorted(threats, key=lambda each: list(TITLES).index(each.threat)),
        holds,
        list(_needs(policy, needs_data)),
        list(_assumes(policy, owner)),
        list(policy.results),
        _conclusion(policy, certifies, threats, holds),
    )


def _conclusion(policy: Policy, certifies: list[ClaimName], threats: list[Statement], holds: list[str]) -> str:
    if holds:
        return "This policy can allow no run."
    how = "perhaps on the operator's word" if policy.accept_unchecked else "checked"
    gives = [f"the result {name} ({how})" for name in policy.results]
    gives += [f"a score from the committed labels, up to the {certifies[-1]} claim"] if certifies else []
    lead = f"An allowed run has {' and '.join(gives)}." if gives else "An allowed run need have no checked result."
    count = Counter(each.coverage for each in threats)
    return (
        f"{lead} Of {len(threats)} kinds of fraud, the policy catches {count['exact']} exactly and "
        f"{count['statistical']} statistically, and cannot see {count['none']}."
    )


def _jobs(policy: Policy) -> Iterator[Statement]:
    if not policy.results:
        yield _said("result", "none", "No result is required, so a number may go undeclared and unchecked.", REQUIRE)
        yield _said("problem", "none", "No observable is approved, so any may be measured.", REQUIRE)
    else:
        yield _said("result", "exact", "Each required result is derived again from the signed jobs.")
        if policy.circuits:
            yield _said("problem", "exact", "The observable must be the policy's, on the approved circuit's qubits.")
        else:
            yield _said("problem", "none", "With no approved circuit, any qubit may play any part.", APPROVE_CIRCUIT)
    hidden: tuple[Threat, ...] = ("raw", "device", "evasion")
    strict = "Drop accept_unchecked."
    if policy.refetch:
        fetched = f"Every result must be the one that the auditor fetches from {ANY_PROVIDER}."
        yield from (_said(threat, "exact", fetched) for threat in hidden)
    elif policy.accept_unchecked:
        accepted = "What no check reaches is accepted, and the operator can put a job out of reach."
        yield from (_said(threat, "none", accepted, strict) for threat in hidden)
    else:
        reason = "They are tested against a simulation, which misses a change within the shot noise or precision."
        yield _said("raw", "statistical", reason, REFETCH)
        reason = "Results must fit the device's noise or the run holds, but a value can be moved within that band."
        yield _said("device", "statistical", reason, REFETCH)
        reason = "The job is tested all the same, or the run holds. A change within the test's margin still passes."
        yield _said("evasion", "statistical", reason, REFETCH)
    if policy.accept_unchecked:
        yield _said("withheld", "none", "A job with no result is accepted on the operator's word.", strict)
    else:
        yield _said("withheld", "exact", "The run holds unless the provider confirms the failure.")


def own_custodians(policy: Policy) -> list[Principal]:
    """The custodians whose references count although the operator holds their key."""
    return [each for each in policy.custodian if policy.self_attested and party(each) in _operators(policy)]


def _operators(policy: Policy) -> set[str]:
    return {party(each) for role in (policy.operator, *policy.stages.values()) for each in role}


def _said(threat: Threat, coverage: Coverage, reason: str, remedy: str | None = None) -> Statement:
    return Statement(threat, TITLES[threat], coverage, reason, remedy)


def _watched(policy: Policy, sensors: Iterable[Regime] | None) -> Regime:
    """What the sensors whose firing holds a run can see of it."""
    if policy.audit is None or RESPONSES[policy.audit.response].rule is None:
        return NOTHING
    with_matrix = policy.evaluation and not policy.evaluation.blind and policy.view.scoring.follows_from_matrix
    seen = REGIMES[policy.audit.regime] & (I_XFM if with_matrix else I_XF)
    return seen if sensors is None else reduce(Regime.__or__, (each for each in sensors if each <= seen), NOTHING)


def _pipeline(policy: Policy) -> Iterator[Statement]:
    if policy.pipeline:
        yield _said("training", "exact", "The policy holds the owner's own encoding.")
        yield _said(
            "predictions", "exact", "The model must be the optimum for its kernel, and its predictions recompute."
        )
    elif policy.data:
        yield _said("training", "exact", "The rows are the policy's. The model's steps are the operator's choice.")
        reason = "Predictions recompute from the stored model, but a network's weights may be any."
        yield _said("predictions", "none", reason, "Approve a pipeline, whose model must be the optimum.")
    else:
        yield _said("training", "none", "No data is approved.", APPROVE)
        yield _said("predictions", "none", "A run need have no model, and its predictions are only signed.", APPROVE)


def _features(policy: Policy, watched: Regime, raw_data: bool) -> Statement:
    if policy.data:
        return _said("features", "exact", "The evaluation rows must be those that the policy approves.")
    if policy.pipeline is None:
        return _said("features", "none", "No data is approved.", APPROVE)
    coverage = run_coverage(policy, watched, raw_data=raw_data)["feature"]
    if coverage == "exact":
        source = "the batch that the policy pins" if policy.pipeline.batch else "the auditor's raw tables"
        return _said("features", coverage, f"They must equal {source}, within {policy.tolerances.encoding:g}.")
    reason = "sensors compare it with clean ones" if coverage == "statistical" else "no sensor that counts sees them"
    remedy = "Set pin_batch = true, or give the auditor the raw tables for --data."
    return _said("features", coverage, f"The batch is not pinned, and {reason}.", remedy)


def _circuit(policy: Policy) -> Statement:
    if not policy.circuits:
        return _said("circuit", "none", "No circuit is approved.", APPROVE_CIRCUIT)
    choice = f" The operator may pick any of the {count}." if (count := len(policy.feature_maps)) > 1 else ""
    return _said("circuit", "exact", f"Its hash must be approved, or it must be shown equivalent.{choice}")


def _untested(policy: Policy, device: str) -> bool:
    return device != IDEAL and device.lower() in (name.strip().lower() for name in policy.uncalibrated)


def _estimate(policy: Policy) -> Statement:
    if policy.refetch:
        return _said("estimate", "exact", f"The counts must be those that the auditor fetches from {ANY_PROVIDER}.")
    if policy.pipeline is None:
        if policy.accept_unchecked or policy.uncalibrated:
            return _said("estimate", "none", "The operator can pick a device or shots that no test reaches.", REFETCH)
        reason = "Counts are tested, or the run holds. The operator picks the device and shots, and so how closely."
        return _said("estimate", "statistical", reason, REFETCH)
    declared = policy.pipeline.declaration
    if declared.shots is None:
        return _said("estimate", "exact", f"It must equal the recomputed kernel, within {policy.tolerances.kernel:g}.")
    if _untested(policy, declared.backend):
        remedy = f"{REFETCH} For a statistical test, drop it from `uncalibrated` and run `qattest calibrate shots`."
        return _said("estimate", "none", f"Counts from {declared.backend} are accepted even untested.", remedy)
    null, remedy = ("the device's noise, or signed honest repeats", REFETCH)
    if declared.backend == IDEAL:
        null, remedy = "the ideal kernel", "Drop the shots: an exact kernel is recomputed."
    reason = f"Counts are tested against {null}, which misses a change within the noise of {declared.shots} shots."
    return _said("estimate", "statistical", reason, remedy)


def _labels(threat: Threat, policy: Policy, certifies: list[ClaimName], watched: Regime) -> Statement:
    claim, own = LEAST_CLAIM[threat], own_custodians(policy)
    if policy.evaluation and claim in certifies and not own:
        reason = f"The custodian's reference decides the {claim} claim."
        if policy.evaluation.blind:
            reason = "The run is blind: the custodian scores it, and any score of the operator's must agree."
        if certifies == ["conclusion"] and policy.evaluation.materiality:
            reason += f" A move of up to {policy.evaluation.materiality:g} is accepted, and is not in this class."
        return _said(threat, "exact", reason)
    remedy = f'Require claim = "{claim}" under [evaluation]'
    remedy += "." if policy.custodian and not own else ", from a roles.custodian who is not the operator."
    if own:
        cause = "The operator can sign the reference too"
    elif certifies:
        cause = f"The reference need only decide the {certifies[-1]} claim"
    else:
        cause = "No reference is required"
    if threat != "label-items" and ("counts" if threat == "label-counts" else "confusion") in watched:
        return _said(threat, "statistical", f"{cause}; sensors compare the aggregate with clean ones.", remedy)
    return _said(threat, "none", f"{cause}, and no sensor sees every such change.", remedy)


def _holds(policy: Policy, owner: Principal | None, watched: Regime, raw_data: bool) -> Iterator[str]:
    if policy.expires < today():
        yield f"It expired on {policy.expires}. Sign it again with a later date."
    if policy.refetch and policy.pipeline and backend_kind(policy.pipeline.declaration.backend) not in PROVIDERS:
        backend = policy.pipeline.declaration.backend
        yield f"refetch = true requires jobs on {ANY_PROVIDER}, and the pipeline runs on {backend}."
    # A run can keep clear of a shared key unless some stage has no other signer.
    sole = [{party(each) for each in role} for role in (policy.operator, *policy.stages.values())]
    needed = {name for parties in sole if len(parties) == 1 for name in parties}
    vouchers = {"owner": [owner] if owner else [], "custodian": policy.custodian if policy.evaluation else []}
    for role, principals in vouchers.items():
        if principals and all(policy.objection(role, each, needed) for each in principals):
            yield f"The operator is the {role} too. {SEPARATE}"
    if policy.audit is None:
        return
    response, trusted = RESPONSES[policy.audit.response], policy.audit.regime == "I_XFY*"
    exact = run_coverage(policy, NOTHING, raw_data=raw_data)
    if trusted and exact["label"] != "exact":
        yield "The trusted regime needs an [evaluation]."
    if response.rule and not (trusted and set(exact.values()) == {"exact"}):
        if not policy.audit.calibration or watched == NOTHING:
            yield f"{response} needs a calibration with sensors for its regime: `qattest calibrate batches`."
        elif len(policy.circuits) != 1:
            yield "A calibration is for one model, so the pipeline's feature map must be the only circuit."
    for gap in response.gaps(run_coverage(policy, watched, raw_data=raw_data)):
        yield f"Nothing covers the {gap}s, which {response} requires. Audit in a finer regime, or accept that with P2."


def _needs(policy: Policy, needs_data: bool) -> Iterator[str]:
    device = policy.pipeline.declaration.backend if policy.pipeline else IDEAL
    wanted = {
        "--data: the raw tables, as nothing else covers the features.": needs_data,
        f"--calibration: signed repeats on {device}, if its noise is too great to test the counts without.": (
            device != IDEAL and not _untested(policy, device)
        ),
        f"--refetch: the jobs, fetched again from {ANY_PROVIDER}, unless a witness signed them.": policy.refetch,
        "--latest: the newest commitment to the labels.": policy.evaluation and policy.evaluation.latest,
        "An outside time for the sealed run: `qattest anchor`.": policy.time.anchored,
        "A run that starts from the anchored commitment: --after.": policy.time.labels_first,
    }
    return filter(wanted.get, wanted)


def _assumes(policy: Policy, owner: Principal | None) -> Iterator[str]:
    if policy.self_attested and (owner is None or party(owner) in _operators(policy)):
        yield "The auditor keeps this very policy: an operator with the owner's key can sign another."
    if policy.evaluation and not policy.waives_reference:
        yield "The labels that the custodian committed are true."
        if policy.evaluation.blind:
            yield "The operator had no other way to the labels, and few earlier scores. The custodian can cap those."
        if not (policy.evaluation.commitment or policy.evaluation.latest):
            yield "Every store that the custodian signed is acceptable. evaluation.commitment pins one."
        if policy.evaluation.subset:
            yield "The items evaluated were not picked to flatter the result. subset = false requires them all."
    if policy.results and not policy.refetch:
        yield "You need not know where the results came from: without refetch, a simulation passes for a device."
    if policy.evaluation and not (policy.pipeline or policy.data):
        yield "The predictions were not made from the labels. A run with a model holds until [data] pins its rows."
    if policy.pipeline or policy.data:
        yield "The approved training data is representative, and free of poison."
    if not (policy.pipeline and policy.pipeline.batch) or policy.pipeline.declaration.shots:
        yield "The run is not the best of many. Anchoring every run narrows this."
