"""`np.polynomial.polynomial`, whose coefficients start with the constant."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial import polynomial, polyutils

from mlirjit._frontend.library.linalg import real_if
from mlirjit._frontend.library.polynomials import coefficients, fitted, horner
from mlirjit._frontend.library.prelude import NO_ITEMS, inexact, is_sequence, positions, refuse
from mlirjit._frontend.ops.registry import overload


@overload(polyutils.trimseq)
def _trimseq(seq: Any) -> Any:
    if is_sequence(seq):
        refuse("trimseq() takes an array here, since a tuple's length is fixed")
    count = len(seq)
    while count > 1 and seq[count - 1] == 0:
        count -= 1
    return seq[:count]


@overload(polyutils.as_series)
def _as_series(alist: Any, trim: Any = True) -> Any:
    if not is_sequence(alist):
        refuse("as_series() takes a tuple or a list of arrays here")
    dtype, series = inexact(np.asarray(alist[0]).dtype), NO_ITEMS
    for item in alist:
        dtype = np.result_type(dtype, inexact(np.asarray(item).dtype))
    for k in positions(len(alist)):
        terms = coefficients(alist[k])
        if len(terms) == 0:
            raise ValueError("Coefficient array is empty")
        series = (*series, (_trimseq(terms) if trim else terms).astype(dtype))
    return [*series]


def _aligned(c1: Any, c2: Any) -> Any:
    a, b = _as_series((c1, c2))
    size = max(len(a), len(b))
    return np.pad(a, (0, size - len(a))), np.pad(b, (0, size - len(b)))


@overload(polynomial.polyadd)
def _polyadd(c1: Any, c2: Any) -> Any:
    return _trimseq(np.add(*_aligned(c1, c2)))


@overload(polynomial.polysub)
def _polysub(c1: Any, c2: Any) -> Any:
    return _trimseq(np.subtract(*_aligned(c1, c2)))


@overload(polynomial.polymul)
def _polymul(c1: Any, c2: Any) -> Any:
    return _trimseq(np.convolve(*_as_series((c1, c2))))


@overload(polynomial.polydiv)
def _polydiv(c1: Any, c2: Any) -> Any:
    rest, divisor = _as_series((c1, c2))
    if divisor[-1] == 0:
        raise ZeroDivisionError("the divisor is zero")
    count = len(rest) - len(divisor) + 1
    quotient = np.zeros(max(count, 1), rest.dtype)
    for k in range(count - 1, -1, -1):
        quotient[k] = rest[k + len(divisor) - 1] / divisor[-1]
        rest[k : k + len(divisor) - 1] -= quotient[k] * divisor[:-1]
    return quotient, _trimseq(rest[: len(divisor) - 1].copy() if len(divisor) > 1 else rest[:1] * 0)


def _as_terms(c: Any) -> Any:
    terms = np.atleast_1d(c)
    return terms.astype(inexact(terms.dtype))


@overload(polynomial.polyval)
def _polyval(x: Any, c: Any, tensor: Any = True) -> Any:
    terms, points = _as_terms(c), np.asarray(x)
    dtype = np.result_type(terms.dtype, points if is_sequence(x) else x)
    if terms.ndim == 1 and len(terms):
        return horner(terms[::-1], points, dtype)
    if tensor:
        terms = terms[(..., *(None,) * points.ndim)]
    total = terms[-1] + x * 0 if terms.ndim > 1 or points.ndim == 0 else terms[-1] + points * 0
    for k in range(len(terms) - 2, -1, -1):
        total = terms[k] + total * points.astype(dtype)
    return total


@overload(polynomial.polyder)
def _polyder(c: Any, m: Any = 1, scl: Any = 1, axis: Any = 0) -> Any:
    if m < 0:
        raise ValueError("The order of derivation must be non-negative")
    terms = np.moveaxis(_as_terms(c), axis, -1).copy()
    for _ in range(m):
        powers = np.arange(1, terms.shape[-1]).astype(terms.dtype)
        terms = terms[..., 1:] * scl * powers if len(powers) else terms * 0
    return np.moveaxis(terms, -1, axis)


@overload(polynomial.polyint)
def _polyint(c: Any, m: Any = 1, k: Any = (), lbnd: Any = 0, scl: Any = 1, axis: Any = 0) -> Any:
    constants = coefficients(k)
    if m < 0:
        raise ValueError("The order of integration must be non-negative")
    if len(constants) > m:
        raise ValueError("Too many integration constants")
    terms = np.moveaxis(_as_terms(c), axis, 0).copy()
    for step in range(m):
        count = len(terms) + int(len(terms) > 1 or np.any(terms != 0))
        result = np.zeros((count, *terms.shape[1:]), terms.dtype)
        for j in range(count - 1):
            result[j + 1] = terms[j] * scl / (j + 1)
        result[0] += (constants[step] if step < len(constants) else 0.0) - _polyval(lbnd, result)
        terms = result
    return np.moveaxis(terms, 0, axis)


@overload(polynomial.polyvander)
def _polyvander(x: Any, deg: Any) -> Any:
    if deg < 0:
        raise ValueError("deg must be non-negative")
    points = _as_terms(x)
    powers = np.vander(points.ravel(), deg + 1, True).astype(points.dtype)
    return powers.reshape((*points.shape, deg + 1))


@overload(polynomial.polyfit)
def _polyfit(x: Any, y: Any, deg: Any, rcond: Any = None, *, w: Any = None) -> Any:
    return fitted(x, y, deg, rcond, w, True)[0]


@overload(polynomial.polyroots)
def _polyroots(c: Any) -> Any:
    (terms,) = _as_series((c,))
    roots = np.sort(np.roots(terms[::-1]))
    return real_if(roots, terms.dtype.kind != "c" and np.all(roots.imag == 0))
