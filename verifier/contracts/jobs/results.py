"""The form of each job's result."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from provenance.errors import EvidenceError
from provenance.format.records import decode
from provenance.jobs import StoredJob
from provenance.jobs.records import Observables, Pub
from provenance.text import counted
from verifier.core.case import Case
from verifier.core.evidence import Evidence
from verifier.core.verdict import BlindRegion, Finding, Outcome, PubEvidence
from verifier.decoded.jobs import jobs_of

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def results(case: Case) -> Iterator[Outcome]:
    """Every result has the form that its circuit, values and observables give it."""
    run, jobs = case.run, jobs_of(case.run)
    forms = cache(lambda digest: _form(run.circuit(digest)))
    sizes = cache(lambda digest: _observables(run, digest))
    settings = cache(lambda digest: decode(run.shared(digest), object, f"The shared file {digest[:12]}"))
    yield from (PubEvidence(job.name, pub, "signed") for job in jobs for pub in range(len(job.record.results)))
    for job in jobs:
        record, request = job.record, job.record.request
        for digest in filter(None, (request.options, request.backend.calibration, record.calibration)):
            settings(digest)
        opaque = record.imported and request.rewritten and not request.pubs
        if not opaque and len(record.results) != (len(request.pubs) if record.status == "done" else 0):
            raise EvidenceError(
                f"{job.name} is {record.status}, with {counted(len(record.results), 'result')} for its pubs."
            )
        for index, pub in enumerate(request.pubs):
            qubits, parameters, registers = forms(pub.circuit)
            if pub.parameters != parameters or (pub.observables is None) != (request.primitive == "sampler"):
                raise EvidenceError(f"Pub {index} of {job.name} does not fit its circuit or its primitive.")
            if pub.observables is not None and sizes(pub.observables)[0] != qubits:
                raise EvidenceError(f"The observables of pub {index} of {job.name} are not as wide as its circuit.")
            if record.status == "done" and pub.observables is None:
                _check_bits(job, index, pub, registers)
            elif record.status == "done":
                yield from _check_estimates(job, index, pub, sizes(pub.observables)[1])
    for status, count in Counter(job.record.status for job in jobs if job.record.status != "done").items():
        yield BlindRegion(
            f"{count} of {counted(len(jobs), 'job is', 'jobs are')} recorded as {status}, with no result."
        )
    if jobs:
        yield Finding("execution", "results", "allow", f"the results of {counted(len(jobs), 'job')} fit their pubs")


def _form(circuit: "QuantumCircuit") -> tuple[int, int, dict[str, int]]:
    return circuit.num_qubits, circuit.num_parameters, {register.name: register.size for register in circuit.cregs}


def _observables(run: Evidence, digest: str) -> tuple[int, tuple[int, ...]]:
    stored = decode(run.shared(digest), Observables, f"The file of observables {digest[:12]}")
    for terms in stored.terms:
        if len({frozenset(zip(on, letters, strict=True)) for letters, on, _ in terms}) != len(terms):
            raise EvidenceError(f"An observable in {digest[:12]} has a term twice, and tools differ on their sum.")
    return stored.qubits, stored.shape


def _check_bits(job: StoredJob, index: int, pub: Pub, registers: dict[str, int]) -> None:
    result, where = job.record.results[index], f"pub {index} of {job.name}"
    # IBM's client runs a circuit with no parameters once, whatever the shape of its empty values.
    shape = () if not (pub.parameters or result.shape) else pub.shape
    if result.shape != shape or {field.name for field in result.fields} != registers.keys():
        raise EvidenceError(f"The result of {where} has other registers or another shape than the pub.")
    for field in result.fields:
        if field.bits is None:  # readout signals, not bits
            if not np.isfinite(job.results[index][field.name]).all():
                raise EvidenceError(f"The result of {where} holds a number that is not finite.")
        elif field.bits != registers[field.name] or field.shape[:-2] != shape:
            raise EvidenceError(f"The register {field.name} of {where} has another size than in its circuit.")
        elif not field.shape[-2] or (pub.shots not in (None, field.shape[-2]) and not job.record.request.rewritten):
            raise EvidenceError(f"The result of {where} has {field.shape[-2]} shots; the pub asked for {pub.shots}.")


def _check_estimates(job: StoredJob, index: int, pub: Pub, shape: tuple[int, ...]) -> Iterator[Outcome]:
    where, estimates = f"pub {index} of {job.name}", job.results[index].get("evs")
    try:
        expected = np.broadcast_shapes(pub.shape, shape)
    except ValueError:
        raise EvidenceError(f"The values and observables of {where} do not broadcast.") from None
    if estimates is None or estimates.shape != expected or job.record.results[index].shape != expected:
        raise EvidenceError(f"The result of {where} lacks expectation values of shape {expected}.")
    for field in job.record.results[index].fields:
        if field.bits is not None:
            raise EvidenceError(f"The result of {where} has a register {field.name}, which no estimator returns.")
    if not np.isfinite(estimates).all():
        yield Finding("execution", "results", "hold", f"An expectation value of {where} is not finite.")
