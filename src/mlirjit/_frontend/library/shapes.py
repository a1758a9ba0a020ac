"""Views in another shape, and arrays that are put together from others."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.library.creation import (
    as_order,
    as_shape,
    as_size,
    from_indices,
    grid,
    in_order,
)
from mlirjit._frontend.library.ufuncs import as_type
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    copy_of,
    fitted,
    rearranged,
    require_castable,
    uniform,
    write_out,
)
from mlirjit._frontend.ops.indexing import Subscript, stretched
from mlirjit._frontend.ops.registry import implements
from mlirjit._frontend.values.arrays import Array, View, allocate, dense_strides, is_same_shape
from mlirjit._frontend.values.coercions import (
    as_axes,
    as_axis,
    as_constant,
    as_dtype,
    as_integer,
    promoted_as,
)
from mlirjit._frontend.values.control import Scalars, repeat
from mlirjit._frontend.values.linalg import assign, expression, require_equal
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.model import describe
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
from mlirjit._frontend.values.orders import is_c_contiguous, reversed_axes
from mlirjit._frontend.values.python_numbers import operate
from mlirjit._frontend.values.read_only import is_read_only, read_only


@implements(np.shape, attribute="shape")
def _shape(builder: Builder, a: Any) -> Sequence[Scalar]:
    return () if isinstance(a, Scalar) else as_array(builder, a).shape


implements(np.ndim, attribute="ndim")(lambda builder, a: number(builder, len(_shape(builder, a))))
implements(attribute="dtype")(lambda builder, a: a.dtype)
implements(attribute="itemsize")(lambda builder, a: number(builder, a.dtype.itemsize))


@implements(np.size, attribute="size")
def _size(builder: Builder, a: Any, axis: Any = None) -> Scalar:
    a = as_array(builder, a)
    return size_of(builder, [a.shape[own] for own in as_axes(axis, a.ndim)])


def along(array: Array, axis: int, index: Any) -> Any:
    return Subscript(array, (*[slice(None)] * axis, index)).get()


def _spread_out(arguments: Sequence[Any]) -> Any:
    """A method takes a tuple, or its items."""
    return arguments[0] if len(arguments) == 1 else tuple(arguments) or None


@implements(np.transpose, attribute="T")
def transpose(builder: Builder, a: Any, axes: Any = None) -> Any:
    if isinstance(a, Scalar):
        return a
    a = as_array(builder, a)
    order = as_axes(axes, a.ndim)
    if len(order) != a.ndim:
        raise Refusal(f"the array has {a.ndim} axes, but {len(order)} are given")
    return rearranged(a, order[::-1] if axes is None else order)


implements(method="transpose")(lambda builder, a, *axes: transpose(builder, a, _spread_out(axes)))


@implements(np.swapaxes, method="swapaxes")
def _swapaxes(builder: Builder, a: Any, axis1: Any, axis2: Any) -> Array:
    a = as_array(builder, a)
    first, second = as_axis(axis1, a.ndim), as_axis(axis2, a.ndim)
    return rearranged(a, [{first: second, second: first}.get(axis, axis) for axis in range(a.ndim)])


@implements(np.expand_dims)
def _expand_dims(builder: Builder, a: Any, axis: Any) -> Array:
    a = as_array(builder, a)
    rank = a.ndim + (len(axis) if isinstance(axis, tuple | list) else 1)
    new, old = as_axes(axis, rank), iter(range(a.ndim))
    return rearranged(a, [None if place in new else next(old) for place in range(rank)])


@implements(np.flip)
def _flip(builder: Builder, m: Any, axis: Any = None) -> Any:
    m = as_array(builder, m)
    axes = as_axes(axis, m.ndim)
    return Subscript(
        m,
        tuple(slice(None, None, number(builder, -1) if a in axes else None) for a in range(m.ndim)),
    ).get()


def new_shape(array: Array, shape: Any) -> list[Scalar]:
    builder, total = array.builder, array.size
    sizes = [
        as_integer(size, "a size")
        for size in (shape if isinstance(shape, tuple | list) else [shape])
    ]
    free = [size < 0 for size in sizes]
    require(
        sum((x.converted(int) for x in free), number(builder, 0)) <= 1,
        ValueError,
        "can only specify one unknown dimension",
    )
    known = number(builder, 1)
    for size, is_free in zip(sizes, free, strict=True):
        known = operate("multiply", known, is_free.select(1, size.max(0)))
    left = total // known.max(1)
    fits = functools.reduce(operator.or_, free, number(builder, False)).select(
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


def strides_in_place(view: View, shape: Sequence[Scalar]) -> tuple[Scalar, list[Scalar]]:
    """Whether a view can have the new shape, and its strides if so."""
    builder = view.builder
    old, new = dense_strides(builder, view.shape), dense_strides(builder, tuple(shape))
    is_possible, reach = number(builder, True), number(builder, 0)
    # Where the old axes do not follow on in memory, a new axis must start too.
    for size, stride, inner in zip(view.shape[::-1], view.strides[::-1], old[::-1], strict=True):
        is_boundary = functools.reduce(operator.or_, map(inner.equals, new), inner.equals(1))
        is_possible &= size.equals(1) | stride.equals(reach) | is_boundary
        reach = size.equals(1).select(reach, size * stride)

    def distance(flat: Scalar) -> Scalar:
        total = number(builder, 0)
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
            shape,
            [step * view.strides[long[0]] for step in dense_strides(view.builder, tuple(shape))],
        )
    is_possible, strides = strides_in_place(view, shape)

    def copied() -> View:
        whole = view.with_part("")
        return copy_of(whole).stored().seen_as(shape).with_part(view.part)

    return choose(is_possible, lambda: view.seen_as(shape, strides), copied)  # type: ignore[no-any-return]


def _require_exact_order(view: View) -> None:
    made = {x for x in view.memory.origins if x.startswith(("loc(", "parameter."))}
    if view.order and not made <= view.builder.exact_orders:
        raise Refusal(
            "this goes by the order in memory, and NumPy may lay this array out otherwise",
            'ask for order="C", or take a .copy() first',
        )


def in_memory_order(view: View) -> None:
    """NumPy's order K follows the strides, so they must be as they seemed while compiling."""
    _require_exact_order(view)
    seen = reversed_axes(view) if view.order == "F" else view
    builder, reach = view.builder, number(view.builder, 0)
    holds = number(builder, True)
    for size, stride in zip(seen.shape[::-1], seen.strides[::-1], strict=True):
        holds &= (size <= 1) | stride.equals(0) | (stride >= reach)
        reach = (size <= 1).select(reach, stride.max(reach))
    message = "this array is in neither C's order nor Fortran's; ask for order=\"C\""
    require(holds | view.size.equals(0), ValueError, message)


