"""Tuples, lists that are never changed, and slices. Each is Python's own, with values inside."""

from __future__ import annotations

import hashlib
import types
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import COMPARISONS
from mlirjit._frontend.values.arrays import Array, constant_array
from mlirjit._frontend.values.coercions import as_constant, as_integer
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import Dynamic, adapts, describe, model_of
from mlirjit._frontend.values.numbers import (
    HIGHEST,
    LOWEST,
    Scalar,
    number,
    sequence_index,
)
from mlirjit._frontend.values.promotion import EXACT_IN_FLOAT
from mlirjit._frontend.values.values import FixedList, Iterator, Method, Sequential, rebuilt

_LONGEST_REPEATED = 1024
# Overloads that only read a tuple or a list. library/containers/lists.py fills it in.
TUPLE_METHODS: dict[str, Any] = {}
# From this length on, constants are looked up in memory, and not found by branches.
_SHORTEST_TABLE = 9


def _table_type(items: Sequence[Any]) -> Scalar | None:
    """A hole for any one of the items, if they are constants that one array holds exactly."""
    if not all(isinstance(x, Scalar) and x.constant is not None and not x.narrow for x in items):
        return None
    builder, types = items[0].builder, {(x.is_python, x.dtype, x.enum) for x in items}
    if types == {(True, np.dtype(int), None), (True, np.dtype(float), None)}:
        are_exact = all(x.type is float or abs(x.constant) <= EXACT_IN_FLOAT for x in items)
        return Scalar(builder, float) if are_exact else None
    if len(types) > 1:
        return None
    hole: Scalar = items[0].renamed()
    hole.enum = items[0].enum
    if hole.dtype.kind not in "iu":
        return hole
    low, high = min(x.low for x in items), max(x.high for x in items)
    return None if hole.type is int and (low < LOWEST or high > HIGHEST) else hole.within(low, high)


def _looked_up(items: Sequence[Any], index: Scalar) -> Any:
    """The item at an index that is in bounds, or None if the items make no table."""
    first, builder = items[0], index.builder
    if isinstance(first, tuple | list):
        if not all(type(x) is type(first) and len(x) == len(first) for x in items):
            return None
        columns = [_looked_up(column, index) for column in zip(*items, strict=True)]
        return None if any(column is None for column in columns) else rebuilt(first, columns)
    if (item := _table_type(items)) is None:
        return None
    data = np.array([x.constant for x in items], item.dtype)
    digest = hashlib.sha256(data.dtype.str.encode() + data.tobytes()).hexdigest()[:32]
    item.name = constant_array(builder, f"table.{digest}", data, frozenset()).load([index]).name
    return item


def _chosen(items: Sequence[Any], index: Scalar, low: int, high: int) -> Any:
    if high - low == 1:
        return items[low]
    middle = (low + high) // 2
    return choose(
        index < middle,
        lambda: _chosen(items, index, low, middle),
        lambda: _chosen(items, index, middle, high),
    )


@adapts(tuple, list)
@dataclass(eq=False)
class Tuple(Dynamic):
    items: Any

    def describe(self) -> str:
        if isinstance(self.items, Iterator):
            return "an iterator"
        return f"a {self._kind.__name__} of {len(self.items)}"

    @property
    def _kind(self) -> type:
        return list if isinstance(self.items, list) else type(self.items)

    def python_type(self) -> type | None:
        return types.GeneratorType if isinstance(self.items, Iterator) else self._kind

    def fixed_items(self, builder: Builder) -> Any:
        return self.items

    def as_dynamic(self, builder: Builder) -> Any:
        if isinstance(self.items, list):
            builder.facts.demand(*getattr(self.items, "sites", ()))
        return self

    def identity(self, builder: Builder) -> None:
        self.as_dynamic(builder)

    def aligned(self, other: Tuple) -> Dynamic:
        if isinstance(self.items, FixedList) and isinstance(other.items, FixedList):
            return Tuple(FixedList(self.items, self.items.sites | other.items.sites))
        return self

    def parts(self) -> Any:
        return self.items

    def with_parts(self, parts: Sequence[Any]) -> Any:
        return rebuilt(self.items, list(parts))

    def form(self) -> Hashable:
        return self._kind

    def truth(self, builder: Builder) -> Scalar:
        return number(builder, isinstance(self.items, Iterator) or bool(self.items))

    def iterate(self, builder: Builder) -> Sequential:
        return Sequential(number(builder, len(self.items)), lambda i: self.get_item(builder, i))

    def get_item(self, builder: Builder, key: Any) -> Any:
        items, count = self.items, len(self.items)
        if isinstance(key, slice):
            bounds = (key.start, key.stop, key.step)
            if any(getattr(x, "constant", 0) is None for x in bounds):
                self.as_dynamic(builder)
            known = (x if x is None else as_constant(x, "a tuple's slice") for x in bounds)
            return _made(builder, items[slice(*known)])
        index, message = as_integer(key, "an index"), f"{self._kind.__name__} index out of range"
        if not count:
            builder.fail(IndexError, message)
        index = sequence_index(index, number(builder, count), message)
        if index.constant is not None:
            return items[index.constant]
        found = _looked_up(items, index) if count >= _SHORTEST_TABLE else None
        return _chosen(items, index, 0, count) if found is None else found

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        self.as_dynamic(builder)
        super().set_item(builder, key, value)

    def delete_item(self, builder: Builder, key: Any) -> None:
        self.as_dynamic(builder)
        super().delete_item(builder, key)

    def get_attribute(self, builder: Builder, name: str) -> Any:
        if name in getattr(self.items, "_fields", ()):
            return getattr(self.items, name)
        if name in TUPLE_METHODS and hasattr(self._kind, name):
            return Method(TUPLE_METHODS[name], self.items)
        if hasattr(list, name):
            self.as_dynamic(builder)
        return super().get_attribute(builder, name)

    def update(self, builder: Builder, name: str, operand: Any) -> Any:
        self.as_dynamic(builder)
        return NotImplemented

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        """Beside an array, it is taken for an array too."""
        if len(operands) != 2 or name in COMPARISONS or any(isinstance(x, Array) for x in operands):
            return NotImplemented
        a, b = operands
        other = b if a is self.items else a
        if name == "add" and isinstance(other, list if isinstance(self.items, list) else tuple):
            return _made(builder, a + b)
        if model_of(other).is_object:
            return NotImplemented
        if name != "multiply" or not isinstance(other, Scalar):
            raise Refusal(
                f"this operator cannot take {describe(a)} and {describe(b)}",
                "convert them with np.array()",
            )
        count = as_integer(other, "a number of copies")
        if isinstance(self.items, list) and (
            count.constant is None or count.high > _LONGEST_REPEATED
        ):
            return builder.host.call(builder, TUPLE_METHODS["*"], [self.items, count], {}, "*")
        if count.high > _LONGEST_REPEATED:
            raise Refusal("a tuple must have a short, fixed length", "use a list or an array")
        return _made(builder, self.items * as_constant(other, "a number of copies"))


def _made(builder: Builder, items: Any) -> Any:
    """Wraps the result of Python's own operator: a new list needs its allocation site."""
    return builder.host.new_list(builder, items) if isinstance(items, list) else items


@adapts(slice)
@dataclass(eq=False)
class Slice(Dynamic):
    bounds: slice

    def python_type(self) -> type:
        return slice

    def parts(self) -> Sequence[Any]:
        return self.bounds.start, self.bounds.stop, self.bounds.step

    def with_parts(self, parts: Sequence[Any]) -> slice:
        return slice(*parts)

    def truth(self, builder: Builder) -> Scalar:
        return number(builder, True)
