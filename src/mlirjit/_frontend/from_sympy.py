"""Reading a SymPy expression."""

from __future__ import annotations

import functools
from typing import Any

from mlirjit._frontend.functions import ALIASES, FUNCTIONS
from mlirjit._frontend.syntax import Literal, Number, Position, Syntax

_NOWHERE = Position()
_OPERATORS = {"Add": "add", "Mul": "multiply"}
_RENAMED = {
    "And": "logical_and",
    "Or": "logical_or",
    "Not": "logical_not",
    "Xor": "logical_xor",
    "Equality": "equal",
    "Unequality": "not_equal",
    "StrictLessThan": "less",
    "LessThan": "less_equal",
    "StrictGreaterThan": "greater",
    "GreaterThan": "greater_equal",
    "ceiling": "ceil",
    "re": "real",
    "im": "imag",
}


class _Reader:
    def __init__(self) -> None:
        self.syntax = Syntax("")
        self._known: dict[Any, int] = {}

    def read(self, expression: Any) -> int:
        waiting = [expression]
        while waiting:
            node = waiting[-1]
            if missing := [part for part in self._parts(node) if part not in self._known]:
                waiting += reversed(missing)
            elif waiting.pop() not in self._known:
                self._known[node] = self._term(node)
        return self._known[expression]

    @staticmethod
    def _parts(node: Any) -> list[Any]:
        if type(node).__name__ == "Piecewise":
            return [part for piece in node.args for part in piece.args]
        return [] if getattr(node, "is_number", False) else list(node.args)

    def _literal(self, value: Number) -> int:
        return self.syntax.add(Literal(value, _NOWHERE))

    def _call(self, function: str, *operands: int) -> int:
        is_operator = function in ("add", "multiply", "divide", "power")
        return self.syntax.call(function, list(operands), _NOWHERE, is_operator)

    def _term(self, node: Any) -> int:
        kind = type(node).__name__
        if node.is_Symbol:
            return self.syntax.name(node.name, _NOWHERE)
        if kind in ("BooleanTrue", "BooleanFalse"):
            return self._literal(bool(node))
        if getattr(node, "is_number", False):
            value = int(node) if node.is_Integer else complex(node)
            return self._literal(value if value.imag else value.real)
        operands = [self._known[part] for part in self._parts(node)]
        if kind == "Pow":
            return self._power(*operands)
        if kind == "Piecewise":
            result = self._literal(float("nan"))
            for value, condition in reversed(list(zip(operands[::2], operands[1::2], strict=True))):
                is_otherwise = self.syntax.terms[condition] == Literal(True, _NOWHERE)
                result = value if is_otherwise else self._call("where", condition, value, result)
            return result
        name = (_OPERATORS | _RENAMED).get(kind, kind.lower())
        name = ALIASES.get(name, name)
        # The user's own Function("sin") is not SymPy's.
        if name not in FUNCTIONS or not (type(node).__module__ or "").startswith("sympy"):
            raise self.syntax.error(f"a formula cannot compute {kind}, in {node}", _NOWHERE)
        if FUNCTIONS[name].arity == 2:
            return functools.reduce(functools.partial(self._call, name), operands)
        if FUNCTIONS[name].arity != len(operands):
            raise self.syntax.error(f"a formula cannot compute {node}", _NOWHERE)
        return self._call(name, *operands)

    def _power(self, base: int, exponent: int) -> int:
        """SymPy writes a quotient as a negative power, which NumPy refuses for integers."""
        term = self.syntax.terms[exponent]
        if not isinstance(term, Literal) or isinstance(term.value, complex):
            return self._call("power", base, exponent)
        size = abs(term.value)
        if size == 0.5:
            base = self._call("sqrt", base)
        elif size != 1:
            base = self._call("power", base, self._literal(size))
        return self._call("divide", self._literal(1), base) if term.value < 0 else base


def from_sympy(expressions: list[Any]) -> Syntax:
    reader = _Reader()
    reader.syntax.results = list(map(reader.read, expressions))
    return reader.syntax