def _index_order(a: Array, order: Any) -> str:
    """Here the order decides which element goes where, so a guess will not do."""
    chosen = as_order(a.builder, order, "C", a)
    if order in ("K", "k"):
        in_memory_order(a.stored())
    elif order in ("A", "a"):
        _require_exact_order(view := a.stored())
        is_fortran = is_c_contiguous(reversed_axes(view)) & ~is_c_contiguous(view)
        holds = is_c_contiguous(reversed_axes(view)) if chosen == "F" else ~is_fortran
        require(holds, ValueError, 'the order "A" could not be foreseen; ask for "C" or "F"')
    return chosen


@implements(np.reshape)
def _reshape(builder: Builder, a: Any, shape: Any, order: Any = None) -> Array:
    a = as_array(builder, a)
    if order in ("K", "k"):
        raise Refusal("order 'K' is not permitted for reshaping")
    sizes = new_shape(a, shape)
    if _index_order(a, order) == "F":
        return transpose(builder, reshaped(transpose(builder, a), sizes[::-1]))  # type: ignore[no-any-return]
    return reshaped(a, sizes)


implements(method="reshape")(
    lambda builder, a, *shape, order=None: _reshape(
        builder, a, shape[0] if len(shape) == 1 else shape, order
    )
)


def _for_reading(builder: Builder, a: Any, order: Any) -> Array:
    """The view that has the elements in that order when it is read in C's."""
    a = as_array(builder, a)
    return transpose(builder, a) if _index_order(a, order) == "F" else a  # type: ignore[no-any-return]


@implements(method="flatten")
def _flatten(builder: Builder, a: Any, order: Any = None) -> Array:
    a = _for_reading(builder, a, order)
    return reshaped(copy_of(a), [a.size])


@implements(np.ravel, method="ravel")
def _ravel(builder: Builder, a: Any, order: Any = None) -> Array:
    a = _for_reading(builder, a, order)
    # What may be either a view or a copy would have to count as read-only.
    if isinstance(a, View) and is_read_only(a) and not a.is_dense:
        a = copy_of(a)
    return reshaped(in_order(a, "C"), [a.size])


def flat(array: Array) -> Array:
    """For reading alone, so it need not matter whether it is a copy."""
    if sum(size.constant != 1 for size in array.shape) > 1 and not array.stored().is_dense:
        array = copy_of(array)
    return reshaped(array, [array.size])


def _as_arrays(builder: Builder, arrays: Any) -> list[Array]:
    if not isinstance(arrays, tuple | list) or not arrays:
        raise Refusal(f"expected a tuple or a list of arrays, got {describe(arrays)}")
    return [as_array(builder, array) for array in arrays]


