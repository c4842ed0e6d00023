"""in-toto's own artifact rules, applied to links that are already authenticated."""

from collections.abc import Iterator

from in_toto.exceptions import RuleVerificationError
from in_toto.models.link import Link
from in_toto.verifylib import verify_all_item_rules
from msgspec import to_builtins

from policies.layout import Layout
from verifier.core.evidence import Evidence
from verifier.core.verdict import Finding, Outcome


def artifact_rules(layout: Layout, run: Evidence) -> Iterator[Outcome]:
    links = {
        step.name: Link(materials=to_builtins(stage.link.materials), products=to_builtins(stage.link.products))
        for step in layout.steps
        if (stage := run.stages.get(step.name))
    }
    missing = [step.name for step in layout.steps if step.name not in links]
    if missing == ["reference"]:
        pass  # The evaluation contract says who must add it, and how.
    elif missing:
        yield Finding(
            "chain", "layout", "hold", f"The policy requires stages that the run lacks: {', '.join(missing)}."
        )
        return
    try:
        verify_all_item_rules([step for step in layout.steps if step.name in links], links)
    except RuleVerificationError as error:
        rule = str(error).splitlines()[0]
        yield Finding("chain", "layout", "block", f"An artifact rule of the policy fails: {rule}")
