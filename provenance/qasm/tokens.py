"""Tokens and expressions of OpenQASM 3.

An expression is a number, a Boolean, or a tuple whose first item says what it is:
("name", text), ("bits", digits), ("time", number, unit), ("index", name, expression), ("call", name, *arguments),
("cast", type, width, operand), ("unary", sign, operand), ("**", base, exponent), or ("chain", first, *steps),
whose steps are (operator, operand) pairs of one precedence. A long sum is thus flat, and needs no recursion.
"""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from provenance.errors import InputError
from provenance.qasm import limits
from provenance.qasm.names import KEYWORDS

Expression: TypeAlias = Any
T = TypeVar("T")

_DIGITS = "[0-9]++(?:_[0-9]++)*+"
_TOKEN = re.compile(
    rf"""\s*+(?P<token>
      (?P<name>[^\W\d]\w*+)
    | (?P<whole>0[xX][0-9a-fA-F_]++|0[bB][01_]++|0o[0-7_]++)
    | (?P<number>(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][+-]?{_DIGITS})?)
      (?:[ \t]*+(?P<unit>dt|ns|us|µs|ms|s)\b)?
    | \$[0-9]++ | "[^"\r\n]*+" | '[^'\r\n]*+' | \*\*|\+\+|->|<<|>>|&&|\|\||[-+*/<>=!&|^%]= | . | \Z)""",
    re.VERBOSE,
)
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_LEGACY_KEYWORDS = frozenset("OPENQASM include qreg creg gate opaque measure reset barrier if".split())  # noqa: SIM905
TYPES = frozenset({"bool", "bit", "int", "uint", "float", "angle", "duration", "stretch"})


class Tokens:
    """A cursor on a text without comments: `token` is the next one, and is empty at the end."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.legacy = False  # OpenQASM 2
        self.in_indices: Counter[str] = Counter()  # how often each name was used where only a constant will do
        self._indexing = self._depth = 0
        self.seek(0)

    def seek(self, position: int) -> None:
        match = _TOKEN.match(self.text, position)
        assert match is not None
        self._match, self.token, self.end = match, match[1], position

    @property
    def keywords(self) -> frozenset[str]:
        return _LEGACY_KEYWORDS if self.legacy else KEYWORDS

    @property
    def start(self) -> int:
        return self._match.start(1)

    def take(self) -> str:
        token = self.token
        self.seek(self._match.end())
        return token

    def accept(self, token: str) -> bool:
        found = self.token == token
        if found:
            self.seek(self._match.end())
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token))

    def unexpected(self, expected: str) -> InputError:
        return InputError(f"Expected {expected}; found {repr(self.token[:40]) if self.token else 'the end'}.")

    def name(self) -> str:
        if not self._match["name"] or self.token in self.keywords:
            raise self.unexpected("a name")
        limits.check(len(self.token), 1024, "characters in a name")
        return self.take()

    def several(self, item: Callable[[], T], closing: str) -> tuple[T, ...]:
        """Items between commas, up to a closing token that is left in place."""
        items = []
        while self.token != closing:
            items.append(item())
            limits.check(len(items), limits.NAMES, "items in a list")
            if not self.accept(","):
                break
        return tuple(items)

    def enclosed(self, opening: str, item: Callable[[], T], closing: str) -> tuple[T, ...]:
        """A list in brackets, or nothing if none opens here."""
        if not self.accept(opening):
            return ()
        items = self.several(item, closing)
        self.expect(closing)
        return items

    def bracketed(self, opening: str = "(", closing: str = ")") -> Expression:
        self.expect(opening)
        inner = self.expression()
        self.expect(closing)
        return inner

    def width(self) -> Expression:
        return self.bracketed("[", "]") if self.token == "[" else None

    def index(self) -> Expression:
        self._indexing += 1
        inner = self.expression()
        self._indexing -= 1
        return inner

    def expression(self, lowest: int = 0) -> Expression:
        left = self._unary()
        while (level := _PRECEDENCE.get(self.token, -1)) >= lowest:
            steps = []
            while _PRECEDENCE.get(self.token) == level:
                sign = self.take()
                steps.append(("/." if self.legacy and sign == "/" else sign, self.expression(level + 1)))
                limits.check(len(steps), limits.TERMS, "terms in an expression")
            left = ("chain", left, *steps)
        return left

    def _unary(self) -> Expression:
        self._depth += 1
        limits.check(self._depth, limits.BRACKETS, "levels in an expression")
        if self.token in ("-", "!", "~"):
            node: Expression = ("unary", self.take(), self._unary())
        else:
            node = self._atom()
            if self.accept("^" if self.legacy else "**"):
                node = ("**", node, self._unary())
        self._depth -= 1
        return node

    def _atom(self) -> Expression:
        match, token = self._match, self.token
        if digits := match["number"] or match["whole"]:
            limits.check(len(digits), 1024, "digits in a number")
            self.take()
            if match["whole"]:
                return int(digits, 0)
            value = int(digits) if digits.replace("_", "").isdigit() else float(digits)
            return ("time", value, match["unit"].replace("µ", "u")) if match["unit"] else value
        if token == "(":
            return self.bracketed()
        if token in ("true", "false") and not self.legacy:
            return self.take() == "true"
        if token in TYPES and not self.legacy:
            return ("cast", self.take(), self.width(), self.bracketed())
        if re.fullmatch('"[01][01_]*"', token):
            return ("bits", self.take().strip('"').replace("_", ""))
        if not match["name"]:
            raise self.unexpected("an expression")
        name = self.take() if token == "pow" else self.name()
        if self.token == "(":
            return ("call", name, *self.enclosed("(", self.expression, ")"))
        if self.accept("["):
            index = self.index()
            self.expect("]")
            return ("index", name, index)
        if self._indexing:
            self.in_indices[name] += 1
        return ("name", name)
