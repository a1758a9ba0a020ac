"""The `math` and `cmath` modules, which raise where NumPy gives a NaN or an infinity."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Callable
from typing import Any

from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.refusal import Refusal
from mlirjit._frontend.ir.ufunc_table import ALIASES, FUNCTIONS, PYTHON_TYPES
from mlirjit._frontend.library.ufuncs import angle
from mlirjit._frontend.ops.elementwise import apply
from mlirjit._frontend.ops.registry import Overload, implements, overload
from mlirjit._frontend.values.coercions import as_integer, as_scalar
from mlirjit._frontend.values.control import repeat, repeat_while
from mlirjit._frontend.values.numbers import FLOAT64, Scalar, check, number, require
from mlirjit._frontend.values.python_numbers import (
    as_by_pow,
    check_range,
    compare_real,
    operate,
    truncated,
)

_DOMAIN, _RANGE = "math domain error", "math range error"
# How the operand compares with a limit when it is outside the domain; with "size", its abs() does.
_OUTSIDE = {
    "sqrt": ("lt", 0),
    **dict.fromkeys(("log", "log2", "log10"), ("le", 0)),
    "log1p": ("le", -1),
    "acosh": ("lt", 1),
    **dict.fromkeys(("asin", "acos"), ("size gt", 1)),
    "atanh": ("size ge", 1),
    **dict.fromkeys(("sin", "cos", "tan"), ("size eq", math.inf)),
}
_OVERFLOWS = ("exp", "exp2", "expm1", "sinh", "cosh")
_ANYWHERE = (
    "atan",
    "tanh",
    "asinh",
    "erf",
    "erfc",
    "fabs",
    "cbrt",
    "degrees",
    "radians",
    "atan2",
    "copysign",
    "isnan",
    "isinf",
    "isfinite",
)


def _real(value: Any) -> Scalar:
    return as_scalar(value, "the argument of a math function").converted(float)


def _computed(name: str, *operands: Scalar) -> Scalar:
    result: Scalar = apply(operands[0].builder, ALIASES.get(name, name), *operands)
    return result.converted(PYTHON_TYPES[result.dtype.kind])


def _folded(
    builder: Builder, function: Callable[..., Any], operands: list[Scalar]
) -> Scalar | None:
    if any(x.constant is None for x in operands):
        return None
    try:
        return number(builder, function(*(x.constant for x in operands)))
    except (ValueError, OverflowError) as error:
        if builder.numba:
            return None
        builder.fail(type(error), str(error))


def _all_finite(*operands: Scalar) -> Scalar:
    first, *rest = (_computed("isfinite", x) for x in operands)
    return first & rest[0] if rest else first


def _function(name: str) -> Callable[..., Scalar]:
    def compute(builder: Builder, *values: Any) -> Scalar:
        if builder.numba and all(getattr(x, "dtype", None) == "f4" for x in values):
            return apply(builder, ALIASES.get(name, name), *values)  # type: ignore[no-any-return]
        operands = list(map(_real, values))
        if len(operands) != (arity := FUNCTIONS[ALIASES.get(name, name)].arity):
            raise Refusal(f"math.{name}() takes {arity} argument{'s' * (arity > 1)}")
        if (folded := _folded(builder, getattr(math, name), operands)) is not None:
            return folded
        if name in _OUTSIDE:
            relation, limit = _OUTSIDE[name]
            x = _computed("fabs", operands[0]) if relation.startswith("size") else operands[0]
            check(~compare_real(x, relation[-2:], limit), ValueError, _DOMAIN)
        result = _computed(name, *operands)
        if name in _OVERFLOWS:
            check_range(result, operands, _RANGE)
        return result

    return compute


for _name in (*_OUTSIDE, *_OVERFLOWS, *_ANYWHERE):
    implements(getattr(math, _name))(_function(_name))


@implements(math.log)
def _log(builder: Builder, x: Any, base: Any = None, /) -> Scalar:
    log = _function("log")
    return (
        log(builder, x) if base is None else operate("divide", log(builder, x), log(builder, base))
    )


@implements(math.pow)
def _pow(builder: Builder, x: Any, y: Any, /) -> Scalar:
    base, exponent = _real(x), _real(y)
    result = as_by_pow(_computed("power", base, exponent), base, exponent)
    is_special = ~_all_finite(base, exponent)
    check(
        is_special
        | ~_computed("isnan", result)
        & ~(compare_real(base, "eq", 0) & compare_real(exponent, "lt", 0)),
        ValueError,
        _DOMAIN,
    )
    check(is_special | _computed("isfinite", result), OverflowError, _RANGE)
    return result


@implements(math.fmod)
def _fmod(builder: Builder, x: Any, y: Any, /) -> Scalar:
    a, b = _real(x), _real(y)
    result = _computed("fmod", a, b)
    check(
        ~_computed("isnan", result) | _computed("isnan", a) | _computed("isnan", b),
        ValueError,
        _DOMAIN,
    )
    return result


@implements(math.hypot)
def _hypot(builder: Builder, *coordinates: Any) -> Scalar:
    first, *rest = map(_real, coordinates or [number(builder, 0)])
    length = _computed("fabs", first)
    for other in rest:
        length = _computed("hypot", length, other)
    return length


def rounding(name: str) -> Callable[..., Scalar]:
    def to_integer(builder: Builder, x: Any, /) -> Scalar:
        value = as_scalar(x, "the argument")
        if value.dtype.kind == "f" and value.constant is not None and math.isfinite(value.constant):
            return number(builder, getattr(math, name, round)(value.constant))
        return truncated(_computed(name, value) if value.dtype.kind == "f" else value)

    return to_integer


for _name in ("floor", "ceil", "trunc"):
    implements(getattr(math, _name))(rounding(_name))


def _from_c(name: str, symbol: str, own: str) -> None:
    """C's function is nearest to Python's, and our own has a derivative."""

    @implements(getattr(math, name))
    def call(builder: Builder, x: Any, /) -> Scalar:
        value = _real(x)
        is_at_most_zero = compare_real(value, "le", 0)
        is_pole = is_at_most_zero & _computed("equal", _computed("floor", value), value)
        check(
            ~(is_pole & (_all_finite(value) | number(builder, name == "gamma"))),
            ValueError,
            _DOMAIN,
        )
        if builder.derivative_depth:
            result = _computed(own, value)
        else:
            result = Scalar(
                builder, float, builder.function_of(symbol, [value.value], FLOAT64).name
            )
        check_range(result, [value], _RANGE)
        return result


_from_c("gamma", "tgamma", "gamma")
_from_c("lgamma", "lgamma", "gammaln")


@implements(math.gcd)
def _gcd(builder: Builder, *integers: Any) -> Scalar:
    def step(pair: Any) -> list[Scalar]:
        return [pair[1], operate("remainder", *(x.within(0, x.high) for x in pair))]

    sizes = [operate("absolute", as_integer(x, "the argument")) for x in integers]
    return functools.reduce(
        lambda a, b: repeat_while([a, b], lambda pair: pair[1] > 0, step)[0],
        sizes or [number(builder, 0)],
    )


@implements(math.factorial)
def _factorial(builder: Builder, n: Any, /) -> Scalar:
    count = as_integer(n, "the argument")
    if (folded := _folded(builder, math.factorial, [count])) is not None:
        return folded
    require(count >= 0, ValueError, "factorial() not defined for negative values")
    return repeat(
        count, [number(builder, 1)], lambda i, product: [operate("multiply", product[0], i + 1)]
    )[0]


@implements(math.isqrt)
def _isqrt(builder: Builder, n: Any, /) -> Scalar:
    square = as_integer(n, "the argument")
    require(square >= 0, ValueError, "isqrt() argument must be nonnegative")
    # The float's root may be one too high.
    root = _computed("sqrt", _real(square)).converted(int).min(math.isqrt(2**63 - 1))
    root -= (root * root > square).converted(int)
    return root + (square - root * root > root * 2).converted(int)


@implements(math.isclose)
def _isclose(
    builder: Builder, a: Any, b: Any, *, rel_tol: Any = None, abs_tol: Any = None
) -> Scalar:
    x, y = _real(a), _real(b)
    scale = _computed("maximum", _computed("fabs", x), _computed("fabs", y))
    relative = operate(
        "multiply", scale, number(builder, 1e-9) if rel_tol is None else _real(rel_tol)
    )
    allowed = _computed(
        "maximum", relative, number(builder, 0.0) if abs_tol is None else _real(abs_tol)
    )
    is_near = operate("less_equal", _computed("fabs", operate("subtract", x, y)), allowed)
    return operate("equal", x, y) | (is_near & _all_finite(x, y))


# Where each has a pole.
_POLES: dict[str, list[complex]] = {"log": [0], "log10": [0], "atanh": [1, -1], "atan": [1j, -1j]}
# Each is periodic in one part, and has no limit as that part grows.
_PERIODIC = {"exp": "imag", "sinh": "imag", "cosh": "imag", "sin": "real", "cos": "real"}


def _complex_function(name: str) -> Callable[..., Scalar]:
    def compute(builder: Builder, z: Any, /) -> Scalar:
        value = as_scalar(z, "the argument").converted(complex)
        for pole in _POLES.get(name, ()):
            check(_computed("not_equal", value, number(builder, pole)), ValueError, _DOMAIN)
        if name == "phase":
            return angle(builder, value).converted(float)  # type: ignore[no-any-return]
        result = _computed(name, value)
        if name in _PERIODIC:
            periodic = _computed(_PERIODIC[name], value)
            other = _computed("real" if _PERIODIC[name] == "imag" else "imag", value)
            has_limit = _computed("isnan", other)
            if name == "exp":
                has_limit |= compare_real(other, "eq", -math.inf)
            check(~_computed("isinf", periodic) | has_limit, ValueError, _DOMAIN)
            check_range(result, [value], _RANGE)
        return result

    return compute


_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
for _name in ("sqrt", "exp", "log10", "phase", "isnan", "isinf", "isfinite", *_TRIGONOMETRIC):
    implements(getattr(cmath, _name))(_complex_function(_name))
for _name in _TRIGONOMETRIC:
    implements(getattr(cmath, f"a{_name}"))(_complex_function(f"a{_name}"))


@implements(cmath.log)
def _complex_log(builder: Builder, z: Any, base: Any = None, /) -> Scalar:
    log = functools.partial(_complex_function("log"), builder)
    return log(z) if base is None else operate("divide", log(z), log(base))


@overload(cmath.polar)
def _polar(z: Any, /) -> Any:
    return abs(complex(z)), cmath.phase(z)


@overload(cmath.rect)
def _rect(r: Any, phi: Any, /) -> Any:
    if phi == 0:
        return complex(r, phi * math.copysign(1, r))
    return complex(r * math.cos(phi), r * math.sin(phi))


@overload(math.prod)
def _prod(iterable: Any, /, *, start: Any = 1) -> Any:
    total = start
    for item in iterable:
        total = total * item
    return total


@overload(math.fsum)
def _fsum(iterable: Any, /) -> Any:
    return _exact_sum(iterable)


def _sum_exactly(iterable: Any) -> Any:
    """Shewchuk's expansions: parts that do not overlap, and whose sum is exact."""
    parts, special, infinities = [0.0], 0.0, 0.0
    for item in iterable:
        x, kept = float(item), 0
        if not math.isfinite(x):
            special += x
            infinities += x if math.isinf(x) else 0.0
            # As in Python, the sum so far no longer counts towards an overflow.
            parts[:] = [0.0]
            continue
        for k in range(len(parts)):
            large, small = (x, parts[k]) if abs(x) >= abs(parts[k]) else (parts[k], x)
            x = large + small
            if small - (x - large):
                parts[kept], kept = small - (x - large), kept + 1
        if not math.isfinite(x):
            raise OverflowError("intermediate overflow in fsum")
        parts[kept:] = [x]
    if math.isnan(infinities):
        raise ValueError("-inf + inf in fsum")
    total, lost = parts.pop(), 0.0
    while parts and not lost:
        part = parts.pop()
        total, lost = total + part, part - ((total + part) - total)
    # What is left says which way a tie goes.
    if parts and (lost < 0) == (parts[-1] < 0) and (total + 2 * lost) - total == 2 * lost:
        total += 2 * lost
    return special or total


_exact_sum = Overload(_sum_exactly, checks=True, uses_libm=True)


@overload(math.dist)
def _dist(p: Any, q: Any, /) -> Any:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    length = 0.0
    for a, b in zip(p, q):  # noqa: B905
        length = math.hypot(length, float(a) - float(b))
    return length
