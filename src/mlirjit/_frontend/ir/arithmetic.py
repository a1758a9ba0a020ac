"""The functions whose meaning in NumPy takes more than one op."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.scalars import BOOL, Value

Rule = Callable[..., Value]
_LARGEST_UNROLLED_POWER = 64
# The relation that holds with the operands swapped.
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def same(builder: Builder, x: Value) -> Value:
    return x


def negated(builder: Builder, x: Value) -> Value:
    return builder.op("arith.subi", builder.constant(0, x.dtype), x)


def inverted(builder: Builder, x: Value) -> Value:
    ones = np.iinfo(x.dtype).max if x.dtype.kind == "u" else -1
    return builder.op("arith.xori", x, builder.constant(ones, x.dtype))


def comparison(relation: str) -> Rule:
    def compare(builder: Builder, a: Value, b: Value) -> Value:
        if a.dtype == b.dtype:
            return builder.compare(relation, a, b)
        # NumPy compares an int64 with a uint64 exactly.
        is_negative = builder.compare("lt", a if a.dtype.kind == "i" else b, 0)
        holds_then = relation in (("ne", "lt", "le") if a.dtype.kind == "i" else ("ne", "gt", "ge"))
        unsigned = builder.compare(
            relation, *(x._replace(dtype=np.dtype(np.uint64)) for x in (a, b))
        )
        return builder.select(is_negative, builder.constant(holds_then, unsigned.dtype), unsigned)

    return compare


def compare_exactly(builder: Builder, relation: str, integer: Value, real: Value) -> Value:
    """As Python compares a 64-bit integer with a double: the integer is not rounded."""
    if real.dtype.kind == "c":
        x, y = builder.complex_parts(real)
        parts = compare_exactly(builder, relation, integer, x), builder.compare(relation, y, 0)
        return builder.op("arith.andi" if relation == "eq" else "arith.ori", *parts)
    rounded, is_signed = builder.cast(integer, real.dtype), integer.dtype.kind == "i"
    roughly = builder.compare(relation, rounded, real)
    if real.constant is not None and abs(real.constant) < 2**53:
        return roughly
    # Rounding keeps the order, so only a tie can mislead.
    is_beyond = builder.compare("ge", rounded, 2.0 ** (64 - is_signed))
    inside = builder.select(is_beyond, builder.constant(0, real.dtype), rounded)
    back = builder.value(
        f"arith.fpto{'s' if is_signed else 'u'}i {inside.name} : f64 to i64", integer.dtype
    )
    at_a_tie = builder.select(
        is_beyond,
        builder.constant(relation in ("lt", "le", "ne"), BOOL),
        builder.compare(relation, integer, back),
    )
    return builder.select(builder.compare("eq", rounded, real), at_a_tie, roughly)


def scaled(factor: float) -> Rule:
    return lambda builder, x: builder.op("arith.mulf", x, builder.constant(factor, x.dtype))


def sign(builder: Builder, x: Value) -> Value:
    """A NaN stays one."""
    result = builder.select(builder.compare("eq", x, 0), builder.constant(0, x.dtype), x)
    if x.dtype.kind != "u":
        result = builder.select(builder.compare("lt", x, 0), builder.constant(-1, x.dtype), result)
    return builder.select(builder.compare("gt", x, 0), builder.constant(1, x.dtype), result)


def ndtr(builder: Builder, x: Value) -> Value:
    return scaled(0.5)(builder, builder.op("math.erfc", scaled(-math.sqrt(0.5))(builder, x)))


def hypot(builder: Builder, a: Value, b: Value) -> Value:
    """By selection, so that each side is one smooth formula, whose derivatives are all right."""
    sizes = [builder.op("math.absf", x) for x in (a, b)]
    is_first = builder.compare("gt", *sizes)
    large, small = builder.select(is_first, *sizes), builder.select(is_first, b, a)
    zero, one = builder.constant(0, a.dtype), builder.constant(1, a.dtype)
    is_zero = builder.compare("eq", builder.op("arith.addf", *sizes), 0)
    # Even on the side that is not selected, 0 / 0 would make the slope a NaN.
    ratio = builder.op("arith.divf", small, builder.select(is_zero, one, large))
    root = builder.op(
        "math.sqrt", builder.op("arith.addf", builder.op("arith.mulf", ratio, ratio), one)
    )
    at_zero = zero
    if builder.derivative_depth:
        # Written as a norm, so that its square keeps its curvature there.
        x, y = (builder.select(is_zero, side, one) for side in (a, b))
        squares = builder.op(
            "arith.addf", builder.op("arith.mulf", x, x), builder.op("arith.mulf", y, y)
        )
        at_zero = builder.op("math.sqrt", squares)
    result = builder.select(is_zero, at_zero, builder.op("arith.mulf", large, root))
    is_infinite = builder.op(
        "arith.ori", *(builder.compare("eq", size, math.inf) for size in sizes)
    )
    return builder.select(is_infinite, builder.constant(math.inf, a.dtype), result)


def logaddexp(builder: Builder, a: Value, b: Value) -> Value:
    """By selection, as `hypot` is."""
    is_first = builder.compare("gt", a, b)
    large, small = builder.select(is_first, a, b), builder.select(is_first, b, a)
    rest = builder.op("math.log1p", builder.op("math.exp", builder.op("arith.subf", small, large)))
    is_endless = builder.op(
        "arith.andi", builder.compare("eq", a, b), builder.op("math.isinf", a, gives=BOOL)
    )
    return builder.select(is_endless, a, builder.op("arith.addf", large, rest))


def _is_within_width(builder: Builder, count: Value) -> Value:
    return builder.op(
        "arith.cmpi ult,",
        count,
        builder.constant(8 * count.dtype.itemsize, count.dtype),
        gives=BOOL,
    )


def shifted_left(builder: Builder, x: Value, count: Value) -> Value:
    return builder.select(
        _is_within_width(builder, count),
        builder.op("arith.shli", x, count),
        builder.constant(0, x.dtype),
    )


def shifted_right(builder: Builder, x: Value, count: Value) -> Value:
    if x.dtype.kind == "u":
        return builder.select(
            _is_within_width(builder, count),
            builder.op("arith.shrui", x, count),
            builder.constant(0, x.dtype),
        )
    return builder.op(
        "arith.shrsi",
        x,
        builder.op("arith.minui", count, builder.constant(8 * x.dtype.itemsize - 1, x.dtype)),
    )


def reciprocal(builder: Builder, x: Value) -> Value:
    """NumPy takes that of an integer as a double."""
    real = x if x.dtype.kind == "f" else builder.cast(x, np.dtype(float))
    return builder.cast(builder.op("arith.divf", builder.constant(1, real.dtype), real), x.dtype)


def truncated_remainder(builder: Builder, a: Value, b: Value) -> Value:
    name = "arith.remsi" if a.dtype.kind == "i" else "arith.remui"
    if b.constant not in (None, 0, -1):
        return builder.op(name, a, b)
    gives_zero = builder.compare("eq", b, 0)
    if a.dtype.kind == "i":
        gives_zero = builder.op("arith.ori", gives_zero, builder.compare("eq", b, -1))
    return builder.op(name, a, builder.select(gives_zero, builder.constant(1, a.dtype), b))


def _has_wrong_sign(builder: Builder, remainder: Value, divisor: Value) -> Value:
    differs = builder.op(
        "arith.xori", builder.compare("lt", remainder, 0), builder.compare("lt", divisor, 0)
    )
    return builder.op("arith.andi", differs, builder.compare("ne", remainder, 0))


def _integer_divmod(builder: Builder, a: Value, b: Value) -> tuple[Value, Value]:
    """Both are zero for a divisor of zero, and the lowest integer over -1 wraps."""
    zero, one = builder.constant(0, a.dtype), builder.constant(1, a.dtype)
    known = 0 if b.constant is None else int(b.constant.real)
    if known > 0 and known.bit_count() == 1:
        shift = "arith.shrsi" if a.dtype.kind == "i" else "arith.shrui"
        count, low_bits = (
            builder.constant(n, a.dtype) for n in (known.bit_length() - 1, known - 1)
        )
        return builder.op(shift, a, count), builder.op("arith.andi", a, low_bits)
    is_zero = builder.compare("eq", b, 0)
    divisor = b if known else builder.select(is_zero, one, b)
    if a.dtype.kind == "u":
        quotient = builder.op("arith.divui", a, divisor)
    else:
        # For n < 0 < d, floor(n / d) is ~(~n / d), and floor(n / -d) is ~floor((n - 1) / d).
        flips = zero if known > 0 else builder.cast(builder.compare("lt", b, 0), a.dtype)
        sign = negated(builder, builder.cast(builder.compare("lt", a, flips), a.dtype))
        n = builder.op("arith.xori", builder.op("arith.subi", a, flips), sign)
        size = b if known > 0 else builder.op("math.absi", divisor)
        sign = builder.op("arith.xori", sign, negated(builder, flips))
        quotient = builder.op("arith.xori", builder.op("arith.divui", n, size), sign)
    remainder = builder.op("arith.subi", a, builder.op("arith.muli", quotient, divisor))
    return quotient if known else builder.select(is_zero, zero, quotient), remainder


def _float_divmod(builder: Builder, a: Value, b: Value) -> tuple[Value, Value]:
    zero, one = builder.constant(0, a.dtype), builder.constant(1, a.dtype)
    plain, remainder = builder.op("arith.divf", a, b), builder.op("arith.remf", a, b)
    is_over = _has_wrong_sign(builder, remainder, b)
    # Within rounding of a whole number, where the plain quotient may have rounded up to one.
    near = builder.op("arith.divf", builder.op("arith.subf", a, remainder), b)
    near = builder.select(is_over, builder.op("arith.subf", near, one), near)
    floor = builder.op("math.floor", near)
    rounds_up = builder.compare("gt", builder.op("arith.subf", near, floor), 0.5)
    quotient = builder.select(rounds_up, builder.op("arith.addf", floor, one), floor)
    quotient = builder.select(
        builder.compare("eq", near, 0), builder.op("math.copysign", zero, plain), quotient
    )
    adjusted = builder.select(is_over, builder.op("arith.addf", remainder, b), remainder)
    # A zero takes the divisor's sign. It is made from the remainder, to keep that one's slope.
    unit = builder.op("math.copysign", one, b)
    positive_zero = builder.op("arith.addf", builder.op("arith.mulf", remainder, unit), zero)
    return (
        builder.select(builder.compare("eq", b, 0), plain, quotient),
        builder.select(
            builder.compare("eq", remainder, 0),
            builder.op("arith.mulf", positive_zero, unit),
            adjusted,
        ),
    )


def divmod_part(part: int) -> Rule:
    return lambda builder, a, b: (_float_divmod if a.dtype.kind == "f" else _integer_divmod)(
        builder, a, b
    )[part]


def _by_squaring(builder: Builder, multiply: str, base: Value, exponent: int) -> Value:
    result = base if exponent else builder.constant(1, base.dtype)
    for bit in bin(exponent)[3:]:
        result = builder.op(multiply, result, result)
        result = builder.op(multiply, result, base) if bit == "1" else result
    return result


def _is_small_whole(exponent: Value) -> bool:
    return exponent.constant in range(_LARGEST_UNROLLED_POWER + 1)


def integer_power(builder: Builder, base: Value, exponent: Value) -> Value:
    if exponent.constant is not None and _is_small_whole(exponent):
        return _by_squaring(builder, "arith.muli", base, int(exponent.constant.real))
    if exponent.dtype.kind == "i":
        message = "an integer cannot be raised to a negative integer power; make one a float"
        builder.require(builder.compare("ge", exponent, 0), ValueError, message)
        return builder.op("math.ipowi", base, exponent)
    # The op takes its exponent to be signed, and half of any unsigned one is.
    one = builder.constant(1, base.dtype)
    root = builder.op("math.ipowi", base, builder.op("arith.shrui", exponent, one))
    is_odd = builder.compare("ne", builder.op("arith.andi", exponent, one), 0)
    return builder.op(
        "arith.muli", builder.op("arith.muli", root, root), builder.select(is_odd, base, one)
    )


def float_power(builder: Builder, base: Value, exponent: Value) -> Value:
    if builder.uses_libm:
        return builder.op("math.powf", base, exponent)
    if exponent.constant == 2:
        # As a product, `fastmath` can fuse it into a sum.
        return builder.op("arith.mulf", base, base)
    if exponent.constant == 0.5:
        return builder.op("math.sqrt", base)
    if exponent.constant in (-0.5, 1.5, -1.5):
        # A root is many times quicker, and these roundings are well within the bound.
        one, size = builder.constant(1, base.dtype), builder.op("math.absf", base)
        radicand = builder.select(builder.compare("eq", base, -math.inf), size, base)
        if exponent.constant == 1.5:
            # The root's slope is infinite at zero, where this power's is zero.
            is_zero = builder.compare("eq", base, 0)
            power = builder.op(
                "arith.mulf", size, builder.op("math.sqrt", builder.select(is_zero, one, radicand))
            )
            return builder.select(is_zero, builder.constant(0, base.dtype), power)
        root = builder.op("math.absf", builder.op("math.sqrt", radicand))
        return builder.op(
            "arith.divf",
            one if exponent.constant == -0.5 else builder.op("arith.divf", one, size),
            root,
        )
    return builder.op("math.powf", base, exponent)


def complex_quotient(builder: Builder, a: Value, b: Value) -> Value:
    """NumPy ignores the sign of a divisor that is zero, where C and MLIR pass it on."""
    zero = builder.constant(0, b.dtype)
    return builder.op("complex.div", a, builder.select(builder.compare("eq", b, zero), zero, b))


def complex_power(builder: Builder, base: Value, exponent: Value) -> Value:
    if exponent.constant is not None and _is_small_whole(exponent):
        return _by_squaring(builder, "complex.mul", base, int(exponent.constant.real))
    return builder.op("complex.pow", base, exponent)
