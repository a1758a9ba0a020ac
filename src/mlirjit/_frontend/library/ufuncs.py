"""NumPy's functions of elements, from the table that formulas use too."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlirjit._frontend.ir import ufunc_table as functions
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.scalars import BOOL, DType, part_of
from mlirjit._frontend.ops.elementwise import (
    apply,
    as_array,
    as_operand,
    converted,
    mapped,
    rearranged,
    require_castable,
    write_out,
)
from mlirjit._frontend.ops.iteration import truth
from mlirjit._frontend.ops.masks import nonzero
from mlirjit._frontend.ops.registry import Implementation, implements
from mlirjit._frontend.values import python_numbers
from mlirjit._frontend.values.arrays import Array, View
from mlirjit._frontend.values.coercions import as_dtype, as_integer
from mlirjit._frontend.values.lazy_arrays import LazyArray
from mlirjit._frontend.values.merging import choose
from mlirjit._frontend.values.numbers import Scalar, from_value, limits_of, number
from mlirjit._frontend.values.read_only import read_only

# For SciPy's ufuncs in the table, by identity: what computes the types that the table lacks.
FALLBACKS: dict[int, Implementation] = {}


def name_of_ufunc(function: object) -> str | None:
    """Its name in the table, if it is NumPy's or SciPy's own."""
    if not isinstance(function, np.ufunc):
        return None
    name = function.__name__
    homes = (np, sys.modules.get("scipy.special"))
    name = (
        functions.ALIASES.get(name, name)
        if any(getattr(h, name, None) is function for h in homes)
        else ""
    )
    return name if name in functions.FUNCTIONS else None


def as_type(builder: Builder, value: Any, dtype: DType) -> Scalar | Array:
    operand = as_operand(builder, value)
    if isinstance(operand, Scalar):
        return operand.converted(dtype)
    return operand if operand.dtype == dtype else converted(operand, dtype)


def is_weak(x: Scalar | Array) -> bool:
    """Whether it adapts to the dtype of what it meets."""
    return isinstance(x, Scalar) and x.is_python and x.type is not bool


def loop_of(ufunc: np.ufunc, operands: Sequence[Scalar | Array], dtype: Any = None) -> Any:
    """The dtypes that it converts its operands to, and then those of its results.

    As in a call of it, `dtype` is that of the results, and the operands' follow from that.
    """
    adapts = dtype is not None or not all(getattr(x, "is_python", False) for x in operands)
    types = [
        x.type if isinstance(x, Scalar) and adapts and is_weak(x) else x.dtype for x in operands
    ]
    signature: Any = (*[None] * ufunc.nin, *[dtype] * ufunc.nout)
    try:
        return ufunc.resolve_dtypes((*types, *[None] * ufunc.nout), signature=signature)
    except TypeError as error:
        raise Refusal(str(error), "convert the operands with .astype()") from None


def call_ufunc(name: str, ufunc: np.ufunc) -> Implementation:
    arity = functions.FUNCTIONS[name].arity
    is_scipys = not hasattr(np, ufunc.__name__)

    def call(
        builder: Builder, *operands: Any, out: Any = None, where: Any = None, dtype: Any = None
    ) -> Any:
        if len(operands) == arity + 1 and out is None:
            operands, out = operands[:-1], operands[-1]
        if len(operands) != arity:
            raise Refusal(f"{name}() takes {arity} operand{'s' * (arity > 1)}, got {len(operands)}")
        given = [as_operand(builder, x) for x in operands] if is_scipys or dtype is not None else []
        dtype = None if dtype is None else as_dtype(dtype)
        # SciPy's releases differ on what narrow numbers give, so ask the one that is in use.
        if dtype is not None or any(x.dtype.itemsize < 4 for x in given):
            *takes, dtype = loop_of(ufunc, given, dtype)
            # A comparison's operands stay as they are, since an int need not fit the other's dtype.
            if dtype != BOOL:
                given = [as_type(builder, *pair) for pair in zip(given, takes, strict=True)]
                operands = tuple(given)
        if is_scipys and any(x.dtype.kind == "c" for x in given):
            importlib.import_module("mlirjit._frontend.library.scipy_special")
            result = FALLBACKS[id(ufunc)](builder, *operands)
        else:
            result = apply(builder, name, *operands)
        if dtype is not None and result.dtype != dtype:
            raise Refusal(f"{name}() cannot give {dtype}", "convert its result with .astype()")
        if where is not None:
            if not isinstance(out, Array) or getattr(result, "may_fault", False):
                raise Refusal("where= cannot be compiled here", "give out= too, or use np.where()")
            require_castable(result.dtype, out.dtype)
            result = apply(builder, "where", where, as_type(builder, result, out.dtype), out)
        return write_out(builder, out, result)

    return call


def outer(builder: Builder, name: str, a: Any, b: Any, *, out: Any = None) -> Any:
    a, b = as_array(builder, a), as_array(builder, b)
    return write_out(
        builder, out, apply(builder, name, rearranged(a, [*range(a.ndim), *[None] * b.ndim]), b)
    )


@implements(np.nonzero, method="nonzero")
def _nonzero(builder: Builder, a: Any) -> Any:
    a = as_array(builder, a)
    return tuple(nonzero(a if a.dtype == BOOL else converted(a, BOOL)))


@implements(np.where)
def _where(builder: Builder, condition: Any, x: Any = None, y: Any = None, /) -> Any:
    if x is None and y is None:
        return _nonzero(builder, condition)
    return as_array(builder, apply(builder, "where", condition, x, y))


@implements(np.clip, method="clip")
def _clip(
    builder: Builder,
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    a = as_operand(builder, a)
    a = a.converted(a.dtype) if isinstance(a, Scalar) and a.is_python else a
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    if a.dtype.kind in "iu":
        # A Python int beyond the dtype is no bound.
        least, most = limits_of(a.dtype)
        low = low.max(least) if isinstance(low, Scalar) and low.type is int else low
        high = high.min(most) if isinstance(high, Scalar) and high.type is int else high
    if low is not None and high is not None:
        return write_out(builder, out, apply(builder, "clip", a, low, high))
    name, bound = ("maximum", low) if high is None else ("minimum", high)
    return write_out(builder, out, apply(builder, name, a, a if bound is None else bound))


@implements(np.round, np.around, method="round")
def round_to(builder: Builder, a: Any, decimals: Any = None, out: Any = None) -> Any:
    places = number(builder, 0) if decimals is None else as_integer(decimals, "decimals")
    a = as_operand(builder, a)

    if a.dtype.kind == "c":
        parts = [round_to(builder, apply(builder, part, a), places) for part in ("real", "imag")]
        if isinstance(a, Scalar):
            return write_out(
                builder, out, from_value(builder, builder.complex(*(x.value for x in parts)))
            )
        return write_out(
            builder, out, mapped(builder, a.dtype, parts, builder.complex, 1, "complex")
        )

    def scaled(there: str, back: str) -> Any:
        digits = python_numbers.operate("absolute", places)
        scale = apply(builder, "power", number(builder, 10.0), digits).converted(float)
        if digits.constant is not None and digits.constant < 309:
            scale = number(builder, 10.0**digits.constant)
        whole = apply(builder, "rint", apply(builder, there, a, scale))
        return as_type(builder, apply(builder, back, whole, scale), a.dtype)

    if places.constant == 0 or a.dtype.kind == "b":
        return write_out(builder, out, apply(builder, "round", a))
    rounded = choose(
        places < 0,
        lambda: scaled("divide", "multiply"),
        lambda: (
            apply(builder, "round", a) if a.dtype.kind in "iu" else scaled("multiply", "divide")
        ),
    )
    return write_out(builder, out, rounded)


def _part(part: str) -> Implementation:
    def get(builder: Builder, val: Any) -> Any:
        if isinstance(val, Array) and (val.dtype.kind == "c" or part == "real"):
            if val.dtype.kind != "c":
                return val
            return part_view(val, part[:2])
        if isinstance(val, Array) and val.ndim:
            zero = as_array(builder, number(builder, val.dtype.type(0))).stored()
            return read_only(zero.seen_as(val.shape, [number(builder, 0)] * val.ndim))
        result = apply(builder, part, val)
        if isinstance(val, Scalar) and val.is_python:
            return result.converted(float if val.type in (float, complex) else int)
        return result

    return get


def part_view(array: Array, part: str) -> Array:
    builder, source, dtype = array.builder, array.operand(), part_of(array.dtype)
    if isinstance(source, View):
        return source.with_part(part)
    return LazyArray(
        builder,
        dtype,
        array.shape,
        lambda: array.stored().with_part(part),
        lambda generic, at: builder.op(f"complex.{part}", source.read(generic, at), gives=dtype),
        [source],
        key=part,
    )


implements(np.real, attribute="real")(_part("real"))
implements(np.imag, attribute="imag")(_part("imag"))


@implements(method="conj conjugate")
def _conjugate(builder: Builder, a: Any) -> Any:
    if a.dtype.kind != "c":
        return a
    result = apply(builder, "conjugate", a)
    return result.converted(a.type) if isinstance(a, Scalar) and a.is_python else result


@implements(np.angle)
def angle(builder: Builder, z: Any, deg: Any = None) -> Any:
    turn = apply(builder, "arctan2", apply(builder, "imag", z), apply(builder, "real", z))
    in_degrees = number(builder, False) if deg is None else truth(builder, deg)
    return choose(in_degrees, lambda: apply(builder, "degrees", turn), lambda: turn)
