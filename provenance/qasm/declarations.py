"""The qubits, classical bits, registers and input variables of a canonical text."""

from collections.abc import Iterable

from qiskit import circuit as qc
from qiskit.circuit.classical import types

from provenance.errors import InputError
from provenance.qasm import classical
from provenance.qasm.names import ALL_CLBITS, escape


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


class Declarations:
    """The statements that declare them, and what the rest of the text calls each wire."""

    def __init__(self, circuit: qc.QuantumCircuit) -> None:
        width = circuit.num_qubits
        self.labels = [f"q[{i}]" for i in range(width)]
        self.lines = [f"qubit[{width}] q;"] if width else []
        index = {bit: i for i, bit in enumerate(circuit.clbits)}
        registers = [(escape(register.name), [index[bit] for bit in register]) for register in circuit.cregs]
        self.registers = {name: [width + i for i in bits] for name, bits in registers}
        if empty := [register.name for register in circuit.cregs if not register.size]:
            raise InputError(f"Cannot write the register {empty[0]} as OpenQASM 3: it has no bits.")
        if [i for _, bits in registers for i in bits] == list(range(len(index))):
            self.lines += [f"bit[{len(bits)}] {name};" for name, bits in registers]
            self.labels += [f"{name}[{i}]" for name, bits in registers for i in range(len(bits))]
        else:
            self.lines.append(f"bit[{len(index)}] {ALL_CLBITS};")
            self.lines += [f"let {name} = {ALL_CLBITS}[{{{listed(bits)}}}];" for name, bits in registers]
            self.labels += [f"{ALL_CLBITS}[{i}]" for i in range(len(index))]
        for variable in circuit.iter_input_vars():
            if variable.type.kind is types.Float:
                raise InputError(f"Cannot write the input {variable.name} as OpenQASM 3: it would read as a parameter.")
        inputs = sorted((escape(variable.name), variable.type) for variable in circuit.iter_input_vars())
        self.lines += [f"input {classical.type_text(kind)} {name};" for name, kind in inputs]
