"""New arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import BOOL, DType, Value
from mlirjit._frontend.library.ufuncs import as_type
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    converted,
    copy_of,
    fitted,
    operate,
    rearranged,
    uniform,
)
from mlirjit._frontend.ops.indexing import Subscript
from mlirjit._frontend.ops.iteration import Range, range_length
from mlirjit._frontend.ops.registry import Implementation, implements
from mlirjit._frontend.ops.sequences import Stacked, from_nested
from mlirjit._frontend.values import python_numbers
from mlirjit._frontend.values.arrays import Array, Axes, GenericBody, Shape, allocate
from mlirjit._frontend.values.coercions import (
    as_constant,
    as_dtype,
    as_integer,
    as_scalar,
    promoted_as,
)
from mlirjit._frontend.values.linalg import expression, trailing
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.numbers import (
    FLOAT64,
    INT64,
    LONGEST,
    Scalar,
    from_value,
    number,
    require,
    require_allocatable,
)
from mlirjit._frontend.values.orders import is_c_contiguous, reversed_axes
from mlirjit._frontend.values.trees import leaves_of


def as_size(value: Any, message: str = "negative dimensions are not allowed") -> Scalar:
    size = as_integer(value, "a size")
    require(size >= 0, ValueError, message)
    require(size <= LONGEST, MemoryError, "cannot allocate an axis of {0} elements", size)
    return size.within(0, LONGEST)


def as_shape(value: Any, is_stored: bool = True) -> Shape:
    shape = tuple(map(as_size, value if isinstance(value, tuple | list) else [value]))
    require_allocatable(shape, is_stored)
    return shape


def as_order(builder: Builder, order: Any, usual: str = "C", like: Array | None = None) -> str:
    """C or F. With A or K it is that of the array, as far as that is known while compiling."""
    letter = usual if order is None else order.upper() if isinstance(order, str) else "?"
    if letter not in ("C", "F", *("AK" if like else "")):
        raise Refusal(f"order must be one of {', '.join('CFAK' if like else 'CF')}")
    if like and letter in "AK":
        return like.order or "C"
    if not builder.place_in_library:
        builder.exact_orders.add(builder.origin)
    return letter


def from_indices(
    builder: Builder, dtype: DType, shape: Sequence[Scalar], element: Callable[..., Scalar]
) -> Array:
    def reader(generic: GenericBody, at: Axes) -> Value:
        return builder.cast(element(*map(generic.position, at, shape)).value, dtype)

    return expression(builder, dtype, shape, reader, cost=2)


def _filled(builder: Builder, shape: Shape, dtype: DType, value: Any, order: str = "C") -> Array:
    if value is None and order == "F":
        return reversed_axes(allocate(builder, dtype, shape[::-1]))
    if value is None:
        return allocate(builder, dtype, shape)
    value = number(builder, value) if isinstance(value, int) else as_operand(builder, value)
    if isinstance(value, Scalar):
        same = uniform(value.to(dtype), shape, builder)
        return converted(same, dtype, order) if order == "F" and shape else same
    source = fitted(converted(value, dtype), shape)
    return expression(
        builder,
        dtype,
        shape,
        lambda generic, at: source.read(generic, trailing(at, source)),
        [source],
        is_fortran=order == "F",
    )


def _register(new: Sequence[object], like: object, value: int | None) -> None:
    @implements(*new)
    def make(builder: Builder, shape: Any, dtype: Any = None, order: Any = None) -> Array:
        return _filled(
            builder, as_shape(shape), as_dtype(dtype, float), value, as_order(builder, order)
        )

    @implements(like)
    def make_like(
        builder: Builder, a: Any, dtype: Any = None, order: Any = None, *, shape: Any = None
    ) -> Array:
        return _filled_like(builder, a, value, dtype, order, shape)


_register([np.empty, np.ndarray], np.empty_like, None)
_register([np.zeros], np.zeros_like, 0)
_register([np.ones], np.ones_like, 1)


@implements(np.full)
def _full(
    builder: Builder, shape: Any, fill_value: Any, dtype: Any = None, order: Any = None
) -> Array:
    value = as_operand(builder, fill_value)
    return _filled(
        builder, as_shape(shape), as_dtype(dtype, value.dtype), value, as_order(builder, order)
    )


@implements(np.full_like)
def _full_like(
    builder: Builder,
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    shape: Any = None,
) -> Array:
    return _filled_like(builder, a, as_operand(builder, fill_value), dtype, order, shape)


def _filled_like(builder: Builder, a: Any, value: Any, dtype: Any, order: Any, shape: Any) -> Array:
    """With None for the value, its memory is left as it is."""
    a = as_array(builder, a)
    sizes = a.shape if shape is None else as_shape(shape)
    order = (
        "C" if order in (None, "K") and len(sizes) != a.ndim else as_order(builder, order, "K", a)
    )
    return _filled(builder, sizes, as_dtype(dtype, a.dtype), value, order)


@implements(method="fill")
def _fill(builder: Builder, a: Any, value: Any) -> None:
    Subscript(as_array(builder, a), ...).set(as_scalar(value, "the value"))


def _new_array(builder: Builder, value: Any, dtype: Any, order: Any) -> Array:
    if isinstance(value, tuple | list):
        made = from_nested(builder, value, None if dtype is None else as_dtype(dtype))
        is_plain = order is None and not any(isinstance(x, Array) for x in leaves_of(value))
        order = "C" if is_plain else order
        return (
            made if as_order(builder, order, "K", made) == "C" else converted(made, made.dtype, "F")
        )
    if isinstance(value, Range):
        return _arange(builder, *value.bounds, dtype=dtype)
    source = as_array(builder, value)
    dtype = as_dtype(dtype, source.dtype)
    if not source.ndim:
        return as_array(builder, as_type(builder, value, dtype))
    return converted(source, dtype, as_order(builder, order, "K", source))


def in_order(array: Array, order: str) -> Array:
    """Itself, if it is contiguous in that order; or else a copy that is."""
    view = array.stored()
    if order == "F":
        return reversed_axes(in_order(reversed_axes(view), "C").stored())
    if view.is_dense and not view.part:
        return array
    if view.part:
        return copy_of(view)
    arms = lambda: view.seen_as(view.shape), lambda: copy_of(view)
    return choose(is_c_contiguous(view), *arms)  # type: ignore[no-any-return]


@implements(np.array)
def _array(
    builder: Builder,
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = ...,
    order: Any = None,
    ndmin: Any = None,
) -> Array:
    if copy is ... or (copy is not None and as_constant(copy, "copy")):
        array = _new_array(builder, object, dtype, order)
    elif copy is None:
        array = _asarray(builder, object, dtype, order)
    elif (array := _asarray(builder, object, dtype, order)) is not object:
        raise Refusal("a copy may be needed here", "use np.asarray(), which copies only if it must")
    added = 0 if ndmin is None else as_constant(ndmin, "ndmin") - array.ndim
    return rearranged(array, [*[None] * added, *range(array.ndim)]) if added > 0 else array


@implements(np.asarray, np.asanyarray)
def _asarray(builder: Builder, a: Any, dtype: Any = None, order: Any = None) -> Array:
    if not isinstance(a, Array) or as_dtype(dtype, a.dtype) != a.dtype:
        return _new_array(builder, a, dtype, order)
    return a if order in (None, "K", "A") else in_order(a, as_order(builder, order))


def _contiguous(function: Any, order: str) -> None:
    @implements(function)
    def contiguous(builder: Builder, a: Any, dtype: Any = None) -> Array:
        array = _asarray(builder, a, dtype, order)
        return array if array.ndim else rearranged(array, [None])


_contiguous(np.ascontiguousarray, "C")
_contiguous(np.asfortranarray, "F")


@implements(np.copy)
def _copy(builder: Builder, a: Any, order: Any = None) -> Array:
    return _new_array(builder, a, None, order)


@implements(method="copy")
def _copy_method(builder: Builder, a: Any, order: Any = "C") -> Any:
    return a if isinstance(a, Scalar) else _new_array(builder, a, None, order)


@implements(np.astype, method="astype")
def _astype(builder: Builder, a: Any, dtype: Any, order: Any = None, *, copy: Any = None) -> Any:
    if isinstance(a, Scalar):
        return a.converted(as_dtype(dtype))
    make = _new_array if copy is None or as_constant(copy, "copy") else _asarray
    return make(builder, a, as_dtype(dtype, float), order)


@implements(np.arange)
def _arange(
    builder: Builder, start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None
) -> Array:
    start, stop = (
        (number(builder, 0), start if stop is None else stop)
        if None in (start, stop)
        else (start, stop)
    )
    given = [
        as_scalar(x, "a bound") for x in (start, stop, number(builder, 1) if step is None else step)
    ]
    common = np.result_type(INT64, *(x.dtype for x in given))
    dtype = as_dtype(dtype, common)
    require(python_numbers.is_nonzero(given[2]), ZeroDivisionError, "division by zero")
    if all(x.dtype.kind in "biu" for x in given):
        start, stop, step = (x.converted(int) for x in given)
        return from_indices(
            builder, dtype, [as_size(range_length(start, stop, step))], lambda i: start + i * step
        )
    steps = operate(builder, "divide", operate(builder, "subtract", given[1], given[0]), given[2])
    length = python_numbers.truncated(apply(builder, "ceil", steps)).max(0)
    # NumPy steps by the distance between the first two elements, as its dtype holds them.
    first, second = (
        from_value(builder, builder.cast(x.value, dtype))
        for x in (given[0], operate(builder, "add", given[0], given[2]))
    )
    stride = apply(builder, "subtract", second, first)
    return from_indices(
        builder,
        dtype,
        [as_size(length)],
        lambda i: apply(
            builder,
            "add",
            first,
            apply(builder, "multiply", from_value(builder, builder.cast(i.value, dtype)), stride),
        ),
    )


@implements(np.linspace)
def _linspace(
    builder: Builder,
    start: Any,
    stop: Any,
    num: Any = None,
    endpoint: Any = None,
    retstep: Any = None,
    dtype: Any = None,
) -> Any:
    count = as_size(
        number(builder, 50) if num is None else num, "the number of samples must not be negative"
    )
    ends = [as_scalar(start, "start"), as_scalar(stop, "stop")]
    own = np.result_type(*map(promoted_as, ends), 1.0)
    first, last = (x.converted(own) for x in ends)
    has_end = (
        number(builder, True)
        if endpoint is None
        else python_numbers.is_nonzero(as_scalar(endpoint, "endpoint"))
    )
    gaps, span = count - has_end.converted(int), apply(builder, "subtract", last, first)
    step = apply(builder, "divide", span, gaps.max(1))
    dtype = as_dtype(dtype, own)

    def element(i: Scalar) -> Scalar:
        value = apply(builder, "add", apply(builder, "multiply", i.converted(own), step), first)
        value = (has_end & i.equals(gaps) & (i > 0)).select(last, value)
        return apply(builder, "floor", value) if dtype.kind in "iu" else value

    samples = from_indices(builder, dtype, [count], element)
    if retstep is not None and as_constant(retstep, "retstep"):
        return samples, (gaps > 0).select(step, number(builder, np.nan).converted(own))
    return samples


@implements(np.eye)
def _eye(builder: Builder, N: Any, M: Any = None, k: Any = None, dtype: Any = None) -> Array:
    shift = number(builder, 0) if k is None else as_integer(k, "k")
    return from_indices(
        builder,
        as_dtype(dtype, float),
        as_shape((N, N if M is None else M)),
        lambda i, j: (j - i).equals(shift),
    )


def _triangle(keeps: Callable[[Scalar, Scalar], Scalar]) -> Implementation:
    def take(builder: Builder, m: Any, k: Any = None) -> Any:
        m, shift = as_array(builder, m), number(builder, 0) if k is None else as_integer(k, "k")
        shape = m.shape[-2:] if m.ndim > 1 else m.shape * 2
        kept = from_indices(builder, BOOL, shape, lambda i, j: keeps(j - i, shift))
        return apply(builder, "where", kept, m, number(builder, m.dtype.type(0)))

    return take


implements(np.triu)(_triangle(Scalar.__ge__))
implements(np.tril)(_triangle(Scalar.__le__))


def _spread(
    builder: Builder, lines: Sequence[Array], is_dense: bool, axes: Sequence[int]
) -> list[Array]:
    """Each line goes along its own axis."""
    shape = [lines[axes.index(axis)].shape[0] for axis in range(len(lines))]
    if is_dense:
        require_allocatable(shape)
    sparse = [
        rearranged(line, [0 if a == own else None for a in range(len(lines))])
        for line, own in zip(lines, axes, strict=True)
    ]
    return [
        _filled(builder, tuple(shape), line.dtype, line) if is_dense else copy_of(line)
        for line in sparse
    ]


def grid(builder: Builder, key: Any, is_dense: bool) -> Any:
    """`mgrid[key]` or `ogrid[key]`."""
    parts = key if isinstance(key, tuple) else (key,)
    if not all(isinstance(part, slice) and part.stop is not None for part in parts):
        raise Refusal("a grid takes slices, as in np.mgrid[0:n, 0:m]")
    given = [x for part in parts for x in (part.start, part.stop, part.step) if x is not None]
    are_whole = all(as_scalar(x, "a bound").dtype.kind in "biu" for x in given)
    lines = []
    for part in parts:
        start = number(builder, 0) if part.start is None else part.start
        step = number(builder, 1) if part.step is None else part.step
        if step.dtype.kind == "c":
            count = python_numbers.truncated(apply(builder, "absolute", step))
            step = apply(
                builder,
                "divide",
                operate(builder, "subtract", part.stop, start),
                (count - 1).max(1),
            )
        else:
            count = _arange(builder, start, part.stop, step).shape[0]
        if are_whole:
            lines.append(_arange(builder, start, part.stop, step))
        else:
            positions = from_indices(builder, FLOAT64, [as_size(count)], lambda i: i)
            lines.append(apply(builder, "add", apply(builder, "multiply", positions, step), start))
    if not isinstance(key, tuple):
        return lines[0]
    spread = _spread(builder, lines, is_dense, range(len(lines)))
    return Stacked(spread) if is_dense else tuple(spread)


@implements(np.meshgrid)
def _meshgrid(builder: Builder, *xi: Any, indexing: Any = "xy") -> Any:
    lines = [as_array(builder, line) for line in xi]
    if any(line.ndim != 1 for line in lines) or indexing not in ("xy", "ij"):
        raise Refusal('meshgrid() takes arrays of one dimension, and indexing="xy" or "ij"')
    axes = list(range(len(lines)))
    axes[:2] = axes[:2][:: -1 if indexing == "xy" else 1]
    return tuple(_spread(builder, lines, True, axes))
