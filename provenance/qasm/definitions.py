"""How the canonical text calls a gate, and the definitions that those calls need.

A custom gate is named by the digest of its definition, so its own name, and the order of first use, do not matter.
"""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import TypeAlias

from qiskit import circuit as qc
from qiskit.circuit.library import PermutationGate

from provenance.errors import InputError, NotAGateError
from provenance.qasm import angles, data_gates, limits, modifiers
from provenance.qasm.bodies import body_of
from provenance.qasm.names import escape
from provenance.qasm.standard_gates import DEFINITIONS, RENAMED, STANDARD, signature
from provenance.qasm.symbolic import QiskitAngle

Symbols: TypeAlias = Mapping[qc.Parameter, angles.Angle]

WRITTEN = {gate.name: RENAMED.get(gate.name, gate.name) for gate in STANDARD.values()} | {"global_phase": "gphase"}
_PLAIN_ATTRIBUTES = vars(qc.Gate("gate", 1, [])).keys()


def angle_text(value: QiskitAngle, symbols: Symbols) -> str:
    if type(value) is float:
        return angles.number(value)
    angle = angles.from_qiskit(value, symbols)
    return angles.settled(angle) if isinstance(angle, angles.Angle) else angles.number(angle)


def arguments(values: Sequence[QiskitAngle], symbols: Symbols) -> str:
    return f"({', '.join([angle_text(value, symbols) for value in values])})" if values else ""


def is_opaque(operation: qc.Operation) -> bool:
    """Whether its name and parameters are all that there is to an operation."""
    return (
        isinstance(operation, qc.Instruction)
        and vars(operation).keys() <= _PLAIN_ATTRIBUTES
        and body_of(operation) is None
    )


class Definitions:
    def __init__(self, write_body: Callable[[qc.QuantumCircuit, Symbols], list[str]]) -> None:
        self.standard: set[str] = set()  # the standard gates that were called
        self._custom: dict[str, tuple[int, str]] = {}
        self._known: dict[int, tuple[object, str | None, list[qc.Parameter]]] = {}  # holds each object to pin its id
        self._write_body = write_body
        self._depth = 0

    def lines(self) -> list[str]:
        standard = [DEFINITIONS[name] for name in sorted(self.standard) if name in DEFINITIONS]
        return standard + [text for _, text in sorted(self._custom.values())]

    def call(self, operation: qc.Operation, symbols: Symbols) -> str:
        """A gate call up to its operands."""
        base, applied = modifiers.split(operation)
        words = ""
        if applied and isinstance(base, qc.Gate) and (simple := modifiers.simplified(base, applied)):
            item = qc.CircuitInstruction(simple)
            if item.is_standard_gate() and item.name in WRITTEN:
                base, applied = simple, []
        for word, value in reversed(modifiers.merged(applied)):
            if word == "ctrl":
                runs = [("ctrl" if state == "1" else "negctrl", len(list(run))) for state, run in groupby(value)]
                words += "".join(f"{name}({count}) @ " if count > 1 else f"{name} @ " for name, count in runs)
            else:
                words += f"pow({angles.number(value)}) @ " if word == "pow" else "inv @ "
        try:
            return words + self._base(base, symbols)
        except NotAGateError:
            if applied:
                raise InputError("it modifies an operation that is not a gate") from None
            raise

    def _base(self, operation: qc.Operation, symbols: Symbols) -> str:
        item = qc.CircuitInstruction(operation)
        if item.is_standard_gate():
            self.standard.add(name := WRITTEN[item.name])
            return name + arguments(item.params, symbols)
        if data := None if type(operation) is PermutationGate else data_gates.describe(operation):
            values = operation.params if isinstance(data, data_gates.Evolution) else []
            rest = f"{signature(len(values), operation.num_qubits, 'float[64] ')} {{}}"
            return self._add(f"@qattest.data {data_gates.encode(data)}\ndefcal ", rest) + arguments(values, symbols)
        if isinstance(operation, qc.Gate) and is_opaque(operation):
            name = escape(operation.name)
            self._add("defcal ", f"{signature(len(item.params), operation.num_qubits, 'float[64] ')} {{}}", name)
            return name + arguments(item.params, symbols)
        if id(operation) not in self._known:
            self._known[id(operation)] = (operation, *self._define(operation, symbols))
        _, defined, parameters = self._known[id(operation)]
        if defined is None:
            raise NotAGateError
        return defined + arguments(parameters, symbols)

    def _define(self, operation: qc.Operation, symbols: Symbols) -> tuple[str | None, list[qc.Parameter]]:
        """The gate's arguments are the circuit's parameters that its body depends on, in their order."""
        body = body_of(operation)
        if body is None or body.num_clbits or not body.num_qubits:
            return None, []

        def rank(parameter: qc.Parameter) -> tuple[bool, int]:
            name = angles.text(angles.from_qiskit(parameter, symbols))
            return name[0] == "i", int(name[1:])

        parameters = sorted(body.parameters, key=rank)
        self._depth += 1
        try:
            limits.check(self._depth, limits.NESTING, "nested gate definitions")
            while True:
                formals = {parameter: angles.symbol(f"a{i}") for i, parameter in enumerate(parameters)}
                # A parameter that cancels out is no argument: it may stand for anything.
                unused = {p: angles.symbol(f"i{i}") for i, p in enumerate(body.parameters) if p not in formals}
                text = "".join(f"  {line}\n" for line in self._write_body(body, formals | unused))
                found = set(re.findall(r"\ba[0-9]+\b", text))
                if len(found) == len(parameters):
                    break
                parameters = [parameter for parameter in parameters if formals[parameter].text in found]
        except NotAGateError:
            return None, []
        finally:
            self._depth -= 1
        callees = [self._custom[name][0] for name in re.findall(r"\w+", text) if name in self._custom]
        rest = f"{signature(len(parameters), body.num_qubits)} {{\n{text}}}"
        return self._add("gate ", rest, level=1 + max(callees, default=0)), parameters

    def _add(self, before: str, after: str, name: str = "", level: int = 0) -> str:
        name = name or f"g_{hashlib.sha256((before + after).encode()).hexdigest()[:16]}"
        entry = level, f"{before}{name}{after}"
        if self._custom.setdefault(name, entry) != entry:
            raise InputError("another gate without a definition has the same name")
        return name
