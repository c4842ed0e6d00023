"""Checks before a job starts, so that no QPU time goes to a job that the device or the verifier would refuse."""

import warnings
from numbers import Integral

from attest.jobs.ledger import JobWriter
from attest.jobs.submitter import Described, Primitive, Pubs
from provenance.errors import InputError
from provenance.format.providers import ANY_PROVIDER
from provenance.format.records import decode, encode
from provenance.jobs.objects import plain
from provenance.jobs.records import VALUES, Observables
from provenance.jobs.stored import split_values
from verifier import Finding, toolkit
from verifier.toolkit import approved_texts, uses_of

DEFAULT_SHOTS = 4096

STAGE_BYTES, PUB_BYTES = 8192, 1024
MITIGATED_BYTES = 512
"""For one expectation value with its extrapolations."""


def evidence_size(primitive: Primitive, described: Described, pubs: Pubs) -> int:
    """The bytes that a job will add to its run, generously, apart from shared files."""
    remote, options = described.request.backend.remote, getattr(primitive, "options", None)
    defaults = (getattr(holder, "default_shots", None) for holder in (primitive, options))
    default = next((int(shots) for shots in defaults if isinstance(shots, Integral)), DEFAULT_SHOTS)
    size = STAGE_BYTES + len(described.packed.values)
    for pub in pubs:
        if described.request.primitive == "sampler":
            each = (pub.shots or default) * sum(-(-register.size // 8) for register in pub.circuit.cregs)
        else:
            each = MITIGATED_BYTES if remote else 16  # a value and its deviation
        size += PUB_BYTES + len(encode(plain(pub.circuit.metadata))) + pub.size * each
    # A provider's job has three stages, and may keep the response in base 64 beside the result.
    return 3 * size if remote else size


def check_circuits(run: JobWriter, described: Described) -> None:
    """What the verifier will check of the circuits. A local job costs nothing, so only a policy stops it."""
    request, book = described.request, run.ledger
    if run.policy and run.policy.refetch and not request.backend.remote:
        raise InputError(
            f"The policy requires jobs on {ANY_PROVIDER}; {request.backend.name} is local. Nothing was run."
        )
    approved = approved_texts(run.policy)
    if not approved and not request.backend.remote:
        return
    needed = {digest for pub in request.pubs for digest in (pub.circuit, pub.observables)}
    book.texts |= approved | {digest: data for digest, (_, data) in described.packed.shared.items() if digest in needed}
    values = split_values(request.pubs, described.packed.values, VALUES)
    for use in uses_of([("this job", request, values)], lambda digest: described.packed.shared[digest][1]):
        prover, sources = book.prover, list(approved)
        prover.notice(use)
        for outcome in (*prover.sources(use), *prover.approval(use, sources), *prover.placement(use, sources)):
            if isinstance(outcome, Finding) and outcome.decision == "block":
                raise InputError(f"{outcome.message} Nothing was sent.")
            if isinstance(outcome, Finding) and outcome.decision == "hold":
                warnings.warn(f"{outcome.message} A verifier will hold this run.", stacklevel=3)


def check_signal(run: JobWriter, described: Described) -> None:
    """Warn of a job whose noise leaves a verifier nothing to check. A run is warned once for each device."""
    backend, shared = described.request.backend, described.packed.shared
    if backend.kind == "ideal" or backend.name in run.ledger.warned:
        return
    for index, pub in enumerate(described.request.pubs):
        if (key := (backend.name, pub.circuit, pub.observables)) in run.ledger.forecast:
            continue
        run.ledger.forecast.add(key)
        observables = decode(shared[pub.observables][1], Observables, "The observables") if pub.observables else None
        terms = [on for each in observables.terms for _, on, _ in each] if observables else None
        calibration = shared[backend.calibration][1] if backend.calibration else None
        circuit = described.packed.circuits[pub.circuit]
        if faults := toolkit.faults_past_checking(circuit, backend.name, calibration, terms):
            run.ledger.warned.add(backend.name)
            warnings.warn(
                f"Pub {index} should meet about {faults:.1f} faults in each shot on {backend.name}, which is likely "
                "to leave no signal to check. A verifier would then need --refetch to believe its results. "
                "Use fewer gates or better qubits, if you can.",
                stacklevel=4,
            )
            return
