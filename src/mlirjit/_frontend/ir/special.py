"""SciPy's commonest special functions, with no branch and no call, so that they vectorise."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlirjit._frontend.ir import coefficients
from mlirjit._frontend.ir.builder import Builder
from mlirjit._frontend.ir.scalars import Value
from mlirjit._frontend.ir.traced import Traced, fitted, horner, traced, where

_DOUBLE = np.dtype(np.float64)
# The Bernoulli numbers B(16), B(14), ... B(2).
_BERNOULLI = (-3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)
_ORDERS = range(16, 0, -2)
# From here on the asymptotic series are exact to the last digit.
_LARGE = 10
# Up to here, the gamma function of an integer is an exact product.
_LARGEST_EXACT = 24


def _in_double(function: Callable[..., Traced]) -> Callable[..., Value]:
    def rule(builder: Builder, *operands: Value) -> Value:
        wide = [builder.cast(x, _DOUBLE) for x in operands]
        return builder.cast(traced(function)(builder, *wide), operands[0].dtype)

    return rule


def _log(x: Traced) -> Traced:
    return x.op("math.log")


def _exp(x: Traced) -> Traced:
    return x.op("math.exp")


def _expit(x: Traced) -> Traced:
    small = _exp(where(x < 0, x, -x))
    return where(x < 0, small, 1.0) / (1 + small)


def _log_expit(x: Traced) -> Traced:
    return where(x < 0, x, 0.0) - _exp(where(x < 0, x, -x)).op("math.log1p")


def _logit(p: Traced) -> Traced:
    # The logarithm of the odds, less one, from the side on which those are above one.
    is_low = p < 0.5
    size = (where(is_low, 1 - 2 * p, 2 * p - 1) / where(is_low, p, 1 - p)).op("math.log1p")
    is_tiny = is_low & (p < np.finfo(p.value.dtype).tiny ** 0.5)
    return where(is_tiny, _log(p), where(is_low, -size, size))


def _times(x: Traced, logarithm: Traced, y: Traced) -> Traced:
    # Only a product that is no number changes, so the slope by x stays right at zero.
    is_finite = abs(logarithm) < math.inf
    return where(x.equals(0) & ~y.is_nan() & ~is_finite, 0.0, x * logarithm + 0.0)


def _sin_pi_near(x: Traced) -> tuple[Traced, Traced]:
    """sin(pi r) and r, where r is the distance from the nearest integer."""
    rest = x - x.op("math.roundeven")
    return rest * fitted(rest * rest, coefficients.SINE), rest


def _stirling(x: Traced) -> Traced:
    inverse = 1 / x
    terms = tuple(b / (n * (n - 1)) for b, n in zip(_BERNOULLI, _ORDERS, strict=True))
    return inverse * horner(inverse * inverse, terms)


def _reduced(x: Traced, limit: int) -> tuple[Traced, Traced, Traced]:
    """z within 1/2 of zero, with the two factors in gamma(x) = gamma(2 + z) * above / below."""
    nearest = x.op("math.roundeven")
    z, above = x - nearest, x.lifted(1)
    for k in range(2, limit):
        above = where(nearest > k, above * (z + k), above)
    return z, above, where(nearest < 1, x * (x + 1), where(nearest < 2, x, 1.0))


def _gammaln(x: Traced) -> Traced:
    size = where(x < 0, -x, x)
    z, above, below = _reduced(size, _LARGE)
    is_large, is_low = size >= _LARGE, size < 1.5
    logarithm = _log(where(is_large, size, where(is_low, below, above)))
    positive = where(
        is_large,
        (size - 0.5) * (logarithm - 1) + (_stirling(size) + (math.log(2 * math.pi) - 1) / 2),
        z * fitted(z, coefficients.LOG_GAMMA) + where(is_low, -logarithm, logarithm),
    )
    sine = abs(_sin_pi_near(size)[0])
    # Near zero the two sides are alike, and the product here would underflow.
    result = where(x < -1e-20, -_log(size * sine / math.pi) - positive, positive)
    return where(size.equals(math.inf), x, where((x < 0) & sine.equals(0), math.inf, result))


def _gamma(x: Traced) -> Traced:
    size = where(x < 0, -x, x)
    z, above, below = _reduced(size, _LARGEST_EXACT)
    is_large, bounded = size >= _LARGEST_EXACT, where(size > 200, 200.0, size)
    # The power is taken in two halves, since it overflows before the result does.
    half = where(is_large, bounded.op("math.powf", bounded * 0.5 - 0.25), 1.0)
    rest = where(
        is_large,
        half * _exp(-bounded) * (_exp(_stirling(bounded)) * math.sqrt(2 * math.pi)),
        (1 + z * fitted(z, coefficients.GAMMA)) * above / below,
    )
    sine, distance = _sin_pi_near(size)
    nearest = size - distance
    is_even = (nearest * 0.5).equals((nearest * 0.5).op("math.floor"))
    reflected = math.pi / (where(is_even, -sine, sine) * (size * rest)) / half
    result = where(x < 0, where(sine.equals(0), math.nan, reflected), rest * half)
    return where(size < 1e-20, 1 / x, result)


def _digamma(x: Traced) -> Traced:
    y = where(x < 0, 1 - x, x)
    is_low, whole = y < 1, y.op("math.floor")
    t = y - whole + 1
    # The recurrence's sum of reciprocals, as one fraction.
    top, bottom = where(is_low, -1.0, y.lifted(0)), where(is_low, y, 1.0)
    for k in range(_LARGE - 2):
        counts = whole > k + 1
        top, bottom = (
            where(counts, top * (t + k) + bottom, top),
            where(counts, bottom * (t + k), bottom),
        )
    root, rest = coefficients.DIGAMMA_ROOT
    small = (t - root - rest) * fitted(t, coefficients.DIGAMMA) / t + top / bottom
    inverse = 1 / y
    terms = tuple(b / n for b, n in zip(_BERNOULLI, _ORDERS, strict=True))
    large = _log(y) - inverse * (0.5 + inverse * horner(inverse * inverse, terms))
    positive = where(y >= _LARGE, large, small)
    sine, distance = _sin_pi_near(x)
    away = 0.5 - where(distance < 0, -distance, distance)
    cosine = away * fitted(away * away, coefficients.SINE)
    reflected = where(sine.equals(0), math.nan, positive - math.pi * cosine / sine)
    return where(x < 0, reflected, positive)


def _inverse_erf(x: Traced, complement: Traced) -> Traced:
    """`complement` is 1 - x^2, which the caller can work out with all of its digits."""
    w = -_log(complement)
    is_near, logarithm = w < 6, _log(where(w < 6, 6.0, w))
    is_middle = logarithm < 3.5
    pieces = (coefficients.NEAR_ERFINV, coefficients.MIDDLE_ERFINV, coefficients.FAR_ERFINV)

    def chosen(near: float, middle: float, far: float) -> Traced:
        return where(is_near, near, where(is_middle, middle, x.lifted(far)))

    at = where(is_near, w, logarithm) - chosen(*(piece[0] for piece in pieces))
    ratio = horner(at, tuple(map(chosen, *(piece[1] for piece in pieces))))
    result = x * ratio * where(is_near, 1.0, w).op("math.sqrt")
    return where(complement.equals(0), x * math.inf, result)


RULES: dict[str, Callable[..., Value]] = {
    "expit": traced(_expit),
    "log_expit": traced(_log_expit),
    "logit": traced(_logit),
    "xlogy": traced(lambda x, y: _times(x, _log(y), y)),
    "xlog1py": traced(lambda x, y: _times(x, y.op("math.log1p"), y)),
    "gamma": _in_double(_gamma),
    "gammaln": _in_double(_gammaln),
    "digamma": _in_double(_digamma),
    "erfinv": _in_double(lambda x: _inverse_erf(x, (1 - x) * (1 + x))),
    "erfcinv": _in_double(lambda y: _inverse_erf(1 - y, y * (2 - y))),
    "ndtri": _in_double(lambda p: math.sqrt(2) * _inverse_erf(2 * p - 1, 4 * p * (1 - p))),
}
