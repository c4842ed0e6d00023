"""Whether the policy is in force, and whether those who vouch for a run are apart from those who ran it."""

from collections.abc import Iterator

from policies.policy import SEPARATE
from policies.signers import Principal
from provenance.clock import today
from provenance.errors import EvidenceError
from provenance.format.kinds import listed_name
from provenance.format.stages import Interrupted, Start, Step, base_name, file_path, namesakes
from verifier.core.case import Case, Check
from verifier.core.verdict import BlindRegion, Contract, Finding, Outcome


def expiry(case: Case) -> Iterator[Outcome]:
    if case.policy and case.policy.expires < today():
        message = (
            f"The policy expired on {case.policy.expires}. "
            "The owner can sign it again with a later date; runs need not be repeated."
        )
        yield Finding("policy", "expiry", "hold", message)


def independence(case: Case) -> Iterator[Outcome]:
    if case.policy is None or case.policy.self_attested:
        yield BlindRegion("Self-attested: the signer could have replaced the evidence and its references together.")
        return
    reference = case.run.stages.get("reference")
    yield from independent(case, "policy", case.owner)
    yield from independent(case, "reference", reference.signer if reference else None)


def independent(case: Case, what: str, signer: Principal | None) -> Iterator[Finding]:
    """Hold a run whose operator also signed `what`, by which it is judged."""
    if signer and case.policy and (reason := case.policy.objection(what, signer, case.run.operators)):
        yield Finding("policy", "independence", "hold", f"{reason[0].upper()}{reason[1:]}. {SEPARATE}")


def required_stages(case: Case) -> Iterator[Outcome]:
    present = {listed_name(name) for name in case.run.stages}
    for name in case.policy.stages if case.policy else ():
        if name not in present:
            yield Finding("policy", "required_stages", "hold", f"The policy requires a stage {name}; the run has none.")


def file_names(case: Case) -> Iterator[Outcome]:
    if twins := namesakes(path for stage in case.run.links.values() for path in stage.products):
        message = f"{twins[0]} and {twins[1]} are one file on macOS or Windows. Record them under distinct names."
        yield Finding("chain", "file_names", "hold", message)


def own_steps(case: Case) -> Iterator[Outcome]:
    case.run.stage("start").record(Start)
    for stage in case.run.of_kind(Step):
        own = file_path(stage.name, "")
        signed = [path.removeprefix(own) for path in stage.products if path.startswith(own)]
        if sorted(stage.record(Step).files) != sorted(signed):
            raise EvidenceError(f"The step {stage.name} lists other files than it signs.")
        yield BlindRegion(f"The files and metrics of the step {base_name(stage.name)} are signed, not recomputed.")
    for stage in case.run.of_kind(Interrupted):
        yield BlindRegion(f"The run was interrupted by {stage.record(Interrupted).error} and resumed.")
    yield BlindRegion("The run may be the best of many: nothing shows which other runs were made.")


CHECKS: tuple[tuple[Contract, Check], ...] = (
    ("policy", expiry),
    ("policy", independence),
    ("policy", required_stages),
    ("chain", file_names),
    ("chain", own_steps),
)
