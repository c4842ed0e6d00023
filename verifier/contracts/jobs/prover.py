"""Proving that a circuit, as some jobs used it, is its declared source and an approved one.

The operator's side runs the same `Prover` before it submits a job.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from policies.policy import Policy, circuit_tolerance
from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.format.qubit_layout import Layout
from provenance.format.records import decode, sha256
from provenance.jobs import Request, Transpile
from provenance.jobs.records import Observables
from verifier.core.verdict import BlindRegion, Finding, Outcome

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from verifier.equivalence import Equivalence


@dataclass(frozen=True)
class Use:
    """One circuit, with every set of values at which it ran."""

    where: str
    circuit: str
    values: Floats | None = None
    observables: frozenset[str] = frozenset()
    """The files of an estimator's observables."""


def uses_of(jobs: Iterable[tuple[str, Request, Sequence[Floats]]]) -> list[Use]:
    """The distinct circuits of some jobs, so that each is proved once however many jobs ran it."""
    first: dict[tuple[str, bool], str] = {}
    rows: defaultdict[tuple[str, bool], list[Floats]] = defaultdict(list)
    observed: defaultdict[tuple[str, bool], set[str]] = defaultdict(set)
    for name, request, arrays in jobs:
        for pub, values in zip(request.pubs, arrays, strict=True):
            first.setdefault(key := (pub.circuit, request.primitive == "estimator"), name)
            if pub.observables:
                observed[key].add(pub.observables)
            if pub.parameters:
                rows[key].append(values.reshape(-1, pub.parameters))
    if any(len({array.shape[1] for array in arrays}) > 1 for arrays in rows.values()):
        raise InputError("One circuit is given different numbers of parameters.")
    return [
        Use(name, key[0], np.concatenate(rows[key]) if key in rows else None, frozenset(observed[key]))
        for key, name in first.items()
    ]


def approved_texts(policy: Policy | None) -> dict[str, bytes]:
    return {sha256(data): data for data in map(str.encode, policy.circuits if policy else ())}


class Prover:
    def __init__(
        self, load: Callable[[str], "QuantumCircuit"], read: Callable[[str], bytes], policy: Policy | None
    ) -> None:
        self._load, self._read = load, read
        self._tolerance = circuit_tolerance(policy)
        self.claims: defaultdict[str, dict[tuple[str, Layout | None], None]] = defaultdict(dict)
        """For each compiled circuit, its declared sources and layouts."""
        self._results: dict[tuple[object, ...], tuple[Use, Equivalence]] = {}

    def knows(self, claim: Transpile) -> bool:
        return (claim.source, claim.layout) in self.claims.get(claim.compiled, ())

    def declare(self, claim: Transpile) -> None:
        self.claims[claim.compiled][claim.source, claim.layout] = None

    def sources(self, use: Use) -> Iterator[Outcome]:
        for source, layout in list(self.claims.get(use.circuit, ())):
            result = self._compare(source, layout, use)
            yield from _outcomes(result, "compilation", use, f"its declared source {source[:12]}")

    def approval(self, use: Use, approved: Sequence[str]) -> Iterator[Outcome]:
        """The circuit that ran is compared with the approved one directly, so no errors add up along a chain."""
        if not approved or use.circuit in approved:
            return
        # A circuit that measures cannot be compared with one that does not, and "undecided" would hide a "different".
        approved = [each for each in approved if self._measures(each) == self._measures(use.circuit)] or approved
        declared = list(self.claims.get(use.circuit, ()))
        layouts = list(dict.fromkeys(layout for _, layout in declared)) or [None]
        pairs = [pair for pair in declared if pair[0] in approved]
        results = []
        for reference, layout in dict.fromkeys([*pairs, *((digest, each) for digest in approved for each in layouts)]):
            results.append(self._compare(reference, layout, use))
            if results[-1].status == "equivalent":
                break
        best = min(results, key=lambda result: ("equivalent", "undecided", "different").index(result.status))
        other = "any circuit that the policy approves"
        if not self._load(use.circuit).num_parameters and any(self._load(each).num_parameters for each in approved):
            other += " (pass values in the pub; do not bind them first)"
        yield from _outcomes(best, "approval", use, other)

    def _measures(self, digest: str) -> bool:
        return "measure" in self._load(digest).count_ops()

    def _needs_phases(self, use: Use) -> bool:
        """An estimator drops final measurements, so equal outcomes do only for observables that those bits give."""
        if not use.observables or not self._measures(use.circuit):
            return False
        read = _read_at_end(self._load(use.circuit))
        files = (decode(self._read(digest), Observables, "A file of observables") for digest in use.observables)
        terms = (term for file in files for observable in file.terms for term in observable)
        return not all(set(letters) <= set("Z01") and set(qubits) <= read for letters, qubits, _ in terms)

    def _compare(self, reference: str, layout: Layout | None, use: Use) -> "Equivalence":
        from verifier.equivalence import Equivalence, check_equivalence

        candidate = self._load(use.circuit)
        # Equivalence goes by the position of a bit, and whoever reads a result by the name of its register.
        ours, theirs = _registers(self._load(reference)), _registers(candidate)
        if moved := [name for name, bits in ours.items() if theirs.get(name, bits) != bits]:
            return Equivalence("different", f"The register {moved[0]} holds other bits.")
        relation: Literal["unitary", "outcomes"] = "unitary" if self._needs_phases(use) else "outcomes"
        key = reference, use.circuit, layout, relation
        seen, result = self._results.get(key, (None, None))
        rows = () if use.values is None else use.values
        if result is None or not (seen is use or (result.status == "equivalent" and result.covers(rows))):
            result = check_equivalence(
                self._load(reference), candidate, relation, layout=layout, values=use.values, tolerance=self._tolerance
            )
            self._results[key] = use, result
        return result


def _registers(circuit: "QuantumCircuit") -> dict[str, list[int]]:
    return {register.name: [circuit.find_bit(bit).index for bit in register] for register in circuit.cregs}


def _read_at_end(circuit: "QuantumCircuit") -> set[int]:
    """The qubits whose last operation is a measurement, into a bit that nothing touches afterwards."""
    read, later = set(), set[object]()
    for item in (item for item in reversed(circuit.data) if not item.is_directive()):
        if item.name == "measure" and later.isdisjoint((*item.qubits, *item.clbits)):
            read.add(circuit.find_bit(item.qubits[0]).index)
        later.update(item.qubits, item.clbits)
    return read


def _outcomes(result: "Equivalence", check: str, use: Use, other: str) -> Iterator[Outcome]:
    subject = f"The circuit {use.circuit[:12]} of {use.where}"
    if result.status == "different":
        yield Finding("circuit", check, "block", f"{subject} is not equivalent to {other}. {result.message}")
    elif result.status != "equivalent":
        yield Finding("circuit", check, "hold", f"{subject} could not be shown equivalent to {other}. {result.message}")
    elif not result.proof:
        yield BlindRegion("The equivalence of some circuits was checked on samples, not proved.")
