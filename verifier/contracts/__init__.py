"""Every check, in the order of the chain.

A contract module has `CHECKS`, pairs of a contract and a function from a case to outcomes. Each kind of
stage names the module that examines it, in `provenance.format.kinds`. A stage of any other kind holds the run.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module

from provenance.format.kinds import KINDS
from provenance.format.stages import base_name
from verifier.contracts.files import check_files
from verifier.contracts.jobs.coverage import coverage
from verifier.contracts.results import declared_results
from verifier.core.case import Case, guarded
from verifier.core.verdict import Finding, Outcome

_NAMES = dict.fromkeys(("roles", "sequence", "jobs", "provider", *(kind.check for kind in KINDS.values()), "audit"))
MODULES = [import_module(f"{__name__}.{name}") for name in _NAMES]


def appraise(case: Case) -> Iterator[Outcome]:
    for stage in case.run.stages.values():
        if stage.kind not in KINDS:
            message = f"Stage {stage.name} is of a kind that is newer than this qattest. Upgrade qattest to check it."
            yield Finding("chain", "kinds", "hold", message)
        elif stage.kind == "step" and base_name(stage.name) in KINDS.keys() - {"step"}:
            yield Finding("chain", "kinds", "block", f"A user's own step poses as the built-in {stage.name}.")
    outcomes: list[Outcome] = []
    for module in MODULES:
        for contract, check in module.CHECKS:
            outcomes += guarded(contract, check.__name__, partial(check, case))
    outcomes += guarded("execution", "declared_results", partial(declared_results, case, tuple(outcomes)))
    outcomes += guarded("execution", "coverage", partial(coverage, case, tuple(outcomes)))
    yield from outcomes
    if not any(isinstance(outcome, Finding) and outcome.decision != "allow" for outcome in outcomes):
        yield from guarded("chain", "kinds", partial(_records, case))


def _records(case: Case) -> Iterator[Outcome]:
    """No run is allowed with a record that cannot be read whole, or with a stage's own file that no check needs."""
    for stage in case.run.stages.values():
        if stage.kind in KINDS:
            check_files(stage, stage.record(KINDS[stage.kind].record_type))
    yield from ()
