"""The functions whose meaning in NumPy takes more than one op."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlirjit._frontend.ir.scalars import BOOL, Emitter, Value, part_of

Rule = Callable[..., Value]
_LARGEST_UNROLLED_POWER = 64
# The relation that holds with the operands swapped.
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def same(e: Emitter, x: Value) -> Value:
    return x


def negated(e: Emitter, x: Value) -> Value:
    return e.op("arith.subi", e.constant(0, x.dtype), x)


def inverted(e: Emitter, x: Value) -> Value:
    ones = np.iinfo(x.dtype).max if x.dtype.kind == "u" else -1
    return e.op("arith.xori", x, e.constant(ones, x.dtype))


def comparison(relation: str) -> Rule:
    def compare(e: Emitter, a: Value, b: Value) -> Value:
        if a.dtype == b.dtype:
            return e.compare(relation, a, b)
        # NumPy compares an int64 with a uint64 exactly.
        is_negative = e.compare("lt", a if a.dtype.kind == "i" else b, 0)
        holds_then = relation in (("ne", "lt", "le") if a.dtype.kind == "i" else ("ne", "gt", "ge"))
        unsigned = e.compare(relation, *(x._replace(dtype=np.dtype(np.uint64)) for x in (a, b)))
        return e.select(is_negative, e.constant(holds_then, unsigned.dtype), unsigned)

    return compare


def compare_exactly(e: Emitter, relation: str, integer: Value, real: Value) -> Value:
    """As Python compares a 64-bit integer with a double: the integer is not rounded."""
    if real.dtype.kind == "c":
        x, y = (e.op(f"complex.{part}", real, gives=part_of(real.dtype)) for part in ("re", "im"))
        parts = compare_exactly(e, relation, integer, x), e.compare(relation, y, 0)
        return e.op("arith.andi" if relation == "eq" else "arith.ori", *parts)
    rounded, is_signed = e.cast(integer, real.dtype), integer.dtype.kind == "i"
    roughly = e.compare(relation, rounded, real)
    if real.constant is not None and abs(real.constant) < 2**53:
        return roughly
    # Rounding keeps the order, so only a tie can mislead.
    is_beyond = e.compare("ge", rounded, 2.0 ** (64 - is_signed))
    inside = e.select(is_beyond, e.constant(0, real.dtype), rounded)
    back = e.value(
        f"arith.fpto{'s' if is_signed else 'u'}i {inside.name} : f64 to i64", integer.dtype
    )
    at_a_tie = e.select(
        is_beyond,
        e.constant(relation in ("lt", "le", "ne"), BOOL),
        e.compare(relation, integer, back),
    )
    return e.select(e.compare("eq", rounded, real), at_a_tie, roughly)


def scaled(factor: float) -> Rule:
    return lambda e, x: e.op("arith.mulf", x, e.constant(factor, x.dtype))


def sign(e: Emitter, x: Value) -> Value:
    """A NaN stays one."""
    result = e.select(e.compare("eq", x, 0), e.constant(0, x.dtype), x)
    if x.dtype.kind != "u":
        result = e.select(e.compare("lt", x, 0), e.constant(-1, x.dtype), result)
    return e.select(e.compare("gt", x, 0), e.constant(1, x.dtype), result)


def ndtr(e: Emitter, x: Value) -> Value:
    return scaled(0.5)(e, e.op("math.erfc", scaled(-math.sqrt(0.5))(e, x)))


def hypot(e: Emitter, a: Value, b: Value) -> Value:
    """By selection, so that each side is one smooth formula, whose derivatives are all right."""
    sizes = [e.op("math.absf", x) for x in (a, b)]
    is_first = e.compare("gt", *sizes)
    large, small = e.select(is_first, *sizes), e.select(is_first, b, a)
    zero, one = e.constant(0, a.dtype), e.constant(1, a.dtype)
    is_zero = e.compare("eq", e.op("arith.addf", *sizes), 0)
    # Even on the side that is not selected, 0 / 0 would make the slope a NaN.
    ratio = e.op("arith.divf", small, e.select(is_zero, one, large))
    root = e.op("math.sqrt", e.op("arith.addf", e.op("arith.mulf", ratio, ratio), one))
    at_zero = zero
    if e.derivative_depth:
        # Written as a norm, so that its square keeps its curvature there.
        x, y = (e.select(is_zero, side, one) for side in (a, b))
        squares = e.op("arith.addf", e.op("arith.mulf", x, x), e.op("arith.mulf", y, y))
        at_zero = e.op("math.sqrt", squares)
    result = e.select(is_zero, at_zero, e.op("arith.mulf", large, root))
    is_infinite = e.op("arith.ori", *(e.compare("eq", size, math.inf) for size in sizes))
    return e.select(is_infinite, e.constant(math.inf, a.dtype), result)


def logaddexp(e: Emitter, a: Value, b: Value) -> Value:
    """By selection, as `hypot` is."""
    is_first = e.compare("gt", a, b)
    large, small = e.select(is_first, a, b), e.select(is_first, b, a)
    rest = e.op("math.log1p", e.op("math.exp", e.op("arith.subf", small, large)))
    is_endless = e.op("arith.andi", e.compare("eq", a, b), e.op("math.isinf", a, gives=BOOL))
    return e.select(is_endless, a, e.op("arith.addf", large, rest))


def _is_within_width(e: Emitter, count: Value) -> Value:
    return e.op(
        "arith.cmpi ult,", count, e.constant(8 * count.dtype.itemsize, count.dtype), gives=BOOL
    )


def shifted_left(e: Emitter, x: Value, count: Value) -> Value:
    return e.select(
        _is_within_width(e, count), e.op("arith.shli", x, count), e.constant(0, x.dtype)
    )


def shifted_right(e: Emitter, x: Value, count: Value) -> Value:
    if x.dtype.kind == "u":
        return e.select(
            _is_within_width(e, count), e.op("arith.shrui", x, count), e.constant(0, x.dtype)
        )
    return e.op(
        "arith.shrsi", x, e.op("arith.minui", count, e.constant(8 * x.dtype.itemsize - 1, x.dtype))
    )


def reciprocal(e: Emitter, x: Value) -> Value:
    """NumPy takes that of an integer as a double."""
    real = x if x.dtype.kind == "f" else e.cast(x, np.dtype(float))
    return e.cast(e.op("arith.divf", e.constant(1, real.dtype), real), x.dtype)


def truncated_remainder(e: Emitter, a: Value, b: Value) -> Value:
    gives_zero = e.compare("eq", b, 0)
    if a.dtype.kind == "i":
        gives_zero = e.op("arith.ori", gives_zero, e.compare("eq", b, -1))
    divisor = e.select(gives_zero, e.constant(1, a.dtype), b)
    return e.op("arith.remsi" if a.dtype.kind == "i" else "arith.remui", a, divisor)


def _has_wrong_sign(e: Emitter, remainder: Value, divisor: Value) -> Value:
    differs = e.op("arith.xori", e.compare("lt", remainder, 0), e.compare("lt", divisor, 0))
    return e.op("arith.andi", differs, e.compare("ne", remainder, 0))


def _integer_divmod(e: Emitter, a: Value, b: Value) -> tuple[Value, Value]:
    """Both are zero for a divisor of zero, and the lowest integer over -1 wraps."""
    zero, one = e.constant(0, a.dtype), e.constant(1, a.dtype)
    is_zero = e.compare("eq", b, 0)
    if a.dtype.kind == "u":
        b = e.select(is_zero, one, b)
        return e.select(is_zero, zero, e.op("arith.divui", a, b)), e.op("arith.remui", a, b)
    negates = e.compare("eq", b, -1)
    b = e.select(e.op("arith.ori", is_zero, negates), one, b)
    quotient, remainder = e.op("arith.divsi", a, b), e.op("arith.remsi", a, b)
    is_over = _has_wrong_sign(e, remainder, b)
    quotient = e.select(is_over, e.op("arith.subi", quotient, one), quotient)
    return (
        e.select(is_zero, zero, e.select(negates, negated(e, a), quotient)),
        e.select(is_over, e.op("arith.addi", remainder, b), remainder),
    )


def _float_divmod(e: Emitter, a: Value, b: Value) -> tuple[Value, Value]:
    zero, one = e.constant(0, a.dtype), e.constant(1, a.dtype)
    plain, remainder = e.op("arith.divf", a, b), e.op("arith.remf", a, b)
    is_over = _has_wrong_sign(e, remainder, b)
    # Within rounding of a whole number, where the plain quotient may have rounded up to one.
    near = e.op("arith.divf", e.op("arith.subf", a, remainder), b)
    near = e.select(is_over, e.op("arith.subf", near, one), near)
    floor = e.op("math.floor", near)
    rounds_up = e.compare("gt", e.op("arith.subf", near, floor), 0.5)
    quotient = e.select(rounds_up, e.op("arith.addf", floor, one), floor)
    quotient = e.select(e.compare("eq", near, 0), e.op("math.copysign", zero, plain), quotient)
    adjusted = e.select(is_over, e.op("arith.addf", remainder, b), remainder)
    # A zero takes the divisor's sign. It is made from the remainder, to keep that one's slope.
    unit = e.op("math.copysign", one, b)
    positive_zero = e.op("arith.addf", e.op("arith.mulf", remainder, unit), zero)
    return (
        e.select(e.compare("eq", b, 0), plain, quotient),
        e.select(e.compare("eq", remainder, 0), e.op("arith.mulf", positive_zero, unit), adjusted),
    )


def divmod_part(part: int) -> Rule:
    return lambda e, a, b: (_float_divmod if a.dtype.kind == "f" else _integer_divmod)(e, a, b)[
        part
    ]


def _by_squaring(e: Emitter, multiply: str, base: Value, exponent: int) -> Value:
    result = base if exponent else e.constant(1, base.dtype)
    for bit in bin(exponent)[3:]:
        result = e.op(multiply, result, result)
        result = e.op(multiply, result, base) if bit == "1" else result
    return result


def _is_small_whole(exponent: Value) -> bool:
    return exponent.constant in range(_LARGEST_UNROLLED_POWER + 1)


def integer_power(e: Emitter, base: Value, exponent: Value) -> Value:
    if exponent.constant is not None and _is_small_whole(exponent):
        return _by_squaring(e, "arith.muli", base, int(exponent.constant.real))
    if exponent.dtype.kind == "i":
        message = "an integer cannot be raised to a negative integer power; make one a float"
        e.require(e.compare("ge", exponent, 0), ValueError, message)
        return e.op("math.ipowi", base, exponent)
    # The op takes its exponent to be signed, and half of any unsigned one is.
    one = e.constant(1, base.dtype)
    root = e.op("math.ipowi", base, e.op("arith.shrui", exponent, one))
    is_odd = e.compare("ne", e.op("arith.andi", exponent, one), 0)
    return e.op("arith.muli", e.op("arith.muli", root, root), e.select(is_odd, base, one))


def float_power(e: Emitter, base: Value, exponent: Value) -> Value:
    if exponent.constant == 2:
        # As a product, `fastmath` can fuse it into a sum.
        return e.op("arith.mulf", base, base)
    if exponent.constant == 0.5:
        return e.op("math.sqrt", base)
    if exponent.constant in (-0.5, 1.5, -1.5):
        # A root is many times quicker, and these roundings are well within the bound.
        one, size = e.constant(1, base.dtype), e.op("math.absf", base)
        radicand = e.select(e.compare("eq", base, -math.inf), size, base)
        if exponent.constant == 1.5:
            # The root's slope is infinite at zero, where this power's is zero.
            is_zero = e.compare("eq", base, 0)
            power = e.op("arith.mulf", size, e.op("math.sqrt", e.select(is_zero, one, radicand)))
            return e.select(is_zero, e.constant(0, base.dtype), power)
        root = e.op("math.absf", e.op("math.sqrt", radicand))
        return e.op(
            "arith.divf", one if exponent.constant == -0.5 else e.op("arith.divf", one, size), root
        )
    return e.op("math.powf", base, exponent)


def complex_power(e: Emitter, base: Value, exponent: Value) -> Value:
    if exponent.constant is not None and _is_small_whole(exponent):
        return _by_squaring(e, "complex.mul", base, int(exponent.constant.real))
    return e.op("complex.pow", base, exponent)
