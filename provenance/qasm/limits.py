"""The limits on a circuit and its text.

- Text: 64 MiB; 1,000,000 statements and blocks; 2,000,000 lines and comments; 4,000,000 operators and separators
- Qubits, classical bits, parameters, classical registers: 16,384; 65,536; 65,536; 4,096
- Nested blocks or gate definitions; levels in an expression: 32; 64
- Operations once everything is expanded: 2,000,000
- A symbolic angle: 16,384 terms, 256 factors in a product, 16 levels
- One part of a symbolic sum or quotient: 16 terms when multiplied out, with no inner sum of more than 6
- A classical expression: 1,024 parts
- Work of loading: 1,000,000 steps of about a microsecond, and 16 more for each character

The expanded size counts each pass of a `for` loop, each Trotter step, and an estimate for synthesising controls,
matrices and states. A call to a custom gate adds 16. The body of a `while` loop counts once, so whoever simulates
one must bound it. The limits on symbolic angles exist because Qiskit's simplifier can take exponential time on
short expressions. Loading and writing are linear in the circuit, with one exception: Qiskit takes quadratic time in
the terms of one symbolic angle, which shows past a few thousand. A circuit that calls a parameterised gate of a
thousand operations about a hundred times can pass the limit on work: write `circuit.decompose()` instead.
"""

from provenance.errors import LimitError

TEXT = 64 * 2**20
STATEMENTS = 1_000_000
EXPANDED = 2_000_000
QUBITS = 16_384
CLBITS = 65_536
NAMES = 65_536
REGISTERS = 4_096
NESTING = 32
BRACKETS = 64

# Qiskit's algebra is quadratic in the terms of a sum, and exponential in what it multiplies out.
TERMS = 16_384
FACTORS = 256
SPREAD = 16
INNER_TERMS = 6
CLASSICAL_NODES = 1_024

# Copying a circuit copies each definition in it, which costs as much as this many standard gates.
DEFINITION_WEIGHT = 16


def check(found: float, limit: int, what: str) -> None:
    if found > limit:
        raise LimitError(f"The circuit is past the limit of {limit:,} {what}.")


def check_text(text: str) -> None:
    check(len(text), TEXT, "characters")
    check(text.count(";") + text.count("{"), STATEMENTS, "statements and blocks")
    if len(text) > STATEMENTS:
        check(text.count("\n") + text.count("//") + text.count("/*"), 2 * STATEMENTS, "lines and comments")
        check(sum(map(text.count, '+-*/%^&|<>=!~,:@"')), 4 * STATEMENTS, "operators and separators")


def check_expanded(size: float) -> None:
    check(size, EXPANDED, "operations, with gate definitions, modifiers and loops expanded")


class Budget:
    """Keeps the work on a circuit within a limit. A step takes about a microsecond."""

    def __init__(self, limit: int, what: str = "steps of work") -> None:
        self._limit, self._what = limit, what
        self._spent = 0.0

    def spend(self, steps: float) -> None:
        self._spent += steps
        check(self._spent, self._limit, self._what)
