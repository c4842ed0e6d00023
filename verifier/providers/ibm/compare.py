"""A recorded job beside the decoded inputs and results that IBM holds. No I/O."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from provenance.errors import EvidenceError
from provenance.format.arrays import Floats
from provenance.format.records import decode
from provenance.format.stages import Start, file_path
from provenance.jobs import StoredJob
from provenance.jobs.objects import load_pub, pack_result
from provenance.jobs.records import RESPONSE, WIRE
from provenance.jobs.stored import split_results
from provenance.qasm import canonical_qasm, load_qasm
from provenance.text import counted
from verifier.core.case import Case
from verifier.core.evidence import Evidence
from verifier.core.fetched import Fetched
from verifier.core.verdict import BlindRegion, Finding, Outcome
from verifier.providers.fetcher import nonce_of
from verifier.providers.ibm import client, rebuild, wire
from verifier.providers.ibm.results import decode_result
from verifier.providers.ibm.wire import decoded

ESTIMATE_TOLERANCE = 1e-9
"""The client computes expectation values from the bits, so their last digits depend on the machine."""
FIT_TOLERANCE = 1e-6
"""An extrapolation is an iterative fit. Under other vector instructions its result moves by up to 1e-7."""
DIVERGED = 1e3
"""A fit whose error is this many times the chosen one's has found no optimum, and stops anywhere."""
CANDIDATES = ("evs_extrapolated", "stds_extrapolated")


def contents(case: Case, job: StoredJob, fetched: Fetched, what: str) -> Iterator[Outcome]:
    record = dict(fetched.job or {})
    run, program, params = case.run, wire.program_of(record), record["params"]
    intent = run.stage(job.record.intent) if job.record.intent else None
    sent = decode(intent.read(WIRE), dict[str, Any], f"The request of {intent.name}") if intent else None
    # This comes first, so that a difference blocks even where the provider's version does not decode.
    if sent is not None and not (sent.get("program_id") == program and wire.holds(params, sent.get("params"))):
        raise EvidenceError(f"{what} has other circuits, values or options at IBM than the run says were sent.")
    held = decoded(partial(wire.decode_inputs, program, params, fetched.circuits))
    if held.nonce != (nonce_of(run, intent) if intent else None):
        raise EvidenceError(f"{what} does not carry this run's nonce: it was made for another run or other pubs.")
    yield from _inputs(case, job, held, fetched, what)
    if job.record.status == "done" and fetched.results:
        yield from _results(run, job, program, fetched.results, what)


def _inputs(case: Case, job: StoredJob, held: wire.Inputs, fetched: Fetched, what: str) -> Iterator[Outcome]:
    request, params = job.record.request, (fetched.job or {})["params"]
    if held.primitive != request.primitive:
        raise EvidenceError(f"{what} is a job of the {held.primitive} at IBM; the run says the {request.primitive}.")
    if held.rewritten and not request.rewritten:
        raise EvidenceError(f"The circuits of {what} were rewritten before they ran; the run says that they were not.")
    if held.pubs is not None:
        yield from _pubs(case.run, job, held.pubs, held.decoupled, what)
        if "quantum_program" not in params and request.rewritten:
            yield BlindRegion("IBM's service twirled or mitigated some jobs itself; its record does not show how.")
    elif job.record.imported:
        if request.pubs:
            raise EvidenceError(f"{what} was imported with circuits that IBM's record does not hold.")
        yield BlindRegion("For some imported jobs IBM holds only templates, so their circuits are not known.")
    else:
        yield from _templates(case, job, held, fetched, what)


def _pubs(run: Evidence, job: StoredJob, packed: wire.HeldPubs, decoupled: bool, what: str) -> Iterator[Outcome]:
    request = job.record.request
    if len(packed.pubs) != len(request.pubs):
        raise EvidenceError(
            f"{what} has {counted(len(packed.pubs), 'pub')} at IBM, and {len(request.pubs)} in the run."
        )
    for index, (theirs, ours) in enumerate(zip(packed.pubs, request.pubs, strict=True)):
        where = f"Pub {index} of {what}"
        if (theirs.parameters or ours.parameters) and not np.array_equal(packed.values[index], job.values[index]):
            raise EvidenceError(f"{where} has other parameter values at IBM.")
        if (theirs.observables, theirs.precision) != (ours.observables, ours.precision):
            raise EvidenceError(f"{where} has other observables or another precision at IBM.")
        if ours.shots not in (None, theirs.shots):
            raise EvidenceError(f"{where} has {theirs.shots} shots at IBM; the run says {ours.shots}.")
    for theirs_digest, ours_digest in dict.fromkeys(
        (theirs.circuit, ours.circuit) for theirs, ours in zip(packed.pubs, request.pubs, strict=True)
    ):
        text = packed.shared[theirs_digest][1].decode()
        if theirs_digest == ours_digest or text == rebuild.through_qpy(run.circuit(ours_digest)):
            continue
        if not decoupled:
            raise EvidenceError(f"{what} has another circuit at IBM than {ours_digest[:12]}.")
        rows = [
            array.reshape(-1, pub.parameters)
            for pub, array in zip(request.pubs, job.values, strict=True)
            if pub.circuit == ours_digest and pub.parameters
        ]
        values = np.concatenate(rows) if rows else None
        status = _decoupling(run.circuit(ours_digest), load_qasm(text), values)
        if status == "different":
            raise EvidenceError(f"With its decoupling pulses, a circuit of {what} is not the recorded one.")
        if status != "equivalent":
            yield Finding(
                "execution",
                "provider",
                "hold",
                f"A decoupled circuit of {what} could not be shown equivalent to the recorded one.",
            )


