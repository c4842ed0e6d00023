"""Text to statements. It knows the grammar of OpenQASM 3, and nothing of what names mean."""

import re

from provenance.errors import InputError
from provenance.qasm import limits
from provenance.qasm import syntax as s
from provenance.qasm.names import KEYWORDS
from provenance.qasm.tokens import TYPES, Expression, Tokens

_COMMENT = re.compile(r""""[^"\r\n]*+"|//[^\r\n]*+|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_ANNOTATION = re.compile(r"@([^\W\d][\w.]*+)([^\r\n]*+)")

# Nearly every statement of a compiled circuit has this shape, so it is read in one step.
_OPERAND = r"(?:\$[0-9]{1,9}|[A-Za-z_]\w{0,99}+(?:\[[0-9]{1,9}\])?)"
_PLAIN_CALL = re.compile(
    r"\s*+([A-Za-z_]\w{0,99}+)(?:\((?:(-?[0-9]{1,20}\.[0-9]{1,30}(?:e-[0-9]{1,3})?)|([^;{}\n]+))\)"
    rf"|(?<=\bdelay)\[([0-9]{{1,18}})dt\])? ({_OPERAND}(?:, ?{_OPERAND}){{0,255}}+);",
    re.ASCII,
)
_NOT_CALLS = KEYWORDS - {"barrier", "reset"}
_NUMBERS = ("float", "angle", "int", "uint", "duration")
_WIRE = re.compile(r"([$\w]+)(?:\[(\d+)\])?")


def without_comments(text: str) -> str:
    """The same lines, with a space for each comment."""

    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if found.startswith('"') or (found.startswith("/*") and not found[2:].endswith("*/")):
            return found  # the parser reports an unclosed comment
        return " " + "\n" * found.count("\n")

    return _COMMENT.sub(blank, text) if "//" in text or "/*" in text else text


class Parser(Tokens):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.included = False
        self.physical = 0  # one more than the highest $n
        self.assigned: set[str] = set()  # the names that are set anywhere but in a declaration
        self._called: set[str] = set()
        self._nesting = 0
        self._operands: dict[str, tuple[s.Operand, ...]] = {}
        self._arguments: dict[str, tuple[Expression, ...]] = {}

    def program(self) -> s.Block:
        if not self.token:
            raise InputError("The text is empty; expected a circuit in OpenQASM 3.")
        if self.accept("OPENQASM"):
            if not re.fullmatch(r"[23](\.[0-9]+)?", self.token):
                raise self.unexpected("version 3 or 2")
            self.legacy = self.take().startswith("2")
            self.expect(";")
        return self._statements("")

    def _statements(self, closing: str) -> s.Block:
        block: s.Block = []
        while True:
            self._plain_calls(block)
            if self.accept(closing):
                return block
            block += self._statement()

    def _plain_calls(self, block: s.Block) -> None:
        text, position, known = self.text, self.end, self._operands
        while match := _PLAIN_CALL.match(text, position):
            name, number, formula, ticks, key = match.groups()
            arguments: tuple[Expression, ...] | None
            if ticks:
                arguments = (("time", int(ticks), "dt"),)
            elif name in _NOT_CALLS:
                break
            else:
                arguments = self._formula(match) if formula else (float(number),) if number else ()
            operands = known.get(key) or self._wires(key)
            if arguments is None or operands is None:
                break
            self._called.add(name)
            block.append(s.Call(match.start(1), name, arguments, operands, key, not (formula or ticks)))
            position = match.end()
        self.seek(position)

    def _formula(self, match: re.Match[str]) -> tuple[Expression, ...] | None:
        if match[3] not in self._arguments or "[" in match[3]:  # an index has to be counted each time
            self.seek(match.end(1))
            arguments = self.enclosed("(", self.expression, ")")
            if self.start != match.start(5):
                return None
            self._arguments[match[3]] = arguments
        return self._arguments[match[3]]

    def _wires(self, key: str) -> tuple[s.Operand, ...] | None:
        operands = tuple(s.Operand(name, int(index) if index else None) for name, index in _WIRE.findall(key))
        if any(name in self.keywords for name, _ in operands):
            return None
        self._operands[key] = tuple(self._physical(o.name) if o.name[0] == "$" else o for o in operands)
        return self._operands[key]

    def _physical(self, name: str) -> s.Operand:
        self.physical = max(self.physical, int(name[1:]) + 1)
        limits.check(self.physical, limits.QUBITS, "qubits")
        return s.Operand("$", int(name[1:]))

    def _body(self) -> s.Block:
        self._nesting += 1
        limits.check(self._nesting, limits.NESTING, "nested blocks")
        body = self._statements("}") if self.accept("{") else self._statement()
        self._nesting -= 1
        return body

    def _braced(self) -> s.Block:
        if self.token != "{":
            raise self.unexpected("'{'")
        return self._body()

    def _statement(self) -> s.Block:
        at, annotations = self.start, []
        while note := _ANNOTATION.match(self.text, self.start):
            if not note[2].replace("\t", " ").isprintable():
                raise InputError("An annotation holds a control character.")
            annotations.append((note[1], note[2].strip()))
            limits.check(len(annotations), limits.NESTING, "annotations on a statement")
            self.seek(note.end())
        if compound := self._compound(self.start):
            statements = [compound]
        else:
            statements = self._simple(self.start)
            self.expect(";")
        if annotations and len(statements) != 1:
            raise InputError(f"The annotation @{annotations[0][0]} is not supported here.")
        return [s.Annotated(at, annotations, statements[0])] if annotations else statements

    def _compound(self, at: int) -> s.Statement | None:
        if self.accept("if"):
            return s.If(at, self.bracketed(), self._body(), self._body() if self.accept("else") else None)
        if self.accept("while"):
            return s.While(at, self.bracketed(), self._body())
        if self.accept("for"):
            return self._for(at)
        if self.accept("switch"):
            return self._switch(at)
        if self.accept("box"):
            return s.Box(at, self.width(), self._braced())
        return self._define(at) if self.token in ("gate", "defcal", "opaque") else None

    def _for(self, at: int) -> s.For:
        kind = self.take() if self.token in TYPES else "int"
        width, name = self.width(), self.name()
        self.expect("in")
        values: Expression = None
        if self.token == "{":
            values = list(self.enclosed("{", self.index, "}"))
        elif self.token == "[":
            values = self._selector()
        if not isinstance(values, list) and not (isinstance(values, s.Span) and None not in values[::2]):
            raise InputError("A loop runs over [first:last], [first:step:last] or {a, set}.")
        uses = self.in_indices[name]
        body = self._body()
        unroll = self.in_indices[name] > uses or kind not in ("int", "uint")
        return s.For(at, kind, width, name, values, body, unroll)

    def _switch(self, at: int) -> s.Switch:
        switch = s.Switch(at, self.bracketed(), [])
        self.expect("{")
        while self.accept("case"):
            if self.token == "{":
                raise self.unexpected("the values of the case")
            switch.cases.append((self.several(self.expression, "{"), self._braced()))
        if self.accept("default"):
            switch.cases.append(((), self._braced()))
        self.expect("}")
        return switch

    def _define(self, at: int) -> s.Define:
        def argument() -> str:
            if keyword == "defcal" and (self.accept("float") or self.accept("angle")):
                self.width()
            return self.name()

        keyword, name = self.take(), self.name()
        arguments, qubits, body = self.enclosed("(", argument, ")"), self.several(self.name, "{"), None
        if keyword == "gate":
            body = self._braced()
        elif keyword == "opaque":
            self.expect(";")
        elif not (self.accept("{") and self.accept("}")):
            raise InputError("Pulse-level calibrations are not supported.")
        if name in self._called:
            raise InputError(f"The gate {name} is used before its definition ends.")
        if len({*arguments, *qubits}) != len(arguments) + len(qubits):
            raise InputError(f"The gate {name} needs a different name for each argument.")
        return s.Define(at, name, arguments, qubits, body, self.text[at : self.end])

    def _simple(self, at: int) -> s.Block:
        if self.accept("include"):
            if self.token[1:-1] not in ("stdgates.inc", "qelib1.inc"):
                raise InputError(f"Only stdgates.inc can be included; paste in the text of {self.token[:80]}.")
            self.included = bool(self.take())
            return []
        if self.accept("extern"):
            if self.token not in ("abs", "sign"):
                raise self.unexpected("abs or sign, the only external functions")
            for token in (self.token, "(", "float", "[", "64", "]", ")", "->", "float", "[", "64", "]"):
                self.expect(token)
            return []
        if self.token in TYPES or self.token in ("qubit", "qreg", "creg", "input", "output", "const"):
            return self._declare(at)
        if self.accept("let"):
            name = self.name()
            self.expect("=")
            parts = list(self.enclosed("{", self._operand, "}") or [self._operand()])
            while self.accept("++"):
                parts.append(self._operand())
            return [s.Alias(at, name, tuple(parts))]
        if self.accept("measure"):
            return [
                s.Call(at, "measure", (), (self._operand(),), target=self._operand() if self.accept("->") else None)
            ]
        if self.accept("delay"):
            return [s.Call(at, "delay", (self.bracketed("[", "]"),), self.several(self._operand, ";"))]
        if self.token in ("barrier", "reset", "nop", "break", "continue"):
            return [s.Call(at, self.take(), (), self.several(self._operand, ";"))]
        if self.token in ("def", "cal", "defcalgrammar", "pragma", "#", "end", "return", "array", "complex"):
            raise InputError(f"`{'#pragma' if self.token == '#' else self.token}` statements are not supported.")
        return [self._call_or_assignment(at)]

    def _declare(self, at: int) -> s.Block:
        role = self.take() if self.token in ("input", "output", "const") else ""
        if role == "input" and self.accept("array"):
            self.expect("[")
            if self.token not in ("float", "angle"):
                raise self.unexpected("an array of float or angle")
            element = self.take(), self.width()
            length = self.bracketed(",", "]")
            return [s.Declare(at, role, "array", length, self.name(), element)]
        if not role and self.token in ("qreg", "creg"):
            kind, name = "qubit" if self.take() == "qreg" else "bit", self.name()
            return [s.Declare(at, role, kind, self.width(), name)]
        if self.token not in TYPES and (role or self.token != "qubit"):
            raise self.unexpected("a type")
        declaration = s.Declare(at, role, self.take(), self.width(), self.name())
        if role == "const" or (not role and declaration.kind in _NUMBERS and self.token == "="):
            self.expect("=")
            return [declaration._replace(value=self.expression())]
        return [declaration, self._assignment(at, s.Operand(declaration.name))] if self.accept("=") else [declaration]

    def _call_or_assignment(self, at: int) -> s.Statement:
        modifiers = []
        while self.token in ("inv", "pow", "ctrl", "negctrl"):
            word = self.take()
            modifiers.append((word, self.bracketed() if word == "pow" or (word != "inv" and self.token == "(") else 1))
            limits.check(len(modifiers), limits.QUBITS, "modifiers on a gate")
            self.expect("@")
        name = self.take() if self.token == "gphase" else self.name()
        if not modifiers and self.token in ("[", "="):
            target = s.Operand(name, self._selector())
            self.expect("=")
            self.assigned.add(name)
            return self._assignment(at, target)
        self._called.add(name)
        arguments = self.enclosed("(", self.expression, ")")
        return s.Call(at, name, arguments, self.several(self._operand, ";"), modifiers=tuple(modifiers))

    def _assignment(self, at: int, target: s.Operand) -> s.Statement:
        if self.token.partition("_")[0] == "measure":
            before, name = self.end, self.take()
            if self.token[:1] == "$" or self.token.isidentifier():
                return s.Call(at, name, (), (self._operand(),), target=target)
            self.seek(before)
        if isinstance(target.selector, s.Span | list):
            raise InputError("Only a measurement can be assigned to a slice.")
        return s.Assign(at, ("name", target.name) if target.selector is None else ("index", *target), self.expression())

    def _operand(self) -> s.Operand:
        if self.token[:1] == "$" and 1 < len(self.token) < 20:
            return self._physical(self.take())
        return s.Operand(self.name(), self._selector())

    def _selector(self) -> Expression:
        if not self.accept("["):
            return None
        selector: Expression
        if self.token == "{":
            selector = list(self.enclosed("{", self.index, "}"))
        else:
            parts = [None if self.token == ":" else self.index()]
            while len(parts) < 3 and self.accept(":"):
                parts.append(None if self.token in (":", "]") else self.index())
            selector = s.Span(parts[0], parts[1] if len(parts) == 3 else None, parts[-1]) if parts[1:] else parts[0]
        self.expect("]")
        return selector
