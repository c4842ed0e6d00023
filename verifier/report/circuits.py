"""Circuits as written and as compiled: their sizes, the start of a diagram, and the start of their text."""

from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from provenance.jobs import Transpile
from provenance.kernels.records import KernelCircuit
from verifier.core.case import Case
from verifier.core.evidence import Evidence
from verifier.core.verdict import Verdict
from verifier.decoded.jobs import jobs_of
from verifier.report.summary import accused_first

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_CIRCUITS = 3
MAX_WIRES = 10
MAX_COLUMNS = 32
MAX_SCANNED = 20_000
MAX_LINES = 200
MAX_LISTING = 12_000

CONTROLLED = {"cx": "+", "ccx": "+", "cz": "."}
"""Standard gates that are drawn as dots, with the mark of their last qubit."""


@dataclass(frozen=True)
class Pair:
    stage: str
    written: str | None
    compiled: str
    target: str | None
    overlap: bool = False


@dataclass(frozen=True)
class Glyph:
    """One operation in a diagram."""

    column: int
    marks: list[tuple[int, str]]
    """For each wire in sight: a label, "." for a control or "+" for a target."""
    span: tuple[int, int]
    varies: bool


def view(case: Case, verdict: Verdict) -> dict[str, object] | None:
    run = case.run
    pairs = accused_first(_pairs(run), verdict, lambda pair: pair.compiled[:12])
    shown = [
        (pair, {digest: _describe(run, digest) for digest in dict.fromkeys((pair.written, pair.compiled)) if digest})
        for pair in pairs[:MAX_CIRCUITS]
    ]
    return {"shown": shown, "more": len(pairs) - len(shown)} if shown else None


def active_qubits(circuit: "QuantumCircuit") -> list[int]:
    used = {qubit for item in circuit.data if item.name not in ("barrier", "delay") for qubit in item.qubits}
    return [index for index, qubit in enumerate(circuit.qubits) if qubit in used]


def _pairs(run: Evidence) -> list[Pair]:
    pairs: dict[tuple[str | None, str], Pair] = {}
    for stage in run.of_kind(KernelCircuit):
        record = stage.record(KernelCircuit)
        pair = Pair(stage.name, record.written, record.compiled, record.target, record.overlap)
        pairs.setdefault((pair.written, pair.compiled), pair)
    for stage in run.of_kind(Transpile):
        claim = stage.record(Transpile)
        pairs.setdefault((claim.source, claim.compiled), Pair(stage.name, claim.source, claim.compiled, claim.backend))
    declared = {compiled for _, compiled in pairs}
    for job in jobs_of(run):
        for pub in job.record.request.pubs:
            if pub.circuit not in declared and (None, pub.circuit) not in pairs:
                pairs[None, pub.circuit] = Pair(job.name, None, pub.circuit, job.record.request.backend.name)
    return list(pairs.values())


def _describe(run: Evidence, digest: str) -> dict[str, object]:
    circuit, text = run.circuit(digest), run.shared(digest)
    active = active_qubits(circuit)
    glyphs, whole = _diagram(circuit, active[:MAX_WIRES])
    lines = text[:MAX_LISTING].decode(errors="replace").split("\n")[:MAX_LINES]
    return {
        "width": circuit.num_qubits,
        "active": len(active),
        "parameters": circuit.num_parameters,
        "depth": circuit.depth(),
        "size": circuit.size(),
        "entangling": circuit.num_nonlocal_gates(),
        "wires": active[:MAX_WIRES],
        "glyphs": glyphs,
        "columns": MAX_COLUMNS,
        "whole": whole and len(active) <= MAX_WIRES,
        "lines": lines,
        "cut": len(text) > MAX_LISTING or text.count(b"\n") > MAX_LINES,
    }


def _diagram(circuit: "QuantumCircuit", wires: list[int]) -> tuple[list[Glyph], bool]:
    """The operations that fit, each as far left as it can go, and whether those are all."""
    row_of = {circuit.qubits[wire]: row for row, wire in enumerate(wires)}
    below = len(wires)  # stands for every wire out of sight
    free, glyphs, whole = [0] * (below + 1), [], len(circuit.data) <= MAX_SCANNED
    for item in islice(circuit.data, MAX_SCANNED):
        rows = [row_of.get(qubit, below) for qubit in item.qubits]
        if item.name in ("barrier", "delay") or min(rows, default=below) == below:
            continue
        top, bottom = min(rows), max(rows)
        column = max(free[top : bottom + 1])
        free[top : bottom + 1] = [column + 1] * (bottom + 1 - top)
        if column >= MAX_COLUMNS:
            whole = False
            continue
        if item.is_standard_gate() and item.name in CONTROLLED:
            labels = ["."] * (len(rows) - 1) + [CONTROLLED[item.name]]
        else:
            labels = ["M" if item.name == "measure" else item.name[:3]] * len(rows)
        marks = [(row, label) for row, label in zip(rows, labels, strict=True) if row < below]
        glyphs.append(Glyph(column, marks, (top, bottom), item.is_parameterized()))
    return glyphs, whole
