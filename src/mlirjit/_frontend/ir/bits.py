"""The ufuncs that work on the bits of a number, or loop over them."""

from __future__ import annotations

import math

import numpy as np

from mlirjit._frontend.ir.builder import SAFE, Builder
from mlirjit._frontend.ir.scalars import DType, Value, mlir_type

_INT64 = np.dtype(np.int64)


def reinterpreted(builder: Builder, x: Value, dtype: DType) -> Value:
    """The same bits, as a real number of another kind."""
    if mlir_type(x.dtype) == mlir_type(dtype):
        return Value(x.name, dtype)
    return builder.value(
        f"arith.bitcast {x.name} : {mlir_type(x.dtype)} to {mlir_type(dtype)}", dtype
    )


def _bits_of(builder: Builder, x: Value) -> Value:
    return reinterpreted(builder, x, np.dtype(f"i{x.dtype.itemsize}"))


def signbit(builder: Builder, x: Value) -> Value:
    return builder.compare("lt", _bits_of(builder, x), 0)


def nextafter(builder: Builder, x: Value, y: Value) -> Value:
    bits = _bits_of(builder, x)
    grows = builder.op("arith.xori", builder.compare("lt", x, y), builder.compare("lt", x, 0))
    step = builder.select(grows, *(builder.constant(n, bits.dtype) for n in (1, -1)))
    tiniest = builder.constant(float(np.finfo(x.dtype).smallest_subnormal), x.dtype)
    moved = builder.select(
        builder.compare("eq", x, 0),
        builder.op("math.copysign", tiniest, y),
        reinterpreted(builder, builder.op("arith.addi", bits, step), x.dtype),
    )
    differs = builder.op("arith.ori", builder.compare("lt", x, y), builder.compare("gt", x, y))
    return builder.select(differs, moved, builder.select(builder.compare("ne", x, x), x, y))


def spacing(builder: Builder, x: Value) -> Value:
    # NumPy's float16 always steps upwards.
    ends = [builder.constant(end, x.dtype) for end in (-math.inf, math.inf)]
    away = ends[1] if x.dtype.itemsize == 2 else builder.select(builder.compare("lt", x, 0), *ends)
    gap = builder.op("arith.subf", nextafter(builder, x, away), x)
    is_infinite = builder.compare("eq", builder.op("math.absf", x), math.inf)
    return builder.select(is_infinite, builder.constant(math.nan, x.dtype), gap)


def ldexp(builder: Builder, x: Value, exponent: Value) -> Value:
    """In steps that each fit a double. Only the last can round, and the others leave it room."""
    double = np.dtype(np.float64)
    result, rest = builder.cast(x, double), builder.cast(exponent, _INT64)

    def clamped(value: Value, low: int, high: int) -> Value:
        low_end, high_end = (builder.constant(end, _INT64) for end in (low, high))
        return builder.op("arith.minsi", builder.op("arith.maxsi", value, low_end), high_end)

    for is_last in (False, False, True):
        step = clamped(rest, -1022, 1023)
        if not is_last:
            is_small, zero = builder.compare("lt", rest, -1022), builder.constant(0, _INT64)
            step = builder.select(builder.compare("gt", rest, 1023), step, zero)
            step = builder.select(is_small, builder.constant(-969, _INT64), step)
        biased = builder.op("arith.addi", step, builder.constant(1023, _INT64))
        power = builder.op("arith.shli", biased, builder.constant(52, _INT64))
        result = builder.op("arith.mulf", result, reinterpreted(builder, power, double))
        rest = builder.op("arith.subi", rest, step)
    return builder.cast(result, x.dtype)


def _magnitude(builder: Builder, x: Value) -> Value:
    return builder.op("math.absi", x) if x.dtype.kind == "i" else x


def bitwise_count(builder: Builder, x: Value) -> Value:
    return builder.cast(builder.op("math.ctpop", _magnitude(builder, x)), np.dtype(np.uint8))


def gcd(builder: Builder, a: Value, b: Value) -> Value:
    """Euclid's algorithm."""
    first, second = (_magnitude(builder, x).name for x in (a, b))
    result, unused, x, y, more, u, v, rest = (builder.fresh() for _ in range(8))
    type_, zero = mlir_type(a.dtype), builder.constant(0, a.dtype).name
    both = f"{type_}, {type_}"
    builder.statement(
        f"{result}, {unused} = scf.while ({x} = {first}, {y} = {second}) "
        f": ({both}) -> ({both}) {{\n"
        f"{more} = arith.cmpi ne, {y}, {zero} : {type_}\n"
        f"scf.condition({more}) {x}, {y} : {both}\n}} do {{\n^body({u}: {type_}, {v}: {type_}):\n"
        f"{rest} = arith.remui {u}, {v} {SAFE} : {type_}\nscf.yield {v}, {rest} : {both}\n}}"
    )
    return Value(result, a.dtype)


def lcm(builder: Builder, a: Value, b: Value) -> Value:
    divisor = builder.op("arith.maxui", gcd(builder, a, b), builder.constant(1, a.dtype))
    share = builder.op("arith.divui", _magnitude(builder, a), divisor)
    return builder.op("arith.muli", share, _magnitude(builder, b))
