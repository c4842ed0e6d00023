"""Operations that are data, not gate sequences: a matrix, a state, a Hamiltonian, or a note on a box.

Synthesising them would lose bits, and would tie the text to one Qiskit and one BLAS. So each is declared as a
gate that the target provides (`defcal`), with its data as JSON in an annotation.
"""

import enum
import json
from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray
from qiskit.circuit import Annotation, Gate, Operation
from qiskit.circuit.library import Initialize, PauliEvolutionGate, StatePreparation, UnitaryGate
from qiskit.quantum_info import SparseObservable, SparsePauliOp
from qiskit.synthesis import EvolutionSynthesis, LieTrotter, MatrixExponential, SuzukiTrotter

from provenance.errors import InputError
from provenance.format import records
from provenance.qasm import limits
from provenance.qasm.symbolic import QiskitAngle
from provenance.qiskit_private import prepared_state

Natural = Annotated[int, msgspec.Meta(ge=0)]


class _Data(msgspec.Struct, forbid_unknown_fields=True, tag_field="kind"):
    pass


class Unitary(_Data, tag="unitary"):
    matrix: list[tuple[float, float]]  # row by row

    def size(self, qubits: int) -> float:
        return 4 * len(self.matrix)

    def build(self, qubits: int) -> Gate:
        return UnitaryGate(_complex(self.matrix).reshape(2**qubits, 2**qubits))


class State(_Data, tag="state"):
    use: Literal["initialize", "prepare", "unprepare"]
    state: list[tuple[float, float]] | str | Natural

    def size(self, qubits: int) -> float:
        return 8 * len(self.state) if isinstance(self.state, list) else 3 * qubits

    def build(self, qubits: int) -> Operation:
        state = _complex(self.state) if isinstance(self.state, list) else self.state
        if isinstance(state, int) and state >> qubits:
            raise InputError(f"The basis state does not fit {qubits} qubits.")
        width = qubits if isinstance(state, int) else None
        if self.use == "initialize":
            return Initialize(state, width)
        return StatePreparation(state, width, inverse=self.use == "unprepare")


class Formula(msgspec.Struct, forbid_unknown_fields=True):
    order: Annotated[int, msgspec.Meta(ge=1, le=32)]
    reps: Annotated[int, msgspec.Meta(ge=1)]
    insert_barriers: bool
    cx_structure: Literal["chain", "fountain"]
    wrap: bool
    preserve_order: bool


