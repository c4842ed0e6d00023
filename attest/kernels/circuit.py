"""The circuit stage: a feature map as written, and as compiled for where it runs."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qiskit import QuantumCircuit, transpile
from qiskit.transpiler import TranspilerError

from provenance.errors import InputError
from provenance.format.arrays import Floats, dump_array, kernel_digest
from provenance.format.qubit_layout import layout_of
from provenance.format.records import sha256
from provenance.kernels.fidelity import probe_kernel
from provenance.kernels.overlap import overlap_circuit
from provenance.kernels.records import IDEAL, KernelCircuit
from provenance.qasm import canonical_qasm, load_qasm
from verifier import Finding
from verifier.toolkit import find_approved, prove_compiled

if TYPE_CHECKING:
    from attest.run import Run

BASIS = ["rz", "sx", "x", "cx"]
SIMULATED = {*BASIS, "h", "y", "z", "s", "sdg", "t", "tdg", "sxdg", "p", "rx", "ry", "u", "cz", "swap", "cp", "rzz"}
"""Gates that a simulator runs as they are."""


@dataclass(frozen=True)
class Compiled:
    stage: str
    record: KernelCircuit
    circuit: QuantumCircuit
    """What is run. An exact kernel is simulated from the map as written, because a compiler rounds angles."""


def attest_circuit(
    run: "Run", text: str, values: Floats, *, overlap: bool, device: Any, level: int | None, seed: int, first: bool
) -> Compiled:
    """Compile the map whose canonical QASM is `text` for `device`, or for a simulator, check it and sign it.

    A resumed run keeps the circuit that it began with, as days later the compiler may choose other qubits.
    The `first` circuit of a pipeline has the stage's plain name.
    """
    settings = sha256(text.encode()), overlap, IDEAL if device is None else str(device.name), level
    if run.resumed:
        evidence = run.evidence()
        for stage in evidence.of_kind(KernelCircuit):
            old = stage.record(KernelCircuit)
            if (old.written, old.overlap, old.target, old.optimization_level) == settings:
                return Compiled(stage.name, old, evidence.circuit(old.compiled if overlap else old.written))
        if first and "circuit" in run.stages:
            raise InputError("The run began with another feature map, backend or compilation. Start a new run.")

    written = load_qasm(text)  # what the verifier will see
    circuit = compile_for(overlap_circuit(written) if overlap else written, overlap, device, level, seed)
    compiled = text if circuit is written else canonical_qasm(circuit)
    ksem = probe_kernel(written)
    digest = None if ksem is None else kernel_digest(ksem)
    record = KernelCircuit(settings[0], sha256(compiled.encode()), *settings[1:], layout_of(circuit), digest)
    _preflight(run, record, written, compiled, values)
    name = run.add(
        record,
        name="circuit" if first and "circuit" not in run.stages else None,
        files={} if ksem is None else {"ksem.npy": dump_array(ksem)},
        shared=[("qasm", each.encode()) for each in dict.fromkeys([text, compiled])],
        durable=device is not None,
    )
    return Compiled(name, record, circuit if overlap else written)


def compile_for(source: QuantumCircuit, sampled: bool, device: Any, level: int | None, seed: int) -> QuantumCircuit:
    if device is None and level is None and (not sampled or set(source.count_ops()) <= {*SIMULATED, "measure"}):
        return source
    where = {"basis_gates": BASIS} if device is None else {"backend": device}
    try:
        compiled = transpile(source, **where, optimization_level=2 if level is None else level, seed_transpiler=seed)
    except TranspilerError as error:
        raise InputError(f"The feature map cannot be compiled: {error.message}") from None
    # Values bind by position, so a parameter that the compiler dropped stays, where it has no effect.
    compiled.global_phase = 0
    compiled.global_phase = sum(each for each in source.parameters if not compiled.has_parameter(each))
    return compiled


def _preflight(run: "Run", record: KernelCircuit, written: QuantumCircuit, compiled: str, values: Floats) -> None:
    """The verifier's own checks, made before a device's time is spent."""
    outcomes, _ = find_approved(run.policy, record, written, values[:, : written.num_parameters])
    if record.target != IDEAL:
        outcomes += prove_compiled(run.policy, record, written, load_qasm(compiled), values)
    for finding in (outcome for outcome in outcomes if isinstance(outcome, Finding)):
        if finding.decision == "block":
            raise InputError(f"{finding.message} Nothing was submitted.")
        if finding.decision == "hold":
            logging.getLogger("qattest").warning("A verifier will hold this run. %s", finding.message)
