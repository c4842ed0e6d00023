"""A circuit to its canonical text.

Operations are sorted by the earliest layer in which they can run, then by their lowest wire, and qubits and
parameters are named by position. So neither the order of independent operations nor a name reaches the text.

Nothing moves across `break` or `continue`. Each kind of operation is written as follows.

- A gate of `stdgates.inc`: Its name
- Another standard gate (`ecr`, `rzz`, `u`, ...): Its name, with a fixed definition that is exact in global phase.
  `u2` and `u3` are `qiskit_u2` and `qiskit_u3`, as `stdgates.inc` gives them another phase
- A custom gate: `gate g_DIGEST`, named by its own text
- A controlled or annotated gate: `ctrl @`, `negctrl @`, `inv @`, `pow(k) @`
- `unitary`, `initialize`, `prepare_state`, `PauliEvolutionGate`: An empty `defcal` under `@qattest.data`, whose
  JSON holds the matrix, the state, or the terms and product formula. Other tools parse these but cannot run them
- A backend's own gate (`xslow`): An empty `defcal` of that name
- `measure_2`, `reset_2` and the like: `measure` or `reset` under `@qattest.variant NAME`
- `GlobalPhaseGate`: `gphase` under `@qattest.instruction`; a bare `gphase` is the circuit's own phase
- `if`, `while`, `for`, `switch`, `box`, variables, stretches: The same statements. A box's annotations are kept,
  and load as inert text
- A register or variable whose name is reserved or is no identifier: `_u` and the name's UTF-8 bytes in hex
- Loose or shared classical bits: One register `_c`, with a `let` for each of the circuit's

None of this depends on the Qiskit release. The exceptions are library gates that are known only by their
definition, such as `QFTGate`, and a general `ControlledGate` on more than 14 qubits or with a base gate on more
than 8: they are written as the installed Qiskit defines them.
"""

import functools
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from qiskit import circuit as qc
from qiskit.circuit.classical import expr

from provenance.errors import InputError, LimitError, NotAGateError, RefusedOperationError
from provenance.qasm import angles, classical, data_gates, limits
from provenance.qasm.bodies import body_of
from provenance.qasm.declarations import Declarations, listed
from provenance.qasm.definitions import WRITTEN, Definitions, Symbols, angle_text, arguments, is_opaque
from provenance.qasm.loader import load_qasm
from provenance.qasm.names import escape

Wires: TypeAlias = dict[qc.Bit, int]  # qubits are numbered first, then classical bits, then variables


def canonical_qasm(circuit: qc.QuantumCircuit) -> str:
    """The circuit's one canonical OpenQASM 3 text, which `load_qasm` reads back."""
    if not isinstance(circuit, qc.QuantumCircuit):
        raise InputError(f"Expected a QuantumCircuit; found {type(circuit).__name__}.")
    limits.check(circuit.num_qubits, limits.QUBITS, "qubits")
    limits.check(circuit.num_clbits, limits.CLBITS, "classical bits")
    limits.check(circuit.num_parameters, limits.NAMES, "parameters")
    limits.check(len(circuit.data), limits.STATEMENTS, "statements")
    program = _Program(circuit)
    symbols = {parameter: _symbol(i) for i, parameter in enumerate(circuit.parameters)}
    block = _Block(program, program.declarations.labels, symbols)
    body = "\n".join([*block.write(circuit, range(circuit.width())), ""])
    definitions = program.definitions.lines()
    lines = ["OPENQASM 3.0;", 'include "stdgates.inc";']
    for name in ("abs", "sign"):
        if any(re.search(rf"\b{name}\(", part) for part in (body, *definitions) if f"{name}(" in part):
            lines.append(f"extern {name}(float[64]) -> float[64];")
    lines += [*definitions, *(f"input float[64] p{i};" for i in range(len(symbols))), *program.declarations.lines, body]
    text = "\n".join(lines)
    limits.check_text(text)
    # Evidence that no verifier can load must fail now, before a job is paid for.
    if not program.flat or "/" in body:
        _require_loadable(text)
    return text


@functools.cache
def _symbol(index: int) -> angles.Angle:
    return angles.symbol(f"p{index}")


