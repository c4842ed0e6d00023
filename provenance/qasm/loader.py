"""A parsed program to a circuit: its declarations and its control flow.

With physical qubits (`$n`), the width is the highest number plus one. A loop whose counter is used as an index is
unrolled. A `delay` on several qubits starts with a barrier. Arithmetic on two sized integer constants is refused if
it outgrows the wider type, as tools differ on whether it wraps. With a literal, the result is a plain number.
"""

import contextlib
import math
import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import Any

from qiskit import circuit as qc
from qiskit.circuit.classical import expr, types
from qiskit.exceptions import QiskitError

from provenance.errors import InputError
from provenance.qasm import angles, classical, data_gates, limits
from provenance.qasm import syntax as s
from provenance.qasm.builder import Builder
from provenance.qasm.defined_gates import Gates, Made
from provenance.qasm.names import ALL_CLBITS, unescape
from provenance.qasm.parser import Parser, without_comments
from provenance.qasm.scope import Scope
from provenance.qasm.tokens import Expression
from provenance.qasm.wrapping import Wrapping
from provenance.qiskit_private import COUNTERS_LEAK, open_block, too_old

# Qiskit and Python refuse bad values with these; each becomes an InputError that names the line.
_REFUSALS = (QiskitError, ValueError, TypeError, ArithmeticError)
_VECTOR_ELEMENT = re.compile(r"_(\w+)_([0-9]{1,9})_")  # how Qiskit exports x[10]


def load_qasm(text: str) -> qc.QuantumCircuit:
    """The circuit that an OpenQASM text describes. The text may be hostile.

    The qubits form one register `q`. The inputs become `p[0]`, `p[1]`, ..., in the order of their declarations.
    """
    limits.check_text(text)
    parser = Parser(without_comments(text.removeprefix("\ufeff")))
    loader = None
    try:
        program = parser.program()
        budget = limits.Budget(1_000_000 + 16 * len(text), "steps of work for a text of its size")
        loader = _Loader(budget, parser)
        return loader.load(program, parser.physical)
    except _REFUSALS as error:
        line = 1 + parser.text.count("\n", 0, loader.at if loader else parser.start)
        if isinstance(error, InputError):
            raise type(error)(f"Line {line}: {error}") from None
        raise InputError(f"Line {line}: The statement is not valid: {str(error)[:200].rstrip('.')}.") from None


