"""Checks before a job starts, so that no QPU time goes to a job that the device or the verifier would refuse."""

import warnings
from numbers import Integral

from attest.jobs.ledger import JobWriter
from attest.jobs.submitter import Described, Primitive, Pubs
from provenance.errors import InputError
from provenance.format.providers import ANY_PROVIDER
from provenance.format.records import encode
from provenance.jobs.objects import plain
from provenance.jobs.records import VALUES
from provenance.jobs.stored import split_values
from verifier import Finding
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
    for use in uses_of([("this job", request, values)]):
        prover, sources = book.prover, list(approved)
        prover.notice(use)
        for outcome in (*prover.sources(use), *prover.approval(use, sources), *prover.placement(use, sources)):
            if isinstance(outcome, Finding) and outcome.decision == "block":
                raise InputError(f"{outcome.message} Nothing was sent.")
            if isinstance(outcome, Finding) and outcome.decision == "hold":
                warnings.warn(f"{outcome.message} A verifier will hold this run.", stacklevel=3)
