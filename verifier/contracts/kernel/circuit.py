"""Whether a feature map is an approved one, and whether what ran is that map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from policies.policy import Policy, circuit_tolerance
from provenance.errors import EvidenceError
from provenance.format.arrays import Floats, kernel_digest
from provenance.format.records import sha256
from provenance.kernels.fidelity import PROBE_DECIMALS, probe_kernel
from provenance.kernels.overlap import overlap_circuit
from provenance.kernels.records import KernelCircuit
from provenance.qasm import canonical_qasm, load_qasm
from provenance.text import counted
from verifier.core.case import Case
from verifier.core.evidence import Stage
from verifier.core.verdict import BlindRegion, Finding, Outcome
from verifier.decoded.kernels import Executed
from verifier.equivalence import Equivalence, Layout, check_equivalence


@dataclass(frozen=True)
class FeatureMap:
    """A circuit stage, with the executions that used it."""

    case: Case
    stage: Stage
    executions: Sequence[Executed]

    @cached_property
    def record(self) -> KernelCircuit:
        return self.stage.record(KernelCircuit)

    @property
    def written(self) -> QuantumCircuit:
        return self.case.run.circuit(self.record.written)

    @cached_property
    def rows(self) -> Floats | None:
        tables = [rows for e in self.executions for b in e.blocks for rows in (b.x, b.y) if rows is not None]
        if any(table.shape[1] != self.written.num_parameters for table in tables):
            raise EvidenceError(f"The map of {self.stage.name} takes another number of features than its rows have.")
        return np.unique(np.concatenate(tables), axis=0) if tables else None

    @cached_property
    def match(self) -> tuple[list[Outcome], QuantumCircuit]:
        return find_approved(self.case.policy, self.record, self.written, self.rows)

    @property
    def meaning(self) -> QuantumCircuit:
        """The circuit that defines Ksem. It is the owner's own, so that tolerances do not add up along a chain."""
        return self.match[1]

    @property
    def refused(self) -> bool:
        """Such a map is not simulated: that could take long, and the run cannot be allowed whatever it showed."""
        return any(isinstance(outcome, Finding) and outcome.decision != "allow" for outcome in self.match[0])


def approval(feature_map: FeatureMap) -> Iterator[Outcome]:
    yield from feature_map.match[0]


def compilation(feature_map: FeatureMap) -> Iterator[Outcome]:
    record, values = feature_map.record, feature_map.rows
    if record.overlap:
        values = np.concatenate([e.values for e in feature_map.executions]) if feature_map.executions else None
    yield from prove_compiled(
        feature_map.case.policy, record, feature_map.written, feature_map.case.run.circuit(record.compiled), values
    )


def ksem_hash(feature_map: FeatureMap) -> Iterator[Outcome]:
    if feature_map.refused:
        return
    stage, said, found = feature_map.stage, feature_map.record.ksem, probe_kernel(feature_map.written)
    if said is None and found is None:
        return
    stored = stage.array("ksem")
    # Either side may have rounded a value the other way.
    close = found is not None and stored.shape == found.shape and abs(stored - found).max() < 2 * 10**-PROBE_DECIMALS
    if not close or kernel_digest(stored) != said:
        raise EvidenceError(f"The ideal kernel's hash (Ksem) in {stage.name} is not that of its feature map.")
    yield Finding("circuit", "ksem_hash", "allow", "the ideal kernel's hash is that of the feature map")


def find_approved(
    policy: Policy | None, record: KernelCircuit, written: QuantumCircuit, rows: Floats | None
) -> tuple[list[Outcome], QuantumCircuit]:
    """What a policy says of a map, and the approved circuit that the map stands for, or else the map."""
    if policy is None or not policy.circuits:
        return [BlindRegion("No policy approves a feature map, so the operator chose it freely.")], written
    if record.written in (sha256(text.encode()) for text in policy.feature_maps):
        return [Finding("circuit", "approval", "allow", "the feature map's hash is approved")], written
    nearest, meaning = Equivalence("different", f"None takes {counted(written.num_parameters, 'feature')}."), written
    for approved in map(load_qasm, policy.feature_maps):
        if approved.num_parameters == written.num_parameters:
            result = _compare(policy, approved, written, "kernel", None, rows)
            nearest = result if result or nearest.status == "different" else nearest
            if result:
                meaning = approved
                break
    return _outcomes("approval", "feature map", "one that the policy approves", nearest), meaning


def prove_compiled(
    policy: Policy | None,
    record: KernelCircuit,
    written: QuantumCircuit,
    compiled: QuantumCircuit,
    values: Floats | None,
) -> list[Outcome]:
    """`values` are pairs of rows for a compute-uncompute circuit, and single rows for a map."""
    what = "compute-uncompute circuit" if record.overlap else "feature map"
    text = canonical_qasm(overlap_circuit(written)) if record.overlap else None
    if record.compiled == (record.written if text is None else sha256(text.encode())):
        return [Finding("circuit", "compilation", "allow", f"the {what} ran as written")]
    reference, relation = (written, "kernel") if text is None else (load_qasm(text), "outcomes")
    result = _compare(policy, reference, compiled, relation, record.layout, values)
    return _outcomes("compilation", f"compiled {what}", "the one written", result)


def _compare(
    policy: Policy | None,
    reference: QuantumCircuit,
    candidate: QuantumCircuit,
    relation: str,
    layout: Layout | None,
    values: Floats | None,
) -> Equivalence:
    """Columns bind by position, and only equally many parameters are sure to be paired in that way."""
    if candidate.num_parameters != reference.num_parameters:
        return Equivalence("different", "It has another number of parameters.")
    return check_equivalence(
        reference, candidate, relation=relation, layout=layout, values=values, tolerance=circuit_tolerance(policy)
    )


def _outcomes(check: str, subject: str, other: str, result: Equivalence) -> list[Outcome]:
    if result.status == "different":
        return [Finding("circuit", check, "block", f"The {subject} is not {other}. {result.message}")]
    if not result:
        return [Finding("circuit", check, "hold", f"The {subject} could not be shown to be {other}. {result.message}")]
    sampled = [] if result.proof else [BlindRegion(f"The {subject} equals {other} on probes; no proof was found.")]
    return [Finding("circuit", check, "allow", f"the {subject} is equivalent to {other}"), *sampled]
