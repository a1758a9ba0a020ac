"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`, of any ufunc."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import Value
from mlirjit._frontend.library import reductions, scans, ufuncs
from mlirjit._frontend.library.prelude import (
    at_axis,
    axes_of,
    axis_of,
    reduced_shape,
    refuse,
    require_rank,
    reshaped,
    unwrapped,
    with_item,
    write_out,
)
from mlirjit._frontend.ops.elementwise import apply, as_array, as_operand
from mlirjit._frontend.ops.indexing import Subscript
from mlirjit._frontend.ops.registry import Caller, HigherOrder, Implementation, Overload, call
from mlirjit._frontend.values.numbers import Scalar, from_value, number


def _fold_rows(ufunc: Any, rows: Any, dtype: Any, initial: Any) -> Any:
    start = 1 if initial is None else 0
    if initial is not None:
        total = np.full(rows.shape[1:], initial, dtype)
    elif len(rows):
        total = rows[0, ...].astype(dtype)
    elif ufunc.identity is None:
        raise ValueError("zero-size array to reduction operation which has no identity")
    else:
        total = np.full(rows.shape[1:], ufunc.identity, dtype)
    if rows.ndim > 1:
        for i in range(start, len(rows)):
            total[...] = ufunc(total, rows[i].astype(dtype))
        return total
    value = total[()]
    for i in range(start, len(rows)):
        value = ufunc(value, rows[i].astype(dtype)).astype(dtype)
    return np.asarray(value)


def _reduce_in_order(
    ufunc: Any,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = None,
) -> Any:
    a = np.asarray(array)
    axes = axes_of(axis, a.ndim)
    if len(axes) != 1 and ufunc.identity is None:
        refuse("this ufunc's order matters, so it can be reduced along only one axis")
    dtype = scans.type_of_total(ufunc, a, dtype, out)
    rows = np.moveaxis(a, axes, axes_of(None, len(axes)))
    if len(axes) != 1:
        rows = rows.reshape((np.prod((1, *rows.shape[: len(axes)])), *rows.shape[len(axes) :]))
    total = _fold_rows(ufunc, rows, dtype, initial)
    return write_out(out, unwrapped(reshaped(total, reduced_shape(a, axis, keepdims))))


def _reduce(builder: Builder, caller: Caller, ufunc: Any, *arguments: Any, **keywords: Any) -> Any:
    if ufunc.nin != 2:
        raise Refusal("only a ufunc of two operands can be reduced")
    if (name := ufuncs.name_of_ufunc(ufunc)) in reductions.REDUCIBLE:
        return call(builder, reductions.reduction(name or "", 0), "reduce", arguments, keywords)
    return caller(Overload(_reduce_in_order, checks=True), ufunc, *arguments, **keywords)


def _reduceat(
    ufunc: Any, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    a, starts = np.asarray(array), np.asarray(indices)
    axis, dtype = axis_of(axis, a.ndim), scans.type_of_total(ufunc, a, dtype, out)
    require_rank("indices", starts, 1, 1)
    length = a.shape[axis]
    for start in starts:
        if not 0 <= start < length:
            raise IndexError(f"index {start} out-of-bounds in reduceat [0, {length})")
    result = np.empty(with_item(a.shape, axis, len(starts)), dtype)
    for i in range(len(starts)):
        first = int(starts[i])
        end = max(int(starts[i + 1]), first + 1) if i + 1 < len(starts) else length
        result[at_axis(axis, i)] = ufunc.reduce(a[at_axis(axis, slice(first, end))], axis, dtype)
    return write_out(out, result)


def _at(builder: Builder, ufunc: Any, a: Any, indices: Any, b: Any = None, /) -> None:
    name = ufuncs.name_of_ufunc(ufunc) or ""
    if (b is None) != (ufunc.nin == 1):
        raise Refusal(f"{name}.at() takes {ufunc.nin + 1} arguments")

    target = as_array(builder, a)
    operand = as_operand(builder, number(builder, 0) if b is None else b)

    def combine(old: Value, other: Value) -> Value:
        # A Python number adapts to the array's dtype.
        second = operand if isinstance(operand, Scalar) else from_value(builder, other)
        new = apply(builder, name, from_value(builder, old), *[second] * (b is not None))
        return new.to(target.dtype)  # type: ignore[no-any-return]

    Subscript(target, indices).update(as_array(builder, operand), combine)


def _outer(builder: Builder, ufunc: Any, a: Any, b: Any, /, *, out: Any = None) -> Any:
    return ufuncs.outer(builder, ufuncs.name_of_ufunc(ufunc) or "", a, b, out=out)


METHODS: dict[str, Implementation] = {
    "reduce": HigherOrder(_reduce),
    "accumulate": scans.accumulate,
    "reduceat": Overload(_reduceat, checks=True),
    "outer": _outer,
    "at": _at,
}