class _Loader(Builder):
    def __init__(self, budget: limits.Budget, parser: Parser) -> None:
        self._inputs = qc.ParameterVector("p", 0)
        self._parameters: dict[str, qc.Parameter] = {}
        scope = Scope(budget, ChainMap({"pi": math.pi, "π": math.pi}) if parser.legacy else None)
        super().__init__(qc.QuantumCircuit(), scope, Gates(budget, self._parameter, self._gate_body))
        self._included, self._assigned, self._in_indices = parser.included, parser.assigned, parser.in_indices
        self._constants = dict(self.scope.names)  # all that the body of a gate can see
        self._depth = 0
        self._loops: list[bool] = []  # for each enclosing loop, whether `break` can leave it
        self._switch_targets: dict[str, Any] = {}

    def _parameter(self, name: str) -> qc.Parameter:
        if name not in self._parameters:
            self._parameters[name] = qc.Parameter(name)
        return self._parameters[name]

    def load(self, program: s.Block, physical: int) -> qc.QuantumCircuit:
        early = [item for item in program if type(item) is s.Declare and _comes_first(item)]
        self._declare_first(early, physical)
        self.block([item for item in program if type(item) is not s.Declare or not _comes_first(item)])
        if COUNTERS_LEAK and not set(self.circuit.parameters) <= set(self._inputs):
            raise too_old("a loop's counter without taking it for an input of the circuit")
        if self.circuit.num_parameters < len(self._inputs):  # an unused input still takes its place in the order
            used = set(self.circuit.parameters)
            self.circuit.global_phase += _zero([parameter for parameter in self._inputs if parameter not in used])
        return self.circuit

    def _declare_first(self, declarations: list[s.Declare], physical: int) -> None:
        """Qubits and inputs, which must be counted before any is made, and the constants that size them."""
        width, inputs, spans = physical, 0, {"$": slice(0, physical)} if physical else {}
        vectors: dict[str, int] = {}
        for self.at, role, kind, size, name, value in declarations:
            if role == "const":
                self._constants[name] = self._constant(kind, size, name, value)
            elif kind == "qubit":
                if physical:
                    raise InputError("A circuit cannot both declare qubits and use physical ones such as $0.")
                count = 1 if size is None else self.scope.size(size, limits.QUBITS, "qubits")
                self.scope.declare(name, size is None)
                spans[name], width = slice(width, width + count), width + count
                limits.check(width, limits.QUBITS, "qubits")
            else:
                if element := _VECTOR_ELEMENT.fullmatch(name):
                    if int(element[2]) < vectors.get(element[1], 0):
                        raise InputError(
                            f"The input {name} follows a later element of the same vector, so the order of binding"
                            " is ambiguous. Declare the elements in the order of their numbers."
                        )
                    vectors[element[1]] = int(element[2])
                count = self.scope.size(size, limits.NAMES, "parameters") if kind == "array" else 1
                limits.check(inputs := inputs + count, limits.NAMES, "parameters")
                symbols: list[Any] = [angles.symbol(f"p{i}") for i in range(inputs - count, inputs)]
                scalar, bits = value if kind == "array" else (kind, size)
                if scalar == "angle":
                    bits = self.scope.angle_width(bits)
                    symbols = [Wrapping(symbol, bits) for symbol in symbols]
                self.scope.declare(name, symbols if kind == "array" else symbols[0])
        self._inputs.resize(inputs)
        self._parameters |= {f"p{i}": parameter for i, parameter in enumerate(self._inputs)}
        if width:
            self.circuit.add_register(qc.QuantumRegister(width, "q"))
        qubits = list(self.circuit.qubits)
        for name, span in spans.items():
            self.scope.names[name] = qubits[span.start] if self.scope.names.get(name) else qubits[span]

    def _constant(self, kind: str, width: Expression, name: str, node: Expression) -> Any:
        self.scope.declare(name, value := self.scope.constant(kind, width, node))
        return value

    def _gate_body(self, definition: s.Define, values: Sequence[angles.Value]) -> Made:
        circuit = qc.QuantumCircuit(len(definition.qubits))
        names = dict(zip(definition.arguments + definition.qubits, (*values, *circuit.qubits), strict=True))
        builder = Builder(circuit, Scope(self.scope.budget, ChainMap(names, self._constants)), self.gates)
        builder.block(definition.body or [])
        return Made(circuit, builder.size, builder.phase_disputed)

    def statement(self, statement: s.Statement) -> None:
        outermost = len(self.scope.names.maps) == 1
        match statement:
            case s.Call(name="break" | "continue", operands=()):
                if not (self._loops and self._loops[-1]):
                    raise InputError(f"{statement.name} needs a loop whose counter is not used as an index.")
                self.scope.budget.spend(self.circuit.width() * self._depth)  # it spans every wire of the loop
                getattr(self.circuit, f"{statement.name}_loop")()
            case s.Call():
                super().statement(statement)
            case s.Define() if outermost:
                self.gates.define(statement, self._included)
            case s.Annotated(_, [("qattest.data", data)], s.Define(body=None) as definition) if outermost:
                self.gates.define(definition, self._included, data_gates.decode(data))
            case s.Declare(kind="bit", role="" | "output") if outermost:
                self._declare_bits(statement)
            case s.Declare(role="const"):
                self._constant(statement.kind, statement.width, statement.name, statement.value)
            case s.Declare(role="") if statement.value is not None:
                self._declare_number(statement)
            case s.Declare() if statement.kind != "qubit" and (outermost or not statement.role):
                self._declare_variable(statement)
            case s.Alias() if outermost:
                self._alias(statement)
            case s.Assign(_, ("name", name), value) if name in self._switch_targets:
                self._switch_targets[name] = value, self.size, self.scope.names
            case s.Assign(_, target, value):
                self.size += self.repeats
                self.circuit.store(classical.read(self.scope, target), classical.read(self.scope, value))
            case s.If(_, condition, body, otherwise):
                with self.circuit.if_test(classical.read_condition(self.scope, condition)) as else_block:
                    self._nested(body)
                if otherwise is not None:
                    with else_block:
                        self._nested(otherwise)
            case s.While(_, condition, body):
                with self.circuit.while_loop(classical.read_condition(self.scope, condition)), self._loop(True):
                    self._nested(body)
            case s.For():
                self._for(statement)
            case s.Switch():
                self._switch(statement)
            case s.Box():
                self._box(statement, [])
            case s.Annotated(_, annotations, s.Box() as box):
                self._box(box, [data_gates.Note(*annotation) for annotation in annotations])
            case _:
                super().statement(statement)

    def _declare_bits(self, declaration: s.Declare) -> None:
        size = 1 if declaration.width is None else self.scope.size(declaration.width, limits.CLBITS, "classical bits")
        if declaration.width is None or declaration.name == ALL_CLBITS:
            bits = self._new_bits(size)
            self.scope.declare(declaration.name, bits[0] if declaration.width is None else bits)
        else:
            limits.check(self.circuit.num_clbits + size, limits.CLBITS, "classical bits")
            self._add_register(declaration.name, qc.ClassicalRegister(size, unescape(declaration.name)))

    def _add_register(self, name: str, register: qc.ClassicalRegister) -> None:
        limits.check(len(self.circuit.cregs) + 1, limits.REGISTERS, "classical registers")
        self.scope.budget.spend((len(self.circuit.cregs) + self.circuit.num_clbits) // 8)
        self.scope.declare(name, register)
        try:
            self.circuit.add_register(register)
        except QiskitError:
            if register.name == "q" and all(each.name != "q" for each in self.circuit.cregs):
                raise too_old("a classical register named q beside the qubits") from None
            raise

    def _alias(self, alias: s.Alias) -> None:
        first = self.scope.find(alias.parts[0].name)
        kind = qc.Qubit if isinstance(first[0] if isinstance(first, list) else first, qc.Qubit) else qc.Clbit
        parts = [self.scope.bits(part, kind) for part in alias.parts]
        bits = [bit for found, _ in parts for bit in found]
        if len(set(bits)) != len(bits):
            raise InputError(f"The alias {alias.name} names the same bit twice.")
        if kind is qc.Clbit:
            self._add_register(alias.name, qc.ClassicalRegister(name=unescape(alias.name), bits=bits))
        else:
            self.scope.declare(alias.name, bits)

    def _declare_number(self, declaration: s.Declare) -> None:
        """A variable that keeps the value of its declaration stands for that value."""
        at, _, kind, width, name, value = declaration
        # A uint[n] may be wanted for its bits, which a plain number does not have.
        once = name not in self._assigned and (kind != "uint" or width is None or self._in_indices[name])
        if once and kind == "duration" and type(value) is tuple and value[0] == "time":
            self.scope.declare(name, value)
        elif once and kind == "float" and self.scope.is_number(value):
            self.scope.declare(name, self.scope.angle(value))
        elif once and self.scope.is_number(value):
            self._constant(kind, width, name, value)
        else:
            self._declare_variable(declaration)
            self.statement(s.Assign(at, ("name", name), value))

    def _declare_variable(self, declaration: s.Declare) -> None:
        _, role, kind, width, name, _ = declaration
        self.scope.budget.spend(50)
        if kind == "int" and name.startswith("switch_dummy"):  # Qiskit's exporter passes a switch's target in it
            self._switch_targets[name] = None, None, None
        elif kind == "stretch":
            self.scope.declare(name, self.circuit.add_stretch(unescape(name)))
        elif kind == "bit":
            raise InputError("Classical bits are declared outside every block, and are not inputs.")
        else:
            variable = expr.Var.new(unescape(name), classical.read_type(self.scope, kind, width))
            self.scope.declare(name, variable)
            if role == "input":
                self.circuit.add_input(variable)
            else:
                open_block(self.circuit).add_uninitialized_var(variable)

    @contextlib.contextmanager
    def _inner_names(self, names: dict[str, Any]) -> Iterator[None]:
        outer = self.scope.names
        self.scope.names = outer.new_child(names)
        yield
        self.scope.names = outer

    @contextlib.contextmanager
    def _loop(self, can_break: bool, repeats: int = 1) -> Iterator[None]:
        outer, self.repeats = self.repeats, self.repeats * max(repeats, 1)
        limits.check_expanded(self.repeats)
        self._loops.append(can_break)
        yield
        self._loops.pop()
        self.repeats = outer

    def _nested(self, body: s.Block, names: dict[str, Any] | None = None) -> None:
        """Run the body of the control-flow operation that Qiskit has open."""
        scope = open_block(self.circuit)
        outer, self._append = self._append, scope.append
        self._depth += 1
        self.size += self.repeats
        with self._inner_names(names or {}):
            self.block(body)
        self.scope.budget.spend(100 + 4 * (len(scope.qubits()) + len(scope.clbits())))
        self._depth -= 1
        self._append = outer

    def _for(self, loop: s.For) -> None:
        values: Sequence[Any]
        if loop.unroll and isinstance(loop.values, list):
            values = loop.values if loop.kind == "angle" else [self.scope.value(value) for value in loop.values]
        else:
            values = self.scope.integers(loop.values)
        limits.check_expanded(len(values) * self.repeats)
        if loop.unroll:
            self.scope.budget.spend(20 * len(values))
            for value in values:
                if loop.kind == "angle":
                    value = self.scope.constant(loop.kind, loop.width, value)
                with self._inner_names({loop.name: value}), self._loop(False):
                    self.run(loop.body)
            return
        if loop.kind == "uint" and loop.width is not None and loop.name.startswith("_v"):  # marks a runtime counter
            kind = types.Uint(self.scope.size(loop.width, limits.CLBITS, "bits"))
            counter = meaning = expr.Var.new(loop.name, kind)
        else:
            counter, meaning = self._parameter(f"i{self._depth}"), angles.symbol(f"i{self._depth}")
        unused = loop.name == "_" or (COUNTERS_LEAK and loop.name not in repr(loop.body))
        with self.circuit.for_loop(values, None if unused else counter), self._loop(True, len(values)):
            self._nested(loop.body, {} if loop.name == "_" else {loop.name: meaning})

    def _switch(self, switch: s.Switch) -> None:
        node = switch.target
        match node:
            case ("cast", "int", None, inner):
                node = inner
            case ("name", name) if name in self._switch_targets:
                node, size, names = self._switch_targets[name]
                if size != self.size or names is not self.scope.names:
                    raise InputError(f"{name} must be set just before its switch.")
        self.scope.budget.spend(len(switch.cases) * self.circuit.width())  # each case spans the wires of all
        with self.circuit.switch(classical.read(self.scope, node)) as case:
            for labels, body in switch.cases:
                with case(*([self._label(label) for label in labels] or [case.DEFAULT])):
                    self._nested(body)

    def _label(self, node: Expression) -> int:
        return node if isinstance(node, int) else self.scope.integer(node)  # a register can be wider than 62 bits

    def _box(self, box: s.Box, notes: list[data_gates.Note]) -> None:
        duration, unit = (None, None) if box.duration is None else self.duration(box.duration)
        with self.circuit.box(notes, duration=duration, unit=unit), self._loop(False):
            self._nested(box.body)


def _comes_first(declaration: s.Declare) -> bool:
    is_parameter = declaration.role == "input" and declaration.kind in ("float", "angle", "array")
    return is_parameter or declaration.kind == "qubit" or declaration.role == "const"


def _zero(parameters: list[qc.Parameter]) -> qc.ParameterExpression:
    """Zero, as an expression in all of these."""
    half = len(parameters) // 2
    return _zero(parameters[:half]) + _zero(parameters[half:]) if half else 0 * parameters[0]
