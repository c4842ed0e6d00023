"""A run's work: that there is some, that it keeps the policy's order, and how much of it another party vouches for.

A signature covers the stages before it and none after it. So a review counts only if it follows the work.
"""

from collections.abc import Iterator
from itertools import combinations

from policies.policy import Policy
from provenance.format.kinds import kind_named, listed_name
from provenance.text import counted
from verifier.core.case import Case, Check
from verifier.core.evidence import Evidence, Stage
from verifier.core.verdict import BlindRegion, Contract, Finding, Outcome
from verifier.decoded.jobs import jobs_of

JOB = frozenset({"intent", "receipt", "job"})
NO_RESULT = Finding("chain", "some_work", "hold", "The run records no result, so there is nothing to believe.")


def _work(run: Evidence) -> list[Stage]:
    return [stage for stage in run.stages.values() if kind_named(stage.kind).work]


def has_results(run: Evidence) -> bool:
    return any(stage.kind not in JOB for stage in _work(run)) or any(job.results for job in jobs_of(run))


def some_work(case: Case) -> Iterator[Outcome]:
    """Under a policy, an allow says that something was checked. With none, it says only that the run is whole."""
    if not has_results(case.run):
        yield NO_RESULT if case.policy else BlindRegion(NO_RESULT.message)


def stage_order(case: Case) -> Iterator[Outcome]:
    if (policy := case.policy) is None:
        return
    work = _work(case.run)
    names = [listed_name(stage.name) for stage in work]
    listed = [name for name in policy.order if name in names]
    steps = [name for name in listed if work[names.index(name)].kind == "step"]
    last = {name: place for place, name in enumerate(names)}
    vouching = [name for name in steps if set(policy.operator) - set(policy.stages[name])]
    review = vouching[-1] if vouching and _closes(policy, vouching[-1], steps) else None

    for early, late in combinations(listed, 2) if policy.format > 1 else ():
        starts_early = names.index(late) < names.index(early) and late != review  # a review may be repeated
        if (early in steps or late in steps) and (starts_early or last[late] < last[early]):
            message = f"The policy lists {early} before {late} under [stages], and the run has them in another order."
            yield Finding("policy", "stage_order", "hold", message)
    for name in vouching:
        if later := len(work) - last[name] - 1:
            yield BlindRegion(f"The signer of the step {name} vouches for none of the {counted(later, 'later stage')}.")
    if review:
        admitted = set(listed[listed.index(review) + 1 :])
        admitted |= {*JOB, "transpile"} if "job" in admitted else set()
        if policy.format == 1:  # only more of what was reviewed, or a step that was to precede it, undoes a review
            admitted |= set(names) - {*names[: last[review]], *steps}
        if added := [stage.name for stage in work[last[review] + 1 :] if listed_name(stage.name) not in admitted]:
            message = (
                f"{added[0]} comes after the step {review}, whose signer never saw it. If it may, "
                f"the owner lists it, or seal for any stage, after {review} under [stages]."
            )
            yield Finding("policy", "stage_order", "hold", message)


def _closes(policy: Policy, step: str, steps: list[str]) -> bool:
    """Whether only what the policy lists after `step` may follow it."""
    if policy.format > 1:
        return "seal" not in policy.order[policy.order.index(step) :]
    # Its owner could not say what may follow. A seal that no operator can sign vouches for all the work.
    return step == steps[-1] and bool(set(policy.signers("seal")) & set(policy.operator))


CHECKS: tuple[tuple[Contract, Check], ...] = (("chain", some_work), ("policy", stage_order))