@functools.lru_cache(maxsize=8)
def _require_loadable(text: str) -> None:
    try:
        load_qasm(text)
    except InputError as error:
        raise type(error)(f"Cannot write the circuit as OpenQASM 3. {str(error).partition(': ')[2]}") from None


class _Program:
    """What the blocks of one text share."""

    def __init__(self, circuit: qc.QuantumCircuit) -> None:
        self.declarations = Declarations(circuit)
        self.definitions = Definitions(self._gate_body)
        self.variables: dict[str, int] = {}
        self.inlined = 0
        # Only standard operations, so that it loads without a trial.
        self.flat = not (circuit.num_vars or circuit.num_stretches) and len(circuit.cregs) <= 64

    def _gate_body(self, body: qc.QuantumCircuit, symbols: Symbols) -> list[str]:
        block = _Block(self, [f"q{i}" for i in range(body.num_qubits)], symbols, unitary=True)
        return block.write(body, range(body.num_qubits))


class _Block:
    """The statements of a program, of a gate's body or of a branch, put into canonical order."""

    def __init__(self, program: _Program, labels: list[str], symbols: Symbols, unitary: bool = False) -> None:
        self._program, self._labels, self._symbols, self._unitary = program, labels, symbols, unitary
        self._depth = 0
        self._counters: dict[expr.Var, str] = {}
        self.layers: dict[int, int] = {}  # for each wire in use, its last layer
        self.jumps = False  # holds a `break` or `continue` of an outer loop
        self._lines: list[str] = []
        self._pending: list[tuple[int, int, str]] = []

    def write(self, circuit: qc.QuantumCircuit, wires: Iterable[int]) -> list[str]:
        self._lines += sorted(f"stretch {escape(stretch.name)};" for stretch in circuit.iter_declared_stretches())
        self._lines += sorted(f"{classical.type_text(v.type)} {escape(v.name)};" for v in circuit.iter_declared_vars())
        if self._unitary and self._lines:
            raise NotAGateError
        try:
            phase = angle_text(circuit.global_phase, self._symbols)
        except InputError as error:
            raise type(error)(f"Cannot write the global phase as OpenQASM 3: {error}") from None
        if not re.search("[aip]", phase):  # Qiskit will reduce a number on loading, and can round it up to tau
            phase = angles.number(float(phase) % math.tau % math.tau)
        self._lines += [f"gphase({phase});"] if phase != "0.0" else []
        self._instructions(circuit, wires)
        self._flush()
        return self._lines

    def _flush(self) -> None:
        self._lines += [text for _, _, text in sorted(self._pending)]
        self._pending.clear()

    def _emit(self, wires: Sequence[int], text: str) -> None:
        layers, layer = self.layers, 0
        for wire in wires:
            if (last := layers.get(wire, 0)) > layer:
                layer = last
        layer += 1
        for wire in wires:
            layers[wire] = layer
        # Variables are numbered as they are met, so their numbers must not decide the order.
        self._pending.append((layer, min(*wires, len(self._labels)) if wires else -1, text))

    def _emit_jump(self, wires: Sequence[int], text: str) -> None:
        """Nothing moves across a statement that may leave the block."""
        self._flush()
        self._lines.append(text)
        self.layers = dict.fromkeys([*self.layers, *wires], 0)
        self.jumps = True

    def _instructions(self, circuit: qc.QuantumCircuit, numbers: Iterable[int]) -> None:
        wires: Wires = dict(zip((*circuit.qubits, *circuit.clbits), numbers, strict=True))
        known: dict[tuple[qc.Qubit, ...], tuple[list[int], str]] = {}
        called, emit, symbols = self._program.definitions.standard, self._emit, self._symbols
        for item in circuit.data:
            if (found := known.get(qubits := item.qubits)) is None:
                used = [wires[qubit] for qubit in qubits]
                found = known[qubits] = used, self._operands(used)
            try:
                if qubits and item.is_standard_gate() and (name := WRITTEN.get(item.name)):
                    called.add(name)
                    values = item.params
                    emit(
                        found[0], f"{name}{arguments(values, symbols)} {found[1]};" if values else f"{name} {found[1]};"
                    )
                else:
                    self._operation(item.operation, found[0], [wires[bit] for bit in item.clbits], wires)
            except RefusedOperationError:
                raise
            except (ValueError, ArithmeticError) as error:
                message = f"Cannot write the operation {item.name} as OpenQASM 3: {str(error).rstrip('.')}."
                raise (LimitError if isinstance(error, LimitError) else RefusedOperationError)(message) from None

    def _operands(self, wires: Iterable[int]) -> str:
        return ", ".join([self._labels[wire] for wire in wires])

    def _operation(self, operation: qc.Operation, qubits: list[int], clbits: list[int], wires: Wires) -> None:
        kind = getattr(operation, "base_class", type(operation))
        if kind not in (qc.Measure, qc.Reset, qc.Barrier, qc.Delay):
            self._program.flat = False
        if kind is qc.library.GlobalPhaseGate:
            return self._emit((), f"@qattest.instruction\ngphase{arguments(operation.params, self._symbols)};")
        if kind in (qc.Measure, qc.Reset, qc.Barrier, qc.Delay, qc.Store) or isinstance(operation, qc.ControlFlowOp):
            if self._unitary:
                raise NotAGateError
        elif kind not in (qc.BreakLoopOp, qc.ContinueLoopOp):
            try:
                if self._unitary and kind is qc.library.Initialize:
                    raise NotAGateError
                call = self._program.definitions.call(operation, self._symbols)
                return self._emit(qubits, f"{call} {self._operands(qubits)};")
            except NotAGateError:
                if self._unitary:
                    raise
        return self._instruction(operation, kind, qubits, clbits, wires)

    def _instruction(
        self, operation: qc.Operation, kind: type, qubits: list[int], clbits: list[int], wires: Wires
    ) -> None:
        """An operation that is no gate."""
        used: list[int] = []
        name = functools.partial(self._classical_name, wires, used)
        variant = ""
        if kind not in (qc.Measure, qc.Reset, qc.Barrier, qc.Delay, qc.Store) and is_opaque(operation):
            shape = operation.name.partition("_")[0], len(qubits), len(clbits), len(operation.params)
            if found := {("measure", 1, 1, 0): qc.Measure, ("reset", 1, 0, 0): qc.Reset}.get(shape):
                kind, variant = found, f"@qattest.variant {operation.name}\n"
        if kind is qc.Measure:
            self._emit(qubits + clbits, f"{variant}{self._operands(clbits)} = measure {self._operands(qubits)};")
        elif kind is qc.Reset:
            self._emit(qubits, f"{variant}reset {self._operands(qubits)};")
        elif kind is qc.Barrier:
            if qubits:  # without operands it would mean all
                self._emit(qubits, f"barrier {self._operands(sorted(qubits))};")
        elif kind is qc.Delay:
            self._emit(
                qubits, f"delay[{self._duration(operation.params[0], operation.unit, name)}] {self._operands(qubits)};"
            )
        elif kind is qc.Store:
            self._emit(used, f"{classical.write(operation.lvalue, name)} = {classical.write(operation.rvalue, name)};")
        elif kind in (qc.BreakLoopOp, qc.ContinueLoopOp):
            self._emit_jump((), "break;" if kind is qc.BreakLoopOp else "continue;")
        elif isinstance(operation, qc.ControlFlowOp):
            self._control_flow(operation, qubits + clbits, used, name)
        elif (body := body_of(operation)) is None:
            raise InputError("it has no definition, and is neither a gate nor a measurement or reset")
        else:  # OpenQASM has no gate that measures, so a sub-circuit that does is written in place
            self._program.inlined += len(body.data)
            limits.check(self._program.inlined, limits.STATEMENTS, "statements")
            if body.global_phase != 0:
                self._operation(qc.library.GlobalPhaseGate(body.global_phase), [], [], wires)
            self._instructions(body, qubits + clbits)

    def _classical_name(
        self, wires: Wires, used: list[int], thing: qc.Clbit | qc.ClassicalRegister | expr.Var | expr.Stretch
    ) -> str:
        """The name of a bit, register, variable or stretch. Its wires are added to `used`."""
        if isinstance(thing, qc.Clbit | qc.ClassicalRegister):
            bits = [wires[bit] for bit in ([thing] if isinstance(thing, qc.Clbit) else thing)]
            used += bits
            if isinstance(thing, qc.Clbit):
                return self._labels[bits[0]]
            registers = self._program.declarations.registers
            for name in (escape(thing.name), *registers):
                if registers.get(name) == bits:
                    return name
            raise InputError(f"it reads the register {thing.name}, which is not one of the whole circuit's")
        name = self._counters.get(thing) or escape(thing.name)
        if isinstance(thing, expr.Var):
            variables = self._program.variables
            used.append(variables.setdefault(name, len(self._labels) + len(variables)))
        return name

    def _duration(self, value: float | expr.Expr, unit: str, name: Callable[..., str]) -> str:
        if unit == "expr":
            self._program.flat = False
            return classical.write(value, name)
        if unit == "ps" or (isinstance(value, qc.ParameterExpression) and value.parameters):
            # OpenQASM has no picoseconds.
            return f"float({angle_text(value, self._symbols)}) * {'0.001ns' if unit == 'ps' else f'1{unit}'}"
        return classical.time_text(value if unit == "dt" else float(value), unit)

    def _control_flow(
        self, operation: qc.Operation, wires: list[int], used: list[int], name: Callable[..., str]
    ) -> None:
        jumps, counters, symbols = False, self._counters, self._symbols

        def braced(body: qc.QuantumCircuit, box: bool = False) -> str:
            nonlocal jumps
            block = _Block(self._program, self._labels, symbols)
            block._depth, block._counters = self._depth + 1, counters
            limits.check(block._depth, limits.NESTING, "nested blocks")
            lines = block.write(body, wires)
            # Only in a box does an idle qubit take part: it is timed and twirled with the others.
            idle = sorted(wire for wire in wires[: body.num_qubits] if box and wire not in block.layers)
            lines += [f"nop {self._operands(idle)};"] if idle else []
            used.extend([*block.layers, *idle])
            jumps |= block.jumps
            return _braced(lines)

        if isinstance(operation, qc.IfElseOp):
            text = f"if ({classical.write(operation.condition, name)}) " + " else ".join(map(braced, operation.blocks))
        elif isinstance(operation, qc.WhileLoopOp):
            text, jumps = f"while ({classical.write(operation.condition, name)}) {braced(operation.blocks[0])}", False
        elif isinstance(operation, qc.ForLoopOp):
            values, counter, body = operation.params
            declared = f"int i{self._depth}"
            if isinstance(counter, expr.Var):
                counters = {**counters, counter: f"_v{self._depth}"}
                declared = f"{classical.type_text(counter.type)} _v{self._depth}"
            elif counter is not None:
                symbols = {**symbols, counter: angles.symbol(f"i{self._depth}")}
            text, jumps = f"for {declared} in {_values(values)} {braced(body)}", False
        elif isinstance(operation, qc.SwitchCaseOp):
            cases = [
                f"default {braced(body)}"
                if qc.CASE_DEFAULT in labels
                else f"case {listed(map(int, labels))} {braced(body)}"
                for labels, body in operation.cases_specifier()
            ]
            text = f"switch (int({classical.write(operation.target, name)})) {_braced(cases)}"
        elif isinstance(operation, qc.BoxOp):
            time = "" if operation.duration is None else f"[{self._duration(operation.duration, operation.unit, name)}]"
            notes = [data_gates.annotation_line(note) for note in operation.annotations]
            text = "\n".join([*notes, f"box{time} {braced(operation.body, box=True)}"])
        else:
            raise InputError("OpenQASM 3 has no such control flow")
        (self._emit_jump if jumps else self._emit)(used, text)


def _braced(lines: list[str]) -> str:
    return "\n".join(["{", *lines]).replace("\n", "\n  ") + "\n}"


def _values(values: Sequence[int]) -> str:
    """What a loop runs over. A range includes its end in OpenQASM, and a set cannot be empty."""
    if not values:
        return "[0:1:-1]"
    if isinstance(values, range):
        return f"[{values[0]}:{values.step}:{values[-1]}]"
    return f"{{{listed(map(operator.index, values))}}}"
