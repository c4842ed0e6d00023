"""The circuits that jobs ran: each is what it was compiled from, and one that the policy approves."""

from collections.abc import Iterator
from functools import cache

from provenance.jobs import Transpile
from provenance.jobs.records import Pub
from provenance.text import counted
from verifier.contracts.jobs.prover import Prover, approved_texts
from verifier.contracts.jobs.uses import Origin, Use, uses_of
from verifier.core.case import Case
from verifier.core.evidence import once
from verifier.core.verdict import BlindRegion, Finding, Outcome
from verifier.decoded.jobs import jobs_of, kernel_jobs


@once
def _uses(case: Case) -> dict[tuple[str, bool], Use]:
    uses = uses_of(((job.name, job.record.request, job.values) for job in jobs_of(case.run)), case.run.shared)
    return {(use.circuit, bool(use.observables)): use for use in uses}


@once
def prover_of(case: Case) -> Prover:
    """One prover for all checks, so that nothing is proved twice."""
    from provenance.qasm import load_qasm

    run, approved = case.run, approved_texts(case.policy)
    load = cache(lambda digest: load_qasm(approved[digest].decode()) if digest in approved else run.circuit(digest))
    prover = Prover(load, run.shared, case.policy)
    for stage in run.of_kind(Transpile):
        prover.declare(stage.record(Transpile))
    for use in _uses(case).values():
        prover.notice(use)
    return prover


def origin_of(case: Case, pub: Pub) -> Origin | None:
    """The approved circuit that a pub ran a form of or, where none is approved, the declared source."""
    return prover_of(case).origin(_uses(case)[pub.circuit, bool(pub.observables)], list(approved_texts(case.policy)))


def distance_of(case: Case, pub: Pub) -> float:
    """How far a pub's circuit may be from its declared source.

    One that has none may be any compiled circuit of the run, with values bound or gates added.
    """
    prover = prover_of(case)
    if pub.circuit in prover.claims:
        return prover.distance(_uses(case)[pub.circuit, bool(pub.observables)])
    return _farthest(case)


@once
def _farthest(case: Case) -> float:
    return max(map(prover_of(case).distance, (*_uses(case).values(), *_idle(case))), default=0.0)


@once
def _idle(case: Case) -> list[Use]:
    """The compiled circuits that no job ran as they are."""
    ran = {use.circuit for use in _uses(case).values()}
    first = {stage.record(Transpile).compiled: stage.name for stage in reversed(case.run.of_kind(Transpile))}
    return [Use(name, digest) for digest, name in first.items() if digest not in ran]


def circuits(case: Case) -> Iterator[Outcome]:
    run, jobs = case.run, jobs_of(case.run)
    claims = run.of_kind(Transpile)
    approved = approved_texts(case.policy)
    done = any(job.record.status == "done" for job in jobs)
    if approved and not done and not any(stage.kind == "execution" for stage in run.stages.values()):
        yield Finding(
            "circuit", "approval", "hold", "The policy approves circuits, but the run has no job with a result."
        )
    if not jobs and not claims:
        return
    prover = prover_of(case)
    # The kernel contract proves an execution's jobs. A part that failed and was run again has their circuit.
    kernel = kernel_jobs(run)
    theirs = {pub.circuit for job in jobs if job.name in kernel for pub in job.record.request.pubs}
    own = [job for job in jobs if job.name not in kernel]
    judged = {
        pub.circuit
        for job in own
        for pub in job.record.request.pubs
        if job.record.status == "done" or pub.circuit not in theirs
    }
    for use in (*_uses(case).values(), *_idle(case)):
        yield from prover.sources(use)
        if use.circuit in judged:
            yield from prover.approval(use, list(approved))
            yield from prover.placement(use, list(approved))
    if claims:
        message = counted(len(claims), "compiled circuit is its source", "compiled circuits are their sources")
        yield Finding("circuit", "compilation", "allow", message)
    if own and approved:
        yield Finding(
            "circuit",
            "approval",
            "allow",
            f"{counted(len(judged), 'circuit of a job is', 'circuits of jobs are')} approved or equivalent",
        )
        yield BlindRegion(
            "Parameter values, shots and any other jobs are the operator's choice, unless the policy fixes them."
            if case.policy and case.policy.results
            else "The policy approves circuits; their values, observables and shots are the operator's choice."
        )
    elif own:
        yield BlindRegion("No circuit is approved, so nothing shows that the jobs ran the circuits that they should.")
    for job in own if approved else ():
        if not job.record.request.pubs:
            yield Finding("circuit", "approval", "hold", f"{job.name} records no circuit to compare with the policy's.")