class Evolution(_Data, tag="evolution"):
    groups: list[list[tuple[str, list[Natural], float]]]
    grouped: bool
    formula: Formula | None  # none for the exact exponential

    def size(self, qubits: int) -> float:
        terms = [letters for group in self.groups for letters, _, _ in group]
        stored = (len(terms) + 16 * len(self.groups)) * qubits / 32
        # A projector is a multi-controlled phase.
        gates = sum(1 + 6 * len(letters) ** (2 if letters.strip("XYZ") else 1) for letters in terms)
        if self.formula is None:
            return stored + gates + 4.0 ** min(qubits + 1, 16)
        sweeps = 1 if self.formula.order == 1 else 2 * 5 ** (self.formula.order // 2 - 1)
        reordering = 0 if self.formula.preserve_order else len(terms) ** 2 / 8
        return float(stored + reordering + max(gates, 1) * sweeps * self.formula.reps)

    def build(self, qubits: int) -> Callable[[QiskitAngle], Gate]:
        """The gate, as a function of its time."""
        if not self.groups or (len(self.groups) > 1 and not self.grouped):
            raise InputError("An evolution needs one operator, or several that are grouped.")
        for letters, wires, _ in (term for group in self.groups for term in group):
            if not len(letters) == len(wires) == len(set(wires)) or max(wires, default=0) >= qubits:
                raise InputError(f"Each letter of an evolution's term needs its own qubit, below {qubits}.")
        paulis = all(group and not any(term[0].strip("XYZ") for term in group) for group in self.groups)
        operators = [(SparsePauliOp if paulis else SparseObservable).from_sparse_list(g, qubits) for g in self.groups]
        synthesis = SuzukiTrotter(**msgspec.structs.asdict(self.formula)) if self.formula else MatrixExponential()
        operator = operators if self.grouped else operators[0]
        return lambda time: PauliEvolutionGate(operator, time, label="evolution", synthesis=synthesis)


DataGate = Unitary | State | Evolution


def _complex(pairs: list[tuple[float, float]]) -> NDArray[np.complex128]:
    return np.array(pairs, dtype=float).reshape(-1, 2).view(complex).ravel()


def _pairs(values: ArrayLike) -> list[tuple[float, float]]:
    return [(value.real + 0.0, value.imag + 0.0) for value in np.asarray(values, dtype=complex).ravel().tolist()]


def describe(operation: Operation) -> DataGate | None:
    """The data of an operation that is one of these. A subclass may mean something else, so it is not."""
    kind = type(operation)
    if kind is UnitaryGate:
        return Unitary(_pairs(operation.params[0]))
    if kind in (Initialize, StatePreparation):
        label, inverse = prepared_state(operation)
        state = _pairs(operation.params) if label is None else label
        return State("initialize" if kind is Initialize else "unprepare" if inverse else "prepare", state)
    if kind is PauliEvolutionGate:
        grouped = isinstance(operation.operator, list)
        groups = [
            [(letters, list(wires), float(weight.real) + 0.0) for letters, wires, weight in operator.to_sparse_list()]
            for operator in (operation.operator if grouped else [operation.operator])
        ]
        return Evolution(groups, grouped, _formula(operation.synthesis))
    if isinstance(operation, Gate) and hasattr(operation, "__array__") and operation.definition is None:
        limits.check_expanded(4 ** (operation.num_qubits + 1))
        return Unitary(_pairs(operation.to_matrix()))
    return None


def _formula(method: EvolutionSynthesis) -> Formula | None:
    if type(method) is MatrixExponential:
        return None
    if type(method) not in (LieTrotter, SuzukiTrotter) or method.atomic_evolution is not None:
        raise InputError(f"its synthesis by {type(method).__name__} is random or runs the caller's code")
    settings = method.settings
    options = (
        bool(method.insert_barriers),
        settings["cx_structure"],
        bool(settings["wrap"]),
        bool(method.preserve_order),
    )
    return Formula(int(method.order), int(method.reps), *options)


def encode(data: object) -> str:
    """One line of JSON, in which nothing looks like a comment."""
    return json.dumps(msgspec.to_builtins(data), separators=(",", ":"), allow_nan=False).replace("/", "\\u002f")


def decode(payload: str) -> DataGate:
    limits.check_expanded(payload.count(",") // 2)
    data: DataGate = records.decode(payload.encode(), DataGate, "The data of a gate")  # type: ignore[arg-type]
    return data


class Note(Annotation):  # type: ignore[misc]
    """A loaded annotation of a box. It is kept as text: the class that made it is never imported."""

    def __init__(self, namespace: str, payload: str) -> None:
        self.namespace, self.payload = namespace, payload

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Note) and vars(self) == vars(other)


def annotation_line(note: Annotation) -> str:
    if isinstance(note, Note):
        return f"@{note.namespace} {note.payload}".rstrip()
    slots = [name for kind in type(note).__mro__ for name in getattr(kind, "__slots__", ()) if name[:2] != "__"]
    fields = {name: getattr(note, name) for name in sorted({*slots, *getattr(note, "__dict__", ())})}
    plain = all(isinstance(value, str | int | float | enum.Enum | None) for value in fields.values())
    if not plain or not all(part.isidentifier() for part in note.namespace.split(".")):
        raise InputError(f"its annotation {type(note).__name__} holds more than plain values")
    return f"@{note.namespace} {encode(fields)}"
