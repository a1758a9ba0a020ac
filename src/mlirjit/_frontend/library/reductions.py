"""Sums, extremes and their kin, along axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import BOOL, DType, Value, part_of
from mlirjit._frontend.ir.ufunc_table import evaluate, signature_of
from mlirjit._frontend.library.shapes import diagonal, flat_or_along
from mlirjit._frontend.library.ufuncs import as_type
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    converted,
    fitted,
    rearranged,
    uniform,
    write_out,
)
from mlirjit._frontend.ops.masks import Selection
from mlirjit._frontend.ops.registry import Implementation, implements
from mlirjit._frontend.values.arrays import BYTE, Array
from mlirjit._frontend.values.coercions import as_axes, as_constant, as_dtype
from mlirjit._frontend.values.lazy_arrays import LazyArray
from mlirjit._frontend.values.linalg import GenericOp, reduce
from mlirjit._frontend.values.numbers import (
    FLOAT64,
    INT64,
    Scalar,
    from_value,
    limits_of,
    number,
    require,
    size_of,
)

_FLOAT32 = np.dtype(np.float32)
_HIGHEST, _LOWEST = ("maximum", "fmax"), ("minimum", "fmin")
_CONJUNCTIONS = ("multiply", "logical_and", "bitwise_and", *_LOWEST)
_PARITIES = ("logical_xor", "bitwise_xor")
# Their order does not matter, so the optimiser may choose it.
REDUCIBLE = ("add", "logical_or", "bitwise_or", *_HIGHEST, *_CONJUNCTIONS, *_PARITIES)


def _identity(builder: Builder, name: str, dtype: DType) -> Value:
    if name == "bitwise_and":
        return builder.constant(-1 if dtype.kind == "i" else limits_of(dtype)[1], dtype)
    if name not in _HIGHEST + _LOWEST:
        return builder.constant(name in _CONJUNCTIONS, dtype)
    if dtype.kind not in "fc":
        return builder.constant(limits_of(dtype)[name in _LOWEST], dtype)
    end = np.nan if name.startswith("f") else np.inf if name in _LOWEST else -np.inf
    return builder.constant(complex(end, end) if dtype.kind == "c" else end, dtype)


def _result_type(name: str, dtype: DType) -> DType:
    if name.startswith("logical"):
        return BOOL
    if name in ("add", "multiply") and dtype.kind in "biu":
        return np.dtype(np.uint64) if dtype.kind == "u" else INT64
    signature = signature_of(name, [dtype, dtype])
    return dtype if signature is None else signature[-1]


def working_type(dtype: DType) -> DType:
    """Halves are added and multiplied as singles, and rounded once at the end."""
    return _FLOAT32 if dtype == np.float16 else dtype


def _with_out(dtype: DType, out: Any) -> DType:
    """As in NumPy, a wider `out=` widens the arithmetic too."""
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    return np.result_type(dtype, out.dtype) if isinstance(out, Array) else dtype


def total_type(name: str, a: Array, dtype: Any, out: Any) -> DType:
    own = _with_out(a.dtype, out) if name in ("add", "multiply") else a.dtype
    total = as_dtype(dtype, _result_type(name, own))
    if signature_of(name, [total, total]) is None or (
        a.dtype.kind == "c" and total.kind not in "cb"
    ):
        raise Refusal(f"{name} cannot reduce {a.dtype} to {total}")
    return total


def finished(result: Array, rank: int, axes: Sequence[int], keepdims: Any) -> Any:
    if keepdims is None or not as_constant(keepdims, "keepdims"):
        return as_operand(result.builder, result)
    kept = iter(range(result.ndim))
    return rearranged(result, [None if axis in axes else next(kept) for axis in range(rank)])


def _mask_for(a: Array, where: Any) -> Array:
    mask = as_array(a.builder, where)
    if mask.dtype != BOOL or mask.ndim > a.ndim:
        raise Refusal("`where` must be a mask that broadcasts to the array's shape")
    return fitted(mask, a.shape)


def reduced(
    builder: Builder,
    name: str,
    a: Array,
    axes: Sequence[int],
    dtype: DType,
    initial: Any = None,
    where: Any = None,
) -> Array:
    if isinstance(where, Scalar) and where.constant:
        where = None
    if name in _HIGHEST + _LOWEST and initial is None:
        if where is not None:
            raise Refusal(f"{name} has no identity, so `where` needs `initial` too")
        message = f"zero-size array to reduction operation {name} which has no identity"
        require(size_of(builder, [a.shape[axis] for axis in axes]) > 0, ValueError, message)
    wide = working_type(dtype)
    start = _identity(builder, name, wide)
    if where is not None:
        mask = _mask_for(a, where)
        a = apply(builder, "where", mask, converted(a, wide), from_value(builder, start))
        a = as_array(builder, a)
    elif isinstance(a, Selection) and a.is_current and axes:
        a = apply(builder, "where", a.mask, converted(a.whole, wide), from_value(builder, start))
        axes = range(a.ndim)
    source = a.operand()

    def step(generic: GenericOp, before: Sequence[Value]) -> list[Value]:
        term = builder.cast(source.read(generic, generic.axes), wide)
        if wide != BOOL:
            return [evaluate(builder, name, [before[0], term], wide)]
        # As bytes, which the optimiser knows how to combine.
        op = "andi" if name in _CONJUNCTIONS else "xori" if name in _PARITIES else "ori"
        return [builder.op(f"arith.{op}", before[0], builder.cast(term, BYTE))]

    if wide == BOOL:
        start = builder.constant(start.constant or 0, BYTE)
    result: Array = reduce(builder, a.shape, axes, [start], step)[0]
    if initial is not None:
        first = as_type(builder, as_type(builder, initial, dtype), wide)
        result = as_array(builder, apply(builder, name, first, as_type(builder, result, wide)))
    return result if result.dtype == dtype else converted(result, dtype)


def reduction(name: str, default_axis: Any = None) -> Implementation:
    def with_dtype(
        builder: Builder,
        a: Any,
        axis: Any = default_axis,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = None,
        initial: Any = None,
        where: Any = None,
    ) -> Any:
        a = as_array(builder, a)
        axes = as_axes(axis, a.ndim)
        result = reduced(builder, name, a, axes, total_type(name, a, dtype, out), initial, where)
        return write_out(builder, out, finished(result, a.ndim, axes, keepdims))

    def without(
        builder: Builder,
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = None,
        initial: Any = None,
        where: Any = None,
    ) -> Any:
        return with_dtype(builder, a, axis, None, out, keepdims, initial, where)

    return with_dtype if name in ("add", "multiply") or default_axis is not None else without


total = implements(np.sum, method="sum")(reduction("add"))
implements(np.prod, method="prod")(reduction("multiply"))
implements(np.max, np.amax, method="max")(reduction("maximum"))
implements(np.min, np.amin, method="min")(reduction("minimum"))
is_any = implements(np.any, method="any")(reduction("logical_or"))
are_all = implements(np.all, method="all")(reduction("logical_and"))


@implements(np.trace, method="trace")
def _trace(
    builder: Builder, a: Any, offset: Any = None, axis1: Any = 0, axis2: Any = 1, dtype: Any = None
) -> Any:
    return total(builder, diagonal(builder, a, offset, axis1, axis2), -1, dtype)


def inexact(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else FLOAT64


def _average(
    builder: Builder, a: Array, axis: Any, dtype: DType, keepdims: Any, where: Any, less: Any = None
) -> Any:
    count: Any = size_of(builder, [a.shape[axis] for axis in as_axes(axis, a.ndim)])
    if where is not None:
        ones = uniform(builder.constant(1, INT64), a.shape, builder)
        count = total(builder, ones, axis, keepdims=keepdims, where=where)
    if less is not None:
        count = apply(
            builder, "maximum", apply(builder, "subtract", count, less), number(builder, 0)
        )
    summed = total(builder, a, axis, working_type(dtype), None, keepdims, None, where)
    # In 64 bits, since a narrower float may not hold the count.
    count = as_type(builder, count, FLOAT64)
    return as_type(builder, apply(builder, "divide", summed, count), dtype)


@implements(np.mean, method="mean")
def _mean(
    builder: Builder,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = None,
    *,
    where: Any = None,
) -> Any:
    a = as_array(builder, a)
    dtype = as_dtype(dtype, _with_out(inexact(a.dtype), out))
    return write_out(builder, out, _average(builder, a, axis, dtype, keepdims, where))


def _squared_size(builder: Builder, x: Any) -> Any:
    if x.dtype.kind != "c":
        return apply(builder, "multiply", x, x)
    return apply(
        builder,
        "add",
        *(apply(builder, "square", apply(builder, part, x)) for part in ("real", "imag")),
    )


def _spread(is_root: bool) -> Implementation:
    def spread(
        builder: Builder,
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = None,
        keepdims: Any = None,
        *,
        where: Any = None,
    ) -> Any:
        a = as_array(builder, a)
        if isinstance(a, LazyArray):
            a.is_shared = True
        wanted = as_dtype(dtype, _with_out(inexact(a.dtype), out))
        wide = working_type(wanted)
        mean = _average(builder, a, axis, wide, number(builder, axis is not None), where)
        squares = as_array(builder, _squared_size(builder, apply(builder, "subtract", a, mean)))
        if dtype is None and wanted.kind == "c":
            wide = wanted = part_of(wanted)
        result = _average(builder, squares, axis, wide, keepdims, where, ddof)
        result = apply(builder, "sqrt", result) if is_root else result
        return write_out(builder, out, as_type(builder, result, wanted))

    return spread


implements(np.var, method="var")(_spread(is_root=False))
implements(np.std, method="std")(_spread(is_root=True))


def euclidean_norm(builder: Builder, x: Any, axis: Any, keepdims: Any) -> Any:
    x = as_array(builder, x)
    squares = _squared_size(builder, as_type(builder, x, working_type(inexact(x.dtype))))
    length = apply(builder, "sqrt", total(builder, squares, axis, keepdims=keepdims))
    return as_type(builder, length, x.dtype) if x.dtype == np.float16 else length


def _place_of(name: str, extreme: str, beats: str) -> Implementation:
    def find(
        builder: Builder, a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = None
    ) -> Any:
        given = as_array(builder, a)
        a, along = flat_or_along(builder, given, axis)
        require(a.shape[along] > 0, ValueError, f"attempt to get {name} of an empty sequence")
        # Booleans as bytes, whose order the optimiser knows.
        source, dtype = a.operand(), BYTE if a.dtype == BOOL else a.dtype

        def step(generic: GenericOp, before: Sequence[Value]) -> list[Value]:
            (best, place), term = before, builder.cast(source.read(generic, generic.axes), dtype)
            wins = evaluate(builder, beats, [term, best], BOOL)
            if term.dtype.kind in "fc":
                # The first NaN wins.
                is_first_nan = builder.op(
                    "arith.andi",
                    builder.compare("ne", term, term),
                    builder.compare("eq", best, best),
                )
                wins = builder.op("arith.ori", wins, is_first_nan)
            here = generic.position(generic.axes[along], a.shape[along]).value
            return [builder.select(wins, term, best), builder.select(wins, here, place)]

        _, places = reduce(
            builder,
            a.shape,
            [along],
            [builder.cast(_identity(builder, extreme, a.dtype), dtype), builder.constant(0, INT64)],
            step,
        )
        return write_out(
            builder, out, finished(places, given.ndim, as_axes(axis, given.ndim), keepdims)
        )

    return find


implements(np.argmax, method="argmax")(_place_of("argmax", "maximum", "greater"))
implements(np.argmin, method="argmin")(_place_of("argmin", "minimum", "less"))
