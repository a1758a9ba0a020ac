"""Floats whose operators emit ops, so that a formula can be written as it reads."""

from __future__ import annotations

import functools
from collections.abc import Callable

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.scalars import BOOL, Value

Polynomial = tuple[float, tuple[float, ...]]


class Traced:
    """A float, or the bool that a comparison gives. A Python number takes the other's dtype."""

    def __init__(self, builder: Builder, value: Value) -> None:
        self.builder, self.value = builder, value

    def lifted(self, other: Traced | float) -> Traced:
        if isinstance(other, Traced):
            return other
        return Traced(self.builder, self.builder.constant(other, self.value.dtype))

    def op(self, name: str, *others: Traced | float) -> Traced:
        operands = [self.value, *(self.lifted(other).value for other in others)]
        return Traced(self.builder, self.builder.op(name, *operands))

    def compare(self, relation: str, other: Traced | float) -> Traced:
        compared = self.builder.compare(relation, self.value, self.lifted(other).value)
        return Traced(self.builder, compared)

    def __add__(self, other: Traced | float) -> Traced:
        return self.op("arith.addf", other)

    def __sub__(self, other: Traced | float) -> Traced:
        return self.op("arith.subf", other)

    def __rsub__(self, other: float) -> Traced:
        return self.lifted(other) - self

    def __mul__(self, other: Traced | float) -> Traced:
        return self.op("arith.mulf", other)

    def __truediv__(self, other: Traced | float) -> Traced:
        return self.op("arith.divf", other)

    def __rtruediv__(self, other: float) -> Traced:
        return self.lifted(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Traced:
        return self.op("arith.negf")

    def __abs__(self) -> Traced:
        return self.op("math.absf")

    def __lt__(self, other: Traced | float) -> Traced:
        return self.compare("lt", other)

    def __le__(self, other: Traced | float) -> Traced:
        return self.compare("le", other)

    def __gt__(self, other: Traced | float) -> Traced:
        return self.compare("gt", other)

    def __ge__(self, other: Traced | float) -> Traced:
        return self.compare("ge", other)

    def equals(self, other: Traced | float) -> Traced:
        return self.compare("eq", other)

    def is_nan(self) -> Traced:
        return self.compare("ne", self)

    def __and__(self, other: Traced) -> Traced:
        return self.op("arith.andi", other)

    def __or__(self, other: Traced) -> Traced:
        return self.op("arith.ori", other)

    def __invert__(self) -> Traced:
        return self.op("arith.xori", Traced(self.builder, self.builder.constant(True, BOOL)))


def where(condition: Traced, a: Traced | float, b: Traced | float) -> Traced:
    """At least one side is Traced. Both are computed, so that the loop around stays on vectors."""
    like = a if isinstance(a, Traced) else b
    assert isinstance(like, Traced)
    chosen = like.builder.select(condition.value, like.lifted(a).value, like.lifted(b).value)
    return Traced(like.builder, chosen)


def horner(x: Traced, terms: tuple[Traced | float, ...]) -> Traced:
    """The terms start with the highest. The odd and the even ones do not wait for each other."""
    square = x * x

    def half(some: tuple[Traced | float, ...]) -> Traced:
        return functools.reduce(
            lambda total, term: total * square + term, some[1:], x.lifted(some[0])
        )

    return half(terms[len(terms) % 2 :: 2]) * x + half(terms[1 - len(terms) % 2 :: 2])


def fitted(x: Traced, polynomial: Polynomial) -> Traced:
    middle, terms = polynomial
    return horner(x - middle if middle else x, terms)


def traced(function: Callable[..., Traced]) -> Callable[..., Value]:
    """As a rule of the table of ufuncs. No option may reorder its arithmetic."""

    def rule(builder: Builder, *operands: Value) -> Value:
        with builder.overriding(fastmath=False):
            return function(*(Traced(builder, x) for x in operands)).value

    return rule
