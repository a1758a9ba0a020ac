"""Reading a SymPy expression."""

from __future__ import annotations

import functools
from typing import Any

from mlirjit._formula.syntax import Literal, Position, Syntax
from mlirjit._frontend.ir.scalars import Number
from mlirjit._frontend.ir.ufunc_table import ALIASES, ARITHMETIC, FUNCTIONS

_NOWHERE = Position()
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


def _is_reciprocal(node: Any) -> bool:
    return bool(getattr(node, "is_Pow", False) and node.exp.is_number and node.exp.is_negative)


def _factors(node: Any) -> list[Any]:
    return list(node.args) if node.is_Mul else [node]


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
        if getattr(node, "is_number", False):
            return []
        if node.is_Add:
            return [-term if term.could_extract_minus_sign() else term for term in node.args]
        if node.is_Mul or _is_reciprocal(node):
            return [factor.base if _is_reciprocal(factor) else factor for factor in _factors(node)]
        return list(node.args)

    def _literal(self, value: Number) -> int:
        return self.syntax.add(Literal(value, _NOWHERE))

    def _call(self, function: str, *operands: int) -> int:
        is_operator = function in ARITHMETIC
        return self.syntax.call(function, list(operands), _NOWHERE, is_operator)

    def _term(self, node: Any) -> int:
        kind = type(node).__name__
        if node.is_Symbol:
            if node.name in self.syntax.variables:
                raise self.syntax.error(f"two different symbols are named {node.name}", _NOWHERE)
            return self.syntax.name(node.name, _NOWHERE)
        if kind in ("BooleanTrue", "BooleanFalse"):
            return self._literal(bool(node))
        if getattr(node, "is_number", False):
            value = int(node) if node.is_Integer else complex(node)
            return self._literal(value if value.imag else value.real)
        operands = [self._known[part] for part in self._parts(node)]
        if node.is_Add:
            return self._sum(node, operands)
        if node.is_Mul or _is_reciprocal(node):
            return self._product(node, operands)
        if node.is_Pow:
            return self._call("power", *operands)
        if kind == "Piecewise":
            result = self._literal(float("nan"))
            for value, condition in reversed(list(zip(operands[::2], operands[1::2], strict=True))):
                is_otherwise = self.syntax.terms[condition] == Literal(True, _NOWHERE)
                result = value if is_otherwise else self._call("where", condition, value, result)
            return result
        name = _RENAMED.get(kind, kind.lower())
        name = ALIASES.get(name, name)
        # The user's own Function("sin") is not SymPy's.
        if name not in FUNCTIONS or not (type(node).__module__ or "").startswith("sympy"):
            raise self.syntax.error(f"a formula cannot compute {kind}, in {node}", _NOWHERE)
        if FUNCTIONS[name].arity == 2:
            return functools.reduce(functools.partial(self._call, name), operands)
        if FUNCTIONS[name].arity != len(operands):
            raise self.syntax.error(f"a formula cannot compute {node}", _NOWHERE)
        return self._call(name, *operands)

    def _sum(self, node: Any, operands: list[int]) -> int:
        """SymPy writes a difference as a sum with a factor of -1, which no unsigned type holds."""
        signs = [term.could_extract_minus_sign() for term in node.args]
        (starts_negative, total), *rest = sorted(
            zip(signs, operands, strict=True), key=lambda pair: pair[0]
        )
        total = self._call("negative", total) if starts_negative else total
        for is_negative, operand in rest:
            total = self._call("subtract" if is_negative else "add", total, operand)
        return total

    def _product(self, node: Any, operands: list[int]) -> int:
        """It writes a quotient as a product with negative powers, which would round twice."""
        above, below = [], []
        for factor, operand in zip(_factors(node), operands, strict=True):
            if factor.is_Rational:
                above += [self._literal(int(factor.p))] * (factor.p != 1)
                below += [self._literal(int(factor.q))] * (factor.q != 1)
            elif not _is_reciprocal(factor):
                above.append(operand)
            elif factor.exp == -1:
                below.append(operand)
            else:
                below.append(self._call("power", operand, self._literal(-float(factor.exp))))
        result = functools.reduce(
            functools.partial(self._call, "multiply"), above or [self._literal(1)]
        )
        return functools.reduce(functools.partial(self._call, "divide"), below, result)


def from_sympy(expressions: list[Any]) -> Syntax:
    reader = _Reader()
    reader.syntax.results = list(map(reader.read, expressions))
    return reader.syntax
