"""Loading the circuits in IBM's record of a job. They are QPY, and the operator wrote those bytes.

`--refetch` decodes IBM's record of a job, whose inputs the operator wrote. Its JSON builds no object that it names.
Its circuits are QPY, and Qiskit's reader calls whatever an instruction names in `qiskit.circuit` and its library.
So the bytes are searched first: a circuit that names anything there but a standard gate or a statement, or is QPY
older than version 13, holds and is not loaded.

Three things remain. An evolution gate can have a class of `qiskit.synthesis.evolution` built from JSON. The
reader's native code parses hostile bytes. And a payload can exhaust memory or time, which ends the verifier with no
verdict.



Nothing in a run folder is given to the client's JSON decoder.
"""

import base64
import io
import re
import struct
import zlib
from collections.abc import Iterator
from functools import cache

import qiskit.circuit as qc
from qiskit import qpy

from provenance.errors import LimitError, WireError

MAX_DECODED_BYTES = 2**30
VERSIONS = range(13, 19)
"""In these an instruction starts with the length of its name, and the name follows at `NAME_OFFSET`."""
NAME_OFFSET = struct.calcsize("!HHHIIBHqII")
STATEMENTS = ("Barrier", "Store", "IfElseOp", "SwitchCaseOp", "ForLoopOp", "WhileLoopOp", "BoxOp")
JUMPS = ("BreakLoopOp", "ContinueLoopOp")


def unzip(text: str) -> bytes:
    stream = zlib.decompressobj()
    data = stream.decompress(base64.b64decode(text), MAX_DECODED_BYTES)
    if stream.unconsumed_tail:
        raise LimitError(f"A part of the job unpacks to more than the limit of {MAX_DECODED_BYTES:,} bytes.")
    return data


def load_circuits(data: bytes) -> list[qc.QuantumCircuit]:
    """Qiskit's reader calls whatever an instruction names in its circuit modules, so the names are searched first."""
    if not data.startswith(tuple(b"QISKIT%c" % version for version in VERSIONS)):
        raise WireError(f"A circuit is not QPY of a version from {VERSIONS[0]} to {VERSIONS[-1]}.")
    for name in _foreign_names():
        size, gap = re.escape(struct.pack("!H", len(name))), NAME_OFFSET - 2 + len(name)
        if name in data and re.search(b"%b(?<=%b.{%d})" % (re.escape(name), size, gap), data, re.DOTALL):
            raise WireError(f"A circuit names {name.decode()}, which is no instruction of a device. It was not loaded.")
    circuits: list[qc.QuantumCircuit] = qpy.load(io.BytesIO(data))
    if gates := [each for circuit in circuits for each in own_gates(circuit)]:
        raise WireError(f"A circuit has its own definition of {gates[0][:40]}, but a device goes by the name alone.")
    return circuits


@cache
def _foreign_names() -> list[bytes]:
    native = {gate.base_class.__name__ for gate in qc.library.get_standard_gate_name_mapping().values()}
    reachable = {name for holder in (qc, qc.library, qc.controlflow, type(qc)) for name in dir(holder)}
    return sorted(name.encode() for name in reachable - {*native, *STATEMENTS, *JUMPS})


def own_gates(circuit: qc.QuantumCircuit) -> Iterator[str]:
    """The operations that bring a definition. What is proved of them is that, and not what a device would run."""
    for item in circuit.data:
        if item.is_control_flow():
            for block in item.operation.blocks:
                yield from own_gates(block)
        elif not item.is_standard_gate() and getattr(item.operation, "definition", None) is not None:
            yield item.name
