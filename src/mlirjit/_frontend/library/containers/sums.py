"""`sum` of a generator or of rows. With no items it gives its start, which may be a number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.facts import SUMS_ARE_ARRAYS
from mlirjit._frontend.ops.elementwise import operate, write_out
from mlirjit._frontend.ops.iteration import as_sequential, present
from mlirjit._frontend.ops.registry import STREAMED, Overload, intrinsic
from mlirjit._frontend.values.arrays import Array, ArrayPattern
from mlirjit._frontend.values.merging import choose, join, unifies
from mlirjit._frontend.values.model import Dynamic, describe
from mlirjit._frontend.values.numbers import Scalar, require
from mlirjit._frontend.values.values import Maybe, Missing


@dataclass(eq=False)
class NumberOrArray(Dynamic):
    """Arithmetic takes either. Any other use needs the array."""

    array: Any
    number: Any

    def describe(self) -> str:
        return describe(self.array.value)

    def parts(self) -> Sequence[Any]:
        return self.array, self.number

    def with_parts(self, parts: Sequence[Any]) -> NumberOrArray:
        return NumberOrArray(*parts)

    def parts_of(self, builder: Builder, value: Any) -> Sequence[Any]:
        return _as_either(builder, value).parts()

    def as_array(self, builder: Builder) -> Any:
        return present(self.array, TypeError, "this sum had no items, so it is not an array")

    def iterate(self, builder: Builder) -> Any:
        return as_sequential(builder, self.as_array(builder))

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        def given(own: Any) -> Any:
            return operate(builder, name, *(own if x is self else x for x in operands))

        def for_number() -> Any:
            result = given(self.number)
            return _as_either(builder, result) if isinstance(result, Scalar) else result

        return choose(self.array.is_there, lambda: given(self.array.value), for_number)

    def update(self, builder: Builder, name: str, operand: Any) -> Any:
        def in_place() -> Any:
            array = self.array.value
            return write_out(builder, array, operate(builder, name, array, operand))

        def for_number() -> Any:
            return _as_either(builder, operate(builder, name, self.number, operand))

        return choose(self.array.is_there, in_place, for_number)

    def handed_over(self) -> tuple[str, Sequence[Any]]:
        return "either", [self.array.is_there, self.array, self.number]


def _as_either(builder: Builder, value: Any) -> NumberOrArray:
    if isinstance(value, NumberOrArray):
        return value
    if isinstance(value, Scalar):
        return NumberOrArray(Maybe.of(builder, None, None), value)
    return NumberOrArray(Maybe.of(builder, value, None), Missing.NOTHING)


@unifies
def _unify(builder: Builder, a: Any, b: Any) -> Any:
    if isinstance(a, NumberOrArray) == isinstance(b, NumberOrArray):
        return None
    is_either = isinstance(b if isinstance(a, NumberOrArray) else a, Scalar | Array | ArrayPattern)
    return join(builder, _as_either(builder, a), _as_either(builder, b)) if is_either else None


def total_or_start(has_items: Scalar, total: Array, start: Scalar | Array) -> Any:
    """The sum of an array's rows. `total` is right only if there are some."""
    if has_items.constant is not None:
        return total if has_items.constant else start
    if isinstance(start, Scalar) and not start.builder.facts.knows(SUMS_ARE_ARRAYS):
        return NumberOrArray(Maybe(has_items, total, None), start)
    if isinstance(start, Array) and (start.dtype, start.ndim) == (total.dtype, total.ndim):
        return choose(has_items, lambda: total, lambda: start)
    require(has_items, TypeError, "this sum has no items, and its start has another dtype or rank")
    return total


@intrinsic
def _either(builder: Builder, totals: Any) -> Any:
    array, number = totals
    if not isinstance(array, Maybe):
        return number if array is None else array
    return number if array.value is Missing.NOTHING else NumberOrArray(array, number)


def _sum(iterable: Any, /, start: Any = 0) -> Any:
    total, of_arrays = start, None
    for item in iterable:
        if isinstance(item, np.ndarray) and not isinstance(start, np.ndarray):
            of_arrays = start + item if of_arrays is None else of_arrays + item
        else:
            total = total + item
    return _either((of_arrays, total))


STREAMED[id(sum)] = Overload(_sum, checks=True), True
