"""The circuits that a prover knows, and what the run says each was compiled from."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from provenance.errors import InputError
from provenance.format.qubit_layout import Block, Layout
from provenance.format.records import decode
from provenance.jobs import Transpile
from provenance.jobs.records import Observables
from verifier.contracts.jobs.uses import Use

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from verifier.equivalence.forms import Seen
    from verifier.equivalence.outline import Outline

TEMPLATES = 8
"""How many compiled circuits a bound one is lined up with, the latest first."""


class Catalogue:
    def __init__(self, load: Callable[[str], "QuantumCircuit"], read: Callable[[str], bytes]) -> None:
        self.load, self._read = load, read
        self.claims: defaultdict[str, dict[tuple[str, Layout | None], None]] = defaultdict(dict)
        """For each compiled circuit, its declared sources and layouts."""
        self.hints: defaultdict[str, dict[Block, None]] = defaultdict(dict)
        """For each source, the library blocks that are said to be in it."""
        self._layouts: dict[str, Layout | None] = {}
        """Circuits of the run that others may have been made from, by binding values."""
        self._outlines: dict[str, Outline] = {}
        self._overlaps: dict[str, Outline | None] = {}

    def knows(self, claim: Transpile) -> bool:
        return (claim.source, claim.layout) in self.claims.get(claim.compiled, ())

    def declare(self, claim: Transpile) -> None:
        self.claims[claim.compiled][claim.source, claim.layout] = None
        self.hints[claim.source].update(dict.fromkeys(claim.blocks))
        self._layouts.setdefault(claim.compiled, claim.layout)

    def blocks(self, use: Use) -> list[Block]:
        """Those of the circuit's declared sources or, for one that was bound after it was compiled, of any."""
        sources = [source for source, _ in self.claims.get(use.circuit, ())] or list(self.hints)[-TEMPLATES:]
        return list(dict.fromkeys(block for source in sources for block in self.hints[source]))

    def notice(self, use: Use) -> None:
        """Keep a compiled circuit in mind: others may be the same with values bound."""
        if use.layout and use.values is not None:
            self._layouts.setdefault(use.circuit, use.layout)

    def compilations(self, source: "Outline", use: Use) -> "list[Seen]":
        from verifier.equivalence.forms import Seen

        count, width = len(source.parameters), source.circuit.num_qubits
        fitting = (
            (digest, layout)
            for digest, layout in reversed(self._layouts.items())
            if digest != use.circuit
            and (layout is None or layout.fits(width))
            and self.load(digest).num_parameters == count
            and self.load(digest).num_qubits == self.load(use.circuit).num_qubits
        )
        return [Seen(self.outline(digest), layout) for digest, layout in islice(fitting, TEMPLATES)]

    def outline(self, digest: str) -> "Outline":
        from verifier.equivalence.outline import Outline

        if digest not in self._outlines:
            self._outlines[digest] = Outline(self.load(digest))
        return self._outlines[digest]

    def overlap(self, source: str) -> "Outline | None":
        from provenance.kernels.overlap import overlap_circuit
        from verifier.equivalence.outline import Outline

        if source not in self._overlaps:
            self._overlaps[source] = None
            with suppress(InputError):  # it is no feature map
                if self.outline(source).static:
                    self._overlaps[source] = Outline(overlap_circuit(self.outline(source).body))
        return self._overlaps[source]

    def terms(self, use: Use) -> Iterator[tuple[str, list[int], float]]:
        files = (decode(self._read(digest), Observables, "A file of observables") for digest in use.observables)
        return (term for file in files for observable in file.terms for term in observable)

    def measures(self, digest: str) -> bool:
        """Also inside a box, a branch or a definition."""
        from provenance.circuits.flatten import Flattener

        circuit = self.load(digest)
        if "measure" in circuit.count_ops() or not circuit.num_clbits:
            return bool(circuit.num_clbits)
        return any(step.item.clbits for step in Flattener().steps(circuit))

    def needs_phases(self, use: Use) -> bool:
        """An estimator drops final measurements, so equal outcomes do only for observables that those bits give."""
        if not use.observables or not self.measures(use.circuit):
            return False
        read = set(self.outline(use.circuit).reads.values())
        return not all(set(letters) <= set("Z01") and set(on) <= read for letters, on, _ in self.terms(use))
