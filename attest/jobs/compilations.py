"""Compilations that an open run has seen. Each is declared once a job runs its circuit, or that with values bound.

Libraries compile much that never runs, and a verifier would have to prove all of it. A run that does not capture
declares only where bound values or a sampler's bases may hide the source, as a verifier finds it elsewhere.
"""

from contextlib import suppress
from typing import Any

from qiskit import QuantumCircuit
from qiskit.transpiler import StagedPassManager

from attest.jobs.compile import declare
from attest.jobs.ledger import Compilation, JobWriter
from attest.jobs.submitter import Described
from policies.policy import MAX_ROUNDING
from provenance.errors import InputError
from provenance.format.qubit_layout import layout_of
from provenance.qasm import circuit_digest
from verifier import toolkit

BUDGET = 2e6
"""The work, in about microseconds, that a run which does not capture spends on a proof that nobody asked for."""


def remember(run: JobWriter, manager: object, given: Any, compiled: Any, *, captured: bool) -> None:
    seen, staged = run.ledger.compilations, isinstance(manager, StagedPassManager)
    pairs = zip(given, compiled, strict=True) if isinstance(compiled, list) else [(given, compiled)]
    for source, result in pairs:
        with suppress(InputError):  # with no canonical form, it cannot be a job's circuit either
            if isinstance(source, QuantumCircuit) and (digest := circuit_digest(result)) != circuit_digest(source):
                # Further passes, such as decoupling, keep the layout that the first compilation chose.
                earlier = None if staged else seen.get(circuit_digest(source))
                seen[digest] = Compilation(
                    result.copy(), earlier.source if earlier else source.copy(), staged, captured
                )
                if result.num_parameters:
                    run.ledger.templates[toolkit.skeleton(result)] = seen[digest]


def declare_used(run: JobWriter, described: Described) -> None:
    book, estimator = run.ledger, described.request.primitive == "estimator"
    for digest, circuit in described.packed.circuits.items() if book.compilations else ():
        found, bound = book.compilations.get(digest), not circuit.num_parameters
        if found is None and bound and book.templates:
            found = book.templates.get(toolkit.skeleton(circuit))
        if found is None or found.used:
            continue
        if found.captured:
            found.used = True
            if found.staged or _equivalent(found):
                declare(run, found.compiled, found.source)
        # An estimator drops measurements, and the compiler may have relied on them.
        elif (not estimator or (bound and not circuit.num_clbits)) and digest not in book.prover.claims:
            found.used = True
            if _equivalent(found, budget=BUDGET):
                declare(run, found.compiled, found.source)


def _equivalent(found: Compilation, **limit: Any) -> bool:
    """Passes of the program's own choice may change a circuit on purpose, and then they compile nothing."""
    from verifier.equivalence import check_equivalence

    with suppress(InputError):
        pair, layout = (found.source, found.compiled), layout_of(found.compiled)
        return bool(check_equivalence(*pair, "outcomes", layout=layout, rounding=MAX_ROUNDING, **limit))
    return False
