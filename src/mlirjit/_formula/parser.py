"""Reading a formula's text. Nothing here recurses, so no formula is too long or too deep."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mlirjit._formula.syntax import Call, Literal, Position, Syntax, as_keyword
from mlirjit._frontend.ir.scalars import Number
from mlirjit._frontend.ir.ufunc_table import ALIASES, FUNCTIONS

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(
    rf"""(?P<space>[^\S\n]+ | \#[^\n]* | \\\n | \ufeff)
    | (?P<number>(?:{_DIGITS}(?:\.(?:{_DIGITS})?)? | \.{_DIGITS}) (?:[eE][-+]?[0-9]+)? (?:j\b)?)
    | (?P<name>[^\W\d]\w*)
    | (?P<symbol>\*\* | // | [<>=!]= | && | \|\| | \n | .)""",
    re.VERBOSE,
)
_CONSTANTS: dict[str, Number] = {
    "pi": math.pi, "inf": math.inf, "nan": math.nan, "True": True, "False": False,
}  # fmt: skip

# Each operator's function, and how tightly it binds, as in Python.
_COMPARING, _POWER = 4, 10
_INFIX = {
    "or": ("logical_or", 1),
    "and": ("logical_and", 2),
    "<": ("less", _COMPARING),
    "<=": ("less_equal", _COMPARING),
    ">": ("greater", _COMPARING),
    ">=": ("greater_equal", _COMPARING),
    "==": ("equal", _COMPARING),
    "!=": ("not_equal", _COMPARING),
    "|": ("bitwise_or", 5),
    "&": ("bitwise_and", 6),
    "+": ("add", 7),
    "-": ("subtract", 7),
    "*": ("multiply", 8),
    "/": ("divide", 8),
    "//": ("floor_divide", 8),
    "%": ("remainder", 8),
    "**": ("power", _POWER),
    "^": ("power", _POWER),
}
_PREFIX = {
    "not": ("logical_not", 3),
    "-": ("negative", 9),
    "+": ("positive", 9),
    "~": ("invert", 9),
}
_REDUCTIONS = ("sum", "prod", "mean", "median", "std", "var", "cumsum", "dot", "any", "all", "len")
_INSTEAD = {
    "if": "write where(condition, a, b)",
    "?": "write where(condition, a, b)",
    "=": "to compare, write ==",
    "&&": "write `and`",
    "||": "write `or`",
    "!": "write `not`",
    ".": "write a function's name alone, as in exp(x)",
    "[": "a formula works element by element, and only round brackets group",
    "{": "only round brackets group",
    "\N{MINUS SIGN}": "write -",
    "\N{EN DASH}": "write -",
    "\N{MULTIPLICATION SIGN}": "write *",
    "\N{DIVISION SIGN}": "write /",
}
_VARIADIC = ("minimum", "maximum")


class _Token(NamedTuple):
    kind: str
    text: str
    position: Position


@dataclass
class _Pending:
    """An operator that waits for its operands, or an open bracket, whose precedence is 0."""

    token: _Token
    function: str
    precedence: int
    count: int
    # In `a < b < c`, the second comparison continues the first.
    continues: bool = False


def _tokens(text: str) -> Iterator[_Token]:
    line, line_start = 1, 0
    for match in _TOKEN.finditer(text):
        kind = "symbol" if match[0] in ("and", "or", "not", "if") else match.lastgroup or ""
        if kind != "space":
            yield _Token(kind, match[0], Position(line, match.start() - line_start + 1))
        if match[0].endswith("\n"):
            line, line_start = line + 1, match.end()
    yield _Token("end", "", Position(line, len(text) - line_start + 1))


class _Parser:
    def __init__(self, text: str) -> None:
        self.syntax = Syntax(text)
        self._tokens = list(_tokens(text))
        self._next = 0
        self._operands: list[int] = []
        self._pending: list[_Pending] = []
        self._open = 0

    def parse(self) -> None:
        unused: _Token | None = None
        while (first := self._tokens[self._next]).kind != "end":
            if first.text in ("\n", ";"):
                self._next += 1
                continue
            if unused:
                hint = "to go on to the next line, put brackets round the whole"
                raise self.syntax.error("this has no name, and is not last", unused.position, hint)
            is_assignment = first.kind == "name" and self._tokens[self._next + 1].text == "="
            self._next += 2 * is_assignment
            before, count = self.syntax.results, len(self.syntax.terms)
            self.syntax.results = self._statement()
            if first.text in ("+", "-") and before and not self._uses(before[0], count):
                hint = "to go on from the line before, put brackets round the whole"
                raise self.syntax.error("this leaves the line before unused", first.position, hint)
            if not is_assignment:
                unused = first
            elif len(self.syntax.results) > 1:
                raise self.syntax.error("a name can stand for one value only", first.position)
            else:
                self.syntax.intermediates[as_keyword(first.text)] = self.syntax.results[0]
        if not self.syntax.results:
            raise self.syntax.error("the formula is empty", Position())

    def _uses(self, index: int, since: int) -> bool:
        return any(isinstance(t, Call) and index in t.operands for t in self.syntax.terms[since:])

    def _take(self) -> _Token:
        token = self._tokens[self._next]
        self._next += token.kind != "end"
        return token

    def _statement(self) -> list[int]:
        self._operands = []
        while True:
            self._operand()
            token = self._take()
            while token.text == ")" or (token.text == "\n" and self._open):
                if token.text == ")":
                    self._close(token)
                token = self._take()
            if token.text in _INFIX and token.kind == "symbol":
                self._infix(token)
                continue
            if token.text not in (",", "\n", ";", ""):
                is_value = token.kind in ("name", "number") or token.text == "("
                hint = "to multiply, write *" if is_value else _INSTEAD.get(token.text, "")
                raise self.syntax.error(f"unexpected `{token.text}`", token.position, hint)
            self._reduce(1)
            if token.text != ",":
                break
            if self._pending and not self._pending[-1].function:
                raise self.syntax.error("unexpected `,`", token.position)
            if self._pending:
                self._pending[-1].count += 1
        if self._pending:
            raise self.syntax.error(
                "this bracket is never closed", self._pending[-1].token.position
            )
        return self._operands

    def _operand(self) -> None:
        """Reads prefixes and opening brackets, and then a number or a name."""
        while True:
            token = self._take()
            if token.kind == "symbol" and token.text in _PREFIX:
                self._pending.append(_Pending(token, *_PREFIX[token.text], count=1))
            elif token.text == "(" or (
                token.kind == "name" and self._tokens[self._next].text == "("
            ):
                function = self._function(token) if token.kind == "name" else ""
                self._next += bool(function)
                self._pending.append(_Pending(token, function, 0, count=1))
                self._open += 1
            elif token.text != "\n":
                break
        if token.kind == "number" or (
            token.text in _CONSTANTS and token.text not in self.syntax.intermediates
        ):
            self._operands.append(self.syntax.add(Literal(self._number(token), token.position)))
        elif token.kind == "name":
            self._operands.append(self.syntax.name(token.text, token.position))
        else:
            found = f"`{token.text}`" if token.text else "the end"
            message = f"expected a number, a name or a bracket, but found {found}"
            raise self.syntax.error(message, token.position, _INSTEAD.get(token.text, ""))

    def _number(self, token: _Token) -> Number:
        if token.text in _CONSTANTS:
            return _CONSTANTS[token.text]
        if token.text.endswith("j"):
            return complex(token.text)
        is_whole = token.text.replace("_", "").isdigit() and len(token.text) < 400
        return int(token.text) if is_whole else float(token.text)

    def _function(self, token: _Token) -> str:
        name = ALIASES.get(token.text, token.text)
        if name in FUNCTIONS:
            return name
        near = difflib.get_close_matches(token.text.lower(), [*FUNCTIONS, *ALIASES], 1)
        is_known = token.text in self.syntax.variables or token.text in self.syntax.intermediates
        hint = f"did you mean {near[0]}?" if near and not is_known else "to multiply, write *"
        if token.text in _REDUCTIONS and not is_known:
            hint = "a formula works element by element; reduce its result, or use mlirjit.jit"
        raise self.syntax.error(f"there is no function `{token.text}`", token.position, hint)

    def _infix(self, token: _Token) -> None:
        function, precedence = _INFIX[token.text]
        self._reduce(precedence + (precedence in (_COMPARING, _POWER)))
        continues = bool(self._pending) and precedence == _COMPARING == self._pending[-1].precedence
        if continues:
            shared = self._operands[-1]
            self._reduce(_COMPARING)
            self._operands.append(shared)
        self._pending.append(_Pending(token, function, precedence, 2, continues))

    def _apply(self, function: str, count: int, token: _Token) -> None:
        operands = self._operands[-count:]
        is_operator = token.kind == "symbol"
        self._operands[-count:] = [
            self.syntax.call(function, operands, token.position, is_operator)
        ]

    def _reduce(self, precedence: int) -> None:
        while self._pending and self._pending[-1].precedence >= precedence:
            waiting = self._pending.pop()
            self._apply(waiting.function, waiting.count, waiting.token)
            if waiting.continues:
                self._apply("logical_and", 2, waiting.token)

    def _close(self, token: _Token) -> None:
        self._reduce(1)
        if not self._pending:
            raise self.syntax.error("this bracket was never opened", token.position)
        bracket = self._pending.pop()
        self._open -= 1
        if not bracket.function:
            return
        arity, is_variadic = FUNCTIONS[bracket.function].arity, bracket.function in _VARIADIC
        if bracket.count < arity or (bracket.count > arity and not is_variadic):
            takes = f"{arity}{' or more' * is_variadic} argument{'s' * (arity > 1)}"
            message = f"{bracket.token.text}() takes {takes}, got {bracket.count}"
            raise self.syntax.error(message, bracket.token.position)
        for _ in range(bracket.count - arity + 1):
            self._apply(bracket.function, arity, bracket.token)


def parse(text: str) -> Syntax:
    parser = _Parser(text.replace("\r\n", "\n").replace("\r", "\n"))
    parser.parse()
    return parser.syntax
