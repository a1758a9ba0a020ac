"""A formula before it has types: a list of terms, each of which refers to earlier ones."""

from __future__ import annotations

import functools
import unicodedata
from typing import NamedTuple

from mlirjit._errors import CompileError
from mlirjit._frontend.ir.scalars import Number
from mlirjit._frontend.ir.ufunc_table import ARITHMETIC

FILE = "<formula>"

_MOST_BITS = 4096


class Position(NamedTuple):
    line: int = 0
    column: int = 0


class Variable(NamedTuple):
    name: str
    position: Position


class Literal(NamedTuple):
    value: Number
    position: Position


class Call(NamedTuple):
    function: str
    operands: tuple[int, ...]
    position: Position
    # An operator leaves Python numbers as Python numbers; a function makes NumPy's of them.
    is_operator: bool


Term = Variable | Literal | Call


def as_keyword(name: str) -> str:
    """Python reads a micro sign in a keyword as a Greek letter."""
    return unicodedata.normalize("NFKC", name)


class Syntax:
    def __init__(self, text: str) -> None:
        self.text = text
        self.terms: list[Term] = []
        self.results: list[int] = []
        # Each is the index of a term. Variables are in the order of their first use.
        self.variables: dict[str, int] = {}
        self.intermediates: dict[str, int] = {}

    def add(self, term: Term) -> int:
        self.terms.append(term)
        return len(self.terms) - 1

    def name(self, name: str, position: Position) -> int:
        name = as_keyword(name)
        if name in self.intermediates:
            return self.intermediates[name]
        if name == "out":
            raise self.error("`out` names the output, so a variable needs another name", position)
        if name not in self.variables:
            self.variables[name] = self.add(Variable(name, position))
        return self.variables[name]

    def call(
        self, function: str, operands: list[int], position: Position, is_operator: bool
    ) -> int:
        terms = [self.terms[operand] for operand in operands]
        values = [term.value for term in terms if isinstance(term, Literal)]
        if not is_operator or function not in ARITHMETIC or len(values) < len(terms):
            return self.add(Call(function, tuple(operands), position, is_operator))
        try:
            if all(isinstance(value, int) for value in values):
                bits = [int(abs(value)).bit_length() for value in values]
                if function == "power" and abs(values[0]) > 1:
                    bits = [bits[0] * int(values[1].real)]
                if sum(bits) > _MOST_BITS:
                    raise OverflowError
            return self.add(Literal(ARITHMETIC[function](*values), position))
        except OverflowError:
            raise self.error("this number is too large", position) from None
        except (ZeroDivisionError, TypeError) as error:
            raise self.error(str(error), position) from None

    @functools.cached_property
    def needed_terms(self) -> list[int]:
        """Those that the results depend on, in order."""
        needed = set(self.results)
        for index in reversed(range(len(self.terms))):
            if index in needed and isinstance(term := self.terms[index], Call):
                needed.update(term.operands)
        return sorted(needed)

    def line(self, position: Position) -> str | None:
        return self.text.split("\n")[position.line - 1] if position.line else None

    def error(self, message: str, position: Position, hint: str = "") -> CompileError:
        line, column = position.line or None, position.column or None
        details = [f"hint: {hint}"] if hint else []
        return CompileError(message, FILE, line, column, self.line(position), details)
