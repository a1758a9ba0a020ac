"""An array's strides and flags, and views that set them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib import stride_tricks

from mlirjit._frontend.ir.bits import reinterpreted
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.creation import as_shape
from mlirjit._frontend.library.shapes import flat, new_shape, strides_in_place
from mlirjit._frontend.ops.elementwise import as_array, broadcast, converted, fitted
from mlirjit._frontend.ops.indexing import stretched
from mlirjit._frontend.ops.messages import raise_exception
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values.arrays import BYTE, Array, View
from mlirjit._frontend.values.buffers import as_buffer
from mlirjit._frontend.values.coercions import as_axis, as_constant, as_dtype, as_integer
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import Dynamic, model_of
from mlirjit._frontend.values.numbers import (
    LONGEST,
    Scalar,
    from_value,
    number,
    require,
    require_allocatable,
)
from mlirjit._frontend.values.orders import is_c_contiguous, memory_as, reversed_axes
from mlirjit._frontend.values.python_numbers import operate
from mlirjit._frontend.values.read_only import read_only

implements(attribute="nbytes")(lambda builder, a: as_array(builder, a).size * a.dtype.itemsize)


@implements(attribute="strides")
def _strides(builder: Builder, a: Any) -> Any:
    view = as_array(builder, a).stored()
    return tuple(stride * view.memory.dtype.itemsize for stride in view.strides)


@dataclass(eq=False)
class Flags(Dynamic):
    array: Any

    def describe(self) -> str:
        return "an array's flags"

    def parts(self) -> Sequence[Any]:
        return [self.array]

    def with_parts(self, parts: Sequence[Any]) -> Flags:
        return Flags(parts[0])

    def get_attribute(self, builder: Builder, name: str) -> Any:
        view = self.array.stored()
        if name in ("c_contiguous", "contiguous", "c"):
            return is_c_contiguous(view)
        if name in ("f_contiguous", "fortran", "f"):
            return is_c_contiguous(reversed_axes(view))
        if name in ("forc", "fnc"):
            is_c, is_f = (self.get_attribute(builder, order) for order in "cf")
            return is_c | is_f if name == "forc" else is_f & ~is_c
        raise Refusal(f"the flag {name} cannot be compiled", "test it outside")

    def get_item(self, builder: Builder, key: Any) -> Any:
        return self.get_attribute(builder, str(key).lower())


implements(attribute="flags")(lambda builder, a: Flags(as_array(builder, a)))
implements(np.isfortran)(lambda builder, a: Flags(a).get_attribute(builder, "fnc"))


def _divided(total: Scalar, size: int, message: str) -> Scalar:
    divisor = number(total.builder, size)
    require(operate("remainder", total, divisor).equals(0), ValueError, message)
    return operate("floor_divide", total, divisor)


def _in_elements(stride: Scalar, old: int, new: int) -> Scalar:
    if old % new == 0:
        return stride * (old // new)
    message = "this view's strides would be no multiples of its elements; take a .copy() first"
    return _divided(stride * old, new, message)


@implements(method="view")
def _view(builder: Builder, a: Any, dtype: Any = None) -> Any:
    dtype = a.dtype if dtype is None or dtype is np.ndarray else as_dtype(dtype)
    old, new = a.dtype.itemsize, dtype.itemsize
    if old != new and not getattr(a, "ndim", 0):
        raise Refusal("a single number can only be viewed as a dtype of its own size")
    if isinstance(a, Scalar) and not {a.dtype.kind, dtype.kind} & {"b", "c"}:
        return from_value(builder, reinterpreted(builder, a.value, dtype))
    view = as_array(builder, a).stored()
    if dtype == view.dtype:
        return view.seen_as(view.shape, view.strides) if isinstance(a, Array) else a
    whole, zero = view.memory.dtype.itemsize, number(builder, 0)
    strides: list[Scalar] | None
    if old == new:
        shape, strides = view.shape, [_in_elements(x, whole, new) for x in view.strides]
    else:
        last, is_unit = view.shape[-1], (view.strides[-1] * whole).equals(old)
        message = "To change to a dtype of a different size, the last axis must be contiguous"
        require(is_unit | last.equals(1) | view.size.equals(0), ValueError, message)
        message = "the dtype's size must divide the bytes of the array's last axis"
        shape = (*view.shape[:-1], _divided(last * old, new, message).within(0, LONGEST))
        outer = (_in_elements(x, whole, new) for x in view.strides[:-1])
        strides = None if view.is_dense and not view.part else [*outer, zero + 1]
    result = View(memory_as(view, dtype), zero, shape, strides)
    return result if isinstance(a, Array) else from_value(builder, result.load(()))


@implements(np.frombuffer)
def _frombuffer(
    builder: Builder, buffer: Any, dtype: Any = None, count: Any = None, offset: Any = None
) -> Array:
    view, dtype = as_array(builder, buffer).stored(), as_dtype(dtype, float)
    require(is_c_contiguous(view), ValueError, "the buffer is not contiguous")
    data = View(memory_as(view, BYTE), number(builder, 0), [view.size * view.dtype.itemsize])
    start = number(builder, 0) if offset is None else as_integer(offset, "offset")
    message = "offset must be non-negative and no greater than buffer length ({0})"
    require((start >= 0) & (start <= data.size), ValueError, message, data.size)
    wanted, left = (
        number(builder, -1) if count is None else as_integer(count, "count"),
        data.size - start,
    )
    fitting = left.max(0) // dtype.itemsize
    is_whole = (fitting * dtype.itemsize).equals(left)
    require((wanted >= 0) | is_whole, ValueError, "buffer size must be a multiple of element size")
    require(wanted <= fitting, ValueError, "buffer is smaller than requested size")
    size = (wanted < 0).select(fitting, wanted).within(0, LONGEST)
    return View(memory_as(data.seen_as([left], None, start), dtype), start - start, [size])


@implements(method="tobytes")
def _tobytes(builder: Builder, a: Any, order: Any = "C") -> Array:
    if order not in ("C", "F"):
        raise Refusal('order must be "C" or "F"')
    view = as_array(builder, a).stored()
    copy = flat(converted(reversed_axes(view) if order == "F" else view, view.dtype)).stored()
    data = View(memory_as(copy, BYTE), number(builder, 0), [copy.size * copy.dtype.itemsize])
    return as_buffer(data, "bytes")


@implements(np.broadcast_shapes)
def _broadcast_shapes(builder: Builder, *args: Any) -> Any:
    return broadcast(*map(as_shape, args))


@implements(np.broadcast_to)
def _broadcast_to(builder: Builder, array: Any, shape: Any) -> Array:
    view, sizes = as_array(builder, array).stored(), as_shape(shape, is_stored=False)
    if view.ndim > len(sizes):
        raise Refusal(f"an array of {view.ndim} dimensions cannot be broadcast to {len(sizes)}")
    fitted(view, sizes)
    return read_only(stretched(view, sizes))


@implements(np.broadcast_arrays)
def _broadcast_arrays(builder: Builder, *args: Any) -> Any:
    views = [as_array(builder, value).stored() for value in args]
    shape = broadcast(*(view.shape for view in views))
    require_allocatable(shape, is_stored=False)
    return tuple(read_only(stretched(view, shape)) for view in views)


def _overlapping(
    view: View, shape: Sequence[Scalar], strides: Sequence[Scalar], writeable: Any
) -> View:
    """The optimiser takes the elements of an array that is written for distinct ones."""
    result = view.seen_as(shape, strides)
    if writeable is not None and as_constant(writeable, "writeable"):
        raise Refusal(
            "a view whose elements may overlap cannot be written", "write to the array itself"
        )
    return read_only(result)


@implements(stride_tricks.sliding_window_view)
def _sliding_window_view(
    builder: Builder, x: Any, window_shape: Any, axis: Any = None, *, writeable: Any = None
) -> Array:
    view = as_array(builder, x).stored()
    given = window_shape if isinstance(window_shape, tuple | list) else [window_shape]
    listed = (
        range(view.ndim) if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    )
    axes = [as_axis(own, view.ndim) for own in listed]
    if len(axes) != len(given):
        raise Refusal(f"there are {len(given)} sizes of window, for {len(axes)} axes")
    shape, strides = list(view.shape), list(view.strides)
    for own, size in zip(axes, (as_integer(size, "a size") for size in given), strict=True):
        require(size >= 0, ValueError, "`window_shape` cannot contain negative values")
        require(
            size <= shape[own], ValueError, "window shape cannot be larger than input array shape"
        )
        shape[own] = (shape[own] - size + 1).within(1, LONGEST)
        shape.append(size.within(0, LONGEST))
        strides.append(view.strides[own])
    return _overlapping(view, shape, strides, writeable)


@implements(stride_tricks.as_strided)
def _as_strided(
    builder: Builder, x: Any, shape: Any = None, strides: Any = None, *, writeable: Any = None
) -> Array:
    view = as_array(builder, x).stored()
    sizes = view.shape if shape is None else as_shape(shape, is_stored=False)
    steps = view.strides if shape is None else None
    if strides is not None:
        unit = view.memory.dtype.itemsize
        steps = tuple(_in_elements(as_integer(x, "a stride"), 1, unit) for x in strides)
    if steps is not None and len(steps) != len(sizes):
        raise Refusal("shape and strides must have the same length")
    return _overlapping(view, sizes, steps, writeable)  # type: ignore[arg-type]


def arrays_in(value: Any) -> Iterator[Array]:
    if isinstance(value, Array):
        yield value
    for part in model_of(value).parts() or ():
        yield from arrays_in(part)


def may_be_same(a: Array, b: Array) -> bool:
    """Whether two arrays may be one Python object."""
    is_unknown = (a.is_joined or b.is_joined) and a.ndim == b.ndim
    return a is b or (is_unknown and not a.known_origins.isdisjoint(b.known_origins))


def reshaped_in_place(array: Array, shape: Any) -> Array:
    view, sizes = array.stored(), new_shape(array, shape)
    if view.is_dense:
        return view.seen_as(sizes)
    is_possible, strides = strides_in_place(view, sizes)
    message = "Incompatible shape for in-place modification. Use `.reshape()` to make a copy."
    fail = functools.partial(raise_exception, view.builder, AttributeError, [message])
    return choose(is_possible, lambda: view.seen_as(sizes, strides), fail)  # type: ignore[no-any-return]
