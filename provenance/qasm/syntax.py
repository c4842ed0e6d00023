"""The statements that the parser makes and the loader runs. `at` is an offset into the text."""

from typing import NamedTuple, TypeAlias

from provenance.qasm.tokens import Expression


class Span(NamedTuple):
    """first:step:last, with both ends included. A part that is left out is None."""

    first: Expression
    step: Expression
    last: Expression


class Operand(NamedTuple):
    name: str
    selector: Expression = None  # None for all, else an index, a Span or a list of indices


class Call(NamedTuple):
    """A gate, barrier, delay, reset, nop, break or continue, or with a target, a measurement."""

    at: int
    name: str
    arguments: tuple[Expression, ...]
    operands: tuple[Operand, ...]
    key: str | None = None  # the text of the operands, when that alone fixes them and there are no modifiers
    numeric: bool = False  # every argument is a finite float
    modifiers: tuple[tuple[str, Expression], ...] = ()
    target: Operand | None = None


class Declare(NamedTuple):
    at: int
    role: str  # "input", "output", "const" or ""
    kind: str
    width: Expression
    name: str
    value: Expression = (
        None  # of a constant, or the first of a number; for an array, the kind and width of its elements
    )


class Alias(NamedTuple):
    at: int
    name: str
    parts: tuple[Operand, ...]


class Assign(NamedTuple):
    at: int
    target: Expression
    value: Expression


class Define(NamedTuple):
    """A gate with its body, or with none if the backend provides it."""

    at: int
    name: str
    arguments: tuple[str, ...]
    qubits: tuple[str, ...]
    body: "Block | None"
    source: str


class If(NamedTuple):
    at: int
    condition: Expression
    body: "Block"
    otherwise: "Block | None"


class While(NamedTuple):
    at: int
    condition: Expression
    body: "Block"


class For(NamedTuple):
    at: int
    kind: str
    width: Expression
    name: str
    values: Span | list[Expression]
    body: "Block"
    unroll: bool  # the counter is used as an index, which a Qiskit loop cannot do


class Switch(NamedTuple):
    at: int
    target: Expression
    cases: "list[tuple[tuple[Expression, ...], Block]]"  # the default has no values


class Box(NamedTuple):
    at: int
    duration: Expression
    body: "Block"


class Annotated(NamedTuple):
    at: int
    annotations: list[tuple[str, str]]
    statement: "Statement"


Statement: TypeAlias = Call | Declare | Alias | Assign | Define | If | While | For | Switch | Box | Annotated
Block: TypeAlias = list[Statement]
