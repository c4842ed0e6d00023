"""Loading QPY, in which IBM returns the circuits that the operator wrote. `serve` is the child process that does it.

Qiskit's reader calls whatever an instruction names in `qiskit.circuit` and its library. So the bytes are searched
first, and a circuit that names anything there but a standard gate or a statement is not loaded. Two things remain: an
evolution gate can have a class of `qiskit.synthesis.evolution` built from JSON, and native code parses hostile bytes.
"""

import contextlib
import inspect
import io
import re
import struct
import sys
import warnings
from collections.abc import Iterator
from functools import cache

import qiskit.circuit as qc
from qiskit import qpy

from provenance.errors import QattestError, WireError
from provenance.format.records import encode
from provenance.jobs.objects import plain
from provenance.qasm import canonical_qasm
from verifier.core.fetched import CircuitText

OLDEST = 13
NAME_OFFSET = struct.calcsize("!HHHIIBHqII")
"""An instruction starts with the length of its name, and the name follows here."""
STATEMENTS = ("Barrier", "Store", "IfElseOp", "SwitchCaseOp", "ForLoopOp", "WhileLoopOp", "BoxOp")
JUMPS = ("BreakLoopOp", "ContinueLoopOp")
LENGTH = struct.Struct("!Q")
"""Comes before each message between parent and child."""


def serve(memory: int) -> None:
    """Answer each QPY message on standard input with its circuits as text, or with the reason why not."""
    if sys.platform != "win32":
        import resource

        for limit, most in ((resource.RLIMIT_DATA, memory), (resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, 0)):
            with contextlib.suppress(ValueError):  # a stricter limit is in force
                resource.setrlimit(limit, (most, most))
    warnings.simplefilter("ignore")
    questions, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    while head := questions.read(LENGTH.size):
        try:
            answer = encode([as_text(each) for each in load_circuits(questions.read(*LENGTH.unpack(head)))])
        except QattestError as error:
            answer = encode(str(error))
        except BaseException as error:  # a panic in Qiskit's Rust is no Exception
            answer = encode(f"A circuit of the job does not decode ({type(error).__name__}).")
        answers.write(LENGTH.pack(len(answer)) + answer)
        answers.flush()


def as_text(circuit: qc.QuantumCircuit) -> CircuitText:
    if name := next(own_gates(circuit), None):
        raise WireError(f"A circuit has its own definition of {name[:40]}, but a device goes by the name alone.")
    return CircuitText(canonical_qasm(circuit), [each.name for each in circuit.parameters], plain(circuit.metadata))


def load_circuits(data: bytes) -> list[qc.QuantumCircuit]:
    if not data.startswith(b"QISKIT") or len(data) < 7 or data[6] < OLDEST:
        raise WireError(f"A circuit does not decode: it is not QPY of version {OLDEST} or later.")
    if data[6] > qpy.QPY_VERSION:
        raise WireError(f"A circuit is QPY {data[6]}, and this Qiskit reads up to {qpy.QPY_VERSION}. Upgrade Qiskit.")
    if not _searchable(data[6]):
        raise WireError(f"A circuit is QPY {data[6]}, which this qattest cannot screen. Upgrade qattest.")
    if name := next((name for name in _foreign_names() if _names(data, name)), None):
        raise WireError(f"A circuit names {name.decode()}, which is no instruction of a device. It was not loaded.")
    circuits: list[qc.QuantumCircuit] = qpy.load(io.BytesIO(data))
    return circuits


def _names(data: bytes, name: bytes) -> bool:
    size, gap = re.escape(struct.pack("!H", len(name))), NAME_OFFSET - 2 + len(name)
    return name in data and bool(re.search(b"%b(?<=%b.{%d})" % (re.escape(name), size, gap), data, re.DOTALL))


@cache
def _searchable(version: int) -> bool:
    """Whether the search finds an instruction in this version, so that a later one needs no change here."""
    probe, stream = qc.QuantumCircuit(1), io.BytesIO()
    probe.rz(1, 0)
    qpy.dump(probe, stream, version=version)
    return _names(stream.getvalue(), b"RZGate")


@cache
def _foreign_names() -> list[bytes]:
    native = {gate.base_class.__name__ for gate in qc.library.get_standard_gate_name_mapping().values()}
    holders = (qc, qc.library, qc.controlflow, type(qc))
    # A module cannot be called, and older libraries show some, such as `t`, whose short names turn up in any bytes.
    reachable = {name for each in holders for name in dir(each) if not inspect.ismodule(vars(each).get(name))}
    return sorted(name.encode() for name in reachable - {*native, *STATEMENTS, *JUMPS})


def own_gates(circuit: qc.QuantumCircuit) -> Iterator[str]:
    """The operations that bring a definition. What is proved of them is that, and not what a device would run."""
    for item in circuit.data:
        if item.is_control_flow():
            for block in item.operation.blocks:
                yield from own_gates(block)
        elif not item.is_standard_gate() and getattr(item.operation, "definition", None) is not None:
            yield item.name
