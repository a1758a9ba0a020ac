"""Polynomials whose coefficients start with the highest power, as NumPy's older functions have."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlirjit._frontend.library.linalg import real_if
from mlirjit._frontend.library.prelude import (
    constant,
    flat,
    inexact,
    integer,
    is_sequence,
    positions,
    require_rank,
    reshaped,
    unwrapped,
)
from mlirjit._frontend.ops.registry import overload


def coefficients(p: Any) -> Any:
    p = np.atleast_1d(p)
    require_rank("the coefficients", p, 1, 1)
    return p


@overload(checks=False)
def horner(p: Any, x: Any, dtype: Any) -> Any:
    if x.ndim == 0:
        total = dtype.type(0)
        for term in p:
            total = total * x[()].astype(dtype) + term.astype(dtype)
        return total
    points = flat(x)
    result = np.empty(len(points), dtype)
    for i in range(len(points)):
        total = dtype.type(0)
        for term in p:
            total = total * points[i].astype(dtype) + term.astype(dtype)
        result[i] = total
    return reshaped(result, x.shape)


@overload(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    terms, points = np.asarray(p), np.asarray(x)
    if terms.ndim == 1 and not is_sequence(p):
        return horner(terms, points, np.result_type(terms.dtype, points.dtype))
    # As one expression, which fuses with its neighbours.
    if terms.ndim == 1:
        total = np.zeros_like(points)
        for k in positions(len(p)):
            total = total * points + terms[k]
        return unwrapped(total)
    shape = np.broadcast_shapes(terms.shape[1:], points.shape)
    total = np.zeros(shape, np.result_type(terms.dtype, points.dtype))
    for term in terms:
        total = total * points + term
    return total


def _aligned(a: Any, b: Any) -> Any:
    a, b = coefficients(a), coefficients(b)
    size = max(len(a), len(b))
    return np.pad(a, (size - len(a), 0)), np.pad(b, (size - len(b), 0))


@overload(np.polyadd)
def _polyadd(a1: Any, a2: Any) -> Any:
    return np.add(*_aligned(a1, a2))


@overload(np.polysub)
def _polysub(a1: Any, a2: Any) -> Any:
    return np.subtract(*_aligned(a1, a2))


def _trimmed(p: Any) -> Any:
    p = np.trim_zeros(coefficients(p), "f")
    return p.copy() if len(p) else np.zeros(1, p.dtype)


@overload(np.polymul)
def _polymul(a1: Any, a2: Any) -> Any:
    return np.convolve(_trimmed(a1), _trimmed(a2))


@overload(np.polydiv)
def _polydiv(u: Any, v: Any) -> Any:
    u, v = coefficients(u) + 0.0, coefficients(v) + 0.0
    dtype, count = np.result_type(u.dtype, v.dtype), len(u) - len(v) + 1
    quotient, rest, scale = np.zeros(max(count, 1), dtype), u.astype(dtype), 1.0 / v[0]
    for k in range(count):
        quotient[k] = scale * rest[k]
        rest[k : k + len(v)] -= quotient[k] * v
    start = 0
    while start < len(rest) - 1 and np.abs(rest[start]) <= 1e-8:
        start += 1
    return quotient, rest[start:]


@overload(np.polyder)
def _polyder(p: Any, m: Any = 1) -> Any:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = coefficients(p)
    result = p.astype(np.result_type(p.dtype, np.intp))
    for _ in range(m):
        result = result[:-1] * np.arange(len(result) - 1, 0, -1)
    return result


@overload(np.polyint)
def _polyint(p: Any, m: Any = 1, k: Any = None) -> Any:
    if m < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    p, constants = coefficients(p), coefficients(0.0 if k is None else k)
    if len(constants) != 1 and len(constants) < m:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    result = p.astype(np.result_type(p.dtype, constants.dtype, float))
    for step in range(m):
        added = constants[step if len(constants) > 1 else 0]
        result = np.append(result / np.arange(len(result), 0, -1), added)
    return result


@overload(np.vander)
def _vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = np.asarray(x)
    require_rank("x", x, 1, 1)
    count = len(x) if N is None else integer(N, "N")
    result = np.empty((len(x), count), np.result_type(x.dtype, np.intp))
    for i in range(len(x)):
        power = result.dtype.type(1)
        for k in range(count):
            result[i, k if increasing else count - 1 - k] = power
            power = power * x[i]
    return result


@overload(np.roots)
def _roots(p: Any) -> Any:
    p = np.trim_zeros(coefficients(p), "f")
    inner = np.trim_zeros(p, "b").astype(inexact(p.dtype))
    companion = np.eye(max(len(inner) - 1, 0), k=-1, dtype=inner.dtype)
    if len(companion):
        companion[0] = -inner[1:] / inner[0]
    values = np.linalg.eigvals(companion)
    roots = np.append(values, np.zeros(len(p) - len(inner), values.dtype))
    return real_if(roots, p.dtype.kind != "c" and np.all(roots.imag == 0))


def fitted(x: Any, y: Any, degree: Any, rcond: Any, weights: Any, is_rising: Any) -> Any:
    x, y = np.asarray(x) + 0.0, np.asarray(y) + 0.0
    require_rank("x", x, 1, 1)
    require_rank("y", y, 1, 2)
    if degree < 0:
        raise ValueError("expected deg >= 0")
    if len(x) == 0 or len(x) != len(y):
        raise TypeError("expected x and y to have the same length, which is not zero")
    powers = np.vander(x, degree + 1, is_rising)
    if weights is not None:
        w = np.asarray(weights) + 0.0
        if len(w) != len(y):
            raise TypeError("expected w and y to have the same length")
        powers, y = powers * w[:, None], (y.T * w).T
    scale = np.linalg.norm(powers, axis=0)
    scale = np.where(scale == 0, 1, scale)
    limit = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    terms, residuals = np.linalg.lstsq(powers / scale, y, limit)[:2]
    return (terms.T / scale).T, powers, residuals


@overload(np.polyfit)
def _polyfit(
    x: Any, y: Any, deg: Any, rcond: Any = None, *, w: Any = None, cov: Any = False
) -> Any:
    terms, powers, residuals = fitted(x, y, int(deg), rcond, w, False)
    if not constant(bool(cov), "cov"):
        return terms
    scale = np.linalg.norm(powers, axis=0)
    unscaled = np.linalg.inv((powers / scale).T @ (powers / scale)) / np.outer(scale, scale)
    if cov == "unscaled":
        return terms, unscaled if terms.ndim == 1 else unscaled[:, :, None]
    if len(powers) <= len(terms):
        raise ValueError("the number of data points must exceed order to scale the covariance")
    variance = residuals / (len(powers) - len(terms))
    return terms, (unscaled if terms.ndim == 1 else unscaled[:, :, None]) * variance
