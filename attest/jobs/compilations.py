"""Compilations that a capturing run has seen. Each is declared once a job runs its circuit.

Libraries compile much that never runs, and a verifier would have to prove all of it.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from qiskit import QuantumCircuit
from qiskit.transpiler import StagedPassManager

from attest.jobs.compile import declare
from attest.jobs.ledger import Compilation, JobWriter
from provenance.errors import InputError
from provenance.format.qubit_layout import layout_of
from provenance.qasm import circuit_digest


def remember(run: JobWriter, manager: object, given: Any, compiled: Any) -> None:
    seen, staged = run.ledger.compilations, isinstance(manager, StagedPassManager)
    pairs = zip(given, compiled, strict=True) if isinstance(compiled, list) else [(given, compiled)]
    for source, result in pairs:
        with suppress(InputError):  # with no canonical form, it cannot be a job's circuit either
            if isinstance(source, QuantumCircuit) and (digest := circuit_digest(result)) != circuit_digest(source):
                # Further passes, such as decoupling, keep the layout that the first compilation chose.
                earlier = None if staged else seen.get(circuit_digest(source))
                seen[digest] = Compilation(result.copy(), earlier.source if earlier else source.copy(), staged)


def declare_used(run: JobWriter, digests: Iterable[str]) -> None:
    for digest in digests:
        if (found := run.ledger.compilations.get(digest)) and not found.used:
            if found.staged or _equivalent(found.compiled, found.source):
                declare(run, found.compiled, found.source)
            found.used = True


def _equivalent(compiled: QuantumCircuit, source: QuantumCircuit) -> bool:
    """Passes of the program's own choice may change a circuit on purpose, and then they compile nothing."""
    from verifier.equivalence import check_equivalence

    with suppress(InputError):
        return check_equivalence(source, compiled, "outcomes", layout=layout_of(compiled)).status == "equivalent"
    return False
