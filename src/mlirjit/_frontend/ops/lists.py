"""Lists that a library function makes, whose length is known only when the program runs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import PYTHON_TYPES
from mlirjit._frontend.ops.elementwise import converted
from mlirjit._frontend.ops.indexing import Subscript
from mlirjit._frontend.values.arrays import Array, View, allocate
from mlirjit._frontend.values.control import repeat
from mlirjit._frontend.values.model import Dynamic, describe
from mlirjit._frontend.values.numbers import Scalar, from_value, require
from mlirjit._frontend.values.python_numbers import truncated
from mlirjit._frontend.values.trees import leaves_of, outline_of, shaped_like
from mlirjit._frontend.values.tuples import NO_LISTS
from mlirjit._frontend.values.values import Sequential, as_integer


class ReadOnlyList(Dynamic):
    """A subclass has `iterate`."""

    def describe(self) -> str:
        return "a list"

    def python_type(self) -> type:
        return list

    def truth(self, builder: Builder) -> Scalar:
        return self.length(builder) > 0  # type: ignore[no-any-return]

    def get_item(self, builder: Builder, key: Any) -> Any:
        items, index = self.iterate(builder), as_integer(key, "an index")
        is_inside = (index >= -items.count) & (index < items.count)
        require(is_inside, IndexError, "list index out of range")
        return items.item(
            (index < 0).select(index + items.count, index).within(0, items.count.high)
        )

    def operate(self, builder: Builder, name: str, operands: Sequence[Any]) -> Any:
        if any(isinstance(x, Array) for x in operands):
            return NotImplemented
        raise Refusal("this operator cannot take this list", "convert it with np.array()")

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        raise Refusal(NO_LISTS, "convert it with np.array()")


@dataclass(eq=False)
class Columns(ReadOnlyList):
    """Numbers, or tuples of them, with an array for each number of an item."""

    # An item, with whether each number is Python's in its place.
    like: Any
    columns: Sequence[Any]

    @staticmethod
    def of(builder: Builder, items: Sequential) -> Columns:
        with builder.inside(builder.new_block()):
            sample = items.item(Scalar(builder, int, builder.fresh()).within(0, items.count.high))
        leaves = leaves_of(sample)
        if wrong := [x for x in leaves if not isinstance(x, Scalar)]:
            raise Refusal(f"this list cannot hold {describe(wrong[0])}", "use numbers or tuples")
        columns = [allocate(builder, x.dtype, [items.count], keeps_units=True) for x in leaves]

        def store(i: Scalar, carried: Sequence[Scalar]) -> Sequence[Scalar]:
            for column, value in zip(columns, leaves_of(items.item(i)), strict=True):
                with builder.initializing():
                    column.store([i], value.to(column.dtype))
            return ()

        repeat(items.count, (), store)
        return Columns(shaped_like(sample, [x.is_python for x in leaves]), columns)

    def parts(self) -> Sequence[Any]:
        return self.columns

    def with_parts(self, parts: Sequence[Any]) -> Columns:
        return Columns(self.like, parts)

    def form(self) -> Hashable:
        return outline_of(self.like), *leaves_of(self.like)

    def iterate(self, builder: Builder) -> Sequential:
        def element(column: Array, is_python: bool, i: Scalar) -> Scalar:
            value = from_value(builder, column.stored().load([i]))
            if not is_python:
                return value
            kind = value.dtype.kind
            return truncated(value) if kind in "iu" else value.converted(PYTHON_TYPES[kind])

        def item(i: Scalar) -> Any:
            pairs = zip(self.columns, leaves_of(self.like), strict=True)
            return shaped_like(self.like, [element(*pair, i) for pair in pairs])

        return Sequential(self.columns[0].shape[0], item)

    def get_item(self, builder: Builder, key: Any) -> Any:
        if not isinstance(key, slice):
            return super().get_item(builder, key)
        return self.with_parts([Subscript(column, key).get() for column in self.columns])

    def as_array(self, builder: Builder) -> Any:
        first = self.columns[0]
        return converted(first, first.dtype) if isinstance(self.like, bool) else None

    def handed_over(self) -> tuple[str, Sequence[Any]]:
        lists = [
            Handed("python list" if is_python else "numpy list", [column])
            for column, is_python in zip(self.columns, leaves_of(self.like), strict=True)
        ]
        return "zipped", [shaped_like(self.like, lists)]


@dataclass(eq=False)
class Handed(Dynamic):
    """A template's kind, with the values for its parts."""

    kind: str
    values: Sequence[Any]

    def handed_over(self) -> tuple[str, Sequence[Any]]:
        return self.kind, self.values


@dataclass(eq=False)
class Pieces(ReadOnlyList):
    """The views that `np.split` cuts an array into. `bounds` has a start and a size for each."""

    array: Any
    axis: Scalar
    bounds: Any

    def parts(self) -> Sequence[Any]:
        return self.array, self.axis, self.bounds

    def with_parts(self, parts: Sequence[Any]) -> Pieces:
        return Pieces(*parts)

    def iterate(self, builder: Builder) -> Sequential:
        view, bounds, axis = self.array.stored(), self.bounds.stored(), self.axis.constant

        def item(i: Scalar) -> View:
            start, size = (
                from_value(builder, bounds.load([i, i - i + k]))
                .converted(int)
                .within(0, view.shape[axis].high)
                for k in (0, 1)
            )
            shape = (*view.shape[:axis], size, *view.shape[axis + 1 :])
            box = {axis: (start, size, i - i + 1)}
            return view.seen_as(shape, view.strides, start * view.strides[axis], box)  # type: ignore[no-any-return]

        return Sequential(bounds.shape[0], item)

    def handed_over(self) -> tuple[str, Sequence[Any]]:
        return "pieces", self.parts()
