"""The gates that a text defines, made into Qiskit operations.

A name proves nothing. A definition becomes one of Qiskit's standard gates only if its body is that gate's, and any
other gets a name that no compiler or simulator knows.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from qiskit.circuit import Gate, Operation, Parameter, QuantumCircuit

from provenance.errors import InputError
from provenance.qasm import angles, data_gates, limits
from provenance.qasm.angles import Angle, Value
from provenance.qasm.foreign_gates import FOREIGN, LARGEST, foreign_gate
from provenance.qasm.names import unescape
from provenance.qasm.standard_gates import DEFINITIONS, PHASE_DISPUTED, STANDARD, STDGATES
from provenance.qasm.symbolic import QiskitAngle
from provenance.qasm.syntax import Annotated, Call, Define

# Names on which Qiskit or Aer would act, although the text says nothing of what the gate does.
_TAKEN = (
    *("mc", "save_", "set_", "qasm_", "unitary", "initialize", "state_preparation", "diagonal", "multiplexer"),
    *("kraus", "pauli", "isometry", "permutation", "qft", "measure", "reset", "delay", "barrier", "global_phase"),
    *("if_else", "for_loop", "while_loop", "switch_case", "box", "store", "break_loop", "continue_loop"),
)


class Made(NamedTuple):
    operation: Operation
    size: float  # in standard gates, once expanded
    phase_disputed: bool = False  # so it cannot be controlled


class _Entry(NamedTuple):
    definition: Define
    data: data_gates.DataGate | None
    least_size: float
    depth: int


class Gates:
    def __init__(
        self,
        budget: limits.Budget,
        parameter: Callable[[str], Parameter],
        build: Callable[[Define, Sequence[Value]], Made],
    ) -> None:
        """`build` makes the circuit of a definition's body."""
        self.standard = dict(STANDARD)
        self.disputed = set(PHASE_DISPUTED)
        self._defined: dict[str, _Entry] = {}
        self._seen = {"U"}
        self._exported_phase = False
        self._made: dict[tuple[str, tuple[Value, ...]], Made] = {}
        self._evolutions: dict[str, Callable[[QiskitAngle], Gate]] = {}
        self._expressions: dict[Value, QiskitAngle] = {}
        self._budget, self._parameter, self._build = budget, parameter, build

    def expression(self, value: Value) -> QiskitAngle:
        """An angle as Qiskit takes it."""
        if not isinstance(value, Angle):
            return value
        if value not in self._expressions:
            self._budget.spend(angles.steps(value))
            self._expressions[value] = angles.to_qiskit(value, self._parameter)
        return self._expressions[value]

    def defines(self, name: str) -> bool:
        return name in self._defined

    def define(self, definition: Define, included: bool, data: data_gates.DataGate | None = None) -> None:
        name = definition.name
        if name in self._seen or (included and name in STDGATES):
            raise InputError(f"The gate {name} is already defined.")
        self._seen.add(name)
        limits.check(len(definition.qubits), limits.QUBITS, "qubits")
        if included and definition.source == DEFINITIONS.get(name):
            return
        if not definition.qubits:  # how Qiskit exports its global phase gate, with a body that has lost the phase
            if (name, len(definition.arguments), definition.body) != ("global_phase", 1, []):
                raise InputError(f"The gate {name} needs at least one qubit.")
            self._exported_phase = True
            return
        size, depth = limits.DEFINITION_WEIGHT + (data.size(len(definition.qubits)) if data else 0), 1
        for statement in definition.body or ():
            call = statement.statement if isinstance(statement, Annotated) else statement
            if not isinstance(call, Call) or self._angles(call.name) is None:
                found = call.name if isinstance(call, Call) else type(call).__name__.lower()
                raise InputError(f"The body of {name} may only call gates that are defined; found `{found}`.")
            inner = self._defined.get(call.name)
            size, depth = (size + inner.least_size, max(depth, inner.depth + 1)) if inner else (size + 1, depth)
        limits.check_expanded(size)
        limits.check(depth, limits.NESTING, "nested gate definitions")
        if name in self.standard and definition.body is not None and self._is_standard(definition):
            return
        self.standard.pop(name, None)
        self.disputed.discard(name)
        self._defined[name] = _Entry(definition, data, size, depth)

    def _is_standard(self, definition: Define) -> bool:
        """Whether the body is Qiskit's own, as its exporters write it: they leave out the global phase."""
        specimen = self.standard[definition.name]
        if (len(definition.arguments), len(definition.qubits)) != (len(specimen.params), specimen.num_qubits):
            return False
        symbols = {self._parameter(f"a{i}"): angles.symbol(f"a{i}") for i in range(len(specimen.params))}
        made, known = self._build(definition, list(symbols.values())), specimen.base_class(*symbols).definition

        def outline(circuit: QuantumCircuit) -> list[object]:
            return [
                (
                    item.name,
                    [circuit.find_bit(qubit).index for qubit in item.qubits],
                    [angles.from_qiskit(value, symbols) for value in item.params],
                )
                for item in circuit.data
            ]

        if known is None or not all(item.is_standard_gate() for item in (*known.data, *made.operation.data)):
            return False
        if made.operation.global_phase != 0 or outline(made.operation) != outline(known):
            return False
        if made.phase_disputed or known.global_phase != 0:
            self.disputed.add(definition.name)
        return True

    def _angles(self, name: str) -> int | None:
        """How many angles a gate takes, if there is one of that name."""
        if entry := self._defined.get(name):
            return len(entry.definition.arguments)
        if name in self.standard:
            return len(self.standard[name].params)
        if name == "global_phase" and self._exported_phase:
            return 1
        return FOREIGN[name].angles if name in FOREIGN else None

    def make(self, name: str, values: tuple[Value, ...]) -> Made:
        entry, wanted = self._defined.get(name), self._angles(name)
        if wanted is None:
            raise InputError(f"The gate {name} is not defined.")
        if len(values) != wanted:
            raise InputError(f"The gate {name} takes {wanted} parameters; found {len(values)}.")
        if entry is None and name == "global_phase":
            return self.make("gphase", values)._replace(phase_disputed=True)
        if entry is None and name in FOREIGN:
            gate = foreign_gate(name, [self.expression(value) for value in values])
            plain = gate.name in STANDARD
            self._budget.spend(0 if plain else 200)
            return Made(gate, 1 if plain else limits.DEFINITION_WEIGHT + LARGEST)
        if entry is None:
            return Made(self.standard[name].base_class(*map(self.expression, values)), 1, name in self.disputed)
        made = self._made.get((name, values)) or self._make_defined(entry, values)
        if not any(isinstance(value, Angle) for value in values):  # binding changes a gate in place
            self._made[name, values] = made
        return made

    def _make_defined(self, entry: _Entry, values: tuple[Value, ...]) -> Made:
        definition, qubits = entry.definition, len(entry.definition.qubits)
        self._budget.spend(150 + 4 * qubits)
        parameters = [self.expression(value) for value in values]
        if data := entry.data:
            if len(values) != isinstance(data, data_gates.Evolution):
                raise InputError(f"The data of {definition.name} does not fit its parameters.")
            if isinstance(data, data_gates.Evolution):
                self._budget.spend(sum(20 + len(group) // 4 for group in data.groups))
                if definition.name not in self._evolutions:
                    self._budget.spend(sum(len(group) * qubits // 32 for group in data.groups))
                    self._evolutions[definition.name] = data.build(qubits)
                operation = self._evolutions[definition.name](*parameters)
            else:
                operation = data.build(qubits)
            if operation.num_qubits != qubits:
                raise InputError(f"The data of {definition.name} does not fit {qubits} qubits.")
            return Made(operation, entry.least_size)
        if definition.body is None:
            name = unescape(definition.name)
            if name in STANDARD or name.lower().startswith(_TAKEN):
                raise InputError(f"The gate {name} has no body, and its name is one that Qiskit would act on.")
            return Made(Gate(name, qubits, parameters), 1)
        body = self._build(definition, values)
        gate = Gate(f"qasm_{definition.name}", qubits, parameters)
        gate.definition = body.operation
        return Made(gate, limits.DEFINITION_WEIGHT + body.size, body.phase_disputed)