@implements(np.concatenate)
def _concatenate(
    builder: Builder, arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None
) -> Any:
    parts = _as_arrays(builder, arrays)
    dtype = as_dtype(dtype, np.result_type(*(part.dtype for part in parts)))
    for part in parts:
        require_castable(part.dtype, dtype)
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
    shape[axis] = sum((part.shape[axis] for part in parts), number(builder, 0)).within(0, LONGEST)
    result = allocate(builder, dtype, shape)
    start = number(builder, 0)
    with builder.initializing():
        for part in parts:
            target = result.seen_as(part.shape, result.strides, start * result.strides[axis])
            assign(target, part.operand())
            start += part.shape[axis]
    return write_out(builder, out, result)


def _at_least(array: Array, rank: int) -> Array:
    return rearranged(array, [*[None] * (rank - array.ndim), *range(array.ndim)])


@implements(np.hstack)
def _hstack(builder: Builder, tup: Any, *, dtype: Any = None) -> Any:
    parts = [_at_least(part, 1) for part in _as_arrays(builder, tup)]
    return _concatenate(builder, parts, int(parts[0].ndim > 1), dtype=dtype)


@implements(np.vstack, getattr(np, "row_stack", np.vstack))
def _vstack(builder: Builder, tup: Any, *, dtype: Any = None) -> Any:
    parts = [_at_least(part, 2) for part in _as_arrays(builder, tup)]
    return _concatenate(builder, parts, dtype=dtype)


@implements(np.stack)
def _stack(
    builder: Builder, arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None
) -> Any:
    parts = [_expand_dims(builder, part, axis) for part in _as_arrays(builder, arrays)]
    return _concatenate(builder, parts, axis, out, dtype=dtype)


@implements(np.column_stack)
def _column_stack(builder: Builder, tup: Any) -> Any:
    return _concatenate(
        builder,
        [
            p if p.ndim > 1 else transpose(builder, _at_least(p, 2))
            for p in _as_arrays(builder, tup)
        ],
        1,
    )


def joined_by_index(builder: Builder, key: Any, is_columns: bool) -> Any:
    """`r_[key]` or `c_[key]`, in which a Python number adapts to the arrays."""
    items = [
        grid(builder, item, True) if isinstance(item, slice) else as_operand(builder, item)
        for item in (key if isinstance(key, tuple) else [key])
    ]
    dtype = np.result_type(*map(promoted_as, items))
    parts = [_at_least(as_array(builder, as_type(builder, x, dtype)), 1) for x in items]
    if is_columns:
        parts = [part if part.ndim > 1 else rearranged(part, [0, None]) for part in parts]
    return _concatenate(builder, parts, -1 if is_columns else 0)


def flat_or_along(builder: Builder, a: Any, axis: Any) -> tuple[Array, int]:
    """The array and its axis. With no axis, the flattened array and 0."""
    a = as_array(builder, a)
    return (flat(a), 0) if axis is None else (a, as_axis(axis, a.ndim))


def _repeated_indices(counts: View) -> View:
    builder, message = counts.builder, "repeats may not contain negative values"

    def count_at(i: Scalar) -> Scalar:
        return as_size(from_value(builder, counts.load([i])), message)

    (total,) = repeat(
        counts.shape[0],
        [number(builder, 0)],
        lambda i, carried: [as_size(carried[0] + count_at(i))],
    )
    indices = allocate(builder, INT64, [total.within(0, LONGEST)])

    def write(i: Scalar, carried: Scalars) -> Scalars:
        return repeat(count_at(i), carried, lambda _, at: [indices.store(at, i.value) or at[0] + 1])  # type: ignore[func-returns-value]

    with builder.initializing():
        repeat(counts.shape[0], [number(builder, 0)], write)
    return indices


@implements(np.repeat, method="repeat")
def _repeat(builder: Builder, a: Any, repeats: Any, axis: Any = None) -> Any:
    (a, axis), repeats = flat_or_along(builder, a, axis), as_operand(builder, repeats)
    if isinstance(repeats, Array):
        fitted(repeats, [a.shape[axis]])
        return along(a, axis, _repeated_indices(stretched(repeats.stored(), [a.shape[axis]])))
    count = as_size(repeats)
    source = _expand_dims(builder, a, axis + 1).operand(is_broadcast=True)
    shape = [*a.shape[: axis + 1], count, *a.shape[axis + 1 :]]
    require_allocatable(shape)
    copies = expression(
        builder, a.dtype, shape, lambda generic, at: source.read(generic, at), [source]
    )
    return reshaped(
        copies, [*a.shape[:axis], size_of(builder, shape[axis : axis + 2]), *a.shape[axis + 1 :]]
    )


