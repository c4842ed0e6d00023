"""Canonical OpenQASM 3: one text for each circuit, its digest, and a loader for hostile text.

Writing: `writer` orders the statements, with gates from `definitions`. Loading: `parser` makes statements, which
`loader` and `builder` run. Both sides share `angles`, `classical`, `modifiers`, `data_gates` and `limits`.
"""

import os

from qiskit.circuit import QuantumCircuit

from provenance.errors import InputError
from provenance.files import StrPath, read_file
from provenance.format.records import sha256
from provenance.qasm import limits
from provenance.qasm.loader import load_qasm
from provenance.qasm.writer import canonical_qasm

__all__ = ["canonical_qasm", "circuit_digest", "load_qasm", "read_circuit"]


def circuit_digest(circuit: QuantumCircuit) -> str:
    """The SHA-256 of the circuit's canonical text, in hex."""
    return sha256(canonical_qasm(circuit).encode())


def read_circuit(path: StrPath) -> QuantumCircuit:
    """The circuit in an OpenQASM 3 or 2 file."""
    data = read_file(path, limits.TEXT)
    try:
        return load_qasm(data.decode())
    except UnicodeDecodeError:
        raise InputError(f"{os.fspath(path)} is not UTF-8 text. Save the circuit as OpenQASM in UTF-8.") from None
    except InputError as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from None
