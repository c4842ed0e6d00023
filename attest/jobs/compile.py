"""Recording what a circuit was compiled from."""

from typing import Any

import qiskit

from attest.jobs.backends import resolve_backend
from attest.jobs.ledger import JobWriter
from provenance.circuits.blocks import blocks_in
from provenance.format.qubit_layout import layout_of
from provenance.jobs import Transpile
from provenance.jobs.objects import Shared, plain


def transpile(run: JobWriter, circuits: Any, backend: Any, **options: Any) -> Any:
    """`qiskit.transpile`, for one circuit or a list. The backend may be given by name."""
    backend = resolve_backend(backend) if isinstance(backend, str) else backend
    one = isinstance(circuits, qiskit.QuantumCircuit)
    sources = [circuits] if one else list(circuits)
    compiled = qiskit.transpile(sources, backend, **options)
    for source, result in zip(sources, compiled, strict=True):
        declare(run, result, source, getattr(backend, "name", None), plain(options))
    return compiled[0] if one else compiled


def declare(
    run: JobWriter,
    compiled: qiskit.QuantumCircuit,
    source: qiskit.QuantumCircuit,
    backend: str | None = None,
    options: dict[str, Any] | None = None,
) -> qiskit.QuantumCircuit:
    shared, book = Shared(), run.ledger
    digests = shared.circuit(source), shared.circuit(compiled)
    claim = Transpile(*digests, layout_of(compiled), backend, options or {}, blocks_in(source))
    if not book.prover.knows(claim):
        run.add(claim, shared=shared.values())
        book.texts |= {digest: shared[digest][1] for digest in (claim.source, claim.compiled)}
        book.prover.declare(claim)
    return compiled
