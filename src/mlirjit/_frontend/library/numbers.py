"""Numbers taken apart into two, and Python's exact rounding and modular powers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.scalars import Value
from mlirjit._frontend.library.prelude import integer, refuse, unwrapped, write_out
from mlirjit._frontend.ops.registry import Overload, implements, intrinsic, overload
from mlirjit._frontend.values.coercions import as_integer
from mlirjit._frontend.values.numbers import FLOAT64, Scalar, from_value, number
from mlirjit._frontend.values.python_numbers import operate

# A double holds each of these exactly.
_POWERS_OF_TEN = tuple(float(10**n) for n in range(23))


@overload(np.divmod)
def _divmod(x1: Any, x2: Any, /) -> Any:
    return np.floor_divide(x1, x2), np.remainder(x1, x2)


def _as_floats(x: Any) -> Any:
    x = np.asarray(x)
    return x.astype(np.sqrt(x).dtype, copy=False)


@overload(np.modf)
def _modf(x: Any, /) -> Any:
    x = _as_floats(x)
    whole = np.trunc(x)
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


@overload(np.frexp, checks=False)
def _frexp(x: Any, /) -> Any:
    x = _as_floats(x)
    is_tiny = np.abs(x.astype(float)) < 2.0**-1000
    bits = np.asarray(x.astype(float) * np.where(is_tiny, 2.0**100, 1.0)).view(np.int64)
    exponent = (bits >> 52 & 0x7FF) - np.where(is_tiny, 1122, 1022)
    exponent = np.where(np.isfinite(x) & (x != 0), exponent, 0).astype(np.intc)
    return np.ldexp(x, -exponent), unwrapped(exponent)


@overload(np.fix)
def _fix(x: Any, out: Any = None) -> Any:
    return write_out(out, np.trunc(x))


@overload(math.modf)
def _python_modf(x: Any, /) -> Any:
    fraction, whole = np.modf(float(x))
    return float(fraction), float(whole)


@overload(math.frexp)
def _python_frexp(x: Any, /) -> Any:
    fraction, exponent = np.frexp(float(x))
    return float(fraction), int(exponent)


@overload(math.ldexp)
def _python_ldexp(x: Any, i: Any, /) -> Any:
    result = float(np.ldexp(float(x), np.int64(integer(i))))
    if math.isinf(result) and math.isfinite(x):
        raise OverflowError("math range error")
    return result


@overload(math.nextafter)
def _python_nextafter(x: Any, y: Any, /) -> Any:
    return float(np.nextafter(float(x), float(y)))


@overload(math.lcm)
def _python_lcm(a: Any, b: Any, /) -> Any:
    return abs(integer(a) // max(math.gcd(a, b), 1) * integer(b))


@overload(math.comb)
def _python_comb(n: Any, k: Any, /) -> Any:
    n, k = integer(n), integer(k)
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    count = int(k <= n)
    for i in range(1, min(k, n - k) + 1):
        # Divided first, so that no step is larger than the result.
        common = math.gcd(count, i)
        count = count // common * ((n - i + 1) // (i // common))
    return count


@overload(math.perm)
def _python_perm(n: Any, k: Any = None, /) -> Any:
    n = integer(n)
    k = n if k is None else integer(k)
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    count = int(k <= n)
    for i in range(k * count):
        count *= n - i
    return count


def _python_remainder(x: Any, y: Any, /) -> Any:
    x, y = float(x), float(y)
    rest = abs(math.fmod(x, y))
    other = abs(y) - rest
    # A tie goes to the even multiple.
    if rest > other or (rest == other and abs(math.fmod(x, 2 * y)) > rest):
        rest = -other
    return math.copysign(1.0, x) * rest


implements(math.remainder)(Overload(_python_remainder, checks=True, uses_libm=True))


@overload(math.ulp)
def _python_ulp(x: Any, /) -> Any:
    size = abs(float(x))
    if not math.isfinite(size):
        return size
    above = math.nextafter(size, math.inf)
    return above - size if math.isfinite(above) else size - math.nextafter(size, 0.0)


@intrinsic
def _fused(builder: Builder, *operands: Scalar) -> Scalar:
    """a * b + c, rounded once."""
    return from_value(builder, builder.op("math.fma", *(x.to(FLOAT64) for x in operands)))


@intrinsic
def _rounded_by_python(builder: Builder, x: Scalar, digits: Scalar) -> Scalar:
    # A step function has no slope.
    fixed = builder.value(f'"mlirjit.constant"({x.value.name}) : (f64) -> f64', FLOAT64)
    operands = [fixed if builder.derivative_depth else x.value, digits.value]
    rounded = builder.function_of("python.round", operands, FLOAT64)
    return Scalar(builder, float, rounded.name)


def _round_float(x: Any, digits: Any) -> Any:
    if not -len(_POWERS_OF_TEN) < digits < len(_POWERS_OF_TEN):
        result = _rounded_by_python(x, digits)
        if math.isinf(result) and math.isfinite(x):
            raise OverflowError("rounded value too large to represent")
        return result
    scale = _POWERS_OF_TEN[abs(digits)]
    scaled = x * scale if digits >= 0 else x / scale
    if not abs(scaled) < 2.0**53:
        return x
    # Scaling may have made a tie of what is none. What it lost says which way to go.
    lost = _fused(x, scale, -scaled) if digits >= 0 else _fused(-scaled, scale, x)
    whole = np.rint(scaled)
    if abs(scaled - whole) == 0.5 and lost != 0:
        whole = np.ceil(scaled) if lost > 0 else np.floor(scaled)
    return float(whole / scale if digits >= 0 else whole * scale)


def _round_digits(number: Any, ndigits: Any) -> Any:
    digits = integer(ndigits, "ndigits")
    if isinstance(number, complex):
        refuse("a complex number cannot be rounded", "round its .real and .imag")
    if isinstance(number, float):
        return _round_float(number, digits)
    if digits >= 0:
        return int(number)
    if digits < -18:
        if digits == -19 and abs(number) > 5 * 10**18:
            raise OverflowError("this int does not fit in 64 bits")
        return 0
    unit = 10**-digits
    whole, rest = divmod(int(number), unit)
    return (whole + int(2 * rest + (whole & 1) > unit)) * unit


# Its arithmetic must be exact, so no option may reorder it.
round_digits = Overload(_round_digits, checks=True, uses_libm=True)


def _round_scaled(number: Any, ndigits: Any) -> Any:
    """Numba's: it rounds the scaled number, so 2.675 goes to 2.68."""
    x, digits = float(number), integer(ndigits, "ndigits")
    if digits < 0:
        scale = _power_of_ten(-digits)
        return _rint_as(number, x / scale) * scale if math.isfinite(x) else np.float64(x)
    first, second = (
        (_power_of_ten(digits - 22), 1e22) if digits > 22 else (_power_of_ten(digits), 1.0)
    )
    scaled = np.float64(x) * first * second
    return _rint_as(number, scaled) / second / first if math.isfinite(scaled) else np.float64(x)


