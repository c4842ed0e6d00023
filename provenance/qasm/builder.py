"""Quantum statements to the instructions of one circuit: the whole program's, or a gate's body."""

from typing import Any

from qiskit import circuit as qc

from provenance.errors import InputError
from provenance.qasm import angles, classical, limits, modifiers
from provenance.qasm.angles import Angle, Value
from provenance.qasm.defined_gates import Gates, Made
from provenance.qasm.scope import Scope
from provenance.qasm.standard_gates import makers
from provenance.qasm.syntax import Annotated, Block, Call, Statement
from provenance.qasm.tokens import Expression
from provenance.qiskit_private import appender
from provenance.text import counted

_RESERVED = ("barrier", "delay", "reset", "nop")


class Builder:
    def __init__(self, circuit: qc.QuantumCircuit, scope: Scope, gates: Gates) -> None:
        self.circuit, self.scope, self.gates = circuit, scope, gates
        self.at = 0  # the offset of the statement being run
        self.size = 0.0  # in standard gates, once expanded
        self.repeats = 1  # of the loops around the statement
        self.phase_disputed = False
        self._phases: list[Value] = []
        self._append = appender(circuit)
        self._qubits: dict[str | None, tuple[qc.Qubit, ...]] = {}

    def block(self, statements: Block) -> None:
        """Run a block that has its own global phase."""
        outer, self._phases = self._phases, []
        self.run(statements)
        if self._phases:
            phase = angles.total(self._phases)
            self.circuit.global_phase = self.gates.expression(phase)
        self._phases = outer

    def run(self, statements: Block) -> None:
        standard, known, quick = self.gates.standard, self._qubits, makers()
        self.scope.budget.spend(2 * len(statements))
        for statement in statements:
            self.at = statement.at
            # The common case: a standard gate on distinct qubits that were looked up before.
            if type(statement) is Call and (qubits := known.get(statement.key)) and statement.name in standard:
                (width, count, make), values = quick[statement.name], statement.arguments
                if width == len(qubits) and count == len(values):
                    if not statement.numeric:
                        values = tuple(self.gates.expression(self.scope.angle(value)) for value in values)
                    self._append(make(qubits, values))
                    self.size += self.repeats
                    self.phase_disputed |= statement.name in self.gates.disputed
                    continue
            self.statement(statement)
            limits.check_expanded(self.size)
        limits.check_expanded(self.size)

    def statement(self, statement: Statement) -> None:
        match statement:
            case Call(name="measure"):
                self._measure(statement)
            case Call(target=None) if statement.name in _RESERVED or self._is_reset_variant(statement):
                self._directive(statement)
            case Call(target=None):
                self._gate(statement)
            case Call():
                self._measure(statement)
            case Annotated(_, [("qattest.instruction", "")], Call(name="gphase", operands=(), modifiers=()) as call):
                self._add(self._made(call).operation, ())
            case Annotated(_, [("qattest.variant", name)], Call(name="measure" | "reset") as call):
                if not (name.startswith(f"{call.name}_") and name.isidentifier()):
                    raise InputError(f"The name of a variant of {call.name} starts with {call.name}_.")
                (self._measure if call.name == "measure" else self._directive)(call._replace(name=name))
            case Annotated(_, annotations):
                raise InputError(f"The annotation @{annotations[0][0]} is not supported here.")
            case _:
                raise InputError("This statement is only allowed outside every block.")

    def _is_reset_variant(self, call: Call) -> bool:
        return call.name.startswith("reset_") and not call.modifiers and not self.gates.defines(call.name)

    def _add(self, operation: Any, qubits: Any, clbits: Any = (), size: float = 1) -> None:
        self.scope.budget.spend(4 + len(qubits) // 2)
        self.size += size * self.repeats
        limits.check_expanded(self.size)
        self._append(qc.CircuitInstruction(operation, qubits, clbits))

    def _broadcast(self, call: Call) -> list[tuple[qc.Qubit, ...]]:
        """The qubits of each application: registers advance together, and single qubits repeat."""
        if call.key in self._qubits:
            return [self._qubits[call.key]]
        operands = [self.scope.bits(operand, qc.Qubit) for operand in call.operands]
        lengths = {len(bits) for bits, is_register in operands if is_register}
        if len(lengths) > 1:
            raise InputError(f"The registers of {call.name} differ in size.")
        count = max(lengths, default=1)
        self.scope.budget.spend(count * (1 + len(operands)))
        rows = [tuple(bits[i if is_register else 0] for bits, is_register in operands) for i in range(count)]
        if any(len(set(row)) != len(row) for row in rows):
            raise InputError(f"{call.name} is given the same qubit twice.")
        if call.key and not lengths:
            self._qubits[call.key] = rows[0]
        return rows

    def _made(self, call: Call) -> Made:
        made = self.gates.make(call.name, tuple(self.scope.angle(argument) for argument in call.arguments))
        if not call.modifiers:
            return made
        applied: list[modifiers.Modifier] = []
        for word, argument in reversed(call.modifiers):
            if word == "pow":
                if isinstance(exponent := self.scope.angle(argument), Angle):
                    raise InputError("The exponent of `pow @` must be a constant.")
                applied.append((word, exponent))
            elif word == "inv":
                applied.append((word, None))
            else:
                states = "01"[word == "ctrl"] * self.scope.size(argument, len(call.operands), "controls")
                if applied and applied[-1][0] == "ctrl":
                    states += applied.pop()[1]
                limits.check(len(states), len(call.operands), "controls")
                applied.append(("ctrl", states))
        limits.check(len(applied), limits.NESTING // 4, "modifiers on a gate")
        if not isinstance(made.operation, qc.Gate):
            raise InputError(f"{call.name} is not unitary, so it takes no modifiers.")
        if made.phase_disputed and any(word == "ctrl" or (word == "pow" and value % 1) for word, value in applied):
            raise InputError(
                f"OpenQASM 3 and Qiskit disagree on the global phase of {call.name}, and this modifier makes it matter."
                " Build the gate from p, rx, ry, rz and gphase, or use cu."
            )
        size = limits.DEFINITION_WEIGHT + modifiers.expanded_size(made.size, made.operation, applied)
        limits.check_expanded(size)
        self.scope.budget.spend(200)
        return Made(modifiers.modified(made.operation, applied), size, made.phase_disputed)

    def _gate(self, call: Call) -> None:
        if call.name == "gphase" and len(call.arguments) == 1 and not call.modifiers:
            self._broadcast(call)  # a phase on some qubits is a phase on all
            self._phases.append(self.scope.angle(call.arguments[0]))
            return
        for qubits in self._broadcast(call):
            operation, size, disputed = self._made(call)
            if operation.num_qubits != len(qubits):
                raise InputError(
                    f"The gate {call.name} acts on {counted(operation.num_qubits, 'qubit')}; found {len(qubits)}."
                )
            self.phase_disputed |= disputed
            self._add(operation, qubits, size=size)

    def _measure(self, call: Call) -> None:
        qubits = self.scope.bits(call.operands[0], qc.Qubit)[0]
        clbits = self.scope.bits(call.target, qc.Clbit)[0] if call.target else self._new_bits(len(qubits))
        if len(qubits) != len(clbits):
            raise InputError(f"{counted(len(qubits), 'qubit')} cannot be measured into {counted(len(clbits), 'bit')}.")
        operation = qc.Measure() if call.name == "measure" else qc.Instruction(call.name, 1, 1, [])
        for qubit, clbit in zip(qubits, clbits, strict=True):
            self._add(operation, (qubit,), (clbit,))

    def _new_bits(self, count: int) -> list[qc.Clbit]:
        """Classical bits in no register, which no sampler returns."""
        limits.check(self.circuit.num_clbits + count, limits.CLBITS, "classical bits")
        self.scope.budget.spend(self.circuit.num_clbits // 16)
        self.circuit.add_bits(bits := [qc.Clbit() for _ in range(count)])
        return bits

    def _directive(self, call: Call) -> None:
        named = [qubit for operand in call.operands for qubit in self.scope.bits(operand, qc.Qubit)[0]]
        qubits = list(dict.fromkeys(named or (self.circuit.qubits if call.name in ("barrier", "delay") else ())))
        if len(call.arguments) != (call.name == "delay") or ("reset" in call.name and len(call.operands) != 1):
            raise InputError(f"{call.name} has the wrong number of arguments.")
        if call.name == "nop":
            self.circuit.noop(*qubits)
            return
        # A delay on several qubits first waits for them all.
        if (call.name == "barrier" and qubits) or (call.name == "delay" and len(qubits) > 1):
            self._add(qc.Barrier(len(qubits)), qubits, size=1 + len(qubits) / 8)
        for qubit in qubits if call.name != "barrier" else ():
            if call.name == "delay":
                duration, unit = self.duration(call.arguments[0])
                if unit == "expr":
                    self.circuit.delay(duration, qubit)  # which records the use of a stretch
                    self.size += self.repeats
                else:
                    self._add(qc.Delay(duration, unit), (qubit,))
            else:
                self._add(qc.Reset() if call.name == "reset" else qc.Instruction(call.name, 1, 0, []), (qubit,))

    def duration(self, node: Expression) -> tuple[Any, str]:
        """A duration and its unit, as Qiskit's delays and boxes take them."""
        match node:
            case ("time", value, unit):
                return value if unit == "dt" and isinstance(value, int) else self.scope.angle(value), unit
            case ("name", name) if type(literal := self.scope.find(name)) is tuple:
                return self.duration(literal)
            case ("unary", "-", ("time", _, _)):
                raise InputError("A duration cannot be negative.")
            case ("chain", ("cast", "float", None, count), ("*", ("time", 1, _) | ("time", 0.001, "ns") as step)):
                return self.gates.expression(self.scope.angle(count)), "ps" if step[1] != 1 else step[2]
        return qc.classical.expr.lift(classical.read(self.scope, node)), "expr"
