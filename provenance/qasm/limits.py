"""The limits on a circuit and its text, which docs/reference/qasm-files.md states."""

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
