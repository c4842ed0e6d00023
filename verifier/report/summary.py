"""The top of a report: how each contract fared, and who signed which stages."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar, get_args

from policies.decision import strictest
from policies.signers import Principal
from provenance.format.kinds import kind_named
from provenance.format.stages import base_name, record_path
from verifier.api import Appraisal
from verifier.core.case import Case
from verifier.core.evidence import Evidence, Stage
from verifier.core.verdict import Contract, Verdict

T = TypeVar("T")


def contracts(appraisal: Appraisal) -> dict[str, str | None]:
    """The strictest finding of each contract, or None where nothing was checked."""
    verdict, trust = appraisal.verdict, appraisal.trust
    said = defaultdict(list)
    for finding in (*verdict.findings, *verdict.passed):
        said[finding.contract].append(finding.decision)
    if trust and trust.policy and appraisal.case and appraisal.case.run.sealed:
        said["policy"].append("allow")  # its checks ran, and they speak only against a run
    shown = [name for name in get_args(Contract) if name != "audit" or name in said]
    return {name: strictest(said[name]) if name in said else None for name in shown}


def chain(run: Evidence) -> dict[str, object]:
    """Stages of one name and signer make one entry, so that thousands of jobs take a line."""
    groups: defaultdict[tuple[str, Principal], list[Stage]] = defaultdict(list)
    for stage in run.stages.values():
        groups[base_name(stage.name), stage.signer].append(stage)
    signers: defaultdict[tuple[bool, Principal], list[tuple[str, int]]] = defaultdict(list)
    for (name, signer), stages in groups.items():
        signers[name == "reference", signer].append((name, len(stages)))
    return {
        "signers": list(signers.items()),
        "groups": list(groups.values()),
        "stages": len(run.stages),
        "sealed": run.sealed,
        "unsigned": len(run.unsigned),
    }


def records(case: Case, verdict: Verdict) -> dict[str, object] | None:
    """The stages whose kind has no section of its own."""
    stages = [stage for stage in case.run.stages.values() if kind_named(stage.name).view == "records"]
    shown = [(stage.name, stage.products[record_path(stage.name)].decode(errors="replace")) for stage in stages[-50:]]
    return {"records": shown, "more": len(stages) - len(shown)} if shown else None


def accused_first(items: Iterable[T], verdict: Verdict, name: Callable[[T], str]) -> list[T]:
    """A page has room for a few of each thing, and those that the findings name matter most."""
    words = {word.strip(".,:;()") for finding in verdict.findings for word in finding.message.split()}
    return sorted(items, key=lambda item: name(item) not in words)
