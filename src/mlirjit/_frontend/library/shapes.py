"""Views in another shape, and arrays that are put together from others."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.values.arrays import Array, View, allocate, dense_strides, is_same_shape
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.values.control import Scalars, repeat
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    converted,
    fitted,
    rearranged,
)
from mlirjit._frontend.ops.indexing import Subscript, stretched
from mlirjit._frontend.library.creation import as_size, from_indices, require_c_order
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.library.ufuncs import as_type
from mlirjit._frontend.values.linalg import assign, expression, require_equal
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.numbers import (
    INT64,
    LONGEST,
    Scalar,
    from_value,
    number,
    require,
    require_allocatable,
    size_of,
)
from mlirjit._frontend.values.python_numbers import operate
from mlirjit._frontend.values.read_only import is_read_only, read_only
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ops.sequences import from_nested
from mlirjit._frontend.values.values import as_axes, as_axis, as_constant, as_integer, describe

implements(np.shape, attribute="shape")(lambda e, a: as_array(e, a).shape)
implements(np.ndim, attribute="ndim")(lambda e, a: number(e, as_array(e, a).ndim))
implements(np.size, attribute="size")(lambda e, a: as_array(e, a).size)
implements(attribute="dtype")(lambda e, a: a.dtype)
implements(attribute="itemsize")(lambda e, a: number(e, a.dtype.itemsize))


def along(array: Array, axis: int, index: Any) -> Any:
    return Subscript(array, (*[slice(None)] * axis, index)).get()


def _spread_out(arguments: Sequence[Any]) -> Any:
    """A method takes a tuple, or its items."""
    return arguments[0] if len(arguments) == 1 else tuple(arguments) or None


@implements(np.transpose, attribute="T")
def transpose(e: Builder, a: Any, axes: Any = None) -> Any:
    if isinstance(a, Scalar):
        return a
    a = as_array(e, a)
    order = as_axes(axes, a.ndim)
    if len(order) != a.ndim:
        raise Refusal(f"the array has {a.ndim} axes, but {len(order)} are given")
    return rearranged(a, order[::-1] if axes is None else order)


implements(method="transpose")(lambda e, a, *axes: transpose(e, a, _spread_out(axes)))


@implements(np.swapaxes, method="swapaxes")
def _swapaxes(e: Builder, a: Any, axis1: Any, axis2: Any) -> Array:
    a = as_array(e, a)
    first, second = as_axis(axis1, a.ndim), as_axis(axis2, a.ndim)
    return rearranged(a, [{first: second, second: first}.get(axis, axis) for axis in range(a.ndim)])


@implements(np.expand_dims)
def _expand_dims(e: Builder, a: Any, axis: Any) -> Array:
    a = as_array(e, a)
    axes: list[int | None] = list(range(a.ndim))
    axes.insert(as_axis(axis, a.ndim + 1), None)
    return rearranged(a, axes)


@implements(np.flip)
def _flip(e: Builder, m: Any, axis: Any = None) -> Any:
    m = as_array(e, m)
    axes = as_axes(axis, m.ndim)
    return Subscript(
        m, tuple(slice(None, None, number(e, -1) if a in axes else None) for a in range(m.ndim))
    ).get()


def _new_shape(array: Array, shape: Any) -> list[Scalar]:
    e, total = array.e, array.size
    sizes = [
        as_integer(size, "a size")
        for size in (shape if isinstance(shape, tuple | list) else [shape])
    ]
    free = [size < 0 for size in sizes]
    require(
        sum((x.converted(int) for x in free), number(e, 0)) <= 1,
        ValueError,
        "can only specify one unknown dimension",
    )
    known = number(e, 1)
    for size, is_free in zip(sizes, free, strict=True):
        known = operate("multiply", known, is_free.select(1, size.max(0)))
    left = total // known.max(1)
    fits = functools.reduce(operator.or_, free, number(e, False)).select(
        (known > 0) & (left * known).equals(total), known.equals(total)
    )
    require(
        fits,
        ValueError,
        "cannot reshape an array of size {0} into a shape of size {1}",
        total,
        known,
    )
    return [
        is_free.select(left, size).within(0, LONGEST)
        for size, is_free in zip(sizes, free, strict=True)
    ]


def _strides_in_place(view: View, shape: Sequence[Scalar]) -> tuple[Scalar, list[Scalar]]:
    """Whether a view can have the new shape, and its strides if so."""
    e = view.e
    old, new = dense_strides(e, view.shape), dense_strides(e, tuple(shape))
    is_possible, reach = number(e, True), number(e, 0)
    # Where the old axes do not follow on in memory, a new axis must start too.
    for size, stride, inner in zip(view.shape[::-1], view.strides[::-1], old[::-1], strict=True):
        is_boundary = functools.reduce(operator.or_, map(inner.equals, new), inner.equals(1))
        is_possible &= size.equals(1) | stride.equals(reach) | is_boundary
        reach = size.equals(1).select(reach, size * stride)

    def distance(flat: Scalar) -> Scalar:
        total = number(e, 0)
        for stride, inner in zip(view.strides, old, strict=True):
            total, flat = total + (steps := flat // inner.max(1)) * stride, flat - steps * inner
        return total

    return is_possible, [distance(flat) for flat in new]


def reshaped(array: Array, shape: Sequence[Scalar]) -> Array:
    """To a shape of the same size. As in NumPy, it is a view if it can be."""
    long = [axis for axis, size in enumerate(array.shape) if size.constant != 1]
    if is_same_shape(
        [array.shape[axis] for axis in long], [size for size in shape if size.constant != 1]
    ):
        return rearranged(array, [None if size.constant == 1 else long.pop(0) for size in shape])
    view = array.stored()
    if view.is_dense:
        return view.seen_as(shape)
    if len(long) == 1:
        return view.seen_as(
            shape, [step * view.strides[long[0]] for step in dense_strides(view.e, tuple(shape))]
        )
    is_possible, strides = _strides_in_place(view, shape)

    def copied() -> View:
        whole = view.with_part("")
        return converted(whole, whole.dtype).stored().seen_as(shape).with_part(view.part)

    return choose(is_possible, lambda: view.seen_as(shape, strides), copied)  # type: ignore[no-any-return]


@implements(np.reshape)
def _reshape(e: Builder, a: Any, shape: Any, order: Any = None) -> Array:
    require_c_order(order)
    a = as_array(e, a)
    return reshaped(a, _new_shape(a, shape))


implements(method="reshape")(
    lambda e, a, *shape, order=None: _reshape(e, a, _spread_out(shape), order)
)


@implements(method="flatten")
def _flatten(e: Builder, a: Any) -> Array:
    a = as_array(e, a)
    return reshaped(converted(a, a.dtype), [a.size])


@implements(np.ravel, method="ravel")
def ravel(e: Builder, a: Any) -> Any:
    a = as_array(e, a)
    view = a.stored()
    dense = dense_strides(e, view.shape)
    is_dense = functools.reduce(
        operator.and_,
        (
            n.equals(1) | s.equals(d)
            for n, s, d in zip(view.shape, view.strides, dense, strict=True)
        ),
        number(e, True),
    )
    if view.part or is_read_only(view):
        return _flatten(e, view)
    return choose(is_dense, lambda: view.seen_as([view.size]), lambda: _flatten(e, view))


def flat(array: Array) -> Array:
    """For reading alone, so it need not matter whether it is a copy."""
    if sum(size.constant != 1 for size in array.shape) > 1 and not array.stored().is_dense:
        array = converted(array, array.dtype)
    return reshaped(array, [array.size])


@implements(np.ascontiguousarray)
def _ascontiguousarray(e: Builder, a: Any) -> Array:
    a = as_array(e, a)
    return reshaped(ravel(e, a), a.shape or [number(e, 1)])


def _as_arrays(e: Builder, arrays: Any) -> list[Array]:
    if not isinstance(arrays, tuple | list) or not arrays:
        raise Refusal(f"expected a tuple or a list of arrays, got {describe(arrays)}")
    return [as_array(e, array) for array in arrays]


@implements(np.concatenate)
def _concatenate(e: Builder, arrays: Any, axis: Any = 0) -> Array:
    parts = _as_arrays(e, arrays)
    if axis is None:
        parts, axis = list(map(flat, parts)), 0
    first = parts[0]
    if any(part.ndim != first.ndim for part in parts):
        raise Refusal("the arrays must have the same number of dimensions")
    axis = as_axis(axis, first.ndim)
    for part in parts:
        for other in set(range(first.ndim)) - {axis}:
            message = f"the arrays must match along axis {other}, but have sizes {{0}} and {{1}}"
            require_equal(first.shape[other], part.shape[other], ValueError, message)
    shape = list(first.shape)
    shape[axis] = sum((part.shape[axis] for part in parts), number(e, 0)).within(0, LONGEST)
    result, start, writes = (
        allocate(e, np.result_type(*(part.dtype for part in parts)), shape),
        number(e, 0),
        e.writes,
    )
    for part in parts:
        assign(
            result.seen_as(part.shape, result.strides, start * result.strides[axis]), part.operand()
        )
        # Nothing else can see the result yet.
        start, e.writes = start + part.shape[axis], writes
    return result


def _at_least(array: Array, rank: int) -> Array:
    return rearranged(array, [*[None] * (rank - array.ndim), *range(array.ndim)])


@implements(np.hstack)
def _hstack(e: Builder, tup: Any) -> Array:
    parts = [_at_least(part, 1) for part in _as_arrays(e, tup)]
    return _concatenate(e, parts, int(parts[0].ndim > 1))


@implements(np.vstack)
def _vstack(e: Builder, tup: Any) -> Array:
    return _concatenate(e, [_at_least(part, 2) for part in _as_arrays(e, tup)])


@implements(np.stack)
def _stack(e: Builder, arrays: Any, axis: Any = 0) -> Array:
    return _concatenate(e, [_expand_dims(e, part, axis) for part in _as_arrays(e, arrays)], axis)


@implements(np.column_stack)
def _column_stack(e: Builder, tup: Any) -> Array:
    return _concatenate(
        e, [p if p.ndim > 1 else transpose(e, _at_least(p, 2)) for p in _as_arrays(e, tup)], 1
    )


def _flat_or_along(e: Builder, a: Any, axis: Any) -> tuple[Array, int]:
    a = as_array(e, a)
    return (flat(a), 0) if axis is None else (a, as_axis(axis, a.ndim))


def _repeated_indices(counts: View) -> View:
    e, message = counts.e, "repeats may not contain negative values"

    def count_at(i: Scalar) -> Scalar:
        return as_size(from_value(e, counts.load([i])), message)

    (total,) = repeat(
        counts.shape[0], [number(e, 0)], lambda i, carried: [as_size(carried[0] + count_at(i))]
    )
    indices = allocate(e, INT64, [total.within(0, LONGEST)])

    def write(i: Scalar, carried: Scalars) -> Scalars:
        return repeat(count_at(i), carried, lambda _, at: [indices.store(at, i.value) or at[0] + 1])  # type: ignore[func-returns-value]

    repeat(counts.shape[0], [number(e, 0)], write)
    return indices


@implements(np.repeat, method="repeat")
def _repeat(e: Builder, a: Any, repeats: Any, axis: Any = None) -> Any:
    (a, axis), repeats = _flat_or_along(e, a, axis), as_operand(e, repeats)
    if isinstance(repeats, Array):
        fitted(repeats, [a.shape[axis]])
        return along(a, axis, _repeated_indices(stretched(repeats.stored(), [a.shape[axis]])))
    count = as_size(repeats)
    source = _expand_dims(e, a, axis + 1).operand(is_broadcast=True)
    shape = [*a.shape[: axis + 1], count, *a.shape[axis + 1 :]]
    require_allocatable(shape)
    copies = expression(e, a.dtype, shape, lambda kernel, at: source.read(kernel, at), [source])
    return reshaped(
        copies, [*a.shape[:axis], size_of(e, shape[axis : axis + 2]), *a.shape[axis + 1 :]]
    )


@implements(np.take, method="take")
def _take(e: Builder, a: Any, indices: Any, axis: Any = None) -> Any:
    if isinstance(indices, tuple | list):
        indices = from_nested(e, indices, None if indices else INT64)
    if isinstance(indices, Scalar | Array) and indices.dtype.kind == "b":
        # They are the indices 0 and 1, and no mask.
        indices = as_type(e, indices, INT64)
    taken = along(*_flat_or_along(e, a, axis), indices)
    return converted(taken, taken.dtype) if isinstance(taken, View) else taken


@implements(np.roll)
def _roll(e: Builder, a: Any, shift: Any, axis: Any = None) -> Array:
    source, axis_number = _flat_or_along(e, a, axis)
    size = source.shape[axis_number]
    cut = size - operate("remainder", as_integer(shift, "shift"), size.max(1))
    parts = [along(source, axis_number, part) for part in (slice(cut, None), slice(cut))]
    rolled = _concatenate(e, parts, axis_number).stored()
    return rolled.seen_as(as_array(e, a).shape)


@implements(np.diff)
def _diff(e: Builder, a: Any, n: Any = None, axis: Any = -1) -> Any:
    a = as_array(e, a)
    axis = as_axis(axis, a.ndim)
    for _ in range(1 if n is None else as_constant(n, "n")):
        later, earlier = (
            along(a, axis, part) for part in (slice(number(e, 1), None), slice(number(e, -1)))
        )
        a = apply(e, "not_equal" if a.dtype.kind == "b" else "subtract", later, earlier)
    return a


def diagonal(matrix: Array) -> View:
    if matrix.ndim != 2:
        raise Refusal(f"expected a matrix, got {describe(matrix)}")
    view = matrix.stored()
    return view.seen_as([view.shape[0].min(view.shape[1])], [view.strides[0] + view.strides[1]])


@implements(np.diag)
def _diag(e: Builder, v: Any) -> Array:
    v = as_array(e, v)
    if v.ndim != 1:
        return read_only(diagonal(v))
    is_on = from_indices(e, np.dtype(bool), v.shape * 2, Scalar.equals)
    return apply(e, "where", is_on, v, number(e, v.dtype.type(0)))  # type: ignore[no-any-return]
