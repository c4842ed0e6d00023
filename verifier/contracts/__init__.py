"""Every check, in the order of the chain.

A contract module has `CHECKS`, pairs of a contract and a function from a case to outcomes, and `KINDS`,
the kinds of stage that those checks examine. A stage of any other kind holds the run.
"""

from collections.abc import Iterator
from functools import partial

from provenance.format.stages import base_name
from verifier.contracts import audit, evaluation, inputs, jobs, kernel, model, provider, roles, sequence
from verifier.contracts import timestamps as order
from verifier.core.case import Case, guarded
from verifier.core.verdict import Finding, Outcome

MODULES = (roles, sequence, jobs, provider, inputs, kernel, model, order, evaluation, audit)

KINDS = frozenset(kind for module in MODULES for kind in module.KINDS)


def appraise(case: Case) -> Iterator[Outcome]:
    for stage in case.run.stages.values():
        if stage.kind not in KINDS:
            yield Finding("chain", "kinds", "hold", f"This version cannot check a stage of kind {stage.kind}.")
        elif stage.kind == "step" and base_name(stage.name) in KINDS - {"step"}:
            yield Finding("chain", "kinds", "block", f"A user's own step poses as the built-in {stage.name}.")
    for module in MODULES:
        for contract, check in module.CHECKS:
            yield from guarded(contract, check.__name__, partial(check, case))
