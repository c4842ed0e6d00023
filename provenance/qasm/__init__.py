"""Canonical OpenQASM 3: standard gates, parameters, measure, reset, barrier and delay."""

import ast
import hashlib
import operator
import re

from qiskit.circuit import ClassicalRegister, Parameter, ParameterExpression, QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping

from provenance.errors import InputError
from provenance.files import read_file

GATES = get_standard_gate_name_mapping()
SIGNS = {"ADD": "+", "SUB": "-", "MUL": "*", "DIV": "/", "POW": "**"}
OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
OPERATORS[ast.Pow] = operator.pow


def _angle(value, names):
    if not isinstance(value, ParameterExpression) or not value.parameters:
        return repr(float(value) + 0.0)
    if value.is_symbol():
        return names[next(iter(value.parameters))]
    stack = []
    for step in value._qpy_replay:
        stack += [_angle(side, names) for side in (step.lhs, step.rhs) if side is not None]
        op, last = str(step.op).split(".")[1], stack.pop()
        if op in SIGNS:
            stack.append(f"(({stack.pop()}) {SIGNS[op]} ({last}))")
        elif op[1:] in SIGNS:
            stack.append(f"(({last}) {SIGNS[op[1:]]} ({stack.pop()}))")
        else:
            stack.append(f"{op.lower()}({last})")
    return stack[0]


def canonical_qasm(circuit):
    names = {parameter: f"p{i:04}" for i, parameter in enumerate(circuit.parameters)}
    bits = {bit: f"q[{i}]" for i, bit in enumerate(circuit.qubits)}
    bits |= {bit: f"{register.name}[{i}]" for register in circuit.cregs for i, bit in enumerate(register)}
    while any(not i.is_standard_gate() and i.operation.definition for i in circuit.data):
        circuit = circuit.decompose([i.name for i in circuit.data if not i.is_standard_gate()])
    lines = ["OPENQASM 3.0;", *(f"input float[64] {name};" for name in names.values())]
    lines += [f"qubit[{circuit.num_qubits}] q;", *(f"bit[{r.size}] {r.name};" for r in circuit.cregs)]
    lines.append(f"gphase({_angle(circuit.global_phase, names)});")
    depth, body = {}, []
    for item in circuit.data:
        wires = [bits[bit] for bit in item.qubits + item.clbits]
        if item.name not in GATES and item.name != "barrier":
            raise InputError(f"Cannot write {item.name} as OpenQASM 3.")
        if item.name == "measure":
            text = f"{wires[1]} = measure {wires[0]};"
        elif item.name == "delay":
            text = f"delay[{item.params[0]!r}{item.operation.unit}] {wires[0]};"
        else:
            angles = f"({', '.join(_angle(p, names) for p in item.params)})" if item.params else ""
            text = f"{item.name}{angles} {', '.join(wires)};"
        layer = 1 + max((depth.get(wire, 0) for wire in wires), default=0)
        depth |= dict.fromkeys(wires, layer)
        body.append((layer, wires, text))
    return "\n".join(lines + [text for *_, text in sorted(body)]) + "\n"


def _value(node, names):
    if isinstance(node, ast.Constant):
        return float(node.value)
    if isinstance(node, ast.Name):
        return names[node.id]
    if isinstance(node, ast.UnaryOp):
        return -_value(node.operand, names)
    if isinstance(node, ast.Call):
        return getattr(_value(node.args[0], names), re.sub("^a(?=sin|cos|tan)", "arc", node.func.id))()
    return OPERATORS[type(node.op)](_value(node.left, names), _value(node.right, names))


def load_qasm(text):
    try:
        names = {name: Parameter(name) for name in re.findall(r"input float\[64\] (\w+);", text)}
        circuit = QuantumCircuit(int(re.search(r"qubit\[(\d+)\]", text)[1]))
        bits = {f"q[{i}]": bit for i, bit in enumerate(circuit.qubits)}
        for size, name in re.findall(r"\nbit\[(\d+)\] (\S+);", text):
            circuit.add_register(register := ClassicalRegister(int(size), name))
            bits |= {f"{name}[{i}]": bit for i, bit in enumerate(register)}
        for line in text[text.index("gphase") :].splitlines():
            wires = [bits[wire] for wire in re.findall(r"\b[^\s\[]+\[\d+\]", line)]
            name, angles = re.match(r"(\w+)(?:\((.*)\))?", line).groups()
            values = [_value(e, names) for e in ast.parse(f"[{angles or ''}]").body[0].value.elts]
            if " = measure" in line:
                circuit.measure(wires[1], wires[0])
            elif name == "gphase":
                circuit.global_phase = values[0]
            elif name == "barrier":
                circuit.barrier(*wires)
            elif name == "delay":
                time, unit = re.match(r"delay\[(.*\d)([a-z]+)\] ", line).groups()
                circuit.delay(int(time) if unit == "dt" else float(time), wires[0], unit)
            else:
                circuit.append(GATES[name].base_class(*values), wires)
    except Exception as error:
        raise InputError(f"Not a circuit in OpenQASM 3: {error}") from None
    return circuit


def circuit_digest(circuit):
    return hashlib.sha256(canonical_qasm(circuit).encode()).hexdigest()


def read_circuit(path):
    return load_qasm(read_file(path).decode("utf-8-sig"))
