"""Whether a feature map is an approved one, and whether what ran is that map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from policies.decision import Decision
from policies.policy import Policy
from provenance.arrays import Floats, kernel_digest
from provenance.kernel import PROBE_DECIMALS, probe_kernel
from provenance.kernel_records import KernelCircuit
from provenance.overlap import overlap_circuit
from provenance.qasm import canonical_qasm, load_qasm
from provenance.records import sha256
from verifier.case import Case
from verifier.equivalence import Equivalence, check_equivalence
from verifier.evidence import Stage
from verifier.kernels import Executed
from verifier.signatures import EvidenceError
from verifier.verdict import BlindRegion, Finding, Outcome

DECISIONS: dict[str, Decision] = {"equivalent": "allow", "undecided": "hold", "different": "block"}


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
    def match(self) -> tuple[Finding | None, QuantumCircuit]:
        return find_approved(self.case.policy, self.record, self.written, self.rows)

    @property
    def meaning(self) -> QuantumCircuit:
        """The circuit that defines Ksem. It is the owner's own, so that tolerances do not add up along a chain."""
        return self.match[1]


def approval(feature_map: FeatureMap) -> Iterator[Outcome]:
    yield feature_map.match[0] or BlindRegion("No policy approves a feature map, so the operator chose it freely.")


def compilation(feature_map: FeatureMap) -> Iterator[Outcome]:
    record, values = feature_map.record, feature_map.rows
    if record.overlap:
        values = np.concatenate([e.values for e in feature_map.executions]) if feature_map.executions else None
    yield prove_compiled(record, feature_map.written, feature_map.case.run.circuit(record.compiled), values)


def ksem_hash(feature_map: FeatureMap) -> Iterator[Outcome]:
    stage, said, found = feature_map.stage, feature_map.record.ksem, probe_kernel(feature_map.written)
    if said is None and found is None:
        return
    stored = stage.array("ksem")
    # Either side may have rounded a value the other way.
    close = found is not None and stored.shape == found.shape and abs(stored - found).max() < 2 * 10**-PROBE_DECIMALS
    if not close or kernel_digest(stored) != said:
        raise EvidenceError(f"The hash of Ksem in {stage.name} is not that of its feature map.")
    yield Finding("circuit", "ksem_hash", "allow", "the hash of Ksem is that of the feature map")


def find_approved(
    policy: Policy | None, record: KernelCircuit, written: QuantumCircuit, rows: Floats | None
) -> tuple[Finding | None, QuantumCircuit]:
    """What a policy says of a map, if it approves any, and the approved circuit that the map stands for."""
    if policy is None or not policy.circuits:
        return None, written
    if record.written in (sha256(text.encode()) for text in policy.circuits):
        return Finding("circuit", "approval", "allow", "the feature map's hash is approved"), written
    decision: Decision = "block"
    reason = f"none takes its {written.num_parameters} features"
    for approved in map(load_qasm, policy.circuits):
        if approved.num_parameters != written.num_parameters:
            continue
        found, why = _decide(check_equivalence(approved, written, relation="kernel", values=rows))
        if found == "allow":
            return Finding("circuit", "approval", found, "the feature map has an approved one's kernel"), approved
        if decision == "block":
            decision, reason = found, why
    verb = "is not" if decision == "block" else "could not be shown to be"
    message = f"The feature map {record.written[:12]} {verb} one that the policy approves: {reason}"
    return Finding("circuit", "approval", decision, message.rstrip(".") + "."), written


def prove_compiled(
    record: KernelCircuit, written: QuantumCircuit, compiled: QuantumCircuit, values: Floats | None
) -> Finding:
    """`values` are pairs of rows for a compute-uncompute circuit, and single rows for a map."""
    what = "compute-uncompute circuit" if record.overlap else "feature map"
    text = canonical_qasm(overlap_circuit(written)) if record.overlap else None
    if record.compiled == (record.written if text is None else sha256(text.encode())):
        return Finding("circuit", "compilation", "allow", f"the {what} ran as written")
    reference = written if text is None else load_qasm(text)
    if compiled.num_parameters != reference.num_parameters:
        decision, why = DECISIONS["different"], "it has another number of parameters."
    else:
        relation = "outcomes" if record.overlap else "kernel"
        result = check_equivalence(reference, compiled, relation=relation, layout=record.layout, values=values)
        decision, why = _decide(result)
    if decision == "allow":
        return Finding("circuit", "compilation", decision, f"the compiled {what} equals the one written")
    verb = "is not" if decision == "block" else "could not be shown to be"
    return Finding("circuit", "compilation", decision, f"The compiled {what} {verb} the one written: {why}")


def _decide(result: Equivalence) -> tuple[Decision, str]:
    """Columns bind by position, so circuits that agree only once their parameters are reordered differ."""
    if result.status == "equivalent" and any(at not in (own, None) for own, at in enumerate(result.parameters or ())):
        return "block", "its parameters are in another order."
    return DECISIONS[result.status], result.message
