"""Going through an array's elements or indices, whatever its rank."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.creation import as_shape
from mlirjit._frontend.library.shapes import flat, in_memory_order
from mlirjit._frontend.ops.elementwise import as_array, broadcast, converted, copy_of
from mlirjit._frontend.ops.indexing import Subscript, checked_index, stretched
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values.arrays import Array, View
from mlirjit._frontend.values.coercions import as_integer
from mlirjit._frontend.values.control import Scalars, repeat
from mlirjit._frontend.values.linalg import assign
from mlirjit._frontend.values.model import Dynamic
from mlirjit._frontend.values.numbers import Scalar, from_value, size_of
from mlirjit._frontend.values.python_numbers import operate
from mlirjit._frontend.values.read_only import read_only, require_writable
from mlirjit._frontend.values.values import Grid, Iterator, Sequential, unravelled


@implements(np.ndindex)
def _ndindex(builder: Builder, *shape: Any) -> Grid:
    sizes = as_shape(shape[0] if len(shape) == 1 else shape, is_stored=False)
    return Grid(sizes, size_of(builder, sizes), lambda *at: at)


@implements(np.ndenumerate)
def _ndenumerate(builder: Builder, arr: Any) -> Grid:
    view = as_array(builder, arr).stored()
    return Grid(view.shape, view.size, lambda *at: (at, from_value(builder, view.load(at))))


@implements(np.nditer)
def _nditer(
    builder: Builder, op: Any, flags: Any = None, op_flags: Any = None, *, order: Any = "K"
) -> Grid:
    if any(flag != "zerosize_ok" for flag in flags or ()) or order not in ("C", "F", "K"):
        raise Refusal("nditer() takes no flags here", "use np.ndindex() or np.ndenumerate()")
    views = [as_array(builder, x).stored() for x in (op if isinstance(op, tuple | list) else [op])]
    each = op_flags if op_flags and not isinstance(op_flags[0], str) else [op_flags] * len(views)
    shape = broadcast(*(view.shape for view in views))
    is_reversed = order == "F" or (order == "K" and {x.order for x in views if x.order} == {"F"})
    if order == "K":
        for view in views:
            in_memory_order(view)
    for i, own in enumerate(each):
        view = stretched(views[i], shape)
        view = view if {"readwrite", "writeonly"} & set(own or ()) else read_only(view)
        views[i] = view.with_axes(range(view.ndim)[:: -1 if is_reversed else 1])

    def item(*at: Scalar) -> Any:
        cells = tuple(view.part_at(at) for view in views)
        return cells if len(cells) > 1 else cells[0]

    return Grid(views[0].shape, views[0].size, item)


@dataclass(eq=False)
class Flat(Iterator, Dynamic):
    """`array.flat`. It keeps no position, so it can be gone through only once."""

    view: Any

    def __post_init__(self) -> None:
        self.loop_depth = self.view.builder.loop_depth

    def describe(self) -> str:
        return "a flat iterator"

    def python_type(self) -> type:
        return np.flatiter

    @property
    def _line(self) -> View | None:
        """The same elements as a vector, if one stride goes through them."""
        is_line = self.view.is_dense or sum(size.constant != 1 for size in self.view.shape) < 2
        return flat(self.view).stored() if is_line else None

    def as_array(self, builder: Builder) -> Array:
        return flat(self.view)

    def iterate(self, builder: Builder) -> Sequential:
        view = self._line or self.view
        return Grid(view.shape, view.size, lambda *at: from_value(builder, view.load(at)))

    def _place(self, key: Any) -> tuple[Scalar, ...]:
        index = checked_index(as_integer(key, "an index"), self.view.size, 0)
        return tuple(unravelled(index, self.view.shape))

    def get_item(self, builder: Builder, key: Any) -> Any:
        if isinstance(key, Scalar) and not self._line:
            return Subscript(self.view, self._place(key)).get()
        found = Subscript(flat(self.view), key).get()
        return copy_of(found) if isinstance(found, View) else found

    def set_item(self, builder: Builder, key: Any, value: Any) -> None:
        if isinstance(key, Scalar) and not self._line:
            return Subscript(self.view, self._place(key)).set(value)
        require_writable(self.view)
        line = self._line or flat(self.view).stored()
        if not isinstance(value, Scalar | None) and not isinstance(key, Scalar):
            value = _repeated(builder, value, Subscript(line, key).get())
        Subscript(line, key).set(value)
        if not self._line:
            assign(self.view, line.seen_as(self.view.shape))


def _repeated(builder: Builder, value: Any, like: Array) -> Array:
    """A flat iterator repeats the values that it is given, and does not broadcast them."""
    values = converted(flat(as_array(builder, value)), like.dtype).stored()
    # With no values, the elements stay as they are.
    result = copy_of(like).stored()
    line, count = result.seen_as([result.size]), values.size

    def store(i: Scalar, carried: Scalars) -> Scalars:
        line.store([i], values.load([operate("remainder", i, count.max(1))]))
        return ()

    repeat((count > 0).select(line.size, 0), (), store)
    return result


implements(attribute="flat")(lambda builder, a: Flat(as_array(builder, a).stored()))