def _decoupling(written: QuantumCircuit, sent: QuantumCircuit, values: Floats | None = None) -> str:
    """Whether `sent` is `written` with pulses that cancel: equivalent, different or undecided."""
    from verifier.equivalence import check_equivalence

    if written.cregs != sent.cregs or written.num_parameters != sent.num_parameters or not _same_work(written, sent):
        return "different"
    result = check_equivalence(written, sent, "outcomes", values=values)
    in_order = all(index in (None, place) for place, index in enumerate(result.parameters or ()))
    return result.status if in_order else "different"


def _same_work(written: QuantumCircuit, sent: QuantumCircuit) -> bool:
    """Decoupling adds single-qubit pulses only, so the job stays on the same qubits."""

    def wide(circuit: QuantumCircuit) -> list[tuple[str, list[int]]]:
        kept = (op for op in circuit.data if op.name == "measure" or (len(op.qubits) > 1 and op.name != "barrier"))
        return sorted((op.name, [circuit.find_bit(qubit).index for qubit in op.qubits]) for op in kept)

    return wide(written) == wide(sent)


def _templates(case: Case, job: StoredJob, held: wire.Inputs, fetched: Fetched, what: str) -> Iterator[Outcome]:
    run, params = case.run, (fetched.job or {})["params"]
    pairs = zip(job.record.request.pubs, job.values, strict=True)
    pubs = [load_pub(pub, values, run.circuit(pub.circuit), run.shared) for pub, values in pairs]
    statuses = {"undecided"}
    if rebuild.repeatable(held.options):
        made = decoded(lambda: rebuild.templates(params, fetched.circuits, held, pubs))
        statuses = decoded(lambda: _template_statuses(made, held.decoupled))
    if "different" in statuses:
        yield mismatch(run, f"The templates of {what} are not what the client makes of the recorded pubs.")
    elif "undecided" in statuses:
        message = (
            f"The templates of {what} cannot be made again (PEC, PEA, random folding or undecided decoupling): "
            "nothing shows that they are the recorded circuits."
        )
        demanding = case.policy is not None and (case.policy.circuits or case.policy.refetch)
        yield Finding("execution", "provider", "hold", message) if demanding else BlindRegion(message)


def _template_statuses(pairs: list[tuple[QuantumCircuit, str]] | None, decoupled: bool) -> set[str]:
    if pairs is None:
        return {"different"}
    changed = (pair for pair in pairs if canonical_qasm(pair[0]) != pair[1] != rebuild.through_qpy(pair[0]))
    return {_decoupling(ours, load_qasm(text)) if decoupled else "different" for ours, text in changed}


def mismatch(run: Evidence, message: str) -> Finding:
    """Of something that the client computes, which other versions of it or its libraries may do in another way."""
    used = run.stage("start").record(Start).versions
    others = [
        f"{name} {used.get(name, 'of that day')}" for name in client.MAKERS if used.get(name) != client.version(name)
    ]
    if not others:
        return Finding("execution", "provider", "block", message)
    return Finding("execution", "provider", "hold", f"{message} Verify with {' and '.join(others)}, as it ran.")


def _results(run: Evidence, job: StoredJob, program: str, data: bytes, what: str) -> Iterator[Outcome]:
    stage, message = run.stage(job.name), f"{what} has another result at IBM than in the run."
    kept = file_path(stage.name, RESPONSE) in stage.products
    if kept and decode(stage.read(RESPONSE), dict[str, Any], RESPONSE).get("data") != json.loads(data).get("data"):
        raise EvidenceError(message)
    yield from same_result(run, job, program, data, message)


def same_result(run: Evidence, job: StoredJob, program: str, data: bytes, message: str) -> Iterator[Outcome]:
    records, packed = pack_result(decoded(lambda: decode_result(program, data)))
    forms = [
        [(r.shape, sorted(r.fields, key=lambda f: f.name)) for r in each] for each in (records, job.record.results)
    ]
    same = forms[0] == forms[1] and all(
        same_pub(theirs, ours, computed=program == "executor")
        for theirs, ours in zip(split_results(records, packed, job.name), job.results, strict=True)
    )
    if not same and program == "executor" and job.record.request.primitive == "estimator":
        yield mismatch(run, message)
    elif not same:
        raise EvidenceError(message)


def same_pub(derived: Mapping[str, np.ndarray], stored: Mapping[str, np.ndarray], *, computed: bool = True) -> bool:
    """The client keeps every extrapolator's curve beside the value that it chose, even that of a fit that diverged.

    Where the service made the fits, nothing is `computed` here, and they get no slack.
    """
    for name, array in derived.items():
        kept: Any = ...
        if computed and name in CANDIDATES:
            kept = derived["stds_extrapolated"].max(axis=-1, initial=0) <= DIVERGED * derived["stds"][..., None]
        fitted = computed and "evs_noise_factors" in derived and not name.endswith("_noise_factors")
        if not _close(array[kept], stored[name][kept], fitted=fitted):
            return False
    return True


def _close(theirs: np.ndarray, ours: np.ndarray, *, fitted: bool) -> bool:
    tolerance = FIT_TOLERANCE if fitted else ESTIMATE_TOLERANCE
    if theirs.dtype.kind in "fc":
        return np.allclose(theirs, ours, rtol=tolerance, atol=tolerance, equal_nan=True)
    return np.array_equal(theirs, ours)
