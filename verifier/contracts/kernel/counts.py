"""Whether the jobs ran the proved circuit on the attested pairs of rows, and whether K-hat is their counts."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from provenance.errors import EvidenceError
from provenance.format.stages import record_path
from provenance.jobs import Job, StoredJob
from provenance.kernels.blocks import assemble
from provenance.kernels.records import IDEAL, device_name
from verifier.contracts.kernel.matrices import difference
from verifier.core.case import Case
from verifier.core.verdict import BlindRegion, Finding, Outcome
from verifier.decoded.kernels import Executed

JOB_RECORD = re.compile(r"artifacts/job(-[0-9]+)?\.json")


def submitted(case: Case, executed: Executed) -> Iterator[Outcome]:
    """The jobs that an execution uses need no other approval, so every pub of every one is examined here."""
    record, name = executed.record, executed.name
    used = filter(JOB_RECORD.fullmatch, executed.stage.link.materials)
    if sorted(used) != sorted(map(record_path, record.jobs)):
        raise EvidenceError(f"{name} lists other jobs than it was signed as using.")
    if executed.circuit.overlap != (record.shots is not None):
        raise EvidenceError(f"{name} needs a compute-uncompute circuit if it has shots, and only then.")
    if record.shots is None:
        if record.jobs or record.backend != IDEAL:
            raise EvidenceError(f"{name} has no shots, so it is exact and cannot come from a job or a device.")
        return
    for job in executed.jobs:
        if fault := _fault(case, executed, job, record.shots):
            raise EvidenceError(f"{job.name}, which {name} uses, {fault}.")
    values = np.concatenate([executed.values[:0], *(job.values[0] for job in executed.jobs)])
    if wrong := np.flatnonzero((values != executed.values).any(axis=1)).tolist():
        raise EvidenceError(f"The jobs of {name} ran on other rows than it attests, first at pair {wrong[0]}.")
    yield Finding("execution", "submitted", "allow", "the jobs ran the compiled circuit on the attested pairs of rows")


def _fault(case: Case, executed: Executed, job: StoredJob, shots: int) -> str | None:
    request, circuit = job.record.request, case.run.circuit(executed.circuit.compiled)
    if job.record.status != "done" or request.primitive != "sampler" or not len(request.pubs) == len(job.results) == 1:
        return "is not a finished sampler job with one pub"
    pub, result = request.pubs[0], job.record.results[0]
    if pub.circuit != executed.circuit.compiled:
        return f"ran the circuit {pub.circuit[:12]}; expected {executed.circuit.compiled[:12]}"
    if len(pub.shape) != 1 or result.shape != pub.shape or pub.parameters != 2 * executed.blocks[0].x.shape[1]:
        return "does not have one result for each of a list of pairs"
    if sum(field.bits or 0 for field in result.fields) != circuit.num_clbits:
        return f"does not hold the circuit's {circuit.num_clbits} bits"
    if device_name(request.backend) != executed.record.backend:
        return f"ran on {device_name(request.backend)}; expected {executed.record.backend}"
    # Twirling rounds the shots up.
    if pub.shots != shots or job.shots(0) < shots or (job.shots(0) > shots and not request.rewritten):
        return f"asked for {pub.shots} shots and got {job.shots(0)}; expected {shots}"
    return None


def counts(case: Case, executed: Executed) -> Iterator[Outcome]:
    if executed.record.shots is None:
        return
    zeros, shots = executed.counts
    for index, (block, khat) in enumerate(zip(executed.blocks, assemble(executed.blocks, zeros / shots), strict=True)):
        if gap := difference(block.khat, khat, 0.0):
            message = (
                f"The measured kernel does not follow from the counts, in block {index} of {executed.name}: {gap}."
            )
            yield Finding("execution", "counts", "block", message)
    yield Finding("execution", "counts", "allow", "the measured kernel follows from the counts")


def unused_jobs(case: Case, executions: Sequence[Executed]) -> Iterator[Outcome]:
    used = {name for executed in executions for name in executed.record.jobs}
    circuits = {executed.circuit.compiled for executed in executions}
    for stage in case.run.of_kind(Job) if used else ():
        job = None if stage.name in used else stage.record(Job)
        if job and job.status == "done" and any(pub.circuit in circuits for pub in job.request.pubs):
            yield BlindRegion("The kernel's circuit also ran in jobs that no kernel uses: the counts may be chosen.")
