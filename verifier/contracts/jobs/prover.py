"""Proving that a circuit, as some jobs used it, is its declared source and an approved one.

The operator's side runs the same `Prover` before it submits a job.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from policies.policy import Policy, circuit_tolerance
from provenance.format.records import sha256
from verifier.contracts.jobs.catalogue import TEMPLATES, Catalogue
from verifier.contracts.jobs.tracer import Tracer
from verifier.contracts.jobs.uses import Origin, Use
from verifier.core.verdict import BlindRegion, Finding, Outcome

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from verifier.equivalence import Equivalence


def approved_texts(policy: Policy | None) -> dict[str, bytes]:
    return {sha256(data): data for data in map(str.encode, policy.circuits if policy else ())}


class Prover(Catalogue):
    def __init__(
        self, load: Callable[[str], "QuantumCircuit"], read: Callable[[str], bytes], policy: Policy | None
    ) -> None:
        super().__init__(load, read)
        self._tracer = Tracer(self, circuit_tolerance(policy))

    def sources(self, use: Use) -> Iterator[Outcome]:
        for source, layout in list(self.claims.get(use.circuit, ())):
            result = self._tracer.compare(source, layout, use)
            yield from _outcomes(result, "compilation", use, f"its declared source {source[:12]}")

    def distance(self, use: Use) -> float:
        """The most that a circuit is proved to differ from its declared sources."""
        results = (self._tracer.compare(source, layout, use) for source, layout in self.claims.get(use.circuit, ()))
        return max((result.bound or 0.0 for result in results if result.status == "equivalent"), default=0.0)

    def approval(self, use: Use, approved: Sequence[str]) -> Iterator[Outcome]:
        if approved and use.circuit not in approved:
            result, _ = self._tracer.trace(use, approved)
            yield from _outcomes(result, "approval", use, "any circuit that the policy approves")

    def placement(self, use: Use, approved: Sequence[str]) -> Iterator[Outcome]:
        """An observable that was padded, not moved by the layout, reads qubits that hold none of the source."""
        if not use.observables or not (approved or use.circuit in self.claims):
            return
        origin = self.origin(use, approved)
        if origin is None or None in origin.qubits:
            return
        if stray := sorted({qubit for _, qubits, _ in self.terms(use) for qubit in qubits} - set(origin.qubits)):
            message = (
                f"An observable of {use.where} acts on qubit {stray[0]}, which holds no qubit of the circuit's source: "
                f"those end on {list(origin.qubits)}. Move it with observable.apply_layout(circuit.layout)."
            )
            yield Finding("circuit", "layout", "hold", message)

    def origin(self, use: Use, sources: Sequence[str] = ()) -> Origin | None:
        """Which of `sources` the circuit is proved to be a form of. By default, they are the run's declared ones."""
        declared = self.claims.get(use.circuit) or [pair for pairs in self.claims.values() for pair in pairs]
        sources = sources or list(dict.fromkeys(source for source, _ in declared))[:TEMPLATES]
        return self._tracer.trace(use, sources)[1] if sources else None


def _outcomes(result: "Equivalence", check: str, use: Use, other: str) -> Iterator[Outcome]:
    subject = f"The circuit {use.circuit[:12]} of {use.where}"
    if result.status == "different":
        yield Finding("circuit", check, "block", f"{subject} is not equivalent to {other}. {result.message}")
    elif result.status != "equivalent":
        yield Finding("circuit", check, "hold", f"{subject} could not be shown equivalent to {other}. {result.message}")
    elif result.rounded:
        message = (
            f"The compiler rounded away small angles, so the circuit {use.circuit[:12]} differs from its source by up "
            f"to {result.bound:.1e}. That is below the noise of its jobs, and is added to the interval of each result."
        )
        yield BlindRegion(message)
    elif not result.proof:
        yield BlindRegion("The equivalence of some circuits was checked on samples, not proved.")