@implements(np.roll)
def _roll(builder: Builder, a: Any, shift: Any, axis: Any = None) -> Array:
    if isinstance(shift, tuple | list) or isinstance(axis, tuple | list):
        both = [x if isinstance(x, tuple | list) else [x] for x in (shift, axis)]
        count = max(map(len, both))
        if any(len(x) not in (1, count) for x in both):
            raise Refusal("there must be one shift, or one for each axis")
        for pair in zip(*(x if len(x) == count else x * count for x in both), strict=True):
            a = _roll(builder, a, *pair)
        return as_array(builder, a)
    source, axis_number = flat_or_along(builder, a, axis)
    size = source.shape[axis_number]
    cut = size - operate("remainder", as_integer(shift, "shift"), size.max(1))
    parts = [along(source, axis_number, part) for part in (slice(cut, None), slice(cut))]
    rolled: View = _concatenate(builder, parts, axis_number).stored()
    return rolled.seen_as(as_array(builder, a).shape)


@implements(np.diff)
def _diff(
    builder: Builder, a: Any, n: Any = None, axis: Any = -1, prepend: Any = None, append: Any = None
) -> Any:
    a = as_array(builder, a)
    axis, count = as_axis(axis, a.ndim), number(builder, 1) if n is None else as_integer(n, "n")
    require(count >= 0, ValueError, "order must be non-negative but got {0}", count)

    def as_end(value: Any) -> Array:
        end, shape = as_array(builder, value), list(a.shape)
        shape[axis] = number(builder, 1)
        return end if end.ndim else stretched(end.stored(), shape)

    def step(terms: Array) -> Any:
        later, earlier = (
            along(terms, axis, part)
            for part in (slice(number(builder, 1), None), slice(number(builder, -1)))
        )
        return apply(builder, "not_equal" if terms.dtype == bool else "subtract", later, earlier)

    if count.constant != 0 and (prepend is not None or append is not None):
        if count.constant is None:
            as_constant(count, "n")
        a = _concatenate(builder, [as_end(x) for x in (prepend, a, append) if x is not None], axis)
    if count.constant is not None:
        return functools.reduce(lambda terms, _: step(terms), range(count.constant), a)
    work = copy_of(a).stored()

    def in_place(i: Scalar, carried: Scalars) -> Scalars:
        rest = along(work, axis, slice(work.shape[axis] - i))
        assign(along(rest, axis, slice(number(builder, -1))).stored(), step(rest).operand())
        return ()

    repeat(count.min(work.shape[axis]), (), in_place)
    kept = along(work, axis, slice((work.shape[axis] - count).max(0)))
    return choose(count.equals(0), lambda: a, lambda: copy_of(kept))


@implements(np.diagonal, method="diagonal")
def diagonal(builder: Builder, a: Any, offset: Any = None, axis1: Any = 0, axis2: Any = 1) -> View:
    view = as_array(builder, a).stored()
    if view.ndim < 2:
        raise Refusal(f"expected a matrix, got {describe(view)}")
    down, across = as_axes((axis1, axis2), view.ndim)
    shift = number(builder, 0) if offset is None else as_integer(offset, "offset")
    shift = shift.min(view.shape[across]).max(-view.shape[down])
    row, column = (-shift).max(0), shift.max(0)
    if offset is None:
        row = column = number(builder, 0)
    length = (view.shape[down] - row).min(view.shape[across] - column).within(0, LONGEST)
    rest = [axis for axis in range(view.ndim) if axis not in (down, across)]
    shape = [*(view.shape[axis] for axis in rest), length]
    strides = [*(view.strides[axis] for axis in rest), view.strides[down] + view.strides[across]]
    start = row * view.strides[down] + column * view.strides[across]
    return read_only(view.seen_as(shape, strides, start))


@implements(np.diag)
def _diag(builder: Builder, v: Any, k: Any = None) -> Any:
    v = as_array(builder, v)
    if v.ndim > 2:
        raise Refusal(f"expected a vector or a matrix, got {describe(v)}")
    if v.ndim != 1:
        return diagonal(builder, v, k)
    zero = number(builder, v.dtype.type(0))
    if k is None:
        is_on = from_indices(builder, np.dtype(bool), v.shape * 2, Scalar.equals)
        return apply(builder, "where", is_on, v, zero)
    shift = as_integer(k, "k")
    size = as_size(operate("add", v.shape[0], operate("absolute", shift)))
    result = uniform(zero.value, as_shape((size, size)), builder).stored()
    start = (shift < 0).select(-shift * size, shift)
    with builder.initializing():
        assign(result.seen_as(v.shape, [size + 1], start), v.operand())
    return result
