"""What a run says of its program, and of jobs that it does not hold in full. None of it can be checked."""

from collections.abc import Iterator

from provenance.format.program import PROGRAM_RESULT, Bypassed, Program, Script
from provenance.format.records import decode
from provenance.text import counted
from verifier.core.case import Case, Check
from verifier.core.verdict import BlindRegion, Contract, Finding, Outcome, PubEvidence


def script(case: Case) -> Iterator[Outcome]:
    for stage in case.run.of_kind(Script):
        said = stage.record(Script)
        where = f", at commit {said.commit[:12]}{' with changes' * bool(said.dirty)}" if said.commit else ""
        yield BlindRegion(f"That {said.name} made this run{where} is the operator's word.")


def bypassed(case: Case) -> Iterator[Outcome]:
    for stage in case.run.of_kind(Bypassed):
        for name, count in stage.record(Bypassed).jobs.items():
            yield BlindRegion(
                f"{counted(count, 'job')} of {name} bypassed the run while it was open. "
                "Nothing shows what ran there, or whether a result rests on it."
            )


def programs(case: Case) -> Iterator[Outcome]:
    for stage in case.run.of_kind(Program):
        job = stage.record(Program)
        what = f"{stage.name}, a job of {job.implementation.rpartition('.')[2]} on {job.backend},"
        if job.done:
            parts = decode(stage.read(PROGRAM_RESULT), list[object], f"The result of {stage.name}")
            yield from (PubEvidence(stage.name, index, "signed") for index in range(len(parts)))
        yield BlindRegion(
            f"{what} records no circuits, and {'its result is only signed' if job.done else 'no result'}."
        )
        if case.policy:
            yield Finding("execution", "programs", "hold", f"{what} cannot be checked. Run it outside this run.")


CHECKS: tuple[tuple[Contract, Check], ...] = (("chain", script), ("execution", bypassed), ("execution", programs))