def _rint_as(like: Any, x: Any) -> Any:
    return np.float64(np.rint(np.float32(x) if isinstance(like, np.float32) else x))


def _power_of_ten(n: Any) -> Any:
    return np.float64(_POWERS_OF_TEN[n]) if n < len(_POWERS_OF_TEN) else np.float64(10) ** n


round_scaled = Overload(_round_scaled, checks=True, uses_libm=True)


@intrinsic
def _product_modulo(builder: Builder, a: Scalar, b: Scalar, modulus: Scalar) -> Scalar:
    """Of numbers that are not negative, in 128 bits."""
    x, y, m = (builder.pure(f"arith.extui {n.value.name} : i64 to i128") for n in (a, b, modulus))
    product = builder.pure(f"arith.muli {x}, {y} : i128")
    rest = builder.pure(f"arith.remui {product}, {m} {{mlirjit.safe}} : i128")
    name = builder.pure(f"arith.trunci {rest} : i128 to i64")
    return Scalar(builder, int, name).within(0, modulus.high)


def _times(a: Any, b: Any, modulus: Any) -> Any:
    if modulus <= 1 << 32:
        return int(np.uint64(a) * np.uint64(b) % np.uint64(modulus))
    return _product_modulo(a, b, modulus)


def _inverse_modulo(a: Any, modulus: Any) -> Any:
    """The extended algorithm of Euclid."""
    divisor, factor, next_factor = modulus, 0, 1
    while a:
        quotient = divisor // a
        divisor, a = a, divisor - quotient * a
        factor, next_factor = next_factor, factor - quotient * next_factor
    if divisor != 1:
        raise ValueError("base is not invertible for the given modulus")
    return factor % modulus


@overload()
def modular_power(base: Any, exp: Any, mod: Any) -> Any:
    exponent, modulus = integer(exp, "exp"), abs(integer(mod, "mod"))
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    square, result = integer(base, "base") % modulus, 1 % modulus
    if exponent < 0:
        square, exponent = _inverse_modulo(square, modulus), -exponent
    while exponent:
        if exponent & 1:
            result = _times(result, square, modulus)
        square, exponent = _times(square, square, modulus), exponent >> 1
    return result - modulus if mod < 0 and result else result


def _counts_bits(method: str, count: Callable[[Builder, Value], Value]) -> None:
    @implements(method=method)
    def counted(builder: Builder, x: Any) -> Scalar:
        size = operate("absolute", as_integer(x, f"what has .{method}()"))
        if size.constant is not None:
            return number(builder, getattr(size.constant, method)())
        return Scalar(builder, int, count(builder, size.value).name).within(0, 64)


_counts_bits("bit_count", lambda builder, x: builder.op("math.ctpop", x))
_counts_bits(
    "bit_length",
    lambda builder, x: builder.op(
        "arith.subi", builder.constant(64, x.dtype), builder.op("math.ctlz", x)
    ),
)
