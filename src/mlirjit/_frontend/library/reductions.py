"""Sums, extremes and their kin, along axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import BOOL, DType, Value, part_of
from mlirjit._frontend.ir.ufunc_table import evaluate, signature_of
from mlirjit._frontend.library.shapes import diagonal, flat
from mlirjit._frontend.library.ufuncs import as_type
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    converted,
    rearranged,
    write_out,
)
from mlirjit._frontend.ops.masks import Selection
from mlirjit._frontend.ops.registry import Implementation, implements
from mlirjit._frontend.values.arrays import BYTE, Array, LazyArray
from mlirjit._frontend.values.linalg import GenericOp, reduce
from mlirjit._frontend.values.numbers import (
    FLOAT64,
    INT64,
    from_value,
    limits_of,
    number,
    require,
    size_of,
)
from mlirjit._frontend.values.values import as_axes, as_axis, as_constant, as_dtype

_FLOAT32 = np.dtype(np.float32)
REDUCIBLE = ("add", "multiply", "maximum", "minimum", "logical_and", "logical_or")


def _identity(builder: Builder, name: str, dtype: DType) -> Value:
    if name not in ("maximum", "minimum"):
        return builder.constant(name in ("multiply", "logical_and"), dtype)
    ends: Any = (-np.inf, np.inf) if dtype.kind == "f" else limits_of(dtype)
    return builder.constant(ends[name == "minimum"], dtype)


def _result_type(name: str, dtype: DType) -> DType:
    if name.startswith("logical"):
        return BOOL
    if name in ("add", "multiply") and dtype.kind in "biu":
        return np.dtype(np.uint64) if dtype.kind == "u" else INT64
    return dtype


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


def reduced(builder: Builder, name: str, a: Array, axes: Sequence[int], dtype: DType) -> Array:
    if name in ("maximum", "minimum"):
        message = f"zero-size array to reduction operation {name} which has no identity"
        require(size_of(builder, [a.shape[axis] for axis in axes]) > 0, ValueError, message)
    wide = working_type(dtype)
    start = _identity(builder, name, wide)
    if isinstance(a, Selection) and a.is_current and axes:
        a = apply(builder, "where", a.mask, converted(a.whole, wide), from_value(builder, start))
        axes = range(a.ndim)
    source = a.operand()

    def step(generic: GenericOp, before: Sequence[Value]) -> list[Value]:
        term = builder.cast(source.read(generic, generic.axes), wide)
        if wide != BOOL:
            return [evaluate(builder, name, [before[0], term], wide)]
        # As bytes, which the optimiser knows how to combine.
        op = "arith.ori" if name in ("add", "maximum", "logical_or") else "arith.andi"
        return [builder.op(op, before[0], builder.cast(term, BYTE))]

    if wide == BOOL:
        start = builder.constant(start.constant or 0, BYTE)
    (result,) = reduce(builder, a.shape, axes, [start], step)
    return result if result.dtype == dtype else converted(result, dtype)


def reduction(name: str, default_axis: Any = None) -> Implementation:
    def with_dtype(
        builder: Builder,
        a: Any,
        axis: Any = default_axis,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = None,
    ) -> Any:
        a = as_array(builder, a)
        axes = as_axes(axis, a.ndim)
        result = reduced(builder, name, a, axes, total_type(name, a, dtype, out))
        return write_out(builder, out, finished(result, a.ndim, axes, keepdims))

    def without(
        builder: Builder, a: Any, axis: Any = None, out: Any = None, keepdims: Any = None
    ) -> Any:
        return with_dtype(builder, a, axis, None, out, keepdims)

    return with_dtype if name in ("add", "multiply") or default_axis is not None else without


total = implements(np.sum, method="sum")(reduction("add"))
implements(np.prod, method="prod")(reduction("multiply"))
largest = implements(np.max, np.amax, method="max")(reduction("maximum"))
smallest = implements(np.min, np.amin, method="min")(reduction("minimum"))
is_any = implements(np.any, method="any")(reduction("logical_or"))
are_all = implements(np.all, method="all")(reduction("logical_and"))


@implements(np.trace, method="trace")
def _trace(builder: Builder, a: Any) -> Any:
    return total(builder, diagonal(as_array(builder, a)))


def _inexact(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else FLOAT64


def _average(
    builder: Builder, a: Array, axis: Any, dtype: DType, keepdims: Any, less: Any = None
) -> Any:
    count = size_of(builder, [a.shape[axis] for axis in as_axes(axis, a.ndim)])
    if less is not None:
        count = apply(
            builder, "maximum", apply(builder, "subtract", count, less), number(builder, 0)
        )
    summed = total(builder, a, axis, working_type(dtype), None, keepdims)
    # In 64 bits, since a narrower float may not hold the count.
    return as_type(builder, apply(builder, "divide", summed, count.converted(FLOAT64)), dtype)


@implements(np.mean, method="mean")
def _mean(
    builder: Builder,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = None,
) -> Any:
    a = as_array(builder, a)
    dtype = as_dtype(dtype, _with_out(_inexact(a.dtype), out))
    return write_out(builder, out, _average(builder, a, axis, dtype, keepdims))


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
    ) -> Any:
        a = as_array(builder, a)
        if isinstance(a, LazyArray):
            a.is_shared = True
        wanted = as_dtype(dtype, _with_out(_inexact(a.dtype), out))
        wide = working_type(wanted)
        mean = _average(builder, a, axis, wide, None if axis is None else number(builder, True))
        squares = as_array(builder, _squared_size(builder, apply(builder, "subtract", a, mean)))
        if dtype is None and wanted.kind == "c":
            wide = wanted = part_of(wanted)
        result = _average(builder, squares, axis, wide, keepdims, ddof)
        result = apply(builder, "sqrt", result) if is_root else result
        return write_out(builder, out, as_type(builder, result, wanted))

    return spread


implements(np.var, method="var")(_spread(is_root=False))
implements(np.std, method="std")(_spread(is_root=True))


@implements(np.linalg.norm)
def _norm(
    builder: Builder, x: Any, ord: None = None, axis: Any = None, keepdims: Any = None
) -> Any:
    if ord is not None:
        raise Refusal(
            "only the default norm can be compiled", "write another out, as in np.abs(x).sum()"
        )
    x = as_array(builder, x)
    squares = _squared_size(builder, as_type(builder, x, working_type(_inexact(x.dtype))))
    length = apply(builder, "sqrt", total(builder, squares, axis, keepdims=keepdims))
    return as_type(builder, length, x.dtype) if x.dtype == np.float16 else length


def _place_of(name: str, extreme: str, beats: str) -> Implementation:
    def find(
        builder: Builder, a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = None
    ) -> Any:
        given = as_array(builder, a)
        if given.dtype.kind == "c":
            raise Refusal(f"{name} cannot take complex numbers", "take their abs() first")
        a, along = (flat(given), 0) if axis is None else (given, as_axis(axis, given.ndim))
        require(a.shape[along] > 0, ValueError, f"attempt to get {name} of an empty sequence")
        # Booleans as bytes, whose order the optimiser knows.
        source, dtype = a.operand(), BYTE if a.dtype == BOOL else a.dtype

        def step(generic: GenericOp, before: Sequence[Value]) -> list[Value]:
            (best, place), term = before, builder.cast(source.read(generic, generic.axes), dtype)
            wins = builder.compare(beats, term, best)
            if term.dtype.kind == "f":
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


implements(np.argmax, method="argmax")(_place_of("argmax", "maximum", "gt"))
implements(np.argmin, method="argmin")(_place_of("argmin", "minimum", "lt"))
